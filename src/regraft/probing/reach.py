"""What an encoder would take to serve, cut at each of its layers.

Sizes follow from the weights. Times depend on the processor and on ONNX Runtime's kernels, so they
come from real exports: of one layer, and then of whichever cuts are too near a limit to call.
"""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import NamedTuple, Protocol

import numpy as np
import torch

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.limits import Limits, Reach, Serving
from regraft.core.types import Input
from regraft.models.model import Model
from regraft.probing.candidates import Built, manifest_of, typical_requests
from regraft.probing.fitting import LONG_ANSWER, Problem
from regraft.runtime.head import Decision
from regraft.runtime.predictor import Predictor, Scorer

ROUNDS, TURN_SECONDS = 5, 0.1
# How many times over or under a limit a figure must be, to be believed with no trial.
SURE_SIZE, SURE_BETWEEN_TRIALS, SURE_PAST_TRIALS = 1.03, 1.15, 2.0
NODES_MB = 0.15  # The most that a layer adds to a graph, beside its weights.


class Trial(NamedTuple):
    scorer: Scorer
    size_mb: float


class Exporter(Protocol):
    """`regraft export --int8`, which lies in a layer above this one."""

    def takes(self, model: Model) -> bool: ...

    def size_mb(self, model: Model) -> float:
        """Foreseen from its weights."""

    def trial(self, model: Model) -> AbstractContextManager[Trial]:
        """A real export, which lasts for the block. An `InputError` says that there is none."""


class _NoExport(Exception):
    pass


def reach_of(
    model_at: Callable[[int], Model], top: int, problem: Problem, limits: Limits, exporter: Exporter
) -> Reach:
    """`model_at` gives the model on a cut of that depth, on the CPU. Any weights will do."""
    with torch.random.fork_rng([]):
        models = [model_at(depth) for depth in range(top + 1)]
        if exporter.takes(models[0]):
            try:
                return _Search(models, problem, limits, exporter).reach()
            except _NoExport as failure:
                name = models[0].encoder.name
                progress.warn(f"{name} is held to the limits as it is saved, since {failure}")
        return _Search(models, problem, limits, None).reach()


def quiet_latencies(predictors: Sequence[Predictor], requests: Sequence[Input]) -> list[float]:
    """Each one's median in the best of a few rounds, so that a busy moment rules nothing out.

    They take turns, as the differences between them are what a forecast is made of.
    """
    rounds = [[_median_seconds(each, requests) for each in predictors] for _ in range(ROUNDS)]
    return [round(1000 * float(best), 3) for best in np.min(rounds, axis=0)]


def _median_seconds(predictor: Predictor, requests: Sequence[Input]) -> float:
    predictor.predict(requests[:1])
    seconds: list[float] = []
    for request in requests:
        seconds.append(_seconds(predictor, request))
        if sum(seconds) > TURN_SECONDS:
            break
    return float(np.median(seconds))


def _seconds(predictor: Predictor, request: Input) -> float:
    """Processor time is the less when other programs took turns. Windows counts it too coarsely."""
    wall, processor = time.perf_counter(), time.process_time()
    predictor.predict([request])
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    return wall if sys.platform == "win32" else min(wall, processor or wall)


class _Search:
    def __init__(
        self, models: list[Model], problem: Problem, limits: Limits, exporter: Exporter | None
    ) -> None:
        """With no `exporter`, the figures are those of the models as they are saved."""
        self._models, self._problem, self._limits = models, problem, limits
        self._exporter, self._requests = exporter, typical_requests(problem)
        self._sizes = list(map(exporter.size_mb if exporter else _saved_mb, models))
        self._most_ms, self._most_mb = limits.max_latency_ms or np.inf, limits.max_size_mb or np.inf
        self._tried: dict[int, Serving] = {}
        self._scorers: dict[int, Scorer] = {}
        self._timed, self._exports = False, ExitStack()

    def reach(self) -> Reach:
        with self._exports:
            if (deepest := self._deepest()) is not None and self._may_be_slow(deepest):
                self._timed = True
                self._try(min(1, deepest))
            while (depth := self._in_doubt()) is not None:
                self._try(depth)
            self._scorers.clear()
        layers = list(map(self._serving, range(len(self._models))))
        if len(self._tried) == 1:  # One time gives a bound on the others, and no forecast.
            untimed = [each.model_copy(update={"latency_ms": None}) for each in layers]
            layers = [self._tried.get(depth, each) for depth, each in enumerate(untimed)]
        return Reach(
            encoder=self._models[0].encoder.name,
            deepest=self._deepest(),
            layers=layers,
            tried=sorted(self._tried),
        )

    def _may_be_slow(self, depth: int) -> bool:
        """If it is quick enough as it stands, no export need be timed."""
        if self._limits.max_latency_ms is None:
            return False
        (latency,) = self._latencies({depth: self._models[depth].logits}, self._requests[:1])
        return latency * SURE_BETWEEN_TRIALS > self._most_ms

    def _deepest(self) -> int | None:
        fitting = (at for at in range(len(self._models)) if self._limits.allow(self._serving(at)))
        return max(fitting, default=None)

    def _in_doubt(self) -> int | None:
        """Only the last cut that fits and the first that does not can be."""
        deepest = self._deepest()
        edge = [0] if deepest is None else [min(deepest + 1, len(self._models) - 1), deepest]
        return next((each for each in edge if each not in self._tried and self._near(each)), None)

    def _near(self, depth: int) -> bool:
        serving = self._serving(depth)
        if serving.size_mb > self._most_mb * SURE_SIZE:
            return False
        if self._exporter and serving.size_mb * SURE_SIZE + NODES_MB * (depth + 1) > self._most_mb:
            return True
        if serving.latency_ms is None:
            return False
        lowest, highest = min(self._tried), max(self._tried)
        if depth < lowest:
            return not self._limits.allow(self._tried[lowest])
        share = serving.latency_ms / self._most_ms
        if depth < highest:
            return 1 / SURE_BETWEEN_TRIALS < share < SURE_BETWEEN_TRIALS
        # However noisy the slope, twice the layers take no more than twice the time.
        most = (self._tried[highest].latency_ms or 0) * depth / max(1, highest)
        return most * SURE_BETWEEN_TRIALS > self._most_ms and share <= SURE_PAST_TRIALS

    def _serving(self, depth: int) -> Serving:
        if depth in self._tried:
            return self._tried[depth]
        # What the weights do not show, such as the graph's nodes, is no less than in a lower cut.
        below = (own.size_mb - self._sizes[at] for at, own in self._tried.items() if at < depth)
        size, latency = self._sizes[depth] + max(below, default=0), None
        if self._timed:
            times = {at: own.latency_ms or 0 for at, own in sorted(self._tried.items())}
            latency = round(_along(depth, list(times), list(times.values())), 3)
        return Serving(size_mb=round(size, 3), latency_ms=latency, int8=bool(self._exporter))

    def _try(self, depth: int) -> None:
        model = self._models[depth]
        trial = Trial(model.logits, self._sizes[depth])
        if self._exporter:
            try:
                trial = self._exports.enter_context(self._exporter.trial(model))
            except InputError as error:
                raise _NoExport(str(error)) from error
        self._tried[depth] = Serving(size_mb=round(trial.size_mb, 3), int8=bool(self._exporter))
        if self._timed:
            self._scorers[depth] = trial.scorer
            times = self._latencies(self._scorers, self._requests)
            for at, latency in zip(self._scorers, times, strict=True):
                self._tried[at] = self._tried[at].model_copy(update={"latency_ms": latency})

    def _latencies(self, scorers: dict[int, Scorer], requests: Sequence[Input]) -> list[float]:
        decision = Decision(kind=self._problem.gold.kind, longest=LONG_ANSWER)
        predictors = [
            Predictor(manifest_of(self._problem, Built(self._models[at], decision), ""), scorer)
            for at, scorer in scorers.items()
        ]
        return quiet_latencies(predictors, requests)


def _saved_mb(model: Model) -> float:
    return (model.size()[1] + len(model.encoder.tokenizer.definition.encode())) / 1e6


def _along(depth: int, depths: Sequence[int], times: Sequence[float]) -> float:
    """On the line through the times at those depths. Each layer adds about as much as the last."""
    if not depths[1:]:
        return times[0] * max(1, depth / max(1, depths[0]))
    if depths[0] <= depth <= depths[-1]:
        return float(np.interp(depth, depths, times))
    # Neighbours differ by little more than the noise, so the slope is taken over a longer way.
    end = 0 if depth < depths[0] else -1
    other = max(at for at in range(len(depths)) if not at or depths[at] <= 0.6 * depths[-1])
    slope = max(0, (times[-1] - times[other]) / (depths[-1] - depths[other]))
    return max(times[0] / 10, times[end] + slope * (depth - depths[end]))
