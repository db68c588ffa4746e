"""Would more labels help? A probe fitted again on a half of its examples, a quarter, and so on."""

from collections.abc import Callable

from regraft.core.race import Growth
from regraft.core.results import rounded
from regraft.metrics.bootstrap import Resampled
from regraft.probing.fitting import Answered, Problem
from regraft.probing.sampling import Samples

MOST_HALVINGS, FEWEST_EXAMPLES = 5, 20


def growth_of(
    problem: Problem, whole: Answered, fit: Callable[[Problem], Answered], seed: int
) -> Growth | None:
    """`fit` repeats the settings that gave `whole`. A tiny file has no curve."""
    samples, splits = Samples(problem.splits, problem.gold, seed), problem.splits
    parts = [samples.of(size) for size in samples.halves(FEWEST_EXAMPLES)[-MOST_HALVINGS:]]
    parts = [part for part in parts if len(part.folds) == len(splits.folds)]
    if not parts:
        return None
    fits = [*(fit(Problem(problem.corpus, part, "answers")) for part in parts), whole]
    tallies = [problem.tally(problem.dev, each.dev.values) for each in fits]
    resampled = Resampled(tallies, problem.corpus.units(splits.dev), seed)
    return Growth(
        examples=[len(each.train) for each in [*parts, splits]],
        dev=[round(score, 2) for score in resampled.scores],
        intervals=[rounded(resampled.interval(at)) for at in range(len(fits))],
        gain=rounded(resampled.difference(len(parts), len(parts) - 1)),
    )
