"""Greedy, sampled and beam search over any model that can take a step.

A row is one unfinished text. Rows multiply as beams branch, and leave as soon as they end.
"""

import math
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from regraft.generation.decoding import Decoding, drawn, penalised


class Steps(Protocol):
    """Both methods give the logits of the next piece, as (rows, pieces)."""

    def first(self) -> Tensor:
        """With one row for each request."""

    def after(self, pieces: Tensor, rows: Tensor | None) -> Tensor:
        """Each new row is one of the old `rows` and a piece. None keeps the rows as they are."""


class Request(NamedTuple):
    limit: int
    """The most pieces to write."""
    given: Sequence[int] = ()
    """Pieces that the model must read before it writes. They are no part of the result."""
    seen: Sequence[int] = ()
    """Those that the penalty counts from the start."""
    number: int = 0
    """With the seed it decides the draws, so that batch mates do not."""


class Hypothesis(NamedTuple):
    pieces: tuple[int, ...] = ()
    """With the end token, if it has `ended`."""
    score: float = 0.0
    log_probability: float = 0.0
    """The model's own, before any penalty or filter."""
    ended: bool = False


class _Option(NamedTuple):
    piece: int
    score: float
    log_probability: float


class _Beam:
    """One request's hypotheses."""

    def __init__(self, request: Request, decoding: Decoding, ends: Collection[int]) -> None:
        self.live, self.finished = [Hypothesis()], list[Hypothesis]()
        self._limit, self._unread = request.limit, list(request.given)[::-1]
        self._decoding, self._ends = decoding, ends
        self._random = np.random.default_rng([decoding.seed, request.number])

    def chance(self) -> float:
        return 1.0 if self._unread else 1 - self._random.random()

    def extend(self, rows: Sequence[tuple[int, list[_Option]]]) -> list[tuple[int, int]]:
        """From each live hypothesis's row and options, the row and piece of each that goes on."""
        if self._unread:
            return [(rows[0][0], self._unread.pop())]
        beams, length = self._decoding.beams, len(self.live[0].pieces) + 1
        candidates = [
            (before.score + option.score, row, before, option)
            for before, (row, options) in zip(self.live, rows, strict=True)
            for option in options
            if option.score > -math.inf
        ]
        candidates.sort(key=lambda each: -each[0])
        self.live, moves = [], []
        for rank, (score, row, before, (piece, _, log_probability)) in enumerate(candidates):
            ended, total = piece in self._ends, before.log_probability + log_probability
            grown = Hypothesis((*before.pieces, piece), score, total, ended)
            if ended or length == self._limit:
                self.finished += [grown] * (rank < beams)
            else:
                self.live.append(grown)
                moves.append((row, piece))
                if len(moves) == beams:
                    break
        self.finished = sorted(self.finished, key=self._merit, reverse=True)[:beams]
        full = moves and len(self.finished) == beams
        if full and self._merit(self.live[0]) <= self._merit(self.finished[-1]):
            self.live, moves = [], []
        return moves

    def _merit(self, hypothesis: Hypothesis) -> float:
        return hypothesis.score / math.pow(len(hypothesis.pieces), self._decoding.length_penalty)


@torch.no_grad()
def search(
    steps: Steps, requests: Sequence[Request], decoding: Decoding, ends: Collection[int]
) -> list[list[Hypothesis]]:
    """For each request, up to `decoding.beams` texts, the best first."""
    beams = [_Beam(request, decoding, ends) for request in requests]
    active, logits = beams, steps.first()
    seen = None if decoding.penalty == 1 else _seen(requests, logits)
    while True:
        rows = enumerate(_options(logits.float(), seen, active, decoding, len(ends)))
        moves = [move for beam in active for move in beam.extend([*islice(rows, len(beam.live))])]
        if not (active := [beam for beam in active if beam.live]):
            return [beam.finished for beam in beams]
        parents, pieces = torch.tensor(moves, device=logits.device).T.contiguous()
        if seen is not None:
            seen = seen[parents].scatter_(1, pieces.clamp(max=logits.shape[1])[:, None], True)
        same = [row for row, _ in moves] == list(range(len(logits)))
        logits = steps.after(pieces, None if same else parents)


def _seen(requests: Sequence[Request], logits: Tensor) -> Tensor:
    """One more column takes the words that a model can read but not write."""
    size = logits.shape[1]
    seen = torch.zeros(len(requests), size + 1, dtype=torch.bool)
    for row, request in zip(seen, requests, strict=True):
        row[[min(piece, size) for piece in request.seen]] = True
    return seen.to(logits.device)


def _options(
    logits: Tensor, seen: Tensor | None, active: Sequence[_Beam], decoding: Decoding, ends: int
) -> list[list[_Option]]:
    logs = logits.log_softmax(1)
    # Beams are compared across rows, and only log probabilities can be.
    scores = logs if decoding.beams > 1 else logits
    if seen is not None:
        scores = penalised(scores, seen[:, :-1], decoding.penalty)
    if decoding.samples:
        pieces = drawn(decoding.filtered(scores), logits.new_tensor([b.chance() for b in active]))
    elif decoding.beams > 1:
        pieces = scores.topk(min(decoding.beams + ends, logits.shape[1])).indices
    else:
        pieces = scores.argmax(1, keepdim=True)
    columns = (each.tolist() for each in (pieces, scores.gather(1, pieces), logs.gather(1, pieces)))
    return [list(map(_Option, *row)) for row in zip(*columns, strict=True)]
