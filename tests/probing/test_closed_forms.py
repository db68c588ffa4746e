import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from regraft.probing import designs
from regraft.probing.moments import Moments
from regraft.probing.screening import Discriminant
from regraft.probing.transferability import h_score, ledoit_wolf, logme
from regraft.tasks.targets import Gold

TALL, WIDE = (600, 12), (30, 50)


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(designs, "BLOCK_VALUES", 1)


def classes(shape, count=4, seed=0):
    random = np.random.default_rng(seed)
    labels = np.append(range(count), random.choice(count, shape[0] - count, p=uneven(count)))
    mixing = np.eye(shape[1]) + 0.3 * random.normal(size=(shape[1], shape[1]))
    vectors = random.normal(size=(count, shape[1]))[labels] + random.normal(size=shape)
    gold = Gold.of("class", list(map(str, labels)), list(map(str, range(count))))
    return (vectors @ mixing + 3).astype(np.float32), labels, gold


def uneven(count):
    return np.arange(1, count + 1) / sum(range(count + 1))


def logits(matrix, gold, penalty, rows=None, **options):
    rows = np.arange(len(matrix)) if rows is None else rows
    head = Discriminant(matrix, rows, gold).fit(penalty, **options)
    return matrix @ head.weight + head.bias


def centred(scores):
    return scores - scores.mean(1, keepdims=True)


def test_with_no_penalty_it_is_scikit_learns_discriminant():
    matrix, labels, gold = classes(TALL)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(matrix.astype(float), labels)
    expected = centred(theirs.decision_function(matrix))
    assert centred(logits(matrix, gold, 1e-6)) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("balanced", [False, True])
def test_the_penalty_shrinks_the_covariance_within_classes(shape, balanced):
    matrix, labels, gold = classes(shape)
    plain = StandardScaler().fit_transform(matrix.astype(float))
    means = np.array([plain[labels == each].mean(0) for each in range(4)])
    within = plain - means[labels]
    weights = np.linalg.solve((within.T @ within + 20 * np.eye(shape[1])) / shape[0], means.T)
    priors = 0 if balanced else np.log(np.bincount(labels) / shape[0])
    expected = plain @ weights - np.diag(means @ weights) / 2 + priors
    assert logits(matrix, gold, 20, balanced=balanced) == pytest.approx(expected, abs=0.02)


def test_a_class_that_no_row_has_is_never_given():
    matrix, labels, gold = classes(TALL)
    found = logits(matrix, gold, 1, np.flatnonzero(labels != 2), balanced=True)
    assert set(found.argmax(1)) == {0, 1, 3}


def test_each_of_several_labels_has_a_discriminant_of_its_own():
    matrix, labels, _ = classes(TALL)
    chosen = [("a",) * int(each < 2) + ("b",) * int(each % 3 == 0) for each in labels]
    gold = Gold.of("multilabel", chosen, ["a", "b"])
    for found, present in zip(logits(matrix, gold, 1e-6).T, gold.values.T, strict=True):
        theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(matrix.astype(float), present)
        assert found == pytest.approx(theirs.decision_function(matrix), abs=0.05)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_for_a_number_it_is_ridge_regression(shape):
    matrix, labels, _ = classes(shape)
    gold = Gold.of("number", list(labels + matrix[:, 0]), [])
    plain = StandardScaler().fit_transform(matrix)
    expected = Ridge(alpha=7).fit(plain, gold.values).predict(plain)
    assert logits(matrix, gold, 7)[:, 0] + gold.origin == pytest.approx(expected, abs=2e-3)


def most_evidence(matrix, target):
    """By brute force: the density of the targets under the model's Gaussian, at its highest."""
    kernel = matrix.astype(float) @ matrix.T.astype(float)

    def surprise(logs):
        covariance = kernel / np.exp(logs[0]) + np.eye(len(target)) / np.exp(logs[1])
        return -stats.multivariate_normal.logpdf(target, cov=covariance)

    return -minimize(surprise, [2, 1], bounds=[(-5, 14), (-5, 9)]).fun / len(target)


@pytest.mark.parametrize("shape", [(60, 6), WIDE])
def test_logme_is_the_highest_log_density_of_the_labels(shape):
    matrix, labels, gold = classes(shape, 3)
    matrix = matrix + np.random.default_rng(1).normal(0, 6, shape).astype(np.float32)
    matrix[:, 0] = 2
    expected = np.mean([most_evidence(matrix, labels == each) for each in range(3)])
    assert logme(Moments(matrix, np.arange(shape[0]), gold)) == pytest.approx(expected, abs=0.01)


def test_h_score_is_the_papers_trace_and_ignores_a_linear_map():
    matrix, labels, gold = classes(TALL)
    means = np.array([matrix[labels == each].mean(0) for each in range(4)])[labels]
    expected = np.trace(np.linalg.pinv(np.cov(matrix.T)) @ np.cov(means.T))
    mixed = matrix @ (np.eye(12) + np.tri(12)).astype(np.float32)
    for each in (matrix, mixed):
        found = h_score(Moments(each, np.arange(600), gold), shrinkage=0)
        assert found == pytest.approx(expected, abs=0.01)
    assert 0 < expected < 3


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_the_shrinkage_is_scikit_learns(shape):
    matrix, _, gold = classes(shape)
    expected = ledoit_wolf_shrinkage(StandardScaler().fit_transform(matrix.astype(float)))
    assert ledoit_wolf(Moments(matrix, np.arange(shape[0]), gold)) == pytest.approx(expected, 1e-3)


def test_shrunken_h_score_does_not_give_wide_noise_full_marks():
    matrix, _, gold = classes(WIDE)
    noise = np.random.default_rng(0).normal(size=WIDE).astype(np.float32)
    real, none = (Moments(each, np.arange(30), gold) for each in (matrix, noise))
    assert h_score(none, shrinkage=0) == pytest.approx(3, abs=0.01)
    assert h_score(none) < h_score(real) / 2
