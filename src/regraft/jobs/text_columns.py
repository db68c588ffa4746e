"""Where the texts of a table are, for a model that has not seen such a table before."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from regraft.core import progress
from regraft.data.sources import Data, open_table
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.tables import roles
from regraft.tasks.tables.survey import Survey
from regraft.tasks.unlabelled import input_hints


def with_text_columns(
    schema: Schema, data: Data, reading: Reading, count: int | None = None
) -> Schema:
    """`schema` names one column. Without a `count`, the table may turn out to hold pairs.

    A pipe can be read only once, so there it takes --text twice to say so.
    """
    if reading.text:
        return replace(schema, text=tuple(map(str, reading.text[:count])))
    is_pipe = isinstance(data, str | PathLike) and (str(data) == "-" or Path(data).is_fifo())
    if is_pipe or isinstance(data, Iterator) or schema.word_level:
        return schema
    survey = Survey(open_table(data, input_hints(schema, reading)), streaming=True)
    if not survey.held or len(survey.columns) < 2 or survey.table.sentences:
        return schema
    names = tuple(column.name for column in roles.text_columns(survey, [], count))
    if names != schema.text:
        progress.say(f"The text is taken from {' and '.join(names)}; --text chooses.")
    return replace(schema, text=names)
