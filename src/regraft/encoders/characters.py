"""A word's vector from its characters: convolutions, highways and a projection."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from regraft.core.records import Record
from regraft.text.spelling import ALPHABET, FILLER

WORDS_AT_ONCE = 256  # At full size, each takes 400 kB before the maximum over its characters.
ELMO_FILTERS = {1: 32, 2: 32, 3: 64, 4: 128, 5: 256, 6: 512, 7: 1024}


class Spelling(Record):
    characters: int = Field(gt=2)
    """The length to which a word is padded or cut, with the marks at its two ends."""
    character_width: PositiveInt = 16
    filters: tuple[tuple[PositiveInt, PositiveInt], ...] = Field(min_length=1)
    """Each is a number of characters, and how many filters span that many."""
    activation: Literal["relu", "tanh"] = "relu"
    highways: NonNegativeInt


def filters_by_span(total: int, characters: int) -> tuple[tuple[int, int], ...]:
    """In ELMo's proportions, among the spans that fit a word."""
    shares = {span: share for span, share in ELMO_FILTERS.items() if span <= characters}
    counts = {span: total * share // sum(shares.values()) for span, share in shares.items()}
    counts[max(counts)] += total - sum(counts.values())
    return tuple((span, count) for span, count in counts.items() if count)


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
    def __init__(self, spelling: Spelling, width: int) -> None:
        super().__init__()
        total = sum(count for _, count in spelling.filters)
        self.embedding = nn.Embedding(ALPHABET, spelling.character_width)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(spelling.character_width, count, span) for span, count in spelling.filters
        )
        self.activation = nn.ReLU() if spelling.activation == "relu" else nn.Tanh()
        self.highways = nn.Sequential(*(Highway(total) for _ in range(spelling.highways)))
        self.projection = nn.Identity() if total == width else nn.Linear(total, width)
        self._widest = max(span for span, _ in spelling.filters)

    def forward(self, characters: Tensor) -> Tensor:
        """From (..., characters) to (..., width). A word that recurs is worked out once."""
        spelled = characters.flatten(0, -2).cpu()
        lengths = (spelled != FILLER).sum(1, keepdim=True)
        # They come out sorted, and so by length.
        words, places = torch.cat([lengths, spelled], 1).unique(dim=0, return_inverse=True)
        # One stretch of nothing but filler scores as any other does, so the rest are left off.
        parts = [
            part[:, 1 : 1 + int(part[-1, 0]) + self._widest] for part in words.split(WORDS_AT_ONCE)
        ]
        found = torch.cat([self._strongest(part.to(characters.device)) for part in parts])
        vectors = self.projection(self.highways(self.activation(found)))
        return nn.functional.embedding(
            places.to(vectors.device).view(characters.shape[:-1]), vectors
        )

    def _strongest(self, words: Tensor) -> Tensor:
        embedded = self.embedding(words).transpose(1, 2).contiguous()
        return torch.cat([convolve(embedded).max(-1).values for convolve in self.convolutions], -1)
