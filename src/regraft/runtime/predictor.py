"""One `predict` for every model, whatever computes its logits."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, compress, islice, pairwise
from typing import Any, cast

import numpy as np

from regraft.core import world
from regraft.core.arcs import unpack_arcs
from regraft.core.documents import Documents
from regraft.core.errors import InputError
from regraft.core.inputs import Choices
from regraft.core.sharing import dealt
from regraft.core.sites import Marked, sites_of
from regraft.core.types import POINTING_KINDS, WORD_KINDS, Array, Input, Kind, LabelValue
from regraft.metrics.spans import spans_of
from regraft.runtime.manifest import Manifest
from regraft.runtime.requests import detailed_input, is_detailed, is_missing
from regraft.runtime.search import NO_DOCUMENT
from regraft.text.places import answer_span
from regraft.text.words import split_words

Scorer = Callable[[Sequence[Input]], list[Array]]
"""Each input's logits: one row, or a row per word or site. A tree's is (words + 1, relations),
and a query's is its ranking."""

Request = str | Sequence[str] | Mapping[str, Any] | None
LARGEST_CHUNK = 1024
_MAIN_FIELD = {
    "class": "label",
    "number": "value",
    "wordnumber": "values",
    "choice": "label",
    "answer": "answer",
    "similarity": "value",
    "retrieval": "documents",
}
DOCUMENTS_GIVEN = 10


@dataclass(frozen=True)
class TextSpan:
    """`start` and `end` count characters of the text, or of given words joined by spaces."""

    label: str
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Found:
    """A document, with its cosine or BM25 score. It has no `text` after `--no-examples`."""

    id: str
    score: float
    text: str | None


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The answer for one input. The fields that do not apply to its `kind` are None."""

    kind: Kind
    blank: bool = False
    """The input was empty, so there is no answer."""
    label: LabelValue | None = None
    answer: str | None = None
    """The chosen option, or the answer from a passage. It is empty if the passage has none."""
    start: int | None = None
    """With `end`, the characters of the passage that the answer is."""
    end: int | None = None
    confidence: float | None = None
    """The calibrated probability of just that answer from a passage."""
    words: list[str] | None = None
    heads: list[int] | None = None
    """In a tree, the word that each depends on, from 1, or 0 for the root."""
    pairs: list[list[int]] | None = None
    """The pairs of words that were asked about, by their positions from 1."""
    labels: list[LabelValue] | None = None
    spans: list[TextSpan] | None = None
    value: float | None = None
    values: list[float] | None = None
    scores: dict[str, float] | None = None
    """The calibrated probability of each label, or of each option."""
    documents: list[Found] | None = None
    """The best for a query, in order."""

    def to_dict(self) -> dict[str, Any]:
        """The line that `regraft predict` prints."""
        if self.blank:
            return {_MAIN_FIELD.get(self.kind, "labels"): None, "blank": True}
        fields = {name: value for name, value in vars(self).items() if value is not None}
        for name in fields.keys() & {"spans", "documents"}:
            fields[name] = list(map(asdict, fields[name]))
        return {name: value for name, value in fields.items() if name not in ("kind", "blank")}


@dataclass(frozen=True)
class _Prepared:
    input: Input
    text: str = ""
    offsets: Sequence[tuple[int, int]] = ()

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.input))


class Predictor:
    """A saved model, ready to label new text. `regraft.load` makes one."""

    def __init__(
        self, manifest: Manifest, scorer: Scorer, documents: Documents | None = None
    ) -> None:
        self._manifest, self._scorer, self._documents = manifest, scorer, documents
        self._values = [manifest.label_values.get(label, label) for label in manifest.labels]

    @property
    def kind(self) -> Kind:
        return self._manifest.kind

    @property
    def labels(self) -> list[LabelValue]:
        return list(self._values)

    def __repr__(self) -> str:
        part = self._manifest.encoder
        made_of = f"{part.name}, layer {part.layer}" if part else self._manifest.method
        return f"<Predictor: {self.kind} from {made_of}>"

    def predict(self, texts: Iterable[Request]) -> list[Prediction]:
        """One prediction for each text, pair of texts, or list of words, in order.

        A model of pairs of words takes `{"words": [...], "pairs": [[2, 1], ...]}`, from 1.
        Others take `{"text": ..., "options": [...]}`, `{"text": ..., "marks": [[0, 4]]}` or
        `{"question": ..., "passage": ...}`.
        """
        return list(self._in_chunks(texts, LARGEST_CHUNK))

    def stream(self, texts: Iterable[Request]) -> Iterator[Prediction]:
        """Like `predict`, but reading and answering a little at a time."""
        return self._in_chunks(texts, 1)  # The first answers come at once; later ones batch better.

    def _in_chunks(self, texts: Iterable[Request], size: int) -> Iterator[Prediction]:
        for chunk in self._chunks(texts, size, LARGEST_CHUNK):
            yield from self._answer(chunk)

    def _chunks(self, texts: Iterable[Request], size: int, most: int) -> Iterator[list[_Prepared]]:
        if isinstance(texts, str | Mapping):
            texts = [texts]
        if hasattr(texts, "columns"):
            raise InputError("pass one column of the table, or use regraft.predict(model, table).")
        requests = (self._prepare(request, number) for number, request in enumerate(texts, 1))
        while chunk := list(islice(requests, size)):
            yield chunk
            size = min(4 * size, most)

    def _prepare(self, request: Any, number: int) -> _Prepared:
        word_level, expected = self.kind in WORD_KINDS, len(self._manifest.text)
        if is_missing(request) or (isinstance(request, str) and not request.strip()):
            return _Prepared(())
        if self.kind == "wordpair":
            return _Prepared(_with_pairs(request, number))
        if is_detailed(self._manifest):
            return _Prepared(detailed_input(request, self._manifest, number))
        if isinstance(request, str) and not word_level and expected == 1:
            return _Prepared((request,))
        if isinstance(request, str) and word_level:
            offsets = split_words(request, self._manifest.word_rule)
            return _Prepared(tuple(request[start:end] for start, end in offsets), request, offsets)
        several = isinstance(request, Iterable) and not isinstance(request, str | bytes | dict)
        parts = (
            tuple("" if is_missing(part) else part for part in request) if several else (request,)
        )
        if not all(isinstance(part, str) for part in parts) or (
            not word_level and len(parts) != expected
        ):
            wanted = {1: "one text", 2: "a pair of texts"}[expected]
            wanted = "a text or a list of words" if word_level else wanted
            raise InputError(f"input {number} is {request!r:.60}, and this model takes {wanted}.")
        if not word_level:
            return _Prepared(parts)
        starts = accumulate((len(word) + 1 for word in parts), initial=0)
        offsets = [(start, following - 1) for start, following in pairwise(starts)]
        return _Prepared(parts, " ".join(parts), offsets)

    def _answer(self, chunk: Sequence[_Prepared]) -> Iterator[Prediction]:
        filled = [item for item in chunk if not item.blank]
        answers: Iterator[Prediction] = iter(())
        if filled:
            outputs = self._scorer([item.input for item in filled])
            if self.kind in POINTING_KINDS:
                answers = map(self._pointed, (item.input for item in filled), outputs)
            elif self.kind == "retrieval":
                answers = map(self._ranked, outputs)
            elif self.kind in WORD_KINDS:
                answers = self._by_word(filled, outputs)
            else:
                answers = self._by_text(outputs)
        for item in chunk:
            yield Prediction(kind=self.kind, blank=True) if item.blank else next(answers)

    def _ranked(self, ranking: Array) -> Prediction:
        found, documents = [], self._documents
        for number, score in ranking[:DOCUMENTS_GIVEN].tolist():
            if documents and number != NO_DOCUMENT:
                text = documents.texts[int(number)] if documents.texts else None
                found.append(Found(documents.ids[int(number)], round(score, 6), text))
        return Prediction(kind=self.kind, documents=found)

    def _pointed(self, item: Input, logits: Array) -> Prediction:
        kind, decision = self.kind, self._manifest.decision
        found = decision.answers([logits])
        rows = found.values[0].tolist()
        if kind == "answer":
            start, end = answer_span(item[1], *rows)
            offsets: dict[str, Any] = {"start": start, "end": end} if end else {}
            confidence = round(float(found.confidence[0]), 7)
            return Prediction(
                kind=kind, answer=item[1][start:end], confidence=confidence, **offsets
            )
        options, shares = cast(Choices, item).options, decision.probabilities(logits)[:, 0].tolist()
        scores = dict.fromkeys(options, 0.0)
        for option, share in zip(options, shares, strict=True):
            scores[option] = round(scores[option] + share, 7)
        label = self._manifest.asking.label(rows[0], options[rows[0]])
        return Prediction(kind=kind, label=label, answer=options[rows[0]], scores=scores)

    def _by_text(self, outputs: list[Array]) -> Iterator[Prediction]:
        kind, decision, names = self.kind, self._manifest.decision, self._manifest.labels
        logits = np.concatenate(outputs)
        answers = decision(logits).tolist()
        if decision.kind == "number":
            for value in answers:
                alike = value > decision.cuts[0] if decision.cuts else None
                yield Prediction(kind=kind, label=alike, value=value)
            return
        for answer, row in zip(answers, decision.probabilities(logits).round(7), strict=True):
            scores = dict(zip(names, row.tolist(), strict=True))
            if kind == "class":
                yield Prediction(kind=kind, label=self._values[answer], scores=scores)
            else:
                labels = list(compress(self._values, answer))
                yield Prediction(kind=kind, labels=labels, scores=scores)

    def _by_word(self, items: list[_Prepared], outputs: list[Array]) -> Iterator[Prediction]:
        kind, names = self.kind, self._manifest.labels
        values = self._manifest.decision.values(outputs)
        heads, numbers = unpack_arcs(values) if kind == "tree" else (None, values)
        edges = pairwise(accumulate(map(len, outputs), initial=0))
        for item, (start, end) in zip(items, edges, strict=True):
            tags = numbers[start:end].tolist()
            if kind == "wordnumber":
                yield Prediction(kind=kind, words=list(item.input), values=tags)
                continue
            yield Prediction(
                kind=kind,
                words=list(item.input),
                heads=None if heads is None else heads[start:end].tolist(),
                pairs=(sites_of(item.input) + 1).tolist() if kind == "wordpair" else None,
                labels=[self._values[tag] for tag in tags],
                spans=_spans(item, [names[tag] for tag in tags]) if kind == "spans" else None,
            )


def in_rounds(predictor: Predictor, texts: Iterable[Request]) -> Iterator[list[Prediction]]:
    """Like `stream`, for the processes of a job. All read every text, and each answers some."""
    for chunk in predictor._chunks(texts, world.size(), world.size() * LARGEST_CHUNK):
        yield dealt(lambda own: list(predictor._answer(own)), chunk)


def _with_pairs(request: Any, number: int) -> Marked:
    if isinstance(request, Marked):
        return request
    try:
        words, pairs = request["words"], np.array(request["pairs"])
        if isinstance(words, str) or not all(isinstance(word, str) for word in words):
            raise TypeError
        if len(pairs) and (pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu"):
            raise TypeError
    except (TypeError, LookupError, ValueError):
        raise InputError(
            f"input {number} is {request!r:.60}, and this model labels pairs of words. Give "
            '{"words": ["Ships", "leave"], "pairs": [[1, 2]]}, with positions from 1.'
        ) from None
    if ((pairs < 1) | (pairs > len(words))).any():
        raise InputError(f"input {number} has a pair outside its words, 1 to {len(words)}.")
    return Marked(words, pairs.reshape(-1, 2) - 1)


def _spans(item: _Prepared, tags: list[str]) -> list[TextSpan]:
    edges = [
        (label, item.offsets[first][0], item.offsets[after - 1][1])
        for first, after, label in spans_of(tags)
    ]
    return [TextSpan(label, item.text[start:end], start, end) for label, start, end in edges]
