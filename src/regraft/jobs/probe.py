"""`regraft probe`: rank encoders and their layers, and hand over the winner."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.results import Results
from regraft.core.runs import Run, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import COSINE, MATCHING_KINDS, PROBES, StrPath
from regraft.data.sources import Data
from regraft.jobs import runs, sequels
from regraft.jobs.arguments import parse_layers, several
from regraft.jobs.checks import check_shared, check_whole_numbers
from regraft.jobs.limits import gate_for, limits_in
from regraft.jobs.processes import across_processes
from regraft.jobs.racing import with_race
from regraft.jobs.workload import Workload, load_workload
from regraft.probing.plan import MIX, Plan
from regraft.probing.sampling import SAMPLE
from regraft.tasks.reading import ReadingOptions
from regraft.tasks.task import Task

if TYPE_CHECKING:
    from regraft.probing.comparison import Comparison
    from regraft.probing.write_up import Choice

_NOT_CODED = ("number", "wordnumber", "multilabel", "choice", "answer", "similarity", "retrieval")
_AS_GIVEN = (
    *("prefix", "window", "device", "precision", "allow_pickle", "tolerance", "seed", "refit"),
    *("control", "code_length", "perplexity"),
)


@across_processes
def probe(
    data: Data,
    *,
    corpora: StrPath | None = None,
    limit: int | None = None,
    submit: bool = False,
    encoder: StrPath | Sequence[StrPath] | None = None,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    like: StrPath | None = None,
    out: StrPath | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    pooling: str | Sequence[str] | None = None,
    pairing: str | None = None,
    prefix: str | None = None,
    window: int | None = None,
    project: int | None = None,
    race: bool | None = None,
    budget: str | float | None = None,
    estimator: str = "probe",
    probe: str | Sequence[str] | None = None,
    sample: int | None = None,
    control: bool = False,
    code_length: bool = False,
    perplexity: bool = False,
    max_latency: str | float | None = None,
    max_size: str | float | None = None,
    tolerance: float = 1.0,
    pick: str = "best",
    refit: bool = False,
    save_models: bool = False,
    examples: bool = True,
    seed: int = 0,
    device: str | None = None,
    processes: int | None = None,
    precision: str = "float32",
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Run:
    """Fit a probe on every layer of each encoder; write a report and the best model.

    `data` is a path, a table in memory, or a suite. `corpora` is `--data`, and every other
    argument is the flag of that name in `regraft probe --help`.
    """
    given = dict(locals())
    clock = Stopwatch("load", "extract", "fit")
    _check(given)
    asked = given if like is None else _like(like, given)
    limits = limits_in(asked)
    with progress.showing(not quiet):
        with clock("read"):
            workload = load_workload(data, asked)
            plan = _plan(workload, asked)
            run_folder(out, workload.suite.name)  # A taken one is refused before the work.
            prepared = workload.prepare(seed)
            plan = with_race(plan, workload, prepared, given)

        # Imported only now, so that a mistake in the call or the file is answered at once.
        with clock("load"), progress.step("starting"):
            from regraft.jobs.finishing import Finished
            from regraft.probing.fitting import Problem
            from regraft.probing.lineup import Lineup
            from regraft.tuning.probes import Training
            from regraft.tuning.workshop import Workshop

        problems = [Problem(each.corpus, each.splits) for each in prepared]
        gate = gate_for(limits, baseline_will_do=pick != "encoder" and not workload.is_suite)
        with ExitStack() as stack:
            workshop = stack.enter_context(Workshop(unfinished_folder(out, workload.suite.name)))
            lineup = stack.enter_context(Lineup(problems, plan, clock, gate))
            lineup.run(training := Training(workshop, seed))
            finished = Finished(
                job=_JOB,
                given=given | {"encoder": lineup.names},
                options=sequels.carried(asked),
                workload=workload,
                prepared=prepared,
                lineup=lineup,
                choices=[_choice(comparison, pick) for comparison in lineup.comparisons],
            )

            def write(draft: Path) -> Results:
                results = finished.write(draft)
                training.keep_logs(draft, results)
                return results

            folder, results = runs.write_run(out, workload.suite.name, write)
    return Run(folder, results)


_JOB = probe
"""Inside it, its own name is that of an argument."""


def _check(given: Mapping[str, Any]) -> None:
    require_choice("--pick", given["pick"], ("best", "lean", "encoder"))
    check_shared(given)
    check_whole_numbers(given, {"project": 2, "sample": 0})
    for name in several(given["probe"]):
        require_choice("--probe", name, PROBES)


def _like(like: StrPath, given: dict[str, Any]) -> dict[str, Any]:
    row, asked = sequels.like_winner(like, given)
    if row.method == COSINE:
        return asked
    if row.method not in PROBES:
        raise InputError("its model was tuned. Use `regraft tune --like` to repeat it.", file=like)
    return sequels.filled(asked, {"probe": row.method})


def _plan(workload: Workload, asked: Mapping[str, Any]) -> Plan:
    tasks, usual_sample = workload.suite.tasks, SAMPLE if workload.is_suite else 0
    plan = Plan(
        encoders=several(map(str, several(asked["encoder"]))),
        layers=parse_layers(asked["layers"]),
        poolings=runs.poolings_for(tasks, several(asked["pooling"])),
        pairing=runs.pairing_for(workload.suite, asked["pairing"]),
        probes=several(asked["probe"]) or ["linear"],
        width=asked["project"],
        sample=usual_sample if asked["sample"] is None else asked["sample"],
        with_text=asked["examples"],
        **{name: asked[name] for name in _AS_GIVEN},
    )
    if any(task.kind == "tree" for task in tasks):
        raise InputError(
            "a parser is trained and not probed. Use `regraft tune` for trees, or probe their "
            "arcs with --task syntax-arc."
        )
    if plan.refit and (MIX in plan.layers or list(plan.probes) != ["linear"]):
        raise InputError(
            "--refit is for linear probes on one layer. The others need dev data to stop them."
        )
    if plan.perplexity and list(plan.layers) == [MIX]:
        raise InputError("--perplexity is measured layer by layer. Give --layers all,mix.")
    _check_suitable(plan, tasks)
    return plan


def _check_suitable(plan: Plan, tasks: Sequence[Task]) -> None:
    """In a suite, a control or a code is measured on the tasks that it suits, if any does."""
    texts = [task.name for task in tasks if not task.word_level]
    fitted = list(plan.probes) != ["linear"] or MIX in plan.layers or plan.refit
    if fitted and all(task.kind in MATCHING_KINDS for task in tasks):
        raise InputError(
            f"nothing is fitted for {tasks[0].kind}, so --probe, --refit and --layers mix do not "
            "apply. `regraft tune` trains the encoder."
        )
    for name in plan.probes:
        if "lstm" in name and texts:
            raise InputError(f"--probe {name} is for word labels, which {texts[0]} does not have.")
    if plan.perplexity and not tasks[0].word_level:
        raise InputError(f"--perplexity needs words, and {texts[0]} has whole texts.")
    if plan.control and len(texts) == len(tasks):
        raise InputError("--control is for word labels, which this data does not have.")
    if plan.code_length and all(task.kind in _NOT_CODED for task in tasks):
        raise InputError("--code-length is for classes and tags, which this data does not have.")


def _choice(comparison: "Comparison", pick: Any) -> "Choice":
    from regraft.probing.write_up import Choice

    if pick != "encoder":
        return Choice(pick=pick)
    probes = [row for row, each in enumerate(comparison.candidates) if not each.baseline]
    row = comparison.best(probes)
    return Choice(pick="encoder", row=row, chosen_among={row: probes})
