"""Random choices that depend on a text alone: not on its file, its place there or `--seed`."""

import random
import zlib

from regraft.core.types import Input

NEGATIVE = "none"
"""The label of a pair that was drawn to stand against a true one."""


class Draws:
    def __init__(self, words: Input) -> None:
        self._random = random.Random(zlib.crc32(" ".join(words).casefold().encode()))

    def below(self, limit: int) -> int:
        # Only `random` is promised to give the same numbers in every version of Python.
        return int(self._random.random() * limit)
