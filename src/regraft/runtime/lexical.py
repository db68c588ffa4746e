"""The baselines that match words: BM25 for retrieval, and the TF-IDF cosine for similarity."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from regraft.core.types import Array, Input
from regraft.runtime.manifest import Manifest, read_weights, write_model
from regraft.runtime.search import BLOCK, QUERIES_AT_ONCE, Leaders
from regraft.runtime.terms import digest_of
from regraft.text.normal import normal_form
from regraft.text.words import words_in

K1, B = 1.2, 0.75


def _counts(texts: Iterable[str]) -> tuple[sparse.csr_array, Array]:
    """How often each text has each word, and the words' sorted digests."""
    found, times, ends = array("q"), array("f"), array("q", [0])
    for text in texts:
        words = words_in(normal_form(text).casefold(), "fine")
        counts = Counter(word for word in words if word[0].isalnum())
        found.extend(map(digest_of, counts))
        times.extend(counts.values())
        ends.append(len(found))
    digests = np.unique(found)
    columns = np.searchsorted(digests, found)
    shape = (len(ends) - 1, len(digests))
    return sparse.csr_array((np.array(times), columns, np.array(ends)), shape), digests


def _places(known: Array, digests: Array) -> Array:
    """Where each digest is among the `known`, or past their end."""
    places = np.searchsorted(known, digests)
    return np.where(np.append(known, 0)[places] == digests, places, len(known))


@dataclass(frozen=True)
class _Lexical:
    """Its fields are its weights."""

    digests: Array

    def _arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def size(self) -> tuple[int, int]:
        """Parameters and bytes."""
        return len(self.digests), sum(each.nbytes for each in self._arrays().values())

    def save(self, folder: Path, manifest: Manifest) -> None:
        write_model(folder, manifest, self._arrays())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_weights(folder))


@dataclass(frozen=True)
class WordCosine(_Lexical):
    idf: Array
    """The last is that of any new word."""

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        counts, digests = _counts(texts)
        frequencies = np.bincount(counts.indices, minlength=len(digests) + 1)
        return cls(digests, np.log((1 + len(texts)) / (1 + frequencies)) + 1)

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        vectors, digests = _counts(text for pair in inputs for text in pair)
        idf = self.idf[_places(self.digests, digests)]
        vectors.data = (1 + np.log(vectors.data)) * idf[vectors.indices]
        norms = np.sqrt(vectors.power(2).sum(1)).clip(min=1e-12)
        cosines = (vectors[0::2] * vectors[1::2]).sum(1) / (norms[0::2] * norms[1::2])
        return list(cosines.astype(np.float32)[:, None, None])


@dataclass(frozen=True)
class BM25(_Lexical):
    """Lucene's formula, with no stemming and no stop words."""

    weights: Array
    columns: Array
    ends: Array
    """With those two, a sparse table of (documents, words)."""

    @classmethod
    def learn(cls, documents: Sequence[str]) -> Self:
        counts, digests = _counts(documents)
        lengths, frequencies = counts.sum(1), np.bincount(counts.indices)
        idf = np.log1p((len(documents) - frequencies + 0.5) / (frequencies + 0.5))
        damping = K1 * (1 - B + B * lengths / max(lengths.mean(), 1e-9))
        weights = counts.data / (counts.data + np.repeat(damping, np.diff(counts.indptr)))
        weights *= idf[counts.indices]
        return cls(digests, weights, counts.indices.astype(np.int32), counts.indptr)

    @cached_property
    def _blocks(self) -> list[sparse.csr_array]:
        """Each is (words, documents), with a last word that no document has."""
        shape = (len(self.ends) - 1, len(self.digests) + 1)
        table = sparse.csr_array((self.weights, self.columns, self.ends), shape)
        return [table[start : start + BLOCK].T.tocsr() for start in range(0, shape[0], BLOCK)]

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        rankings = []
        for start in range(0, len(inputs), QUERIES_AT_ONCE):
            counts, digests = _counts(query for (query,) in inputs[start : start + QUERIES_AT_ONCE])
            columns = _places(self.digests, digests)[counts.indices]
            shape = (counts.shape[0], len(self.digests) + 1)
            queries = sparse.csr_array((counts.data, columns, counts.indptr), shape)
            leaders = Leaders(shape[0])
            for block in self._blocks:
                scores = (queries @ block).toarray()
                leaders.add(np.where(scores > 0, scores, -np.inf))
            rankings += leaders.rankings()
        return rankings
