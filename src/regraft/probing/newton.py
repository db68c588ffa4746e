"""Newton steps for a softmax probe on many rows.

A row that is already classified with confidence adds next to nothing to the Hessian. So a small
sample of the doubtful rows gives nearly the exact one, at a fraction of the cost of a sweep.
"""

import numpy as np
import torch
from torch import Tensor

from regraft.core.types import Array
from regraft.probing.designs import Design

SAMPLE_SHARE = 0.1
MOST_ITERATIONS = 30
RESIDUAL_LEFT = 0.25
PULL = 0.3


def _sample(doubts: Array) -> tuple[Array, Array]:
    """Rows taken in proportion to their doubt, with the chance that each had. Not random."""
    size = SAMPLE_SHARE * len(doubts)
    chances = np.maximum(doubts.astype(np.float64), 1e-9)
    for _ in range(4):  # What is cut off at 1 goes to the other rows.
        chances = np.minimum(1, chances * size / chances.sum())
    positions = np.flatnonzero(np.diff(np.floor(np.cumsum(chances)), prepend=0))
    return positions, chances[positions]


def newton_direction(
    design: Design,
    parameters: Tensor,
    gradient: Tensor,
    *,
    classes: Tensor,
    doubts: Tensor,
    weights: Tensor,
    penalty: float,
    inverse_diagonal: Tensor,
) -> Tensor:
    """Solve for the step by preconditioned conjugate gradients, roughly.

    `doubts` is each row's probability of a wrong class, and `weights` its weight in the loss.
    """
    positions, chances = _sample((doubts * weights).numpy())
    sweep, scales = design.part(positions), weights[positions] / torch.from_numpy(chances).float()
    probabilities = torch.empty(len(parameters), len(positions))

    def remember(logits: Tensor, rows: slice) -> Tensor:
        logits = logits.add_(parameters[:, -1:])
        return probabilities.copy_(logits.sub_(logits.amax(0)).clamp_(min=-30).softmax(0))

    sweep(parameters[:, :-1], remember)
    # A row that is confidently wrong has no curvature yet, but will on its way to being right.
    # Without some of that, steps overshoot.
    pull = PULL * doubts[positions] ** 2
    probabilities.mul_(1 - pull).scatter_add_(0, classes[positions][None], pull[None])

    def bent(flat: Tensor) -> Tensor:
        vector = flat.view_as(parameters)
        product = penalty * vector

        def residuals(logits: Tensor, rows: slice) -> Tensor:
            moved = logits.add_(vector[:, -1:]).mul_(probabilities)
            slopes = moved.addcmul_(probabilities, moved.sum(0), value=-1).mul_(scales)
            product[:, -1] = slopes.sum(1) + 0.1 * vector[:, -1]  # Nothing else bounds a bias.
            return slopes

        slopes = sweep(vector[:, :-1], residuals)
        product[:, :-1] += slopes
        return product.flatten()

    step, residual = torch.zeros_like(gradient), -gradient
    search = residual * inverse_diagonal
    size = first_size = float(residual @ search)
    for _ in range(MOST_ITERATIONS):
        image = bent(search)
        bend = float(search @ image)
        if bend <= 0:
            break
        step.add_(search, alpha=size / bend)
        residual.sub_(image, alpha=size / bend)
        scaled = residual * inverse_diagonal
        size, before = float(residual @ scaled), size
        if size < RESIDUAL_LEFT**2 * first_size:
            break
        search = scaled.add_(search, alpha=size / before)
    return step
