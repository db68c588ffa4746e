import numpy as np

from regraft.metrics.bootstrap import Resampled
from regraft.probing.elimination import FINALISTS, Standings
from regraft.tasks.scoring import tally
from regraft.tasks.targets import Gold


def standings(accuracies, costs, examples, *, doublings=2, seed=0):
    """Runners share most of their mistakes, as layers do."""
    random = np.random.default_rng(seed)
    gold = Gold.of("class", ["right"] * examples, ["right", "wrong"])
    shared, tallies = random.random(examples), []
    for accuracy in accuracies:
        hardness = np.where(random.random(examples) < 0.2, random.random(examples), shared)
        tallies.append(tally(gold, (hardness > accuracy).astype(np.int32), "accuracy", None))
    resampled = Resampled(tallies, np.arange(examples), seed)
    return Standings(resampled=resampled, costs=costs, doublings=doublings, tolerance=1.0)


def test_only_those_shown_to_be_behind_leave_on_a_small_sample():
    assert standings([0.8, 0.79, 0.5], [1, 2, 3], 300).leavers() == {2: "behind"}


def test_a_runner_two_points_better_than_five_others_is_seldom_dropped():
    rounds = (standings([0.82] + [0.8] * 5, range(6, 0, -1), 300, seed=seed) for seed in range(40))
    assert sum(0 in each.leavers() for each in rounds) <= 1


def test_early_in_the_race_a_gap_may_still_be_made_up():
    def leavers(doublings):
        return standings([0.6, 0.57], [1, 2], 6000, doublings=doublings).leavers()

    assert (leavers(6), leavers(1)) == ({}, {1: "behind"})


def test_within_the_tolerance_a_dearer_runner_leaves_and_a_cheaper_stays():
    found = standings([0.987, 0.992, 0.991], [1, 2, 3], 20_000, doublings=1)
    assert list(found.leavers()) == list(found.beaten_at_the_end()) == [2]


def test_the_final_has_the_first_few_and_the_cheapest_that_is_close():
    found = standings([0.8] * 8, range(8), 300)
    scores, gone = np.array(found.resampled.scores), found.beaten_at_the_end()
    cheapest = np.flatnonzero(scores >= scores.max() - 1)[0]
    assert set(range(8)) - set(gone) == {*np.argsort(-scores, kind="stable")[:FINALISTS], cheapest}
