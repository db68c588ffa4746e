"""Tokenised text, as objectives read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from regraft.core.types import Array


@dataclass(frozen=True, kw_only=True)
class Stream:
    """The documents of one language and control code, end to end. The arrays may be mapped.

    Two documents, the first of two sentences:

        ids        7 8 9 | 5 6 || 4 4
        sentences  0 3 5 7
        documents  0 2 3
    """

    ids: Array
    """With no special tokens."""
    sentences: Array
    """Where each starts in `ids`, and where the last ends. None is empty."""
    documents: Array
    """The number of each one's first sentence, and the count of sentences. None is empty."""
    language: str | None = None
    code: str | None = None

    @classmethod
    def of(
        cls,
        documents: Sequence[Sequence[Sequence[int]]],
        language: str | None = None,
        code: str | None = None,
    ) -> "Stream":
        """From documents in memory, each a list of sentences."""
        kept = [own for each in documents if (own := [part for part in each if len(part)])]
        sentences = list(chain.from_iterable(kept))
        return cls(
            ids=np.fromiter(chain.from_iterable(sentences), np.int64),
            sentences=np.cumsum([0, *map(len, sentences)]),
            documents=np.cumsum([0, *map(len, kept)]),
            language=language,
            code=code,
        )


@dataclass(frozen=True, kw_only=True)
class Texts:
    """One split of a corpus."""

    streams: list[Stream]
    parallel: list[tuple[Stream, Stream]] = field(default_factory=list)
    """Sources and targets among `streams`, whose sentences translate each other one for one."""
    words: int = 0
    """Between white space."""

    @property
    def pieces(self) -> int:
        return sum(len(stream.ids) for stream in self.streams)
