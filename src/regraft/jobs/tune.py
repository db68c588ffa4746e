"""`regraft tune`: fine-tune, compare with the frozen probe, and hand over the better."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.results import Tuning
from regraft.core.runs import Run, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import PROBES, StrPath
from regraft.data.extras import require_extra
from regraft.data.sources import Data, several_sources
from regraft.jobs import runs, sequels
from regraft.jobs.arguments import parse_duration, several
from regraft.probing.plan import Plan
from regraft.runtime.manifest import model_folder, read_manifest
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.splits import Corpus, Splits, make_splits
from regraft.tasks.suites import is_suite
from regraft.tasks.task import Task
from regraft.training.schedules import SHAPES
from regraft.tuning.plan import OFFERED, PROBE, STRATEGIES, TuningPlan

if TYPE_CHECKING:
    from regraft.probing.comparison import Comparison

_SETTINGS = [name for name in Tuning.model_fields if name not in ("strategy", "layers")]
_LOWEST = {
    "layers": 1,
    "freeze": 0,
    "seeds": 1,
    "steps": 1,
    "batch_size": 1,
    "rank": 1,
    "patience": 0,
}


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
    _check(given)
    asked: dict[str, Any] = given | {"encoder": _encoders(encoder, from_)}
    asked = asked if like is None else _like(like, asked)
    with progress.showing(not quiet):
        if is_suite(data):
            raise InputError(
                "`regraft tune` takes one task. Give its files, and --task if need be."
            )
        if earlier := sequels.run_in(data):
            task, splits, asked = _carry_on(earlier, asked)
            corpus = Corpus(task)
        else:
            task = load_task(data, dev=dev, test=test, reading=Reading.of(**asked["reading"]))
            splits = make_splits(corpus := Corpus(task), seed)
        plan, tuning = _probing_plan(task, asked), _tuning_plan(task, asked)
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
            choice = decide(lineup, tuner.run(names), asked["pick"] or "auto")
            call = Call(
                command="tune",
                invocation=runs.invocation(tune, given),
                options=sequels.carried(asked),
            )
            if out is None:  # Another run may have taken the name meanwhile.
                folder = run_folder(None, task.name)
            with runs.drafting(folder) as draft:
                part = Part(comparison=comparison, choice=choice, description=description)
                results = write_up(draft, lineup, call, [part])
                tuner.keep_logs(draft)
                runs.publish(draft, results)
    return Run(folder, results)


def _check(given: Mapping[str, Any]) -> None:
    runs.check_shared(tolerance=given["tolerance"], seed=given["seed"], window=given["window"])
    for name in several(given["strategy"]):
        require_choice("--strategy", name, OFFERED)
    for name, known in (
        ("pick", ("auto", "frozen", "tuned")),
        ("schedule", SHAPES),
        ("precision", runs.PRECISIONS),
    ):
        if given[name] is not None:
            require_choice(f"--{name}", given[name], known)
    runs.check_whole_numbers(given, _LOWEST)
    for name in ("epochs", "rate", "layer_decay"):
        if given[name] is not None and not 0 < given[name] < math.inf:
            raise InputError(f"{runs.flag(name)} is a number above 0, not {given[name]}.")
    if (decay := given["layer_decay"]) is not None and decay < 1:
        raise InputError(
            f"--layer-decay divides the rate from each layer to the one below, so {decay} would "
            f"raise it. For {decay} times the rate, give {1 / decay:.3g}."
        )
    if given["epochs"] and given["steps"]:
        raise InputError("--epochs and --steps both set the length of training. Give one.")


def _encoders(encoder: object, earlier: StrPath | None) -> list[str] | None:
    if earlier is not None and read_manifest(model_folder(earlier)).encoder is None:
        raise InputError("its model is a baseline, with no encoder to start from.", file=earlier)
    return several(map(str, [*several(encoder), *several(earlier)])) or None


def _like(like: StrPath, asked: Mapping[str, Any]) -> dict[str, Any]:
    row, asked = sequels.like_winner(like, asked)
    if row.method in PROBES and row.training and row.training.head in PROBES:
        raise InputError(
            "its model is a probe. Use `regraft probe --like` to repeat it.", file=like
        )
    if row.training is None or row.method == PROBE:
        return sequels.filled(asked, {"strategy": []}) | {"probed": [asked["layers"]]}
    if several(asked["strategy"]) not in ([], [row.method]):
        return asked  # One strategy's rate and length would not suit another.
    settings = row.training.settings.model_dump()
    return sequels.filled(asked, settings | {"pick": "as before"})


def _carry_on(run: Run, asked: Mapping[str, Any]) -> tuple[Task, Splits, dict[str, Any]]:
    reading = [name for name, value in asked["reading"].items() if value is not None]
    flags = ["dev"] * (asked["dev"] is not None) + ["test"] * bool(several_sources(asked["test"]))
    if clashing := flags + (["like"] if asked["like"] else reading):
        raise InputError(
            f"a run brings its own data and splits, so {runs.flag(clashing[0])} does not apply. "
            "Leave it out, or give the data itself.",
            file=run.folder,
        )
    task, splits = sequels.data_of(run)
    asked = sequels.filled(asked, run.results.options) | {"reading": run.results.options}
    if asked["encoder"] is None:
        leaders = sequels.leading_probes(run.rows)
        asked["encoder"] = [sequels.encoder_of(run, row) for row in leaders]
        # Without a test split, the losing layers are needed to correct the winner's score.
        again = leaders if splits.tests else [row for row in run.rows if row.method == PROBE]
        layers = sorted({row.layer for row in again if isinstance(row.layer, int)})
        asked["probed"] = None if asked["layers"] else layers
        asked["pooling"] = asked["pooling"] or [row.pooling for row in again]
    return task, splits, asked


def _mind_the_cut(earlier: Run, comparison: "Comparison") -> None:
    had = sequels.leading_probes(earlier.rows)[0]
    now = [comparison.dev_tally(row).score for row in comparison.probes]
    if now and had.dev > max(now) + 0.1:
        comparison.warn(
            f"the best probe of {earlier.folder}, {had.encoder} at layer {had.layer}, has "
            f"{had.dev:.1f} on dev data. It is left out here, so tuning meets a weaker one."
        )


def _probing_plan(task: Task, asked: Mapping[str, Any]) -> Plan:
    up_to_the_cut = range(asked["layers"] + 1) if asked["layers"] else ()
    return Plan(
        encoders=several(asked["encoder"]),
        layers=asked.get("probed") or up_to_the_cut,
        poolings=runs.poolings_for([task], several(asked["pooling"])),
        pairing=runs.pairing_for([task], asked["pairing"]),
        prefix=asked["prefix"],
        width=asked.get("project"),
        window=asked["window"],
        device=asked["device"],
        dtype="float32",
        allow_pickle=asked["allow_pickle"],
        tolerance=asked["tolerance"],
        seed=asked["seed"],
        refit=False,
        with_text=asked["examples"],
    )


def _tuning_plan(task: Task, asked: Mapping[str, Any]) -> TuningPlan:
    names = ["full"] if asked["strategy"] is None else several(asked["strategy"])
    strategies = [STRATEGIES[name] for name in names]
    if asked["crf"] and task.kind not in ("tags", "spans"):
        raise InputError(f"--crf is for tags and spans, and this task's kind is {task.kind}.")
    if asked["rank"] and not any(each.rank for each in strategies):
        raise InputError("--rank is for --strategy lora and --strategy adapters.")
    if asked["freeze"] is not None and all(each.moves == "head" for each in strategies):
        raise InputError("--freeze is for the strategies that tune the encoder, such as full.")
    if asked["pick"] == "tuned" and not strategies:
        raise InputError("--pick tuned needs a --strategy: the model to repeat is a linear probe.")
    if any(each.moves == "lora" for each in strategies):
        require_extra("peft", "lora", "--strategy lora")
    if asked["tensorboard"]:
        require_extra("tensorboard", "tensorboard", "--tensorboard")
    return TuningPlan(
        strategies=names,
        seeds=range(asked["seed"], asked["seed"] + asked["seeds"]),
        layers=asked["layers"],
        asked={name: asked[name] for name in _SETTINGS if asked[name] is not None},
        steps=asked["steps"],
        budget=None if asked["budget"] is None else parse_duration(asked["budget"]),
        precision=asked["precision"],
        tensorboard=asked["tensorboard"],
    )
