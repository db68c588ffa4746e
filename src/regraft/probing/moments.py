"""All that a closed form needs to know of some vectors and their targets, from one pass."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from regraft.core.types import Array
from regraft.probing.designs import Matrix, at_sites, blocks_of, standardising
from regraft.tasks.targets import Gold


class Moments:
    """Of the standardised features X and the targets Y, which have a column for each class."""

    def __init__(
        self, matrix: Matrix, rows: Array, gold: Gold, *, ends_in_cosine: bool = False
    ) -> None:
        assert not isinstance(matrix, sparse.csr_array)
        vectors, values = at_sites(matrix), gold.to_learn(rows)
        self.count, self.width = len(rows), vectors.shape[1]
        self.mean, self.scale = standardising(vectors, rows, ends_in_cosine)
        self.of_classes = values.ndim == 1 and not gold.numeric
        self.cross = torch.zeros(self.width, gold.outputs, dtype=torch.float64)
        """X'Y."""
        self.sums, self.squares = torch.zeros(2, gold.outputs, dtype=torch.float64)
        self.fourths = 0.0
        """The sum of the rows' lengths to the fourth power."""
        self.wide: tuple[Tensor, Tensor] | None = None
        """X and Y themselves, if there are fewer rows than features."""
        if self.count < self.width:
            block = vectors.take(rows).sub_(self.mean).mul_(self.scale)
            targets = self._add(block, values)
            self.wide, self.gram = (block.double(), targets.double()), _gram(block.T)
            return
        self.gram = torch.zeros(self.width, self.width, dtype=torch.float64)
        """X'X, or if `wide`, XX'."""
        for part, block in blocks_of(vectors, rows):
            self._add(block.sub_(self.mean).mul_(self.scale), values[part])
            self.gram += _gram(block)

    @property
    def spreads(self) -> Tensor:
        """Each target's summed squares about its mean."""
        return torch.sub(self.squares, self.sums.square() / self.count)

    def ridge(self, penalty: float) -> Tensor:
        """The weights of least squares, of shape (features, outputs)."""
        shifted = self.gram.clone()
        shifted.diagonal().add_(penalty)
        factor = torch.linalg.cholesky(shifted)
        if self.wide is None:
            return torch.cholesky_solve(self.cross, factor)
        features, targets = self.wide
        return features.T @ torch.cholesky_solve(targets - targets.mean(0), factor)

    def _add(self, block: Tensor, values: Array) -> Tensor:
        outputs = len(self.sums)
        if self.of_classes:
            values = values[:, None] == np.arange(outputs)
        targets = torch.from_numpy(values.reshape(len(block), -1)[:, :outputs]).float()
        self.cross += block.T @ targets
        self.sums += targets.sum(0)
        self.squares += targets.square().sum(0)
        self.fourths += float(block.square().sum(1).double().square().sum())
        return targets


def _gram(block: Tensor) -> Tensor:
    return (block.T @ block).double()
