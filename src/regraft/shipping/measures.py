"""How an export differs from its original: in probabilities, in score, in size and in time."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from regraft.core import progress
from regraft.core.timing import seconds_of
from regraft.core.types import Array, Input
from regraft.encoders.devices import on_threads
from regraft.runtime.head import Decision
from regraft.runtime.manifest import encoder_folder
from regraft.runtime.predictor import Predictor, Scorer

CHUNK = 256
MOST_REQUESTS, FEWEST_REQUESTS = 100, 20
REQUESTS_A_TURN = 10
TIMING_SECONDS = 15


def outputs_of(scorer: Scorer, inputs: Sequence[Input], title: str) -> list[Array]:
    outputs: list[Array] = []
    with progress.step(title, len(inputs)) as done:
        for start in range(0, len(inputs), CHUNK):
            chunk = inputs[start : start + CHUNK]
            outputs += scorer(chunk)
            done(len(chunk))
    return outputs


def difference(decision: Decision, wanted: Sequence[Array], found: Sequence[Array]) -> float:
    """The largest, in any probability. For numbers past 1, as a share of the largest."""
    pairs = list(zip(wanted, found, strict=True))
    if any(left.shape != right.shape or np.isnan(right).any() for left, right in pairs):
        return np.inf
    if decision.kind in ("number", "choice"):  # A lone option is certain, whatever its logit.
        largest = max(1.0, *(np.abs(left).max() for left, _ in pairs))
        return float(max(np.abs(left - right).max() for left, right in pairs) / largest)

    def probabilities(logits: Array) -> Array:
        return decision.probabilities(logits.reshape(len(logits), -1))

    return float(max(np.abs(probabilities(a) - probabilities(b)).max() for a, b in pairs))


def folder_size_mb(folder: Path) -> float:
    """With the encoder, which a head of a multitask model has beside it."""
    files = {
        each.resolve() for part in (folder, encoder_folder(folder)) for each in part.rglob("*")
    }
    return round(sum(each.stat().st_size for each in files if each.is_file()) / 1e6, 3)


def latencies(predictors: Sequence[Predictor], inputs: Sequence[Input], threads: int) -> Array:
    """Each one's median and 95th percentile, in milliseconds, for one request at a time.

    They take turns, so that a busy moment slows them alike. A turn is several requests, and its
    first is not counted: the other runtime's threads are still spinning then.
    """
    requests = random.Random(0).choices(inputs, k=MOST_REQUESTS)
    seconds: list[list[float]] = [[] for _ in predictors]
    deadline = time.monotonic() + TIMING_SECONDS
    with on_threads(threads):
        for start in range(0, MOST_REQUESTS, REQUESTS_A_TURN):
            turn = requests[start : start + REQUESTS_A_TURN]
            for predictor, times in zip(predictors, seconds, strict=True):
                predictor.predict(turn[-1:])
                times += [seconds_of(predictor.predict, [request]) for request in turn]
            if len(seconds[0]) >= FEWEST_REQUESTS and time.monotonic() > deadline:
                break
    return np.asarray((1000 * np.percentile(seconds, [50, 95], axis=1).T).round(3))
