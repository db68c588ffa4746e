"""Models that need no training here as rows of the comparison."""

import json
from pathlib import Path
from typing import NoReturn

import numpy as np

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.distilling.entrants import TEACHER, Entrant
from regraft.distilling.teachers import Labeller, Teacher, Vectors
from regraft.probing.candidates import Built, Candidate, Cost
from regraft.probing.fitting import Answered, Problem
from regraft.probing.matched import answered, held_out
from regraft.runtime.head import Answers
from regraft.runtime.search import blocks_of, nearest, paired_cosines
from regraft.tasks.cells import spelling
from regraft.tasks.targets import Gold
from regraft.tuning.matching import MatchingLearner

UNPRICED = Cost(0, 0, 0, 0)


def teacher_row(teacher: Teacher, problem: Problem, predictions: Path | None) -> Candidate:
    """`predictions` is the teacher's own file of them, if its run had these very splits."""
    inputs, splits = problem.corpus.inputs, problem.splits
    if predictions and not problem.task.documents:
        fit = _as_answered(problem, _stored_answers(problem, predictions))
    elif isinstance(teacher, Labeller):
        parts = [[inputs[index] for index in e] for e in (splits.dev, *splits.tests.values())]
        fit = _as_answered(problem, list(map(teacher.answers, parts)))
    else:
        assert isinstance(teacher, Vectors)
        asked = np.stack(teacher.vectors([t for index in held_out(problem) for t in inputs[index]]))
        if documents := problem.task.documents:
            index = np.stack(teacher.vectors(documents.texts, "document"))
            fit, _ = answered(problem, nearest(asked, blocks_of(index)))
        else:
            fit, _ = answered(problem, paired_cosines(asked))

    def never_saved(_: bool) -> NoReturn:
        raise AssertionError("the student is the model of its run.")

    return Candidate(
        name=teacher.name,
        method=TEACHER,
        layer=teacher.encoder.traits.depth,
        balanced=False,
        fit=fit,
        cost=UNPRICED,
        build=never_saved,
    )


def _as_answered(problem: Problem, parts: list[Answers]) -> Answered:
    rivals = np.array([] if problem.tests else [parts[0].values])
    return Answered(dev=parts[0], tests=parts[1:], rivals=rivals, test_loss=0)


def _stored_answers(problem: Problem, file: Path) -> list[Answers]:
    """A teacher that was then fitted on all its examples would be flattered by any others."""
    gold, splits = problem.gold, problem.splits
    try:
        with file.open(encoding="utf-8") as lines:
            entries = {each["example"]: each for each in map(json.loads, lines)}
        parts = [[entries[index] for index in e] for e in (splits.dev, *splits.tests.values())]
        found = []
        for part in parts:
            targets = [_target(each["predicted"], gold) for each in part]
            values = Gold.of(problem.task.kind, targets, gold.labels).values
            confidence = np.hstack([each.get("confidence", np.nan) for each in part])
            found.append(Answers(values, confidence, np.full(len(values), np.inf)))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError("is missing or damaged. Copy the run again.", file=file) from error
    return found


def _target(predicted: object, gold: Gold) -> str | float | tuple[str, ...]:
    if gold.numeric:
        return float(str(predicted))
    return tuple(map(spelling, predicted)) if isinstance(predicted, list) else spelling(predicted)


def untrained_row(entrant: Entrant) -> Candidate:
    """Of a model that compares vectors, as it stands."""
    learner = entrant.learner
    assert isinstance(learner, MatchingLearner)
    problem, model = learner.problem, learner.matcher(learner.load())
    with progress.step(f"{entrant.name}: scoring"):
        outputs = model.logits([problem.corpus.inputs[index] for index in held_out(problem)])
    fit, decision = answered(problem, outputs)
    return Candidate(
        name=entrant.name,
        method=entrant.method,
        layer=model.encoder.traits.depth,
        balanced=False,
        fit=fit,
        cost=UNPRICED,
        build=lambda _: Built(learner.matcher(learner.load()).cpu(), decision),
    )
