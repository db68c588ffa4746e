"""Which of a saved model's tasks a question means, and how that task's rows were posed."""

from collections.abc import Sequence
from dataclasses import replace

from regraft.core.errors import InputError
from regraft.core.multitask import Taught
from regraft.metrics.written import folded
from regraft.tasks.questions.templates import fields_of, filled, renamed, values_in
from regraft.tasks.reading import Reading
from regraft.tasks.suite_file import Choice
from regraft.tasks.tables.survey import Survey

BETWEEN_TEXTS = " -- "


def task_meant(question: str | None, taught: Sequence[Taught]) -> Taught | None:
    """By its name or its very question. With no question, the model's only task."""
    if question is None:
        found = list(taught)
    else:
        found = [task for task in taught if folded(task.name) == folded(question)]
        found = found or [x for x in taught if folded(x.question or "") == folded(question)]
    return found[0] if len(found) == 1 else None


def task_fitting(question: str, taught: Sequence[Taught]) -> Taught | None:
    """That whose template could give this question. One with no words of its own fits any."""
    fitting = [
        task
        for task in taught
        if task.question and _has_words(task.question)
        if values_in(question, task.question) is not None
    ]
    return max(fitting, key=lambda task: len(task.question or ""), default=None)


def _has_words(template: str) -> bool:
    return any(map(str.isalpha, filled(template, dict.fromkeys(fields_of(template), ""))))


def _templates(task: Taught) -> tuple[str | None, str | None]:
    """Its question and context, with its texts by number, which serves for any file."""
    numbered = {"text": "text1"} if task.posed.text else {}
    numbered |= {name: f"text{number}" for number, name in enumerate(task.posed.text, 1)}
    question, context = (x and renamed(x, numbered) for x in (task.question, task.posed.context))
    return question, context


def typed(task: Taught, text: str) -> tuple[str, str]:
    """The task's question and context for a text. A pair has ` -- ` between its two."""
    question, context = _templates(task)
    if question is None:
        raise InputError(f"each example of {task.name} has its own question. Give yours in full.")
    context = context or "{text1}"
    asked, fields = fields_of(question), fields_of(question, context)
    if not asked and (fields[1:] or values_in(text, context) is not None):
        return filled(question, {}), text
    if sorted(fields) == ["text1", "text2"] and BETWEEN_TEXTS in text:
        values = dict(zip(sorted(fields), text.split(BETWEEN_TEXTS, 1), strict=True))
    elif not fields[1:]:
        values = dict.fromkeys(fields, text)
    else:
        raise InputError(
            f"{task.name} asks {question!r}. Give that as the question with its fields filled in, "
            f"or give a file that has them. A pair of texts takes {BETWEEN_TEXTS!r} between them."
        )
    return filled(question, values), filled(context, values)


def as_taught(
    task: Taught, survey: Survey, how: Choice, reading: Reading
) -> tuple[Choice, Reading]:
    """Flags come first, then the task's own columns if the file has them, and then inference."""

    def here(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(names) if all(map(survey.named, names)) else ()

    def kept(template: str | None, flag: object = None) -> str | None:
        fields = fields_of(template)
        is_column = not posed.text and len(fields) == 1 and template == f"{{{fields[0]}}}"
        return None if is_column and (flag or not here(fields)) else template

    posed, (question, context) = task.posed, _templates(task)
    own = {
        "question": kept(question),
        "context": how.context or kept(context, reading.text),
        "answer": kept(posed.answer, reading.label),
        "languages": list(here(posed.languages)) if not (reading.text or reading.label) else [],
        "long": task.long,
    }
    return how.model_copy(update=own), replace(
        reading,
        text=reading.text or here(posed.text),
        label=reading.label or (() if reading.task else here(posed.label)),
        metric=reading.metric or task.metric,
        positive=reading.positive or posed.positive,
    )
