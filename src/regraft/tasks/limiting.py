"""A task cut down to a sample of each split, for a quick look at a suite."""

from dataclasses import replace

import numpy as np

from regraft.core.types import Array
from regraft.tasks.retrieval import with_fewer_documents
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.task import Examples, Task

LOWEST_LIMIT = 20


def limited(task: Task, limit: int, seed: int) -> Task:
    """The very same task, if it has no more than `limit` of anything."""
    return with_fewer_documents(_with_fewer_examples(task, limit, seed), limit, seed)


def with_fewer_to_learn(task: Task, count: int, seed: int) -> Task:
    """Dev and test data stay whole."""
    order = _order(task.train, seed, by_class=task.kind == "class", every_class=True)
    return replace(task, train=task.train.subset(_first(order, task.train.sets, count)))


def _with_fewer_examples(task: Task, limit: int, seed: int) -> Task:
    if all(len(part) <= limit for part in task.parts):
        return task
    if len(task.train) > limit:
        task = _divided(task, seed)

    def some(examples: Examples, *, every_class: bool = False) -> Examples:
        if len(examples) <= limit:
            return examples
        order = _order(examples, seed, by_class=task.kind == "class", every_class=every_class)
        return examples.subset(_first(order, examples.sets, limit))

    return replace(
        task,
        train=some(task.train, every_class=True),
        dev=task.dev and some(task.dev),
        tests={name: some(examples) for name, examples in task.tests.items()},
    )


def _divided(task: Task, seed: int) -> Task:
    """With its dev and test data set apart first, so that the sample for training stays whole."""
    splits = make_splits(Corpus(task), seed)
    if not splits.tests:
        return task
    fit, held = splits.folds[0]
    return replace(
        task,
        train=task.train.subset(fit.tolist()),
        dev=task.dev or task.train.subset(held.tolist()),
        tests=task.tests or {"test": task.train.subset(splits.judged.tolist())},
    )


def _order(examples: Examples, seed: int, *, by_class: bool, every_class: bool) -> Array:
    """A random order, any start of which has the classes in their proportions."""
    order = np.random.default_rng(seed).permutation(len(examples))
    if not by_class or examples.sets:
        return order
    classes = np.unique(np.array(examples.targets), return_inverse=True)[1][order]
    turns = np.zeros(len(order))
    for number, size in enumerate(np.bincount(classes)):
        own = (np.arange(size) + 0.5) / size
        if every_class:
            own[0] = 0
        turns[classes == number] = own
    return order[np.argsort(turns, kind="stable")]


def _first(order: Array, sets: list[str] | None, limit: int) -> list[int]:
    """Examples that are scored as one are taken together, and a large set no sooner."""
    if sets is None:
        return sorted(order[:limit].tolist())
    _, leaders, owners = np.unique(sets, return_index=True, return_inverse=True)
    drawn = np.argsort(np.argsort(order)[leaders])
    fitting = np.cumsum(np.bincount(owners)[drawn]) <= limit
    return np.flatnonzero(np.isin(owners, drawn[: max(1, int(fitting.sum()))])).tolist()
