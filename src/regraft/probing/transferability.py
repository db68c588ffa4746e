"""Scores that rank vectors by their training labels alone, with no fit and no dev data."""

from collections.abc import Callable

import torch
from torch import Tensor

from regraft.probing.moments import Moments

_MOST_STEPS = 100
_SETTLED = 1e-3
_TINY = 1e-12


def logme(moments: Moments) -> float:
    """The log evidence of a Bayesian linear model, for each row (You et al. 2021)."""
    present = moments.squares > 0
    values, along = _spectrum(moments)
    values, along = values[:, None], along[:, present]
    count, outside = moments.count, (moments.squares[present] - along.sum(0)).clamp(min=0)

    def fitted(ratio: Tensor) -> tuple[Tensor, Tensor]:
        """The squared lengths of the weights and of the errors."""
        shrunk = along / (ratio + values) ** 2
        return (values * shrunk).sum(0) + _TINY, ratio**2 * shrunk.sum(0) + outside + _TINY

    alpha = beta = torch.ones_like(outside)
    for _ in range(_MOST_STEPS):
        ratio = alpha / beta
        weights, errors = fitted(ratio)
        used = (values / (ratio + values)).sum(0).clamp(_TINY, count - 1e-6)
        alpha, beta = used / weights, (count - used) / errors
        if ((alpha / beta / ratio - 1).abs() < _SETTLED).all():
            break
    weights, errors = fitted(alpha / beta)
    # An axis that no row lies along adds as much to the prior's term as it takes from this one.
    volume = (values * beta / alpha).log1p().sum(0)
    evidence = count * (beta / (2 * torch.pi)).log() - volume - beta * errors - alpha * weights
    return float(evidence.mean().nan_to_num() / 2 / count)


def _spectrum(moments: Moments) -> tuple[Tensor, Tensor]:
    """The eigenvalues of F'F for the raw features, and the targets' squares along each axis."""
    mean, scale = moments.mean.double(), moments.scale.double()
    spread = torch.where(scale > 0, 1 / scale, 0)
    if moments.wide:
        features, targets = moments.wide[0] * spread + mean, moments.wide[1]
        values, axes = torch.linalg.eigh(features @ features.T)
        along = (axes.T @ targets) ** 2
    else:
        gram = moments.gram * spread.outer(spread) + moments.count * mean.outer(mean)
        values, axes = torch.linalg.eigh(gram)
        cross = moments.cross * spread[:, None] + mean.outer(moments.sums)
        along = (axes.T @ cross) ** 2 / values[:, None]
    real = values > 1e-9 * values[-1]
    return values[real], along[real]


def h_score(moments: Moments, shrinkage: float | None = None) -> float:
    """How much of the vectors' variance lies between the labels (Bao et al. 2019).

    Unshrunk, it reaches its most for any vectors as wide as they are many.
    """
    share = ledoit_wolf(moments) if shrinkage is None else shrinkage
    share = min(max(share, 1e-6), 1 - 1e-6)
    variance = max(float(moments.gram.trace()) / moments.width, _TINY)
    explained = (moments.cross * moments.ridge(variance * share / (1 - share))).sum(0)
    wholes = moments.sums if moments.of_classes else moments.spreads
    return float((explained / wholes.clamp(min=_TINY)).sum())


def ledoit_wolf(moments: Moments) -> float:
    """How far to draw the covariance towards a sphere (Ledoit and Wolf 2004)."""
    count = moments.count
    size = float(moments.gram.square().sum()) / count**2
    distance = size - (float(moments.gram.trace()) / count) ** 2 / moments.width
    noise = (moments.fourths / count - size) / count
    return min(noise / distance, 1.0) if distance > 0 else 1.0


ESTIMATES: dict[str, Callable[[Moments], float]] = {"logme": logme, "hscore": h_score}
