import numpy as np
import pytest
from scipy import stats

from regraft.metrics.bootstrap import Resampled, corrected
from regraft.tasks.scoring import tally
from regraft.tasks.targets import Gold


def accuracy(right):
    return tally(Gold.of("class", ["a"] * len(right), ["a", "b"]), 1 - np.int32(right), "accuracy")


def compare(first, second, units=None):
    units = np.arange(len(first)) if units is None else units
    return Resampled([accuracy(first), accuracy(second)], units, seed=0)


def test_an_interval_is_near_the_exact_binomial_one():
    right = np.arange(1000) < 800
    exact = stats.binomtest(800, 1000).proportion_ci()
    assert compare(right, right).interval(0) == pytest.approx(100 * np.array(exact), abs=0.4)


def test_a_flawless_sample_does_not_claim_certainty():
    right = np.ones(30, bool)
    wilson = stats.binomtest(30, 30).proportion_ci(method="wilson")
    assert compare(right, right).interval(0) == pytest.approx((100 * wilson.low, 100), abs=0.01)


def test_copies_are_not_counted_as_fresh_evidence():
    right = np.arange(100) < 80
    once = compare(right, right).interval(0)
    tenfold = compare(np.tile(right, 10), np.tile(right, 10), np.tile(np.arange(100), 10))
    assert tenfold.interval(0) == once


@pytest.mark.parametrize(
    ("examples", "only_the_best_is_right", "standing"),
    [
        (50, 0, "undecided"),
        (250, 0, "undecided"),
        (250, 2, "undecided"),
        (250, 25, "worse"),
        (5000, 0, "tied"),
        (5000, 20, "tied"),
        (5000, 150, "worse"),
    ],
)
def test_standings(examples, only_the_best_is_right, standing):
    best = np.arange(examples) < 0.9 * examples
    other = best & (np.arange(examples) >= only_the_best_is_right)
    assert compare(best, other).standing(0, 1, tolerance=1) == standing


def test_agreeing_on_five_positives_is_no_tie_however_many_negatives():
    gold = Gold.of("class", ["yes"] * 5 + ["no"] * 5000, ["no", "yes"])
    for metric in ("f1", "macro_f1", "matthews"):
        same = tally(gold, gold.values, metric, "yes")
        assert Resampled([same, same], np.arange(5005), 0).standing(0, 1, 1) == "undecided"


def test_the_best_of_many_coin_flippers_is_put_back_at_chance():
    random = np.random.default_rng(0)
    plain, fair, covered = [], [], 0
    for _ in range(40):
        rivals = [accuracy(random.random(150) < 0.5) for _ in range(30)]
        best = max(rivals, key=lambda rival: rival.score)
        score, (low, high) = corrected(best, rivals, np.arange(150), seed=0)
        plain.append(best.score)
        fair.append(score)
        covered += low <= 50 <= high
    assert np.mean(plain) > 57
    assert np.mean(fair) == pytest.approx(50, abs=1.5)
    assert covered >= 36


def test_a_clear_winner_keeps_its_score():
    rivals = [accuracy(np.arange(400) % 10 < share) for share in (9, 5, 4)]
    assert corrected(rivals[0], rivals, np.arange(400), seed=0).score == pytest.approx(90)


def test_one_stray_label_neither_widens_an_interval_nor_blocks_a_standing():
    gold = Gold.of("class", ["a", "b"] * 2500 + ["stray"], ["a", "b", "stray"])
    good, poor = (
        np.where(np.arange(5001) < wrong, 1 - gold.values, gold.values) % 2 for wrong in (500, 800)
    )
    resampled = Resampled(
        [tally(gold, each, "macro_f1") for each in (good, good, poor)], np.arange(5001), 0
    )
    assert resampled.interval(0) == pytest.approx((59.4, 60.6), abs=0.2)
    assert [resampled.standing(0, model, tolerance=1) for model in (1, 2)] == ["tied", "worse"]


def test_a_corrected_interval_stays_in_the_metrics_range():
    rivals = [accuracy(np.arange(6) == right) for right in range(6)]
    score, (low, high) = corrected(rivals[0], rivals, np.arange(6), seed=0)
    assert 0 <= low <= score <= high <= 100
