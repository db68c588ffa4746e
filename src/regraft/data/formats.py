"""Which reader a file needs, going by its content first and its name second."""

from collections.abc import Callable
from dataclasses import replace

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

READERS: dict[str, Callable[[Text, Hints], Table]] = {
    "csv": delimited.read_delimited,
    "json": json_files.read_json,
    "conll": conll.read_conll,
    "fasttext": lines.read_fasttext,
    "lines": lines.read_lines,
    "brackets": brackets.read_brackets,
    "ccg": brackets.read_ccg,
    "sdp": sdp.read_sdp,
    "conll2012": coreference.read_conll2012,
    "m2": m2.read_m2,
    "it-happened": it_happened.read_it_happened,
}
_CORPORA: dict[str, Callable[[Text], bool]] = {
    "ccg": brackets.looks_like_ccg,
    "brackets": brackets.looks_like_brackets,
    "sdp": sdp.looks_like_sdp,
    "conll2012": coreference.looks_like_conll2012,
    "m2": m2.looks_like_m2,
    "it-happened": it_happened.looks_like_it_happened,
}
CORPUS_SUFFIXES = {
    **dict.fromkeys(brackets.SUFFIXES, "brackets"),
    **dict.fromkeys(brackets.CCG_SUFFIXES, "ccg"),
    **dict.fromkeys(sdp.SUFFIXES, "sdp"),
    **dict.fromkeys(coreference.SUFFIXES, "conll2012"),
    **dict.fromkeys(m2.SUFFIXES, "m2"),
}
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
    return READERS[hints.format or find_format(text, hints)](text, hints)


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
    for format, looks_like in _CORPORA.items():
        if hints.words is not False and looks_like(text):
            return format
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
