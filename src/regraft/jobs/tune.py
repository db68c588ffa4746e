"""`regraft tune`: fine-tune, compare with the frozen probe, and hand over the better."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.runs import Run, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.data.sources import Data, several_sources
from regraft.jobs import runs, sequels
from regraft.jobs.tune_request import Request
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.suites import is_suite

if TYPE_CHECKING:
    from regraft.probing.comparison import Comparison


def tune(
    data: Data,
    *,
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
    seeds: int = 1,
    tolerance: float = 1.0,
    pick: str | None = None,
    examples: bool = True,
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Run:
    """Train each strategy and a linear probe; write a report and the model that the verdict picks.

    `data` is a path, a table in memory, or the folder of a run to carry on from. `from_` is
    `--from`, and every other argument is the flag of that name in `regraft tune --help`.
    """
    given = dict(locals())
    clock = Stopwatch("load", "extract", "fit", "train")
    asked = Request.of(given)
    asked = asked if like is None else asked.like(like)
    with progress.showing(not quiet):
        if is_suite(data):
            raise InputError(
                "`regraft tune` takes one task. Give its files, and --task if need be."
            )
        if earlier := sequels.run_in(data):
            _refuse_other_data(earlier, dev=dev, test=test, like=like, reading=reading)
            task, splits = sequels.data_of(earlier)
            corpus, asked = Corpus(task), asked.carrying_on(earlier, splits)
        else:
            task = load_task(data, dev=dev, test=test, reading=Reading.of(**asked.reading))
            splits = make_splits(corpus := Corpus(task), seed)
        plan, tuning = asked.probing_plan(task), asked.tuning_plan(task)
        folder = run_folder(out, task.name)
        description = runs.announce(task, splits)

        # Imported only now, so that a mistake in the call or the file is answered at once.
        with clock("load"), progress.step("starting"):
            from regraft.probing.fitting import Problem
            from regraft.probing.lineup import Lineup
            from regraft.probing.ranking import rank as ranked
            from regraft.probing.write_up import Call, Part, write_up
            from regraft.tuning.tuner import Tuner
            from regraft.tuning.verdict import decide
            from regraft.tuning.workshop import Workshop

        with (
            Lineup([Problem(corpus, splits)], plan, clock) as lineup,
            Workshop(unfinished_folder(out, task.name)) as workshop,
        ):
            lineup.run()
            (comparison,), names = lineup.comparisons, [each.name for each in lineup.encoders]
            if not plan.encoders and task.kind == "tree":
                names = names[:1]
            elif not plan.encoders:
                problem = comparison.problem
                rows, _ = ranked(problem, comparison.candidates, {}, tolerance=tolerance, seed=seed)
                names = [row.encoder for row in sequels.leading_probes(rows)]
            if earlier:
                _mind_the_cut(earlier, comparison)
            tuner = Tuner(lineup, tuning, workshop)
            choice = decide(lineup, tuner.run(names), asked.pick or "auto")
            call = Call(
                command="tune",
                invocation=runs.invocation(tune, given),
                options=sequels.carried(vars(asked)),
            )
            if out is None:  # Another run may have taken the name meanwhile.
                folder = run_folder(None, task.name)
            with runs.drafting(folder) as draft:
                part = Part(comparison=comparison, choice=choice, description=description)
                results = write_up(draft, lineup, call, [part])
                tuner.keep_logs(draft)
                runs.publish(draft, results)
    return Run(folder, results)


def _refuse_other_data(
    run: Run,
    *,
    dev: Data | None,
    test: Data | Sequence[Data] | None,
    like: StrPath | None,
    reading: ReadingOptions,
) -> None:
    given = {"dev": dev, "test": several_sources(test) or None, "like": like, **reading}
    if clashing := [name for name, value in given.items() if value is not None]:
        raise InputError(
            f"a run brings its own data and splits, so {runs.flag(clashing[0])} does not apply. "
            "Leave it out, or give the data itself.",
            file=run.folder,
        )


def _mind_the_cut(earlier: Run, comparison: "Comparison") -> None:
    had = sequels.leading_probes(earlier.rows)[0]
    now = [comparison.dev_tally(row).score for row in comparison.probes]
    if now and had.dev > max(now) + 0.1:
        comparison.warn(
            f"the best probe of {earlier.folder}, {had.encoder} at layer {had.layer}, has "
            f"{had.dev:.1f} on dev data. It is left out here, so tuning meets a weaker one."
        )
