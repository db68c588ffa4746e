"""Students as `tune` trains any model, but for what they learn from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import nn

from regraft.core.types import Array
from regraft.distilling.general import bridge_for
from regraft.distilling.lessons import Lessons
from regraft.distilling.students import Student
from regraft.encoders.base import Encoder
from regraft.encoders.sentence_design import Dense, Normalize
from regraft.models.matcher import TEXTS_AT_ONCE, Matcher, Role
from regraft.models.model import MAIN, Model
from regraft.models.sentence_head import SentenceHead
from regraft.objectives.imitation import BRIDGE, SameLayers
from regraft.objectives.inputs import EncodedInputs
from regraft.objectives.labelled import Labelled
from regraft.objectives.soft_targets import SameVectors, SoftTargets, Teaching
from regraft.runtime.search import unit
from regraft.text.feeds import shapes
from regraft.training.stages import Stage
from regraft.tuning.language import Tutor
from regraft.tuning.learner import Learner, Length, Session
from regraft.tuning.matching import MatchingLearner, MatchingSession
from regraft.tuning.strategies import Rates, stages

LAYERS_SHARE = 0.7  # Of TinyBERT's task stage. The rest is for the predictions alone.
TEXTS_TO_ALIGN = 2048


@dataclass(frozen=True, kw_only=True)
class LabelPupil(Learner):
    """Its `inputs` are the corpus's, followed by those of its `lessons`."""

    student: Student
    lessons: Lessons
    teaching: Teaching
    followed: Encoder | None = None
    """The teacher's encoder, if its layers are matched before its answers."""

    def new_session(self, model: Model, layers: dict[int, Rates], tutor: Tutor | None) -> Session:
        return _LabelSession(self, model, layers, tutor)

    def steps_in_epoch(self, examples: Array) -> int:
        return super().steps_in_epoch(self.lessons.beside(examples))


class _LabelSession(Session):
    _learner: LabelPupil

    def stages(self, examples: Array, length: Length) -> list[Stage]:
        pupil, (whole,) = self._learner, super().stages(examples, length)
        inputs, shown = cast(EncodedInputs, pupil.inputs), pupil.lessons.beside(examples)
        labelled, teaching = cast(Labelled, whole.mixture[0]), pupil.teaching
        if teaching.kind == "number":
            (spread, mean), origin = pupil.units, pupil.problem.gold.origin
            standard = {
                index: ((each - origin - mean) / spread).astype(np.float32)
                for index, each in teaching.outputs.items()
            }
            teaching = teaching._replace(outputs=standard)
        answers = replace(whole, mixture=[SoftTargets(inputs, shown, labelled, teaching)])
        first = math.floor(LAYERS_SHARE * whole.steps)
        if pupil.followed is None or not first:
            return [answers]
        bridge = bridge_for(pupil.student, self.model.encoder, pupil.followed)
        self.model.heads[BRIDGE] = bridge
        rates = {name: rate for name, rate in whole.rates.items() if name.startswith("encoder.")}
        own = (name for name, _ in bridge.named_parameters(f"heads.{BRIDGE}"))
        layers = replace(
            _lasting(whole, first),
            name="layers",
            mixture=[SameLayers(inputs, shown, pupil.followed)],
            rates=rates | dict.fromkeys(own, pupil.settings.rate),
            patience=None,
        )
        return [layers, replace(_lasting(answers, whole.steps - first), name="predictions")]


def _lasting(stage: Stage, steps: int) -> Stage:
    return replace(stage, steps=steps, schedule=replace(stage.schedule, total=steps))


class Shown(NamedTuple):
    text: str
    role: Role


@dataclass(frozen=True, kw_only=True)
class VectorPupil(MatchingLearner):
    """Learns the teacher's vectors. The task's labels only choose its weights, and score it."""

    lessons: Lessons
    texts: Mapping[int, Sequence[Shown]]
    """Those of each example and lesson."""
    documents: Sequence[Shown]
    vectors: Mapping[Shown, Array]

    def new_session(self, model: Model, layers: dict[int, Rates], tutor: Tutor | None) -> Session:
        return _VectorSession(self, model, layers, tutor)

    def shown(self, examples: Array) -> list[Shown]:
        own = (text for index in self.lessons.beside(examples) for text in self.texts[index])
        return list(dict.fromkeys([*own, *self.documents]))

    def steps_in_epoch(self, examples: Array) -> int:
        return math.ceil(len(self.shown(examples)) / self.settings.batch_size)


class _VectorSession(MatchingSession):
    _learner: VectorPupil

    def stages(self, examples: Array, length: Length) -> list[Stage]:
        pupil, model, shown = self._learner, self.model, self._learner.shown(examples)
        wanted = [pupil.vectors[each] for each in shown]
        step = math.ceil(len(shown) / TEXTS_TO_ALIGN)
        _align(model, shown[::step], np.stack(wanted[::step]))
        sizes = [shapes(model.feeder_for(role).tokenize([(text,)]))[0] for text, role in shown]
        texts, roles = zip(*shown, strict=True)
        objective = SameVectors(texts, roles, wanted, np.array(sizes))
        own = (name for name, _ in model.head.named_parameters(f"heads.{MAIN}"))
        rates = dict.fromkeys(own, pupil.settings.rate)
        return stages(pupil.settings, length.task, objective, rates, self._layers)


def widened(matcher: Matcher, width: int) -> Matcher:
    """With one more linear map, into the teacher's space, and vectors of unit length."""
    head, design = matcher.head, matcher.head.design
    inputs = SentenceHead(design.model_copy(update={"dimensions": None})).width
    added = (Dense(inputs=inputs, outputs=width, activation="Identity"), Normalize())
    changed = {"steps": (*design.steps, *added), "dimensions": None}
    wider = SentenceHead(design.model_copy(update=changed))
    wider.load_state_dict(head.state_dict(), strict=False)
    return Matcher(matcher.encoder, matcher.design.model_copy(update={"outputs": width}), wider)


@torch.no_grad()
def _align(model: Matcher, shown: Sequence[Shown], wanted: Array) -> None:
    """Start the last map as the rotation that best fits the teacher, which spoils no cosine."""
    linear, own = cast(nn.Linear, model.head.steps[-2].linear), list[Array]()
    order = sorted(range(len(shown)), key=lambda index: shown[index].role)
    with linear.register_forward_pre_hook(lambda _, given: own.append(given[0].cpu().numpy())):
        for role in sorted({each.role for each in shown}):
            texts = [each.text for each in shown if each.role == role]
            for start in range(0, len(texts), TEXTS_AT_ONCE):
                model.vectors(texts[start : start + TEXTS_AT_ONCE], role)
    products = unit(wanted[order]).T.astype(np.float64) @ unit(np.concatenate(own))
    # The identity settles the directions that these texts leave open.
    left, _, right = np.linalg.svd(products + 1e-6 * np.eye(*products.shape), full_matrices=False)
    linear.weight.copy_(torch.from_numpy(left @ right))
    linear.bias.zero_()
