"""Whole examples as the arrays that a model takes, whether torch or ONNX Runtime runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from regraft.core.inputs import Choices
from regraft.core.sites import marked_rows, padded_sites
from regraft.core.types import Array, Input
from regraft.text.batches import Pooling, pad
from regraft.text.layouts import Layout, encoder_inputs, parts_in, rows_in, unpadded
from regraft.text.tokenizer import NO_ROW, Tokenized, Tokenizer

Grain = Literal["text", "word", "piece"]
"""What a head gets one vector for."""

Example = Sequence[Tokenized]
"""One input to the encoder, two for a pair that is encoded apart, and so many for each option."""


class Feed(NamedTuple):
    """Windows for the encoder, and how their positions fill a grid of (inputs, places).

    Three words, the first in two pieces, then a sentence of one word:

        slots    -1  0  0  1  2 -1        present  1 1 1
                 -1  3 -1 -1 -1 -1                 1 0 0
    """

    ids: Array
    mask: Array
    segments: Array
    slots: Array
    """For each position, the cell of the flattened grid that it is pooled into, or -1."""
    present: Array
    """Of shape (inputs, places). A whole text has one place."""
    pairs: Array | None = None
    """For a model of pairs of words, their places: (inputs, pairs, 2)."""


@dataclass(frozen=True, kw_only=True)
class Feeder:
    tokenizer: Tokenizer
    layout: Layout
    pooling: Pooling
    grain: Grain
    links: bool = False
    marks: tuple[int, ...] = ()

    def tokenize(self, inputs: Sequence[Input]) -> list[Example]:
        parts = iter(self.tokenizer(*encoder_inputs(inputs, self.layout)))
        return [list(islice(parts, parts_in(item, self.layout))) for item in inputs]

    def __call__(self, examples: Sequence[Example]) -> Feed:
        parts = [part for example in examples for part in example]
        places = np.array([self._places(part) for part in parts])
        width = int(places.max())
        windows = [
            (window, number * width) for number, part in enumerate(parts) for window in part.windows
        ]
        batch = pad(windows, self.tokenizer.settings.pad_id)
        present = np.arange(width) < places[:, None]
        if self.grain == "piece":
            slots = np.full_like(batch.rows, NO_ROW)
            slots[batch.mask > 0] = np.flatnonzero(present)
        else:
            slots = np.where(batch.pooled(self.pooling), batch.rows, NO_ROW)
        return Feed(batch.ids, batch.mask, batch.segments, slots, present)

    def logits(
        self, inputs: Sequence[Input], run: Callable[[Feed], Array], tokens: int
    ) -> list[Array]:
        """Each input's rows of what `run` gives, asked in batches of about `tokens` positions."""
        if choices := [item for item in inputs if isinstance(item, Choices)]:
            each = self.logits([pair for item in choices for pair in item.pairs()], run, tokens)
            return unpadded(np.stack(each), choices, [len(item.options) for item in choices])
        examples = self.tokenize(inputs)
        found: dict[int, Array] = {}
        for group in by_length(shapes(examples), tokens):
            feed = self([examples[index] for index in group])
            asked = [inputs[index] for index in group]
            rows = [examples[index][0].rows for index in group]
            if self.links:
                feed = feed._replace(pairs=padded_sites(asked))
                rows = [rows_in(item, self.layout) for item in asked]
            found.update(zip(group.tolist(), unpadded(run(feed), asked, rows), strict=True))
        return [
            found[index][... if self.links else marked_rows(item)]
            for index, item in enumerate(inputs)
        ]

    def _places(self, part: Tokenized) -> int:
        if self.grain == "piece":
            return sum(len(window.ids) for window in part.windows)
        return part.rows


def shapes(examples: Sequence[Example]) -> Array:
    """For each example, how many windows it has and the length of the longest."""
    lengths = ([len(window.ids) for part in each for window in part.windows] for each in examples)
    return np.array([(len(each), max(each)) for each in lengths]).reshape(-1, 2)


def by_length(shapes: Array, tokens: int) -> list[Array]:
    """Rows of `shapes` in groups of at most `tokens` padded positions, or of one, longest first."""
    order = np.lexsort((-shapes[:, 0], -shapes[:, 1]))
    windows = np.cumsum(shapes[order, 0])
    groups, start = [], 0
    while start < len(order):
        count, length = shapes[order[start]]
        room = windows[start] - count + tokens // length
        end = max(start + 1, int(np.searchsorted(windows, room, side="right")))
        groups.append(order[start:end])
        start = end
    return groups
