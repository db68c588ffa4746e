"""Parts of a task's training data: one to compare its layers on, or several that double."""

from dataclasses import replace

import numpy as np

from regraft.core.types import Array
from regraft.tasks.splits import Corpus, Fold, Splits
from regraft.tasks.targets import Gold

SAMPLE = 30_000
WORTH_A_REFIT = 1.25
OF_EACH_LABEL = 2


def some_of(examples: Array, lengths: Array, targets: int, seed: int) -> Array:
    """Whole examples at random, until they hold that many targets."""
    order = np.random.default_rng(seed).permutation(examples)
    return np.sort(order[: np.searchsorted(np.cumsum(lengths[order]), targets) + 1])


def sampled(splits: Splits, lengths: Array, targets: int, seed: int) -> Splits | None:
    """Nothing, if a sample would save little. Dev and test data stay whole."""
    if not targets or splits.folds[1:] or lengths[splits.train].sum() < WORTH_A_REFIT * targets:
        return None
    train = some_of(splits.train, lengths, targets, seed)
    return replace(splits, train=train, folds=[Fold(train, splits.dev)])


class Samples:
    """Of any size, each within every larger one. Even the smallest has every label."""

    def __init__(self, splits: Splits, gold: Gold, seed: int) -> None:
        random, self._splits = np.random.default_rng(seed), splits
        order = random.permutation(splits.train)
        needed = _first_of_each_label(gold.take(order))
        self._train = np.concatenate([order[needed], np.delete(order, needed)])
        self._dev = self._train if splits.folds[1:] else random.permutation(splits.dev)
        self._fewest = len(needed)

    def halves(self, fewest: int) -> list[int]:
        """Sizes that double up to half of the training data. There may be none."""
        whole, fewest = len(self._train), max(fewest, self._fewest, 1)
        sizes = (whole >> times for times in range(whole.bit_length(), 0, -1))
        return [size for size in sizes if size >= fewest]

    def of(self, examples: int, *, dev: int | None = None) -> Splits:
        """With so many examples to fit on, all the dev data or `dev` of it, and no test data."""
        train, held = self._train[:examples], self._dev[:dev]
        folds = [
            Fold(np.intersect1d(each.fit, train), each.held[np.isin(each.held, held)])
            for each in self._splits.folds
        ]
        usable = [each for each in folds if len(each.fit) and (len(each.held) or not dev)]
        return replace(self._splits, train=np.sort(train), folds=usable, tests={})

    def without_dev(self) -> Splits:
        train = self._splits.train
        return replace(self._splits, folds=[Fold(train, train[:0])], tests={})


def _first_of_each_label(gold: Gold) -> Array:
    """The places of the first few examples that have each."""
    if not gold.known:
        return np.zeros(0, int)
    if gold.kind == "multilabel":
        owners, labels = np.nonzero(gold.values)
    else:
        owners, labels = gold.owners, gold.values
    count = len(gold.lengths)
    labels, owners = np.divmod(np.unique(labels.astype(np.int64) * count + owners), count)
    earlier = np.arange(len(labels)) - np.searchsorted(labels, labels)
    return np.unique(owners[earlier < OF_EACH_LABEL])


def alone(corpus: Corpus, splits: Splits) -> tuple[Corpus, Splits]:
    """A corpus of just these splits' training and dev examples, so that no other is encoded."""
    task, kept = corpus.task, np.union1d(splits.train, splits.dev)
    main, given = np.split(kept, [np.searchsorted(kept, len(task.train))])
    dev = task.dev.subset((given - len(task.train)).tolist()) if task.dev and len(given) else None
    smaller = replace(task, train=task.train.subset(main.tolist()), dev=dev, tests={})
    folds = [Fold(*(np.searchsorted(kept, part) for part in fold)) for fold in splits.folds]
    renumbered = replace(splits, train=np.searchsorted(kept, splits.train), folds=folds, tests={})
    return Corpus(smaller, corpus.gold.labels[: corpus.gold.known]), renumbered
