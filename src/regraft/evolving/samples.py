"""Held-out text in two parts: one gives the fitnesses, and the other is kept for the check."""

from typing import NamedTuple

import numpy as np
import torch

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.encoders.devices import batch_tokens
from regraft.models.language import LanguageModel
from regraft.objectives.base import Draw
from regraft.objectives.text.passes import TextPass
from regraft.text.feeds import by_length

FEWEST_EXAMPLES = 2


class Sample:
    """Laid out once, so that every genome is scored on the same masks."""

    def __init__(self, taken: TextPass, examples: Array, seed: int, device: torch.device) -> None:
        (self._name,), self._pass = taken.weights, taken
        groups = by_length(taken.shapes[examples], batch_tokens(device))
        self._batches = [taken.marked(examples[group], Draw(seed, 0)) for group in groups]
        self.examples: Array = examples[np.concatenate(groups)]
        counts = [batch.wanted(self._name).sum(1) for batch in self._batches]
        self.targets: Array = torch.cat(counts).cpu().numpy()

    @torch.no_grad()
    def sums(self, model: LanguageModel) -> Array:
        """Each example's loss, summed over its targets."""
        found = (self._pass.losses(model, batch).values() for batch in self._batches)
        losses = torch.cat([each.float() for terms in found for each in terms]).cpu().numpy()
        rows = np.repeat(np.arange(len(self.targets)), self.targets)
        return np.bincount(rows, losses, len(self.targets))

    def mean(self, sums: Array) -> float:
        return float(sums.sum() / self.targets.sum())

    def trivial(self, frequencies: Array) -> float:
        answers = torch.cat([batch.answers(self._name) for batch in self._batches])
        return float(-np.log(frequencies[answers.cpu().numpy()]).mean())


class Samples(NamedTuple):
    fitness: Sample
    check: Sample


def draw_samples(
    dev: TextPass,
    test: TextPass | None,
    positions: tuple[float, float],
    seed: int,
    device: torch.device,
) -> Samples:
    """Of about so many positions each. Without `test`, the fitness has half of `dev` at most."""
    order = np.random.default_rng(seed).permutation(len(dev.shapes))
    if test is None:
        choosing = _first(dev, order[: len(order) // 2], positions[0])
        checking = _first(dev, order[len(choosing) :], positions[1])
    else:
        choosing = _first(dev, order, positions[0])
        order = np.random.default_rng(seed).permutation(len(test.shapes))
        checking = _first(test, order, positions[1])

    def sample(taken: TextPass, examples: Array) -> Sample:
        made = Sample(taken, examples, seed, device) if len(examples) else None
        if made is None or np.count_nonzero(made.targets) < FEWEST_EXAMPLES:
            raise InputError(
                "there is too little held-out text, both to choose a winner and to check it. Give "
                f"more with {'--test' if taken is test else '--data or --dev'}."
            )
        return made

    return Samples(sample(dev, choosing), sample(test or dev, checking))


def _first(taken: TextPass, order: Array, positions: float) -> Array:
    count = 1 + int(np.searchsorted(np.cumsum(taken.shapes[order].prod(1)), positions))
    return order[: max(FEWEST_EXAMPLES, count)]
