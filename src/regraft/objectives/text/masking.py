"""Hiding or disturbing some pieces, and asking for them back."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.models.language import LanguageModel
from regraft.models.language_heads import Classes, Generator
from regraft.objectives.text.base import MarkedBatch, TextObjective
from regraft.objectives.text.pairs import Translations
from regraft.objectives.text.passages import NO_TARGET, Passage, Passages

NARROWEST_GENERATOR = 32


class Masked(TextObjective):
    """`the cat sat down` becomes `the <mask> sat down`, with the target `cat`."""

    name = "masked"
    contexts = ("full", "split")
    why = "fills gaps from both of their sides, and this encoder reads only one"
    needs = ("mask",)
    shares = True
    masked_share, random_share = 0.8, 0.1

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        free, targets = np.flatnonzero(passage.free), passage.no_targets()
        picked = random.permutation(free)[: max(1, round(self.settings.mask_rate * len(free)))]
        targets[picked], passage.free[picked] = passage.ids[picked], False
        fate = random.random(len(picked))
        passage.ids[picked[fate < self.masked_share]] = self.lexicon.mask
        swapped = picked[fate >= 1 - self.random_share]
        passage.ids[swapped] = self._ordinary[
            random.integers(len(self._ordinary), size=len(swapped))
        ]
        return targets

    @cached_property
    def _ordinary(self) -> Array:
        return np.flatnonzero(self.lexicon.ordinary)


class MaskedTranslation(Masked):
    """XLM's translation language modelling: masked words in a sentence beside its translation."""

    name = "masked-translation"
    needs = ("mask", "parallel")  # type: ignore[assignment]
    shares = False

    def passages(self, texts: Texts) -> Passages:
        return Translations(self.lesson, texts, joined=True)


class Trigrams(TextObjective):
    """StructBERT: `a b c d e` becomes `a d b c e`, with the targets `- b c d -`."""

    name = "shuffled-trigrams"
    contexts = Masked.contexts
    why = "restores words from both of their sides, and this encoder reads only one"
    shares = True

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        free, targets = passage.free, passage.no_targets()
        starts = random.permutation(np.flatnonzero(free[:-2] & free[1:-1] & free[2:]))
        left = max(1, round(self.settings.shuffle_rate * len(starts)))
        for start in starts:
            if free[trigram := slice(start, start + 3)].all():
                targets[trigram], free[trigram] = passage.ids[trigram], False
                passage.ids[trigram] = random.permutation(passage.ids[trigram])
                if not (left := left - 1):
                    break
        return targets


class Generated(Masked):
    """ELECTRA's generator fills the masks, and the encoder reads what was sampled from it."""

    name = "generator"
    why = "judges words by both of their sides, and this encoder reads only one"
    shares = False
    masked_share, random_share = 0.85, 0.0

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        passage.more["draws"] = random.random(len(passage.ids))
        return super().mark(passage, random)

    def head(self, model: LanguageModel) -> Generator:
        encoder = model.encoder
        width = round(self.settings.generator * encoder.traits.width)
        return model.head(
            self.name,
            lambda: Generator(
                width=max(width, min(NARROWEST_GENERATOR, encoder.traits.width)),
                layers=encoder.traits.depth,
                window=model.window,
                pieces=self.lexicon.size,
                table=encoder.piece_table,
            ),
        )

    def states(self, model: LanguageModel, batch: MarkedBatch) -> Tensor:
        wanted, size = batch.wanted(self.name), self.lexicon.size
        known = batch.ids.masked_fill(batch.ids >= size, self.lexicon.unknown or 0)
        batch.more["guesses"] = logits = self.head(model)(known, batch.mask, wanted)
        below = logits.detach()[:, :size].float().softmax(1).cumsum(1)
        samples = torch.searchsorted(below, batch.more["draws"][wanted][:, None])[:, 0]
        filled = batch.original.masked_scatter(wanted, samples.clamp(max=size - 1))
        replaced = (filled != batch.original).long()
        batch.targets[Replaced.name] = replaced.masked_fill(batch.mask == 0, NO_TARGET)
        return super().states(model, replace(batch, ids=filled))

    def logits(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        return batch.more["guesses"]


class Replaced(TextObjective):
    """Whether each piece is the generator's. A sample that equals the original is original."""

    name = "replaced-token"
    classes = 2
    contexts, why = Generated.contexts, Generated.why
    weight = 50.0
    steady = False

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        return np.zeros_like(passage.ids)  # The answers are known once the generator has run.

    def head(self, model: LanguageModel) -> nn.Module:
        return model.head(self.name, lambda: Classes(model.encoder.traits.width, 1, nn.GELU()))

    def losses(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        logits, answers = self.logits(model, batch, states)[:, 0], batch.answers(self.name)
        return functional.binary_cross_entropy_with_logits(
            logits.float(), answers.float(), reduction="none"
        )
