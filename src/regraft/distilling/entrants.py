"""The models of a run: the student, the same one with no teacher, and the teacher cut short."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from regraft.core.results import Tuning
from regraft.core.types import Array
from regraft.distilling.general import NEW_RATE
from regraft.distilling.learners import LabelPupil, Shown, VectorPupil, widened
from regraft.distilling.lessons import FREE, Lessons
from regraft.distilling.plan import DISTILBERT, TINYBERT, Plan
from regraft.distilling.students import POSITIONS, Student, depth_costing
from regraft.distilling.teachers import Labeller, Teacher, Vectors
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading
from regraft.models.matcher import Matcher, Matching, Role
from regraft.objectives.inputs import EncodedInputs
from regraft.objectives.matching import MatchedInputs
from regraft.objectives.soft_targets import Teaching
from regraft.probing.fitting import Problem
from regraft.runtime.manifest import Design
from regraft.tuning.learner import Learner
from regraft.tuning.matching import MatchingLearner
from regraft.tuning.plan import cut_rate

TEACHER, DISTILLED, ALONE, CUT = "teacher", "distilled", "alone", "cut"


class Entrant(NamedTuple):
    method: str
    name: str
    learner: Learner
    identity: tuple[object, ...]


def cut_short(teacher: Teacher, student: Student) -> Student | None:
    """At the layer where it costs about what the student does."""
    top, cost = teacher.encoder.traits.depth, student.sample.operations(POSITIONS)
    if top < 2:
        return None
    depth = min(top - 1, max(1, round(depth_costing(teacher.encoder, cost))))
    return Student(
        source=teacher.source,
        start=lambda: teacher.load().cut(depth),
        identity=(teacher.encoder.fingerprint, depth),
        cut_from=top,
    )


def design_for(problem: Problem, encoder: Encoder) -> Design:
    task, causal = problem.task, encoder.traits.context == "causal"
    return Design(
        # A word's first piece is what transformers' taggers read, so it exports as one.
        pooling=("last" if causal else "first") if task.word_level else "mean",
        layout=task.layouts[0],
        width=encoder.traits.width,
        outputs=problem.gold.outputs,
    )


@dataclass(frozen=True, kw_only=True)
class Entrants:
    teacher: Teacher
    problem: Problem
    lessons: Lessons
    plan: Plan
    loading: Loading
    label_weight: float

    def untaught(self, method: str, student: Student) -> Entrant:
        """Trained on the labels alone, at the rate that it would have with a teacher."""
        problem, settings = self.problem, self._settings(student, len(self.problem.splits.train))
        inputs, documents = problem.corpus.inputs, problem.task.documents
        learner: Learner
        if isinstance(self.teacher, Vectors):
            first = self._matcher(student, student.sample)
            learner = MatchingLearner(
                problem=problem,
                load=student.load,
                design=first.design,
                settings=settings,
                inputs=MatchedInputs(first, inputs, documents.texts if documents else ()),
                matcher=partial(self._matcher, student),
            )
        else:
            design = design_for(problem, student.sample)
            learner = Learner(
                problem=problem,
                load=student.load,
                design=design,
                settings=settings,
                inputs=EncodedInputs(design.feeder(student.sample.tokenizer), inputs),
            )
        return self._entrant(method, student, learner)

    def taught(self, student: Student) -> Entrant:
        teacher, plan = self.teacher, self.plan
        shown = self.lessons.beside(self.problem.splits.train)
        if isinstance(teacher, Vectors):
            learner: Learner = self._vector_pupil(teacher, student, shown.tolist())
        else:
            assert isinstance(teacher, Labeller)
            learner = self._label_pupil(teacher, student, shown.tolist())
        teaching = (plan.method, plan.softening, self.label_weight, self.lessons.digest)
        labels = teacher.manifest.labels if isinstance(teacher, Labeller) else ()
        return self._entrant(DISTILLED, student, learner, teacher.fingerprint, labels, *teaching)

    def _entrant(self, method: str, student: Student, learner: Learner, *more: object) -> Entrant:
        own = (method, self.problem.fingerprint, learner.design, learner.settings)
        return Entrant(method, student.source.name, learner, (*own, *student.identity, *more))

    def _label_pupil(self, teacher: Labeller, student: Student, shown: list[int]) -> LabelPupil:
        inputs, method = [*self.problem.corpus.inputs, *self.lessons.inputs], self.plan.method
        outputs = teacher.outputs([inputs[index] for index in shown])
        design = design_for(self.problem, student.sample)
        return LabelPupil(
            problem=self.problem,
            load=student.load,
            design=design,
            settings=self._settings(student, len(shown)),
            inputs=EncodedInputs(design.feeder(student.sample.tokenizer), inputs),
            student=student,
            lessons=self.lessons,
            teaching=Teaching(
                kind=self.problem.gold.kind,
                outputs=dict(zip(shown, outputs, strict=True)),
                temperature=self.plan.softening,
                label_weight=self.label_weight,
                encoder=teacher.encoder if method == DISTILBERT else None,
            ),
            followed=teacher.encoder if method == TINYBERT else None,
        )

    def _vector_pupil(self, teacher: Vectors, student: Student, shown: list[int]) -> VectorPupil:
        corpus, lessons = self.problem.corpus, self.lessons
        inputs, searched = [*corpus.inputs, *lessons.inputs], corpus.task.documents
        free = set((lessons.first + np.flatnonzero(lessons.owners == FREE)).tolist())
        texts: dict[int, Sequence[Shown]] = {}
        for index in shown:
            role: Role = "document" if searched and index in free else "query"
            texts[index] = [Shown(text, role) for text in inputs[index]]
        documents = [Shown(text, "document") for text in searched.texts] if searched else []
        wanted = dict.fromkeys([*(each for own in texts.values() for each in own), *documents])
        vectors: dict[Shown, Array] = {}
        for role in teacher.matcher.tokenizers:
            own = [each for each in wanted if each.role == role]
            vectors.update(zip(own, teacher.vectors([e.text for e in own], role), strict=True))

        def matcher(encoder: Encoder) -> Matcher:
            return widened(self._matcher(student, encoder), teacher.matcher.head.width)

        with torch.random.fork_rng([]):
            first = matcher(student.sample)
        pieces = MatchedInputs(first, corpus.inputs, [each.text for each in wanted])
        if searched:  # A query's prompt may have pieces of its own.
            asked = [(each.text,) for each in wanted if each.role == "query"]
            pieces.pieces = np.union1d(pieces.pieces, MatchedInputs(first, asked, ()).pieces)
        return VectorPupil(
            problem=self.problem,
            load=student.load,
            design=first.design,
            settings=self._settings(student, len(wanted)),
            inputs=pieces,
            matcher=matcher,
            lessons=lessons,
            texts=texts,
            documents=documents,
            vectors=vectors,
        )

    def _settings(self, student: Student, rows: int) -> Tuning:
        traits = student.sample.traits
        settings = self.plan.settings(self.problem.task.kind, rows, traits.width, traits.depth)
        if self.plan.rate:
            return settings
        rate = settings.rate
        if student.new:  # It has much further to go than a published one.
            rate = NEW_RATE / 2
        elif student.cut_from and not isinstance(self.teacher, Vectors):
            rate = cut_rate(rate, traits.depth, student.cut_from)
        return settings.model_copy(update={"rate": rate})

    def _matcher(self, student: Student, encoder: Encoder) -> Matcher:
        matching = Matching(student.source, self.loading, None, pairs=self.problem.task.paired)
        return matching.matcher(encoder, encoder.traits.width, top=student.cut_from is None)
