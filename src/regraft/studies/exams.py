"""The tasks that a study judges on, read once and split once, so that every arm sits the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from regraft.core.errors import InputError, about, suggestion
from regraft.core.results import Skipped
from regraft.core.studies import MEAN, StudyTask
from regraft.core.types import StrPath
from regraft.data.naming import exists
from regraft.data.sources import Data
from regraft.studies import made_tasks
from regraft.studies.inputs import Inputs
from regraft.studies.study_file import StudyFile, Table
from regraft.studies.texts import text_of
from regraft.tasks.limiting import limited, with_fewer_to_learn
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.splits import ENOUGH_FOR_HOLDOUT, Corpus, Splits, divide, make_splits
from regraft.tasks.suite_file import suite_file_of
from regraft.tasks.suites import (
    MissingData,
    Suite,
    Terms,
    is_suite,
    listing_of,
    load_listed,
    load_suite,
)
from regraft.tasks.task import Task
from regraft.text.layouts import Layout

SMALL_SHARE = 0.2  # Of a small file, for dev and again for test.


class _Entry(BaseModel):
    """A study's own keys of a task. Any others are those of a suite's task."""

    model_config = ConfigDict(extra="allow", strict=True, defer_build=True)

    name: str
    suite: str | None = None
    made: Literal["next-sentence", "sentence-order", "language"] | None = None
    average: str | None = None
    only: Literal["probe", "tune"] | None = None


@dataclass(frozen=True, eq=False)
class Exam:
    task: Task
    """It has dev and test data of its own, so no job splits it again."""
    pairing: Layout | None = None
    average: str | None = None
    counts: bool = True
    """Towards the mean of all."""
    only: str | None = None

    @property
    def name(self) -> str:
        return self.task.name

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.task)

    @cached_property
    def splits(self) -> Splits:
        return make_splits(self.corpus, 0)

    def with_examples(self, count: int | str, seed: int) -> "Exam":
        """Each seed draws its own sample, and a larger one holds a smaller."""
        if not isinstance(count, int) or count >= len(self.task.train):
            return self
        return replace(self, task=with_fewer_to_learn(self.task, count, seed))

    def as_suite(self) -> Suite:
        terms = {self.name: Terms()}
        return Suite(name=self.name, tasks=[self.task], terms=terms, pairing=self.pairing)

    def identity(self) -> list[object]:
        task = self.task
        how = [task.kind, task.metric, task.positive, task.word_rule, task.marks, self.pairing]
        return [self.corpus.digest.hex(), list(self.splits.sizes().items()), *how]

    def record(self) -> StudyTask:
        task = self.task
        return StudyTask(
            name=task.name,
            kind=task.kind,
            metric=task.metric,
            warnings=list(task.warnings),
            source=task.corpus.title if task.corpus else task.train.source,
            stands_in_for=task.corpus.stands_in_for if task.corpus else None,
            sizes=self.splits.sizes(),
        )


class Own(NamedTuple):
    """What the user asks for in place of the file's tasks."""

    tasks: Sequence[Data]
    dev: Data | None
    test: Data | Sequence[Data] | None
    reading: Reading


class Syllabus:
    def __init__(
        self, file: StudyFile, path: Path, inputs: Inputs, corpora: StrPath | None, seed: int
    ) -> None:
        self._file, self._path, self._inputs = file, path, inputs
        self._corpora, self._seed = corpora, seed
        self._entries = [self._entry(number, each) for number, each in enumerate(file.tasks, 1)]
        self.declared = [entry.name for entry in self._entries]
        self.skipped: list[Skipped] = []
        self.limited: list[str] = []
        """The tasks that have more examples than are used."""

    def exams(self, own: Own) -> list[Exam]:
        """The user's files take the place of the study's tasks, but for those that are made."""
        picked = [each for each in own.tasks if isinstance(each, str) and each in self.declared]
        files = [each for each in own.tasks if not (isinstance(each, str) and each in picked)]
        entries = [
            entry
            for entry in self._entries
            if entry.name in picked or not own.tasks or (files and entry.made)
        ]
        found = [*self._own(files, own), *self._listed([e for e in entries if not e.made])]
        exams = list(map(self._settled, found))
        for entry in (entry for entry in entries if entry.made):
            try:
                made = self._made(entry, exams)  # That of languages is cut down already.
                exams.append(self._settled(made, whole=entry.made == made_tasks.LANGUAGE))
            except MissingData as error:
                self.skipped.append(Skipped(task=entry.name, reason=str(error)))
        if not exams:
            why = "".join(f" For {each.task}: {each.reason}" for each in self.skipped[:1])
            raise InputError(
                "there is no task to judge on. Give a labelled file with --task, or the folder "
                f"of the study's corpora with --data.{why}"
            )
        _refuse_repeats(exams)
        return exams

    def _entry(self, number: int, table: Table) -> _Entry:
        try:
            entry = _Entry.model_validate(table)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"the key tasks.{number}.{first['loc'][0]}: {first['msg'].lower()}."
            raise InputError(problem, file=self._path) from error
        wanted = {"data"} if entry.made in made_tasks.OF_SENTENCES else set()
        if (entry.suite or entry.made) and set(entry.model_extra or ()) != wanted:
            raise InputError(
                f"the task {entry.name!r} has {'made' if entry.made else 'suite'}, so it takes "
                f"{'data and ' * len(wanted)}no other key but average and only.",
                file=self._path,
            )
        return entry

    def _own(self, files: Sequence[Data], own: Own) -> Iterator[Exam]:
        plain = [each for each in files if not is_suite(each, self._corpora)]
        if (own.dev is not None or own.test) and len(plain) != 1:
            raise InputError("--dev and --test go with one labelled file, given as --task.")
        if own.reading != Reading() and not plain:
            raise InputError("the flags for reading go with a labelled file, given as --task.")
        for each in files:
            if isinstance(each, str | PathLike) and is_suite(each, self._corpora):
                suite = load_suite(each, corpora=self._corpora)
                self.skipped += suite.skipped
                yield from _exams_of(suite)
            elif isinstance(each, str) and not exists(each) and not set(each) & set("./\\"):
                raise InputError(
                    f"--task {each!r} is neither a file nor one of the study's tasks: "
                    f"{', '.join(self.declared) or 'it has none'}.{suggestion(each, self.declared)}"
                )
            else:
                yield Exam(load_task(each, dev=own.dev, test=own.test, reading=own.reading))

    def _listed(self, entries: Sequence[_Entry]) -> list[Exam]:
        by_suite: dict[str | None, list[_Entry]] = defaultdict(list)
        for entry in entries:
            by_suite[entry.suite].append(entry)
        found: dict[str, Exam] = {}
        for name, own in by_suite.items():
            try:
                suite = self._suite(name, own)
            except MissingData as error:
                self.skipped += error.skipped
                continue
            self.skipped += [each for each in suite.skipped if each.task in self.declared]
            found |= {exam.name: exam for exam in _exams_of(suite)}
        return [
            replace(found[entry.name], average=entry.average, only=entry.only)
            for entry in entries
            if entry.name in found
        ]

    def _suite(self, name: str | None, entries: Sequence[_Entry]) -> Suite:
        if name is not None:
            with about(f"the suite {name}"):
                names, path = [entry.name for entry in entries], str(self._inputs.if_file(name))
                return load_suite(path, corpora=self._corpora, only=names)
        tasks = [{"name": entry.name, **(entry.model_extra or {})} for entry in entries]
        file = suite_file_of({"tasks": tasks, "folders": self._file.folders}, self._path)
        return load_listed(listing_of(file, self._path, self._corpora))

    def _made(self, entry: _Entry, others: Sequence[Exam]) -> Exam:
        if entry.made == made_tasks.LANGUAGE:
            task = made_tasks.language_task([exam.task for exam in others])
        else:
            paths = self._inputs.paths((entry.model_extra or {})["data"])
            # Read as it is for pretraining, so that the very same part is held out.
            how = dict(self._file.pretrain or {})
            how |= {name: self._inputs.paths(how[name]) for name in ("dev", "test") if name in how}
            task = made_tasks.sentence_task(str(entry.made), text_of(paths, how))
        return Exam(replace(task, name=entry.name), "joined", entry.average, False, entry.only)

    def _settled(self, exam: Exam, *, whole: bool = False) -> Exam:
        with about(f"task {exam.name}"):
            if exam.task.metric == "recall@100":
                raise InputError("a run keeps 10 documents a query. Give another metric.")
            task = _with_splits(exam.task, self._seed)
        if self._file.limit and not whole:
            whole_task, task = task, limited(task, self._file.limit, self._seed)
            if task is not whole_task:
                self.limited.append(exam.name)
        corpus = task.corpus and task.corpus.model_copy(update={"published": []})
        return replace(exam, task=replace(task, corpus=corpus))


def _exams_of(suite: Suite) -> Iterator[Exam]:
    for task in suite.tasks:
        terms = suite.terms[task.name]
        tests = {name: each for name, each in task.tests.items() if name not in terms.diagnostics}
        yield Exam(replace(task, tests=tests), suite.pairing, terms.average)


def _with_splits(task: Task, seed: int) -> Task:
    """Never folds: an effect needs examples that chose nothing, and the same under every seed."""
    if task.dev and task.tests:
        return task
    corpus, missing = Corpus(task), (task.dev is None) + (not task.tests)
    if len(task.train) < ENOUGH_FOR_HOLDOUT:
        parts = divide(corpus, [1 - SMALL_SHARE * missing, *[SMALL_SHARE] * missing], seed)
    else:
        splits = make_splits(corpus, seed)
        parts = [splits.train, *[splits.dev] * (task.dev is None), splits.judged][: 1 + missing]
    train, *held = (task.train.subset(part.tolist()) for part in parts)
    dev = task.dev or held.pop(0)
    return replace(task, train=train, dev=dev, tests=task.tests or {"test": held[0]})


def _refuse_repeats(exams: Sequence[Exam]) -> None:
    averages = dict.fromkeys(exam.average for exam in exams if exam.average)
    names = [*(exam.name for exam in exams), *averages, MEAN]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"{repeated[0]!r} names two of the tasks and their means. Rename one, as the key name "
            "of a suite's task does."
        )
