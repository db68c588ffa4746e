"""`regraft pretrain`: train an encoder or a language model on running text, or continue one."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from regraft.core import progress, world
from regraft.core.errors import InputError, about
from regraft.core.parallelism import Parallelism
from regraft.core.runs import Pretraining, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import LabelValue, StrPath
from regraft.corpus.opening import TextData, open_text
from regraft.corpus.pair_sources import PairReading
from regraft.corpus.pairs import Pairs, open_pairs
from regraft.corpus.reading import Documents, TextReading
from regraft.corpus.running import RunningText
from regraft.encoders.sources import Source, locate
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration, several
from regraft.jobs.checks import check_shared, check_whole_numbers
from regraft.jobs.processes import run_across, started_by_torchrun
from regraft.jobs.recipe_arguments import as_typed, overrides_in
from regraft.planning.result import Estimate
from regraft.tasks.cells import spelling
from regraft.tasks.splits import Corpus, make_splits

if TYPE_CHECKING:
    from regraft.encoders.bodies.base import Body
    from regraft.pretraining.plan import Plan
    from regraft.pretraining.wanted import Objectives

_FIELDS = (
    *("tokenizer", "vocabulary", "layers", "width", "heads", "window"),
    *("epochs", "steps", "batch_size", "rate", "schedule", "patience"),
)


@overload
def pretrain(
    recipe: StrPath | None = None, *, dry_run: Literal[False] = False, **flags: Any
) -> Pretraining: ...
@overload
def pretrain(
    recipe: StrPath | None = None, *, dry_run: Literal[True], **flags: Any
) -> Estimate: ...
def pretrain(  # type: ignore[misc]
    recipe: StrPath | None = None,
    *,
    data: TextData | None = None,
    from_: StrPath | None = None,
    dev: TextData | None = None,
    test: TextData | None = None,
    size: str | None = None,
    architecture: "str | type[Body] | None" = None,
    objective: "Objectives | None" = None,
    tokenizer: str | None = None,
    vocabulary: int | None = None,
    layers: int | None = None,
    width: int | None = None,
    heads: int | None = None,
    window: int | None = None,
    settings: Mapping[str, Any] | None = None,
    text: str | Sequence[str] | None = None,
    label: str | int | None = None,
    positive: LabelValue | None = None,
    language: str | Sequence[str] | None = None,
    code: str | None = None,
    documents: Documents | None = None,
    encoding: str | None = None,
    splits: bool = True,
    out: StrPath | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    budget: str | float | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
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
    dry_run: bool = False,
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
) -> Pretraining | Estimate:
    """Train `recipe`, a name or a TOML file, or continue the model `from_`; write a run folder.

    `data` is one or several paths, a list of texts, or a table in memory. `settings` is `--set`,
    `from_` is `--from`, and every other argument is the flag of that name in `regraft pretrain
    --help`. An `architecture` or `objective` of your own may be given as its class. With
    `dry_run` nothing is trained or written, and the result is an `Estimate` of what it would take.
    """
    given = dict(locals())
    if dry_run:
        with world.alone():  # Its `processes` are only imagined.
            return _estimate(given)
    return run_across(processes, partial(_train, given))


def _train(given: Mapping[str, Any]) -> Pretraining:
    clock, seconds = Stopwatch("load", "tokenise", "train", "evaluate"), _checked(given)
    with progress.showing(not given["quiet"]):
        with clock("load"), progress.step("starting"):
            from regraft.encoders.devices import choose_device, choose_precision
            from regraft.pretraining.session import Running, Session
            from regraft.training.loop import Options
            from regraft.tuning.workshop import Workshop

        plan, start, reading = _settled(given)
        text, pairs = _opened(given, plan, reading)
        out = given["out"]
        name = f"{Path(start.base).name if start else plan.title}-{(pairs or text).name}"
        run_folder(out, name)  # A taken one is refused before the work.
        device = choose_device(given["device"])
        options = Options(
            seed=given["seed"],
            precision=choose_precision(given["precision"], device),
            tensorboard=given["tensorboard"],
            parallelism=runs.parallelism(given),
        )
        with Workshop(unfinished_folder(out, name)) as workshop:
            running = Running(
                options=options, device=device, budget=seconds, clock=clock, workshop=workshop
            )
            with Session(plan, start, text, pairs, running) as session:
                session.train()
                write = partial(session.write, name=name, invocation=_invocation(given))
                return Pretraining(*runs.write_run(out, name, write))


def _estimate(given: Mapping[str, Any]) -> Estimate:
    seconds = _checked(given)
    check_whole_numbers(given, {"processes": 1})
    with progress.showing(not given["quiet"]):
        with progress.step("starting"):
            from regraft.planning.estimating import Request, estimate

        plan, start, reading = _settled(given)
        imagined = given["data"] is None and not plan.tasks
        text, pairs = (None, None) if imagined else _opened(given, plan, reading)
        request = Request(
            plan=plan,
            start=start,
            text=text,
            pairs=pairs,
            device=given["device"],
            precision=given["precision"],
            processes=given["processes"] or started_by_torchrun(),
            parallelism=Parallelism.of(given),
            budget=seconds,
        )
        return estimate(request)


def _checked(given: Mapping[str, Any]) -> float | None:
    """Gives the budget, in seconds."""
    check_shared(given)
    return None if given["budget"] is None else parse_duration(given["budget"])


def _settled(given: Mapping[str, Any]) -> tuple["Plan", Source | None, TextReading]:
    """What is to be trained, the model that it continues, and how its text is read."""
    from regraft.models.language import upbringing_of
    from regraft.pretraining.plan import make_plan

    start = taught = None
    if (from_ := given["from_"]) is not None:
        with about(f"--from {from_}"):
            start = locate(str(from_), allow_pickle=given["allow_pickle"])
        taught = upbringing_of(start)
    overrides = overrides_in(given, _FIELDS)
    if given["code"] is not None:
        overrides["codes"] = True
    plan = make_plan(
        given["recipe"],
        continued=taught,
        overrides=overrides,
        **{name: given[name] for name in ("size", "architecture", "objective")},
    )
    reading = TextReading(
        text=several(given["text"]),
        languages=several(given["language"]) or plan.direction(taught),
        parallel=plan.wants_parallel,
        codes=plan.recipe.codes,
        **{name: given[name] for name in ("code", "documents", "encoding", "splits")},
    )
    return plan, start, reading


def _opened(
    given: Mapping[str, Any], plan: "Plan", reading: TextReading
) -> tuple[RunningText, Pairs | None]:
    if pairs := _pairs(given, plan):
        return pairs.as_text(), pairs
    data = _or_task_text(given["data"], plan, given["seed"])
    return open_text(data, dev=given["dev"], test=given["test"], reading=reading), None


def _pairs(given: Mapping[str, Any], plan: "Plan") -> Pairs | None:
    names = [entry.name for entry in plan.entries if entry.on_pairs]
    label, positive = given["label"], given["positive"]
    if not names and (label, positive) != (None, None):
        raise InputError(
            "--label and --positive are for objectives on pairs. To learn a file's labels, give "
            "the file as an --objective."
        )
    if not names:
        return None
    if given["data"] is None:
        raise InputError("there are no pairs to train on. Give them with --data.")
    reading = PairReading(
        text=several(given["text"]),
        label=label,
        positive=None if positive is None else spelling(positive),
        encoding=given["encoding"],
    )
    try:
        return open_pairs(given["data"], dev=given["dev"], test=given["test"], reading=reading)
    except InputError as error:
        if plan.chosen or plan.name:
            raise
        raise InputError(
            f"{error} The model learned from pairs, by {names[0]}. For running text, name another "
            "--objective, such as masked."
        ) from error


def _or_task_text(data: TextData | None, plan: "Plan", seed: int) -> TextData:
    """Labelled objectives have text of their own: that of the examples which they are fitted to."""
    if data is not None:
        return data
    if not plan.tasks:
        raise InputError("there is no text to train on. Give it with --data.")
    return [
        " ".join(corpus.inputs[example])
        for corpus in (Corpus(task) for task, _ in plan.tasks)
        for example in make_splits(corpus, seed).folds[0][0]
    ]


def _invocation(given: Mapping[str, Any]) -> str:
    objective = given["objective"]
    if isinstance(objective, Mapping):
        objective = [f"{_named(each)}:{weight}" for each, weight in objective.items()]
    spelled = {
        "objective": list(map(_named, several(objective))),
        "architecture": _named(given["architecture"]),
    }
    return runs.invocation(pretrain, {**given, **spelled, **as_typed(given)}, first="recipe")


def _named(value: object) -> object:
    return f"FILE.py:{value.__name__}" if isinstance(value, type) else value
