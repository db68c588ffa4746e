"""What a user may say about their running text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from regraft.core.errors import require_choice
from regraft.tasks.reading import ColumnRef, Reading

Documents = Literal["files", "lines", "blank-lines", "gaps", "titles", "tags"]
DOCUMENTS: tuple[Documents, ...] = get_args(Documents)


@dataclass(frozen=True, kw_only=True)
class TextReading:
    """Whatever is left out is inferred."""

    text: Sequence[ColumnRef] = ()
    """A table's column of text, or its two columns of parallel text."""
    languages: Sequence[str] = ()
    """Which to read. In parallel text the first is the source."""
    code: ColumnRef | None = None
    """A table's column of control codes."""
    documents: Documents | None = None
    """What parts one document from the next."""
    encoding: str | None = None
    splits: bool = True
    """Whether names of files, and a column, may set dev and test text apart."""
    parallel: bool = False
    """Whether translations are needed."""
    codes: bool = False
    """Whether control codes are needed."""

    def __post_init__(self) -> None:
        checked = Reading.of(text=self.text, encoding=self.encoding)
        languages = [self.languages] if isinstance(self.languages, str) else self.languages
        object.__setattr__(self, "text", checked.text)
        object.__setattr__(self, "encoding", checked.encoding)
        object.__setattr__(self, "languages", tuple(dict.fromkeys(languages or ())))
        if self.documents is not None:
            require_choice("--documents", self.documents, DOCUMENTS)
