"""From a trained head's dev logits to its calibration, class weighting and thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regraft.core.types import MATCHING_KINDS, POINTING_KINDS, Array
from regraft.objectives.matching import held_out_loss
from regraft.probing.calibration import calibrate, mean_loss
from regraft.probing.fitting import THRESHOLDS, Problem, Settings
from regraft.probing.matched import decision_for
from regraft.probing.solver import prior_logits
from regraft.runtime.head import Answers, Decision
from regraft.tasks.targets import Gold

Table = tuple[tuple[float, ...], ...]
WEIGHTINGS = (
    0.0,
    0.5,
    1.0,
)  # The powers of its frequency that a class's probability is divided by.
_SENTENCES_TO_CALIBRATE = 500


class Logits(NamedTuple):
    """What one fit says of each example of a split, and its CRF's table."""

    each: list[Array]
    table: Table = ()


class Rule(NamedTuple):
    """`scale` and `shift` are to be folded into the head. `decision` reads what it then gives."""

    decision: Decision
    scale: float = 1.0
    shift: float = 0.0
    balanced: bool = False

    def answers(self, parts: Sequence[Logits]) -> Answers:
        found = [self.under(part.table).answers(self._scaled(part)) for part in parts]
        return Answers(*map(np.concatenate, zip(*found, strict=True)))

    def values(self, parts: Sequence[Logits]) -> Array:
        return np.concatenate([self.under(part.table).values(self._scaled(part)) for part in parts])

    def loss(self, part: Logits, gold: Gold) -> float:
        return self.under(part.table).loss(self._scaled(part), gold.values)

    def under(self, table: Table) -> Decision:
        return replace(self.decision, transitions=table)

    def _scaled(self, part: Logits) -> list[Array]:
        if _is_structured(self.decision.kind, part) or self.decision.kind == "retrieval":
            return part.each
        if self.decision.kind in POINTING_KINDS:
            return [each * np.float32(self.scale) for each in part.each]
        return [np.concatenate(part.each) * np.float32(self.scale) + np.float32(self.shift)]


class Settled(NamedTuple):
    rule: Rule
    score: float
    loss: float
    rivals: list[Array]
    """The answers under every rule that was tried."""


def settle(problem: Problem, gold: Gold, parts: Sequence[Logits]) -> Settled:
    """`gold` answers the examples of `parts`, one part after another."""
    if _is_structured(gold.kind, parts[0]):
        rules = [Rule(Decision(kind=gold.kind))]
        loss = _structured_loss(rules[0], gold, parts[0])
    elif gold.kind in MATCHING_KINDS:
        outputs = [each for part in parts for each in part.each]
        rules, loss = [Rule(decision_for(gold, outputs))], held_out_loss(gold, outputs)
    else:
        logits = np.concatenate([each for part in parts for each in part.each])
        scale, shift = calibrate(logits, gold)
        rules, loss = _rules(problem, scale, shift), mean_loss(logits * scale + shift, gold)
    rivals = [rule.values(parts) for rule in rules]
    scores = [problem.tally(gold, answers).score for answers in rivals]
    best = int(np.argmax(scores))
    return Settled(rules[best], scores[best], loss, rivals)


def with_temperature(rule: Rule, gold: Gold, part: Logits) -> Rule:
    """Calibrate a chain or a tree. Other rules come calibrated from `settle`."""
    from scipy.optimize import minimize_scalar

    if not _is_structured(gold.kind, part):
        return rule

    def at(log_scale: float) -> Rule:
        return rule._replace(decision=replace(rule.decision, scale=float(np.exp(log_scale))))

    best = minimize_scalar(
        lambda log_scale: _structured_loss(at(log_scale), gold, part),
        bounds=(-2, 1),
        options={"xatol": 0.02},
    )
    return at(best.x)


def _is_structured(kind: str, part: Logits) -> bool:
    return kind == "tree" or bool(part.table)


def _structured_loss(rule: Rule, gold: Gold, part: Logits) -> float:
    sample = np.arange(0, len(part.each), -(-len(part.each) // _SENTENCES_TO_CALIBRATE))
    logits = [part.each[index] for index in sample]
    return rule.under(part.table).loss(logits, gold.take(sample).values)


def _rules(problem: Problem, scale: float, shift: float) -> list[Rule]:
    """Weighting the classes after training has the same optimum as weighting the loss."""
    gold, values = problem.gold, problem.train_values
    if gold.kind == "multilabel":
        return [
            Rule(Settings(0, weighted, threshold).decision(gold, values), scale, shift, weighted)
            for weighted in sorted({False, problem.lopsided})
            for threshold in THRESHOLDS
        ]
    if gold.kind in POINTING_KINDS:
        return [
            Rule(Settings(0, False, cut).decision(gold, values), scale) for cut in problem.doubts
        ]
    rules = [Rule(Decision(kind=gold.kind, origin=gold.origin), scale, shift)]
    for power in WEIGHTINGS[1:] if problem.lopsided else ():
        counts = np.bincount(values, minlength=gold.known)
        # A class with no training example must not be raised above those that have some.
        priors = np.where(counts > 0, prior_logits(gold.kind, values, gold.known), 0)
        decision = Decision(kind=gold.kind, cuts=tuple((power * priors).tolist()))
        rules.append(Rule(decision, scale, shift, balanced=True))
    return rules


def has_collapsed(gold: Gold, answers: Array) -> bool:
    """Whether one answer is given to all examples, though their labels differ."""
    if gold.kind == "number":
        return bool(answers.std() < 0.01 * gold.values.std())
    return bool((answers == answers[0]).all() and (gold.values != gold.values[0]).any())
