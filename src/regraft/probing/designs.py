"""A feature matrix as the solver sees it: standardised, rotated to uncorrelated coordinates.

Logits and residuals are laid out as (outputs, rows), so that a softmax runs along long rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from regraft.core.types import Array
from regraft.runtime.head import Head


@dataclass(frozen=True)
class AtSites:
    """Row i is the vector that `sites[i]` names, or for two, [x; y; x * y]. It is never stored."""

    vectors: Array
    sites: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sites), self.vectors.shape[1] * (3 if self.sites.shape[1] == 2 else 1)

    def fill(self, block: Tensor, rows: Array) -> Tensor:
        whole, parts = torch.from_numpy(self.vectors), block.split(self.vectors.shape[1], 1)
        for part, wanted in zip(parts, self.sites[rows].T, strict=False):
            if (np.diff(wanted) == 1).all():
                part.copy_(whole[wanted[0] : wanted[-1] + 1])
            else:
                part.copy_(whole.index_select(0, torch.from_numpy(wanted)))
        if parts[1:]:
            torch.mul(parts[0], parts[1], out=parts[2])
        return block

    def take(self, rows: Array) -> Tensor:
        return self.fill(torch.empty(len(rows), self.shape[1]), rows)


Matrix: TypeAlias = Array | AtSites | sparse.csr_array
Residuals = Callable[[Tensor, slice], Tensor]
"""Given some rows' logits, the loss's gradient with respect to them."""
Sweep = Callable[[Tensor, Residuals], Tensor]

BLOCK_VALUES = 1 << 20  # A block stays in the CPU's cache between its two products.
RESIDENT_ROWS = 8192
SAMPLE_ROWS = 12288


class Design(ABC):
    variances: Tensor
    """Of each coordinate."""
    energy: float
    """A row's typical squared length, against which the penalty is scaled."""

    @abstractmethod
    def sweep(self, weights: Tensor, residuals: Residuals) -> Tensor:
        """The gradient for (outputs, coordinates) weights, summed over the rows."""

    @abstractmethod
    def part(self, positions: Array) -> Sweep:
        """`sweep` over the rows at these positions only."""

    @abstractmethod
    def head(self, weights: Tensor, bias: Tensor) -> Head:
        """The same function, of the raw features."""


def design_of(matrix: Matrix, rows: Array, *, ends_in_cosine: bool = False) -> Design:
    if isinstance(matrix, sparse.csr_array):
        return _Sparse(matrix[rows])
    family = _Resident if len(rows) <= RESIDENT_ROWS else _Streamed
    return family(at_sites(matrix), rows, ends_in_cosine)


def apply_head(matrix: Matrix, rows: Array, head: Head) -> Array:
    if isinstance(matrix, sparse.csr_array):
        return np.asarray(matrix[rows] @ head.weight + head.bias)
    weight, bias = torch.from_numpy(head.weight), torch.from_numpy(head.bias)
    blocks = [torch.addmm(bias, block, weight) for _, block in blocks_of(at_sites(matrix), rows)]
    return torch.cat(blocks).numpy()


def at_sites(matrix: Array | AtSites) -> AtSites:
    if isinstance(matrix, AtSites):
        return matrix
    return AtSites(matrix, np.arange(len(matrix))[:, None])


def blocks_of(matrix: AtSites, rows: Array) -> Iterator[tuple[slice, Tensor]]:
    """Float32 copies of the rows, each overwriting the one before."""
    size = max(256, BLOCK_VALUES // matrix.shape[1])
    buffer = torch.empty(min(size, len(rows)), matrix.shape[1])
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        yield part, matrix.fill(buffer[: len(rows[part])], rows[part])


def standardising(matrix: AtSites, rows: Array, ends_in_cosine: bool) -> tuple[Tensor, Tensor]:
    """Each feature's mean, and what to multiply it by, which is 0 if it never varies."""
    # Sums are taken around a first guess at the mean, or float32 would lose small spreads.
    guess = next(blocks_of(matrix, rows))[1].mean(0)
    sums = torch.zeros(2, matrix.shape[1], dtype=torch.float64)
    for _, block in blocks_of(matrix, rows):
        sums[0] += block.sub_(guess).sum(0)
        sums[1] += block.square_().sum(0)
    offset, square = sums / len(rows)
    mean = (guess + offset).float()
    spread = (square - offset**2).clamp(min=0).sqrt().float()
    scale = torch.where(spread > 1e-4 * mean.abs() + 1e-12, 1 / spread, 0)
    if ends_in_cosine:  # One feature that is worth as much as all the others together.
        scale[-1] *= len(scale) ** 0.5
    return mean, scale


class _Dense(Design):
    _basis: Tensor
    """(coordinates, features): from centred raw features to the coordinates."""

    def __init__(self, matrix: AtSites, rows: Array, ends_in_cosine: bool) -> None:
        self._matrix, self._rows = matrix, rows
        self.energy = matrix.shape[1]
        self._mean, self._scale = standardising(matrix, rows, ends_in_cosine)

    def head(self, weights: Tensor, bias: Tensor) -> Head:
        raw = weights @ self._basis
        shifted = bias.double() - raw.double() @ self._mean.double()
        return Head(raw.T.contiguous().numpy(), shifted.float().numpy())

    def part(self, positions: Array) -> Sweep:
        block = self._matrix.take(self._rows[positions]).sub_(self._mean)

        def sweep(weights: Tensor, residuals: Residuals) -> Tensor:
            return residuals(weights @ self._basis @ block.T, slice(None)) @ block @ self._basis.T

        return sweep

    def _standardised(self, rows: Array) -> Tensor:
        return self._matrix.take(rows).sub_(self._mean).mul_(self._scale)

    def _rotate(self, sample: Tensor) -> Tensor:
        """Find the sample's principal axes, and return them as rows."""
        count, width = sample.shape
        wide = count < width  # The solution then lies in the span of the rows.
        values, vectors = torch.linalg.eigh(sample @ sample.T if wide else sample.T @ sample)
        axes: Tensor = vectors.T
        if wide:
            real = values > 1e-6 * values[-1].clamp(min=1e-6)
            values, axes = values[real], axes[real] @ sample / values[real].sqrt()[:, None]
        self.variances = values.clamp(min=0) / count
        self._basis = axes * self._scale
        return axes


class _Resident(_Dense):
    """Few rows: rotated once and kept."""

    def __init__(self, matrix: AtSites, rows: Array, ends_in_cosine: bool) -> None:
        super().__init__(matrix, rows, ends_in_cosine)
        standardised = self._standardised(rows)
        self._coordinates = standardised @ self._rotate(standardised).T

    def sweep(self, weights: Tensor, residuals: Residuals) -> Tensor:
        return residuals(weights @ self._coordinates.T, slice(None)) @ self._coordinates


class _Streamed(_Dense):
    """Many rows: read block by block as stored, while the weights are rotated instead."""

    def __init__(self, matrix: AtSites, rows: Array, ends_in_cosine: bool) -> None:
        super().__init__(matrix, rows, ends_in_cosine)
        count = min(len(rows), max(SAMPLE_ROWS, matrix.shape[1]))
        self._rotate(self._standardised(rows[np.linspace(0, len(rows) - 1, count).astype(int)]))

    def sweep(self, weights: Tensor, residuals: Residuals) -> Tensor:
        raw = weights @ self._basis
        gradient = torch.zeros_like(raw)
        for part, block in blocks_of(self._matrix, self._rows):
            block.sub_(self._mean)
            gradient.addmm_(residuals(raw @ block.T, part), block)
        return gradient @ self._basis.T


class _Sparse(Design):
    """Rows of unit length, left as they are, since centring would fill in the zeros."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._matrix, self._transposed = matrix, matrix.T.tocsr()
        self.variances = torch.from_numpy(matrix.power(2).sum(0) / matrix.shape[0]).float()
        self.energy = 1.0

    def sweep(self, weights: Tensor, residuals: Residuals) -> Tensor:
        logits = torch.from_numpy(self._matrix @ weights.T.contiguous().numpy())
        slopes = residuals(logits.T.contiguous(), slice(None))
        return torch.from_numpy(self._transposed @ slopes.T.contiguous().numpy()).T

    def part(self, positions: Array) -> Sweep:
        return _Sparse(self._matrix[positions]).sweep

    def head(self, weights: Tensor, bias: Tensor) -> Head:
        return Head(weights.T.contiguous().numpy(), bias.clone().numpy())
