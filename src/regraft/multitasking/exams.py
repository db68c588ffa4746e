"""A pupil's answers to the held-out questions of its tasks."""

from collections.abc import Sequence

from regraft.core import progress
from regraft.core.questions import Answer
from regraft.core.records import Record
from regraft.core.timing import median_latencies
from regraft.multitasking.pupil import Pupil
from regraft.tasks.questions.task import Questions, QuestionTask

DEV = "dev"
_REQUESTS, _SECONDS_TO_TIME = 5, 0.3


class Paper(Record):
    """On one task."""

    answers: dict[str, list[Answer]]
    """By split."""
    among_choices: list[Answer] | None = None
    """For the split that is reported, if the task is unseen and has choices."""
    latency_ms: float = 0


def splits_of(task: QuestionTask) -> dict[str, Questions]:
    tests = {f"test {name}" if name == DEV else name: each for name, each in task.tests.items()}
    return ({DEV: task.dev} if task.dev else {}) | tests


def reported(task: QuestionTask) -> str:
    """The split that gives a row's `test`."""
    return next((name for name in splits_of(task) if name != DEV), DEV)


def examine(pupil: Pupil, tasks: Sequence[QuestionTask]) -> dict[str, Paper]:
    papers = {}
    total = sum(len(each) for task in tasks for each in splits_of(task).values())
    with progress.step("answering held-out questions", total) as advance:
        for task in tasks:
            answers = {}
            for name, questions in splits_of(task).items():
                answers[name] = pupil.sit(task, questions).answers
                advance(len(questions), task.name)
            among = None if task.train else among_choices(pupil, task)
            papers[task.name] = Paper(answers=answers, among_choices=among)
    return papers


def among_choices(pupil: Pupil, task: QuestionTask) -> list[Answer] | None:
    """For the split that is reported, if the pupil could have answered otherwise."""
    rows = splits_of(task)[reported(task)].rows
    closed = pupil.writes and all(each.choices for each in rows)
    return pupil.ask(rows, pupil.asked_for(task)) if closed else None


def latency_ms(pupil: Pupil, task: QuestionTask) -> float:
    """The median time to answer one question of middling length on the CPU, where it leaves it."""
    pupil.model.cpu()
    rows = sorted(splits_of(task)[reported(task)].rows, key=lambda each: len(each.context))
    requests = ([row._replace(choices=())] for row in rows[len(rows) // 2 :][:_REQUESTS])
    asked_for = pupil.asked_for(task)
    return median_latencies([lambda one: pupil.ask(one, asked_for)], requests, _SECONDS_TO_TIME)[0]
