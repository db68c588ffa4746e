"""A stage of training: what to learn from, for how long, and which weights may move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.core.types import Array
from regraft.objectives.base import Objective
from regraft.training.schedules import Schedule

POOL = 50  # Batches that are sorted by length together. More would pad less, and shuffle less.


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    mixture: Sequence[Objective]
    steps: int
    batch_size: int
    """Examples in one step, however many passes and processes they are spread over."""
    rates: Mapping[str, float]
    """The peak learning rate of each weight that may move, by its name in the model."""
    schedule: Schedule
    weight_decay: float = 0.01
    clip: float = 1.0
    patience: int | None = None
    """End, and go back to the best weights, after so many evaluations that bring no better."""


class Step(NamedTuple):
    objective: Objective
    examples: Array


def steps_in_epoch(mixture: Sequence[Objective], batch_size: int) -> int:
    return sum(-(-len(objective.shapes) // batch_size) for objective in mixture)


def epoch(stage: Stage, seed: int, number: int) -> list[Step]:
    """Every example of the mixture once, in steps of like length, in random order."""
    random = np.random.default_rng([seed, number])
    steps = []
    for objective in stage.mixture:
        count, lengths = len(objective.shapes), objective.shapes.prod(1)
        # On little data, sorting it all would give the same batches in every epoch.
        pool = stage.batch_size * int(np.clip(count // stage.batch_size // 4, 4, POOL))
        for part in np.split(random.permutation(count), range(pool, count, pool)):
            by_length = part[np.argsort(lengths[part], kind="stable")]
            cuts = range(stage.batch_size, len(part), stage.batch_size)
            steps += [Step(objective, examples) for examples in np.split(by_length, cuts)]
    return [steps[index] for index in random.permutation(len(steps))]
