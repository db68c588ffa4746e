"""Compare fitted candidates: scores, intervals, standings and the two picks."""

from collections.abc import Mapping, Sequence

from regraft.core.results import Picks, Row, rounded
from regraft.core.runs import PREDICTIONS
from regraft.core.types import MATCHING_KINDS
from regraft.metrics.bootstrap import Estimate, Resampled, corrected
from regraft.probing.candidates import Candidate
from regraft.probing.fitting import Problem
from regraft.tasks.scoring import metrics_for


def rank(
    problem: Problem,
    candidates: Sequence[Candidate],
    chosen_among: Mapping[int, Sequence[int]],
    *,
    tolerance: float,
    seed: int,
    folder: str = PREDICTIONS,
) -> tuple[list[Row], Picks]:
    """One row per candidate, in their order. Picks and standings see dev predictions only."""
    units, splits = problem.corpus.units, problem.splits
    indices = range(len(candidates))
    dev_tallies = [problem.tally(problem.dev, each.fit.dev.values) for each in candidates]
    dev = Resampled(dev_tallies, units(splits.dev), seed)
    operations = [each.cost.operations for each in candidates]
    whole = [index for index in indices if not candidates[index].outrun]
    best = min(whole, key=lambda index: (-round(dev.scores[index], 9), operations[index]))
    standings = [dev.standing(best, index, tolerance) for index in indices]
    tied = [index for index in indices if standings[index] in ("best", "tied")]
    lean = min(tied, key=lambda index: (operations[index], -dev.scores[index]))

    tests = {
        name: [problem.tally(gold, each.fit.tests[number].values) for each in candidates]
        for number, (name, gold) in enumerate(problem.tests.items())
    }
    by_set = {name: Resampled(tests[name], units(splits.tests[name]), seed) for name in tests}
    judged = next(iter(by_set.values()), dev)
    estimates = [Estimate(judged.scores[index], judged.interval(index)) for index in indices]
    # The best was chosen from all; the lean pick, in effect, from those that cost no more.
    cheap = [index for index in indices if operations[index] <= operations[lean]]
    winners = {} if tests else {lean: cheap, **chosen_among, best: indices}
    for pick, among in winners.items():
        rivals = [
            problem.tally(problem.dev, answers)
            for index in among
            for answers in candidates[index].fit.rivals
        ]
        estimates[pick] = corrected(dev_tallies[pick], rivals, units(splits.dev), seed)

    rows = [
        Row(
            task=problem.task.name,
            encoder=each.name,
            layer=each.layer,
            method=each.method,
            baseline=each.baseline,
            pooling=each.pooling,
            pairing=each.layout if each.layout in ("joined", "apart") else None,
            penalty=each.penalty or None,
            weighting="balanced" if each.balanced else "none",
            dev=round(dev.scores[index], 2),
            dev_interval=rounded(dev.interval(index)),
            test=round(estimates[index].score, 2),
            interval=rounded(estimates[index].interval),
            tests={name: round(tallies[index].score, 2) for name, tallies in tests.items()},
            intervals={name: rounded(own.interval(index)) for name, own in by_set.items()},
            others=_others(problem, each),
            corrected=index in winners,
            tied=index in tied,
            standing=standings[index],
            gap=rounded(dev.gap(best, index)),
            predictions=f"{folder}/row-{index:03}.jsonl",
            training=each.training,
            sampled=each.sampled,
            control=each.control,
            code=each.code,
            growth=each.growth,
            **each.cost._asdict(),
        )
        for index, each in enumerate(candidates)
    ]
    return rows, Picks(best=best, lean=lean)


def _others(problem: Problem, candidate: Candidate) -> dict[str, float]:
    task = problem.task
    metrics = metrics_for(task, problem.gold) if task.kind in MATCHING_KINDS else []
    return {m: round(problem.judge(candidate.fit, m), 2) for m in metrics if m != task.metric}
