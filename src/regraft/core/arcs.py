"""A word's arc: its head, from 1 with 0 for the root, and its relation to that head."""

from collections.abc import Sequence

import numpy as np

from regraft.core.types import Array

_RELATIONS = 1 << 16


def pack_arcs(heads: Array, relations: Array) -> Array:
    """One integer for each word, so that two arcs are equal when their integers are."""
    return np.asarray(heads, np.int64) * _RELATIONS + np.asarray(relations, np.int64)


def unpack_arcs(values: Array) -> tuple[Array, Array]:
    heads, relations = np.divmod(np.asarray(values, np.int64), _RELATIONS)
    return heads, relations


def spell_arc(head: int, relation: str) -> str:
    """`3:nsubj`, as CoNLL-U writes an enhanced dependency. A tree's target is a tuple of these."""
    return f"{head}:{relation}"


def head_of(arc: str) -> int:
    return int(arc.partition(":")[0])


def relation_of(arc: str) -> str:
    return arc.partition(":")[2]


def without_subtype(relation: str) -> str:
    """What the CoNLL 2018 shared task scores of a relation: `obl:tmod` counts as `obl`."""
    return relation.partition(":")[0] or relation


def words_in_cycle(heads: Sequence[int]) -> list[int]:
    """The words, from 1, of some cycle. There is none if every word leads to the root."""
    reached_from = [0] * (len(heads) + 1)
    for start in range(1, len(heads) + 1):
        word, path = start, []
        while word and not reached_from[word]:
            reached_from[word] = start
            path.append(word)
            word = heads[word - 1]
        if reached_from[word] == start:
            return path[path.index(word) :]
    return []
