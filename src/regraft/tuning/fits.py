"""One training of one model, and what it says of the held-out examples. It is done only once."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from regraft.core import progress, sharing
from regraft.core.results import CurvePoint
from regraft.core.types import Array
from regraft.models.model import MAIN, Model
from regraft.training.checkpoints import Checkpoint
from regraft.training.finished import FINISHED, once
from regraft.training.loop import History, Options, Validation, train
from regraft.training.stages import Stage
from regraft.tuning.contrastive import on_pairs, solve_head
from regraft.tuning.deciding import Logits, Table, settle
from regraft.tuning.learner import LANGUAGE, Learner, Length, Session
from regraft.tuning.plan import STRATEGIES, TRIAL_SHARE
from regraft.tuning.workshop import kept

LANGUAGE_STAGE = "language-model"
MOST_EVALUATIONS, FEWEST_EVALUATIONS = 12, 4


class Modelled(BaseModel):
    """The language-model stage."""

    history: History = History()
    before: float | None = None


class Summary(BaseModel):
    history: History
    modelled: Modelled
    table: Table
    trained_parameters: int
    mix: list[float]


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    learner: Learner
    bench: Path
    title: str
    options: Options
    length: Length
    examples: Array
    dev: Array | None
    tests: Sequence[Array]
    whole: bool
    """Whether this is the model to hand over. A fold's is only scored.

    A fold trains to the end: the examples that score it must not also choose its weights.
    """

    def run(self) -> tuple[Summary, list[Logits]]:
        """The logits are for dev, if there is one, and then for each test."""
        finished = self._finished()
        summary = Summary.model_validate_json(finished.state)
        parts = [finished.parts[f"logits-{index}"] for index in range(len(self._scored))]
        return summary, [Logits(_unpacked(part), summary.table) for part in parts]

    def trial(self) -> CurvePoint:
        """How it stands after its first steps. `run` goes on from there."""

        def begin() -> str:
            with self.learner.session(self.options.seed, self.examples) as session:
                _, stages = self._prepare(session)
                assert self.dev is not None
                steps = math.floor(TRIAL_SHARE * self.length.task)
                validation = replace(self._validation(session, self.dev), pause_after=steps)
                title = f"{self.title}: trial"
                history = train(session.model, stages, self.bench, self.options, validation, title)
            reached = (each for each in history.curve if each.step >= steps)
            return next(reached, history.curve[-1]).model_dump_json()

        return CurvePoint.model_validate_json(kept(self.bench / "trial.json", begin))

    def model(self) -> tuple[Model, Table]:
        """Of a whole fit."""
        finished = self._finished()
        with self.learner.session(self.options.seed) as session:
            session.model.load_state_dict(finished.parts["weights"], strict=False)
        return session.model, Summary.model_validate_json(finished.state).table

    def _finished(self) -> Checkpoint:
        finished = once(self.bench, self._train)
        (self.bench / LANGUAGE_STAGE / FINISHED).unlink(missing_ok=True)
        return finished

    @property
    def _scored(self) -> list[Array]:
        return [*([] if self.dev is None else [self.dev]), *self.tests]

    @property
    def _contrastive(self) -> bool:
        return STRATEGIES[self.learner.settings.strategy].contrastive

    def _prepare(self, session: Session) -> tuple[Modelled, list[Stage]]:
        modelled = self._model_language(session) if self.length.language else Modelled()
        stages = session.stages(self.examples, self.length)
        if self._contrastive:
            stages = on_pairs(stages, self.learner, self.examples)
        return modelled, stages

    def _train(self) -> Checkpoint:
        with self.learner.session(self.options.seed, self.examples) as session:
            model, (modelled, stages) = session.model, self._prepare(session)
            validation = None if self.dev is None else self._validation(session, self.dev)
            history = train(model, stages, self.bench, self.options, validation, self.title)
            if self._contrastive and validation is None:
                solve_head(model, self.learner, self.examples)
            with nullcontext() if model.design.probe else progress.step(f"{self.title}: scoring"):
                scored = [_logits(session, examples) for examples in self._scored]
            own = (name for name in stages[-1].rates if not name.startswith(f"heads.{LANGUAGE}."))
            moved = {name: model.get_parameter(name) for name in own}
            summary = Summary(
                history=history,
                modelled=modelled,
                table=session.table(),
                trained_parameters=sum(weight.numel() for weight in moved.values()),
                mix=model.mix.logits.softmax(0).tolist() if model.mix else [],
            )
        parts = {f"logits-{index}": _packed(each.each) for index, each in enumerate(scored)}
        fixed = dict(model.heads[MAIN].named_buffers(f"heads.{MAIN}"))
        wanted = self.whole and self.learner.problem.purpose == "model"
        return Checkpoint(
            summary.model_dump_json(), parts | {"weights": moved | fixed if wanted else {}}
        )

    def _model_language(self, session: Session) -> Modelled:
        """A training of its own, so the task's can neither stop in it nor go back to it.

        Dev text only draws its curve.
        """
        assert session.tutor
        model, steps, bench = session.model, self.length.language, self.bench / LANGUAGE_STAGE
        validation = None
        if self.dev is not None:
            measure = partial(session.tutor.measure, self.dev)
            every = math.ceil(steps / FEWEST_EVALUATIONS)
            validation = Validation(measure=measure, every=every, chooses=False)

        def run() -> Checkpoint:
            stages, title = session.language_stages(steps), f"{self.title}: language model"
            modelled = Modelled(before=validation.measure()[1] if validation else None)
            modelled.history = train(model, stages, bench, self.options, validation, title)
            moved = {name: model.get_parameter(name) for name in stages[-1].rates}
            return Checkpoint(modelled.model_dump_json(), {"weights": moved})

        finished = once(bench, run)
        model.load_state_dict(finished.parts["weights"], strict=False)
        return Modelled.model_validate_json(finished.state)

    def _validation(self, session: Session, dev: Array) -> Validation:
        problem = self.learner.problem
        gold = problem.gold.take(dev)

        def measure() -> tuple[float, float]:
            if self._contrastive:
                solve_head(session.model, self.learner, self.examples)
            logits = Logits(sharing.dealt(session.glance, dev), session.table())
            if not all(np.isfinite(each).all() for each in logits.each):
                return math.nan, math.nan
            settled = settle(problem, gold, [logits])
            return settled.score * (not problem.by_loss), settled.loss / self.learner.units[0] ** 2

        # Training on three times as many examples as are scored keeps scoring to a tenth.
        scored = len(dev) + self.learner.searched.watched
        affordable = self.length.task // (3 * math.ceil(scored / self.learner.settings.batch_size))
        evaluations = min(MOST_EVALUATIONS, max(FEWEST_EVALUATIONS, affordable))
        if self._contrastive:  # Each evaluation encodes the training examples too.
            evaluations = FEWEST_EVALUATIONS if self.whole else 2
        every = math.ceil(self.length.task / evaluations)
        if self.learner.design.probe:
            every = self.learner.steps_in_epoch(self.examples)
        return Validation(measure=measure, every=every, chooses=self.whole)


def _logits(session: Session, examples: Array) -> Logits:
    return Logits(sharing.dealt(session.logits, examples), session.table())


def _packed(arrays: list[Array]) -> dict[str, Tensor]:
    values = np.concatenate([each.ravel() for each in arrays])
    return {"values": torch.from_numpy(values), "shapes": torch.tensor([a.shape for a in arrays])}


def _unpacked(packed: Mapping[str, Tensor]) -> list[Array]:
    shapes = packed["shapes"].numpy()
    parts = np.split(packed["values"].numpy(), np.cumsum(shapes.prod(1))[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
