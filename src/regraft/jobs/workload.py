"""The tasks of a probe run: one file's, several of one treebank's, or a suite's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from regraft.core import progress
from regraft.core.errors import InputError, suggestion
from regraft.core.results import Skipped
from regraft.core.types import StrPath
from regraft.data.sources import Data, several_sources, stem_of
from regraft.data.table import counted
from regraft.jobs import runs
from regraft.jobs.arguments import several
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.splits import Corpus, Splits, make_splits
from regraft.tasks.suites import built_in_suites, is_suite, load_suite
from regraft.tasks.task import Task


class Prepared(NamedTuple):
    corpus: Corpus
    splits: Splits
    description: list[str]


@dataclass(frozen=True, kw_only=True)
class Workload:
    name: str
    tasks: Sequence[Task]
    is_suite: bool = True
    skipped: Sequence[Skipped] = ()

    def prepare(self, seed: int) -> list[Prepared]:
        """Split each task, and say how it was understood. Of a suite's, the report says more."""
        prepared = []
        for task in self.tasks:
            splits = make_splits(corpus := Corpus(task), seed)
            describe = runs.describe if self.is_suite else runs.announce
            prepared.append(Prepared(corpus, splits, describe(task, splits)))
            if self.is_suite:
                source = task.corpus.title if task.corpus else task.train.source
                noticed = f"; {counted(len(task.warnings), 'warning')}" if task.warnings else ""
                progress.say(f"{task.name}: {source}; {splits.describe()}{noticed}")
        if self.skipped:
            names = ", ".join(each.task for each in self.skipped)
            progress.warn(f"no corpus, so skipped: {names}. The report says where to get one.")
        return prepared


def load_workload(
    data: Data,
    corpora: StrPath | None,
    dev: Data | None,
    test: Data | Sequence[Data] | None,
    reading: Mapping[str, Any],
) -> Workload:
    only = several(reading.get("task"))
    if is_suite(data):
        clashing = [name for name, value in reading.items() if value is not None and name != "task"]
        clashing += ["dev"] * (dev is not None) + ["test"] * bool(several_sources(test))
        if clashing:
            raise InputError(
                f"a suite says how each of its tasks is read, so --{clashing[0]} does not apply. "
                "Leave it out, or give one task's files instead."
            )
        suite = load_suite(cast(StrPath, data), corpora=corpora, only=only)
        return Workload(name=suite.name, tasks=suite.tasks, skipped=suite.skipped)
    if corpora is not None:
        near = suggestion(data, built_in_suites()) if isinstance(data, str) else ""
        raise InputError(f"--data is the folder of a suite's corpora, and DATA is no suite.{near}")
    tasks = [
        load_task(data, dev=dev, test=test, reading=Reading.of(**{**reading, "task": name}))
        for name in only or [None]
    ]
    if len(tasks) == 1:
        return Workload(name=tasks[0].name, tasks=tasks, is_suite=False)
    named = [replace(task, name=name) for task, name in zip(tasks, only, strict=True)]
    return Workload(name=stem_of(data), tasks=named)
