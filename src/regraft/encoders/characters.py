"""A word's vector from its characters: convolutions, highways and a projection."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

WORDS_AT_ONCE = 256  # At full size, each takes 400 kB before the maximum over its characters.


class Highway(nn.Module):
    """Starts close to the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.transform = nn.Linear(width, width), nn.Linear(width, width)
        nn.init.constant_(self.gate.bias, -2.0)

    def forward(self, states: Tensor) -> Tensor:
        gate = torch.sigmoid(self.gate(states))
        return gate * torch.relu(self.transform(states)) + (1 - gate) * states


class CharacterCnn(nn.Module):
    def __init__(
        self,
        *,
        alphabet: int,
        character_width: int,
        filters: Sequence[tuple[int, int]],
        activation: Literal["relu", "tanh"],
        highways: int,
        width: int,
    ) -> None:
        """Each of `filters` is a number of characters, and how many filters span that many."""
        super().__init__()
        total = sum(count for _, count in filters)
        self.embedding = nn.Embedding(alphabet, character_width)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(character_width, count, span) for span, count in filters
        )
        self.activation = nn.ReLU() if activation == "relu" else nn.Tanh()
        self.highways = nn.Sequential(*(Highway(total) for _ in range(highways)))
        self.projection = nn.Identity() if total == width else nn.Linear(total, width)

    def forward(self, characters: Tensor) -> Tensor:
        """From (..., characters) to (..., width). A word that recurs is worked out once."""
        words, places = characters.flatten(0, -2).cpu().unique(dim=0, return_inverse=True)
        parts = words.to(characters.device).split(WORDS_AT_ONCE)
        found = torch.cat([self._strongest(part) for part in parts])
        vectors = self.projection(self.highways(self.activation(found)))
        return nn.functional.embedding(
            places.to(vectors.device).view(characters.shape[:-1]), vectors
        )

    def _strongest(self, words: Tensor) -> Tensor:
        embedded = self.embedding(words).transpose(1, 2)
        return torch.cat([convolve(embedded).amax(-1) for convolve in self.convolutions], -1)
