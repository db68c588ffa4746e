"""Runs that follow from an earlier one: its winner on new data, or its data tuned."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError
from regraft.core.race import Runner
from regraft.core.results import Row
from regraft.core.runs import RESULTS, Run, open_labelled_run
from regraft.core.types import FROZEN, OWN_HEAD, PROBES, StrPath
from regraft.encoders.sources import absolute
from regraft.runtime.manifest import MANIFEST
from regraft.tasks.splits import Splits
from regraft.tasks.stored import DATA, read_task
from regraft.tasks.task import Task

MOST_ENCODERS = 2
_CARRIED = ("prefix", "window", "project", "max_latency", "max_size")
_CARRIED_READING = ("slice", "group", "time")


def carried(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a call that its results do not otherwise show, and a sequel needs."""
    options = {name: arguments.get(name) for name in _CARRIED}
    for name in _CARRIED_READING:
        value = arguments["reading"].get(name)
        options[name] = value if isinstance(value, str | int | None) else list(value)
    return {name: value for name, value in options.items() if value is not None}


def like_winner(like: StrPath, arguments: Mapping[str, Any]) -> tuple[Row, dict[str, Any]]:
    """An earlier run's saved row, and `arguments` with its settings in place of each None."""
    run = _of_one_task(open_labelled_run(like))
    row, task, options = run.saved, run.results.tasks[0], run.results.options
    if row.baseline:
        raise InputError(
            f"its model is the {row.encoder} baseline, which has no settings to repeat. Run "
            "`regraft probe` on the new data, which fits the baselines too.",
            file=like,
        )
    is_probe = row.method in PROBES and task.kind != "tree"
    settings = {
        "encoder": encoder_of(run, row.encoder),
        "layers": row.training.settings.layers if row.training and not is_probe else row.layer,
        "pooling": pooling_of(row),
        "pairing": row.pairing,
        **{name: options.get(name) for name in _CARRIED},
    }
    reading = {
        "text": task.text,
        "label": task.label,
        "option": task.asking.options or None,
        "mark": [name for mark in task.asking.marks for name in mark.columns] or None,
        "kind": task.kind,
        "metric": task.metric,
        "positive": task.positive if task.metric == "f1" or task.kind == "similarity" else None,
        **{name: options.get(name) for name in _CARRIED_READING},
    }
    if task.kind == "retrieval":  # BEIR's layout has no columns to name.
        reading = {"kind": task.kind, "metric": task.metric}
    if task.derived:
        reading = {"task": task.derived, "metric": task.metric}
    return row, filled(arguments, settings) | {"reading": filled(arguments["reading"], reading)}


def pooling_of(row: Row | Runner) -> str | None:
    """As `--pooling` would ask for it."""
    return None if row.pooling == OWN_HEAD else row.pooling


def encoder_of(run: Run, name: str) -> str:
    """Its name as it was given, unless that is a path which leads elsewhere from here."""
    path = next((each.path for each in run.results.encoders if each.name == name), None)
    return name if path in (None, absolute(name)) else str(path)


def encoders_tried(run: Run) -> list[str]:
    """With those that a race or its limits left out."""
    reaches = run.results.limits.encoders if run.results.limits else []
    names = [*(each.name for each in run.results.encoders), *(each.encoder for each in reaches)]
    return [encoder_of(run, name) for name in dict.fromkeys(names)]


def filled(given: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    return {**given, **{name: value for name, value in others.items() if given.get(name) is None}}


def run_in(data: object) -> Run | None:
    """The run, if `data` names one."""
    if isinstance(data, str | PathLike) and (Path(data).expanduser() / RESULTS).is_file():
        return _of_one_task(open_labelled_run(data))
    if isinstance(data, str | PathLike) and (Path(data).expanduser() / MANIFEST).is_file():
        raise InputError(
            "is a model. Give the run folder that holds it, or labelled data and --from.", file=data
        )
    return None


def _of_one_task(run: Run) -> Run:
    if run.results.command == "distil":
        raise InputError(
            "is a run of `regraft distil`, which no other can follow from. Give the data itself, "
            "and this run as an encoder, with -e.",
            file=run.folder,
        )
    if run.results.suite:
        raise InputError(
            "is a suite's run, and another can follow only from that of a single task.",
            file=run.folder,
        )
    return run


def data_of(run: Run) -> tuple[Task, Splits]:
    if not (run.folder / DATA).exists():
        raise InputError(
            "holds no texts, as after --no-examples. Give `regraft tune` the data itself: the "
            f"same flags and --seed {run.results.seed} make the same splits.",
            file=run.folder,
        )
    return read_task(run.folder)


def best_probes(rows: list[Row]) -> list[Row]:
    """Each encoder's, the best first."""
    probes = sorted((row for row in rows if row.method in FROZEN), key=lambda row: -row.dev)
    return [row for row in probes if row is next(r for r in probes if r.encoder == row.encoder)]


def leading_probes(rows: list[Row], *, tested: bool) -> list[Row]:
    """Those of the encoders to take forward.

    With no test data there is no trial, so the second costs a whole tuning and must be in reach.
    """
    tops = best_probes(rows)[:MOST_ENCODERS]
    return [row for row in tops if tested or row is tops[0] or row.standing != "worse"]


def leaders_of(run: Run, *, tested: bool) -> list[Row | Runner]:
    """After a race that one encoder won, the second is the one that lasted longest."""
    leaders = leading_probes(run.rows, tested=tested)
    judged = {row.encoder for row in run.rows} | {each.encoder for each in run.results.failures}
    race = run.results.tasks[0].race
    runners = race.runners if race and leaders and tested else []
    others = [each for each in runners if each.scores and each.encoder not in judged]
    others.sort(key=lambda each: (-len(each.scores), -each.scores[-1]))
    return list[Row | Runner]([*leaders, *others])[:MOST_ENCODERS]
