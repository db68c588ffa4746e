"""The sizes of an encoder that is yet to be built."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from regraft.core.records import Record
from regraft.encoders.base import Context
from regraft.text.tokenizer import Tokenizer


class Shape(Record):
    """Each architecture reads the fields that apply to it."""

    layers: PositiveInt = 2
    width: PositiveInt = 128
    """Of a layer. Where there are two directions, of each."""
    heads: PositiveInt = 2
    head_width: PositiveInt | None = None
    """Where it is not `width` over `heads`, as in the largest T5."""
    inner: PositiveInt | None = None
    """A feed-forward's units, four times `width` by default; or an LSTM's cells, `width`."""
    embedding: PositiveInt | None = None
    """The width of a piece's vector, if it is not `width`."""
    window: int = Field(default=128, ge=8)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    neighbours: bool = False
    """Whether heads start by attending to nearby positions, where positions are learned."""
    shared: Literal["both", "attention", "feed-forward", "none"] = "both"
    """What ALBERT's layers have in common."""
    memory: NonNegativeInt | None = None
    """How many earlier positions Transformer-XL attends to. A window's worth by default."""
    filters: PositiveInt = 128
    """Over the characters of a spelled word, in all."""
    highways: NonNegativeInt = 1
    genome: str | None = None
    """A file with the cells of the `evolved` architecture. The published ones by default."""


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """All that it takes to build a new encoder."""

    name: str
    shape: Shape
    context: Context
    tokenizer: Tokenizer
    pieces: int
    """The size of the vocabulary."""
    languages: tuple[str, ...] = ()
