"""Data to be labelled, streamed as one input for each example."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from regraft.core.progress import warn
from regraft.core.types import POINTING_KINDS
from regraft.data.lookahead import at_hand
from regraft.data.sources import Data, open_table
from regraft.data.table import Hints, is_blank
from regraft.tasks.cells import LeftOut, cell_at, list_of, text_of, words_of
from regraft.tasks.reading import INFERRED, Reading, Schema
from regraft.tasks.tables.asked import match_inputs
from regraft.tasks.tables.asked_rows import id_columns, id_of, read_input
from regraft.tasks.tables.layout import match_text
from regraft.tasks.tables.survey import Survey
from regraft.tasks.unlabelled_pairs import pairs_to_label

Item = str | tuple[str, ...]


def read_bursts(
    data: Data, *, trained: Schema, reading: Reading = INFERRED
) -> Iterator[Iterator[Item]]:
    """A text, a pair of texts or the words of a sentence for each example, and "" for a blank.

    For a model of word pairs each is `Marked`, and may have no pairs or no words.

    A burst ends where a pipe pauses, so that a batch need not wait to be full, and is to be used
    up before the next is asked for. What was noticed goes to the progress listener at the end.
    """
    inputs: Iterator[Item]
    table = open_table(data, input_hints(trained, reading))
    if trained.kind == "wordpair":
        survey, inputs = pairs_to_label(table, trained, reading)
    else:
        survey = Survey(table, streaming=True)
        detailed = trained.kind in POINTING_KINDS or trained.asking.marks
        inputs = (_detailed if detailed else _inputs)(survey, trained, reading)
    for first in inputs:
        yield at_hand(chain([first], inputs), survey.waiting)
    for message in survey.notes.messages():
        warn(message)


def read_ids(data: Data, *, trained: Schema, reading: Reading = INFERRED) -> list[Any]:
    """What a benchmark's file calls each example that `read_bursts` gives, or None for each."""
    survey = Survey(open_table(data, input_hints(trained, reading)))
    columns = id_columns(survey, trained.kind)
    return [id_of(cells, columns) if columns else None for _, cells in survey.rows]


def _detailed(survey: Survey, trained: Schema, reading: Reading) -> Iterator[Item]:
    if survey.held:
        layout = match_inputs(survey, trained, reading)
        for line, cells in survey.rows:
            if any(is_blank(cell_at(cells, column.index)) for column in layout.text):
                yield ""
                continue
            try:
                yield read_input(survey, layout, line, cells)
            except LeftOut as reason:
                raise survey.notes.error(f"{reason}. Mend the row, or remove it.", line) from None


def _inputs(survey: Survey, trained: Schema, reading: Reading) -> Iterator[Item]:
    if survey.held:
        columns = match_text(survey, trained, reading.text)
        split = trained.word_level and columns[0].shape == "list"
        for line, cells in survey.rows:
            if survey.is_overlong(cells):
                survey.notes.remark("cells past the last column were ignored", line)
            found = [cell_at(cells, column.index) for column in columns]
            if split and list_of(found[0]) is not None:
                yield words_of(found[0]) or ""
                continue
            texts = tuple(map(text_of, found))
            if any(map(str.strip, texts)):
                yield texts if len(texts) == 2 else texts[0]
            else:
                yield ""


def input_hints(trained: Schema, reading: Reading) -> Hints:
    hints = reading.hints(trained)
    plain = len(trained.text) == 1 and not (reading.text or reading.marks or trained.asking.columns)
    return replace(hints, plain=plain, streaming=True, names=trained.text if plain else hints.names)
