"""The pairs that a model of word pairs is to label: those given, or those that its rule makes."""

from collections.abc import Iterator
from dataclasses import replace

from regraft.core.sites import Marked
from regraft.data.held import Held
from regraft.data.table import Table, Unlabelled
from regraft.tasks.cells import LeftOut, cell_at, words_of
from regraft.tasks.opening import rule_for
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.rules.deriving import derive
from regraft.tasks.tables.layout import match_text
from regraft.tasks.tables.marked import PAIRS, answer_columns, sites_in
from regraft.tasks.tables.survey import Column, Survey


def pairs_to_label(
    table: Table, trained: Schema, reading: Reading
) -> tuple[Survey, Iterator[Marked]]:
    rule = rule_for(trained, reading)
    survey = Survey(table, streaming=True)
    if not survey.held:
        return survey, iter(())
    pairs = survey.named(PAIRS)
    if pairs is None and rule:
        corpus = Held(replace(table, rows=iter(survey.rows)))
        if derived := derive(corpus, rule, reading.text):
            survey, layout = derived
            return survey, _marked(survey, layout.text[0], layout.label[0])
        survey = Survey(corpus.table())
    words = match_text(survey, trained, reading.text)[0]
    pairs = pairs or next(iter(answer_columns(survey, "wordpair", words)), None)
    if pairs is None:
        raise table.notes.error(
            "has no pairs of words for the model to label. Give them by position, from 1, as in "
            f'{{"words": ["Ada", "left"], "{PAIRS}": [[1, 2]]}}'
            + (f", or give {rule.needs}." if rule else ".")
        )
    return survey, _marked(survey, words, pairs)


def _marked(survey: Survey, text: Column, pairs: Column) -> Iterator[Marked]:
    for line, cells in survey.rows:
        words, cell = words_of(cell_at(cells, text.index)), cell_at(cells, pairs.index)
        if isinstance(cell, Unlabelled):
            survey.notes.remark(f"no pairs could be made: {cell.reason}", line)
            cell = None
        try:
            sites = sites_in(cell, len(words))
        except LeftOut as reason:
            raise survey.notes.error(f"{reason}. Mend {pairs.name!r}.", line) from None
        yield Marked(words, sites)
