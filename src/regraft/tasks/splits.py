"""Which examples fit a model, which choose among models, and which judge the choice."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from regraft.core.errors import InputError
from regraft.core.inputs import spelled_out
from regraft.core.results import Scheme
from regraft.core.sites import sites_of
from regraft.core.types import POINTING_KINDS, Array, Input, Target
from regraft.tasks.copies import copy_key
from regraft.tasks.targets import Gold, labels_in, labels_of
from regraft.tasks.task import Examples, Task

ENOUGH_FOR_HOLDOUT = 2000
HELD_SHARE = 0.15
MOST_HELD = 5000
FOLDS = 5
FEWEST_GROUPS = 10


class Fold(NamedTuple):
    fit: Array
    held: Array


class Corpus:
    """Every example of a task in one numbering: the main file, then dev, then the tests."""

    def __init__(self, task: Task, known: Sequence[str] | None = None) -> None:
        """`known` is the labels of a model that is already fitted."""
        self.task = task
        parts = task.parts
        ends = np.cumsum([len(part) for part in parts])
        self.parts = [
            np.arange(end - len(part), end) for part, end in zip(parts, ends, strict=True)
        ]
        self.inputs: list[Input] = [item for part in parts for item in part.inputs]
        self.targets: list[Target] = [target for part in parts for target in part.targets]
        self.places = [(part.source, line) for part in parts for line in part.lines]
        self.counted_in = {part.source: part.unit for part in parts}
        self.slices = {
            column: [cell for part in parts for cell in part.slices.get(column, [""] * len(part))]
            for column in task.train.slices
        }
        self.copies = numbered([copy_key(item, word_level=task.word_level) for item in self.inputs])
        """Examples share a number when they are copies of each other."""
        spans = [p.spans[row] if p.spans else None for p in parts for row in range(len(p))]
        if known is None:
            known = sorted(labels_in(task.kind, task.train.targets))
        if task.documents:
            judged = [grades for part in parts for grades in part.grades or ()]
            self.gold = Gold.of_queries(judged, task.documents.ids)
        else:
            self.gold = Gold.of(task.kind, self.targets, known, spans, self.inputs)
        if all(part.sets for part in parts):
            sets = [(number, name) for number, part in enumerate(parts) for name in part.sets or ()]
            self.gold = replace(self.gold, sets=numbered(sets))
        self.ids = [name for part in parts for name in part.ids or [None] * len(part)]
        groups = [group for part in parts for group in part.groups or [""] * len(part)]
        self._grouped = _units(self.copies, groups if any(groups) else None)

    @cached_property
    def sites(self) -> Array:
        """For each row of `gold`, the word or the two words of its sentence that it is about."""
        return np.concatenate(list(map(sites_of, self.inputs)))

    @cached_property
    def digest(self) -> bytes:
        """Of the inputs and their answers."""
        gold = self.gold
        digest = hashlib.sha256(json.dumps([gold.labels, gold.known, gold.spans]).encode())
        for key in gold.keys or ():
            digest.update(json.dumps([key.accepted, key.right]).encode())
        for grades in gold.grades or ():
            digest.update(json.dumps(grades).encode())
        for text in self.task.documents.texts if self.task.documents else ():
            digest.update(json.dumps(text).encode())
        for array in [gold.values, gold.lengths, *([self.sites] if gold.by_word else [])]:
            digest.update(array.tobytes())
        for item in self.inputs:
            digest.update(spelled_out(item))
        return digest.digest()

    def too_few_groups(self, examples: Array) -> bool:
        groups = len(np.unique(self._grouped[examples]))
        return groups < min(FEWEST_GROUPS, len(np.unique(self.copies[examples])))

    def units(self, examples: Array) -> Array:
        """Number what is resampled as one: a group where there are enough, or else copies."""
        return np.asarray(
            (self.copies if self.too_few_groups(examples) else self._grouped)[examples]
        )


@dataclass(frozen=True, kw_only=True)
class Splits:
    scheme: Scheme
    train: Array
    """The examples of the final fit."""
    folds: list[Fold]
    tests: dict[str, Array]

    @property
    def dev(self) -> Array:
        """The examples that choices are made on, fold after fold."""
        return np.concatenate([fold.held for fold in self.folds])

    @property
    def judged(self) -> Array:
        """The examples behind the reported score."""
        return next(iter(self.tests.values()), self.dev)

    @property
    def judged_name(self) -> str:
        return next(iter(self.tests), "out-of-fold" if len(self.folds) > 1 else "dev")

    @property
    def seen(self) -> Array:
        """The examples that had a part in making the model which `judged` scores."""
        return np.setdiff1d(np.concatenate([self.train, self.dev]), self.judged)

    def sizes(self) -> dict[str, int]:
        tests = {name: len(examples) for name, examples in self.tests.items()}
        return {"train": len(self.train), "dev": len(self.dev), **tests}

    def describe(self) -> str:
        tests = sum(map(len, self.tests.values()))
        if len(self.folds) > 1:
            choosing = f"{len(self.folds)}-fold cross-validation on {len(self.train):,} examples"
        else:
            choosing = f"{len(self.train):,} examples to train, {len(self.dev):,} to choose (dev)"
        testing = f", {tests:,} to test" if tests else ", too few to set a test split aside"
        return f"splits {choosing}{testing}"


def make_splits(corpus: Corpus, seed: int, folds: int | None = None) -> Splits:
    """Keep the user's splits and make the missing ones from the main file.

    Given `folds` and no dev data, it is cross-validated whatever its size.
    """
    task, (main, *others) = corpus.task, corpus.parts
    dev = others.pop(0) if task.dev else None
    names = [f"{name} (test)" if name in ("train", "dev") else name for name in task.tests]
    tests = dict(zip(names, others, strict=True))
    missing = (dev is None) + (not tests)
    small = len(main) < ENOUGH_FOR_HOLDOUT and task.train.times is None
    if (small and missing) or (folds and dev is None):
        if dev is not None:
            return Splits(scheme="dev-only", train=main, folds=[Fold(main, dev)], tests={})
        count = folds or FOLDS
        held = divide(corpus, [1 / count] * count, seed)
        each = [Fold(np.setdiff1d(main, part), part) for part in held]
        scheme: Scheme = "cross-validation-and-test" if tests else "cross-validation"
        return Splits(scheme=scheme, train=main, folds=each, tests=tests)
    share = min(HELD_SHARE, MOST_HELD / len(main))
    shares = [1 - share * missing] + [share] * missing
    train, *made = divide(corpus, shares, seed) if missing else [main]
    dev = made.pop(0) if dev is None else dev
    return Splits(
        scheme="holdout", train=train, folds=[Fold(train, dev)], tests=tests or {"test": made[0]}
    )


def divide(corpus: Corpus, shares: list[float], seed: int) -> list[Array]:
    examples = corpus.task.train
    units = _units(corpus.copies[: len(examples)], examples.groups)
    if examples.times is None:
        part_of = _stratified(units, _strata(corpus.task), np.array(shares), seed)
    else:
        part_of = _oldest_first(units, np.array(examples.times), np.array(shares))
    parts = [np.flatnonzero(part_of[units] == part) for part in range(len(shares))]
    if not all(map(len, parts)):
        raise InputError(_why_indivisible(examples, int(units.max()) + 1), file=examples.source)
    return parts


def _why_indivisible(examples: Examples, units: int) -> str:
    what = "different texts" if examples.groups is None else "separate groups"
    return (
        f"its {len(examples):,} examples ({units:,} {what}) are too few or too uneven to hold any "
        f"out: that takes at least {FOLDS} {what}, and several of some label. Add examples, or "
        "give splits of your own with --dev and --test."
    )


def numbered(keys: Sequence[Any]) -> Array:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _units(copies: Array, groups: list[str] | None) -> Array:
    """Number the sets of examples that must stay together: copies, groups and chains of both."""
    if groups is None:
        return copies
    grouped = np.flatnonzero([bool(group) for group in groups])
    nodes = numbered(groups)[grouped] + len(copies)
    links = sparse.coo_array(
        (np.ones(len(grouped)), (copies[grouped], nodes)), shape=(2 * len(copies),) * 2
    )
    return numbered(connected_components(links, directed=False)[1][copies].tolist())


def _strata(task: Task) -> Array:
    """Each example's class, its rarest label, its decile, or whether it has an answer."""
    targets: list[Any] = task.train.targets
    if task.kind == "similarity" and len(set(targets)) == 2:
        return numbered(targets)
    if task.kind in ("number", "wordnumber", "similarity"):
        targets = [np.mean(target) for target in targets] if task.word_level else targets
        return np.searchsorted(np.quantile(targets, np.linspace(0.1, 0.9, 9)), targets)
    if task.kind == "class":
        return numbered(targets)
    if task.kind in (*POINTING_KINDS, "retrieval"):
        return numbered(list(map(bool, targets)))
    targets = [labels_of(task.kind, target) for target in targets]
    counts = Counter(label for labels in targets for label in labels)
    rarity = {label: (count, label) for label, count in counts.items()}
    return numbered([min(labels, key=rarity.__getitem__, default=None) for labels in targets])


def _stratified(units: Array, strata: Array, shares: Array, seed: int) -> Array:
    """Deal each stratum's units, largest first, to the part that is furthest below its share."""
    sizes = np.bincount(units)
    stratum_of = strata[np.unique(units, return_index=True)[1]]
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    dealt: dict[int, Array] = defaultdict(lambda: np.zeros(len(shares)))
    overall = np.zeros(len(shares))
    part_of = np.zeros(len(sizes), int)
    for unit in order:
        here, size = dealt[stratum_of[unit]], sizes[unit]
        # The overall shortfall, scaled far down, only breaks ties.
        short = (here.sum() + size) * shares - here + 1e-7 * (overall.sum() * shares - overall)
        part = part_of[unit] = short.argmax()
        here[part] += size
        overall[part] += size
    return part_of


def _oldest_first(units: Array, times: Array, shares: Array) -> Array:
    """A unit is as new as its newest example, so nothing in training is newer than a test."""
    sizes = np.bincount(units)
    newest = np.full(len(sizes), -np.inf)
    np.maximum.at(newest, units, times)
    order = np.argsort(newest, kind="stable")
    middles = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(units)
    part_of = np.zeros(len(sizes), int)
    part_of[order] = np.searchsorted(np.cumsum(shares)[:-1], middles)
    return part_of
