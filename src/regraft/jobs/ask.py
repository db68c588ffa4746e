"""`regraft ask`: put questions to a multitask model."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Unpack, cast, get_args

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.multitask import Taught, diploma_in
from regraft.core.questions import Answer, Long, Question
from regraft.core.types import StrPath
from regraft.core.wording import counted, listed
from regraft.data.sources import Data
from regraft.jobs.arguments import several
from regraft.jobs.checks import check_whole_numbers
from regraft.tasks.questions.asking import questions_to_ask
from regraft.tasks.questions.recall import task_fitting, task_meant, typed
from regraft.tasks.questions.templates import either, fields_of
from regraft.tasks.reading import Reading, ReadingOptions

_AT_ONCE = 512

_Posed = tuple[Question, Taught | None]


def ask(
    model: StrPath,
    data: Data | None = None,
    *,
    question: str | Sequence[str] | None = None,
    context: str | Sequence[str] | None = None,
    choices: Sequence[str] | None = None,
    long: str | None = None,
    length: int | None = None,
    beams: int = 1,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> list[Answer]:
    """The answer to each question, in order. One question or context serves all of the other.

    A task's name stands for its question, and a model of one task needs none. `data` is a file or
    table with a context in each row, and then `question` and `context` are templates. With
    `choices`, each answer is one of them, and has their probabilities.
    """
    check_whole_numbers({"length": length, "beams": beams}, {"length": 1, "beams": 1})
    if long is not None:
        require_choice("--long", long, get_args(Long))
    offered, saved = _choices(choices), diploma_in(model)
    taught = saved[1].tasks if saved else []
    writes = not saved or saved[1].family != "heads"
    asked, about = _texts("--question", question), _texts("--context", context)
    with progress.showing(not quiet):
        if data is None:
            questions = _typed(asked, about, offered, taught, writes=writes)
        else:
            questions = _read(data, asked, about, offered, taught, Reading.of(**reading))
        with progress.step("loading the model"):
            from regraft.encoders.devices import choose_device
            from regraft.multitasking.pupil import Asked
            from regraft.multitasking.pupils import graduate

            pupil = graduate(str(model), choose_device(device), allow_pickle=allow_pickle)
        ways: dict[Asked, list[int]] = {}
        for place, (each, task) in enumerate(questions):
            task = task or (task_fitting(each.question, taught) if writes else None)
            way = Asked(beams, length, task.long, task.name) if task else Asked(beams, length)
            if each.context:
                ways.setdefault(way._replace(long=cast(Long, long or way.long)), []).append(place)
        answers = [Answer(answer="", windows=0)] * len(questions)
        with progress.step("answering", sum(map(len, ways.values()))) as advance:
            for way, places in ways.items():
                for part in (places[at : at + _AT_ONCE] for at in range(0, len(places), _AT_ONCE)):
                    found = pupil.ask([questions[place][0] for place in part], way)
                    for place, answer in zip(part, found, strict=True):
                        answers[place] = answer
                    advance(len(part))
        if unfinished := sum(not each.finished for each in answers):
            progress.warn(f"{counted(unfinished, 'answer')} reached the limit. --length raises it.")
        if cut := sum(each.cut for each in answers):
            progress.warn(
                f"only the first window was read of {counted(cut, 'context')}. --long best reads "
                "them all."
            )
    return answers


def _choices(choices: Sequence[str] | None) -> tuple[str, ...]:
    found = tuple(several([str(each).strip() for each in several(choices)]))
    if choices is not None and (len(found) < 2 or "" in found):
        raise InputError("--choices takes two or more different answers, none of them empty.")
    return found


def _texts(flag: str, given: str | Sequence[str] | None) -> list[str]:
    texts = [given] if isinstance(given, str) else [] if given is None else list(given)
    for number, text in enumerate(texts, 1):
        if not (isinstance(text, str) and text.strip()):
            which = f"{flag} number {number}" if texts[1:] else flag
            raise InputError(f"{which} is {'empty' if isinstance(text, str) else 'not text'}.")
    return texts


def _read(
    data: Data,
    questions: Sequence[str],
    contexts: Sequence[str],
    choices: tuple[str, ...],
    taught: Sequence[Taught],
    reading: Reading,
) -> list[_Posed]:
    if questions[1:] or contexts[1:] or (contexts and not fields_of(*contexts)):
        raise InputError(
            "with a file, --question and --context are each one template, such as "
            "--context '{subject} -- {body}'."
        )
    question, context = (next(iter(each), None) for each in (questions, contexts))
    rows, task = questions_to_ask(
        data, question=question, context=context, choices=choices, reading=reading, taught=taught
    )
    return [(row, task) for row in rows]


def _typed(
    questions: Sequence[str],
    contexts: Sequence[str],
    choices: tuple[str, ...],
    taught: Sequence[Taught],
    *,
    writes: bool,
) -> list[_Posed]:
    if not questions and (only := task_meant(None, taught)):
        questions = [only.name]
    if not (questions and contexts):
        names = f" A question can be a task's name: {listed(x.name for x in taught)}."
        raise InputError(
            f"give --question and --context, or a file that has them.{names if taught else ''}"
        )
    count = max(len(questions), len(contexts))
    if min(len(questions), len(contexts)) not in (1, count):
        raise InputError(
            f"there are {len(questions)} questions and {len(contexts)} contexts. Give as many of "
            "each, or just one of either."
        )
    found = []
    for question, context in islice(zip(cycle(questions), cycle(contexts)), count):
        if (task := task_meant(question, taught)) and writes:
            question, context = typed(task, context)
        elif choices:
            question = question.replace("{labels}", either(choices))
        elif "{labels}" in question:
            raise InputError("{labels} stands for the --choices. Give those, or write them out.")
        found.append((Question(question, context, choices=choices), task))
    return found
