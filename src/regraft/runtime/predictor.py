"""One `predict` for every model, whatever computes its logits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np

from regraft.core.errors import InputError
from regraft.core.types import WORD_KINDS, Array, Input, Kind, LabelValue
from regraft.metrics.spans import spans_of
from regraft.runtime.manifest import Manifest
from regraft.text.words import split_words

Scorer = Callable[[Sequence[Input]], list[Array]]
"""Each input's logits: one row, or a row per word."""

Request = str | Sequence[str] | None
LARGEST_CHUNK = 1024
_MAIN_FIELD = {"class": "label", "number": "value"}


@dataclass(frozen=True)
class TextSpan:
    """`start` and `end` count characters of the text, or of given words joined by spaces."""

    label: str
    text: str
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The answer for one input. The fields that do not apply to its `kind` are None."""

    kind: Kind
    blank: bool = False
    """The input was empty, so there is no answer."""
    label: LabelValue | None = None
    words: list[str] | None = None
    labels: list[LabelValue] | None = None
    spans: list[TextSpan] | None = None
    value: float | None = None
    scores: dict[str, float] | None = None
    """The calibrated probability of each label."""

    def to_dict(self) -> dict[str, Any]:
        """The line that `regraft predict` prints."""
        if self.blank:
            return {_MAIN_FIELD.get(self.kind, "labels"): None, "blank": True}
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if self.spans is not None:
            fields["spans"] = [asdict(span) for span in self.spans]
        return {name: value for name, value in fields.items() if name not in ("kind", "blank")}


@dataclass(frozen=True)
class _Prepared:
    input: Input
    text: str = ""
    offsets: Sequence[tuple[int, int]] = ()

    @property
    def blank(self) -> bool:
        return not any(part.strip() for part in self.input)


class Predictor:
    """A saved model, ready to label new text. `regraft.load` makes one."""

    def __init__(self, manifest: Manifest, scorer: Scorer) -> None:
        self._manifest, self._scorer = manifest, scorer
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
        """One prediction for each text, pair of texts, or list of words, in order."""
        return list(self.stream(texts))

    def stream(self, texts: Iterable[Request]) -> Iterator[Prediction]:
        """Like `predict`, but reading and answering a little at a time."""
        if isinstance(texts, str):
            texts = [texts]
        if hasattr(texts, "columns"):
            raise InputError("pass one column of the table, or use regraft.predict(model, table).")
        requests = (self._prepare(request, number) for number, request in enumerate(texts, 1))
        size = 1  # The first answers come at once; larger chunks then batch better.
        while chunk := list(islice(requests, size)):
            yield from self._answer(chunk)
            size = min(4 * size, LARGEST_CHUNK)

    def _prepare(self, request: Any, number: int) -> _Prepared:
        word_level, expected = self.kind in WORD_KINDS, len(self._manifest.text)
        if _is_absent(request) or (isinstance(request, str) and not request.strip()):
            return _Prepared(())
        if isinstance(request, str) and word_level:
            offsets = split_words(request, self._manifest.word_rule)
            return _Prepared(tuple(request[start:end] for start, end in offsets), request, offsets)
        several = isinstance(request, Iterable) and not isinstance(request, str | bytes | dict)
        parts = (
            tuple("" if _is_absent(part) else part for part in request) if several else (request,)
        )
        if not all(isinstance(part, str) for part in parts) or (
            not word_level and len(parts) != expected
        ):
            wanted = {1: "one text", 2: "a pair of texts"}[expected]
            wanted = "a text or a list of words" if word_level else wanted
            raise InputError(f"input {number} is {request!r:.60}, and this model takes {wanted}.")
        if not word_level:
            return _Prepared(parts)
        ends = np.cumsum([len(word) + 1 for word in parts], dtype=int) - 1
        offsets = [(end - len(word), end) for word, end in zip(parts, ends.tolist(), strict=True)]
        return _Prepared(parts, " ".join(parts), offsets)

    def _answer(self, chunk: list[_Prepared]) -> Iterator[Prediction]:
        inputs = [item.input for item in chunk if not item.blank]
        logits = iter(self._scorer(inputs) if inputs else [])
        for item in chunk:
            if item.blank:
                yield Prediction(kind=self.kind, blank=True)
            else:
                yield self._decode(item, next(logits))

    def _decode(self, item: _Prepared, logits: Array) -> Prediction:
        kind, decision, names = self.kind, self._manifest.decision, self._manifest.labels
        answer = decision(logits)
        if kind == "number":
            return Prediction(kind=kind, value=float(answer[0]))
        if kind in WORD_KINDS:
            labels = [self._values[index] for index in answer]
            spans = _spans(item, [names[index] for index in answer]) if kind == "spans" else None
            return Prediction(kind=kind, words=list(item.input), labels=labels, spans=spans)
        scores = dict(zip(names, decision.probabilities(logits)[0].round(7).tolist(), strict=True))
        if kind == "class":
            return Prediction(kind=kind, label=self._values[answer[0]], scores=scores)
        chosen = [self._values[index] for index in np.flatnonzero(answer[0])]
        return Prediction(kind=kind, labels=chosen, scores=scores)


def _is_absent(value: object) -> bool:
    """None, or the marks that pandas leaves in an empty cell."""
    is_nan = isinstance(value, float) and np.isnan(value)
    return value is None or bool(is_nan) or type(value).__name__ == "NAType"


def _spans(item: _Prepared, tags: list[str]) -> list[TextSpan]:
    edges = [
        (label, item.offsets[first][0], item.offsets[after - 1][1])
        for first, after, label in spans_of(tags)
    ]
    return [TextSpan(label, item.text[start:end], start, end) for label, start, end in edges]
