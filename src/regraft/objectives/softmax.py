"""Cross-entropy over a large vocabulary, with no full-size copy of the logits in float32.

The gradient is formed along with the loss, a few rows at a time, while those are in the cache.
"""

from typing import Any

import torch
from torch import Tensor

_LOGITS_AT_ONCE = {"cpu": 2**17}
_LOGITS_ON_A_GPU = 2**27


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, answers: Tensor, smoothing: float) -> Tensor:
        pieces, learns = logits.shape[1], context.needs_input_grad[0]
        rows = max(1, _LOGITS_AT_ONCE.get(logits.device.type, _LOGITS_ON_A_GPU) // pieces)
        gradient, losses = torch.empty_like(logits if learns else logits[:0]), []
        for start in range(0, max(1, len(logits)), rows):
            right = answers[start : start + rows, None]
            logs = logits[start : start + rows].log_softmax(1, dtype=_wide(logits))
            loss = -logs.gather(1, right)[:, 0]
            losses.append(loss.lerp(-logs.mean(1), smoothing) if smoothing else loss)
            if learns:
                shares = logs.exp_().sub_(smoothing / pieces) if smoothing else logs.exp_()
                shares.scatter_add_(1, right, shares.new_full(right.shape, smoothing - 1))
                gradient[start : start + rows] = shares
        context.gradient = gradient
        return torch.cat(losses)

    @staticmethod
    def backward(context: Any, weights: Tensor) -> tuple[Tensor, None, None]:
        # Taken out, so that a second pass backward fails and does not scale it again.
        gradient = vars(context).pop("gradient")
        return gradient.mul_(weights[:, None].to(gradient.dtype)), None, None


def _wide(logits: Tensor) -> torch.dtype:
    return torch.promote_types(logits.dtype, torch.float32)


def cross_entropy(logits: Tensor, answers: Tensor, smoothing: float = 0.0) -> Tensor:
    """One loss for each row of (targets, pieces), in float32."""
    losses: Tensor = _CrossEntropy.apply(logits, answers, smoothing)
    return losses
