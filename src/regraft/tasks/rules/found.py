"""What a rule makes of a table that it can read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from regraft.core.types import Input
from regraft.data.table import Cell, Row
from regraft.tasks.cells import items_of
from regraft.tasks.tables.survey import Column, Survey


class Found(NamedTuple):
    answers: Callable[[Row, Input], Cell]
    """Given a row and its words, the label cell that a user would write for the rule's kind."""
    used: Sequence[Column]
    """These do not hold the words."""


Finder = Callable[[Survey], Found | None]


def filled(survey: Survey, *names: str) -> Column | None:
    """The first of these columns that has more than `_` in some row."""
    for column in filter(None, map(survey.named, names)):
        if any(item != "_" for cell in survey.all_values(column) for item in items_of(cell)):
            return column
    return None
