"""One task of a suite, read from the files that were found for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from regraft.core.errors import InputError, require_choice
from regraft.data.reshaping import reshaped
from regraft.metrics.names import METRICS, OF_SETS
from regraft.tasks.loading import load_for_model, load_task
from regraft.tasks.opening import Opener
from regraft.tasks.reading import Schema
from regraft.tasks.suite_file import Choice, Diagnostic, Entry, Reads, as_list
from regraft.tasks.targets import labels_in
from regraft.tasks.task import Examples, Task

_Split = TypeVar("_Split")


class Paths(NamedTuple):
    data: tuple[Path, ...]
    dev: Path | None
    tests: tuple[Path, ...]


def load_entry(entry: Entry, choice: Choice, paths: Paths, opener: Opener) -> Task:
    task = load_task(
        paths.data[0],
        dev=paths.dev,
        test=paths.tests,
        reading=choice.reading(),
        opener=reshaping(opener, choice),
    )
    task = replace(task, tests=named_tests(choice, task.tests, joined_examples))
    for examples in task.tests.values() or [task.train]:
        _check_metrics(entry.metrics, task, examples)
    return replace(task, name=entry.name)


def reshaping(opener: Opener, reads: Reads) -> Opener:
    return lambda data, hints: reshaped(opener(data, hints), reads.columns, reads.trim)


def named_tests(
    choice: Choice, tests: dict[str, _Split], join: Callable[[Sequence[_Split]], _Split]
) -> dict[str, _Split]:
    """`tests` has a split for each of the files."""
    if not isinstance(choice.test, dict):
        return tests
    parts = iter(tests.values())
    return {name: join([next(parts) for _ in as_list(own)]) for name, own in choice.test.items()}


def joined_examples(parts: Sequence[Examples]) -> Examples:
    """Each line keeps the number that it has in its own file, and no set spans two files."""
    if not parts[1:]:
        return parts[0]
    each = [vars(part) for part in parts]
    lists: dict[str, Any] = {
        name: [value for part in each for value in part[name]]
        for name in each[0]
        if all(isinstance(part[name], list) for part in each)
    }
    slices = {
        name: [value for part in parts for value in part.slices.get(name, [""] * len(part))]
        for name in parts[0].slices
    }
    if "sets" in lists:
        lists["sets"] = [
            f"{at}/{name}" for at, part in enumerate(parts) for name in part.sets or ()
        ]
    source = " + ".join(part.source for part in parts)
    return Examples(source=source, unit=parts[0].unit, slices=slices, **lists)


def with_diagnostic(task: Task, diagnostic: Diagnostic, path: Path) -> Task:
    """It becomes one more of the task's tests, so every candidate answers it."""
    if not task.tests:
        raise InputError(f"the diagnostic set {diagnostic.name!r} needs test data beside it.")
    reading = replace(diagnostic.reading(), slices=tuple(diagnostic.phenomena))
    read = load_for_model(path, trained=schema_of_task(task), reading=reading)
    _check_metrics(diagnostic.metrics, task, read.train)
    tests, warnings = task.tests | {diagnostic.name: read.train}, task.warnings + read.warnings
    return replace(task, tests=tests, warnings=warnings)


def _check_metrics(metrics: Sequence[str], task: Task, examples: Examples) -> None:
    suited = [each for each in METRICS[task.kind] if each != "f1" or task.positive is not None]
    for metric in metrics:
        require_choice("metrics", metric, [*suited, *(OF_SETS if examples.sets else ())])


def schema_of_task(task: Task) -> Schema:
    return Schema(
        kind=task.kind,
        metric=task.metric,
        text=task.text,
        label=task.label,
        labels=tuple(sorted(labels_in(task.kind, task.train.targets))),
        positive=task.positive,
        word_rule=task.word_rule,
        derived=task.derived,
        asking=task.asking,
    )
