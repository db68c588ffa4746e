from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from regraft.core.arcs import pack_arcs, unpack_arcs, words_in_cycle
from regraft.core.types import Array
from regraft.runtime.head import Decision
from regraft.runtime.trees import best_heads


def is_tree(heads: list[int]) -> bool:
    return heads.count(0) == 1 and not words_in_cycle(heads)


@cache
def every_tree(words: int) -> Array:
    return np.array([h for h in product(range(words + 1), repeat=words) if is_tree(list(h))])


@pytest.mark.parametrize("words", range(1, 7))
def test_the_best_tree_equals_brute_force(words: int) -> None:
    random, trees = np.random.default_rng(words), every_tree(words)
    assert len(trees) == words ** (words - 1)  # Cayley's count of rooted trees.
    for _ in range(100):
        scores = random.normal(size=(words, words + 1))
        scores[:, 0] += random.choice([-3, 0, 3])
        best = trees[scores[np.arange(words), trees].sum(1).argmax()]
        assert best_heads(scores).tolist() == best.tolist()


@pytest.mark.parametrize("fill", [None, 0, np.nan, np.inf, -np.inf])
def test_any_scores_give_a_tree(fill: float | None) -> None:
    scores = np.random.default_rng(0).normal(size=(700, 701))
    assert is_tree(best_heads(scores if fill is None else np.full((30, 31), fill)).tolist())


def test_scale_changes_confidence_and_loss_but_no_arc() -> None:
    logits = np.random.default_rng(0).normal(size=(4, 5, 3)).astype(np.float32)
    decision = Decision(kind="tree", scale=0.5)
    answers = decision.answers([logits, logits[:1, :2]])
    assert (answers.values[:4] == Decision(kind="tree").values([logits])).all()
    heads, relations = unpack_arcs(answers.values[:4])
    chosen = softmax(0.5 * logits, axis=(1, 2))[np.arange(4), heads, relations]
    assert answers.confidence[:4] == pytest.approx(chosen, abs=1e-6)
    relations[0] = 3  # Unknown to the model.
    loss = decision.loss([logits], pack_arcs(heads, relations))
    assert loss == pytest.approx(-np.log(chosen[1:]).mean(), abs=1e-5)
