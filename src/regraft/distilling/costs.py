"""What each model of a finished distillation costs to run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from regraft.core.results import EncoderRecord
from regraft.core.timing import median_latencies
from regraft.core.types import Array, Input
from regraft.distilling.school import STUDENT, School
from regraft.distilling.teachers import Labeller, Teacher, Vectors
from regraft.encoders.base import Encoder
from regraft.encoders.sources import Source, absolute
from regraft.models.matcher import Matcher
from regraft.models.model import Model
from regraft.probing.candidates import Built, Candidate, Cost, manifest_of
from regraft.probing.features import measure_lengths
from regraft.probing.fitting import Problem
from regraft.probing.matched import decision_for
from regraft.runtime.predictor import Predictor
from regraft.text.layouts import encoder_inputs

REQUESTS, FEWEST_REQUESTS, TIMING_SECONDS = 101, 5, 8.0


class _Served(NamedTuple):
    """A teacher, ready for requests on the CPU."""

    predictor: Predictor
    head_weights: int
    pooling: str


def price(school: School) -> None:
    """Gives each row its cost, and the lineup its encoders. All are timed together, on the CPU."""
    teacher, student = school.teacher, school.student
    problem, rows = school.comparison.problem, school.comparison.candidates
    builds = [row.build(False) for row in rows[STUDENT:]]
    models = [each.model for each in builds if isinstance(each.model, Model)]
    manifests = [manifest_of(problem, each, "") for each in builds]
    served = _served(teacher, problem, rows[0])
    for model in models:
        if isinstance(model, Matcher):  # A query's time leaves out the search.
            model.index = tuple
    others = [Predictor(own, model.logits) for own, model in zip(manifests, models, strict=True)]
    times = _latencies([served.predictor, *others], problem.corpus.inputs)

    record, operations = _described(teacher.encoder, teacher.source, problem, served.pooling)
    weights = served.head_weights + sum(weight.numel() for weight in teacher.encoder.parameters())
    size = round(weights * torch.float32.itemsize / 1e6, 3)
    costs = [Cost(weights, size, round(operations), times[0])]
    records = [record.model_copy(update={"encoded": teacher.asked})]
    for model, milliseconds in zip(models, times[STUDENT:], strict=True):
        record, operations = _described(
            model.encoder, student.source, problem, model.design.pooling
        )
        costs.append(Cost.of(model, operations, milliseconds))
        records.append(record.model_copy(update={"depth": student.cut_from or record.depth}))
    school.lineup.encoders = records[: STUDENT + 1]
    rows[:] = [replace(row, cost=cost) for row, cost in zip(rows, costs, strict=True)]


def _served(teacher: Teacher, problem: Problem, row: Candidate) -> _Served:
    if isinstance(teacher, Labeller):
        predictor, part = Predictor(teacher.manifest, teacher.open("cpu")), teacher.manifest.encoder
        return _Served(predictor, teacher.head_weights(), part.design.pooling if part else "first")
    assert isinstance(teacher, Vectors)
    matcher = teacher.around(teacher.load()).cpu()  # Teaching may have slowed its own copy.
    decision = decision_for(problem.dev, [row.fit.dev.values[:, None]])
    predictor = Predictor(manifest_of(problem, Built(matcher, decision), ""), matcher.logits)
    head_weights = sum(weight.numel() for weight in matcher.head.parameters())
    return _Served(predictor, head_weights, matcher.design.pooling)


def _latencies(predictors: Sequence[Predictor], inputs: Sequence[Input]) -> list[float]:
    requests = [[inputs[at]] for at in np.random.default_rng(0).permutation(len(inputs))[:REQUESTS]]
    servers = [each.predict for each in predictors]
    for serve in servers:
        serve(requests[0])
    return median_latencies(servers, requests, TIMING_SECONDS, FEWEST_REQUESTS)


def _described(
    encoder: Encoder, source: Source, problem: Problem, pooling: str
) -> tuple[EncoderRecord, float]:
    """Its record, and its multiply-adds for a request of the mean length."""
    inputs = problem.corpus.inputs
    parts, shape = encoder_inputs(inputs, problem.task.layouts[0])
    lengths, settings = measure_lengths(encoder.tokenizer, parts, shape), encoder.tokenizer.settings
    positions: Array = lengths.positions
    record = EncoderRecord(
        name=source.name,
        path=absolute(source.name),
        base=source.base,
        altered=source.altered,
        licence=source.licence,
        revision=encoder.revision,
        pooling=[pooling],
        precision=encoder.precision,
        prefix=settings.prefix,
        window=settings.window,
        depth=encoder.traits.depth,
        context=encoder.traits.context,
        tokenizing=lengths.tokenizing,
        encoded=0,
    )
    return record, len(parts) / len(inputs) * encoder.operations(float(positions.mean()))
