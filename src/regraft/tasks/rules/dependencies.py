"""Rules that read a dependency tree or graph: its arcs, their labels, and the conjuncts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from regraft.core.arcs import without_subtype
from regraft.core.types import Input
from regraft.data.conll import word_lines
from regraft.data.table import Cell, Row, quoted
from regraft.tasks.cells import cell_at, items_of, spelling
from regraft.tasks.rules.constituents import conjunct_tags
from regraft.tasks.rules.draws import NEGATIVE, Draws
from regraft.tasks.rules.found import Finder, Found, filled
from regraft.tasks.tables import roles
from regraft.tasks.tables.labels import Spellings
from regraft.tasks.tables.survey import Column, Survey
from regraft.tasks.tables.treebanks import TreeReader, arc_columns

ARC = "arc"
_LEXICALISED = {"nmod", "obl", "acl", "advcl", "conj"}
_GRAMMATICAL = {"poss", "relcl", "tmod", "npmod", "lmod", "unmarked", "agent", "arg", "desc"}
_OUTSIDE_A_CONJUNCT = {"cc", "punct"}
_SHAREABLE = {"nsubj", "csubj", "expl", "aux", "cop", "mark", "case", "det"}

Arcs = list[tuple[int, int, str]]
"""Child, head and label, with words from 1, in the order of the children. None is to the root."""


class Graphs(NamedTuple):
    arcs: Callable[[Row], Arcs]
    used: Sequence[Column]


GraphFinder = Callable[[Survey], Graphs | None]


def trees(survey: Survey) -> Graphs | None:
    columns = arc_columns(survey, ())
    words = columns and roles.word_column(survey, columns)
    if not columns or not words or set(columns[0].vocabulary) <= {"_"}:
        return None
    read = TreeReader(survey, [words, *columns], Spellings().of_each)

    def arcs(row: Row) -> Arcs:
        heads, relations = read.parts(row)
        every = zip(range(1, len(heads) + 1), heads, relations, strict=True)
        return [arc for arc in every if arc[1]]

    return Graphs(arcs, columns)


def graphs(survey: Survey) -> Graphs | None:
    """CoNLL-U's enhanced dependencies, or SDP's, which its reader spells the same way."""
    column = filled(survey, "deps")
    if column is None or not any(":" in item and item[0].isdigit() for item in column.vocabulary):
        return None

    def arcs(row: Row) -> Arcs:
        found: dict[tuple[int, int], str] = {}
        cells = items_of(cell_at(row[1], column.index))
        for child, cell in enumerate(map(spelling, cells), 1):
            for arc in cell.split("|") if cell != "_" else ():
                head, _, label = arc.partition(":")
                word, empty_node, _ = head.partition(".")
                if not (label and word.isdecimal() and len(word) < 10 and int(word) <= len(cells)):
                    raise survey.notes.error(
                        f"word {child} has {quoted(arc)} among its heads. Write each like "
                        f"2:nsubj, with a position from 1 to {len(cells)}, or 0 for the root.",
                        word_lines(row)[child - 1] if survey.table.sentences else row[0],
                    )
                if not empty_node and int(word) not in (0, child):
                    found.setdefault((child, int(word)), _unlexical(label))
        return [(child, head, label) for (child, head), label in found.items()]

    return Graphs(arcs, [column])


@lru_cache(maxsize=4096)
def _unlexical(label: str) -> str:
    """`obl:into` and `conj:and` would give away a word. `nmod:poss` does not."""
    relation, *subtypes = label.split(":")
    if relation not in _LEXICALISED:
        return label
    return ":".join([relation, *(subtype for subtype in subtypes if subtype in _GRAMMATICAL)])


def _from(source: GraphFinder, answers: Callable[[Arcs, Input], Cell]) -> Finder:
    def find(survey: Survey) -> Found | None:
        if (found := source(survey)) is None:
            return None
        arcs = found.arcs
        return Found(lambda row, words: answers(arcs(row), words), found.used)

    return find


def labels(source: GraphFinder) -> Finder:
    return _from(source, lambda arcs, _: arcs)


def arc_or_not(source: GraphFinder) -> Finder:
    return _from(source, _with_negatives)


def conjuncts(source: GraphFinder) -> Finder:
    return _from(source, _conjuncts)


def _with_negatives(arcs: Arcs, words: Input) -> Arcs:
    taken: dict[int, list[int]] = {}
    for child, head, _ in arcs:
        taken.setdefault(child, [child]).append(head)
    draws, pairs = Draws(words), []
    for child, head, _ in arcs:
        pairs.append((child, head, ARC))
        if free := len(words) - len(taken[child]):
            other = draws.below(free) + 1
            for word in sorted(taken[child]):
                other += word <= other
            pairs.append((child, other, NEGATIVE))
    return sorted(pairs)


def _conjuncts(arcs: Arcs, words: Input) -> list[str]:
    children: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for child, head, label in arcs:
        children[head].append((child, without_subtype(label)))

    def extent(roots: Sequence[int]) -> list[int]:
        below = list(roots)
        for word in below:
            below += [child for child, _ in children.get(word, ())]
        return below

    def span(head: int, own: Sequence[tuple[int, str]]) -> tuple[int, int]:
        below = [head, *extent([child for child, label in own if label not in _OUTSIDE_A_CONJUNCT])]
        return min(below) - 1, max(below)

    spans = []
    for head, own in list(children.items()):
        if not (later := [child for child, label in own if label == "conj" and child > head]):
            continue
        spans += [span(child, children[child]) for child in later]
        # The first conjunct also heads what all share: `she` in `she came and went`.
        repeated = {label for _, label in children[later[0]]}
        shareable = {"mark"} if "nsubj" in repeated else _SHAREABLE
        shared = [c for c, label in own if c < head and label in shareable - repeated]
        edge = max(shared, default=0)
        spans.append(span(head, [arc for arc in own if edge < arc[0] < later[0]]))
    return conjunct_tags(spans, len(words))
