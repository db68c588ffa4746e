"""Value types that every layer shares."""

from os import PathLike
from typing import Any, Literal, get_args

from numpy.typing import NDArray

Array = NDArray[Any]
StrPath = str | PathLike[str]

Kind = Literal["class", "multilabel", "number", "tags", "spans", "tree"]
KINDS: tuple[Kind, ...] = get_args(Kind)
WORD_KINDS: tuple[Kind, ...] = ("tags", "spans", "tree")

Input = tuple[str, ...]
"""What a model reads: one text, a pair of texts, or the words of a sentence."""

Target = str | float | tuple[str, ...]
"""What it should answer: a class, a number, a set of labels, or one tag or arc per word."""

LabelValue = str | bool | int | float
"""A label with the type that it had in the user's data."""

Span = tuple[int, int, str]
"""First word, the word after the last, and the type."""

WordRule = Literal["plain", "clitics", "fine"]
"""How raw text is split into words: `it's 5mg`, `it 's 5mg`, or `it ' s 5 mg`."""
