import json
from dataclasses import asdict, replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from regraft.core.types import Array
from regraft.runtime.chains import FORBIDDEN, Chains
from regraft.runtime.head import Decision


def random_table(random: np.random.Generator, tags: int) -> Array:
    table = random.normal(size=(tags + 1, tags + 1))
    forbidden = random.random(table.shape) < 0.3
    forbidden[[-1, 0, 0], [0, 0, -1]] = False
    return np.where(forbidden, FORBIDDEN, table)


def decision_of(table: Array, scale: float = 1.0) -> Decision:
    return Decision(kind="tags", transitions=tuple(map(tuple, table.tolist())), scale=scale)


def every_path(emissions: Array, table: Array) -> tuple[Array, Array]:
    words, tags = emissions.shape
    paths = np.array(list(product(range(tags), repeat=words)))
    moves = [sum(table[a, b] for a, b in pairwise([tags, *path, tags])) for path in paths]
    return paths, emissions[np.arange(words), paths].sum(1) + moves


@pytest.mark.parametrize("spread", [1, 2000])
@pytest.mark.parametrize("seed", range(5))
def test_a_chain_equals_brute_force(seed: int, spread: int) -> None:
    random = np.random.default_rng(seed)
    table, scale = random_table(random, 3), 0.7
    outputs = [spread * random.normal(size=(length, 3)) for length in (2, 5, 1, 4, 5)]
    best, confidence, loss = [], [], 0.0
    for emissions in outputs:
        paths, scores = every_path(emissions, table)
        logs = scale * scores - logsumexp(scale * scores)
        best += paths[scores.argmax()].tolist()
        confidence += (np.exp(logs) @ (paths == paths[scores.argmax()])).tolist()
        loss -= logs[0]
    decision = decision_of(table, scale)
    answers = decision.answers(outputs)
    assert answers.values.tolist() == best
    assert answers.confidence == pytest.approx(confidence, abs=1e-6)
    assert decision.loss(outputs, np.zeros(17, int)) == pytest.approx(loss / 17)


def test_batch_mates_change_nothing_with_many_tags() -> None:
    random = np.random.default_rng(0)
    table = random_table(random, 120)
    outputs = [4 * random.normal(size=(length, 120)) for length in [700, *range(1, 30)]]
    together, alone = Chains(outputs, table), [Chains([each], table) for each in outputs]
    assert (together.best() == np.concatenate([each.best() for each in alone])).all()
    marginals = np.concatenate([each.log_marginals() for each in alone])
    assert np.allclose(together.log_marginals(), marginals)


@pytest.mark.parametrize("pull", [1e6, 3e38, np.inf, np.nan])
def test_no_emission_buys_a_forbidden_move(pull: float) -> None:
    table = np.zeros((3, 3))
    table[:, 1] = FORBIDDEN
    stored = json.loads(json.dumps(asdict(decision_of(table)), allow_nan=False))
    answers = Decision(**stored).answers([np.array([[-pull, pull]] * 3, np.float32)])
    assert answers.values.tolist() == [0, 0, 0]
    assert answers.confidence.tolist() == [1, 1, 1]


def test_the_loss_leaves_out_sentences_that_could_not_be_given() -> None:
    table = np.zeros((3, 3))
    table[0, 1] = FORBIDDEN
    decision, outputs = decision_of(table), [np.zeros((2, 2))] * 3
    assert decision.loss(outputs, np.array([0, 1, 1, 0, 1, 2])) == pytest.approx(np.log(3) / 2)
    plain = replace(decision, transitions=())
    assert plain.loss(outputs, np.array([0, 1, 1, 0, 1, 2])) == pytest.approx(np.log(2))
