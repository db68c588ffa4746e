import numpy as np
import pytest

from regraft.metrics.bootstrap import Resampled
from regraft.probing.elimination import FINALISTS, Standings
from regraft.tasks.scoring import tally
from regraft.tasks.targets import Gold


def standings(accuracies, costs, examples, *, doublings=2, seed=0, passes=None, tolerance=1.0):
    """Runners share most of their mistakes, as layers do."""
    random = np.random.default_rng(seed)
    gold = Gold.of("class", ["right"] * examples, ["right", "wrong"])
    shared, tallies = random.random(examples), []
    for accuracy in accuracies:
        hardness = np.where(random.random(examples) < 0.2, random.random(examples), shared)
        tallies.append(tally(gold, (hardness > accuracy).astype(np.int32), "accuracy", None))
    resampled = Resampled(tallies, np.arange(examples), seed)
    passes = passes or [0] * len(costs)
    return Standings(
        resampled=resampled, costs=costs, passes=passes, doublings=doublings, tolerance=tolerance
    )


def test_only_those_shown_to_be_behind_leave_on_a_small_sample():
    assert standings([0.8, 0.79, 0.5], [1, 2, 3], 300).leavers() == {2: "behind"}


def test_a_runner_two_points_better_than_five_others_is_seldom_dropped():
    rounds = (standings([0.82] + [0.8] * 5, range(6, 0, -1), 300, seed=seed) for seed in range(40))
    assert sum(0 in each.leavers() for each in rounds) <= 1


def test_early_in_the_race_a_gap_may_still_be_made_up():
    def leavers(doublings):
        return standings([0.6, 0.57], [1, 2], 6000, doublings=doublings).leavers()

    assert (leavers(6), leavers(1)) == ({}, {1: "behind"})


def test_even_the_leader_leaves_once_a_cheaper_runner_is_shown_to_be_tied():
    def leavers(tolerance):
        return standings([0.987, 0.992], [1, 2], 20_000, doublings=1, tolerance=tolerance).leavers()

    assert (leavers(1.0), leavers(0.1)) == ({1: "no better"}, {0: "behind"})


def test_ties_do_not_add_up_along_a_chain_of_runners():
    found = standings([0.97, 0.976, 0.982, 0.988], [1, 2, 3, 4], 40_000, doublings=1)
    assert set(range(4)) - set(found.leavers()) == {2}


def test_two_positives_cannot_show_a_tie_in_f1():
    gold = Gold.of("class", ["yes"] * 2 + ["no"] * 348, ["no", "yes"])
    resampled = Resampled([tally(gold, gold.values, "f1", "yes")] * 3, np.arange(350), 0)
    found = Standings(resampled=resampled, costs=[1, 2, 3], passes="aaa", doublings=3, tolerance=1)
    assert not found.leavers()


def test_a_runner_that_is_tied_is_not_called_behind():
    assert standings([0.9, 0.894], [1, 2], 40_000, doublings=1).leavers() == {1: "no better"}


def with_mistakes(counts, costs, passes):
    """Each errs on examples of its own, so no test parts them."""
    gold = Gold.of("class", ["right"] * 1000, ["right", "wrong"])
    wrong = [np.roll(np.arange(1000) < count, 150 * at) for at, count in enumerate(counts)]
    tallies = [tally(gold, each.astype(np.int32), "accuracy", None) for each in wrong]
    resampled = Resampled(tallies, np.arange(1000), 0)
    found = Standings(resampled=resampled, costs=costs, passes=passes, doublings=1, tolerance=1.0)
    assert not found.leavers()
    return set(range(len(counts))) - set(found.beaten_at_the_end())


@pytest.mark.parametrize(
    ("mistakes", "finalists"), [(103, {0}), (97, {0}), (93, {0, 1}), (88, {1})]
)
def test_a_dearer_encoder_reaches_the_final_only_by_a_lead_of_half_the_tolerance(
    mistakes, finalists
):
    assert with_mistakes([100, mistakes], [1, 2], "ab") == finalists


def test_close_layers_of_the_winners_pass_go_with_it():
    finalists = with_mistakes([100, 104, 101, 102, 99], [10, 11, 12, 12.5, 20], "aaaaa")
    assert finalists == {0, 2, 3} and len(finalists) == FINALISTS
