"""What the commands that fit or train share, from settling a call to writing its run folder."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from regraft.core import progress, world
from regraft.core.errors import InputError, require_choice
from regraft.core.evolution import SearchResults
from regraft.core.files import atomic_folder
from regraft.core.multitask import MultitaskResults
from regraft.core.parallelism import Parallelism
from regraft.core.pretraining import PretrainingResults
from regraft.core.records import write_record
from regraft.core.runs import MODEL, REPORT, RESULTS, AnyResults, run_folder
from regraft.core.types import StrPath
from regraft.jobs.arguments import command_line
from regraft.tasks.splits import Splits
from regraft.tasks.suites import Suite
from regraft.tasks.summary import summarise
from regraft.tasks.task import Task
from regraft.text.batches import POOLINGS
from regraft.text.layouts import Layout

R = TypeVar("R", bound=AnyResults)

_FLAG_NAMES = {"from_": "from", "corpora": "data", "settings": "set"}


def parallelism(given: Mapping[str, Any]) -> Parallelism:
    """Refuses a split that the processes at hand cannot make."""
    asked = Parallelism.of(given)
    asked.replicas(world.size())
    return asked


def poolings_for(tasks: Sequence[Task], wanted: list[Any]) -> list[Any]:
    by_word = any(task.word_level or task.kind == "answer" or task.marks for task in tasks)
    known = [pooling for pooling in POOLINGS if pooling != "max" or not by_word]
    for pooling in wanted:
        require_choice("--pooling", pooling, known)
    return wanted


def pairing_for(suite: Suite, pairing: Any) -> Layout | None:
    if pairing is None:
        return suite.pairing
    tasks = suite.tasks
    require_choice("--pairing", pairing, ("joined", "apart"))
    if not any(task.paired for task in tasks):
        raise InputError("--pairing is for pairs of texts. Give --text twice to read a pair.")
    if not any(pairing in task.layouts for task in tasks):
        raise InputError(f"these texts cannot be encoded {pairing}. Leave out --pairing.")
    return cast(Layout, pairing)


def describe(task: Task, splits: Splits) -> list[str]:
    return [*summarise(task).describe(), splits.describe()]


def announce(task: Task, splits: Splits) -> list[str]:
    """Say how the data was understood, and give those lines."""
    description = describe(task, splits)
    for line in description:
        progress.say(line)
    for warning in task.warnings:
        progress.warn(warning)
    return description


def invocation(
    job: Callable[..., object], arguments: Mapping[str, Any], first: str | None = "data"
) -> str:
    """The command line for a call of `job`, less what was left at its default."""
    changed = {
        _FLAG_NAMES.get(name, name): arguments[name]
        for name, default in (inspect.unwrap(job).__kwdefaults__ or {}).items()
        if name not in ("out", "quiet")
        and not (isinstance(arguments[name], str | int | float) and arguments[name] == default)
    }
    options = arguments.get("reading", {}) | changed | {"seed": arguments["seed"]}
    return command_line(job.__name__, arguments[first] if first else None, options)


def write_run(out: StrPath | None, name: str, write: Callable[[Path], R]) -> tuple[Path, R]:
    """The first process has `write` fill a draft, which becomes the run folder."""

    def written() -> tuple[Path, R]:
        # Another run may have taken the usual name meanwhile.
        folder = run_folder(None, name) if out is None else Path(out).expanduser()
        with atomic_folder(folder) as draft, progress.step("writing the model and the report"):
            results = write(draft)
            _publish(draft, results)
        return folder, results

    world.meet()
    return world.on_first(written)


def _publish(draft: Path, results: AnyResults) -> None:
    from regraft.reporting.card import (
        write_card,
        write_multitask_card,
        write_pretraining_card,
        write_search_card,
    )
    from regraft.reporting.page import write_report

    write_record(draft / RESULTS, results)
    write_report(draft / REPORT, [results])
    if isinstance(results, PretrainingResults):
        write_pretraining_card(draft / MODEL, results)
    elif isinstance(results, SearchResults):
        write_search_card(draft / MODEL, results)
    elif isinstance(results, MultitaskResults):
        write_multitask_card(draft / MODEL, results)
    else:
        for task in results.tasks:
            if task.model.folder:
                write_card(draft / task.model.folder, results, task)
