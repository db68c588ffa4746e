"""Documents with their mentions, from CoNLL-2012 files or from CorefUD's `Entity=`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby

from regraft.data.conll import CONLLU, DOCUMENT_ID
from regraft.data.conllu import is_conllu
from regraft.data.escapes import penn_word
from regraft.data.table import Hints, Notes, Row, Table, quoted
from regraft.data.text import Text

COLUMN = "coreference"
_EDGE = re.compile(r"# ?(begin|end) document\b")
_BRACKET = re.compile(r"(\()?(\d+)(\))?")
_BRACKETS = re.compile(r"(?:(?:\(\d++\)?|\d++\))\|?)++|[-_]?")
_ONE_WORD = re.compile(r"\(([^()|\[-]+)(?:-[^()]*)?\)")
_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*)")
_ONTONOTES_MARKS = {"/.": ".", "/?": "?", "/-": "-"}


def clusters_at(brackets: str) -> list[str]:
    """The clusters of which a word is a whole mention. CorefUD's `(e1[1/2]` is only a part."""
    return _ONE_WORD.findall(brackets)


def looks_like_conll2012(text: Text) -> bool:
    lines = [line for line in text.opening if line.strip()]
    if not lines or not _EDGE.match(lines[0]):
        return False
    last = [_fields(line)[-1] for line in lines if line[0] != "#"]
    return any("(" in cell for cell in last) or {"-", "_", ""}.issuperset(last)


def read_conll2012(text: Text, hints: Hints) -> Table:
    format = text.described("CoNLL-2012 documents")
    table = Table.of_corpus(format, ["form", COLUMN], _documents(text), text.notes)
    return replace(table, unit="document")


def _fields(line: str) -> list[str]:
    """LitBank leaves the last one empty."""
    line = line.rstrip("\r\n")
    return [field.strip() for field in line.split("\t")] if "\t" in line else line.split()


def _documents(text: Text) -> Iterator[Row]:
    notes = text.notes
    start = 0
    words: list[str] = []
    marks: list[str] = []
    opened: dict[str, list[int]] = defaultdict(list)
    for number, line in enumerate(text.lines(), 1):
        if edge := _EDGE.match(line):
            if edge[1] == "begin" and start:
                break
            if unclosed := min(chain.from_iterable(opened.values()), default=0):
                raise notes.error("a mention opens here and never closes. Add its ).", unclosed)
            if words:
                yield start, [tuple(words), tuple(marks)]
            start, words, marks = number if edge[1] == "begin" else 0, [], []
        elif line.strip() and line[0] != "#":
            fields = _fields(line)
            if not start or len(fields) < 3:
                raise notes.error(
                    "is not a word of a document. Give each word its number, itself and its "
                    "brackets, between `#begin document` and `#end document`.",
                    number,
                )
            word = fields[3 if len(fields) > 4 else -2]
            words.append(_ONTONOTES_MARKS.get(word) or penn_word(word))
            marks.append(_checked(fields[-1], opened, number, notes))
    if start:
        raise notes.error(
            "the document that starts here has no `#end document`. The file may be cut off.", start
        )


def _checked(brackets: str, opened: dict[str, list[int]], line: int, notes: Notes) -> str:
    if not _BRACKETS.fullmatch(brackets):
        raise notes.error(
            f"the last column has {quoted(brackets)}, not mentions like (3, 3), (3) or -. "
            "For the other columns, use --format conll.",
            line,
        )
    for opens, cluster, closes in _BRACKET.findall(brackets):
        if opens and not closes:
            opened[cluster].append(line)
        elif closes and not opens:
            if not opened[cluster]:
                raise notes.error(f"closes a mention that never opened. Add its ({cluster}.", line)
            opened[cluster].pop()
    return brackets or "_"


def as_documents(table: Table) -> Table:
    """CoNLL-U with a row for each document, and `Entity=` as a column. Other tables stay."""
    if not is_conllu(table):
        return table
    sentences = list(table.rows)
    comments = table.columns[len(CONLLU) :]
    at = table.columns.index(DOCUMENT_ID) if DOCUMENT_ID in comments else len(table.columns)
    form, misc = CONLLU.index("form"), CONLLU.index("misc")
    rows: list[Row] = []
    for _, group in groupby(sentences, lambda row: row[1][at : at + 1] or [None]):
        lines, cells = zip(*group, strict=True)
        words = tuple(word for each in cells for word in each[form])
        found = (_ENTITY.search(field) for each in cells for field in each[misc] or each[form])
        marks = tuple(entity[1] if entity else "_" for entity in found)
        rows.append((lines[0], [words, marks, *cells[0][len(CONLLU) :]]))
    format, columns = f"{table.format} documents", ["form", COLUMN, *comments]
    return replace(table, format=format, columns=columns, rows=iter(rows), unit="document")
