"""Objectives in which a decoder writes a sentence from nothing but a sentence's vector."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.corpus.streams import Stream, Texts
from regraft.encoders.decoder import Decoder
from regraft.models.language import LanguageModel
from regraft.objectives.text.base import MarkedBatch
from regraft.objectives.text.passages import NO_TARGET, Passage, Passages
from regraft.objectives.text.settings import Lesson
from regraft.objectives.text.writing import Written


class InContext(Passages):
    """A sentence, whose answer holds those at each of `offsets` from it in its document."""

    def __init__(self, lesson: Lesson, texts: Texts, offsets: tuple[int, ...]) -> None:
        super().__init__(lesson, texts)
        self._offsets, self._kept, long, total = offsets, [], 0, 0
        for stream in texts.streams:
            lengths, sizes = np.diff(stream.sentences), np.diff(stream.documents)
            room = self._room(stream)
            kept = np.flatnonzero(np.repeat(sizes > max(offsets), sizes))
            self._kept.append(kept)
            self.lengths.append(np.minimum(lengths[kept], room) + lesson.window - self.room(stream))
            long, total = long + int((lengths > room).sum()), total + len(lengths)
        if not (count := sum(map(len, self._kept))):
            raise InputError(
                "this objective writes a sentence's neighbours, and no document has two sentences. "
                "Give running text, or say what parts its documents with --documents."
            )
        if count < total:
            self.notes.append(f"{total - count:,} sentences have no neighbour, and are left out.")
        if long:
            self.notes.append(
                f"{long:,} of {total:,} sentences pass the window of {lesson.window} pieces, and "
                "lose their ends. A larger --window keeps them."
            )

    def passage(self, source: int, number: int, random: np.random.Generator) -> Passage:
        stream, own = self.texts.streams[source], int(self._kept[source][number])
        document = np.searchsorted(stream.documents, own, "right") - 1
        first, end = stream.documents[document : document + 2]

        def pieces(at: int) -> Array:
            return stream.ids[stream.sentences[at] : stream.sentences[at + 1]][: self._room(stream)]

        passage = self.framed(self.code(stream), (stream, pieces(own)))
        passage.answer = {by: pieces(own + by) for by in self._offsets if first <= own + by < end}
        return passage

    def _room(self, stream: Stream) -> int:
        """An answer needs a place for its end token."""
        return min(self.room(stream), self.lesson.window - 1)


class FromVector(Written):
    """Each has a decoder of its own, which sees the sentence's vector as its only position."""

    needs = ("end",)
    offset: ClassVar[int]
    """Of the sentence to write, from the one that is read."""

    def passages(self, texts: Texts) -> Passages:
        return InContext(self.lesson, texts, (-1, 1) if self.offset else (0,))

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        if self.offset not in passage.answer:
            return np.array([NO_TARGET])
        return np.array([*passage.answer[self.offset].tolist(), self.lexicon.end])

    def head(self, model: LanguageModel) -> Decoder:
        width = model.sentence(self.settings.pooling).width
        return model.head(self.name, lambda: model.new_decoder(width))

    def states(self, model: LanguageModel, batch: MarkedBatch) -> Tensor:
        pool = model.sentence(self.settings.pooling)
        vectors: Tensor = pool(super().states(model, batch), batch.mask)
        return vectors[:, None]


class Autoencoder(FromVector):
    name, offset = "autoencoder", 0


class Before(FromVector):
    name, offset = "sentence-before", -1


class After(FromVector):
    name, offset = "sentence-after", 1
