"""A linear-chain conditional random field (Lafferty et al. 2001). `runtime.chains` decodes it."""

import torch
from torch import Tensor, nn

from regraft.runtime.chains import FORBIDDEN

_UNDERFLOW = 1e-25


class CRF(nn.Module):
    """`allowed[a, b]` says whether tag `b` may follow `a`. The last index is a sentence's edge."""

    allowed: Tensor

    def __init__(self, allowed: Tensor) -> None:
        super().__init__()
        self.register_buffer("allowed", allowed.bool())
        self.transitions = nn.Parameter(torch.zeros(allowed.shape, device=allowed.device))

    def loss(self, emissions: Tensor, tags: Tensor, present: Tensor) -> Tensor:
        """The negative log-likelihood, summed over right-padded sentences of allowed tags.

        `emissions` is (sentences, words, tags), and the others are (sentences, words).
        """
        with torch.autocast(emissions.device.type, enabled=False):
            table = self._table()
            emissions = emissions.float().masked_fill(~present[..., None], 0)
            # A word's shift cancels out, and without it a long sentence's sums lose their digits.
            emissions = emissions - emissions.detach().amax(2, keepdim=True)
            totals = _log_partitions(emissions, table, present)
            losses = totals - _path_scores(emissions, table, tags, present)
            return losses.masked_fill(~present[:, 0], 0).sum()

    def table(self) -> tuple[tuple[float, ...], ...]:
        return tuple(map(tuple, self._table().tolist()))

    def _table(self) -> Tensor:
        return self.transitions.float().masked_fill(~self.allowed, FORBIDDEN)


def _path_scores(emissions: Tensor, table: Tensor, tags: Tensor, present: Tensor) -> Tensor:
    edge = len(table) - 1
    emitted = emissions.gather(2, tags.masked_fill(~present, 0)[..., None])[..., 0]
    path = nn.functional.pad(tags.masked_fill(~present, edge), (1, 1), value=edge)
    moves = table[path[:, :-1], path[:, 1:]]
    taken = nn.functional.pad(present, (1, 0), value=True)
    return emitted.sum(1) + moves.masked_fill(~taken, 0).sum(1)


def _log_partitions(emissions: Tensor, table: Tensor, present: Tensor) -> Tensor:
    moves, start, end = table[:-1, :-1], table[-1, :-1], table[:-1, -1]
    first, *rest = emissions.unbind(1)
    scores = _by_products(first + start, rest, moves)
    if scores is None:
        scores = _by_logarithms(first + start, rest, moves)
    last = (present.sum(1) - 1).clamp(min=0)
    return (scores[last, torch.arange(len(last), device=last.device)] + end).logsumexp(1)


def _by_products(first: Tensor, rest: list[Tensor], moves: Tensor) -> Tensor | None:
    """The forward scores, at one matrix product a word, or None if float32 cannot hold them."""
    ceiling = moves.detach().amax(0)
    odds, scores, sums = (moves - ceiling).exp(), [first], []
    for emission in rest:
        top = scores[-1].detach().amax(1, keepdim=True)
        sums.append((scores[-1] - top).exp() @ odds)
        scores.append(sums[-1].log() + (top + ceiling) + emission)
    if sums and not torch.stack(sums).min() > _UNDERFLOW:
        return None
    return torch.stack(scores)


def _by_logarithms(first: Tensor, rest: list[Tensor], moves: Tensor) -> Tensor:
    scores = [first]
    for emission in rest:
        scores.append((scores[-1][:, :, None] + moves).logsumexp(1) + emission)
    return torch.stack(scores)
