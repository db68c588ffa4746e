"""Windows to padded arrays, with little padding."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from regraft.core.types import Array
from regraft.text.spelling import FILLER, spelled
from regraft.text.tokenizer import NO_ROW, Tokenized, Window

Pooling = Literal["mean", "first", "last", "max"]
POOLINGS: tuple[Pooling, ...] = get_args(Pooling)


class Bags(NamedTuple):
    """The positions of a flattened batch to pool: bag `i` starts at `starts[i]`, for `rows[i]`."""

    positions: Array
    starts: Array
    rows: Array


class Padded(NamedTuple):
    """Arrays of shape (windows, positions), padded on the right."""

    ids: Array
    """With a third axis for an encoder that reads each word's characters."""
    mask: Array
    segments: Array
    rows: Array
    firsts: Array
    lasts: Array

    def pooled(self, pooling: Pooling) -> Array:
        """Which positions count."""
        return {"first": self.firsts, "last": self.lasts}.get(pooling, self.rows != NO_ROW)

    def bags(self, pooling: Pooling) -> Bags:
        positions = np.flatnonzero(self.pooled(pooling))
        rows = self.rows.ravel()[positions]
        starts = np.flatnonzero(np.diff(rows, prepend=NO_ROW))
        return Bags(positions, starts, rows[starts])


def batches(inputs: Sequence[Tokenized], *, tokens: int, pad_id: int) -> Iterator[Padded]:
    """Batches of about `tokens` positions, longest first. Rows count through all of `inputs`."""
    first_rows = np.cumsum([0, *(item.rows for item in inputs)])
    windows = [
        (window, int(first_row))
        for item, first_row in zip(inputs, first_rows, strict=False)
        for window in item.windows
    ]
    windows.sort(key=lambda entry: -len(entry[0].ids))
    start = 0
    while start < len(windows):
        count = max(1, tokens // len(windows[start][0].ids))
        yield pad(windows[start : start + count], pad_id)
        start += count


def pad(windows: list[tuple[Window, int]], pad_id: int) -> Padded:
    """Each window comes with the number of its input's first row."""
    shape = (len(windows), max(len(window.ids) for window, _ in windows))
    characters = windows[0][0].characters
    blank = np.full(characters, FILLER) if characters else np.array(pad_id)
    batch = Padded(
        ids=np.full((*shape, *blank.shape), blank, np.int64),
        mask=np.zeros(shape, np.int64),
        segments=np.zeros(shape, np.int64),
        rows=np.full(shape, NO_ROW, np.int64),
        firsts=np.zeros(shape, bool),
        lasts=np.zeros(shape, bool),
    )
    for index, (window, first_row) in enumerate(windows):
        real = (index, slice(len(window.ids)))
        rows = np.array(window.rows)
        batch.ids[real] = spelled(window.ids, characters) if characters else window.ids
        batch.mask[real] = 1
        batch.segments[real] = window.segments
        batch.rows[real] = np.where(rows == NO_ROW, NO_ROW, rows + first_row)
        batch.firsts[real] = window.firsts
        batch.lasts[real] = window.lasts
    return batch
