"""`--max-latency` and `--max-size`: read from a call, and checked on the model that it saves."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.extras import require_extra
from regraft.core.limits import Limits, Reach, Served, Serving
from regraft.core.results import Results, Row
from regraft.core.types import MATCHING_KINDS
from regraft.runtime.manifest import ENCODER, read_manifest
from regraft.runtime.predictor import Predictor, Scorer

if TYPE_CHECKING:
    from regraft.probing.fitting import Problem
    from regraft.probing.limits import Gate
    from regraft.probing.lineup import Lineup

NO_LIMIT = "none"
_AMOUNT = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)\s*")
_MILLISECONDS = {"": 1, "ms": 1, "s": 1000}
_MEGABYTES = {"": 1, "kb": 1e-3, "mb": 1, "gb": 1e3}
_MEGABYTES |= {"kib": 2**10 / 1e6, "mib": 2**20 / 1e6, "gib": 2**30 / 1e6}


def limits_in(arguments: Mapping[str, Any]) -> Limits:
    """A bare number is milliseconds, or megabytes. `none` lifts the limit of an earlier run."""
    latency, size = arguments["max_latency"], arguments["max_size"]
    limits = Limits(
        max_latency_ms=_amount("--max-latency", latency, _MILLISECONDS, "time", "5, 5ms or 0.01s"),
        max_size_mb=_amount("--max-size", size, _MEGABYTES, "size", "50, 50MB or 1GB"),
    )
    for package in ("onnx", "onnxruntime") if limits else ():
        require_extra(package, "onnx", limits.flags[0])
    return limits


def _amount(
    flag: str, given: object, units: Mapping[str, float], noun: str, examples: str
) -> float | None:
    if given is None or (isinstance(given, str) and given.strip().lower() == NO_LIMIT):
        return None
    amount = 0.0
    if isinstance(given, Real) and not isinstance(given, bool):
        amount = float(given)
    elif isinstance(given, str) and (match := _AMOUNT.fullmatch(given.lower())):
        amount = float(match[1]) * units.get(match[2], 0)
    if not 0 < amount < math.inf:
        raise InputError(f"{flag} {given!r} is not a {noun} above 0, such as {examples}.")
    return float(f"{amount:.9g}")


def gate_for(
    limits: Limits, *, baseline_will_do: bool = False, known: Sequence[Reach] = ()
) -> "Gate":
    from regraft.probing.limits import Gate
    from regraft.shipping.trials import Int8Exporter

    return Gate(limits, Int8Exporter(), baseline_will_do=baseline_will_do, known=known)


def with_limits(results: Results, folder: Path, lineup: "Lineup") -> Results:
    """With what was ruled out, and what each model in `folder` really takes."""
    if (record := lineup.gate.record()) is None:
        return results
    models = {}
    for task, comparison in zip(results.tasks, lineup.comparisons, strict=True):
        if task.model.folder:
            model, row = folder / task.model.folder, results.rows[task.model.row]
            with (
                lineup.clock("limits"),
                progress.step(f"checking the model against {record.limits}"),
            ):
                models[task.name] = _served(model, row, comparison.problem, lineup.gate)
    limits = record.model_copy(update={"models": models})
    return results.model_copy(update={"limits": limits, "seconds": lineup.clock.seconds()})


def _served(folder: Path, row: Row, problem: "Problem", gate: "Gate") -> Served:
    import torch

    from regraft.models.matcher import Matcher
    from regraft.models.model import Model
    from regraft.probing.candidates import typical_requests
    from regraft.probing.reach import quiet_latencies
    from regraft.shipping.measures import folder_size_mb

    manifest, matching = read_manifest(folder), problem.task.kind in MATCHING_KINDS
    if manifest.encoder is None:
        return Served(saved=Serving(size_mb=row.size_mb, latency_ms=row.latency_ms))
    # The documents that a model searches are no part of it, and nor is the search.
    size = folder_size_mb(folder / ENCODER if matching else folder)
    saved = Serving(size_mb=size, latency_ms=row.latency_ms)
    if gate.limits.allow(saved):
        return Served(saved=saved)

    def timed(scorer: Scorer) -> float:
        return quiet_latencies([Predictor(manifest, scorer)], typical_requests(problem))[0]

    load, cpu = (Matcher if matching else Model).load, torch.device("cpu")
    model = load(folder, manifest.encoder, cpu)
    if isinstance(model, Matcher):
        model.index = tuple
    if gate.limits.max_latency_ms:  # Its row may have been timed in a busy moment.
        saved = Serving(size_mb=size, latency_ms=timed(model.logits))
    if gate.limits.allow(saved) or not gate.exporter.takes(model):
        return Served(saved=saved)
    if model.encoder.precision != "float32":
        model = load(folder, manifest.encoder.model_copy(update={"precision": "float32"}), cpu)
    exported = None
    with suppress(InputError), gate.exporter.trial(model) as trial:
        exported = Serving(size_mb=trial.size_mb, latency_ms=timed(trial.scorer), int8=True)
    return Served(saved=saved, exported=exported)
