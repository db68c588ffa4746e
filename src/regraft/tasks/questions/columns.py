"""Which of a table's columns hold questions, contexts and written answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regraft.core.errors import InputError
from regraft.core.multitask import Taught
from regraft.data import question_corpora, stories
from regraft.data.folders import Folder
from regraft.data.reshaping import reshaped
from regraft.data.sources import Source, is_binary, open_table
from regraft.data.streams import Stream
from regraft.data.table import Hints, Table, name_key
from regraft.data.text import Text
from regraft.data.translations import read_translations
from regraft.metrics.names import WRITTEN
from regraft.tasks.questions.templates import fields_of, literal
from regraft.tasks.reading import Reading
from regraft.tasks.suite_file import Posing
from regraft.tasks.tables import options, roles
from regraft.tasks.tables.survey import Column, Survey

_QUESTIONS = ("question", "query", "instruction")
_CONTEXTS = ["context", "passage", "paragraph", "article", "document", "story", "source", "src"]
_CONTEXTS += ["input", "input text", "source text", "text", "sentence", "prompt"]
_ANSWERS = ("answers", "answers.text", "answer", "answer.text", "answer text")
_WRITINGS = ["summary", "highlights", "translation", "target", "target text", "tgt", "output"]
_WRITINGS += ["response", "completion"]
_LANGUAGES = {"ar": "Arabic", "cs": "Czech", "da": "Danish", "de": "German", "el": "Greek"}
_LANGUAGES |= {"en": "English", "es": "Spanish", "fa": "Persian", "fi": "Finnish", "fr": "French"}
_LANGUAGES |= {"he": "Hebrew", "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian"}
_LANGUAGES |= {"it": "Italian", "ja": "Japanese", "ko": "Korean", "nl": "Dutch", "no": "Norwegian"}
_LANGUAGES |= {"pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian"}
_LANGUAGES |= {"sv": "Swedish", "sw": "Swahili", "th": "Thai", "tr": "Turkish", "uk": "Ukrainian"}
_LANGUAGES |= {"vi": "Vietnamese", "zh": "Chinese"}


@dataclass(frozen=True)
class Wording:
    """Templates whose fields are the names of columns."""

    question: str
    context: str
    answer: str = ""


def open_rows(source: Source, how: Posing, reading: Reading, *, plain: bool = False) -> Survey:
    """If `plain`, text of no evident format is a context a line."""
    fields = (*fields_of(how.question, how.context, how.answer), *how.languages)
    hints = reading.hints()
    hints = replace(hints, names=(*hints.names, *fields, *_CONTEXTS * plain), plain=plain)
    survey = Survey(reshaped(_table(source, how, hints), how.columns, how.trim))
    if not survey.held:
        raise survey.notes.error("has no rows.")
    return survey


def _table(source: Source, how: Posing, hints: Hints) -> Table:
    content = source.content
    if isinstance(content, Folder):
        if table := stories.of_folder(content, hints):
            return table
        content = next(iter(content.files.values()))() if len(content.files) == 1 else content
    if isinstance(content, Stream) and not is_binary(content):
        if how.languages and (table := read_translations(content, how.languages, hints)):
            return table
        text = Text(content, hints.encoding)
        if table := question_corpora.of_text(text, hints) or stories.of_addresses(text, hints):
            return table
    return open_table(source, hints)


def _named(survey: Survey, names: Sequence[str]) -> Column | None:
    by_name = {name_key(column.name): column for column in survey.columns if column.values}
    return next((by_name[name] for name in names if name in by_name), None)


def _field(column: Column) -> str:
    return f"{{{column.name}}}"


def has_questions(survey: Survey, task: Taught) -> bool:
    """Whether it has a column of them, other than one that is the task's text."""
    own = (*task.posed.text, *fields_of(task.question, task.posed.context))
    return _named(survey, _QUESTIONS) not in (None, *map(survey.named, own))


def answers_column(survey: Survey, reading: Reading) -> Column | None:
    if reading.label:
        return survey.find(reading.label[0], "--label")
    if (named := _named(survey, (*_ANSWERS, *_WRITINGS))) or len(survey.columns) != 2:
        return named
    return survey.columns[1] if survey.columns[0].shape == "prose" else None


def is_written(survey: Survey, how: Posing, reading: Reading) -> bool:
    """Whether its answers are text to write as it stands, and not labels of any kind."""
    stated = survey.table.stated
    if how.answer or how.languages:
        return True
    if how.labels or reading.task or reading.options or reading.marks or reading.label[1:]:
        return False
    if reading.kind or (stated and not reading.label):
        return (reading.kind or (stated and stated.kind)) == "answer"
    if survey.table.sentences or not (answers := answers_column(survey, reading)):
        return False
    if answers is _named(survey, _ANSWERS) and _named(survey, _QUESTIONS):
        label = roles.named_label([each for each in survey.columns if each is not answers])
        offered = options.option_columns(survey, [answers])
        quoting = len(offered) == 1 and offered[0].key == "choices" and answers.shape != "number"
        return bool(reading.label) or not (label or (offered and not quoting))
    others = [each for each in survey.columns if each is not answers]
    if not reading.label and roles.named_label([x for x in others if x.shape != "prose"]):
        return False
    if reading.metric in WRITTEN and reading.metric != "em":
        return True
    tagged = any(roles.is_aligned(each, answers) for each in others if each.shape == "prose")
    return answers.shape == "prose" and not tagged


def wording_of(survey: Survey, how: Posing, reading: Reading, *, answered: bool = True) -> Wording:
    """The templates that are given, and for the rest the columns that are named for them."""
    if how.languages:
        source, target = (_LANGUAGES.get(code, code) for code in how.languages)
        first, second = (f"{{{code}}}" for code in how.languages)
        asked = literal(f"Translate from {source} to {target}")
        return Wording(how.question or asked, how.context or first, how.answer or second)
    answers = answers_column(survey, reading) if answered and not how.answer else None
    if answered and not (answers or how.answer):
        raise survey.notes.error(
            f"no column holds the answers. The columns are {survey.names()}. Name it with --label."
        )
    answer = how.answer or (_field(answers) if answers else "")
    texts = [survey.find(each, "--text") for each in reading.text]
    asking = texts.pop(0) if texts[1:] else _named(survey, _QUESTIONS)
    question = how.question or (_field(asking) if asking and asking not in texts else "")
    taken = [survey.named(name) for name in fields_of(question, answer)]
    context = how.context
    if not context:
        free = [column for column in survey.columns if column not in taken]
        named = [x for name in _CONTEXTS for x in free if name_key(x.name) == name and x.values]
        prose = [column for column in free if column.shape == "prose"]
        found = texts or sorted(named, key=lambda column: column.shape != "prose")[:1]
        if not (found or prose or how.question) and asking:
            survey.notes.say("no column holds a context, so each question is read as one.")
            return Wording("What is the answer?", question, answer)
        context = _field((found or roles.text_columns(survey, list(filter(None, taken)), 1))[0])
    if not question and not answered:
        raise survey.notes.error(
            f"has no column of questions among {survey.names()}. Give one with --question."
        )
    subject = name_key("".join(fields_of(answer)[:1]))
    subject = "answer" if subject.isdigit() or not subject else subject
    return Wording(question or f"What is the {subject}?", context, answer)


def columns_for(survey: Survey, wording: Wording) -> dict[str, Column]:
    columns = {}
    for key, template in vars(wording).items():
        for name in fields_of(template):
            try:
                columns[name] = survey.find(name, f"the {key}'s field")
            except InputError as error:
                error.args = (f"{error} A brace that is just a brace is doubled.",)
                raise
    return columns
