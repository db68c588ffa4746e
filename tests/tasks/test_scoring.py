import numpy as np
import pytest
from scipy import stats
from seqeval.metrics import f1_score as seqeval_f1
from sklearn import metrics

from regraft.metrics.spans import spans_of
from regraft.tasks.breakdown import _binned
from regraft.tasks.scoring import tally
from regraft.tasks.targets import Gold

ORACLES = {
    "accuracy": metrics.accuracy_score,
    "macro_f1": lambda *both: metrics.f1_score(*both, average="macro"),
    "micro_f1": lambda *both: metrics.f1_score(*both, average="micro"),
    "f1": lambda *both: metrics.f1_score(*both, labels=["b"], average="macro"),
    "matthews": metrics.matthews_corrcoef,
    "pearson": lambda *both: stats.pearsonr(*both).statistic,
    "spearman": lambda *both: stats.spearmanr(*both).statistic,
}


def tally_of(kind, gold, predicted, metric):
    known = [] if kind == "number" else sorted({x for each in [*gold, *predicted] for x in each})
    answers = Gold.of(kind, predicted, known).values
    return tally(Gold.of(kind, gold, known), answers, metric, positive="b")


def assert_matches(kind, gold, predicted, metric, oracle):
    """Plainly, and under weights, which must act as repeating each example does."""
    found = tally_of(kind, gold, predicted, metric)
    assert found.score == pytest.approx(100 * oracle(gold, predicted))
    weights = np.random.default_rng(1).integers(0, 4, len(gold))
    drawn = np.repeat(np.arange(len(gold)), weights)
    expected = oracle([gold[i] for i in drawn], [predicted[i] for i in drawn])
    assert found.scores(weights[:, None].astype(float))[0] == pytest.approx(100 * expected)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "micro_f1", "f1", "matthews"])
@pytest.mark.parametrize("seed", range(3))
def test_classes_as_scikit_learn(metric, seed):
    random = np.random.default_rng(seed)
    gold, predicted = (random.choice(list(each), 60).tolist() for each in ("aabbcd", "abbce"))
    assert_matches("class", gold, predicted, metric, ORACLES[metric])


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "micro_f1"])
def test_several_labels_as_scikit_learn(metric):
    random = np.random.default_rng(0)
    gold, predicted = (
        [tuple(x for x in "abc" if random.random() < 0.4) for _ in range(60)] for _ in "gp"
    )

    def oracle(*both):
        return ORACLES[metric](*([[x in each for x in "abc"] for each in side] for side in both))

    assert_matches("multilabel", gold, predicted, metric, oracle)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_numbers_with_ties_as_scipy(metric):
    random = np.random.default_rng(0)
    gold = random.integers(0, 6, 80).astype(float)
    predicted = (gold + random.normal(size=80)).round(1)
    assert_matches("number", gold.tolist(), predicted.tolist(), metric, ORACLES[metric])
    assert tally_of("number", gold.tolist(), [0.1] * 80, metric).score == 0


@pytest.mark.parametrize("roles", ["BI", "BIES"])
def test_any_tag_sequence_as_seqeval(roles):
    random = np.random.default_rng(0)
    tags = ["O", *(f"{role}-{name}" for role in roles for name in ("PER", "LOC"))]
    lengths = random.integers(1, 9, 200)
    gold, predicted = ([random.choice(tags, n).tolist() for n in lengths] for _ in "gp")
    assert_matches("spans", gold, predicted, "span_f1", seqeval_f1)


@pytest.mark.parametrize(
    "tags",
    [
        "I-PER I-PER B-PER O I-LOC",
        "B-PER I-PER B-PER O B-LOC",
        "B-PER E-PER S-PER O S-LOC",
        "B-PER L-PER U-PER O U-LOC",
    ],
)
def test_every_scheme_gives_the_same_spans(tags):
    assert spans_of(tags.split()) == [(0, 2, "PER"), (2, 3, "PER"), (4, 5, "LOC")]
    merged = ["B-PER", "I-PER", "I-PER", "O", "B-LOC"]
    assert tally_of("spans", [tags.split()], [merged], "span_f1").score == pytest.approx(40)


def test_plain_tags_are_scored_word_by_word():
    gold, predicted = ["NOUN", "NOUN", "VERB", "ADP"], ["NOUN", "VERB", "VERB", "ADP"]
    assert tally_of("tags", [gold], [predicted], "accuracy").score == 75


def test_a_span_that_no_tags_can_hold_counts_as_missed():
    gold = Gold.of("spans", [("B-X", "O")], ["B-X", "O"], [[(0, 1, "X"), (-1, 0, "X")]])
    assert tally(gold, gold.values, "span_f1").score == pytest.approx(200 / 3)


def test_a_nan_does_not_spoil_the_ranges_of_a_slice():
    numbers = [str(number) for number in range(50)]
    assert _binned([*numbers, "NaN", ""]) == [*_binned(numbers), "NaN", ""]
    assert _binned(numbers)[0] == "0 to 9"
