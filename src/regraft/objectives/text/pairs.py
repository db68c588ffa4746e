"""Passages of two texts: neighbouring runs of sentences, or a sentence and its translation."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.corpus.streams import Stream, Texts
from regraft.data.table import counted
from regraft.objectives.text.passages import Passage, Passages
from regraft.objectives.text.settings import Lesson

Relation = Literal["next", "previous", "random"]


class Neighbours(Passages):
    """A run of one document's sentences that fills the window, cut in two at a sentence's end.

    The answer is which of `relations` the second part has to the first. A document of one
    sentence stands alone, with no answer.
    """

    def __init__(self, lesson: Lesson, texts: Texts, relations: Sequence[Relation]) -> None:
        super().__init__(lesson, texts)
        self._relations, self._runs = relations, []
        for stream in texts.streams:
            room = self.room(stream, 2)
            self._runs.append(runs := np.array(_runs(stream, room)).reshape(-1, 3))
            pieces = stream.sentences[runs[:, 2]] - stream.sentences[runs[:, 1]]
            self.lengths.append(np.minimum(pieces, room) + lesson.window - room)
        if texts is lesson.train:
            self._check()

    def passage(self, source: int, number: int, random: np.random.Generator) -> Passage:
        stream = self.texts.streams[source]
        (document, first, end), room = self._runs[source][number], self.room(stream, 2)
        if end - first == 1:
            (alone,) = _fitted([_pieces(stream, first, end)], room, random)
            return self.framed(self.code(stream), (stream, alone))
        if random.random() < self.lesson.settings.short_rate:
            end = random.integers(first + 2, end + 1)
            room = min(room, int(stream.sentences[end] - stream.sentences[first]))
        cut, answer = random.integers(first + 1, end), int(random.integers(len(self._relations)))
        parts = [_pieces(stream, first, cut), _pieces(stream, cut, end)]
        if self._relations[answer] == "previous":
            parts.reverse()
        elif self._relations[answer] == "random":
            parts[1] = self._elsewhere(stream, document, room - len(parts[0]), random)
        passage = self.framed(
            self.code(stream), *((stream, each) for each in _fitted(parts, room, random))
        )
        passage.answer = answer
        return passage

    def _elsewhere(
        self, own: Stream, document: int, room: int, random: np.random.Generator
    ) -> Array:
        """As many sentences of another document as fit, so that length gives nothing away."""
        if len(own.documents) > 2:
            stream, (skipped, resumed) = own, own.documents[document : document + 2]
        else:
            others = [each for each in self.lesson.train.streams if each is not own]
            others = [each for each in others if each.language == own.language] or others
            stream, skipped, resumed = others[random.integers(len(others))], 0, 0
        first = random.integers(stream.documents[-1] - (resumed - skipped))
        first += (resumed - skipped) * (first >= skipped)
        last = stream.documents[np.searchsorted(stream.documents, first, "right")]
        return _pieces(stream, first, max(first + 1, min(last, _fitting(stream, first, room))))

    def _check(self) -> None:
        pairs = sum(int((runs[:, 2] - runs[:, 1] > 1).sum()) for runs in self._runs)
        if pairs < sum(map(len, self._runs)) / 10:
            raise InputError(
                "this objective compares neighbouring sentences, and hardly any document has two. "
                "Give running text, set --documents, or take an objective such as masked alone."
            )
        if (
            "random" in self._relations
            and sum(len(s.documents) - 1 for s in self.texts.streams) < 2
        ):
            raise InputError(
                "this objective draws sentences from other documents, and the text is all one. "
                "Give more files, set --documents, or take sentence-order, which needs only one."
            )


def _runs(stream: Stream, room: int) -> list[tuple[int, int, int]]:
    """Each one's document, first sentence and end. It has two sentences if its document does."""
    runs = []
    for document, (opening, closing) in enumerate(pairwise(map(int, stream.documents))):
        first = opening
        while first < closing:
            end = min(closing, max(first + 2, _fitting(stream, first, room)))
            runs.append((document, max(opening, min(first, end - 2)), end))
            first = end
    return runs


def _fitting(stream: Stream, first: int, room: int) -> int:
    """The end of the most sentences from `first` on that have at most `room` pieces."""
    return int(np.searchsorted(stream.sentences, stream.sentences[first] + room, "right")) - 1


def _pieces(stream: Stream, first: int, end: int) -> Array:
    return stream.ids[stream.sentences[first] : stream.sentences[end]]


def _fitted(parts: list[Array], room: int, random: np.random.Generator) -> list[Array]:
    """As in BERT, the longer part gives way, at both of its ends."""
    lengths = [len(part) for part in parts]
    if sum(lengths) <= room:
        return parts
    kept = min(lengths[0], max(room // len(parts), room - sum(lengths[1:])))
    fitted = []
    for part, length in zip(parts, (kept, room - kept), strict=False):
        start = random.integers(max(0, len(part) - length) + 1)
        fitted.append(part[start : start + length])
    return fitted


class Translations(Passages):
    """The source, with the target as its answer; or, `joined`, both in one input."""

    def __init__(self, lesson: Lesson, texts: Texts, *, joined: bool) -> None:
        super().__init__(lesson, texts)
        if not texts.parallel:
            raise InputError(
                "this objective needs parallel text, in training and in held-out data: files such "
                "as train.en and train.de with a sentence on each line, or a table of two columns."
            )
        self._joined, self._kept = joined, []
        self.languages = [target.language for _, target in texts.parallel]
        for source, target in texts.parallel:
            ours, theirs = np.diff(source.sentences), np.diff(target.sentences)
            added = len(self.lexicon.frame(*[[]] * (1 + joined))[0]) + len(self._code(target))
            lengths = added + (ours + theirs if joined else np.maximum(ours, theirs + 1))
            self._kept.append(np.flatnonzero(lengths <= lesson.window))
            self.lengths.append(lengths[self._kept[-1]])
        lines = sum(len(source.sentences) - 1 for source, _ in texts.parallel)
        if (long := lines - sum(map(len, self._kept))) == lines:
            raise InputError(f"no translation fits a window of {lesson.window}. Raise --window.")
        if long:
            self.notes.append(
                f"{long:,} of {counted(lines, 'translation')} pass the window of {lesson.window} "
                "pieces, and are left out. A larger --window takes them in."
            )

    def passage(self, source: int, number: int, random: np.random.Generator) -> Passage:
        line = self._kept[source][number]
        ours, theirs = (
            (each, _pieces(each, line, line + 1)) for each in self.texts.parallel[source]
        )
        if self._joined:
            return self.framed([], *((ours, theirs) if random.random() < 0.5 else (theirs, ours)))
        passage = self.framed(self._code(theirs[0]), ours)
        passage.answer = theirs[1]
        return passage

    def _code(self, target: Stream) -> list[int]:
        """With several target languages, the source opens with the one that is wanted."""
        wanted = not self._joined and target.language in self.lesson.model.upbringing.codes
        return self.lexicon.code(str(target.language)) if wanted else []
