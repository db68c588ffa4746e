"""What a student is shown beside the labelled examples, and a task for text that has no labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.inputs import spelled_out
from regraft.core.types import Array, Input, Target
from regraft.distilling.teachers import Labeller, Teacher, Vectors
from regraft.runtime.search import paired_cosines
from regraft.tasks.copies import copy_key
from regraft.tasks.splits import HELD_SHARE, Corpus
from regraft.tasks.task import Examples, Task

FREE = -1
FEWEST_TEXTS, MOST_HELD = 40, 1000
FEWEST_HELD = 6


@dataclass(frozen=True)
class Lessons:
    """Inputs with no labels. They are numbered on from the last example of their corpus."""

    first: int
    inputs: list[Input]
    owners: Array
    """The example that each is an altered copy of, or `FREE`."""

    @classmethod
    def of(
        cls, corpus: Corpus, free: Sequence[Input], copies: Sequence[Input], owners: Array
    ) -> "Lessons":
        """Nothing is shown twice, and so no held-out example comes back as plain text."""
        by_word = corpus.task.word_level
        seen = {copy_key(item, word_level=by_word) for item in corpus.inputs}
        if corpus.task.kind == "similarity":  # Its student reads each side alone.
            seen |= {copy_key((text,), word_level=False) for e in corpus.inputs for text in e}
        inputs, kept = [*free, *copies], []
        for number, item in enumerate(inputs):
            if (key := copy_key(item, word_level=by_word)) not in seen:
                seen.add(key)
                kept.append(number)
        if repeats := len(free) - sum(number < len(free) for number in kept):
            progress.say(f"Unlabelled texts left out as copies of other texts: {repeats:,}.")
        everyone = np.concatenate([np.full(len(free), FREE), owners])
        return cls(len(corpus.inputs), [inputs[number] for number in kept], everyone[kept])

    @property
    def free(self) -> list[Input]:
        return self.inputs[: int((self.owners == FREE).sum())]

    def beside(self, examples: Array) -> Array:
        """`examples`, and then all that may be learned from with them."""
        allowed = (self.owners == FREE) | np.isin(self.owners, examples)
        return np.concatenate([examples, self.first + np.flatnonzero(allowed)])

    @cached_property
    def digest(self) -> str:
        return inputs_digest(self.inputs) + hashlib.sha256(self.owners.tobytes()).hexdigest()


def inputs_digest(inputs: Sequence[Input]) -> str:
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(spelled_out(item))
    return digest.hexdigest()


def agreement_task(
    teacher: Teacher, name: str, texts: dict[str, list[Input]], seed: int
) -> tuple[Task, list[Input]]:
    """One whose right answers are the teacher's, and the texts that it has no use for.

    `texts` has those to `train` on, and perhaps some for `dev` and `test`. Vectors are compared by
    the cosines of random pairs, as two models' vectors need not lie in one space.
    """
    by_word = isinstance(teacher, Labeller) and teacher.manifest.kind in ("tags", "spans")
    parts = _held_apart(name, texts, seed, by_word=by_word, sides=1 + isinstance(teacher, Vectors))
    if isinstance(teacher, Labeller):
        manifest = teacher.manifest
        made = {role: _examples(name, e, _answers(teacher, e)) for role, e in parts.items()}
        task = Task(
            name=name,
            kind=manifest.kind,
            metric=manifest.metric,
            text=manifest.text,
            label=manifest.label,
            positive=manifest.positive,
            label_values=manifest.label_values,
            word_rule=manifest.word_rule,
            train=made["train"],
            dev=made["dev"],
            tests={"test": made["test"]},
        )
        return task, []
    assert isinstance(teacher, Vectors)
    paired = min(len(parts["train"]) // 2 * 2, 2 * FEWEST_HELD)
    left, parts["train"] = parts["train"][paired:], parts["train"][:paired]
    made = {}
    for role, own in parts.items():
        sides = [item[0] for item in own[: len(own) // 2 * 2]]
        cosines = [each.item() for each in paired_cosines(np.stack(teacher.vectors(sides)))]
        made[role] = _examples(name, list(zip(sides[0::2], sides[1::2], strict=True)), cosines)
    task = Task(
        name=name,
        kind="similarity",
        metric="spearman",
        text=("text", "text_pair"),
        label=("similarity",),
        train=made["train"],
        dev=made["dev"],
        tests={"test": made["test"]},
    )
    return task, left


def _held_apart(
    name: str, texts: dict[str, list[Input]], seed: int, *, by_word: bool, sides: int
) -> dict[str, list[Input]]:
    random, seen, parts = np.random.default_rng(seed), set[str](), {}
    for role in filter(texts.get, ("test", "dev", "train")):
        distinct = {copy_key(item, word_level=by_word): item for item in texts[role]}
        own = [item for key, item in distinct.items() if key not in seen]
        if repeats := len(texts[role]) - len(own):
            progress.say(f"Texts left out as copies of others ({role}): {repeats:,}.")
        parts[role] = [own[index] for index in random.permutation(len(own))]
        seen |= distinct.keys()
    fewest = {"train": FEWEST_TEXTS, "dev": FEWEST_HELD, "test": FEWEST_HELD}
    for role, own in ({"train": []} | parts).items():
        if len(own) < fewest[role]:
            raise InputError(
                f"{name} has {len(own)} different texts for {role}, and that takes at least "
                f"{fewest[role]}. Give one text a line, or a row."
            )
    held = min(sides * MOST_HELD, round(HELD_SHARE * len(parts["train"])))
    for role in ("dev", "test"):
        if role not in parts:
            parts[role], parts["train"] = parts["train"][:held], parts["train"][held:]
    return parts


def _answers(teacher: Labeller, inputs: list[Input]) -> list[Target]:
    kind, labels, values = teacher.manifest.kind, teacher.labels, teacher.answers(inputs).values
    if kind == "number":
        return list(map(float, values))
    if kind == "multilabel":
        return [tuple(labels[index] for index in np.flatnonzero(row)) for row in values]
    if kind == "class":
        return [labels[value] for value in values]
    sentences = np.split(values, np.cumsum(list(map(len, inputs)))[:-1])
    return [tuple(labels[value] for value in sentence) for sentence in sentences]


def _examples(name: str, inputs: list[Input], targets: Sequence[Target]) -> Examples:
    lines = list(range(1, len(inputs) + 1))
    return Examples(source=name, inputs=inputs, targets=list(targets), lines=lines, unit="example")
