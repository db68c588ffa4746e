"""How the next piece is chosen from a row of logits."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from regraft.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """Greedy, unless there are several beams or something to sample with."""

    beams: int = 1
    length_penalty: float = 1.0
    """Finished beams are ranked by their log probability over their length to this power."""
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    penalty: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        heat, share = self.temperature, self.top_p
        for flag, value, fine, wanted in (
            ("--temperature", heat, heat is None or 0 <= heat < math.inf, "0 or more"),
            ("--top-p", share, share is None or 0 < share <= 1, "above 0 and at most 1"),
            ("--penalty", self.penalty, 0 < self.penalty < math.inf, "above 0, and 1 for none"),
            ("--length-penalty", self.length_penalty, abs(self.length_penalty) <= 10, "-10 to 10"),
        ):
            if not fine:
                raise InputError(f"{flag} is {wanted}, not {value}.")
        if self.samples and self.beams > 1:
            raise InputError(
                "--beams looks for the likeliest text, and --temperature, --top-k and --top-p "
                "draw one at random. Give one or the other."
            )

    @property
    def samples(self) -> bool:
        asked = (self.temperature, self.top_k, self.top_p)
        return self.temperature != 0 and any(each is not None for each in asked)

    def filtered(self, logits: Tensor) -> Tensor:
        """What a sample is drawn from: temperature first, then top-k, then the nucleus."""
        logits = (logits - logits.amax(1, keepdim=True)) / max(self.temperature or 1, 1e-30)
        if self.top_k is not None:
            logits = top_k(logits, self.top_k)
        return logits if self.top_p in (None, 1) else nucleus(logits, self.top_p or 1)


def penalised(logits: Tensor, seen: Tensor, penalty: float) -> Tensor:
    """CTRL's penalty. Dividing a negative logit would raise it, so those are multiplied."""
    return torch.where(seen, torch.where(logits < 0, logits * penalty, logits / penalty), logits)


def top_k(logits: Tensor, count: int) -> Tensor:
    lowest = logits.topk(min(count, logits.shape[1])).values[:, -1:]
    return logits.masked_fill(logits < lowest, -math.inf)


def nucleus(logits: Tensor, share: float) -> Tensor:
    """Keeps the fewest pieces that have `share` of the probability between them."""
    shares, order = logits.softmax(1).sort(1, descending=True)
    beyond = shares.cumsum(1) - shares >= share
    return logits.masked_fill(beyond.scatter(1, order, beyond), -math.inf)


def drawn(logits: Tensor, chances: Tensor) -> Tensor:
    """The piece at each row's quantile, which is in (0, 1]. The result is (rows, 1)."""
    totals = logits.softmax(1).cumsum(1)
    return torch.searchsorted(totals, chances[:, None] * totals[:, -1:])
