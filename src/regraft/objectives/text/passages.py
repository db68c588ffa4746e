"""Text cut into the examples of an epoch: full windows, or sentences."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regraft.core.types import Array
from regraft.corpus.streams import Stream, Texts
from regraft.objectives.text.settings import Lesson

NO_TARGET = -1


@dataclass
class Passage:
    """One example. Each array has an entry for each position."""

    ids: Array
    """What the encoder will read. An objective may change it."""
    original: Array
    segments: Array
    text: Array
    """False for the special tokens and the control code that were put around the text."""
    free: Array
    """True for the pieces of text that no objective has yet hidden or moved."""
    answer: Any = None
    """What the layout knows: how two segments are related, or the translation."""
    more: dict[str, Array] = field(default_factory=dict)
    """Whatever else should reach the batch."""

    def no_targets(self) -> Array:
        return np.full(len(self.ids), NO_TARGET)


class Passages(ABC):
    """Each source, a stream or a pair of them, has its own numbered passages."""

    def __init__(self, lesson: Lesson, texts: Texts) -> None:
        self.lesson, self.texts, self.lexicon = lesson, texts, lesson.model.lexicon
        self.lengths: list[Array] = []
        """For each source, about how many positions each of its passages has."""
        self.languages = [stream.language for stream in texts.streams]
        self.notes: list[str] = []
        if known := self._embedded_languages():
            self.notes += [
                f"the model has no embedding for {language or 'text of no named language'}, so it "
                f"is read as {known[0]}."
                for language in dict.fromkeys(self.languages)
                if language not in known
            ]

    @abstractmethod
    def passage(self, source: int, number: int, random: np.random.Generator) -> Passage: ...

    def code(self, stream: Stream) -> list[int]:
        coded = self.lesson.settings.codes and stream.code is not None
        return self.lexicon.code(str(stream.code)) if coded else []

    def room(self, stream: Stream, texts: int = 1, windows: int = 1) -> int:
        specials = len(self.lexicon.frame(*[[]] * texts)[0]) + len(self.code(stream))
        return max(texts, windows * self.lesson.window - specials)

    def framed(self, code: list[int], *parts: tuple[Stream, Array]) -> Passage:
        """The parts among the special tokens, with `code` before the first."""
        marks = [[-1 - number] * len(pieces) for number, (_, pieces) in enumerate(parts)]
        ids, segments = map(np.array, self.lexicon.frame(code + marks[0], *marks[1:]))
        text, second = ids < 0, np.maximum.accumulate(ids == -2)
        second[:-1] |= second[1:] & ~text[:-1]  # As the first does, it opens with a special token.
        ids[text] = np.concatenate([pieces for _, pieces in parts])
        passage = Passage(ids, ids.copy(), segments, text, text & self.ordinary(ids))
        if known := self._embedded_languages():
            first, last = (_number_in(known, parts[at][0].language) for at in (0, -1))
            passage.more["languages"] = np.where(second, last, first)
        is_translation = parts[0][0] is not parts[-1][0]
        if is_translation and "languages" in self.lesson.model.encoder.traits.abilities:
            passage.more["positions"] = np.arange(len(ids)) - second * second.argmax()
        return passage

    def ordinary(self, ids: Array) -> Array:
        size = self.lexicon.size
        return np.asarray((ids >= size) | self.lexicon.ordinary[np.minimum(ids, size - 1)])

    def _embedded_languages(self) -> Sequence[str]:
        model = self.lesson.model
        known = model.upbringing.languages
        return known if "languages" in model.encoder.traits.abilities and len(known) > 1 else ()


def _number_in(languages: Sequence[str], language: str | None) -> int:
    return languages.index(language) if language in languages else 0


class Blocks(Passages):
    """Full windows. The end token follows each document: `a b c </s> d | e </s> f g </s>`."""

    def __init__(
        self, lesson: Lesson, texts: Texts, *, windows: int = 1, ends: bool = True
    ) -> None:
        super().__init__(lesson, texts)
        self._ends = ends and self.lexicon.end is not None
        self._rooms = [self.room(stream, windows=windows) for stream in texts.streams]
        for stream, room in zip(texts.streams, self._rooms, strict=True):
            total = len(stream.ids) + self._ends * (len(stream.documents) - 1)
            pieces = np.minimum(room, total - np.arange(0, total, room))
            self.lengths.append(pieces + windows * lesson.window - room)

    def passage(self, source: int, number: int, random: np.random.Generator) -> Passage:
        stream, room = self.texts.streams[source], self._rooms[source]
        start, end = number * room, (number + 1) * room
        pieces = self._with_ends(stream, start, end) if self._ends else stream.ids[start:end]
        return self.framed(self.code(stream), (stream, pieces))

    def _with_ends(self, stream: Stream, start: int, end: int) -> Array:
        def opening(document: int) -> int:
            return int(stream.sentences[stream.documents[document]]) + document

        count, parts = len(stream.documents) - 1, []
        document = bisect_right(range(count), start, key=opening) - 1
        while start < end and document < count:
            closing = opening(document + 1) - 1
            parts.append(stream.ids[start - document : min(end, closing) - document])
            if closing < end:
                parts.append(np.array([self.lexicon.end]))
            start, document = closing + 1, document + 1
        return np.concatenate(parts, dtype=np.int64)


class Sentences(Passages):
    """One at a time, with its boundaries as part of the text. A long one goes in several parts."""

    def __init__(self, lesson: Lesson, texts: Texts) -> None:
        super().__init__(lesson, texts)
        framed, end = self.lexicon.frame([-1])[0], self.lexicon.end
        self._opened = framed[0] != -1
        self._after = [] if end is None or framed[-1] != -1 else [end]
        self._before = [] if self._opened else self._after
        self._starts = []
        for stream in texts.streams:
            room = self.room(stream) - len(self._before + self._after)
            sentences, lengths = stream.sentences, np.diff(stream.sentences)
            cuts = [
                np.arange(sentences[at], sentences[at + 1], room)
                for at in np.flatnonzero(lengths > room)
            ]
            self._starts.append(np.union1d(sentences, np.concatenate(cuts)) if cuts else sentences)
            self.lengths.append(np.diff(self._starts[-1]) + lesson.window - room)

    def passage(self, source: int, number: int, random: np.random.Generator) -> Passage:
        stream, (start, end) = self.texts.streams[source], self._starts[source][number : number + 2]
        pieces = np.array([*self._before, *stream.ids[start:end].tolist(), *self._after])
        passage = self.framed(self.code(stream), (stream, pieces))
        passage.text[0] |= self._opened
        passage.text[-1] = True
        return passage


def packed(lesson: Lesson, texts: Texts, *, windows: int = 1, ends: bool = True) -> Passages:
    if lesson.settings.packing == "sentences":
        return Sentences(lesson, texts)
    return Blocks(lesson, texts, windows=windows, ends=ends)
