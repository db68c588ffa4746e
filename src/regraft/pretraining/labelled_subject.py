"""A labelled task among the objectives, with its losses on held-out examples."""

from dataclasses import replace

import numpy as np

from regraft.core import sharing
from regraft.core.arcs import unpack_arcs
from regraft.core.types import Array
from regraft.models.language import LanguageModel
from regraft.models.model import MAIN, Model
from regraft.objectives.base import Draw
from regraft.objectives.inputs import EncodedInputs
from regraft.objectives.labelled import Labelled
from regraft.objectives.together import Member
from regraft.pretraining.subjects import Facts, Losses, Subject
from regraft.runtime.manifest import Design
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.targets import Gold
from regraft.tasks.task import Task


class LabelledSubject(Subject):
    """A task's own labels, through a linear head. Its test data is never looked at in training."""

    def __init__(
        self, task: Task, name: str, weight: float, model: LanguageModel, seed: int
    ) -> None:
        corpus = Corpus(task)
        splits, gold = make_splits(corpus, seed), corpus.gold
        fit, dev = splits.folds[0]
        if gold.kind == "number":
            learned = gold.values[gold.rows(fit)]
            gold = replace(gold, values=(gold.values - learned.mean()) / (learned.std() or 1))
        design = Design(
            pooling="mean",
            layout="words" if task.word_level else "joined" if task.paired else "text",
            links=task.kind == "wordpair",
            head="biaffine" if task.kind == "tree" else "linear",
            width=model.encoder.traits.width,
            outputs=max(1, gold.known),
        )
        self._model = Model(model.encoder, design)
        self._model.heads = model.head(name, lambda: self._model.heads)
        inputs = EncodedInputs(self._model.feeder, corpus.inputs)

        def objective(examples: Array) -> Labelled:
            return Labelled(inputs, examples, gold.take(examples), frozen=False)

        self._name, self._gold = name, gold
        self._trivial = _trivial_losses(gold, gold.rows(fit))
        answerable = np.isfinite(self._trivial)
        parts = dict(zip(("dev", "test"), [dev, *splits.tests.values()], strict=False))
        self._examples = {split: each[answerable[each]] for split, each in parts.items()}
        self.member = Member(objective(fit), self._model, weight, name)
        self.held = {split: objective(each) for split, each in self._examples.items()}
        self.terms, self.notes = {name: Facts(task.kind, weight)}, list(task.warnings)

    def _losses(self, split: str, examples: Array, draw: Draw) -> dict[str, Losses]:
        def loss(example: Array) -> float:
            return float(self.held[split].batch(example, draw).sums(self._model)[MAIN])

        sums = np.array(sharing.mapped(loss, list(examples[:, None])), np.float32)
        own = self._examples[split][examples]
        return {self._name: Losses(own, self._gold.lengths[own], sums, self._trivial[own])}


def _trivial_losses(gold: Gold, fitted: Array) -> Array:
    """Each example's, under the training shares. Infinite if it has a label that no head gives."""
    values = gold.values
    if gold.kind == "number":
        losses = values**2
    elif gold.kind == "multilabel":
        values = values[:, : gold.known]
        shares = (values[fitted].sum(0) + 0.5) / (len(fitted) + 1)
        losses = -np.log(np.where(values, shares, 1 - shares)).sum(1)
    else:
        labels = unpack_arcs(values)[1] if gold.kind == "tree" else values
        counts = np.bincount(labels[fitted], minlength=len(gold.labels)) + 0.5
        losses = np.where(labels < gold.known, -np.log(counts[labels] / counts.sum()), np.inf)
        if gold.kind == "tree":
            losses += np.log(np.repeat(gold.lengths, gold.lengths))
    return np.add.reduceat(losses, np.cumsum(gold.lengths) - gold.lengths)
