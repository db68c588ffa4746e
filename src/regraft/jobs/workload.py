"""The tasks of a run: one file's, several of one treebank's, or a suite's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, cast

from regraft.core import progress
from regraft.core.errors import InputError, suggestion
from regraft.core.scoreboard import Shortfall
from regraft.core.types import StrPath
from regraft.core.wording import conjoined, counted
from regraft.data.sources import Data, several_sources, stem_of
from regraft.jobs import runs
from regraft.jobs.arguments import several
from regraft.jobs.checks import check_whole_numbers
from regraft.jobs.submission import Unlabelled, read_hidden
from regraft.tasks.limiting import LOWEST_LIMIT, limited
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.splits import Corpus, Splits, make_splits
from regraft.tasks.suites import Suite, Terms, built_in_suites, is_suite, load_suite
from regraft.tasks.task import Task


class Prepared(NamedTuple):
    corpus: Corpus
    splits: Splits
    description: list[str]


@dataclass(frozen=True)
class Workload:
    suite: Suite
    """A single task makes a suite of one."""
    is_suite: bool = True
    limit: int | None = None
    hidden: Mapping[str, Sequence[Unlabelled]] = field(default_factory=dict)
    """By task, what is to be labelled for a leaderboard."""

    @classmethod
    def of(cls, name: str, tasks: Sequence[Task]) -> Self:
        terms = {task.name: Terms() for task in tasks}
        return cls(Suite(name=name, tasks=tasks, terms=terms), is_suite=len(tasks) > 1)

    def limited(self, limit: int, seed: int) -> Self:
        """No published figure is for a sample, and none of its tasks is worth many folds."""
        tasks, terms = [], dict(self.suite.terms)
        for whole in self.suite.tasks:
            task, own = limited(whole, limit, seed), terms[whole.name]
            if task is not whole:
                terms[task.name] = replace(own, partial=(*own.partial, "sample"), folds=None)
                corpus = task.corpus and task.corpus.model_copy(update={"published": []})
                task = replace(task, corpus=corpus)
            tasks.append(task)
        return replace(self, suite=replace(self.suite, tasks=tasks, terms=terms), limit=limit)

    def prepare(self, seed: int) -> list[Prepared]:
        """Split each task, and say how it was understood. Of a suite's, the report says more."""
        prepared = []
        for task in self.suite.tasks:
            splits = make_splits(corpus := Corpus(task), seed, self.suite.terms[task.name].folds)
            describe = runs.describe if self.is_suite else runs.announce
            prepared.append(Prepared(corpus, splits, describe(task, splits)))
            if self.is_suite:
                source = task.corpus.title if task.corpus else task.train.source
                noticed = f"; {counted(len(task.warnings), 'warning')}" if task.warnings else ""
                progress.say(f"{task.name}: {source}; {splits.describe()}{noticed}")
        if self.suite.skipped:
            names = ", ".join(each.task for each in self.suite.skipped)
            progress.warn(f"no corpus, so skipped: {names}. The report says where to get one.")
        return prepared

    def shortfalls(self) -> list[str]:
        """Each reason why these tasks do not give the suite's own score."""
        suite = self.suite

        def having(shortfall: Shortfall) -> str:
            names = [
                each.name for each in suite.tasks if shortfall in suite.terms[each.name].partial
            ]
            return (
                f"all {len(names)} tasks"
                if len(names) == len(suite.tasks) > 2
                else conjoined(names)
            )

        absent = [name for name in suite.listed if name not in suite.terms]
        reasons = {
            f"Of its {len(suite.listed)} tasks, this run lacks {conjoined(absent)}.": absent,
            "The test labels are hidden, so the official dev sets are scored instead. No choice "
            "was made on them.": having("hidden"),
            f"Other corpora or splits stand in for {having('stand-in')}.": having("stand-in"),
            f"--limit took a sample of {self.limit or 0:,} examples a split from "
            f"{having('sample')}.": having("sample"),
        }
        return [reason for reason, applies in reasons.items() if applies]


def load_workload(data: Data, given: Mapping[str, Any]) -> Workload:
    """`given` has the arguments of `probe` or `tune`."""
    check_whole_numbers(given, {"limit": LOWEST_LIMIT})
    named = is_suite(data, given["corpora"])
    workload = _suite(cast(StrPath, data), given) if named else _files(data, given)
    if not workload.is_suite:
        refuse_suite_flags(given)
    if given["submit"]:
        workload = replace(workload, hidden=read_hidden(workload.suite))
    return workload.limited(given["limit"], given["seed"]) if given["limit"] else workload


def refuse_suite_flags(given: Mapping[str, Any]) -> None:
    for name in ("limit", "submit"):
        if given[name]:
            raise InputError(f"--{name} is for a suite, and DATA is a single task. Leave it out.")


def _suite(data: StrPath, given: Mapping[str, Any]) -> Workload:
    reading = given["reading"]
    clashing = [name for name, value in reading.items() if value is not None and name != "task"]
    clashing += ["dev"] * (given["dev"] is not None)
    clashing += ["test"] * bool(several_sources(given["test"]))
    if clashing:
        raise InputError(
            f"a suite says how each of its tasks is read, so --{clashing[0]} does not apply. "
            "Leave it out, or give one task's files instead."
        )
    return Workload(load_suite(data, corpora=given["corpora"], only=several(reading.get("task"))))


def _files(data: Data, given: Mapping[str, Any]) -> Workload:
    if given["corpora"] is not None:
        near = suggestion(data, built_in_suites()) if isinstance(data, str) else ""
        raise InputError(f"--data is the folder of a suite's corpora, and DATA is no suite.{near}")
    only = several(given["reading"].get("task"))
    readings = [Reading.of(**{**given["reading"], "task": name}) for name in only or [None]]
    tasks = [load_task(data, dev=given["dev"], test=given["test"], reading=x) for x in readings]
    if len(tasks) == 1:
        return Workload.of(tasks[0].name, tasks)
    named = [replace(task, name=name) for task, name in zip(tasks, only, strict=True)]
    return Workload.of(stem_of(data), named)
