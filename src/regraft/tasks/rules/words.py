"""Rules whose answers stand in a column, a word at a time."""

import re
from collections.abc import Callable

from regraft.core.types import Input
from regraft.data.conllu import is_conllu
from regraft.data.m2 import CORRECT, INCORRECT
from regraft.data.table import Cell, Row
from regraft.tasks.cells import LeftOut, cell_at, items_of
from regraft.tasks.rules.found import Finder, Found, filled
from regraft.tasks.tables import roles
from regraft.tasks.tables.marked import has_gaps, holds_numbers
from regraft.tasks.tables.survey import Column, Survey

Telltale = Callable[[Column], bool]
_CATEGORY = re.compile(r"\(*(s|np?)\b\S*[/\\]\(*(s|np?)\b\S*", re.IGNORECASE)


def column_of(*names: str, telltale: Telltale | None = None, dense: bool = True) -> Finder:
    """The column of one of these names or, if the format fixes no names, the first that fits."""

    def find(survey: Survey) -> Found | None:
        column = filled(survey, *names)
        if column is None and telltale and not (survey.table.for_rules or is_conllu(survey.table)):
            column = next((c for c in survey.columns if c.shape == "list" and telltale(c)), None)
        if column is None:
            return None
        index = column.index

        def answers(row: Row, words: Input) -> Cell:
            cell = cell_at(row[1], index)
            if dense and all(tag == "_" for tag in items_of(cell)):
                raise LeftOut("no label")
            return cell

        return Found(answers, [column])

    return find


def mostly(*tags: str) -> Telltale:
    """These are a tag set's commonest, and no column of words has as many of them."""
    return lambda column: 10 * sum(column.vocabulary[t] for t in tags) > column.vocabulary.total()


def are_supertags(column: Column) -> bool:
    counts = column.vocabulary
    return 10 * sum(n for tag, n in counts.items() if _CATEGORY.fullmatch(tag)) > counts.total()


def are_chunks(column: Column) -> bool:
    return roles.has_span_tags(column) and any(tag[1:] == "-NP" for tag in column.vocabulary)


def are_entities(column: Column) -> bool:
    return roles.has_span_tags(column) and not are_chunks(column)


def are_errors(column: Column) -> bool:
    return set(column.vocabulary) <= {CORRECT, INCORRECT}


def are_scores(column: Column) -> bool:
    return has_gaps(column) and holds_numbers(column)


def supersense(name: str) -> Finder:
    """That of each preposition that is not part of a multiword expression."""

    def find(survey: Survey) -> Found | None:
        senses, expressions = survey.named(name), survey.named("smwe")
        if senses is None or expressions is None:
            return None
        at = senses.index, expressions.index

        def answers(row: Row, words: Input) -> Cell:
            both = zip(*(items_of(cell_at(row[1], index)) for index in at), strict=False)
            return [s if str(s).startswith("p.") and part == "_" else None for s, part in both]

        return Found(answers, [senses, expressions])

    return find
