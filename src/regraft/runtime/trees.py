"""The best dependency tree: one word under the root, no cycles, and arcs free to cross."""

import numpy as np

from regraft.core.arcs import pack_arcs, words_in_cycle
from regraft.core.types import Array
from regraft.runtime.chains import finite


def best_arcs(logits: Array) -> Array:
    """Packed arcs, from one sentence's (words, words + 1, relations) logits."""
    heads = best_heads(logits.max(2))
    return pack_arcs(heads, logits[np.arange(len(heads)), heads].argmax(1))


def best_heads(scores: Array) -> Array:
    """`scores[word, head]` counts words from 0, and heads from 1 after the root."""
    scores = finite(scores)
    np.fill_diagonal(scores[:, 1:], -np.inf)
    heads: Array = scores.argmax(1)
    if np.count_nonzero(heads == 0) == 1 and not words_in_cycle(heads.tolist()):
        return heads
    return _contracted(scores)


def _contracted(scores: Array) -> Array:
    """Chu, Liu and Edmonds's method, in quadratic time.

    Cycles of best heads are merged into groups until one group is left. The root is not offered
    as a head before that, so exactly one word takes it.
    """
    words, width = scores.shape
    arcs = np.arange(scores.size).reshape(words, width)  # The arc that each cell stands for.
    group, every_word, every_head = np.arange(words), np.arange(words), np.arange(width)
    merges, path, groups = [], [0], words
    while groups > 1:
        head = int(scores[path[-1], 1:].argmax())
        if head not in path:
            path.append(head)
            continue
        start = path.index(head)
        cycle = np.array(path[start:])
        own = np.array([*path[start + 1 :], head]) + 1
        merges.append((cycle, arcs[cycle, own], group.copy()))
        gains = scores[cycle] - scores[cycle, own][:, None]
        scores[head], arcs[head] = gains.max(0), arcs[cycle[gains.argmax(0)], every_head]
        best = own[scores[:, own].argmax(1)]
        scores[:, head + 1], arcs[:, head + 1] = scores[every_word, best], arcs[every_word, best]
        scores[:, own[:-1]] = scores[head, head + 1] = -np.inf
        renamed = every_word.copy()
        renamed[cycle] = head
        group, path, groups = renamed[group], path[: start + 1], groups - len(cycle) + 1
    chosen = np.empty(words, np.int64)
    chosen[path[0]] = arcs[path[0], 0]
    for cycle, inner, group in reversed(merges):
        entering = chosen[cycle[0]]
        chosen[cycle] = inner
        chosen[group[entering // width]] = entering
    return np.asarray(chosen % width)
