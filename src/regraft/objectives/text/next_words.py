"""Predicting a piece from those on one side of it, or from both sides apart."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.models.language import LanguageModel
from regraft.models.language_heads import Centre
from regraft.objectives.text.base import MarkedBatch, TextObjective
from regraft.objectives.text.passages import NO_TARGET, Passage, Passages, packed

NOISE_POWER = 0.75


def _neighbours(passage: Passage, step: int) -> Array:
    targets = np.roll(np.where(passage.text, passage.ids, NO_TARGET), -step)
    targets[-1 if step > 0 else 0] = NO_TARGET
    return targets


class NextWord(TextObjective):
    """`a b c` has the targets `b c -`."""

    name = "next-word"
    contexts = ("causal",)
    why = "needs an encoder that reads one way, as any other sees the word that is to be predicted"

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        return _neighbours(passage, 1)

    def passages(self, texts: Texts) -> Passages:
        remembers = "memory" in self.lesson.model.encoder.traits.abilities
        return packed(self.lesson, texts, windows=self.settings.segments if remembers else 1)

    def states(self, model: LanguageModel, batch: MarkedBatch) -> Tensor:
        if batch.ids.shape[1] <= self.lesson.window:
            return super().states(model, batch)
        memory, parts = None, []
        for segment in batch.ids.split(self.lesson.window, 1):
            states, memory = model.encoder.carry(model.inputs(segment), memory)
            parts.append(states)
        return torch.cat(parts, 1)


class Forward(TextObjective):
    """The first half of ELMo's loss. Both directions share one softmax."""

    name = "next-word"
    contexts = ("split",)
    why = "needs separate forward and backward stacks, or one of them would see its target"
    direction = 0

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        return _neighbours(passage, -1 if self.direction else 1)

    def logits(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        logits: Tensor = model.pieces()(
            states[batch.wanted(self.name)].chunk(2, -1)[self.direction]
        )
        return logits


class Backward(Forward):
    """`a b c` has the targets `- a b`."""

    name = "previous-word"
    direction = 1


class CentreWord(TextObjective):
    """context2vec. It trains against a few drawn words, and is judged over all of them."""

    name = "centre-word"
    contexts = ("split",)
    why = Forward.why

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        draws = random.random((len(passage.ids), self.settings.negatives))
        passage.more["negatives"] = np.searchsorted(self._below, draws * self._below[-1])
        return np.where(passage.free, passage.ids, NO_TARGET)

    def head(self, model: LanguageModel) -> Centre:
        return model.centre()

    def expect(self, model: LanguageModel, frequencies: Tensor) -> None:
        model.centre().bias.copy_(self._noise.log())

    def logits(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        logits: Tensor = model.centre()(self._around(batch, states))
        return logits

    def losses(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        if not model.training:
            return super().losses(model, batch, states)
        negatives = batch.more["negatives"][batch.wanted(self.name)]
        candidates = torch.cat([batch.answers(self.name)[:, None], negatives], 1)
        logits = model.centre().among(self._around(batch, states), candidates).float()
        odds = logits - (self.settings.negatives * self._noise.to(logits)[candidates]).log()
        return -functional.logsigmoid(odds[:, 0]) - functional.logsigmoid(-odds[:, 1:]).sum(1)

    def _around(self, batch: MarkedBatch, states: Tensor) -> Tensor:
        return Centre.around(states, batch.mask)[batch.wanted(self.name)]

    @cached_property
    def _noise(self) -> Tensor:
        weights = np.maximum(self.lesson.counts, 0.1) ** NOISE_POWER
        return torch.from_numpy(weights / weights.sum()).float()

    @cached_property
    def _below(self) -> Array:
        return np.cumsum(self._noise.numpy(), dtype=np.float64)
