"""Tasks made from another's sentences, to tell what a probe finds from what it learns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.core.sites import Marked, sites_of
from regraft.core.types import Array, Input, Target
from regraft.tasks.splits import Corpus
from regraft.tasks.task import Examples, Task

RAREST_PREDICTED = 3
LARGEST_VOCABULARY = 2000
_RARE, _EDGE = "<rare word>", "<sentence edge>"


def control_of(corpus: Corpus, train: Array, seed: int) -> Corpus:
    """Hewitt and Liang's: each word type has one random answer, wherever it occurs."""
    task, gold, random = corpus.task, corpus.gold, np.random.default_rng(seed)
    types = sorted({word for item in corpus.inputs for word in item})
    if task.kind == "spans":  # Random tags make no spans worth scoring.
        task = replace(task, kind="tags", metric="accuracy")
    known = gold.labels[: gold.known]
    if task.attaches:
        rules = dict(zip(types, random.integers(3, size=len(types)).tolist(), strict=True))
        inputs = [_attached(item, rules, random) for item in corpus.inputs]
        labels = (str(task.positive), *(label for label in known if label != task.positive))
        return _remade(task, inputs, [labels * (len(item.sites) // 2) for item in inputs], known)
    drawn = random.choice(gold.values[gold.rows(train)], len(types)).tolist()
    answer = dict(zip(types, [known[each] for each in drawn] if known else drawn, strict=True))
    targets = [
        tuple(answer[item[place]] for place in sites_of(item)[:, 0].tolist())
        for item in corpus.inputs
    ]
    return _remade(task, corpus.inputs, targets, known)


def _attached(words: Input, rules: dict[str, int], random: np.random.Generator) -> Marked:
    """Each child with its head, which is itself, the first word or the last, and with another.

    The other is one of those three too, or position alone would give the answer away.
    """
    pairs = []
    for child in np.unique(sites_of(words)[:, 0]).tolist():
        places = (child, 0, len(words) - 1)
        head = places[rules[words[child]]]
        others = sorted(set(places) - {head})
        pairs += [(child, head), (child, others[random.integers(len(others))])]
    return Marked(words, np.array(pairs))


def neighbours_of(corpus: Corpus, train: Array, *, ahead: bool) -> Corpus:
    """Each word is tagged with the next, or with the one before. Rare words share one tag."""
    inputs = [tuple(item) for item in corpus.inputs]
    counts = Counter(word for index in train.tolist() for word in inputs[index])
    common = counts.most_common(LARGEST_VOCABULARY)
    vocabulary = {word for word, count in common if count >= RAREST_PREDICTED}
    spelled = [[word if word in vocabulary else _RARE for word in item] for item in inputs]
    targets = [(*item[1:], _EDGE) if ahead else (_EDGE, *item[:-1]) for item in spelled]
    task = replace(corpus.task, kind="tags", metric="accuracy", positive=None)
    return _remade(task, inputs, targets, sorted({*vocabulary, _RARE, _EDGE}))


def _remade(
    task: Task, inputs: Sequence[Input], targets: Sequence[Any], known: Sequence[str]
) -> Corpus:
    """The examples keep their numbers, so the task's splits still hold."""
    answers: list[Target] = list(targets)
    examples = Examples(source="", inputs=list(inputs), targets=answers, lines=[0] * len(inputs))
    return Corpus(replace(task, train=examples, dev=None, tests={}), known)
