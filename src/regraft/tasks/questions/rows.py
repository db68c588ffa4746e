"""Rows whose answers are written out, read as they are."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from regraft.core.questions import UNANSWERABLE, Question
from regraft.data.splits import Role
from regraft.data.table import Cell, Notes, is_blank
from regraft.tasks.cells import OVERLONG, LeftOut, cell_at, list_of, spelling, text_of
from regraft.tasks.questions.columns import Wording, columns_for
from regraft.tasks.questions.task import Questions
from regraft.tasks.questions.templates import fields_of, filled
from regraft.tasks.reading import Reading
from regraft.tasks.splits import FEWEST_GROUPS
from regraft.tasks.tables.asked_rows import short_name
from regraft.tasks.tables.passages import answers_in
from regraft.tasks.tables.split_column import role_in_column, split_column
from regraft.tasks.tables.survey import Column, Survey

_FEW_ANSWERS = 20
_SHORT_ANSWER = 8
_SUMMARY_SHARE = 0.5


class Read(NamedTuple):
    questions: Questions
    held: dict[Role, Questions]
    """The rows of each split, if a column names several."""
    notes: Notes


def read_rows(survey: Survey, wording: Wording, reading: Reading) -> Read:
    notes, stated, columns = survey.notes, survey.table.stated, columns_for(survey, wording)
    grouping = reading.group or (stated.group if stated else None)
    group = survey.find(grouping, "--group") if grouping else None
    split, offered = split_column(survey), survey.named("choices")
    only = next((columns[x] for x in columns if wording.answer == f"{{{x}}}"), None)
    rows, lines, groups, roles = [], [], [], []
    for line, cells in survey.rows:
        try:
            values = values_of(survey, columns, cells)
            question = filled_in(wording.question, values, "no question")
            context = filled_in(wording.context, values, "no context")
            if only and (only.key in ("answers", "text") or only.shape == "list"):
                answers = _accepted(cell_at(cells, only.index), context)
            else:
                answers = [filled_in(wording.answer, values, "no answer")]
        except LeftOut as reason:
            survey.leave_out(reason, line, cells)
            continue
        accepted = tuple(dict.fromkeys(" ".join(answer.split()) for answer in answers))
        rows.append(Question(question, context, accepted, choices_in(cells, offered)))
        lines.append(line)
        groups.append(spelling(cell_at(cells, group.index)).strip() if group else context)
        roles.append(spelling(cell_at(cells, split.index)).strip() if split else "")
    if not rows:
        reasons = "; ".join(f"{why} ({notes.places(at)})" for why, at in notes.left_out.items())
        raise notes.error(f"has no row with a context and an answer{reasons and ': '}{reasons}.")
    if not group:
        shared = FEWEST_GROUPS <= len(set(groups)) < len(groups)
        groups = list(map(short_name, groups)) if shared else []
    questions = Questions(source=notes.source, rows=rows, lines=lines, groups=groups or None)
    return Read(questions, _by_role(questions, roles, notes), notes)


def values_of(survey: Survey, columns: dict[str, Column], cells: Sequence[Cell]) -> dict[str, str]:
    if survey.is_overlong(cells):
        raise LeftOut(OVERLONG)
    return {name: text_of(cell_at(cells, each.index)).strip() for name, each in columns.items()}


def filled_in(template: str, values: dict[str, str], lack: str) -> str:
    fields = fields_of(template)
    if fields and not any(values[name] for name in fields):
        raise LeftOut(lack)
    return filled(template, values).strip()


def _accepted(cell: Cell, context: str) -> list[str]:
    """An empty list says that the context holds no answer."""
    answers = [text for text, _ in answers_in(cell, context)]
    if not answers and (is_blank(cell) or list_of(cell)):
        raise LeftOut("no answer")
    return answers or [UNANSWERABLE]


def choices_in(cells: Sequence[Cell], column: Column | None) -> tuple[str, ...]:
    offered = list_of(cell_at(cells, column.index)) if column else None
    return tuple(dict.fromkeys(spelling(each).strip() for each in offered or ()))


def _by_role(questions: Questions, values: Sequence[str], notes: Notes) -> dict[Role, Questions]:
    roles = {value: role_in_column(value) if value else "train" for value in set(values)}
    if None in roles.values():
        notes.say("its column of splits holds more than train, dev and test, so it is not used.")
    if None in roles.values() or len(set(roles.values())) < 2:
        return {}
    return {
        role: questions.subset([row for row, value in enumerate(values) if roles[value] == role])
        for role in set(filter(None, roles.values()))
    }


def are_classes(rows: Sequence[Question]) -> bool:
    """Whether there are just a few set answers, such as yes and no."""
    return len({row.answers[0] for row in rows}) <= min(_FEW_ANSWERS, len(rows) / 3)


def usual_metric(rows: Sequence[Question]) -> str:
    """EM for a few set answers, nF1 for short ones, ROUGE for summaries, or else BLEU."""
    if rows[0].choices or are_classes(rows):
        return "em"
    words = median(len(row.answers[0].split()) for row in rows)
    share = median(len(row.answers[0]) / max(1, len(row.context)) for row in rows)
    if share >= _SUMMARY_SHARE and words > 3:
        return "bleu"
    return "nf1" if words <= _SHORT_ANSWER else "rouge"
