"""M2, the format of learners' sentences and their corrections."""

import re
from collections.abc import Iterator
from itertools import chain

from regraft.data.table import Hints, Row, Table
from regraft.data.text import Text

CORRECT, INCORRECT = "c", "i"
_EDIT = re.compile(r"A (-?\d{1,9}) (-?\d{1,9})\|\|\|(.*?)\|\|\|.*\|\|\|(\d{1,9})")


def looks_like_m2(text: Text) -> bool:
    lines = [line.strip() for line in text.opening if line.strip()]
    return bool(lines) and lines[0].startswith("S ") and any(map(_EDIT.fullmatch, lines))


def read_m2(text: Text, hints: Hints) -> Table:
    return Table.of_corpus(text.described("M2"), ["form", "ged"], _sentences(text), text.notes)


def _sentences(text: Text) -> Iterator[Row]:
    start, words = 0, list[str]()
    wrong: dict[int, set[int]] = {}  # By annotator.
    for number, ended in enumerate(chain(text.lines(), ["S"]), 1):
        line = ended.strip()
        if line == "S" or line.startswith("S "):
            if len(wrong) > 1:
                text.notes.say("where several annotators made edits, the first one's are used.")
            if start:
                first = wrong[min(wrong)] if wrong else set()
                tags = tuple(INCORRECT if at in first else CORRECT for at in range(len(words)))
                yield start, [tuple(words), tags]
            start, words, wrong = number, list(filter(None, line.split(" ")[1:])), {}
        elif start and (edit := _EDIT.fullmatch(line)):
            begin, end, marked = int(edit[1]), int(edit[2]), wrong.setdefault(int(edit[4]), set())
            if edit[3] == "noop" or begin == end == -1:
                continue
            if not 0 <= begin <= end <= len(words):
                raise text.notes.error(
                    f"the edit from {begin} to {end} does not fit its sentence of {len(words)} "
                    "words. Count the gaps between words, from 0.",
                    number,
                )
            # A missing word is charged to the one after the gap, or to the last.
            marked.update(range(begin, end) or [min(begin, len(words) - 1)])
        elif line:
            raise text.notes.error(
                "is neither a sentence, `S` and its words, nor an edit below one, like "
                "`A 1 2|||R:VERB|||is|||REQUIRED|||-NONE-|||0`. Mend or remove it.",
                number,
            )
