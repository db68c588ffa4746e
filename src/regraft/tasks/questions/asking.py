"""A file of contexts, as the questions that `ask` puts to a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from regraft.core import progress
from regraft.core.asking import NOTHING_ASKED
from regraft.core.errors import InputError
from regraft.core.inputs import Choices
from regraft.core.multitask import Taught
from regraft.core.questions import Question
from regraft.core.wording import listed
from regraft.data.sources import Data, find_source
from regraft.data.table import is_blank
from regraft.tasks.cells import LeftOut
from regraft.tasks.questions.columns import columns_for, has_questions, open_rows, wording_of
from regraft.tasks.questions.posing import fields_in
from regraft.tasks.questions.recall import as_taught, task_meant
from regraft.tasks.questions.rows import choices_in, filled_in, values_of
from regraft.tasks.questions.templates import fields_of, filled, naming_labels, renamed
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.suite_file import Choice
from regraft.tasks.tables import roles
from regraft.tasks.tables.survey import Survey
from regraft.tasks.unlabelled import read_bursts

_TEXTS = {"text": 0, "text1": 0, "text2": 1}


def questions_to_ask(
    data: Data,
    *,
    question: str | None = None,
    context: str | None = None,
    choices: Sequence[str] = (),
    reading: Reading | None = None,
    taught: Sequence[Taught] = (),
) -> tuple[list[Question], Taught | None]:
    """One for each row that is not blank, and the task of those `taught` that they are posed as.

    `question` and `context` are templates, as in a suite's file. A row with no text gets an empty
    context.
    """
    task, reading = task_meant(question, taught), reading or Reading()
    if task and task.posed.asking != NOTHING_ASKED and not context:
        return list(_detailed(data, task, tuple(choices), reading)), task
    how = Choice(question=naming_labels(question, choices), context=context)
    plain = question is not None or bool(task and task.question)
    survey = open_rows(find_source(data), how, reading, plain=plain)
    if task and not question and task.question and has_questions(survey, task):
        task = None
    if task:
        how, reading = as_taught(task, survey, how, reading)
    how, reading = _with_texts(survey, how, reading)
    wording, notes = wording_of(survey, how, reading, answered=False), survey.notes
    columns, offered, found = columns_for(survey, wording), survey.named("choices"), []
    for line, cells in survey.rows:
        if all(map(is_blank, cells)):
            continue
        try:
            values = values_of(survey, columns, cells)
            asked = filled_in(wording.question, values, "no question; add one, or remove the row")
        except LeftOut as reason:
            raise notes.error(f"has {reason}.", line) from None
        about = filled(wording.context, values).strip()
        if (fields := fields_of(wording.context)) and not any(map(values.get, fields)):
            about = ""
            notes.remark("a row with no context gets an empty answer", line)
        found.append(Question(asked, about, choices=tuple(choices) or choices_in(cells, offered)))
    for message in notes.messages():
        progress.warn(message)
    return found, task


def _detailed(
    data: Data, task: Taught, choices: tuple[str, ...], reading: Reading
) -> Iterator[Question]:
    """Options and marked words are read as `predict` reads them."""
    posed, templates = task.posed, (task.question or "", task.posed.context or "")
    schema = Schema(
        kind="choice" if posed.asking.options else "class",
        metric=task.metric,
        text=posed.text,
        label=posed.label,
        labels=(),
        asking=posed.asking,
    )
    for item in chain.from_iterable(read_bursts(data, trained=schema, reading=reading)):
        if isinstance(item, str):
            yield Question(task.name, "")
            continue
        values = fields_in(item, posed.text)
        if lacking := [name for name in fields_of(*templates) if name not in values]:
            raise InputError(f"{task.name} also quotes {listed(lacking)}. Write its questions out.")
        question, context = (filled(each, values).strip() for each in templates)
        own = item.options if isinstance(item, Choices) else ()
        yield Question(question, context, choices=choices or own)


def _with_texts(survey: Survey, how: Choice, reading: Reading) -> tuple[Choice, Reading]:
    """`{text}`, `{text1}` and `{text2}` become the columns of text."""
    fields = fields_of(how.question, how.context)
    wanted = [name for name in fields if name in _TEXTS]
    if not wanted or (not reading.text and all(map(survey.named, wanted))):
        return how, reading
    count = 2 if "text2" in wanted else 1
    taken = list(filter(None, (survey.named(name) for name in fields if name not in _TEXTS)))
    texts = [survey.find(each, "--text") for each in reading.text]
    texts = texts or roles.text_columns(survey, taken, count)
    if len(texts) < count:
        raise survey.notes.error("the question is about a pair of texts. Give --text twice.")
    names = {name: texts[_TEXTS[name]].name for name in wanted}
    rest = [each for each in texts if each.name not in names.values()] or texts
    context = renamed(how.context, names) if how.context else f"{{{rest[0].name}}}"
    own = {"question": how.question and renamed(how.question, names), "context": context}
    return how.model_copy(update=own), replace(reading, text=())
