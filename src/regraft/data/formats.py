"""Which reader a file needs, going by its content first and its name second."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from regraft.data import (
    brackets,
    conll,
    coreference,
    delimited,
    it_happened,
    json_files,
    lines,
    m2,
    sdp,
)
from regraft.data.streams import Stream
from regraft.data.table import Hints, Table, name_key
from regraft.data.text import Text


class Format(NamedTuple):
    """One that gives a test or suffixes is found by them. `find_format` weighs up the others."""

    read: Callable[[Text, Hints], Table]
    looks_like: Callable[[Text], bool] | None = None
    suffixes: tuple[str, ...] = ()
    """A folder that has only such files is one corpus."""


FORMATS = {
    "csv": Format(delimited.read_delimited),
    "json": Format(json_files.read_json),
    "conll": Format(conll.read_conll),
    "fasttext": Format(lines.read_fasttext),
    "lines": Format(lines.read_lines),
    "brackets": Format(brackets.read_brackets, brackets.looks_like_brackets, (".mrg", ".ptb")),
    "ccg": Format(brackets.read_ccg, brackets.looks_like_ccg, (".auto",)),
    "sdp": Format(sdp.read_sdp, sdp.looks_like_sdp, (".sdp",)),
    "conll2012": Format(
        coreference.read_conll2012,
        coreference.looks_like_conll2012,
        (".gold_conll", ".v4_gold_conll"),
    ),
    "m2": Format(m2.read_m2, m2.looks_like_m2, (".m2",)),
    "it-happened": Format(it_happened.read_it_happened, it_happened.looks_like_it_happened),
}
CORPUS_SUFFIXES = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_NOT_DATA = {
    "version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    "<!doctype html": "is a web page, not the data. Download the raw file.",
    "<?xml": "is XML, which regraft does not read. Save it as CSV or JSON.",
    "%pdf-": "is a PDF, which regraft does not read. Save the data as CSV.",
}


def read_text(stream: Stream, hints: Hints) -> Table:
    text = Text(stream, hints.encoding)
    hints = replace(hints, waiting=stream.waiting)
    return FORMATS[hints.format or find_format(text, hints)].read(text, hints)


def refuse_other_kinds(text: Text) -> None:
    start = "".join(text.opening[:50]).lstrip().lower()
    for opening, problem in _NOT_DATA.items():
        if start.startswith(opening):
            raise text.notes.error(problem)


def find_format(text: Text, hints: Hints) -> str:
    if not "".join(text.opening[:50]).strip():
        if hints.plain:
            return "lines"
        if not text.opening[50:]:
            raise text.notes.error("is empty.")
    if not hints.plain:
        refuse_other_kinds(text)
    if hints.separator or hints.quoting is not None:
        return "csv"
    if text.suffix in json_files.SUFFIXES or json_files.looks_like_json(text):
        return "json"
    for name, format in FORMATS.items():
        if hints.words is not False and format.looks_like and format.looks_like(text):
            return name
    if text.suffix in CORPUS_SUFFIXES:
        return CORPUS_SUFFIXES[text.suffix]
    if text.suffix in conll.SUFFIXES:
        return "conll"
    if text.suffix not in _TABLE_SUFFIXES and lines.looks_like_fasttext(text):
        return "fasttext"
    if hints.words is not False and conll.looks_like_conll(text, hints):
        return "conll"
    if text.suffix in _TABLE_SUFFIXES or hints.header:
        return "csv"
    separator = delimited.find_separator(text, hints)
    if hints.plain:
        return "csv" if _is_expected_table(text, separator, hints) else "lines"
    if separator != "\t" and lines.looks_label_first(text):
        return "fasttext"
    return "csv" if separator else "lines"


def _is_expected_table(text: Text, separator: str | None, hints: Hints) -> bool:
    """Whether the header has an expected column, or tabs stand in for a header that never was."""
    expected = {name_key(name) for name in hints.names}
    if all(map(str.isdigit, expected)):
        return separator == "\t"
    first = next((line for line in text.opening if line.strip()), "")
    cells = first.split(separator) if separator else [first]
    if separator is None and text.suffix:
        return False
    return any(name_key(cell.strip().strip('"')) in expected for cell in cells)
