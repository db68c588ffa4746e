"""One task's head on a shared encoder: how it learns, answers and is saved."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, cast

import numpy as np
import torch

from regraft.core.errors import InputError
from regraft.core.questions import Answer
from regraft.core.records import Record
from regraft.core.types import WORD_KINDS, Array, Input
from regraft.core.version import __version__
from regraft.core.wording import listed
from regraft.data.table import quoted
from regraft.encoders.base import Encoder
from regraft.metrics.spans import split_tag
from regraft.metrics.written import folded
from regraft.models.crf import CRF
from regraft.models.heads import Readout
from regraft.models.model import MAIN, Model
from regraft.objectives.base import Objective
from regraft.objectives.inputs import EncodedInputs
from regraft.objectives.labelled import CHAIN, Labelled
from regraft.objectives.together import Member, Together
from regraft.probing.calibration import mean_loss
from regraft.probing.solver import prior_logits
from regraft.runtime.head import Decision
from regraft.runtime.manifest import (
    WEIGHTS,
    Design,
    Manifest,
    read_manifest,
    read_weights,
    write_model,
)
from regraft.tasks.questions.posing import as_answer
from regraft.tasks.questions.task import QuestionTask
from regraft.tasks.schemes import constrained
from regraft.tasks.targets import Gold, labels_in
from regraft.tasks.task import Examples, Task
from regraft.tuning.learner import HEAD_RATE, TABLE_RATE

METHOD = "multitask"
_PACE, _LONGEST_FEATURES, _SAMPLED = 0.02, 5, 8


class Card(Record):
    """What tells a head's questions from the others'."""

    name: str
    question: str
    context: str


class TaskHead:
    def __init__(self, card: Card, model: Model, manifest: Manifest) -> None:
        self.card, self.model, self.manifest = card, model, manifest
        self.rates: dict[str, float] = {}
        """By name among the model's heads. Empty unless it is taught."""
        self._spread = 1.0
        """Numbers are learned in units of this."""
        self._trained = False

    @classmethod
    def new(cls, task: QuestionTask, encoder: Encoder) -> Self:
        labelled, examples = _taught_on(task)
        labels = tuple(sorted(labels_in(labelled.kind, examples.targets)))
        # A causal model has seen the whole word only at its last piece.
        at_end = labelled.word_level and encoder.traits.context == "causal"
        design = Design(
            pooling="last" if at_end else "mean",
            layout=labelled.layouts[0],
            width=encoder.traits.width,
            outputs=max(1, len(labels)),
        )
        model = Model(encoder, design)
        manifest = Manifest(
            regraft=__version__,
            kind=labelled.kind,
            metric=labelled.metric,
            text=labelled.text,
            label=labelled.label,
            positive=labelled.positive,
            labels=labels,
            label_values=labelled.label_values,
            word_rule=labelled.word_rule,
            derived=labelled.derived,
            method=METHOD,
            encoder=model.part(),
            decision=Decision(kind=labelled.kind),
        )
        card = Card(name=task.name, question=task.question or "", context=task.posed.context or "")
        return cls(card, model, manifest)

    @classmethod
    def load(cls, card: Card, folder: Path, encoder: Encoder) -> Self:
        manifest, weights = read_manifest(folder), read_weights(folder)
        assert manifest.encoder
        head = cls(card, Model(encoder, manifest.encoder.design), manifest)
        try:
            own = {name.removeprefix("heads."): torch.tensor(x) for name, x in weights.items()}
            head.model.heads.load_state_dict(own)
        except RuntimeError as error:
            raise InputError(
                "belongs to another model. Copy the model's folder again.", file=folder / WEIGHTS
            ) from error
        head._trained = True
        return head

    def inherit(self, earlier: "TaskHead") -> bool:
        """Start from its weights, if it answers the same kind of input with the same labels."""
        ours, theirs = (
            (each.manifest.kind, each.manifest.labels, each.model.design)
            for each in (self, earlier)
        )
        if ours == theirs:
            self.model, self._trained = earlier.model, True
            self.manifest = self.manifest.model_copy(update={"decision": earlier.decision})
        return ours == theirs

    def knows(self, labels: Sequence[str]) -> bool:
        own = self.manifest.labels
        if self.manifest.kind == "spans":
            own = tuple(split_tag(tag)[1] for tag in own)
        return set(map(folded, labels)) <= set(map(folded, own))

    @property
    def decision(self) -> Decision:
        chain = cast(CRF, self.model.heads[CHAIN]) if CHAIN in self.model.heads else None
        own = self.manifest.decision
        return replace(own, transitions=chain.table()) if chain else own

    @torch.no_grad()
    def objective(self, task: QuestionTask) -> Objective:
        """Also readies the head for these examples, and settles its `rates`."""
        model, examples = self.model, _taught_on(task)[1]
        head, gold = cast(Readout, model.heads[MAIN]), self._gold(examples)
        inputs, every = EncodedInputs(model.feeder, examples.inputs), np.arange(len(examples))
        # The length of a feature vector runs from 2 to thousands, by encoder.
        short = np.argsort(inputs.shapes.prod(1), kind="stable")[len(every) // 4 :][:_SAMPLED]
        vectors, present = inputs.vectors(model, short, frozen=True)
        length = float(vectors[present].norm(dim=-1).mean()) or 1.0
        self.rates = {f"{MAIN}.weight": float(f"{_PACE / length:.1g}"), f"{MAIN}.bias": HEAD_RATE}
        if gold.kind == "number":
            mean, self._spread = float(gold.values.mean()), float(gold.values.std()) or 1.0
            gold = replace(gold, values=(gold.values - mean) / self._spread)
            if self._trained:
                head.rescale(1 / self._spread, (self.decision.origin - mean) / self._spread)
            decision = Decision(kind="number", origin=mean)
            self.manifest = self.manifest.model_copy(update={"decision": decision})
        elif not self._trained:
            head.bias.copy_(torch.from_numpy(prior_logits(gold.kind, gold.values, gold.known)))
        if not self._trained:
            head.weight.mul_(min(1, _LONGEST_FEATURES / length))
        if gold.kind == "spans":
            allowed, values = constrained(gold)
            chain, gold = CRF(torch.from_numpy(allowed)), replace(gold, values=values)
            if earlier := self.decision.transitions:
                chain.transitions.copy_(torch.tensor(earlier) * chain.allowed)
            model.heads[CHAIN] = chain.to(model.encoder.device)
            self.rates[f"{CHAIN}.transitions"] = TABLE_RATE
        return Together([Member(Labelled(inputs, every, gold, frozen=False), model)])

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        return [each * np.float32(self._spread) for each in self.model.logits(inputs)]

    def loss(self, logits: Sequence[Array], examples: Examples) -> float:
        gold, decision = self._gold(examples), self.decision
        if gold.kind == "number":
            errors = decision.values(logits) - gold.values
            return float(np.mean((errors / self._spread) ** 2))
        if decision.transitions:
            return decision.loss(logits, gold.values)
        return mean_loss(np.concatenate(logits), gold)

    def answers(self, inputs: Sequence[Input], logits: Sequence[Array]) -> list[Answer]:
        kind, labels, decision = self.manifest.kind, self.manifest.labels, self.decision
        if not all(np.isfinite(each).all() for each in logits):
            return [Answer(answer="")] * len(inputs)
        values = decision.values(logits)
        targets = Gold(
            kind=kind,
            by_word=kind in WORD_KINDS,
            labels=labels,
            known=len(labels),
            values=values,
            lengths=np.array(list(map(len, logits))),
            spans=None,
            origin=0.0,
        ).targets(values)
        chances: list[float | None] = [None] * len(inputs)
        if kind in ("class", "multilabel"):
            chances = list(map(_log, decision.confidence(np.concatenate(logits)).tolist()))
        return [
            Answer(answer=as_answer(kind, item, target), log_probability=chance)
            for item, target, chance in zip(inputs, targets, chances, strict=True)
        ]

    def among(self, logits: Array, choices: Sequence[str]) -> Answer:
        name, labels = self.card.name, self.manifest.labels
        if self.manifest.kind != "class":
            raise InputError(f"the head for {name} chooses no one class. Leave out --choices.")
        places = {folded(label): place for place, label in enumerate(labels)}
        if strange := [each for each in choices if folded(each) not in places]:
            raise InputError(
                f"the head for {name} knows {listed(map(quoted, labels))}, and not "
                f"{quoted(strange[0])}. New label words need a model that writes, such as T5."
            )
        own = [places[folded(each)] for each in choices]
        shares = self.decision.probabilities(logits[:, own])[0].tolist()
        ranked = dict(sorted(zip(choices, shares, strict=True), key=lambda each: -each[1]))
        best = next(iter(ranked))
        chance = self.decision.probabilities(logits)[0, places[folded(best)]]
        return Answer(answer=best, log_probability=_log(chance), choices=ranked)

    def save(self, folder: Path) -> None:
        """As any model is saved, but for the encoder."""
        weights = self.model.heads[MAIN].state_dict(prefix=f"heads.{MAIN}.")
        arrays = {name: (each * self._spread).cpu().numpy() for name, each in weights.items()}
        now = {"decision": self.decision, "encoder": self.model.part()}
        write_model(folder, self.manifest.model_copy(update=now), arrays)

    def _gold(self, examples: Examples) -> Gold:
        return Gold.of(self.manifest.kind, examples.targets, self.manifest.labels, examples.spans)


def _log(probability: float) -> float:
    return math.log(max(probability, 1e-30))


def _taught_on(task: QuestionTask) -> tuple[Task, Examples]:
    assert task.labelled and task.train and task.train.examples
    return task.labelled, task.train.examples
