"""Telling how two runs of sentences are related."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.encoders.native import Native
from regraft.models.language import LanguageModel
from regraft.objectives.text.base import MarkedBatch, TextObjective
from regraft.objectives.text.pairs import Neighbours, Relation
from regraft.objectives.text.passages import Passage, Passages


class Related(TextObjective):
    relations: ClassVar[tuple[Relation, ...]]
    shares = True

    def passages(self, texts: Texts) -> Passages:
        return Neighbours(self.lesson, texts, self.relations)

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        targets = passage.no_targets()
        if passage.answer is not None:
            sees_all = self.lesson.model.encoder.traits.context == "full"
            targets[0 if sees_all else -1] = passage.answer
        return targets

    def logits(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        """At either end of a two-sided body, half of an LSTM has read nothing: so, their mean."""
        if isinstance(model.encoder, Native) and model.encoder.traits.context != "causal":
            mask = batch.mask[..., None]
            mean = (states * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
            states = mean.expand_as(states)
        return super().logits(model, batch, states)


class NextSentence(Related):
    name, classes, relations = "next-sentence", 2, ("next", "random")
    needs = ("documents",)


class SentenceOrder(Related):
    name, classes, relations = "sentence-order", 2, ("next", "previous")


class Neighbour(Related):
    name, classes, relations = "sentence-neighbour", 3, ("next", "previous", "random")
    needs = ("documents",)
