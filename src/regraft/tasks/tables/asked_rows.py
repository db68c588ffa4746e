"""Rows with options, marks or a passage, and what a benchmark says of any row beside its label."""

import hashlib
from collections.abc import Sequence
from typing import Any

from regraft.core.inputs import Choices
from regraft.core.types import POINTING_KINDS, Input, Kind
from regraft.data.table import Cell
from regraft.tasks.cells import LeftOut, cell_at, spelling, text_of
from regraft.tasks.tables.layout import Layout
from regraft.tasks.tables.marks import focused
from regraft.tasks.tables.options import options_of
from regraft.tasks.tables.survey import Column, Survey

FEWEST_PASSAGES = 20  # With fewer, keeping each in one split leaves too little to divide.


def read_input(survey: Survey, layout: Layout, line: int, cells: Sequence[Cell]) -> Input:
    texts = tuple([text_of(cell_at(cells, column.index)) for column in layout.text])
    if not all(map(str.strip, texts)):
        raise LeftOut("no text")
    if layout.options:
        return Choices(texts, options_of(cells, layout.options))
    return focused(line, cells, layout.text, layout.marks, survey.notes) if layout.marks else texts


def shared_column(survey: Survey, layout: Layout) -> Column | None:
    """What several examples are about, such as a passage, and so must not be in two splits."""
    stated = survey.table.stated
    column = survey.named(stated.group) if stated and stated.group else None
    if layout.kind in POINTING_KINDS and layout.text[1:]:
        column = layout.text[layout.kind == "answer"]
    enough = column and len(set(map(spelling, survey.all_values(column)))) >= FEWEST_PASSAGES
    return column if enough else None


def short_name(passage: str) -> str:
    return hashlib.sha256(passage.encode()).hexdigest()[:16]


def id_columns(survey: Survey, kind: Kind) -> list[Column]:
    """Those by which a leaderboard knows an example: `idx`, its parts, or a question's `id`."""
    if parts := [column for column in survey.columns if column.name.startswith("idx.")]:
        return parts
    names = ("idx", "index", *(["id"] if kind in POINTING_KINDS else []))
    return [c for name in names for c in survey.columns if c.name == name and c.values][:1]


def id_of(cells: Sequence[Cell], columns: Sequence[Column]) -> Any:
    given = [cell_at(cells, column.index) for column in columns]
    values = [each if isinstance(each, int | None) else spelling(each) for each in given]
    if "." not in columns[0].name:
        return values[0]
    return {c.name.removeprefix("idx."): value for c, value in zip(columns, values, strict=True)}
