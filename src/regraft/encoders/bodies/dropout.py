"""Dropout that costs little on a CPU, where drawing the mask can take longer than the layer."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """One 64-bit draw decides four units."""

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.p and states.is_cpu):
            return super().forward(states)
        count, dropped = states.numel(), min(round(self.p * _LEVELS), _LEVELS - 1)
        bits = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        # In place, each level becomes 1 if it is kept and else 0.
        kept = bits.view(torch.int16)[:count].view(states.shape).ge_(dropped - _LEVELS // 2)
        return states * kept.to(states.dtype).mul_(_LEVELS / (_LEVELS - dropped))


class LockedDropout(nn.Dropout):
    """Drops the same units at every position of a row."""

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.p):
            return states
        return states * super().forward(torch.ones_like(states[:, :1]))
