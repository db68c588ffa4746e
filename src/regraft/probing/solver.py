"""Linear probes by preconditioned L-BFGS: softmax, one sigmoid per label, or least squares.

A softmax on very many rows finishes with Newton steps.

The objective is the summed loss plus `penalty / 2` times the squared standardised weights, so
`penalty` is 1 / C of scikit-learn's `LogisticRegression` and alpha of its `Ridge`.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from regraft.core.types import POINTING_KINDS, Array, Kind
from regraft.models.grid import log_shares
from regraft.probing.designs import Design
from regraft.probing.newton import newton_direction
from regraft.runtime.head import Head

TOLERANCE = 3e-3
"""Stop once a step, and the forecast for the next, gain less than this share of the objective."""
MOST_STEPS = 300
FLAWLESS = 1e-3  # Rows of one class have no optimum: the bias would rise for ever.
HISTORY = 8
NEWTON_ROWS = range(80_000, 320_000)
"""Below, sweeps are cheap anyway. Above, a sample that fits in memory is too thin to trust."""
NEAR = 0.3
"""Newton steps take over once a step gains less than this share of the objective."""


class _Losses(NamedTuple):
    total: Tensor
    slopes: Tensor
    """The gradient at each logit."""
    curvatures: Tensor
    """The second derivative at each output, summed over the rows."""
    doubts: Tensor | None = None
    """For a softmax, the probability that each row gives to its wrong classes."""


def _softmax(logits: Tensor, classes: Tensor, weights: Tensor | None) -> _Losses:
    logits = logits.sub_(logits.amax(0)).clamp_(min=-60)  # Lower would give slow denormals.
    chosen = logits.gather(0, classes[None])[0]
    odds = logits.exp_()
    norms = odds.sum(0)
    probabilities, losses = odds.div_(norms), norms.log() - chosen
    doubts = 1 - (-losses).exp()
    curvatures = torch.addcmul(probabilities, probabilities, probabilities, value=-1)
    slopes = probabilities.scatter_add_(0, classes[None], torch.full_like(norms, -1)[None])
    if weights is None:
        return _Losses(losses.sum(), slopes, curvatures.sum(1), doubts)
    each = weights[classes]
    return _Losses(losses @ each, slopes.mul_(each), curvatures @ each, doubts)


def _sigmoid(logits: Tensor, present: Tensor) -> _Losses:
    present = present.T.float()
    total = torch.nn.functional.binary_cross_entropy_with_logits(logits, present, reduction="sum")
    probabilities = logits.clamp_(-40, 40).sigmoid_()
    curvatures = torch.addcmul(probabilities, probabilities, probabilities, value=-1)
    return _Losses(total, probabilities - present, curvatures.sum(1))


def _squares(logits: Tensor, values: Tensor) -> _Losses:
    errors = logits.sub_(values)
    return _Losses(errors.square().sum() / 2, errors, torch.tensor([float(len(values))]))


class _Point(NamedTuple):
    parameters: Tensor
    """Of shape (outputs, coordinates + 1), with the bias last."""
    objective: float
    gradient: Tensor
    curvatures: Tensor
    doubts: list[Tensor]


class Solver:
    """Fits one set of rows at any number of penalties, each from the nearest earlier fit."""

    def __init__(
        self, design: Design, kind: Kind, values: Array, outputs: int, tolerance: float = TOLERANCE
    ) -> None:
        self.energy = design.energy
        self._design, self._kind, self._tolerance = design, kind, tolerance
        self._scale, self._shift = 1.0, 0.0
        if kind == "number":
            self._scale, self._shift = float(values.std()) or 1.0, float(values.mean())
            self._targets = torch.from_numpy((values - self._shift) / self._scale).float()
        elif kind == "multilabel" or kind in POINTING_KINDS:
            self._targets = torch.from_numpy(values[:, :outputs])
        else:
            self._targets = torch.from_numpy(values).long()
            self._counts = torch.bincount(self._targets, minlength=outputs)
        self._start = torch.zeros(outputs, len(design.variances) + 1)
        if kind != "number" and kind not in POINTING_KINDS:
            self._start[:, -1] = torch.from_numpy(prior_logits(kind, values, outputs))
        self._solved: dict[tuple[float, bool], Tensor] = {}

    def fit(self, penalty: float, balanced: bool = False) -> Head:
        """`balanced` weights each class by the inverse of its frequency."""
        weights = None
        if balanced:
            weights = len(self._targets) / ((self._counts > 0).sum() * self._counts.clamp(min=1))
        nearest = min(
            self._solved,
            key=lambda key: (key[1] != balanced, abs(np.log(key[0] / penalty))),
            default=None,
        )
        start = self._start if nearest is None else self._solved[nearest]
        solution = self._solved[penalty, balanced] = self._minimise(start, penalty, weights)
        head = self._design.head(solution[:, :-1], solution[:, -1])
        return head.scaled(self._scale, self._shift)

    def _losses(self, logits: Tensor, part: slice, weights: Tensor | None) -> _Losses:
        if self._kind == "number":
            return _squares(logits, self._targets[part])
        if self._kind == "multilabel":
            return _sigmoid(logits, self._targets[part])
        return _softmax(logits, self._targets[part], weights)

    def _evaluate(self, parameters: Tensor, penalty: float, weights: Tensor | None) -> _Point:
        coefficients, bias = parameters[:, :-1].contiguous(), parameters[:, -1:]
        objective = penalty / 2 * float(coefficients.square().sum())
        gradient, curvatures = torch.zeros_like(parameters), torch.zeros(len(parameters))

        doubts: list[Tensor] = []

        def residuals(logits: Tensor, part: slice) -> Tensor:
            nonlocal objective
            losses = self._losses(logits.add_(bias), part, weights)
            objective += float(losses.total)
            gradient[:, -1] += losses.slopes.sum(1)
            curvatures.add_(losses.curvatures)
            if losses.doubts is not None:
                doubts.append(losses.doubts)
            return losses.slopes

        slopes = self._design.sweep(coefficients, residuals)
        torch.add(slopes, coefficients, alpha=penalty, out=gradient[:, :-1])
        return _Point(parameters, objective, gradient, curvatures, doubts)

    def _inverse_diagonal(self, point: _Point, penalty: float) -> Tensor:
        """The Hessian is near (curvature per output) x (variance per coordinate) + penalty.

        Dividing by that whitens the features, and gives a rare label steps of its own size.
        """
        curvatures = point.curvatures.clamp(min=0.1)[:, None]
        diagonal = torch.cat([curvatures * self._design.variances + penalty, curvatures], dim=1)
        return diagonal.reciprocal_().flatten()

    def _minimise(self, start: Tensor, penalty: float, weights: Tensor | None) -> Tensor:
        point = self._evaluate(start, penalty, weights)
        history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=HISTORY)
        gained = np.inf
        by_newton = bool(point.doubts) and len(self._targets) in NEWTON_ROWS
        for _ in range(MOST_STEPS):
            if point.objective < FLAWLESS:
                break
            gradient = point.gradient.flatten()
            inverse_diagonal = self._inverse_diagonal(point, penalty)
            if by_newton and gained < NEAR * point.objective:
                direction = newton_direction(
                    self._design,
                    point.parameters,
                    gradient,
                    classes=self._targets,
                    doubts=torch.cat(point.doubts),
                    weights=torch.ones(len(self._targets))
                    if weights is None
                    else weights[self._targets],
                    penalty=penalty,
                    inverse_diagonal=inverse_diagonal,
                )
            else:
                direction = _direction(gradient, inverse_diagonal, history)
            slope = float(gradient @ direction)
            if slope >= 0 or max(gained, -slope) < self._tolerance * point.objective:
                break
            after = self._backtrack(point, direction.view_as(start), slope, penalty, weights)
            if after is None:
                break
            moved = (after.parameters - point.parameters).flatten()
            bent = (after.gradient - point.gradient).flatten()
            if (bend := float(moved @ bent)) > 0:
                history.append((moved, bent, bend))
            gained, point = point.objective - after.objective, after
        return point.parameters

    def _backtrack(
        self, point: _Point, direction: Tensor, slope: float, penalty: float, weights: Tensor | None
    ) -> _Point | None:
        """Shorten a step until it gains. None when rounding hides whatever is left to gain."""
        step = 1.0
        while -slope * step > 1e-7 * point.objective:
            after = self._evaluate(point.parameters.add(direction, alpha=step), penalty, weights)
            rise = after.objective - point.objective
            if rise <= 1e-4 * step * slope:
                return after
            parabola = -slope * step / (2 * (rise - slope * step)) if np.isfinite(rise) else 0
            step *= min(0.5, max(0.1, parabola))
        return None


class PointingSolver(Solver):
    """Each output is a softmax down an example's own rows, which no bias can change."""

    def __init__(self, design: Design, kind: Kind, shares: Array, owners: Array) -> None:
        super().__init__(design, kind, shares, shares.shape[1])
        self._owners = torch.from_numpy(np.cumsum(np.diff(owners, prepend=owners[0]) != 0))
        # It is 0 for an example whose answer cannot be pointed at.
        totals = torch.zeros(int(self._owners[-1]) + 1, shares.shape[1])
        self._wholes = totals.index_add_(0, self._owners, self._targets)[self._owners]

    def _evaluate(self, parameters: Tensor, penalty: float, weights: Tensor | None) -> _Point:
        """A block may end inside an example, so the logits take a sweep of their own."""
        coefficients, logits = parameters[:, :-1].contiguous(), torch.empty_like(self._targets)
        self._design.sweep(coefficients, lambda found, part: logits.T[:, part].copy_(found))
        logs = log_shares(logits, self._owners)
        chances = logs.clamp(min=-60).exp() * self._wholes
        errors = (chances - self._targets).T.contiguous()
        slopes = self._design.sweep(coefficients, lambda _, part: errors[:, part])
        gradient = torch.nn.functional.pad(slopes + penalty * coefficients, (0, 1))
        size = penalty / 2 * float(coefficients.square().sum())
        loss = -float((self._targets * logs).sum(dtype=torch.float64))
        return _Point(parameters, size + loss, gradient, (chances * (1 - chances)).sum(0), [])


def _direction(
    gradient: Tensor, inverse_diagonal: Tensor, history: deque[tuple[Tensor, Tensor, float]]
) -> Tensor:
    """The two-loop recursion of L-BFGS."""
    direction, shares = -gradient, []
    for moved, bent, bend in reversed(history):
        shares.append(float(moved @ direction) / bend)
        direction.sub_(bent, alpha=shares[-1])
    direction.mul_(inverse_diagonal)
    if history:
        _, bent, bend = history[-1]
        direction.mul_(bend / float(bent @ (bent * inverse_diagonal)))
    for moved, bent, bend in history:
        direction.add_(moved, alpha=shares.pop() - float(bent @ direction) / bend)
    return direction


def prior_logits(kind: Kind, values: Array, outputs: int) -> Array:
    """The best answer that ignores the input."""
    if kind == "multilabel":
        shares = (values[:, :outputs].sum(0) + 0.5) / (len(values) + 1)
        return np.asarray(np.log(shares / (1 - shares)), np.float32)
    counts = np.bincount(values, minlength=outputs) + 0.01
    return np.asarray(np.log(counts / counts.sum()), np.float32)
