"""Overlapping windows over input that is longer than an encoder can read."""

from itertools import pairwise
from typing import NamedTuple


class Stretch(NamedTuple):
    """A window reads `start:end`, and speaks for the pieces in `own_start:own_end`."""

    start: int
    end: int
    own_start: int
    own_end: int


def slide(length: int, capacity: int) -> list[Stretch]:
    """Cover `length` pieces with full windows that overlap by a quarter or more.

    Each piece is owned by one window, the one in which it is furthest from an edge.
    """
    if length <= capacity:
        return [Stretch(0, length, 0, length)]
    stride = capacity - capacity // 4
    starts = [*range(0, length - capacity, stride), length - capacity]
    middles = [(start + capacity + after) // 2 for start, after in pairwise(starts)]
    borders = [0, *middles, length]
    return [
        Stretch(start, start + capacity, borders[index], borders[index + 1])
        for index, start in enumerate(starts)
    ]


def slide_pair(first: int, second: int, capacity: int) -> list[tuple[Stretch, Stretch]]:
    """Windows over two texts at once. A short side stays whole; two long ones move in step."""
    for_first = min(first, max(capacity // 2, capacity - second))
    left, right = slide(first, for_first), slide(second, capacity - for_first)
    count = max(len(left), len(right))
    return [
        (left[index * len(left) // count], right[index * len(right) // count])
        for index in range(count)
    ]
