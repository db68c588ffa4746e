"""`regraft pretrain`: train an encoder or a language model on running text, or continue one."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from regraft.core import progress
from regraft.core.errors import InputError, about, require_choice
from regraft.core.extras import require_extra
from regraft.core.parallelism import Parallelism
from regraft.core.runs import Pretraining, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import LabelValue, StrPath
from regraft.corpus.files import sources_in
from regraft.corpus.opening import TextData, open_text
from regraft.corpus.pair_sources import PairReading
from regraft.corpus.pairs import Pairs, open_pairs
from regraft.corpus.reading import Documents, TextReading
from regraft.corpus.running import RunningText
from regraft.encoders.sources import locate
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration, several
from regraft.jobs.processes import across_processes, started_by_torchrun
from regraft.planning.result import Estimate
from regraft.tasks.cells import spelling
from regraft.tasks.splits import Corpus, make_splits

if TYPE_CHECKING:
    from regraft.encoders.bodies.base import Body
    from regraft.pretraining.plan import Objectives, Plan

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
@across_processes  # type: ignore[misc]
def pretrain(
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
    given, clock = dict(locals()), Stopwatch("load", "tokenise", "train", "evaluate")
    runs.check_shared(tolerance=0, seed=seed, window=window)
    require_choice("--precision", precision, runs.PRECISIONS)
    seconds = None if budget is None else parse_duration(budget)
    if tensorboard:
        require_extra("tensorboard", "tensorboard", "--tensorboard")
    with progress.showing(not quiet):
        with clock("load"), progress.step("starting"):
            from regraft.encoders.devices import choose_device, choose_precision
            from regraft.models.language import upbringing_of
            from regraft.pretraining.plan import make_plan
            from regraft.pretraining.session import Running, Session
            from regraft.training.loop import Options
            from regraft.tuning.workshop import Workshop

        with about(f"--from {from_}"):
            start = None if from_ is None else locate(str(from_), allow_pickle=allow_pickle)
        taught = None if start is None else upbringing_of(start)
        plan = make_plan(
            recipe,
            continued=taught,
            size=size,
            architecture=architecture,
            objective=objective,
            overrides={
                **{name.replace("-", "_"): value for name, value in (settings or {}).items()},
                **{name: given[name] for name in _FIELDS if given[name] is not None},
                **({} if code is None else {"codes": True}),
            },
        )
        like = None if positive is None else spelling(positive)
        how = PairReading(text=several(text), label=label, positive=like, encoding=encoding)
        imagined = dry_run and data is None and not plan.tasks
        pairs = None if imagined else _pairs(plan, data, dev, test, how)
        reading = TextReading(
            text=several(text),
            languages=several(language) or plan.direction(taught),
            code=code,
            documents=documents,
            encoding=encoding,
            splits=splits,
            parallel=plan.wants_parallel,
            codes=plan.recipe.codes,
        )

        def opening() -> RunningText:
            if pairs:
                return pairs.as_text()
            return open_text(_or_task_text(data, plan, seed), dev=dev, test=test, reading=reading)

        if dry_run:
            from regraft.planning.estimating import Request, estimate

            runs.check_whole_numbers(given, {"processes": 1})
            request = Request(
                plan=plan,
                start=start,
                text=None if imagined else opening(),
                pairs=pairs,
                device=device,
                precision=precision,
                processes=processes or started_by_torchrun(),
                parallelism=Parallelism.of(given),
                budget=seconds,
            )
            return estimate(request)
        opened = opening()
        name = f"{Path(start.base).name if start else plan.title}-{(pairs or opened).name}"
        run_folder(out, name)
        where = choose_device(device)
        options = Options(
            seed=seed,
            precision=choose_precision(precision, where),
            tensorboard=tensorboard,
            parallelism=runs.parallelism(given),
        )
        with Workshop(unfinished_folder(out, name)) as workshop:
            running = Running(
                options=options, device=where, budget=seconds, clock=clock, workshop=workshop
            )
            with Session(plan, start, opened, pairs, running) as session:
                session.train()
                write = partial(session.write, name=name, invocation=_invocation(given))
                return Pretraining(*runs.write_run(out, name, write))


def _pairs(
    plan: "Plan",
    data: TextData | None,
    dev: TextData | None,
    test: TextData | None,
    how: PairReading,
) -> Pairs | None:
    names = [entry.name for entry in plan.entries if entry.on_pairs]
    if not names and (how.label, how.positive) != (None, None):
        raise InputError(
            "--label and --positive are for objectives on pairs. To learn a file's labels, give "
            "the file as an --objective."
        )
    if not names:
        return None
    if data is None:
        raise InputError("there are no pairs to train on. Give them with --data.")
    try:
        return open_pairs(data, dev=dev, test=test, reading=how)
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
    return runs.invocation(pretrain, {**given, **spelled, **spelled_out(given)}, first="recipe")


def spelled_out(given: Mapping[str, Any]) -> dict[str, object]:
    """The settings and the texts of a call, as its command line has them."""
    return {
        "settings": [_assignment(*each) for each in (given["settings"] or {}).items()],
        **{name: _as_paths(given[name]) for name in ("data", "dev", "test")},
    }


def _assignment(name: str, value: object) -> str:
    """As `--set` reads it."""
    if isinstance(value, Mapping):
        value = json.dumps(dict(value), separators=(", ", " = "), ensure_ascii=False, default=str)
    return f"{name}={value}"


def _named(value: object) -> object:
    return f"FILE.py:{value.__name__}" if isinstance(value, type) else value


def _as_paths(data: TextData | None) -> object:
    """Texts in memory stand as DATA, so that none is written to the run folder."""
    return [each if isinstance(each, str | PathLike) else "DATA" for each in sources_in(data)]
