"""`regraft tune`: fine-tune, compare with the frozen probe, and hand over the better."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError, about
from regraft.core.results import Results
from regraft.core.runs import Run, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.data.sources import Data, several_sources
from regraft.jobs import runs, sequels
from regraft.jobs.checks import flag
from regraft.jobs.limits import gate_for
from regraft.jobs.processes import across_processes
from regraft.jobs.tune_request import Request
from regraft.jobs.workload import Prepared, Workload, load_workload, refuse_suite_flags
from regraft.tasks.reading import ReadingOptions
from regraft.tasks.splits import Corpus
from regraft.tasks.suites import is_suite

if TYPE_CHECKING:
    from regraft.probing.comparison import Comparison
    from regraft.probing.lineup import Lineup


@across_processes
def tune(
    data: Data,
    *,
    corpora: StrPath | None = None,
    limit: int | None = None,
    submit: bool = False,
    encoder: StrPath | Sequence[StrPath] | None = None,
    from_: StrPath | None = None,
    strategy: str | Sequence[str] | None = None,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    like: StrPath | None = None,
    out: StrPath | None = None,
    layers: int | None = None,
    freeze: int | None = None,
    crf: bool | None = None,
    rank: int | None = None,
    lm_epochs: float | None = None,
    auxiliary: float | None = None,
    pooling: str | None = None,
    pairing: str | None = None,
    prefix: str | None = None,
    window: int | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    budget: str | float | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    layer_decay: float | None = None,
    schedule: str | None = None,
    patience: int | None = None,
    precision: str = "auto",
    tensorboard: bool = False,
    processes: int | None = None,
    shard: bool = False,
    tensor_parallel: int = 1,
    accumulate: int = 1,
    checkpoint_activations: bool = False,
    compile: bool = False,
    seeds: int = 1,
    max_latency: str | float | None = None,
    max_size: str | float | None = None,
    tolerance: float = 1.0,
    pick: str | None = None,
    save_models: bool = False,
    examples: bool = True,
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Run:
    """Train each strategy and a linear probe; write a report and the model that the verdict picks.

    `data` is a path, a table in memory, a suite, or the folder of a run to carry on from. `from_`
    is `--from`, `corpora` is `--data`, and every other argument is the flag of that name in
    `regraft tune --help`.
    """
    given = dict(locals())
    clock = Stopwatch("load", "extract", "fit", "train")
    asked = Request.of(given)
    asked = asked if like is None else asked.like(like)
    with progress.showing(not quiet):
        earlier = None if is_suite(data, corpora) else sequels.run_in(data)
        if earlier:
            _refuse_other_data(earlier, given)
            task, splits = sequels.data_of(earlier)
            workload, asked = Workload.of(task.name, [task]), asked.carrying_on(earlier, splits)
        else:
            workload = load_workload(data, given | {"reading": asked.reading})
        name = workload.suite.name
        plan, tuning = asked.probing_plan(workload), asked.tuning_plan(workload)
        run_folder(out, name)
        if earlier:
            prepared = [Prepared(Corpus(task), splits, runs.announce(task, splits))]
        else:
            prepared = workload.prepare(seed)

        # Imported only now, so that a mistake in the call or the file is answered at once.
        with clock("load"), progress.step("starting"):
            from regraft.jobs.finishing import Finished
            from regraft.probing.fitting import Problem
            from regraft.probing.lineup import Lineup
            from regraft.tuning.tuner import Tuner
            from regraft.tuning.verdict import decide
            from regraft.tuning.workshop import Workshop

        problems = [Problem(each.corpus, each.splits) for each in prepared]
        gate = gate_for(asked.limits, known=asked.known)
        with (
            Lineup(problems, plan, clock, gate) as lineup,
            Workshop(unfinished_folder(out, name)) as workshop,
        ):
            _check_splits(lineup, tuning.parallelism.tensor_parallel)
            lineup.run()
            if earlier:
                _mind_the_cut(earlier, lineup.comparisons[0])
            encoders, choices = _worth_tuning(lineup, named=asked.named), []
            tuners = [Tuner(lineup, each, tuning, workshop) for each in lineup.comparisons]
            for tuner, comparison in zip(tuners, lineup.comparisons, strict=True):
                # Without test data, the score is corrected for the choice, which takes both rows.
                choosing = not asked.named and bool(comparison.problem.tests)
                tuned = tuner.run(encoders, choosing=choosing)
                choices.append(decide(comparison, plan, tuned, asked.pick or "auto"))
                if save_models or submit or not workload.is_suite:
                    tuner.complete(choices[-1].row)
            finished = Finished(
                job=tune,
                given=given,
                options=sequels.carried(vars(asked)),
                workload=workload,
                prepared=prepared,
                lineup=lineup,
                choices=choices,
            )

            def write(draft: Path) -> Results:
                results = finished.write(draft)
                for tuner in tuners:
                    tuner.keep_logs(draft)
                return results

            return Run(*runs.write_run(out, name, write))


def _check_splits(lineup: "Lineup", ways: int) -> None:
    """Before the probes, which can take long."""
    from regraft.encoders.loading import load_encoder
    from regraft.encoders.sources import locate
    from regraft.parallel.splits import check_split

    for name in lineup.names if ways > 1 and lineup.plan.encoders else ():
        with about(name):
            source = locate(name, allow_pickle=lineup.plan.allow_pickle)
            check_split(load_encoder(source, lineup.loading), ways)


def _refuse_other_data(run: Run, given: Mapping[str, Any]) -> None:
    refuse_suite_flags(given)
    sources = {"dev": given["dev"], "test": several_sources(given["test"]) or None}
    others = sources | {"data": given["corpora"], "like": given["like"], **given["reading"]}
    if clashing := [name for name, value in others.items() if value is not None]:
        raise InputError(
            f"a run brings its own data and splits, so {flag(clashing[0])} does not apply. "
            "Leave it out, or give the data itself.",
            file=run.folder,
        )


def _worth_tuning(lineup: "Lineup", *, named: bool) -> list[str]:
    """All that were named. Of the short list, the leaders, or for a suite the best on average."""
    from regraft.probing.ranking import rank

    names, plan = [each.name for each in lineup.encoders], lineup.plan
    probed = [each for each in lineup.comparisons if each.probes]
    if named or not probed:
        return names if named else names[:1]
    if lineup.comparisons[1:]:
        return [max(names, key=lambda name: sum(_best_dev(each, name) for each in probed))]
    problem, candidates = probed[0].problem, probed[0].candidates
    rows, _ = rank(problem, candidates, {}, tolerance=plan.tolerance, seed=plan.seed)
    return [row.encoder for row in sequels.leading_probes(rows, tested=bool(problem.tests))]


def _best_dev(comparison: "Comparison", encoder: str) -> float:
    own = (row for row in comparison.probes if comparison.candidates[row].name == encoder)
    return max(comparison.dev_tally(row).score for row in own)


def _mind_the_cut(earlier: Run, comparison: "Comparison") -> None:
    had = next(iter(sequels.best_probes(earlier.rows)), None)
    now = [comparison.dev_tally(row).score for row in comparison.probes]
    if had and now and had.dev > max(now) + 0.1:
        comparison.warn(
            f"the best probe of {earlier.folder}, {had.encoder} at layer {had.layer}, has "
            f"{had.dev:.1f} on dev data. It is left out here, so tuning meets a weaker one."
        )
