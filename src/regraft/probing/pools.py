"""Tasks over the same sentences, which an encoder need read only once."""

from collections.abc import Sequence

import numpy as np

from regraft.core.types import MATCHING_KINDS, Array, Input
from regraft.probing.comparison import Comparison
from regraft.tasks.task import Task

SHARED_ENOUGH = 0.5


class Pool:
    def __init__(self, first: Comparison) -> None:
        self.inputs = list(first.problem.corpus.inputs)
        self.members: dict[Comparison, Array] = {first: np.arange(len(self.inputs))}
        """Each task, with the place in `inputs` of each of its examples."""
        self._places: dict[Input, int] = {item: at for at, item in enumerate(self.inputs)}

    @property
    def task(self) -> Task:
        return next(iter(self.members)).problem.task

    @property
    def matching(self) -> bool:
        """Such a task has a pool to itself, as it reads its texts in a way of its own."""
        return self.task.kind in MATCHING_KINDS

    @property
    def title(self) -> str:
        return ", ".join(each.problem.task.name for each in self.members)

    def suits(self, comparison: Comparison) -> bool:
        task, inputs = comparison.problem.task, comparison.problem.corpus.inputs
        alike = (task.layouts, task.marks) == (self.task.layouts, self.task.marks)
        return (
            alike
            and not self.matching
            and task.kind not in MATCHING_KINDS
            and sum(item in self._places for item in inputs) >= SHARED_ENOUGH * len(inputs)
        )

    def add(self, comparison: Comparison) -> None:
        inputs = comparison.problem.corpus.inputs
        for item in inputs:
            if self._places.setdefault(item, len(self.inputs)) == len(self.inputs):
                self.inputs.append(item)
        self.members[comparison] = np.array([self._places[item] for item in inputs])


def pools_of(comparisons: Sequence[Comparison]) -> list[Pool]:
    """The largest go first, so that a task on some of their sentences finds them."""
    pools: list[Pool] = []
    for comparison in sorted(comparisons, key=lambda each: -len(each.problem.corpus.inputs)):
        if pool := next((each for each in pools if each.suits(comparison)), None):
            pool.add(comparison)
        else:
            pools.append(Pool(comparison))
    return pools
