"""A fitted candidate, what it costs to run, and the model that it stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from regraft.core import world
from regraft.core.race import Growth
from regraft.core.results import Code, Control, Sampled, Training
from regraft.core.timing import median_latencies
from regraft.core.types import MATCHING_KINDS, Input
from regraft.core.version import __version__
from regraft.models.model import Model
from regraft.probing.designs import Matrix
from regraft.probing.fitting import Answered, Problem, Settings, everything_known
from regraft.probing.learners import MakeLearner
from regraft.runtime.baseline import BaselineModel
from regraft.runtime.head import Decision, Head
from regraft.runtime.lexical import BM25, WordCosine
from regraft.runtime.manifest import Manifest
from regraft.runtime.predictor import Predictor
from regraft.text.layouts import Layout

REQUESTS = 9
TIMING_SECONDS = 0.3  # For each model. Long documents get fewer requests.
CLOSE_MARGIN = 0.05
MOST_CLOSE_CALLS = 32

AnyModel = Model | BaselineModel | WordCosine | BM25


class Cost(NamedTuple):
    parameters: int
    size_mb: float
    operations: int
    latency_ms: float

    @classmethod
    def of(cls, model: AnyModel, operations: float, latency_ms: float) -> "Cost":
        parameters, size = model.size()
        return cls(parameters, round(size / 1e6, 3), round(operations), latency_ms)


class Built(NamedTuple):
    model: AnyModel
    decision: Decision


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    method: str
    baseline: bool = False
    layer: int | Literal["mix"] | None = None
    pooling: str | None = None
    layout: Layout | None = None
    penalty: float = 0.0
    balanced: bool
    training: Training | None = None
    sampled: Sampled | None = None
    control: Control | None = None
    code: Code | None = None
    growth: Growth | None = None
    fit: Answered
    cost: Cost
    build: Callable[[bool], Built]
    """Makes the model again; given True, fitted on every example."""

    @property
    def outrun(self) -> bool:
        """It lost to another layer on a sample, and so was never fitted on all the data."""
        return self.sampled is not None and not self.sampled.refitted


def refitted_head(problem: Problem, matrix: Matrix, make: MakeLearner, settings: Settings) -> Head:
    gold = everything_known(problem.gold)
    head = settings.fit(make(matrix, np.arange(gold.sizes.sum()), gold), gold)
    return settings.calibrated(head, gold, gold.values)


def manifest_of(problem: Problem, built: Built, method: str, *, refit: bool = False) -> Manifest:
    task, model = problem.task, built.model
    gold = everything_known(problem.gold) if refit else problem.gold
    return Manifest(
        regraft=__version__,
        kind=task.kind,
        metric=task.metric,
        text=task.text,
        label=task.label,
        positive=task.positive,
        labels=gold.labels[: gold.known],
        label_values=task.label_values,
        word_rule=task.word_rule,
        derived=task.derived,
        asking=task.asking,
        method=method,
        encoder=model.part() if isinstance(model, Model) else None,
        decision=built.decision,
    )


def settle_close_calls(problem: Problem, fit: Answered, built: Built) -> bool:
    """Let the model itself answer the test examples that the cache's rounding could have tipped.

    On a small test set, one such answer is enough to part the reported score from the model's.
    Updates `fit`, and says whether any answer changed.
    """
    (model, decision), changed = built, False
    splits = zip(problem.splits.tests.values(), problem.tests.values(), fit.tests, strict=True)
    for examples, gold, answers in splits:
        margins = np.minimum.reduceat(answers.margin, np.cumsum(gold.lengths) - gold.lengths)
        close = np.argsort(margins, kind="stable")[:MOST_CLOSE_CALLS]
        close = close[margins[close] < CLOSE_MARGIN]
        if len(close):
            inputs = [problem.corpus.inputs[index] for index in examples[close]]
            exact = decision.answers(model.logits(inputs)).values
            changed |= bool((answers.values[gold.rows(close)] != exact).any())
            answers.values[gold.rows(close)] = exact
    return changed


def typical_requests(problem: Problem) -> list[Input]:
    """Inputs from the middle tenth by length. Time grows with length, so the median is here."""
    inputs = problem.corpus.inputs
    by_length = np.argsort([sum(map(len, item)) for item in inputs], kind="stable")
    shares = sorted(np.linspace(0.45, 0.55, REQUESTS), key=lambda share: abs(share - 0.5))
    places = np.array(shares) * len(inputs)
    return [inputs[index] for index in by_length[places.astype(int)]]


def latencies(problem: Problem, models: Sequence[Built]) -> list[float]:
    """Median milliseconds a request, timed by the first process while the others wait."""
    world.meet()
    return world.on_first(lambda: _timed(problem, models))


def _timed(problem: Problem, models: Sequence[Built]) -> list[float]:
    predictors = [Predictor(manifest_of(problem, each, ""), each.model.logits) for each in models]
    servers, requests = [each.predict for each in predictors], typical_requests(problem)
    if problem.task.kind in MATCHING_KINDS:  # These set up their tokenizers or index on first use.
        for serve in servers:
            serve(requests[:1])
    return median_latencies(servers, ([each] for each in requests), TIMING_SECONDS * len(models))
