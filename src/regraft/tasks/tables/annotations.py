"""Which texts with character spans were really annotated, and whose annotation counts."""

from collections.abc import Sequence
from typing import NamedTuple

from regraft.data.table import NOTHING_MARKED, Cell
from regraft.tasks.cells import LeftOut, cell_at, list_of, present, text_of
from regraft.tasks.tables.character_spans import CharacterSpan, marks_of
from regraft.tasks.tables.layout import Layout
from regraft.tasks.tables.survey import Survey

_CHANCE = 0.001


class Annotated(NamedTuple):
    line: int
    cells: Sequence[Cell]
    text: str
    marks: list[CharacterSpan]


def annotated_texts(survey: Survey, layout: Layout) -> list[Annotated]:
    texts = []
    for line, cells in survey.rows:
        text = text_of(cell_at(cells, layout.text[0].index))
        cell = cell_at(cells, layout.label[0].index)
        try:
            items = [] if cell is NOTHING_MARKED else list_of(present(cell))
            if items is None or not text.strip():
                raise LeftOut("no list of spans" if text.strip() else "no text")
            texts.append(Annotated(line, cells, text, marks_of(items)))
        except LeftOut as reason:
            survey.leave_out(reason, line, cells)
    if survey.named("annotator"):
        texts = _last_of_each(texts, survey)
    return texts if survey.table.vouched else _without_unreached(texts, survey)


def _last_of_each(texts: list[Annotated], survey: Survey) -> list[Annotated]:
    last = {one.text: one for one in texts}
    for one in texts:
        if one is not last[one.text]:
            agree = {mark[:3] for mark in one.marks} == {mark[:3] for mark in last[one.text].marks}
            verdict = "agrees" if agree else "differs"
            survey.notes.leave_out(
                f"a later annotation of the text is used, which {verdict}", one.line
            )
    return [one for one in texts if one is last[one.text]]


def _without_unreached(texts: list[Annotated], survey: Survey) -> list[Annotated]:
    """In a file from no known tool, an empty list may also be a text that nobody opened.

    A closing run of them, too long to be chance, is where the annotator stopped.
    """
    reached = max((count for count, one in enumerate(texts, 1) if one.marks), default=len(texts))
    empty_share = (sum(not one.marks for one in texts[:reached]) + 1) / (reached + 2)
    if empty_share ** (len(texts) - reached) < _CHANCE:
        for one in texts[reached:]:
            survey.notes.leave_out("no spans from here to the end, so not yet annotated", one.line)
        texts = texts[:reached]
    for one in texts:
        if not one.marks:
            survey.notes.remark(
                "an empty list of spans is read as no entities; remove texts that nobody annotated",
                one.line,
            )
    return texts
