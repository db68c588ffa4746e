"""The layouts that have more than texts and a label: options, a passage to answer from, or marks.

Each is tried before the plain ones of `layout`.
"""

from collections.abc import Sequence
from dataclasses import replace

from regraft.core.errors import InputError
from regraft.core.types import POINTING_KINDS, WORD_KINDS
from regraft.core.wording import listed
from regraft.tasks.reading import ColumnRef, Reading, Schema
from regraft.tasks.tables import marks, options, passages, roles
from regraft.tasks.tables.layout import (
    Layout,
    NoLabels,
    given_columns,
    infer_layout,
    match_layout,
    match_text,
    set_aside,
)
from regraft.tasks.tables.marks import MarkColumns
from regraft.tasks.tables.survey import Column, Survey

_MOSTLY = 0.8
_QUESTIONS = ("question", "query", "prompt", "stem", "goal", "ctx", "startphrase")


def as_stated(survey: Survey, reading: Reading) -> Reading:
    """With what a benchmark's layout says, unless the flags ask for another task."""
    stated = survey.table.stated
    labels = [survey.find(each, "--label").name for each in reading.label] if stated else []
    if not stated or reading.kind not in (None, stated.kind) or labels not in ([], [stated.label]):
        survey.table.stated = None
        return reading
    if survey.named(stated.label) is None:
        return replace(reading, text=reading.text or stated.text)
    own_text = [survey.find(each, "--text").name for each in reading.text] in ([], [*stated.text])
    return replace(
        reading,
        kind=stated.kind,
        text=reading.text or stated.text,
        label=(stated.label,),
        options=reading.options or stated.options,
        marks=reading.marks or (stated.marks if own_text else ()),
    )


def infer_asked(survey: Survey, reading: Reading) -> Layout:
    if survey.table.stated and not reading.label:
        raise _no_labels(survey, "has no labels")
    if not (reading.marks or survey.table.sentences or reading.label[1:]):
        for kind, find in (("choice", _choice), ("answer", _answer)):
            if reading.kind in (None, kind) and (layout := find(survey, reading)):
                return layout
    if reading.kind in POINTING_KINDS:
        raise InputError(f"--kind {reading.kind} takes a table, one --label and no --mark.")
    if reading.marks:
        return _with_marks(survey, reading, _mark_columns(survey, reading.marks))
    offsets = marks.offset_columns(survey) if reading.kind not in WORD_KINDS else []
    if 1 <= len(offsets) <= 2 and (layout := _if_marked(survey, reading, offsets)):
        return layout
    layout = infer_layout(survey, reading)
    if layout.kind in WORD_KINDS:
        return layout
    return replace(layout, marks=marks.tagged_marks(layout.text))


def match_asked(survey: Survey, like: Schema, reading: Reading) -> Layout:
    """The layout of dev or test data."""
    if like.kind not in POINTING_KINDS and not like.asking.marks:
        return match_layout(survey, like, reading)
    layout = match_inputs(survey, like, reading)
    if layout.marks:
        names = tuple(column.name for column in layout.text)
        return replace(layout, label=match_layout(survey, like, replace(reading, text=names)).label)
    taken = [*layout.text, *layout.options]
    label = next(iter(given_columns(survey, reading.label, "--label")), None)
    label = label or next((c for c in survey.columns if c.name == like.label[0]), None)
    if like.kind == "answer":
        label = label or passages.answers_column(survey)
    if (label := label or options.key_column(survey, taken)) is None:
        raise _no_labels(survey, f"no column matches the training data's --label {like.label[0]}")
    if like.kind == "answer":
        return replace(layout, label=[label])
    first, _ = options.first_label(survey, layout.options, label, like.asking.first)
    return replace(layout, label=[label], first=first)


def match_inputs(survey: Survey, like: Schema, reading: Reading) -> Layout:
    """What a model is to read of any data. It has no label."""
    stated = survey.table.stated
    if stated and (stated.kind, len(stated.text)) == (like.kind, len(like.text)):
        reading = replace(
            reading,
            text=reading.text or stated.text,
            options=reading.options or stated.options,
            marks=reading.marks or stated.marks,
        )
    known = all(survey.named(name) for name in like.text)
    if like.kind == "answer":
        usual = [] if known or reading.text else passages.question_and_passage(survey)
        return Layout(like.kind, usual or match_text(survey, like, reading.text), ())
    if like.kind == "choice":
        same = [column for name in like.asking.options if (column := survey.named(name))]
        found = given_columns(survey, reading.options, "--option")
        found = found or max(same, options.option_columns(survey, []), key=len)
        if not found:
            raise _no_options(survey)
        usual = [] if known or reading.text else _question(survey, found)
        text = usual if len(usual) == len(like.text) else match_text(survey, like, reading.text)
        return Layout(like.kind, text, (), options=found)
    text = match_text(survey, like, reading.text)
    return Layout(like.kind, text, (), marks=_same_marks(survey, like, reading, text))


def _choice(survey: Survey, reading: Reading) -> Layout | None:
    text = given_columns(survey, reading.text, "--text")
    label = given_columns(survey, reading.label, "--label")
    aside, insisted = set_aside(survey, reading), reading.kind or reading.options
    found = given_columns(survey, reading.options, "--option")
    found = found or options.option_columns(survey, [*text, *label, *aside])
    key = label[0] if label else options.key_column(survey, [*text, *found, *aside])
    if not insisted and not (found and key):
        return None
    if not found:
        raise _no_options(survey)
    if key is None:
        raise _no_labels(survey, "no column says which option is right")
    text = text or _question(survey, [*found, key, *aside])
    if not (text or insisted):
        return None
    first, share = options.first_label(survey, found, key)
    if not insisted:
        if share < _MOSTLY:
            return None
        names = listed(column.name for column in found)
        survey.notes.say(f"the options are taken from {names}; --kind class reads none.")
    if not text:
        raise survey.notes.error(f"no question was found among {survey.names()}. Give --text.")
    return Layout("choice", text, [key], options=found, first=first)


def _question(survey: Survey, taken: Sequence[Column]) -> list[Column]:
    """The question, after the passage if there is one."""
    free = [column for column in survey.columns if column not in taken and column.values]
    if len(usual := passages.question_and_passage(survey)) == 2 and set(usual) <= set(free):
        return usual[::-1]
    named = [column for column in free if column.key in _QUESTIONS]
    prose = roles.without_bookkeeping([column for column in free if column.shape == "prose"])
    found = named[:1] or prose
    if unused := [column.name for column in prose if column not in found]:
        survey.notes.say(f"the text in {listed(unused)} is not used; --text chooses.")
    return found if len(found) <= 2 else []


def _answer(survey: Survey, reading: Reading) -> Layout | None:
    text = given_columns(survey, reading.text, "--text") or passages.question_and_passage(survey)
    label = next(iter(given_columns(survey, reading.label, "--label")), None)
    named = passages.answers_column(survey)
    if reading.kind is None and not _quotes_a_text(survey, named, label, text):
        return None
    if len(text) != 2:
        raise survey.notes.error(
            "--kind answer needs a question and a passage. Name both with --text. The columns "
            f"are {survey.names()}."
        )
    if (label := label or named or roles.named_label(survey.columns)) is None:
        raise _no_labels(survey, "no column holds the answers")
    shares = [passages.share_within(label, column) for column in text]
    return Layout("answer", text[::-1] if shares[0] > shares[1] else text, [label])


def _quotes_a_text(
    survey: Survey, answers: Column | None, label: Column | None, text: Sequence[Column]
) -> bool:
    """Whether answers are what is to be learnt. A few short ones, such as `no`, are classes."""
    if answers is None or len(text) != 2 or len(answers.counts) <= 3 < len(answers.values):
        return False
    wanted = label or roles.named_label(survey.columns) or answers
    return wanted is answers and any(passages.share_within(answers, c) > _MOSTLY for c in text)


def _mark_columns(survey: Survey, references: Sequence[ColumnRef]) -> list[list[Column]]:
    """An object with a start and an end has become two columns, such as `head.start`."""
    found = []
    for reference in references:
        inner = (
            c for c in survey.columns if c.name in (f"{reference}.start", f"{reference}.begin")
        )
        found.append(marks.with_end(survey, next(inner, None) or survey.find(reference, "--mark")))
    ends = [column for columns in found for column in columns[1:]]
    found = [columns for columns in found if columns[0] not in ends]
    if len(found) > 2:
        raise InputError(f"--mark names one stretch of text or two, not {len(found)}.")
    return found


def _with_marks(survey: Survey, reading: Reading, found: Sequence[Sequence[Column]]) -> Layout:
    names = tuple(column.name for columns in found for column in columns)
    layout = infer_layout(survey, replace(reading, marks=names))
    if layout.kind in WORD_KINDS:
        raise InputError(f"--mark is for a label of the whole example, not --kind {layout.kind}.")
    return replace(layout, marks=marks.placed(layout.text, found))


def _if_marked(
    survey: Survey, reading: Reading, found: Sequence[Sequence[Column]]
) -> Layout | None:
    """Columns named for a start and an end may as well hold times."""
    texts = [column for column in survey.columns if column.shape in ("prose", "list")]
    if not all(any(marks.fit(text, columns) > _MOSTLY for text in texts) for columns in found):
        return None
    layout = _with_marks(survey, reading, found)
    if not marks.fits_well(layout.text, layout.marks):
        return None
    names = listed(column.name for columns in found for column in columns)
    survey.notes.say(f"the label is taken to be about the words that {names} mark.")
    return layout


def _same_marks(
    survey: Survey, like: Schema, reading: Reading, text: Sequence[Column]
) -> list[MarkColumns]:
    wanted = like.asking.marks
    found: Sequence[Sequence[Column]] = _mark_columns(survey, reading.marks)
    if not found and wanted[0].columns and all(map(survey.named, like.asking.columns)):
        found = [given_columns(survey, mark.columns, "--mark") for mark in wanted]
    if not found and (marks.tagged_marks(text) or not wanted[0].columns):
        found = [() for _ in wanted]
    found = found or marks.offset_columns(survey)
    if len(found) != len(wanted):
        raise survey.notes.error(
            f"the model reads {'two marks' if wanted[1:] else 'a mark'} in each example, as "
            f"{listed(like.asking.columns) or 'tags'} gave. Name the columns with --mark, or tag "
            f"the words as in <e1>Ada</e1>. The columns are {survey.names()}."
        )
    return [MarkColumns(mark.text, columns) for mark, columns in zip(wanted, found, strict=True)]


def _no_labels(survey: Survey, problem: str) -> NoLabels:
    return NoLabels(
        f"{problem}. The columns are {survey.names()}. If it is one of them, name it with --label.",
        file=survey.notes.source,
    )


def _no_options(survey: Survey) -> InputError:
    return survey.notes.error(
        f"no options were found among {survey.names()}. Name a column of lists with --option, or "
        "repeat it for a column of each."
    )
