"""A word a line and a blank line after each sentence: CoNLL columns and CoNLL-U."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from regraft.data.escapes import learner_word, meaning_bank_word
from regraft.data.headers import USUAL_NAMES, usual_width
from regraft.data.table import Cell, Hints, Notes, Row, Table, check_width, column_names, name_key
from regraft.data.text import Text

SUFFIXES = (".conll", ".conllu", ".conllulex", ".conllup", ".iob", ".iob2", ".bio", ".bmes")
CONLLU = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
DOCUMENT_ID = "newdoc id"
_LEX = ["smwe", "lexcat", "lexlemma", "ss", "ss2", "wmwe", "wcat", "wlemma", "lextag"]
_METADATA = re.compile(r"#+ ?(\w[\w.: -]*?) ?=(?: (.*)|(\S*))")
_BOUNDARY = re.compile(r"# ?(newdoc|newpar|begin document|end document)\b")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_SPAN_TAG = re.compile(r"[BIESLUM]-\S+")
_DOCUMENT = "-DOCSTART-"
_LONG_SENTENCE = 100
_BLANKS = " \t\r\n"


@dataclass(frozen=True)
class _Shape:
    tabs: bool
    width: int
    numbered: bool
    """The first column counts the words."""

    def is_comment(self, line: str) -> bool:
        """`#` also starts words, such as `#sale O`."""
        if self.numbered or _BOUNDARY.match(line):
            return True
        if self.tabs:
            return "\t" not in line or line.startswith("# ")
        return len(_split(line, False)) != self.width or bool(_METADATA.fullmatch(line))


class _Interrupted(tuple[str, ...]):
    """The first cell of a sentence that has other lines, such as ranges, among its words."""

    lines: Sequence[int]


def word_lines(sentence: Row) -> Sequence[int]:
    line, (first, *_) = sentence
    return first.lines if isinstance(first, _Interrupted) else range(line, line + len(first))


def fields_of(line: str) -> list[str]:
    """Those of a word in CoNLL-U, which some files part with spaces."""
    return _split(line, tabs=line.count("\t") >= len(CONLLU) - 1)


def looks_like_conll(text: Text, hints: Hints) -> bool:
    lines = [line.strip(_BLANKS) for line in text.opening]
    shape, rows = _shape(lines)
    even = [cells for cells in rows if len(cells) == shape.width]
    if not rows or (len(even) < 0.9 * len(rows) and not shape.numbered):
        return False
    blocks = sum(filled for filled, _ in groupby(map(bool, lines)))
    restarts = sum(cells[0] == "1" for cells in rows)
    if shape.numbered and shape.tabs and shape.width >= len(CONLLU) and restarts == blocks:
        return blocks > 1 or any("_" in cells for cells in rows)
    cells = [cell for row in even for cell in row]
    if sum(" " in cell for cell in cells) > 0.02 * len(cells):
        return False
    if shape.width == 1:
        return bool(hints.words) and 1 < blocks <= len(rows) / 2
    tagged = any(
        all(tag == "O" or _SPAN_TAG.fullmatch(tag) for tag in column) and "O" in column
        for column in zip(*even, strict=True)
    )
    if tagged or lines[0].startswith(_DOCUMENT):
        return True
    if not shape.tabs and any(all(mark in "".join(row)[1:-1] for row in even) for mark in ",;|"):
        return shape.numbered and restarts == blocks
    in_sentences = max(1, len(rows) / _LONG_SENTENCE) < blocks <= len(rows) / 2
    return in_sentences or bool(hints.words and not hints.plain)


def read_conll(text: Text, hints: Hints) -> Table:
    opening = [line.strip(_BLANKS) for line in text.opening]
    shape, rows = _shape(opening)
    if not rows:
        raise text.notes.error("has no words.")
    names, skipped = _names(opening, rows[0], shape, hints)
    format = "CoNLL-U" if names[: len(CONLLU)] == CONLLU else "CoNLL columns"
    columns = column_names(names or [None] * shape.width, text.notes)
    lines = ((number, line) for number, line in enumerate(text.lines(), 1) if number != skipped)
    sentences = _sentences(lines, shape, columns, text.notes)
    if respell := _escaping(opening, rows, shape):
        sentences = ((at, [tuple(map(respell, first)), *rest]) for at, (first, *rest) in sentences)
    return Table(
        format=text.described(format),
        columns=columns,
        rows=sentences,
        notes=text.notes,
        named=bool(names),
        sentences=True,
        lines=text.lines,
        waiting=hints.waiting,
    )


def _escaping(
    lines: Sequence[str], rows: Sequence[list[str]], shape: _Shape
) -> Callable[[str], str] | None:
    """How to restore the words of a corpus that is known to spell them its own way."""
    if not shape.numbered and any(line.startswith("# tok:") for line in lines):
        return meaning_bank_word
    if shape.width == 2 and all(cells[-1] in ("c", "i") for cells in rows):
        return learner_word
    return None


def _split(line: str, tabs: bool) -> list[str]:
    if tabs:
        return line.split("\t")
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _shape(lines: Sequence[str]) -> tuple[_Shape, list[list[str]]]:
    words = [line for line in lines if line and not line.startswith(("#", _DOCUMENT))]
    tabs = sum("\t" in line for line in words) > len(words) / 2
    rows = [_split(line, tabs) for line in words]
    counted = sum(cells[0].isdigit() or bool(_NOT_A_WORD.fullmatch(cells[0])) for cells in rows)
    width = usual_width(rows or [[]])
    return _Shape(tabs, width, width > 2 and counted > 0.95 * len(rows)), rows


def _names(
    lines: Sequence[str], first: list[str], shape: _Shape, hints: Hints
) -> tuple[list[str], int | None]:
    """The names of the columns, if they have any, and the line of a header."""
    declared = _METADATA.fullmatch(lines[0])
    if declared and declared[1] == "global.columns":
        names = (declared[2] or "").lower().split()
        if len(names) == shape.width:
            return names, None
    known = USUAL_NAMES | {name_key(name) for name in hints.names if not name.isdigit()}
    evident = sum(name_key(cell) in known for cell in first) >= 2
    if len(first) == shape.width and (evident if hints.header is None else hints.header):
        line = next(n for n, line in enumerate(lines, 1) if _split(line, shape.tabs) == first)
        return first, line
    if shape.numbered and shape.width in (len(CONLLU), len(CONLLU + _LEX)):
        return (CONLLU + _LEX)[: shape.width], None
    return [], None


def _sentences(
    lines: Iterable[tuple[int, str]], shape: _Shape, columns: list[str], notes: Notes
) -> Iterator[Row]:
    """Each sentence as a tuple per column, followed by the values of its comments."""
    words: list[list[str]] = []
    numbers: list[int] = []
    comments: dict[str, str] = {}
    lasting: dict[str, str] = {}
    keys: dict[str, None] = {}
    for number, line in chain(lines, [(0, "")]):
        line = line.rstrip(_BLANKS)
        if not line or line.startswith(_DOCUMENT):
            if words:
                for key in comments:
                    if key not in keys:
                        keys[key] = None
                        columns.append(f"# {key}" if key in columns else key)
                        check_width(len(columns), notes)
                cells = _by_column(words, numbers, shape, notes)
                yield numbers[0], [*cells, *map(comments.get, keys)]
                words, numbers, comments = [], [], dict(lasting)
            if line:
                comments[DOCUMENT_ID] = lasting[DOCUMENT_ID] = f"line {number}"
        elif line[0] == "#" and (shape.numbered or not words) and shape.is_comment(line):
            if line == "# newdoc":
                line = f"# {DOCUMENT_ID} = line {number}"
            if found := _METADATA.fullmatch(line):
                key, value = found[1], found[2] or found[3] or ""
                if key.startswith("newdoc"):
                    comments = {k: v for k, v in comments.items() if k not in lasting}
                    lasting = {}
                if key.startswith(("newdoc", "meta::")):
                    lasting[key] = value
                comments[key] = value
        else:
            fields = _split(line, shape.tabs)
            if shape.numbered and not fields[0].isdigit() and _NOT_A_WORD.fullmatch(fields[0]):
                continue
            words.append(fields)
            numbers.append(number)


def _by_column(
    words: list[list[str]], numbers: list[int], shape: _Shape, notes: Notes
) -> list[Cell]:
    width = shape.width
    widths = set(map(len, words))
    if widths != {width} and (len(widths) > 1 or len(words) == 1):
        words = [_fitted(*word, shape, notes) for word in zip(words, numbers, strict=True)]
    cells: list[Cell] = list(zip(*words, strict=True))[:width]
    if numbers[-1] - numbers[0] >= len(numbers):
        cells[0] = first = _Interrupted(cells[0])
        first.lines = numbers
    return cells + [None] * (width - len(cells))


def _fitted(fields: list[str], number: int, shape: _Shape, notes: Notes) -> list[str]:
    if len(fields) == shape.width:
        return fields
    if shape.tabs:
        if len(spaced := _split("\t".join(fields), False)) == shape.width:
            return spaced
        if len(fields) > shape.width:
            notes.remark("cells past the last column were ignored", number)
            return fields[: shape.width]
        if len(fields) > 3 and len(fields) == shape.width - 1 and shape.width != len(CONLLU):
            return [*fields, ""]
    raise notes.error(
        f"has {len(fields)} of {shape.width} columns. The file may be cut off; if not, give "
        "each word all its columns, with tabs between them if a word holds a space.",
        number,
    )
