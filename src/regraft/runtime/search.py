"""The best documents for each query, found a block of documents at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from regraft.core.types import Array

DEPTH = 101
"""The deepest metric's hundred, and one in case a query finds itself."""
NO_DOCUMENT = -1
BLOCK = 8192
QUERIES_AT_ONCE = 1024


class Leaders:
    """The best so far for some queries. Of equal scores, the earlier document's leads."""

    def __init__(self, queries: int) -> None:
        self._scores = np.full((queries, DEPTH), -np.inf, np.float32)
        self._documents = np.full((queries, DEPTH), NO_DOCUMENT)
        self._seen = 0

    def add(self, scores: Array) -> None:
        """Those of the next documents: (queries, documents). Minus infinity is no match."""
        entering = scores > self._scores[:, -1:]
        if np.count_nonzero(entering) > 2 * self._scores.size:
            entering &= scores >= np.partition(scores, -DEPTH)[:, [-DEPTH]]
        rows, columns = np.nonzero(entering)
        changed, counts = np.unique(rows, return_counts=True)
        owners = np.concatenate([np.repeat(changed, DEPTH), rows])
        values = np.concatenate([self._scores[changed].ravel(), scores[rows, columns]])
        documents = np.concatenate([self._documents[changed].ravel(), columns + self._seen])
        starts = np.cumsum(counts + DEPTH) - (counts + DEPTH)
        kept = np.lexsort((-values, owners))[starts[:, None] + np.arange(DEPTH)]
        self._scores[changed], self._documents[changed] = values[kept], documents[kept]
        self._seen += scores.shape[1]

    def rankings(self) -> list[Array]:
        """For each query, `DEPTH` rows of a document's number and its score."""
        scores = np.where(self._documents == NO_DOCUMENT, 0, self._scores)
        return list(np.stack([self._documents, scores], axis=2, dtype=np.float64))


def unit(vectors: Array) -> Array:
    vectors = np.asarray(vectors, np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))


def blocks_of(vectors: Array) -> Iterator[Array]:
    return (vectors[start : start + BLOCK] for start in range(0, len(vectors), BLOCK))


def nearest(queries: Array, documents: Iterable[Array]) -> list[Array]:
    """The `rankings` by cosine. The blocks of `documents` are read once, and not kept."""
    parts = np.split(unit(queries), range(QUERIES_AT_ONCE, len(queries), QUERIES_AT_ONCE))
    leaders = [Leaders(len(part)) for part in parts]
    for block in map(unit, documents):
        for part, own in zip(parts, leaders, strict=True):
            own.add(part @ block.T)
    return [ranking for own in leaders for ranking in own.rankings()]


def paired_cosines(sides: Array) -> list[Array]:
    """Of each two vectors in turn, as the logits of a pair."""
    sides = unit(sides)
    return list((sides[0::2] * sides[1::2]).sum(1)[:, None, None])
