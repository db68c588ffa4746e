"""Dependency trees as the lines of a CoNLL-U file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from regraft.data.conll import CONLLU, fields_of, word_lines
from regraft.data.table import Table

_ARC = slice(CONLLU.index("head"), CONLLU.index("deprel") + 1)


class Parse(NamedTuple):
    text: str
    """Holds the words in order, with or without spaces between them."""
    words: Sequence[str]
    heads: Sequence[int]
    relations: Sequence[str]


def is_conllu(table: Table) -> bool:
    return table.sentences and table.columns[: len(CONLLU)] == CONLLU


def with_arcs(table: Table, parses: Iterable[Parse]) -> Iterator[str]:
    """The lines of a CoNLL-U source, changed only in HEAD and DEPREL."""
    arcs: dict[int, list[str]] = {}
    for row, parse in zip(table.rows, parses, strict=True):
        lines = word_lines(row)
        if parse.words and len(parse.words) != len(lines):
            raise table.notes.error(
                "other words were parsed than this sentence has. Use --text form.", row[0]
            )
        for number, head, relation in zip(lines, parse.heads, parse.relations, strict=False):
            arcs[number] = [str(head), _field(relation)]
    line = ""
    for number, ended in enumerate(table.lines(), 1):
        line = ended.rstrip("\r\n")
        if number in arcs:
            fields = fields_of(line)
            fields[_ARC] = arcs[number]
            line = "\t".join(fields)
        yield line
    if line.strip():
        yield ""


def new_sentences(parses: Iterable[Parse]) -> Iterator[str]:
    """A sentence for each parse that has words. Its `sent_id` counts those without as well."""
    for number, (text, words, heads, relations) in enumerate(parses, 1):
        if not words:
            continue
        forms, spaced = list(map(_field, words)), _spaces_after(text, words)
        yield f"# sent_id = {number}"
        written = "".join(form + " " * space for form, space in zip(forms, spaced, strict=True))
        yield f"# text = {written.rstrip()}"
        columns = zip(forms, heads, map(_field, relations), spaced, strict=True)
        for word, (form, head, relation, space) in enumerate(columns, 1):
            misc = "_" if space else "SpaceAfter=No"
            yield f"{word}\t{form}\t_\t_\t_\t_\t{head}\t{relation}\t_\t{misc}"
        yield ""


def _spaces_after(text: str, words: Sequence[str]) -> list[bool]:
    spaced, end = [], 0
    for word in words:
        start = text.index(word, end)
        spaced.append(start > end or not word)
        end = start + len(word)
    return [*spaced[1:], True]


def _field(text: str) -> str:
    return " ".join(text.split()) or "_"
