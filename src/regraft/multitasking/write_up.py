"""A finished session as the contents of its run folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from regraft.core import progress
from regraft.core.multitask import Grade, Method, MultitaskResults, Regimen, Subject
from regraft.core.results import Picks
from regraft.core.runs import PREDICTIONS, folder_names
from regraft.core.stamps import now, versions
from regraft.core.wording import listed
from regraft.multitasking import grading
from regraft.multitasking.exams import DEV, reported, splits_of
from regraft.multitasking.plan import TEMPERATURE
from regraft.multitasking.session import Session
from regraft.multitasking.turns import converged
from regraft.tasks.questions.task import QuestionSuite, QuestionTask

_SHORTFALLS = {
    "stand-in": "another corpus or split stands in for",
    "hidden": "dev data stands in for the hidden test labels of",
    "sample": "only a sample is used of",
}
_MANY_UNFINISHED = 0.1


def write_up(
    session: Session, suite: QuestionSuite, folder: Path, *, name: str, invocation: str
) -> MultitaskResults:
    session.save(folder)
    (folder / PREDICTIONS).mkdir()
    rows, picks, subjects = list[Grade](), dict[str, Picks](), list[Subject]()
    seed, names = session.running.options.seed, [task.name for task in session.tasks]
    for task, stem in zip(session.tasks, folder_names(names), strict=True):
        own = grading.grades(task, _examinees(session, task), folder, f"{PREDICTIONS}/{stem}", seed)
        rivals = [row for row in own if task.dev or row.method == "joint"]
        best = len(rows) + own.index(max(rivals, key=lambda row: row.dev))
        picks[task.name] = Picks(best=best, lean=best)
        subjects.append(_subject(session, task, own))
        rows += own
    targets = [each.name for each in subjects if each.role == "target"]
    intake, plan, course = session.intake, session.plan, session.course
    return MultitaskResults(
        command="multitask",
        invocation=invocation,
        created=now(),
        seed=seed,
        versions=versions(),
        device=str(intake.loading.device),
        threads=torch.get_num_threads(),
        name=name,
        suite=suite.name,
        family=intake.family,
        model=intake.title,
        pretrained=intake.source.origin() if intake.source else None,
        continues=intake.saved and str(intake.saved[0]),
        parameters=session.outcomes[-1].parameters,
        total_name=suite.total,
        partial=list(shortfalls(suite, session.tasks)),
        regimen=Regimen(
            order=plan.order,
            temperature=(plan.temperature or TEMPERATURE) if plan.order == "random" else None,
            first_steps=course.first_steps(len(session.order)),
            rate=course.rate,
            schedule=plan.schedule,
            precision=str(session.running.options.precision).removeprefix("torch."),
        ),
        arms=[each.arm for each in session.outcomes],
        tasks=subjects,
        skipped=list(suite.skipped),
        rows=rows,
        picks=picks,
        totals=grading.totals([row for row in rows if row.task in targets]),
        seconds=session.running.clock.seconds(),
    )


def shortfalls(suite: QuestionSuite, tasks: Sequence[QuestionTask]) -> Iterator[str]:
    """Each reason why the sum over these tasks is not the suite's own score."""
    if missing := [name for name in suite.listed if name not in {task.name for task in tasks}]:
        yield f"it leaves out {listed(missing, 12)}"
    for kind, words in _SHORTFALLS.items():
        if names := [task.name for task in tasks if kind in task.partial]:
            yield f"{words} {listed(names, 12)}"


def _examinees(session: Session, task: QuestionTask) -> dict[Method, grading.Examinee]:
    *others, joint = session.outcomes
    trained = {
        each.arm.method: grading.Examinee(session.intake.title, each.parameters, paper)
        for each in (joint, *others)
        if (paper := each.papers.get(task.name))
    }
    return {"trivial": grading.trivial_examinee(task), **trained}


def _subject(session: Session, task: QuestionTask, rows: Sequence[Grade]) -> Subject:
    course, paper = session.course, session.outcomes[-1].papers[task.name]
    place = next((at for at, each in enumerate(course.tasks) if each.name == task.name), None)
    singles = [each.arm for each in session.outcomes if each.arm.method == "single"]
    doubts = list(_doubts(session, task, rows))
    for doubt in doubts:
        progress.warn(doubt)
    sizes = {name: len(each) for name, each in splits_of(task).items()}
    return Subject(
        name=task.name,
        metric=task.metric,
        warnings=[*task.warnings, *course.warnings.get(task.name, ()), *doubts],
        description=[task.describe()],
        corpus=task.corpus,
        partial=list(task.partial),
        role="unseen" if place is None else "auxiliary" if task.auxiliary else "target",
        sizes={"train": len(task.train or ()), **sizes},
        reported=reported(task),
        batch_size=None if place is None else course.batch_sizes[place],
        steps=session.outcomes[-1].arm.turns.get(task.name, [0])[-1],
        first=place is not None and session.first[place],
        converged=next((converged(arm.curve) for arm in singles if arm.tasks == [task.name]), None),
        samples=grading.samples(task, paper),
    )


def _doubts(session: Session, task: QuestionTask, rows: Sequence[Grade]) -> Iterator[str]:
    if not task.dev:
        return
    trivial, joint = rows[:2]
    if joint.dev <= trivial.dev:
        yield f"at {task.name}, the model is no better than a trivial answer. It needs more steps."
    answers = session.outcomes[-1].papers[task.name].answers[DEV]
    if (share := sum(not each.finished for each in answers) / len(answers)) > _MANY_UNFINISHED:
        yield f"at {task.name}, {share:.0%} of its answers ran on to the limit without ending."
