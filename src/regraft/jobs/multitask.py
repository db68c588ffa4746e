"""`regraft multitask`: train one model on many tasks, each posed as a question."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.runs import Multitasking, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.data.sources import Data
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration, several
from regraft.jobs.checks import check_shared, check_whole_numbers, flag
from regraft.jobs.processes import across_processes
from regraft.tasks.questions.loading import load_questions
from regraft.tasks.questions.task import QuestionSuite
from regraft.tasks.reading import Reading, ReadingOptions

_LEAST = {"steps": 1, "batch_size": 1, "batch_tokens": 1, "patience": 0, "limit": 1, "scored": 1}


@across_processes
def multitask(
    suite: Data,
    *,
    model: StrPath | None = None,
    from_: StrPath | None = None,
    encoder: StrPath | None = None,
    vectors: StrPath | None = None,
    window: int | None = None,
    corpora: StrPath | None = None,
    dev: Data | None = None,
    test: Data | Sequence[StrPath] | None = None,
    question: str | None = None,
    limit: int | None = None,
    scored: int | None = None,
    order: str | None = None,
    temperature: float | None = None,
    oversample: Mapping[str, int] | None = None,
    first: str | Sequence[str] | None = None,
    first_share: float | None = None,
    measure_difficulty: bool = False,
    single: bool = False,
    compare: bool = True,
    out: StrPath | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    budget: str | float | None = None,
    batch_size: int | None = None,
    batch_tokens: int | None = None,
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
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Multitasking:
    """Train one model on `suite`: a built-in one, a TOML file, or one task's file or table.

    `corpora` is `--data`, `from_` is `--from`, and `oversample` maps a task to its batches in a
    round. Every other argument is the flag of that name in `regraft multitask --help`.
    """
    given, clock = dict(locals()), Stopwatch("load", "train", "evaluate")
    seconds, parallelism = _checked(given), runs.parallelism(given)
    with progress.showing(not quiet):
        with clock("load"), progress.step("starting"):
            from regraft.encoders.devices import choose_device, choose_precision
            from regraft.encoders.loading import Loading
            from regraft.multitasking.plan import Plan
            from regraft.multitasking.pupils import Intake
            from regraft.multitasking.session import Running, Session
            from regraft.multitasking.write_up import write_up
            from regraft.training.loop import Options
            from regraft.tuning.workshop import Workshop

        asked = {name: given[name] for name in Plan.__dataclass_fields__} | _implied(given)
        plan = Plan(**{name: value for name, value in asked.items() if value is not None})
        where = choose_device(device)
        loading = Loading(device=where, window=window, seed=seed)
        with clock("load"):
            if from_ is None:
                names = (None if each is None else str(each) for each in (model, encoder, vectors))
                intake = Intake.new(*names, loading=loading, allow_pickle=allow_pickle)
            else:
                intake = Intake.continuing(str(from_), loading)
            tasks = _read(given, reading)
        plan.check([task for task in tasks.tasks if task.train])
        intake.check(tasks.tasks)
        name = f"{Path(intake.title).name}-{tasks.name}"
        run_folder(out, name)
        options = Options(
            seed=seed,
            precision=choose_precision(precision, where),
            tensorboard=tensorboard,
            parallelism=parallelism,
        )
        with Workshop(unfinished_folder(out, name)) as workshop:
            running = Running(
                options=options, budget=seconds, compare=compare, clock=clock, workshop=workshop
            )
            session = Session(tasks.tasks, intake, plan, running)
            session.train()
            write = partial(write_up, session, tasks, name=name, invocation=_invocation(given))
            return Multitasking(*runs.write_run(out, name, write))


def _checked(given: Mapping[str, Any]) -> float | None:
    """Gives the budget, in seconds."""
    check_shared(given)
    check_whole_numbers(given, _LEAST)
    for count in (given["oversample"] or {}).values():
        check_whole_numbers({"oversample": count}, {"oversample": 1})
    own = [name for name in ("model", "encoder", "vectors") if given[name] is not None]
    if own and given["from_"] is not None:
        raise InputError(f"--from brings its own model. Leave out {flag(own[0])}.")
    return None if given["budget"] is None else parse_duration(given["budget"])


def _implied(given: Mapping[str, Any]) -> dict[str, Any]:
    phased = given["first"] or given["measure_difficulty"]
    order = "random" if given["temperature"] else "anti-curriculum" if phased else None
    return {"order": given["order"] or order, "first": several(given["first"])}


def _read(given: Mapping[str, Any], reading: ReadingOptions) -> QuestionSuite:
    how = reading.copy()
    suite = load_questions(
        given["suite"],
        only=several(how.pop("task", None)),
        reading=Reading.of(**how),
        **{name: given[name] for name in ("corpora", "dev", "test", "question", "limit", "scored")},
        seed=given["seed"],
    )
    for task in suite.tasks:
        progress.say(f"{task.name}: {task.describe()}")
        for warning in task.warnings:
            progress.warn(warning)
    for each in suite.skipped:
        progress.warn(f"{each.task} is left out: {each.reason}")
    return suite


def _invocation(given: Mapping[str, Any]) -> str:
    repeats = [f"{name}={count}" for name, count in (given["oversample"] or {}).items()]
    return runs.invocation(multitask, {**given, "oversample": repeats}, first="suite")
