"""UDS It-Happened: a table of judgements, which points into the CoNLL-U files beside it."""

import html
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from regraft.core.wording import counted, listed
from regraft.data.conll import CONLLU, read_conll
from regraft.data.conllu import is_conllu
from regraft.data.delimited import read_delimited
from regraft.data.packed import locate
from regraft.data.streams import open_stream
from regraft.data.table import Hints, Notes, Row, Table, name_key, quoted
from regraft.data.text import Text

_NEEDED = ("Split", "Sentence.ID", "Pred.Token", "Pred.Lemma", "Happened", "Confidence", "Keep")
_SIGNS = {"true": 1, "false": -1}
_SCALE = 0.75  # Confidence runs from 0 to 4, and factuality from -3 to 3.
_MOST_ASTRAY = 0.1


@dataclass
class _Predicate:
    line: int
    split: str
    lemma: str
    scores: list[float] = field(default_factory=list)


_Sentences = dict[int, dict[int, _Predicate]]
"""Predicates by the numbers of their sentence and their word, both from 1."""


def looks_like_it_happened(text: Text) -> bool:
    names = ("sentence.id", "pred.token", "happened")
    return any(all(name in line.lower() for name in names) for line in text.opening[:5])


def read_it_happened(text: Text, hints: Hints) -> Table:
    files = _judgements(read_delimited(text, Hints(names=_NEEDED, separator=hints.separator)))
    rows = (row for name in sorted(files) for row in _sentences(name, files[name], text.notes))
    columns = ["form", "factuality", "split"]
    return Table.of_corpus(text.described("It-Happened judgements"), columns, rows, text.notes)


def _judgements(table: Table) -> dict[str, _Sentences]:
    notes, keys = table.notes, list(map(name_key, table.columns))
    if missing := [name for name in _NEEDED if name_key(name) not in keys]:
        raise notes.error(f"lacks It-Happened's {listed(missing)}. Use the table as released.")
    positions = [keys.index(name_key(name)) for name in _NEEDED]
    files: dict[str, _Sentences] = defaultdict(lambda: defaultdict(dict))
    unused = 0
    for line, cells in table.rows:
        if not "".join(cells).strip():
            continue
        try:
            split, place, word, lemma, happened, confidence, keep = (
                cells[at].strip() for at in positions
            )
            name, sentence = place.rsplit(None, 1)
            found = _Predicate(line, split, html.unescape(lemma))
            found = files[name][int(sentence)].setdefault(_whole(word), found)
            if "na" in (happened.lower(), confidence.lower()) or keep.lower() == "false":
                unused += 1
            else:
                found.scores.append(_SIGNS[happened.lower()] * _SCALE * _whole(confidence, 4))
        except (IndexError, KeyError, ValueError):
            raise notes.error(
                "is not a judgement. It needs a Sentence.ID like `en-ud-dev.conllu 7`, a "
                "Pred.Token from 1, true, false or na in Happened, and 0 to 4 or na in Confidence.",
                line,
            ) from None
    every = [one for file in files.values() for each in file.values() for one in each.values()]
    if unused:
        notes.say(
            f"passed over {counted(unused, 'judgement')} marked na or not to keep, which leaves "
            f"{sum(bool(one.scores) for one in every):,} of {counted(len(every), 'predicate')}."
        )
    return files


def _whole(cell: str, most: float = math.inf) -> int:
    """A table that has been through pandas has `4.0`."""
    number = float(cell)
    if not (number.is_integer() and 0 <= number <= most):
        raise ValueError(cell)
    return int(number)


def _sentences(name: str, judged: _Sentences, notes: Notes) -> Iterator[Row]:
    first = min(one.line for each in judged.values() for one in each.values())
    form, lemma = CONLLU.index("form"), CONLLU.index("lemma")
    text = [(cells[form], cells[lemma]) for _, cells in _treebank(name, notes, first).rows]
    way_out = "Use the files of UD English release 1.2."
    astray = []
    for number, predicates in sorted(judged.items()):
        words, lemmas = text[number - 1] if 1 <= number <= len(text) else ((), ())
        scores: list[float | None] = [None] * len(words)
        for word, one in predicates.items():
            if not 1 <= word <= len(words):
                raise notes.error(
                    f"{name} has no word {word} in sentence {number}. {way_out}", one.line
                )
            if one.lemma.lower() not in (lemmas[word - 1].lower(), words[word - 1].lower()):
                astray.append(one.line)
            scores[word - 1] = fmean(one.scores) if one.scores else None
        one = next(iter(predicates.values()))
        yield one.line, [words, tuple(scores), one.split]
    if len(astray) > _MOST_ASTRAY * sum(map(len, judged.values())):
        raise notes.error(
            f"{name} has another lemma than the table at {counted(len(astray), 'predicate')}. "
            + way_out,
            min(astray),
        )


def _treebank(name: str, notes: Notes, line: int) -> Table:
    path = locate(Path(notes.source).parent / Path(name).name)
    if path and path.is_file() and is_conllu(table := read_conll(Text(open_stream(path)), Hints())):
        return table
    raise notes.error(
        f"points into {quoted(name)}, and no such CoNLL-U file is beside it. Put the files of "
        "UD English release 1.2 in the same folder.",
        line,
    )
