"""A linear head, and the rule that turns the outputs of any head into answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.core.arcs import unpack_arcs
from regraft.core.types import POINTING_KINDS, Array, Kind
from regraft.runtime.chains import Chains, finite, log_sum
from regraft.runtime.pointing import Pointed, best_option, best_span
from regraft.runtime.trees import best_arcs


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
    """Taken from each label's logit before deciding: its threshold, or its class weighting.

    For answers in a passage, the one doubt above which there is none. Without it, there always is.
    For a similarity that is a yes or no, the one cosine above which it is yes.
    """
    longest: int = 0
    """The most words in an answer from a passage."""
    at_least_one: bool = False
    origin: float = 0.0
    """Added to a number."""
    transitions: tuple[tuple[float, ...], ...] = ()
    """The scores of moves between tags, if they are decided as a chain. See `runtime.chains`."""
    scale: float = 1.0
    """Multiplies every score on its way to a probability, and changes no answer."""

    def values(self, outputs: Sequence[Array]) -> Array:
        """The answers alone, which for chains and trees is much less work."""
        if self.kind == "tree":
            return np.concatenate([best_arcs(logits) for logits in outputs])
        if self.kind == "retrieval":
            return self.answers(outputs).values
        if self.kind in POINTING_KINDS:
            return np.array([self._pointed(logits).rows for logits in outputs], np.int32)
        if self.transitions:
            return Chains(outputs, self._table).best()
        return self(np.concatenate(outputs))

    def answers(self, outputs: Sequence[Array]) -> Answers:
        """From a scorer's logits for each input.

        In a chain or a tree, the margin is a word's lead in log-probability over its next choice.
        """
        if self.kind == "tree":
            each = [self._tree(logits) for logits in outputs]
            return Answers(*map(np.concatenate, zip(*each, strict=True)))
        if self.kind == "retrieval":
            documents, scores = np.stack(outputs).transpose(2, 0, 1)
            sure = np.full(len(outputs), np.inf, np.float32)
            return Answers(documents.astype(np.int32), scores[:, 0].astype(np.float32), sure)
        if self.kind in POINTING_KINDS:
            rows, margins = zip(*map(self._pointed, outputs), strict=True)
            chances = [
                self.probabilities(logits)[own, range(len(own))].prod()
                for logits, own in zip(outputs, rows, strict=True)
            ]
            return Answers(np.array(rows, np.int32), *np.array([chances, margins], np.float32))
        if self.transitions:
            tags = self.values(outputs)
            marginals = Chains(outputs, self._table, self.scale).log_marginals()
            return Answers(tags, *_certainty(marginals, tags))
        return Answers.of(self, np.concatenate(outputs))

    def loss(self, outputs: Sequence[Array], values: Array) -> float:
        """The mean negative log-likelihood of the gold classes, tags or arcs that could be given.

        A chain leaves out the whole sentence of an unknown tag or a forbidden move.
        """
        labels = outputs[0].shape[-1]
        if self.transitions:
            chains = Chains(outputs, self._table, self.scale)
            starts = np.cumsum(chains.lengths) - chains.lengths
            each = chains.log_likelihoods(values.clip(max=labels - 1))
            kept = np.isfinite(each) & (np.maximum.reduceat(values, starts) < labels)
            return float(-each[kept].sum() / max(1, chains.lengths[kept].sum()))
        heads, wanted = unpack_arcs(values) if self.kind == "tree" else (0, values)
        columns = heads * labels + wanted.clip(max=labels - 1)
        parts = np.split(columns, np.cumsum([len(logits) for logits in outputs])[:-1])
        each = np.concatenate(
            [
                self._log_probabilities(logits)[np.arange(len(part)), part]
                for logits, part in zip(outputs, parts, strict=True)
            ]
        )[wanted < labels]
        return float(-each.sum() / max(1, len(each)))

    def __call__(self, logits: Array) -> Array:
        """Each row's answer, taken alone."""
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
        logits = logits.astype(np.float64) * self.scale
        if self.kind == "multilabel":
            return np.asarray(np.exp(-np.logaddexp(0, -logits)))
        rivals = 0 if self.kind in POINTING_KINDS else 1
        odds = np.exp(logits - logits.max(rivals, keepdims=True))
        return np.asarray(odds / odds.sum(rivals, keepdims=True))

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

    @property
    def _table(self) -> Array:
        return np.array(self.transitions)

    def _pointed(self, logits: Array) -> Pointed:
        if self.kind == "choice":
            return best_option(logits)
        return best_span(logits, self.longest, *self.cuts)

    def _tree(self, logits: Array) -> Answers:
        arcs = best_arcs(logits)
        heads, relations = unpack_arcs(arcs)
        chosen = heads * logits.shape[2] + relations
        return Answers(arcs, *_certainty(self._log_probabilities(logits), chosen))

    def _log_probabilities(self, logits: Array) -> Array:
        scores = finite(logits).reshape(len(logits), -1) * self.scale
        return np.asarray(scores - log_sum(scores)[:, None])


def _certainty(log_probabilities: Array, chosen: Array) -> tuple[Array, Array]:
    """The confidence and the margin of each row's chosen column."""
    own = log_probabilities[np.arange(len(chosen)), chosen]
    others = np.arange(log_probabilities.shape[1]) != chosen[:, None]
    lead = own - log_probabilities.max(1, where=others, initial=-np.inf)
    return np.exp(own).astype(np.float32), lead.clip(0, np.finfo(np.float32).max).astype(np.float32)
