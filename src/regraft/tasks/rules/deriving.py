"""A corpus and a rule to the table that a user would have written for the rule's kind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from regraft.core.wording import listed
from regraft.data.held import Held
from regraft.data.table import Row, Unlabelled
from regraft.tasks.cells import LeftOut, cell_at, words_of
from regraft.tasks.reading import ColumnRef
from regraft.tasks.rules.catalogue import RULES, Rule
from regraft.tasks.rules.found import Found
from regraft.tasks.tables import roles
from regraft.tasks.tables.layout import Layout, NoLabels
from regraft.tasks.tables.survey import Column, Survey

WORDS = "words"


class Derived(NamedTuple):
    """The corpus's own columns are still there, to slice and group by."""

    survey: Survey
    layout: Layout


def derive(corpus: Held, rule: Rule, text: Sequence[ColumnRef] = ()) -> Derived | None:
    """None if the corpus does not hold what the rule needs."""
    source = _survey(corpus, rule)
    found = _find(source, rule)
    if found is None:
        return None
    words = source.find(text[0], "--text") if text else roles.word_column(source, found.used)
    if words is None:
        return None
    columns = [*source.table.columns, WORDS, rule.name]
    survey = Survey(replace(source.table, columns=columns, rows=_rows(source, words, found)))
    return Derived(survey, Layout(rule.kind, survey.columns[-2:-1], survey.columns[-1:]))


def rules_for(corpus: Held) -> list[Rule]:
    return [rule for rule in RULES.values() if _find(_survey(corpus, rule), rule)]


def cannot_give(corpus: Held, rule: Rule) -> NoLabels:
    table = corpus.table()
    others = [other.name for other in rules_for(corpus) if other is not rule]
    return NoLabels(
        f"cannot give the task {rule.name}, which needs {rule.needs}. It was read as "
        f"{table.format}{f', and can give {listed(others, len(RULES))}' if others else ''}.",
        file=table.notes.source,
    )


def _survey(corpus: Held, rule: Rule) -> Survey:
    table = corpus.table()
    return Survey(rule.regroup(table) if rule.regroup else table, whole=True)


def _find(survey: Survey, rule: Rule) -> Found | None:
    return next(filter(None, (finder(survey) for finder in rule.finders)), None)


def _rows(source: Survey, column: Column, found: Found) -> Iterator[Row]:
    width = len(source.table.columns)
    for row in source.rows:
        line, cells = row
        words = words_of(cell_at(cells, column.index))
        try:
            answers = found.answers(row, words)
        except LeftOut as reason:
            answers = Unlabelled(str(reason))
        yield line, [*cells[:width], *[None] * (width - len(cells)), words, answers]
