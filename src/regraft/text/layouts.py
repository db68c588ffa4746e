"""How an example reaches the encoder, and how many vectors and rows of logits it gives."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from regraft.core.inputs import Choices, Focused
from regraft.core.sites import answers_for
from regraft.core.types import Array, Input
from regraft.text.places import passage_words

InputShape = Literal["text", "pair", "words", "passage"]
Layout = Literal["text", "joined", "apart", "words", "passage"]
"""A pair is `joined` in one input or encoded `apart`, and each option makes a pair. A `passage`
is joined to the question before it, and gives a vector for each of its words."""


def encoder_inputs(inputs: Sequence[Input], layout: Layout) -> tuple[Sequence[Input], InputShape]:
    if layout not in ("joined", "apart"):
        return inputs, layout
    pairs = [pair for item in inputs for pair in pairs_of(item)]
    if layout == "joined":
        return pairs, "pair"
    sides = ((pair, side) for pair in pairs for side in (0, 1))
    return [p.side(n) if isinstance(p, Focused) else (p[n],) for p, n in sides], "text"


def pairs_of(item: Input) -> list[Input]:
    return item.pairs() if isinstance(item, Choices) else [item]


def parts_in(item: Input, layout: Layout) -> int:
    """How many inputs to the encoder an example makes."""
    return (len(item.options) if isinstance(item, Choices) else 1) * (1 + (layout == "apart"))


def places_in(item: Input, layout: Layout | InputShape) -> int:
    """How many vectors each of those gives."""
    if layout == "words":
        return len(item)
    if layout == "passage":
        return 1 + len(passage_words(item[1]))
    return len(item.marks) if isinstance(item, Focused) and layout != "apart" else 1


def rows_in(item: Input, layout: Layout) -> int:
    """How many rows of logits an example gets."""
    if layout == "words":
        return answers_for(item)
    return places_in(item, layout) if layout == "passage" else parts_in(item, "joined")


def has_two_sides(item: Input, layout: Layout) -> bool:
    """Whether a row of logits comes from comparing two vectors."""
    return layout == "apart" or (isinstance(item, Focused) and len(item.marks) == 2)


def unpadded(logits: Array, inputs: Sequence[Input], rows: Sequence[int]) -> list[Array]:
    """Logits are (examples, rows, outputs), or for trees (examples, words, heads, relations).

    Each option counts as an example there.
    """
    if isinstance(inputs[0], Choices):
        return np.split(logits[:, 0], np.cumsum(rows)[:-1])
    if logits.ndim == 4:
        return [each[:count, : count + 1] for each, count in zip(logits, rows, strict=True)]
    return [each[:count] for each, count in zip(logits, rows, strict=True)]
