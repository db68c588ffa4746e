"""What the TOML file of a suite may say."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from regraft.core.errors import InputError, suggestion
from regraft.core.types import LabelValue
from regraft.data.streams import open_stream
from regraft.data.text import Text
from regraft.tasks.reading import ColumnRef, Reading, ReadingOptions
from regraft.tasks.rules.catalogue import rule_named

_Columns = ColumnRef | list[ColumnRef] | None


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)


class Files(_Section):
    data: str | None = None
    """A file, or a folder of splits."""
    dev: str | None = None
    test: str | list[str] = []


class Corpus(Files):
    title: str
    credit: str = ""
    note: str = ""
    where: str = ""
    """Where to get it."""


class Choice(_Section):
    """A corpus that a task can be run on."""

    corpus: str
    stands_in_for: str | None = None
    note: str = ""
    published: dict[str, dict[str, float]] = {}
    """Scores by probe, and then by system."""


class Entry(Files):
    name: str
    corpora: list[Choice] = []
    """In order of preference, in place of files of its own."""
    task: str | None = None
    text: _Columns = None
    label: _Columns = None
    kind: str | None = None
    metric: str | None = None
    positive: LabelValue | None = None
    slice: _Columns = None
    group: ColumnRef | None = None
    time: ColumnRef | None = None
    sheet: str | int | None = None
    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    quoting: bool | None = None

    def reading(self) -> Reading:
        return Reading.of(**self.model_dump(include=set(ReadingOptions.__annotations__)))


class SuiteFile(_Section):
    name: str | None = None
    tasks: list[Entry]
    corpora: dict[str, Corpus] = {}
    folders: list[str] = []
    """Subfolders of `--data` that are searched as well."""
    source: str = ""
    """The paper that the published scores are from."""
    systems: dict[str, list[str]] = {}
    """The encoders that are a published system."""


def read_suite_file(path: Path) -> SuiteFile:
    if not path.is_file():
        raise InputError("there is no such file.", file=path)
    try:
        content = tomllib.loads(Text(open_stream(path)).read())
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}.", file=path) from error
    try:
        suite = SuiteFile.model_validate(content)
    except ValidationError as error:
        raise InputError(_first_mistake(error), file=path) from error
    if not suite.tasks:
        raise InputError("lists no tasks. Start each with [[tasks]].", file=path)
    for number, entry in enumerate(suite.tasks):
        try:
            _check(entry, suite, earlier=[each.name for each in suite.tasks[:number]])
        except InputError as error:
            problem = str(error).replace("--", "")
            raise InputError(f"in task {entry.name!r}, {problem}", file=path) from error
    return suite


def _first_mistake(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the spelling is what to point at.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    sections = (SuiteFile, Entry, Corpus, Choice)
    known = {key for section in sections for key in section.model_fields}
    path = list(first["loc"])
    if first["type"].endswith("_type"):
        while len(path) > 1 and path[-1] not in known:  # The members of a union.
            path.pop()
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in path)
    if first["type"] == "extra_forbidden":
        name = str(path[-1])
        return f"the key {key} is unknown here.{suggestion(name, known - {name}) or ' Remove it.'}"
    if first["type"] == "missing":
        return f"the key {key} is missing. Each task starts with [[tasks]], and has name and data."
    return f"the key {key} has the wrong type: {first['msg'].lower()}."


def _check(entry: Entry, suite: SuiteFile, earlier: list[str]) -> None:
    if entry.name.casefold() in map(str.casefold, earlier) or not entry.name.strip():
        raise InputError("the name is blank or taken. Give each task its own.")
    if bool(entry.data) == bool(entry.corpora):
        raise InputError("give either the key data, a file or a folder of splits, or corpora.")
    for name in (choice.corpus for choice in entry.corpora):
        if name not in suite.corpora or not suite.corpora[name].data:
            raise InputError(
                f"corpus {name!r} needs a [corpora.{name}] with the key data."
                + suggestion(name, suite.corpora.keys() - {name})
            )
    if task := entry.reading().task:
        rule_named(task)
