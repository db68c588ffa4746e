"""Did tuning beat the frozen probe? Decided on dev data, over examples and over seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regraft.core.race import Trial
from regraft.core.results import Contest, Interval, Verdict, rounded
from regraft.core.types import Array
from regraft.metrics.averages import Alongside
from regraft.metrics.bootstrap import Resampled, finding
from regraft.metrics.scores import Tally
from regraft.probing.comparison import Comparison
from regraft.probing.plan import Plan
from regraft.probing.write_up import Choice


class Tuned(NamedTuple):
    contenders: list[list[int]]
    """The candidates of each strategy on each encoder: one for each seed."""
    trials: list[Trial]


def gain(frozen: Tally, seeds: Sequence[Tally], units: Array, seed: int) -> tuple[float, Interval]:
    """How far the mean over seeds is ahead, with a 95% interval.

    That of the paired bootstrap over examples is widened, in quadrature, by Student's over seeds.
    """
    from scipy.stats import t

    resampled = Resampled([frozen, Alongside(seeds)], units, seed)
    ahead = resampled.scores[1] - resampled.scores[0]
    low, high = resampled.difference(1, 0)
    doubt, count = 0.0, len(seeds)
    if count > 1:
        spread = np.std([tally.score for tally in seeds], ddof=1)
        doubt = t.ppf(0.975, count - 1) * spread / np.sqrt(count)
    below, above = np.hypot(ahead - low, doubt), np.hypot(high - ahead, doubt)
    return ahead, (float(ahead - below), float(ahead + above))


def favours_tuning(contest: Contest) -> bool:
    return contest.finding == "better" or (contest.finding == "undecided" and contest.gain > 0)


def decide(comparison: Comparison, plan: Plan, trained: Tuned, pick: str) -> Choice:
    """`pick` is `auto`, the side to hand over whatever the scores, or `as before`.

    That one keeps to the tuned side, as an earlier run did, unless it has failed this time.
    """
    problem, candidates = comparison.problem, comparison.candidates
    dev, best, probes = comparison.dev_tally, comparison.best, comparison.probes
    frozen, (contenders, trials) = best(probes), trained

    def contest(rows: list[int]) -> Contest:
        units = problem.corpus.units(problem.splits.dev)
        ahead, interval = gain(dev(frozen), [dev(row) for row in rows], units, plan.seed)
        on_test = None
        if gold := next(iter(problem.tests.values()), None):
            first, *others = (
                problem.tally(gold, candidates[row].fit.tests[0].values) for row in [frozen, *rows]
            )
            on_test = gain(first, others, problem.corpus.units(problem.splits.judged), plan.seed)
        return Contest(
            rows=rows,
            gain=round(ahead, 2),
            interval=rounded(interval),
            finding=finding(interval, plan.tolerance),
            test_gain=on_test and round(on_test[0], 2),
            test_interval=on_test and rounded(on_test[1]),
        )

    contests = sorted(
        map(contest, contenders), key=lambda each: (not favours_tuning(each), -each.gain)
    )
    if pick == "as before":
        training = candidates[best(contests[0].rows)].training
        failed = contests[0].finding == "worse" or (training and training.collapsed)
        pick = "auto" if failed or favours_tuning(contests[0]) else "tuned"
        if failed and not favours_tuning(contests[0]):
            comparison.warn("the settings of --like did badly on this data, so the probe is saved.")
    tuned = bool(contests) and (pick == "tuned" or (pick == "auto" and favours_tuning(contests[0])))
    row = best(contests[0].rows) if tuned else frozen
    fitting = candidates[frozen].training
    verdict = Verdict(
        frozen=frozen,
        frozen_seconds=fitting.seconds if fitting else round(comparison.seconds, 2),
        contests=contests,
        forced=pick != "auto",
        trials=trials,
    )
    rivals = [row for rows in contenders for row in rows] + probes
    return Choice(
        pick="tuned" if tuned else "frozen",
        row=row,
        verdict=verdict,
        chosen_among={frozen: probes} | ({row: rivals} if tuned else {}),
    )
