"""Rules that read a bracketed tree: a word's ancestors, and the conjuncts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regraft.core.types import Input
from regraft.data.brackets import CONJUNCT
from regraft.data.table import Cell, Row
from regraft.tasks.rules.found import Finder, Found
from regraft.tasks.tables.survey import Column, Survey

PAST_THE_ROOT = "None"
_COORDINATORS = ("CC", "CONJP")
_SEPARATORS = (",", ":")
_PUNCTUATION = (*_SEPARATORS, ".", "``", "''", "-LRB-", "-RRB-", "HYPH", "NFP")
_CLAUSES = ("S", "SQ", "SINV", "SBARQ", "FRAG")
_ASIDES = ("ADVP", "RB", "PP", "PRN", "INTJ", "SBAR")


class _Node(NamedTuple):
    label: str
    start: int
    end: int
    children: Sequence["_Node"] = ()


def _tree_columns(survey: Survey) -> tuple[Column, Column] | None:
    pieces, tags = survey.named("parse"), survey.named("xpos")
    return (pieces, tags) if pieces and tags and survey.table.for_rules else None


def ancestor(height: int) -> Finder:
    def find(survey: Survey) -> Found | None:
        if not (columns := _tree_columns(survey)):
            return None
        index = columns[0].index
        return Found(lambda row, _: tuple(_ancestors(row[1][index], height)), columns)

    return find


def _ancestors(pieces: Sequence[str], height: int) -> Iterator[str]:
    above: list[str] = []
    for piece in pieces:
        opened, _, closed = piece.rpartition("*")
        above += opened.replace(CONJUNCT, "").split("(")[1:]
        named = list(filter(None, above))
        yield named[-height] if len(named) >= height else PAST_THE_ROOT
        del above[len(above) - len(closed) :]


def conjuncts(survey: Survey) -> Found | None:
    """Those marked -COORD or, in a file that marks none, those around a coordinator."""
    if not (columns := _tree_columns(survey)):
        return None
    pieces, tags = columns
    marked = any(CONJUNCT in "".join(cell) for cell in survey.all_values(pieces))

    def answers(row: Row, words: Input) -> Cell:
        spans, pending = [], [_tree(row[1][pieces.index], row[1][tags.index])]
        while pending:
            node = pending.pop()
            own = [c for c in node.children if CONJUNCT in c.label] if marked else _joined(node)
            spans += [(child.start, child.end) for child in own]
            pending += [child for child in node.children if child.children]
        return conjunct_tags(spans, len(words))

    return Found(answers, columns)


def conjunct_tags(spans: Sequence[tuple[int, int]], words: int) -> list[str]:
    """IOB1. Of spans that nest or cross, the one that starts first and is longest stays."""
    tags, reached = ["O"] * words, 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if reached <= start < end:
            tags[start:end] = ["I-CONJ"] * (end - start)
            if start and start == reached:
                tags[start] = "B-CONJ"
            reached = end
    return tags


def _tree(pieces: Sequence[str], tags: Sequence[str]) -> _Node:
    above: list[tuple[str, list[_Node]]] = [("", [])]
    for at, (piece, tag) in enumerate(zip(pieces, tags, strict=True)):
        opened, _, closed = piece.rpartition("*")
        above += [(label, []) for label in opened.split("(")[1:]]
        above[-1][1].append(_Node(tag, at, at + 1))
        for _ in closed:
            label, children = above.pop()
            above[-1][1].append(_Node(label, children[0].start, at + 1, children))
    return _Node("", 0, len(pieces), above[0][1])


def _joined(parent: _Node) -> list[_Node]:
    """The sisters on either side of a coordinator, and their like listed before with commas."""
    siblings, found = parent.children, []
    for at, sibling in enumerate(siblings):
        if sibling.label not in _COORDINATORS:
            continue
        before = [k for k in range(at) if _is_content(siblings[k])]
        after = list(filter(_is_content, siblings[at + 1 :]))
        if not before or not after:
            continue
        last = before.pop()
        label = siblings[last].label
        # In `left and then slept`, the adverb is not the second conjunct.
        second = next((n for n in after if n.label == label or n.label not in _ASIDES), after[0])
        if parent.label in _CLAUSES and label not in (*_CLAUSES, second.label):
            continue  # `Yeah , and I left` joins nothing.
        found += [siblings[last], second]
        for earlier in reversed(before):
            parted = any(node.label in _SEPARATORS for node in siblings[earlier:last])
            if not parted or siblings[earlier].label[:2] != label[:2]:
                break
            found.append(siblings[last := earlier])
    return found


def _is_content(node: _Node) -> bool:
    return node.label not in _PUNCTUATION and node.label not in _COORDINATORS
