"""Where a table keeps the options or the marks of its texts, as a saved model remembers it."""

from string import ascii_lowercase, ascii_uppercase

from regraft.core.records import Record
from regraft.core.types import LabelValue

LETTERS = {"A": ascii_uppercase, "a": ascii_lowercase}


class Marking(Record):
    text: int
    """Which text the mark is in, from 0."""
    columns: tuple[str, ...]
    """One column, those of a start and an end, or none if it is tagged in the text itself."""


class Asking(Record):
    options: tuple[str, ...] = ()
    """A column of lists, or one for each option."""
    first: str | None = None
    """What labels call the first option: 0, 1, A, a, or its column. With None, they quote it."""
    marks: tuple[Marking, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.options, *(name for mark in self.marks for name in mark.columns))

    def label(self, position: int, option: str) -> LabelValue:
        """What the training data would call this option, at this position from 0."""
        if self.first in ("0", "1"):
            return position + int(self.first)
        names = LETTERS.get(self.first, self.options) if self.first else ()
        return names[position] if position < len(names) else option


NOTHING_ASKED = Asking()
