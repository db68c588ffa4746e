"""Fit one candidate: choose its penalty, weighting and threshold on dev data, and calibrate it."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from regraft.core.types import Array
from regraft.core.version import __version__
from regraft.metrics.scores import Tally
from regraft.probing.calibration import calibrate, mean_loss
from regraft.probing.designs import Matrix, apply_head
from regraft.probing.learners import Learner, MakeLearner
from regraft.probing.solver import prior_logits
from regraft.runtime.head import Answers, Decision, Head
from regraft.tasks.scoring import tally
from regraft.tasks.splits import Corpus, Splits
from regraft.tasks.targets import Gold
from regraft.text.places import NO_ANSWER

RUNGS = range(-2, 4)
"""At rung r the penalty is the features' energy over 10 ** r."""
WORTH_ANOTHER_RUNG = 0.1
MANY_ROWS = 20_000
UNDERCONFIDENT = 1.15  # The scale from which calibration shows that the penalty holds a probe back.
THRESHOLDS = (0.5, 0.4, 0.3, 0.24, 0.18, 0.13, 0.08)
DOUBTS = (0.0, 0.7, -0.7, 1.5, -1.5, 2.5, -2.5, 4.0, -4.0)
"""The thresholds for giving no answer from a passage."""
LONG_ANSWER = 30  # Words. Longer ones are given only where they are usual.
_MINDS_RARE_LABELS = ("macro_f1", "f1", "matthews")

Purpose = Literal["model", "answers", "probabilities"]
"""What is wanted of a fit. Only for a `model` are its weights kept."""


class Problem:
    """A task with its splits."""

    def __init__(self, corpus: Corpus, splits: Splits, purpose: Purpose = "model") -> None:
        self.purpose, self.by_loss = purpose, purpose == "probabilities"
        self.corpus, self.splits, self.task, self.gold = corpus, splits, corpus.task, corpus.gold
        self.dev = self.gold.take(splits.dev)
        self.tests = {name: self.gold.take(examples) for name, examples in splits.tests.items()}

    def tally(self, gold: Gold, answers: Array) -> Tally:
        return tally(gold, answers, self.task.metric, self.task.positive)

    def judge(self, answered: "Answered", metric: str | None = None) -> float:
        """The score on the first test split, or else on dev data."""
        gold, answers = next(zip(self.tests.values(), answered.tests, strict=True), None) or (
            self.dev,
            answered.dev,
        )
        return tally(gold, answers.values, metric or self.task.metric, self.task.positive).score

    @cached_property
    def train_values(self) -> Array:
        return np.asarray(self.gold.values[self.gold.rows(self.splits.train)])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything in the data that decides a fit."""
        task, splits = self.task, self.splits
        parts = [splits.train, *(fold.held for fold in splits.folds), *splits.tests.values()]
        settings = [__version__, task.kind, task.metric, task.positive, self.purpose]
        digest = hashlib.sha256(json.dumps([settings, list(map(len, parts))]).encode())
        for content in [self.corpus.digest, *(part.tobytes() for part in parts)]:
            digest.update(content)
        return digest.hexdigest()[:32]

    @cached_property
    def doubts(self) -> tuple[float, ...]:
        """The thresholds to try for a kind that points."""
        return DOUBTS if _may_abstain(self.gold, self.train_values) else DOUBTS[:1]

    @cached_property
    def lopsided(self) -> bool:
        """Whether weighting could pay: labels are uneven (two to one, say) and the metric minds."""
        if self.by_loss or self.task.metric not in _MINDS_RARE_LABELS:
            return False
        values = self.train_values
        counts = values.sum(0) if self.task.kind == "multilabel" else np.bincount(values)
        shares = counts[counts > 0] / counts.sum()
        return bool(np.exp(-shares @ np.log(shares)) < 0.95 * len(shares))


def _may_abstain(gold: Gold, values: Array) -> bool:
    return gold.kind == "answer" and bool((values == NO_ANSWER).any())


def _longest_answer(values: Array) -> int:
    first, last = values[values[:, 0] > NO_ANSWER].T
    words = np.append(last - first + 1, 1)
    return int(min(words.max(), max(LONG_ANSWER, np.percentile(words, 99))))


def everything_known(gold: Gold) -> Gold:
    return replace(gold, known=len(gold.labels))


class Settings(NamedTuple):
    penalty: float
    balanced: bool
    threshold: float
    scale: float = 1.0
    shift: float = 0.0

    def offsets(self, gold: Gold, values: Array) -> Array:
        """A fit with balanced classes has lost their frequencies, which these logits put back."""
        if self.balanced and gold.kind != "multilabel":
            return prior_logits(gold.kind, values, gold.known)
        return np.zeros(gold.outputs, np.float32)

    def decision(self, gold: Gold, values: Array) -> Decision:
        """The rule for the calibrated logits of a head that was fitted to `values`."""
        if gold.kind == "answer":
            doubt = (self.threshold * self.scale,) if _may_abstain(gold, values) else ()
            return Decision(kind=gold.kind, cuts=doubt, longest=_longest_answer(values))
        if gold.kind != "multilabel":
            cuts = self.offsets(gold, values) if self.balanced else np.zeros(0)
            return Decision(kind=gold.kind, cuts=tuple(cuts.tolist()), origin=gold.origin)
        cuts = np.full(gold.known, np.log(self.threshold / (1 - self.threshold)))
        if self.balanced:  # As weighting a label would, this moves a rare one's threshold down.
            priors = prior_logits(gold.kind, values, gold.known)
            cuts += (priors - priors.mean()) / 3
        return Decision(
            kind=gold.kind,
            cuts=tuple((cuts * self.scale + self.shift).tolist()),
            at_least_one=bool(values.any(1).all()),
        )

    def fit(self, learner: Learner, gold: Gold) -> Head:
        return learner.fit(self.penalty, self.balanced and gold.kind != "multilabel")

    def calibrated(self, head: Head, gold: Gold, values: Array) -> Head:
        return head.scaled(self.scale, self.shift + self.offsets(gold, values))


@dataclass(frozen=True, kw_only=True)
class Answered:
    dev: Answers
    tests: list[Answers]
    rivals: Array
    """With no test split, the dev answers under every setting that was tried."""
    test_loss: float
    """For a problem that goes `by_loss`, the mean nats that a test answer costs."""


@dataclass(frozen=True, kw_only=True)
class Fit(Answered):
    settings: Settings
    head: Head

    def decision(self, problem: Problem, *, refit: bool = False) -> Decision:
        if refit:
            return self.settings.decision(everything_known(problem.gold), problem.gold.values)
        return self.settings.decision(problem.gold, problem.train_values)

    def arrays(self) -> dict[str, Array]:
        answers = {
            f"{field}{index}": array
            for index, each in enumerate([self.dev, *self.tests])
            for field, array in each._asdict().items()
        }
        settings = np.array(json.dumps(self.settings))
        rest = {"settings": settings, "rivals": self.rivals, "test_loss": np.array(self.test_loss)}
        return rest | vars(self.head) | answers

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> "Fit":
        dev, *tests = (
            Answers(*(arrays[f"{field}{index}"] for field in Answers._fields))
            for index in range(sum(name.startswith("values") for name in arrays))
        )
        return cls(
            settings=Settings(*json.loads(str(arrays["settings"]))),
            head=Head(arrays["weight"], arrays["bias"]),
            dev=dev,
            tests=tests,
            rivals=arrays["rivals"],
            test_loss=float(arrays["test_loss"]),
        )


class _Trial(NamedTuple):
    score: float
    loss: float
    rung: int
    settings: Settings
    logits: Array
    answers: Array
    head: Head

    def beats(self, other: "_Trial") -> bool:
        return (self.score, -self.loss) > (other.score, -other.loss)


class _Search:
    def __init__(self, problem: Problem, matrix: Matrix, make: MakeLearner) -> None:
        gold = problem.gold
        self._problem, self._matrix = problem, matrix
        self._folds = [
            (make(matrix, gold.vectors(fit), gold), gold.vectors(held))
            for fit, held in problem.splits.folds
        ]
        self._energy = self._folds[0][0].energy
        self.rivals: list[Array] = []

    def at(self, penalty: float, balanced: bool) -> _Trial:
        return self._try(round(np.log10(self._energy / penalty)), balanced)

    def best(self) -> _Trial:
        best = self._try(0, balanced=False)
        if not self._energy:
            return best
        best = self._climb(best, +1)
        if best.rung == 0:
            best = self._climb(best, -1)
        if self._problem.lopsided and self._problem.task.kind != "multilabel":
            weighted = self._climb(self._try(best.rung, balanced=True), -1)
            best = weighted if weighted.beats(best) else best
        return best

    def _climb(self, best: _Trial, direction: int) -> _Trial:
        while best.rung + direction in RUNGS and not (direction > 0 and self._sure_enough(best)):
            trial = self._try(best.rung + direction, best.settings.balanced)
            if not trial.beats(best):
                break
            best, gain = trial, trial.score - best.score
            if 0 < gain < WORTH_ANOTHER_RUNG:
                break
        return best

    def _sure_enough(self, trial: _Trial) -> bool:
        """On many words a weaker penalty is the slowest fit, and seldom helps a sure probe."""
        problem = self._problem
        if not problem.task.word_level or len(problem.train_values) < MANY_ROWS or trial.rung < 1:
            return False
        return calibrate(trial.logits, problem.dev)[0] < UNDERCONFIDENT

    def _try(self, rung: int, balanced: bool) -> _Trial:
        problem = self._problem
        plain = Settings(self._energy / 10**rung, balanced, THRESHOLDS[0])
        heads = [plain.fit(learner, problem.gold) for learner, _ in self._folds]
        logits = np.concatenate(
            [
                apply_head(self._matrix, held, head)
                for head, (_, held) in zip(heads, self._folds, strict=True)
            ]
        )
        options = [plain]
        if problem.task.kind == "multilabel" and self._energy:
            options = [
                Settings(plain.penalty, weighted, threshold)
                for weighted in sorted({False, problem.lopsided})
                for threshold in THRESHOLDS
            ]
        elif problem.task.kind == "answer":
            options = [plain._replace(threshold=doubt) for doubt in problem.doubts]
        values = problem.train_values
        outputs = problem.dev.by_example(logits + plain.offsets(problem.gold, values))
        answers = [each.decision(problem.gold, values).values(outputs) for each in options]
        scores = [
            problem.tally(problem.dev, each).score * (not problem.by_loss) for each in answers
        ]
        if not problem.tests:
            self.rivals += answers
        top = int(np.argmax(scores))
        loss = mean_loss(logits, problem.dev)
        return _Trial(scores[top], loss, rung, options[top], logits, answers[top], heads[0])


def dev_answers(problem: Problem, matrix: Matrix, make: MakeLearner) -> Array:
    """Under the best settings, with no calibration and no model kept."""
    return _Search(problem, matrix, make).best().answers


def fit_candidate(
    problem: Problem, matrix: Matrix, make: MakeLearner, fixed: tuple[float, bool] | None = None
) -> Fit:
    """Test rows are only ever predicted, once, by the finished head.

    `fixed` is a penalty and a weighting to take without a search.
    """
    gold, splits = problem.gold, problem.splits
    search = _Search(problem, matrix, make)
    best = search.at(*fixed) if fixed else search.best()
    offsets = best.settings.offsets(gold, problem.train_values)
    scale, shift = calibrate(best.logits, problem.dev, offsets)
    settings, head = best.settings._replace(scale=scale, shift=shift), best.head
    if len(splits.folds) > 1:
        head = settings.fit(make(matrix, gold.vectors(splits.train), gold), gold)
    head = settings.calibrated(head, gold, problem.train_values)
    decision = settings.decision(gold, problem.train_values)
    tests = [apply_head(matrix, gold.vectors(each), head) for each in splits.tests.values()]
    dev = best.logits.astype(np.float64) * scale + shift + offsets
    return Fit(
        settings=settings,
        head=head,
        dev=decision.answers(problem.dev.by_example(dev)),
        tests=[
            decision.answers(part.by_example(logits))
            for part, logits in zip(problem.tests.values(), tests, strict=True)
        ],
        rivals=np.array(search.rivals),
        test_loss=decision.loss(tests[:1], problem.tests["test"].values) if problem.by_loss else 0,
    )
