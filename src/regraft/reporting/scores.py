"""Scores that may be set beside one another, though some rows were fitted on a sample."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from regraft.core.results import Row
from regraft.core.types import FROZEN


class Score(NamedTuple):
    value: float
    reach: float
    """Half the width of its 95% interval."""

    def margin(self, other: "Score") -> float:
        """Of the difference. It is not paired, so it errs on the side of doubt."""
        return math.hypot(self.reach, other.reach)

    def beats(self, other: "Score") -> bool:
        return self.value - other.value > self.margin(other)


def is_probe(row: Row) -> bool:
    return not row.baseline and row.method in FROZEN


def is_tuned(row: Row) -> bool:
    return not row.baseline and row.method not in FROZEN


def only_sampled(row: Row) -> bool:
    return row.sampled is not None and not row.sampled.refitted


def on_dev(row: Row, *, as_sampled: bool) -> Score:
    low, high = row.dev_interval
    return Score(row.sampled.dev if as_sampled and row.sampled else row.dev, (high - low) / 2)


def on_test(row: Row, *, as_sampled: bool) -> Score:
    """Never corrected, since only the picks are."""
    low, high = row.interval
    own = row.dev if row.corrected else row.test
    return Score(row.sampled.test if as_sampled and row.sampled else own, (high - low) / 2)


def chosen(rows: Iterable[Row]) -> Row:
    """The best on dev data, where a refitted row has no advantage from its refit."""
    return max(
        rows,
        key=lambda row: (
            on_dev(row, as_sampled=True).value,
            not only_sampled(row),
            row.standing == "best",
        ),
    )
