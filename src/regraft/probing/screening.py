"""A fit in closed form, which orders layers as the logistic one does in a fraction of its time.

For labels it is linear discriminant analysis with a shrunken covariance. Plain least squares
would do for two classes, but with many it hides some behind others.
"""

import torch
from torch import Tensor

from regraft.core.types import Array
from regraft.probing.designs import Matrix
from regraft.probing.moments import Moments
from regraft.runtime.head import Head
from regraft.tasks.targets import Gold

NEVER = -1e3  # The logit of a label that no row has.


class Discriminant:
    """A `Learner`. Each penalty costs one ridge regression, from which the discriminant follows."""

    def __init__(
        self, matrix: Matrix, rows: Array, gold: Gold, *, ends_in_cosine: bool = False
    ) -> None:
        self._moments = Moments(matrix, rows, gold, ends_in_cosine=ends_in_cosine)
        self._numeric = gold.numeric
        self.energy = float(self._moments.width)

    def fit(self, penalty: float, balanced: bool = False) -> Head:
        moments = self._moments
        weights, bias = moments.ridge(penalty), moments.sums / moments.count
        if moments.of_classes:
            weights, bias = self._among_classes(weights, balanced)
        elif not self._numeric:
            weights, bias = self._yes_or_no(weights)
        raw = weights * moments.scale[:, None]
        return Head(raw.float().numpy(), (bias - moments.mean.double() @ raw).float().numpy())

    def _among_classes(self, ridge: Tensor, balanced: bool) -> tuple[Tensor, Tensor]:
        """Taking the classes' means out of the covariance changes its rank by only so many."""
        moments = self._moments
        counts = moments.sums.clamp(min=1)
        unexplained = counts.diag() - moments.cross.T @ ridge
        weights = moments.count * torch.linalg.solve(unexplained, ridge, left=False)
        bias = -(moments.cross * weights).sum(0) / counts / 2
        if not balanced:
            bias += (counts / moments.count).log()
        return weights, bias.where(moments.sums > 0, NEVER)

    def _yes_or_no(self, ridge: Tensor) -> tuple[Tensor, Tensor]:
        """The same for each output alone."""
        moments = self._moments
        yes, no = moments.sums.clamp(min=0.5), (moments.count - moments.sums).clamp(min=0.5)
        explained = (moments.cross * ridge).sum(0)
        slope = moments.count / (moments.spreads - explained).clamp(min=1e-6)
        middle = (explained / yes - explained / no) / 2
        bias = (yes / no).log() - slope * middle
        return ridge * slope, bias.where(moments.sums > 0, NEVER)
