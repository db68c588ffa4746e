"""From cosines or rankings to answers, and how good they are beyond the task's metric."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from regraft.core.types import Array
from regraft.probing.fitting import Answered, Problem
from regraft.runtime.head import Decision
from regraft.tasks.targets import Gold


def held_out(problem: Problem) -> Array:
    """The dev examples, and then those of each test split."""
    return np.concatenate([problem.splits.dev, *problem.splits.tests.values()])


def answered(problem: Problem, outputs: Sequence[Array]) -> tuple[Answered, Decision]:
    """From the logits of the examples that are `held_out`."""
    sizes = (len(gold.lengths) for gold in (problem.dev, *problem.tests.values()))
    parts = [outputs[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
    decision = decision_for(problem.dev, parts[0])
    dev, *tests = map(decision.answers, parts)
    rivals = np.array([] if tests else [dev.values])
    return Answered(dev=dev, tests=tests, rivals=rivals, test_loss=0), decision


def decision_for(dev: Gold, outputs: Sequence[Array]) -> Decision:
    """For a yes or no, with the cosine above which a yes is right most often."""
    if dev.kind == "retrieval":
        return Decision(kind="retrieval")
    if not dev.yes_or_no:
        return Decision(kind="number")
    levels, level = np.unique(np.concatenate(outputs)[:, 0], return_inverse=True)
    gains = np.cumsum(np.bincount(level, 1 - 2 * dev.values))  # Of saying no up to each level.
    cuts = (np.append(-1, levels) + np.append(levels, 1)) / 2
    return Decision(kind="number", cuts=(float(cuts[np.append(0, gains).argmax()]),))
