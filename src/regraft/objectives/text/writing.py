"""Objectives in which a decoder writes an answer to what the encoder has read."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.encoders.decoder import Decoder
from regraft.models.language import LanguageModel
from regraft.objectives.text.base import MarkedBatch, TextObjective
from regraft.objectives.text.pairs import Translations
from regraft.objectives.text.passages import Passage, Passages, packed


class Written(TextObjective):
    """Its targets are the answer's pieces, and have nothing to do with the input's positions."""

    def head(self, model: LanguageModel) -> Decoder:
        return model.decoder()

    def logits(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        decoder, targets = self.head(model), batch.targets[self.name]
        before = functional.pad(targets[:, :-1].clamp(min=0), (1, 0), value=decoder.start_id)
        memory = decoder.begin(states, batch.mask[:, : states.shape[1]])
        logits: Tensor = decoder(before, memory, batch.wanted(self.name))[0]
        return logits


class Translation(Written):
    name = "translation"
    needs = ("end", "parallel")

    def passages(self, texts: Texts) -> Passages:
        return Translations(self.lesson, texts, joined=False)

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        return np.array([*passage.answer.tolist(), self.lexicon.end])


class SpanCorruption(Written):
    """T5: `a b c d e f` becomes `a <X> d <Y> f`, with the answer `<X> b c <Y> e </s>`."""

    name = "span-corruption"
    needs = ("end", "sentinels")

    def passages(self, texts: Texts) -> Passages:
        return packed(self.lesson, texts, ends=False)

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        # A span may hold an unknown piece: left behind, it would be out of its place.
        places = np.flatnonzero(passage.free | (passage.ids == self.lexicon.unknown))
        sentinels, room = self.lexicon.sentinels, self.lesson.window - 1
        if not len(places):
            return np.array([self.lexicon.end])
        hidden = min(max(1, round(self.settings.mask_rate * len(places))), room - 1)
        kept = len(places) - hidden
        most = min(len(sentinels), kept + 1, room - hidden)
        spans = min(max(1, round(hidden / self.settings.span)), most)
        ends = np.append(_some(hidden - 1, spans - 1, random) + 1, hidden)
        firsts = np.append(0, ends[:-1])
        kept_before = _some(kept + 1, spans, random)
        answer, stays = [], np.ones(len(passage.ids), bool)
        for sentinel, first, end, before in zip(sentinels, firsts, ends, kept_before, strict=False):
            span = places[before + first : before + end]
            answer += [sentinel, *passage.ids[span]]
            passage.ids[span[0]], stays[span[1:]] = sentinel, False
        passage.ids, passage.segments = passage.ids[stays], passage.segments[stays]
        passage.more = {name: values[stays] for name, values in passage.more.items()}
        return np.array([*answer, self.lexicon.end])


def _some(among: int, count: int, random: np.random.Generator) -> Array:
    return np.sort(random.permutation(among)[:count])
