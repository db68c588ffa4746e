"""What fits a head to some rows of a matrix: the solver, or plain counting."""

from collections.abc import Callable
from typing import Protocol, cast

import numpy as np
from scipy import sparse

from regraft.core.types import Array
from regraft.probing.designs import Matrix, design_of
from regraft.probing.solver import PointingSolver, Solver, prior_logits
from regraft.runtime.head import Head
from regraft.tasks.targets import Gold


class Learner(Protocol):
    energy: float
    """The scale of a sensible penalty, or 0 where there is nothing to tune."""

    def fit(self, penalty: float, balanced: bool = False) -> Head: ...


MakeLearner = Callable[[Matrix, Array, Gold], Learner]
"""From the matrix, the rows to fit, and the answers for all of its rows."""


def linear(matrix: Matrix, rows: Array, gold: Gold, *, ends_in_cosine: bool = False) -> Learner:
    design = design_of(matrix, rows, ends_in_cosine=ends_in_cosine)
    if gold.keys is not None:
        return PointingSolver(design, gold.kind, gold.to_learn(rows), gold.owners[rows])
    return Solver(design, gold.kind, gold.to_learn(rows), gold.outputs)


class Counter:
    """Each word's most frequent label, or mean; with no features or a new word, the overall one."""

    energy = 0.0

    def __init__(self, matrix: Matrix, rows: Array, gold: Gold) -> None:
        values = gold.to_learn(rows) if gold.keys else gold.values[rows]
        # For a number, calibration supplies the mean. Each fold's own would seem to correlate.
        bias = np.zeros(gold.outputs, np.float32)
        if gold.known:
            bias = prior_logits(gold.kind, values, gold.known)
        weight = np.zeros((matrix.shape[1], len(bias)))
        if matrix.shape[1] and gold.kind == "number":
            seen = cast(sparse.csr_array, matrix)[rows]
            weight[:, 0] = seen.T @ (values - values.mean()) / (seen.sum(0) + 1 / 2)
        elif matrix.shape[1]:
            shape = (len(rows), len(bias))
            labels = sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), values)), shape)
            counts = (cast(sparse.csr_array, matrix)[rows].T @ labels).toarray()
            # Half an observation of the prior breaks ties, and outvotes no real one.
            smoothed = (counts + np.exp(bias) / 2) / (counts.sum(1, keepdims=True) + 1 / 2)
            weight = np.log(smoothed) - bias
        self._head = Head(weight.astype(np.float32), bias)

    def fit(self, penalty: float, balanced: bool = False) -> Head:
        return self._head
