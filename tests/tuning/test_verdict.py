import numpy as np
import pytest
from scipy import stats

from regraft.core.results import Contest
from regraft.metrics.bootstrap import finding
from regraft.probing.fitting import Problem
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.scoring import tally
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.targets import Gold
from regraft.tuning.deciding import Logits, has_collapsed, settle
from regraft.tuning.verdict import favours_tuning, gain

ROWS = 4000
GOLD = Gold.of("class", ["a"] * ROWS, ["a", "b"])


def accuracy(right):
    return tally(GOLD, (~right).astype(int), "accuracy")


def test_one_seed_gives_the_paired_interval():
    random = np.random.default_rng(0)
    frozen = random.random(ROWS) < 0.8
    tuned = np.where(random.random(ROWS) < 0.3, random.random(ROWS) < 0.9, frozen)
    ahead, interval = gain(accuracy(frozen), [accuracy(tuned)], np.arange(ROWS), 0)
    paired = stats.ttest_rel(100.0 * tuned, 100.0 * frozen).confidence_interval()
    assert ahead == pytest.approx(100 * (tuned.mean() - frozen.mean()))
    assert interval == pytest.approx(tuple(paired), abs=0.12)


def test_seeds_that_disagree_undo_a_clear_gain():
    def found(*shares):
        frozen, *seeds = (accuracy(np.arange(ROWS) < ROWS * each) for each in (0.8, *shares))
        ahead, interval = gain(frozen, seeds, np.arange(ROWS), 0)
        assert ahead == pytest.approx(3)
        return finding(interval, 1)

    assert found(0.829, 0.83, 0.831) == "better"
    assert found(0.79, 0.83, 0.87) == "undecided"


@pytest.mark.parametrize(
    ("ahead", "interval", "found", "tuned"),
    [
        (2, (0.5, 3.5), "better", True),
        (0.5, (0.1, 0.9), "tied", False),
        (0.2, (-0.5, 0.9), "tied", False),
        (0.5, (-1, 2), "undecided", True),
        (-3, (-7, 0.5), "undecided", False),
        (-2, (-3, -1), "worse", False),
    ],
)
def test_which_side_is_handed_over(ahead, interval, found, tuned):
    assert finding(interval, 1) == found
    contest = Contest(
        rows=[], gain=ahead, interval=interval, finding=found, test_gain=None, test_interval=None
    )
    assert favours_tuning(contest) == tuned


def problem_of(labels, **reading):
    rows = [{"text": f"text number {index}", "label": label} for index, label in enumerate(labels)]
    corpus = Corpus(load_task(rows, dev=rows, test=rows, reading=Reading.of(**reading)))
    return Problem(corpus, make_splits(corpus, 0))


@pytest.mark.parametrize(("metric", "weighted"), [("macro_f1", True), ("accuracy", False)])
def test_an_overconfident_head_is_calibrated_and_a_rare_class_weighted(metric, weighted):
    random = np.random.default_rng(0)
    true_logits = random.normal(-3, 1.2, 6000)
    rare = random.random(6000) < 1 / (1 + np.exp(-true_logits))
    problem = problem_of(np.where(rare, "rare", "common").tolist(), metric=metric)
    logits = np.stack([np.zeros(6000), 4 * true_logits], 1).astype(np.float32)
    rule = settle(problem, problem.dev, [Logits([logits])]).rule
    assert rule.scale == pytest.approx(1 / 4, rel=0.05)
    assert rule.balanced == weighted
    assert (rule.values([Logits([logits])]).mean() > 0.05) == weighted


def test_thresholds_come_from_dev_data():
    random = np.random.default_rng(0)
    true_logits = random.normal(-2, 1, (3000, 2))
    chosen = random.random((3000, 2)) < 1 / (1 + np.exp(-true_logits))
    labels = [[name for name, on in zip("xy", row, strict=True) if on] for row in chosen]
    problem = problem_of(labels, kind="multilabel")
    settled = settle(problem, problem.dev, [Logits([(3 * true_logits + 1).astype(np.float32)])])
    # F1 is highest at a threshold of half its best value (Lipton et al. 2014).
    threshold = 1 / (1 + np.exp(-settled.rule.decision.cuts[0]))
    assert threshold == pytest.approx(settled.score / 200, abs=0.06)


def test_collapse():
    classes = Gold.of("class", ["a", "b", "a"], ["a", "b"])
    numbers = Gold.of("number", [1.0, 2.0, 4.0], [])
    assert has_collapsed(classes, np.zeros(3))
    assert has_collapsed(numbers, np.array([2.3, 2.3001, 2.3]))
    assert not has_collapsed(classes, np.array([1, 0, 0]))
    assert not has_collapsed(GOLD, np.zeros(ROWS))
