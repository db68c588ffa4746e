"""`regraft evaluate`: score a saved model on labelled data."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from regraft.core import progress
from regraft.core.results import ClassScore, Interval, SliceScore, rounded
from regraft.core.types import StrPath
from regraft.data.sources import Data
from regraft.jobs.load import load_scorer, schema_of
from regraft.metrics.bootstrap import Resampled
from regraft.metrics.names import METRICS
from regraft.runtime.manifest import model_folder, read_manifest
from regraft.runtime.predictor import LARGEST_CHUNK
from regraft.tasks.breakdown import Judged
from regraft.tasks.loading import load_for_model
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.splits import Corpus


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    metric: str
    score: float
    interval: Interval
    examples: int
    scores: dict[str, float]
    """Every metric that suits the kind of task."""
    classes: list[ClassScore]
    slices: list[SliceScore]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        classes, slices = (
            [each.model_dump() for each in part] for part in (self.classes, self.slices)
        )
        return asdict(self) | {"classes": classes, "slices": slices}


def evaluate(
    model: StrPath,
    data: Data,
    *,
    seed: int = 0,
    device: str | None = None,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Evaluation:
    """The model's score with its 95% interval. Columns and metric default to those it knows."""
    folder = model_folder(model)
    manifest = read_manifest(folder)
    with progress.showing(not quiet):
        task = load_for_model(data, trained=schema_of(manifest), reading=Reading.of(**reading))
        for warning in task.warnings:
            progress.warn(warning)
        corpus = Corpus(task, manifest.labels)
        with progress.step("loading the model"):
            scorer = load_scorer(folder, manifest, device)
        answers, confidence = [], []
        with progress.step("predicting", len(corpus.inputs)) as done:
            for start in range(0, len(corpus.inputs), LARGEST_CHUNK):
                chunk = corpus.inputs[start : start + LARGEST_CHUNK]
                decided = manifest.decision.answers(scorer(chunk))
                answers.append(decided.values)
                confidence.append(decided.confidence)
                done(len(chunk))
    everything = np.arange(len(corpus.inputs))
    judged = Judged(corpus, everything, np.concatenate(answers), np.concatenate(confidence))
    resampled = Resampled([judged.tally()], corpus.units(everything), abs(seed))
    breakdown = judged.breakdown("test", seed=abs(seed), with_text=False)
    metrics = [each for each in METRICS[task.kind] if each != "f1" or task.positive is not None]
    return Evaluation(
        metric=task.metric,
        score=round(resampled.scores[0], 2),
        interval=rounded(resampled.interval(0)),
        examples=len(everything),
        scores={metric: round(judged.tally(metric=metric).score, 2) for metric in metrics},
        classes=breakdown.classes,
        slices=breakdown.slices,
        warnings=list(task.warnings),
    )
