"""Comparing the layers of a big task on part of its training data."""

from dataclasses import replace

import numpy as np

from regraft.core.types import Array
from regraft.tasks.splits import Fold, Splits

SAMPLE = 30_000
WORTH_A_REFIT = 1.25


def some_of(examples: Array, lengths: Array, targets: int, seed: int) -> Array:
    """Whole examples at random, until they hold that many targets."""
    order = np.random.default_rng(seed).permutation(examples)
    return np.sort(order[: np.searchsorted(np.cumsum(lengths[order]), targets) + 1])


def sampled(splits: Splits, lengths: Array, targets: int, seed: int) -> Splits | None:
    """Nothing, if a sample would save little. Dev and test data stay whole."""
    if not targets or splits.folds[1:] or lengths[splits.train].sum() < WORTH_A_REFIT * targets:
        return None
    train = some_of(splits.train, lengths, targets, seed)
    return replace(splits, train=train, folds=[Fold(train, splits.dev)])
