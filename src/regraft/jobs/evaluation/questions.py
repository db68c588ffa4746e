"""`regraft evaluate` for a multitask model, on one task or a suite, seen in training or not."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.multitask import Taught, taught_to
from regraft.core.questions import Answer
from regraft.core.results import rounded
from regraft.core.sharing import dealt
from regraft.core.types import StrPath
from regraft.core.wording import counted, listed
from regraft.data.sources import Data
from regraft.data.table import quoted
from regraft.jobs.arguments import several
from regraft.jobs.checks import check_whole_numbers
from regraft.jobs.evaluation.result import Against, Evaluation
from regraft.jobs.label_matching import LabelMap, label_pairs
from regraft.metrics.bootstrap import interval_of_sum
from regraft.metrics.names import AMONG_CHOICES
from regraft.metrics.written import folded
from regraft.tasks.questions.loading import load_questions
from regraft.tasks.questions.seen import count_seen
from regraft.tasks.questions.task import Questions, QuestionSuite, QuestionTask
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.suites import is_suite

if TYPE_CHECKING:
    from regraft.multitasking.pupil import Pupil

SUM = "sum"


class Posing(NamedTuple):
    question: str | None
    label_map: LabelMap | None
    corpora: StrPath | None
    limit: int | None


def evaluate_questions(
    models: Sequence[StrPath],
    data: Data,
    posing: Posing,
    reading: ReadingOptions,
    *,
    tolerance: float,
    seed: int,
    device: str | None,
    allow_pickle: bool,
) -> Evaluation:
    """A second model is compared with the first. For a suite, the score is the targets' sum."""
    if isinstance(data, list) and data and isinstance(data[0], str | PathLike):
        raise InputError("questions come from one file or suite.")
    check_whole_numbers({"limit": posing.limit}, {"limit": 1})
    how, taught = reading.copy(), taught_to(models[0])
    suite = load_questions(
        data,
        corpora=posing.corpora,
        only=several(how.pop("task", None)),
        reading=Reading.of(**how),
        question=posing.question,
        words={label: word for word, label in label_pairs(posing.label_map)},
        taught=taught,
        seed=seed,
        scored=posing.limit,
        unseen=True,
    )
    with progress.step("loading the model"):
        from regraft.encoders.devices import choose_device
        from regraft.multitasking.pupils import graduate

        where = choose_device(device)
        pupils = [graduate(str(each), where, allow_pickle=allow_pickle) for each in models]
    found = {}
    for task in suite.tasks:
        notes = [*task.warnings]
        if not is_suite(data, posing.corpora):
            progress.say(task.describe())
            guessed = posing.question is None and pupils[0].writes
            notes += _strange(task, taught, guessed=guessed)
        for note in notes:
            progress.warn(note)
        found[task.name] = _scored(task, models, pupils, notes, tolerance, seed)
    first, *others = found.values()
    return _summed(suite, found) if others else first


def _strange(task: QuestionTask, taught: Sequence[Taught], *, guessed: bool) -> Iterator[str]:
    """What would make a model look worse on a lone file than it is."""
    own = next((x for x in taught if (x.name, x.question) == (task.name, task.question)), None)
    words = {folded(word): word for word in own.posed.words.values()} if own else {}
    if words and (new := [each for each in task.labels if folded(each) not in words]):
        yield (
            f"{task.name} learned to answer {listed(map(quoted, words.values()))}, and the data "
            f"also has {listed(map(quoted, new))}. --label-map WORD=LABEL says which is which."
        )
    if guessed and taught and task.question and task.name not in [x.name for x in taught]:
        yield (
            f"the model is asked {task.question!r}, which was made up for this file. --question "
            f"takes your own, or the name of a task: {listed((x.name for x in taught), 20)}."
        )


def _scored(
    task: QuestionTask,
    models: Sequence[StrPath],
    pupils: Sequence["Pupil"],
    notes: Sequence[str],
    tolerance: float,
    seed: int,
) -> Evaluation:
    from regraft.multitasking.exams import reported, splits_of
    from regraft.multitasking.grading import resampled

    questions = splits_of(task)[reported(task)]
    with progress.step(f"answering {task.name}"):
        answers = [_free_answers(pupil, task, questions) for pupil in pupils]
        closed = _among_choices(pupils[0], task, questions)
    on = resampled(task, questions, [*answers, closed] if closed else answers, seed)
    scores = [round(each, 2) for each in on.scores]
    doubts = list(_shortened(task, answers[0]))
    doubts += [
        f"{model} was fitted or chosen on {seen:,} of the {len(questions):,} examples of "
        f"{task.name}, which flatters its score."
        for model in models
        if (seen := count_seen(Path(model), questions.rows))
    ]
    for note in doubts:
        progress.warn(note)
    return Evaluation(
        metric=task.metric,
        score=scores[0],
        interval=rounded(on.interval(0)),
        examples=len(questions),
        scores={task.metric: scores[0]} | ({AMONG_CHOICES: scores[-1]} if closed else {}),
        warnings=[*notes, *doubts],
        against=Against.of(models[1], on, tolerance) if models[1:] else None,
    )


def _free_answers(pupil: "Pupil", task: QuestionTask, questions: Questions) -> list[Answer]:
    return dealt(lambda own: pupil.sit(task, questions.subset(own)).answers, range(len(questions)))


def _among_choices(pupil: "Pupil", task: QuestionTask, questions: Questions) -> list[Answer] | None:
    """If the pupil could have answered otherwise."""
    if pupil.writes and all(each.choices for each in questions.rows):
        return dealt(lambda own: pupil.ask(own, pupil.asked_for(task)), questions.rows)
    return None


def _shortened(task: QuestionTask, answers: Sequence[Answer]) -> Iterator[str]:
    if count := sum(not each.finished for each in answers):
        yield f"at {task.name}, {counted(count, 'answer')} ran on to the limit without ending."
    if count := sum(each.cut for each in answers):
        yield f"at {task.name}, only the first window was read of {counted(count, 'context')}."


def _summed(suite: QuestionSuite, found: dict[str, Evaluation]) -> Evaluation:
    from regraft.multitasking.write_up import shortfalls

    notes = [f"{each.task} is left out: {each.reason}" for each in suite.skipped]
    notes += [f"the sum is partial: {each}." for each in shortfalls(suite, suite.tasks)]
    names = [task.name for task in suite.tasks if not task.auxiliary] or list(found)
    if aside := [name for name in found if name not in names]:
        notes.append(f"the sum is over the targets, without {listed(aside, 12)}.")
    for note in notes:
        progress.warn(note)
    targets = [found[name] for name in names]
    total = round(sum(each.score for each in targets), 2)
    return Evaluation(
        metric=SUM,
        score=total,
        interval=interval_of_sum([(each.score, each.interval) for each in targets]),
        examples=sum(each.examples for each in targets),
        scores={SUM: total},
        warnings=notes,
        tasks=found,
    )
