"""The baselines' features: which terms an input holds.

Terms are kept as 64-bit digests, so a saved baseline holds no text.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from typing import Literal

import numpy as np
from scipy import sparse

from regraft.core.inputs import Focused
from regraft.core.sites import sites_of
from regraft.core.types import Array, Input
from regraft.runtime.overlap import overlap_features
from regraft.text.layouts import Layout, pairs_of, rows_in
from regraft.text.normal import normal_form
from regraft.text.words import split_words

Baseline = Literal["majority", "tfidf", "lexicon", "overlap"]


@lru_cache(maxsize=1 << 16)
def digest_of(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)


def text_terms(text: str) -> list[str]:
    """Lower-case words and pairs of neighbouring words."""
    text = normal_form(text).casefold()
    words = [text[start:end] for start, end in split_words(text, "plain")]
    return words + [" ".join(pair) for pair in pairwise(words)]


def _bags(method: Baseline, inputs: Sequence[Input]) -> Iterable[list[int]]:
    """The digests in each text or, for a lexicon, of the first word at each site."""
    if method == "lexicon":
        words = (item[place] for item in inputs for place in sites_of(item)[:, 0].tolist())
        return ([digest_of(normal_form(word))] for word in words)
    return (
        list(map(digest_of, text_terms(text) + _marked_terms(pair, number)))
        for item in inputs
        for pair in pairs_of(item)
        for number, text in enumerate(pair)
    )


def _marked_terms(item: Input, number: int) -> list[str]:
    """Those of each mark in one text, and of what is between two, told apart from the others."""
    if not isinstance(item, Focused):
        return []
    text, marks = item[number], item.side(number).marks
    parts = {str(index): text[mark.start : mark.end] for index, mark in enumerate(marks)}
    if marks[1:]:
        order = "ahead" if marks[0] < marks[1] else "back"
        parts[order] = f"| {text[min(marks).end : max(marks).start]} |"
    return [f"{name}\t{term}" for name, part in parts.items() for term in text_terms(part)]


@dataclass(frozen=True, kw_only=True)
class Terms:
    method: Baseline
    word_level: bool
    digests: Array
    """Sorted. Feature `i` is the term with digest `digests[i]`."""
    idf: Array

    @classmethod
    def learn(
        cls, method: Baseline, inputs: Sequence[Input], *, word_level: bool, most: int | None
    ) -> "Terms":
        """The `most` commonest terms. For TF-IDF, in two texts or more where that leaves any."""
        texts = sum(len(pair) for item in inputs for pair in pairs_of(item))
        counts: Counter[int] = Counter()
        if method in ("tfidf", "lexicon"):
            counts.update(digest for bag in _bags(method, inputs) for digest in set(bag))
        ranked = sorted(counts, key=lambda digest: (-counts[digest], digest))[:most]
        repeated = [digest for digest in ranked if counts[digest] > 1]
        digests = sorted(repeated if method == "tfidf" and repeated else ranked)
        frequencies = np.array([counts[digest] for digest in digests])
        return cls(
            method=method,
            word_level=word_level,
            digests=np.array(digests, np.int64),
            idf=(np.log((1 + texts) / (1 + frequencies)) + 1).astype(np.float32),
        )

    def rows(self, item: Input) -> int:
        layout: Layout = "words" if self.word_level else "text"
        return rows_in(item, "passage" if self.method == "overlap" else layout)

    def __call__(self, inputs: Sequence[Input]) -> sparse.csr_array:
        if self.method == "overlap":
            return overlap_features(inputs)
        if not len(self.digests):
            return sparse.csr_array((sum(map(self.rows, inputs)), 0), dtype=np.float32)
        matrix = self._counts(inputs)
        if self.method == "lexicon":
            return matrix
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        norms = np.sqrt(matrix.power(2).sum(1))
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
        if len(pairs_of(inputs[0])[0]) == 1:
            return matrix
        first, second = matrix[0::2], matrix[1::2]
        product = first * second
        cosine = sparse.csr_array(product.sum(1)[:, None])
        return sparse.hstack([first, second, abs(first - second), product, cosine], format="csr")

    def _counts(self, inputs: Sequence[Input]) -> sparse.csr_array:
        lengths: list[int] = []

        def measured(bag: list[int]) -> list[int]:
            lengths.append(len(bag))
            return bag

        digests = np.fromiter(
            chain.from_iterable(map(measured, _bags(self.method, inputs))), np.int64
        )
        rows = np.repeat(np.arange(len(lengths)), lengths)
        columns = np.searchsorted(self.digests, digests).clip(max=len(self.digests) - 1)
        known = self.digests[columns] == digests
        return sparse.csr_array(
            (np.ones(known.sum(), np.float32), (rows[known], columns[known])),
            shape=(len(lengths), len(self.digests)),
        )
