"""Semantic dependency graphs as SemEval 2014 and 2015 wrote them, with a column per predicate."""

from collections.abc import Iterator
from itertools import chain

from regraft.data.escapes import penn_word
from regraft.data.table import Hints, Notes, Row, Table
from regraft.data.text import Text

_FIXED = 6  # ID, FORM, LEMMA, POS, TOP and PRED. 2015 added FRAME.
_PRED = 5


def looks_like_sdp(text: Text) -> bool:
    return "".join(text.opening[:5]).lstrip().startswith("#SDP 201")


def read_sdp(text: Text, hints: Hints) -> Table:
    """`deps` has each word's predicates as CoNLL-U has enhanced heads: `2:ARG1|5:ARG2`."""
    columns = ["id", "form", "lemma", "xpos", "deps"]
    return Table.of_corpus(text.described("SDP graphs"), columns, _graphs(text), text.notes)


def _graphs(text: Text) -> Iterator[Row]:
    words: list[list[str]] = []
    fixed = None
    for number, ended in enumerate(chain(text.lines(), [""]), 1):
        line = ended.strip()
        if line and line[0] != "#":
            words.append(line.split("\t") if "\t" in line else line.split())
        elif words:
            yield _graph(words, number - len(words), fixed, text.notes)
            words = []
        elif line.startswith("#SDP 2015"):
            fixed = _FIXED + 1


def _graph(words: list[list[str]], start: int, fixed: int | None, notes: Notes) -> Row:
    predicates = [at for at, fields in enumerate(words, 1) if fields[_PRED : _PRED + 1] == ["+"]]
    fixed = fixed or _FIXED + (len(words[0]) > _FIXED + len(predicates))
    deps = []
    for at, fields in enumerate(words, 1):
        if len(fields) != fixed + len(predicates) or fields[0] != str(at):
            raise notes.error(
                f"should be word {at} of its sentence, with {fixed} columns and one for each of "
                f"the {len(predicates)} words marked + in PRED. The file may be cut off; if not, "
                "mend this line, and put a blank line after each sentence.",
                start + at - 1,
            )
        roles = zip(predicates, fields[fixed:], strict=True)
        deps.append("|".join(f"{head}:{role}" for head, role in roles if role != "_") or "_")
    ids, forms, lemmas, tags, *_ = zip(*words, strict=True)
    return start, [ids, tuple(map(penn_word, forms)), lemmas, tags, tuple(deps)]
