"""A linear head, and the rule that turns its outputs into answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.core.types import Array, Kind


@dataclass(frozen=True)
class Head:
    weight: Array
    """Of shape (features, outputs). Standardising and calibration are folded in."""
    bias: Array

    def scaled(self, scale: float, shift: float | Array) -> "Head":
        return Head(
            (self.weight * scale).astype(np.float32), (self.bias * scale + shift).astype(np.float32)
        )


class Answers(NamedTuple):
    """One entry per example or, for word labels, per word."""

    values: Array
    confidence: Array
    margin: Array

    @classmethod
    def of(cls, decision: "Decision", logits: Array) -> "Answers":
        return cls(decision(logits), decision.confidence(logits), decision.margin(logits))


@dataclass(frozen=True, kw_only=True)
class Decision:
    kind: Kind
    cuts: tuple[float, ...] = ()
    """Taken from each label's logit before deciding: its threshold, or its class weighting."""
    at_least_one: bool = False
    origin: float = 0.0
    """Added to a number."""

    def answers(self, outputs: Sequence[Array]) -> Answers:
        """From a scorer's logits for each input."""
        return Answers.of(self, np.concatenate(outputs))

    def __call__(self, logits: Array) -> Array:
        if self.kind == "number":
            return logits[:, 0].astype(np.float64) + self.origin
        margins = self._above_cuts(logits)
        if self.kind != "multilabel":
            return np.asarray(margins.argmax(1), np.int32)
        chosen = margins >= 0
        if self.at_least_one:
            chosen[np.arange(len(chosen)), margins.argmax(1)] = True
        return np.asarray(chosen)

    def probabilities(self, logits: Array) -> Array:
        logits = logits.astype(np.float64)
        if self.kind == "multilabel":
            return np.asarray(np.exp(-np.logaddexp(0, -logits)))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def margin(self, logits: Array) -> Array:
        """How far each row's logits would have to move to change its answer."""
        if self.kind == "multilabel":
            return np.asarray(np.abs(self._above_cuts(logits)).min(1), np.float32)
        if logits.shape[1] == 1:
            return np.full(len(logits), np.inf, np.float32)
        second, first = np.partition(self._above_cuts(logits), -2, axis=1)[:, -2:].T
        return np.asarray(first - second, np.float32)

    def confidence(self, logits: Array) -> Array:
        """The probability that each row's whole answer is right. A number has none."""
        if self.kind == "number":
            return np.full(len(logits), np.nan, np.float32)
        probabilities = self.probabilities(logits)
        if self.kind == "multilabel":
            each = np.where(self(logits), probabilities, 1 - probabilities)
            return np.asarray(each.prod(1), np.float32)
        return np.asarray(probabilities[np.arange(len(logits)), self(logits)], np.float32)

    def _above_cuts(self, logits: Array) -> Array:
        return logits - np.array(self.cuts) if self.cuts else logits
