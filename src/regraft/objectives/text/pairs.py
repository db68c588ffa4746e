"""Passages of two texts: neighbouring runs of sentences, or a sentence and its translation."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.core.wording import counted
from regraft.corpus.streams import Stream, Texts
from regraft.objectives.text.passages import Passage, Passages
from regraft.objectives.text.settings import Lesson

Relation = Literal["next", "previous", "random"]
_CANDIDATES = 64
_STRETCH = 256  # Sentences.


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
            self._runs.append(runs := np.array(_runs(stream, room), np.int64).reshape(-1, 3))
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
            count = random.integers(2, end - first + 1)
            first, end = (first, first + count) if random.random() < 0.5 else (end - count, end)
        cut, answer = random.integers(first + 1, end), int(random.integers(len(self._relations)))
        parts = [_pieces(stream, first, cut), _pieces(stream, cut, end)]
        if self._relations[answer] == "previous":
            parts.reverse()
        elif self._relations[answer] == "random":
            parts[1] = self._elsewhere(stream, document, (cut, end), room - len(parts[0]), random)
        passage = self.framed(
            self.code(stream), *((stream, each) for each in _fitted(parts, room, random))
        )
        passage.answer = answer
        return passage

    def _elsewhere(
        self,
        own: Stream,
        document: int,
        like: tuple[int, int],
        room: int,
        random: np.random.Generator,
    ) -> Array:
        """Sentences of another document that only their words tell from those of `like`.

        Of many that are drawn, the best do not open a document, are as many, are cut only if
        those would be, and are the nearest in length.
        """
        if len(own.documents) > 2:
            stream, (skipped, resumed) = own, own.documents[document : document + 2]
        else:
            others = [each for each in self.lesson.train.streams if each is not own]
            others = [each for each in others if len(each.ids)]
            others = [each for each in others if each.language == own.language] or others
            stream, skipped, resumed = others[random.integers(len(others))], 0, 0
        count, length = like[1] - like[0], len(_pieces(own, *like))
        firsts = random.integers(stream.documents[-1] - (resumed - skipped), size=_CANDIDATES)
        firsts += (resumed - skipped) * (firsts >= skipped)
        following = np.searchsorted(stream.documents, firsts, "right")
        ends = np.minimum(firsts + count, stream.documents[following])
        lengths = stream.sentences[ends] - stream.sentences[firsts]
        faults = (
            firsts == stream.documents[following - 1],
            ends - firsts != count,
            (lengths > room) != (length > room),
            np.abs(lengths - length),
        )
        best = np.lexsort(faults[::-1])[0]
        return _pieces(stream, firsts[best], ends[best])

    def _check(self) -> None:
        pairs = sum(int((runs[:, 2] - runs[:, 1] > 1).sum()) for runs in self._runs)
        if pairs < sum(map(len, self._runs)) / 10:
            raise InputError(
                "this objective compares neighbouring sentences, and hardly any document has two. "
                "Give running text, set --documents, or take an objective such as masked alone."
            )
        if "random" in self._relations:
            documents: Counter[str | None] = Counter()
            for stream in self.texts.streams:
                documents[stream.language] += len(stream.documents) - 1
            require_documents(documents)


def require_documents(by_language: Mapping[str | None, int]) -> None:
    """Sentences in another language would give themselves away, so each needs two documents."""
    for language, count in by_language.items():
        if count == 1:
            raise InputError(
                "this objective draws sentences from other documents, and the text "
                f"{f'in {language} ' if language else ''}is all one. Give more files, set "
                "--documents, or take sentence-order, which needs only one."
            )


def _runs(stream: Stream, room: int) -> list[tuple[int, int, int]]:
    """Each one's document, first sentence and end. It has two sentences if its document does.

    Filling windows in order opens each with the long sentence that did not fit the last, which
    would tell its two parts apart. So every other stretch is filled from its end.
    """
    runs: list[tuple[int, int, int]] = []
    backward = False
    for document, (opening, closing) in enumerate(pairwise(map(int, stream.documents))):
        count = math.ceil((closing - opening) / _STRETCH)
        edges = (opening + (closing - opening) * each // count for each in range(count + 1))
        for low, high in pairwise(edges):
            starts = stream.sentences[low : high + 1]
            if backward:
                own = [(high - end, high - first) for first, end in _filled(-starts[::-1], room)]
            else:
                own = [(low + first, low + end) for first, end in _filled(starts, room)]
            runs += ((document, *each) for each in sorted(own))
            backward = not backward
    return runs


def _filled(starts: Array, room: int) -> Iterator[tuple[int, int]]:
    first, last = 0, len(starts) - 1
    while first < last:
        fitting = int(np.searchsorted(starts, starts[first] + room, "right")) - 1
        end = min(last, max(first + 2, fitting))
        yield max(0, min(first, end - 2)), end
        first = end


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
            lengths = added + ours + theirs if joined else np.maximum(added + ours, theirs + 1)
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
