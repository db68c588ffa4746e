"""What the objectives on running text are told."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from regraft.core.records import Record
from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.models.language import LanguageModel
from regraft.objectives.similarity import SCALE
from regraft.text.batches import Pooling

_COUNTED_AT_ONCE = 2**20


class Settings(Record):
    packing: Literal["blocks", "sentences"] = "blocks"
    """Full windows that run on from one document to the next, or one sentence at a time."""
    segments: PositiveInt = 1
    """How many windows an encoder with a memory reads in a row."""
    mask_rate: float = Field(default=0.15, gt=0, lt=1)
    maskings: PositiveInt | None = None
    """After so many epochs, the same masks come round again. By default they never do."""
    short_rate: float = Field(default=0.0, ge=0, le=1)
    """The share of sentence pairs that end early."""
    shuffle_rate: float = Field(default=0.05, gt=0, lt=1)
    span: float = Field(default=3.0, ge=1)
    """The mean length of a corrupted span."""
    generator: float = Field(default=0.25, gt=0, le=1)
    """Its width, as a share of the encoder's."""
    negatives: PositiveInt = 10
    smoothing: float = Field(default=0.0, ge=0, lt=1)
    language_power: float = Field(default=1.0, ge=0, le=1)
    """Languages are drawn by their share of the text to this power."""
    codes: bool = False
    """Whether each passage opens with its document's control code."""
    pooling: Pooling | None = None
    """How a sentence becomes one vector. By default as the model has it, or else the mean."""
    products: bool = False
    """Whether a pair's classifier also reads the product of its two vectors."""
    hidden: NonNegativeInt = 0
    """The units of that classifier's hidden layer."""
    scale: PositiveFloat = SCALE
    """What cosines are multiplied by, to be the logits of a batch's candidates."""
    margin: PositiveFloat | None = None
    pooled_batches: PositiveInt = 1
    """How many batches' worth of texts a hardest negative is chosen from."""


@dataclass(frozen=True)
class Lesson:
    """A model, the text that it learns from, and how."""

    model: LanguageModel
    train: Texts
    settings: Settings
    window: int

    @cached_property
    def counts(self) -> Array:
        """How often each piece occurs in the training text."""
        lexicon = self.model.lexicon
        counts = np.zeros(lexicon.size, np.int64)
        for stream in self.train.streams:
            for start in range(0, len(stream.ids), _COUNTED_AT_ONCE):
                part = np.asarray(stream.ids[start : start + _COUNTED_AT_ONCE], np.int64)
                counts += np.bincount(lexicon.targets(part), minlength=lexicon.size)
        return counts
