"""Value types that every layer shares."""

from os import PathLike
from typing import Any, Literal, get_args

from numpy.typing import NDArray

Array = NDArray[Any]
StrPath = str | PathLike[str]

Kind = Literal[
    "class",
    "multilabel",
    "number",
    "tags",
    "spans",
    "tree",
    "sparse",
    "wordnumber",
    "wordpair",
    "choice",
    "answer",
    "similarity",
    "retrieval",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
MARKED_KINDS: dict[Kind, Kind] = {"sparse": "tags", "wordnumber": "number", "wordpair": "tags"}
"""Those whose inputs are `Marked`, each with the kind that its answers are fitted and scored as."""
WORD_KINDS: tuple[Kind, ...] = ("tags", "spans", "tree", *MARKED_KINDS)
POINTING_KINDS: dict[Kind, int] = {"choice": 1, "answer": 2}
"""Those answered with an example's own rows, and with how many: an option, or a span's two ends."""
MATCHING_KINDS: tuple[Kind, ...] = ("similarity", "retrieval")
"""Those answered by the cosine of two texts' vectors, with no head to fit."""

Probe = Literal["linear", "mlp", "lstm", "bilstm"]
PROBES: tuple[Probe, ...] = get_args(Probe)
COSINE = "cosine"
FROZEN = (*PROBES, COSINE)
"""The methods that `probe` ranks."""
OWN_HEAD = "own head"
"""In place of a pooling: a sentence model's, with the layers of weights that follow it."""

Input = tuple[str, ...]
"""What a model reads: one text, a pair of texts, or the words of a sentence."""

Target = str | float | tuple[str, ...] | tuple[float, ...]
"""What it should answer: a class, a number, a set of labels, something for each word or site, or
the texts of the right options or answers, or the ids of the relevant documents."""

LabelValue = str | bool | int | float
"""A label with the type that it had in the user's data."""

Span = tuple[int, int, str]
"""First word, the word after the last, and the type."""

WordRule = Literal["plain", "clitics", "fine"]
"""How raw text is split into words: `it's 5mg`, `it 's 5mg`, or `it ' s 5 mg`."""
