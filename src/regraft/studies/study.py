"""`regraft study`: vary some factors, hold the rest, and say what each one does."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.runs import Study
from regraft.core.stamps import now, versions
from regraft.core.studies import StudyCost, StudyResults
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.core.wording import counted, listed
from regraft.data.sources import Data, several_sources
from regraft.encoders.sources import absolute
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration, several
from regraft.reporting.names import short_names
from regraft.studies.calls import Caller
from regraft.studies.checks import check_settings, leaks
from regraft.studies.design import Design
from regraft.studies.exams import Own, Syllabus
from regraft.studies.inputs import GivenInputs, Inputs, spelled_inputs
from regraft.studies.store import MARKER, opened, study_folder
from regraft.studies.study_file import BUILT_IN, StudyFile, find_study, read_study
from regraft.tasks.limiting import LOWEST_LIMIT
from regraft.tasks.reading import Reading, ReadingOptions

if TYPE_CHECKING:
    from regraft.studies.running import Done
    from regraft.studies.schedule import Schedule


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
    runs.check_shared(tolerance=tolerance or 0, seed=seed, window=None)
    runs.check_whole_numbers(given, {"seeds": 1, "steps": 1, "limit": 0})
    file = _file(path := find_study(study), given)
    name, roots = file.name or path.stem, _roots(file, path, corpora)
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
            shared |= _compared(schedule, done, file, warnings)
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


def _file(path: Path, given: Mapping[str, Any]) -> StudyFile:
    """With the flags laid over it."""
    changes = dict(given["settings"] or {})
    changes |= {
        x: given[x] for x in ("seeds", "limit", "budget", "tolerance") if given[x] is not None
    }
    # A path that is given here is not one beside the file.
    encoders = {str(each): absolute(str(each)) or str(each) for each in several(given["encoder"])}
    if len(encoders) == 1:
        changes |= {"encoder": next(iter(encoders.values())), "factors.encoder": None}
    elif encoders:
        titles = short_names(encoders)
        changes["factors.encoder"] = {titles[x]: {"encoder": encoders[x]} for x in encoders}
    file = read_study(path, changes)
    setups = [file, *(level for levels in file.factors.values() for level in levels.values())]
    pretrains = any(each.pretrain is not None for each in setups)
    if given["steps"] and not (pretrains or any(each.tune is not None for each in setups)):
        raise InputError("--steps is for pretraining or tuning, and this study only probes.")
    if given["steps"]:
        file = read_study(
            path, changes | {f"{'pretrain' if pretrains else 'tune'}.steps": given["steps"]}
        )
    elif given["budget"] and not {"pretrain.steps", "pretrain.epochs"} & changes.keys():
        file = read_study(path, changes | {"pretrain.steps": None, "pretrain.epochs": None})
    if 0 < file.limit < LOWEST_LIMIT:
        raise InputError(f"--limit is 0 for all, or {LOWEST_LIMIT} or more, not {file.limit}.")
    return file


def _roots(file: StudyFile, path: Path, corpora: StrPath | None) -> list[Path]:
    roots = [] if corpora is None else [Path(corpora).expanduser()]
    if roots and not roots[0].is_dir():
        raise InputError("is not a folder. --data names the one with the corpora.", file=corpora)
    roots += [path.parent] * (path.parent != BUILT_IN) + [Path()]
    return [*roots, *(root / folder for root in roots for folder in file.folders)]


def _compared(
    schedule: "Schedule", done: Sequence["Done"], file: StudyFile, warnings: Sequence[str]
) -> dict[str, Any]:
    import torch

    from regraft.encoders.devices import choose_device
    from regraft.studies.effects import Scoresheet
    from regraft.studies.write_up import WriteUp

    sheet = Scoresheet(schedule.design, schedule.exams, done)
    write_up = WriteUp(schedule, done, sheet)
    rows, picks = write_up.rows(file.tolerance)
    return {
        "command": "study",
        "created": now(),
        "versions": versions(),
        "device": str(choose_device(schedule.caller.device)),
        "threads": torch.get_num_threads(),
        "published": " ".join(file.published.split()),
        "tolerance": file.tolerance,
        "factors": schedule.design.factors,
        "arms": write_up.arms(),
        "measures": sheet.measures,
        "rows": rows,
        "picks": picks,
        "scores": sheet.scores(),
        "effects": sheet.effects(file.tolerance),
        "sharing": list(write_up.sharing()) if file.subwords else [],
        "warnings": [*warnings, *write_up.doubts()],
        "failures": schedule.mishaps.records(),
    }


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
