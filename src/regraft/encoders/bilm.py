"""ELMo's architecture: words from characters, under a forward and a backward stack of LSTMs."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from regraft.encoders.characters import CharacterCnn
from regraft.encoders.recurrent import LstmStack, ProjectedLstm, State
from regraft.text.spelling import ALPHABET


class BiLmConfig(BaseModel, frozen=True):
    characters: int = Field(gt=2)
    """The length to which a word is padded or cut, with the marks at its two ends."""
    character_width: PositiveInt
    filters: tuple[tuple[PositiveInt, PositiveInt], ...] = Field(min_length=1)
    activation: Literal["relu", "tanh"]
    highways: NonNegativeInt
    width: PositiveInt
    """Of one direction."""
    cells: PositiveInt
    depth: NonNegativeInt
    cell_clip: NonNegativeFloat | None
    projection_clip: NonNegativeFloat | None
    skip: bool


class BiLm(nn.Module):
    """The stacks never meet, so neither sees the word that it would be trained to predict."""

    def __init__(self, config: BiLmConfig) -> None:
        super().__init__()
        self.config = config
        self.words = CharacterCnn(
            alphabet=ALPHABET,
            character_width=config.character_width,
            filters=config.filters,
            activation=config.activation,
            highways=config.highways,
            width=config.width,
        )
        shape = (config.width, config.cells, config.cell_clip, config.projection_clip)
        self.stacks = nn.ModuleList(
            LstmStack(
                [ProjectedLstm(*shape) for _ in range(config.depth)],
                skip=config.skip,
                backward=backward,
            )
            for backward in (False, True)
        )

    def forward(
        self, characters: Tensor, mask: Tensor, states: Sequence[Sequence[State]] | None = None
    ) -> tuple[list[Tensor], list[list[State]]]:
        """Every layer as [forward; backward], and the states to carry on from, by direction."""
        words = self.words(characters)
        (ahead, ahead_ends), (back, back_ends) = (
            stack(words, mask, state)
            for stack, state in zip(self.stacks, states or (None, None), strict=True)
        )
        halves = zip([words, *ahead], [words, *back], strict=True)
        return [torch.cat(pair, -1) for pair in halves], [ahead_ends, back_ends]
