"""The features of the baseline for answers: how near each word is to words of the question."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from regraft.core.types import Array, Input
from regraft.text.places import passage_words
from regraft.text.words import words_in

_REACHES = (1, 2, 5, 15)
_SHAPES = (str.istitle, str.isdigit, str.isalnum)
FEATURES = 3 + 2 * len(_REACHES) + 3 * len(_SHAPES)


def overlap_features(inputs: Sequence[Input]) -> sparse.csr_array:
    return sparse.vstack([sparse.csr_array(_rows(*item)) for item in inputs], format="csr")


def _rows(question: str, passage: str) -> Array:
    """The first is that of no answer. A word counts for less the more often the passage has it."""
    words = [passage[start:end] for start, end in passage_words(passage)]
    folded, asked = [word.casefold() for word in words], set(words_in(question.casefold(), "fine"))
    counts = Counter(folded)
    matches = np.array([(word in asked) / counts[word] for word in folded])
    sums, places = np.concatenate([[0], np.cumsum(matches)]), np.arange(len(words))
    columns = [matches]
    for reach in _REACHES:
        before = sums[places] - sums[(places - reach).clip(min=0)]
        after = sums[(places + 1 + reach).clip(max=len(words))] - sums[places + 1]
        columns += [before / reach**0.5, after / reach**0.5]
    for shape in _SHAPES:
        padded = np.array([False, *map(shape, words), False])
        columns += [padded[:-2], padded[1:-1], padded[2:]]
    rows = np.zeros((1 + len(words), FEATURES), np.float32)
    rows[0, :2] = 1, len(asked & counts.keys()) / max(1, len(asked))
    rows[1:, 2:] = np.stack(columns, axis=1)
    return rows
