"""A suite, or a lone table, as tasks that are questions. `multitask` and `evaluate` start here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from regraft.core.errors import InputError, about, suggestion
from regraft.core.multitask import Taught
from regraft.core.progress import step
from regraft.core.types import StrPath
from regraft.core.wording import counted
from regraft.data.sources import Data, several_sources
from regraft.data.table import quoted
from regraft.tasks import suites
from regraft.tasks.loading import no_cycle_collection
from regraft.tasks.questions.reading import Sources, read_question_task
from regraft.tasks.questions.sampling import sample
from regraft.tasks.questions.task import Questions, QuestionSuite, QuestionTask
from regraft.tasks.questions.templates import fields_of
from regraft.tasks.reading import INFERRED, Reading
from regraft.tasks.suite_file import Choice


def load_questions(
    data: Data,
    *,
    corpora: StrPath | None = None,
    only: Sequence[str] = (),
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = None,
    reading: Reading = INFERRED,
    question: str | None = None,
    words: Mapping[str, str] | None = None,
    taught: Sequence[Taught] = (),
    seed: int = 0,
    limit: int | None = None,
    scored: int | None = None,
    unseen: bool = False,
) -> QuestionSuite:
    """`limit` samples the training rows, and `scored` each held-out split.

    With `unseen`, the tasks have only their test splits, and a lone file is one as a whole. For
    a lone file, `words` reword its labels, and `question` may mean a task that was `taught`.
    """
    tests = several_sources(test)
    if suites.is_suite(data, corpora):
        flags = {"--dev": dev is not None, "--test": tests, "--question": question}
        flags["--label-map"] = words
        flags["a flag about reading"] = reading != INFERRED
        if clashing := next((name for name, given in flags.items() if given), None):
            raise InputError(
                f"a suite says how each of its tasks is read, so {clashing} does not apply. "
                "Leave it out, or give one task's files instead."
            )
        suite = _suite(suites.open_suite(cast(StrPath, data), corpora, only), unseen)
    elif corpora is not None:
        near = suggestion(data, suites.built_in_suites()) if isinstance(data, str) else ""
        raise InputError(f"--data is the folder of a suite's corpora, and DATA is no suite.{near}")
    else:
        if only[1:]:
            raise InputError("--task chooses among a suite's tasks, and DATA is no suite.")
        reading = replace(reading, task=only[0]) if only else reading
        sources = Sources([], None, [data, *tests]) if unseen else Sources([data], dev, tests)
        with no_cycle_collection():
            how = Choice(question=question, labels=dict(words or {}))
            task = read_question_task(sources, how, reading, None, taught)
        suite = QuestionSuite(name=task.name, tasks=[task], listed=[task.name])
    return replace(suite, tasks=[_sampled(each, limit, scored, seed) for each in suite.tasks])


def _suite(listing: suites.Listing, unseen: bool) -> QuestionSuite:
    found, skipped = suites.find_tasks(listing, tests_do=unseen)
    tasks: list[QuestionTask] = []
    with step(f"Reading {counted(len(found), 'task')}", len(found)) as advance:
        for entry, choice, paths in found:
            with about(f"task {entry.name}"), no_cycle_collection():
                task = read_question_task(Sources(*paths), choice, choice.reading(), entry.name)
            task = replace(
                task,
                hard=entry.hard,
                auxiliary=entry.auxiliary or (unseen and not choice.data),
                oversample=entry.oversample,
                corpus=suites.provenance(choice, listing.file),
                partial=suites.shortfalls(choice, listing.file),
                warnings=(*task.warnings, *_asked_alike(task, tasks)),
            )
            tasks.append(replace(task, train=None, dev=None) if unseen else task)
            advance(1, entry.name)
    listed = [entry.name for entry in listing.file.tasks]
    total = listing.file.total
    return QuestionSuite(
        name=listing.name, tasks=tasks, skipped=skipped, listed=listed, total=total
    )


def _asked_alike(task: QuestionTask, earlier: Sequence[QuestionTask]) -> list[str]:
    if not (task.train and task.question) or fields_of(task.question):
        return []
    return [
        f"{other.name} and {task.name} both ask {quoted(task.question)}, so only their contexts "
        "tell a model which is which. If they differ, give one a question of its own."
        for other in earlier
        if other.train and other.question == task.question
    ]


def _sampled(task: QuestionTask, limit: int | None, scored: int | None, seed: int) -> QuestionTask:
    cut = False

    def some(questions: Questions, most: int | None) -> Questions:
        nonlocal cut
        kept = sample(questions, most, seed) if most else questions
        cut |= len(kept) < len(questions)
        return kept

    task = replace(
        task,
        train=task.train and some(task.train, limit),
        dev=task.dev and some(task.dev, scored),
        tests={name: some(each, scored) for name, each in task.tests.items()},
    )
    return replace(task, partial=(*task.partial, "sample")) if cut else task
