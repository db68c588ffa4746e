"""`regraft study`: vary some factors, hold the rest, and say what each one does."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.runs import Study
from regraft.core.studies import StudyCost, StudyResults
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.core.wording import counted, listed
from regraft.data.sources import Data, several_sources
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration, several
from regraft.jobs.checks import check_shared, check_whole_numbers
from regraft.studies.calls import Caller
from regraft.studies.checks import check_settings, leaks
from regraft.studies.design import Design
from regraft.studies.exams import Own, Syllabus
from regraft.studies.flags import roots_of, with_flags
from regraft.studies.inputs import GivenInputs, Inputs, spelled_inputs
from regraft.studies.store import MARKER, opened, study_folder
from regraft.studies.study_file import BUILT_IN, find_study
from regraft.tasks.reading import Reading, ReadingOptions


def study(
    study: StrPath,
    *,
    corpora: StrPath | None = None,
    input: GivenInputs = None,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    limit: int | None = None,
    encoder: StrPath | Sequence[StrPath] | None = None,
    only: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    budget: str | float | None = None,
    tolerance: float | None = None,
    dry_run: bool = False,
    out: StrPath | None = None,
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Study | StudyCost:
    """Run every arm of `study`, a name or a TOML file, that is not finished; write one report.

    With `dry_run`, give only what that would cost. `task` is one or several of the study's tasks
    by name, labelled files, tables in memory, or suites. `corpora` is `--data`, `settings` is
    `--set`, and every other argument is the flag of that name in `regraft study --help`.
    """
    given, clock = dict(locals()), Stopwatch("read", "plan", "run", "compare")
    check_shared(given)
    check_whole_numbers(given, {"seeds": 1, "steps": 1, "limit": 0})
    file = with_flags(path := find_study(study), given)
    name, roots = file.name or path.stem, roots_of(file, path, corpora)
    seconds = None if file.budget is None else parse_duration(file.budget)
    inputs = Inputs(file, roots, input)
    syllabus = Syllabus(file, path, inputs, corpora, seed)
    folder, numbers = study_folder(out, name), list(range(seed, seed + file.seeds))
    with progress.showing(not quiet), ExitStack() as stack:
        with clock("read"), _laid_at(path):
            design = Design.of(file, several(only))
        with clock("read"):
            columns = Reading.of(**reading | {"task": None})
            exams = syllabus.exams(Own(several_sources(reading.get("task")), dev, test, columns))
        with clock("plan"), progress.step("starting"), _laid_at(path):
            for arm in design.arms:
                check_settings(arm, [*syllabus.declared, *(exam.name for exam in exams)])

            from regraft.studies.costs import Estimator
            from regraft.studies.running import Runner
            from regraft.studies.schedule import Schedule
            from regraft.studies.write_up import compared

        sizes = (counted(len(design.arms), "arm"), counted(file.seeds, "seed"))
        progress.say(f"{name}: {' under '.join(sizes)}, judged on {counted(len(exams), 'task')}.")
        if syllabus.limited:
            progress.say(
                f"Each split of {listed(syllabus.limited)} is cut to {file.limit:,} examples. "
                "--limit 0 takes all."
            )
        for each in syllabus.skipped:
            progress.warn(f"{each.task} is skipped. {each.reason}")
        if dry_run and not (folder / MARKER).is_file():  # It leaves nothing behind.
            folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        store = stack.enter_context(opened(folder, name))
        schedule = Schedule(design, exams, inputs, store, Caller(device, allow_pickle, quiet))
        with clock("plan"):
            entrants = schedule.entrants(numbers, seconds, timed=dry_run)
        for warning in (warnings := leaks(schedule.courses, exams)):
            progress.warn(warning)
        shared: dict[str, Any] = {
            "name": name,
            "question": file.question,
            "seeds": numbers,
            "equal": design.equal,
            "tasks": [exam.record() for exam in exams],
            "skipped": syllabus.skipped,
            "limit": file.limit if syllabus.limited else None,
            "inputs": inputs.used,
            "warnings": warnings,
        }
        if dry_run:
            costs = Estimator(schedule).costs(entrants)
            failures = schedule.mishaps.records()
            return StudyCost(**shared, file=str(path), arms=costs, failures=failures)
        with clock("run"):
            done = Runner(schedule, entrants, seed).run()
        with clock("compare"), progress.step("comparing the arms"):
            shared |= compared(schedule, done, file, warnings)
        results = StudyResults(
            **shared, invocation=_invocation(given), seed=seed, seconds=clock.seconds()
        )
        store.publish(results)
    return Study(folder, results)


_JOB = study
"""Inside it, its own name is that of an argument."""


@contextmanager
def _laid_at(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error), file=path.stem if path.parent == BUILT_IN else path) from None


def _invocation(given: Mapping[str, Any]) -> str:
    tasks = several_sources(given["reading"].get("task"))
    spelled = {
        "input": spelled_inputs(given["input"]),
        "settings": [
            f"{key}={_as_toml(value)}" for key, value in (given["settings"] or {}).items()
        ],
        "reading": given["reading"]
        | {"task": [each if isinstance(each, str | PathLike) else "DATA" for each in tasks]},
    }
    return runs.invocation(_JOB, {**given, **spelled}, first="study")


def _as_toml(value: object) -> str:
    """As `--set` reads it."""
    if value is None:
        return "None"
    return json.dumps(value, separators=(", ", " = "), ensure_ascii=False, default=str)
