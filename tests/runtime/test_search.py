import math
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from regraft.runtime import lexical, search

DOCUMENTS = ["The cat sat.", "A dog, a DOG and a cat", "ships leave Bergen", "", "港口 的 船"]


@pytest.mark.parametrize("block", [7, 250, 5000])
def test_a_search_in_blocks_finds_what_brute_force_does(block, monkeypatch):
    monkeypatch.setattr(search, "BLOCK", block)
    monkeypatch.setattr(search, "QUERIES_AT_ONCE", 8)
    queries, documents = np.split(np.random.default_rng(0).normal(size=(1020, 16)), [20])
    found = np.stack(search.nearest(queries, search.blocks_of(documents)))
    brute = NearestNeighbors(n_neighbors=search.DEPTH, metric="cosine").fit(documents)
    distances, numbers = brute.kneighbors(queries)
    assert (found[..., 0] == numbers).all()
    assert found[..., 1] == pytest.approx(1 - distances, abs=1e-6)


def test_a_short_ranking_is_padded_and_a_zero_vector_scores_nothing():
    (ranking,) = search.nearest(np.array([[1.0, 0]]), [np.array([[0, 0], [-2, 0], [3, 0]])])
    assert ranking[:4].tolist() == [[2, 1], [0, 0], [1, -1], [search.NO_DOCUMENT, 0]]


def test_bm25_follows_its_formula_and_finds_only_documents_with_a_word_of_the_query(monkeypatch):
    monkeypatch.setattr(lexical, "BLOCK", 2)
    bags = [Counter(each.split()) for each in ("the cat sat", "a dog a dog and a cat")]
    mean = (3 + 7 + 3 + 0 + 4) / 5

    def by_hand(bag):
        damping = 1.2 * (0.25 + 0.75 * bag.total() / mean)
        return sum(
            math.log(1 + (5 - having + 0.5) / (having + 0.5)) * bag[word] / (bag[word] + damping)
            for word, having in (("dog", 1), ("cat", 2))
        )

    first, chinese, none = lexical.BM25.learn(DOCUMENTS).logits(
        [("dog? cat zebra",), ("船",), ("!",)]
    )
    assert first[:3].ravel() == pytest.approx([1, by_hand(bags[1]), 0, by_hand(bags[0]), -1, 0])
    assert (chinese[0, 0], none[0, 0]) == (4, search.NO_DOCUMENT)


def test_the_cosine_of_words_equals_that_of_scikit_learn():
    vectors = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True).fit_transform(DOCUMENTS[:4])
    pairs = [(0, 1), (1, 1), (0, 2), (0, 3)]
    asked = [(DOCUMENTS[a], DOCUMENTS[b]) for a, b in pairs]
    ours = np.ravel(lexical.WordCosine.learn(DOCUMENTS[:4]).logits(asked))
    assert ours == pytest.approx([(vectors @ vectors.T)[pair] for pair in pairs], abs=1e-6)
