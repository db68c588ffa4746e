"""The general stage: a student follows its teacher through plain text, before any task."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from regraft.core import progress
from regraft.core.results import GeneralStage
from regraft.core.types import Array, Input
from regraft.distilling.budget import TRAINING_SHARE
from regraft.distilling.lessons import inputs_digest
from regraft.distilling.plan import TINYBERT, Plan
from regraft.distilling.students import Student
from regraft.distilling.teachers import Teacher
from regraft.encoders.anatomy import only_pieces
from regraft.encoders.base import Encoder
from regraft.encoders.devices import batch_tokens, seeded
from regraft.encoders.huggingface.pretrained import Pretrained
from regraft.encoders.huggingface.students import show_attention
from regraft.encoders.sources import Source
from regraft.models.language import PIECES, LanguageModel
from regraft.objectives.base import Draw, Objective
from regraft.objectives.imitation import BRIDGE, Bridge, SameGuesses, SameLayers
from regraft.objectives.inputs import EncodedInputs
from regraft.text.feeds import Feeder, by_length
from regraft.text.layouts import Layout
from regraft.training.checkpoints import Checkpoint
from regraft.training.finished import once
from regraft.training.loop import Measured, Options, Validation, seconds_per_step, train
from regraft.training.schedules import Schedule
from regraft.training.stages import Stage
from regraft.tuning.fits import FEWEST_EVALUATIONS
from regraft.tuning.plan import FEWEST_STEPS, MOST_EPOCHS, usual_rate
from regraft.tuning.workshop import Workshop

EPOCHS, BATCH_SIZE, HELD_TEXTS = 3, 32, 128
NEW_RATE = 5e-4


def language_model(encoder: Encoder, source: Source) -> LanguageModel | None:
    """With its head for masked or next words, which is new if it came with none."""
    with seeded(0):
        model = LanguageModel.around(encoder, source)
        if model.lexicon.mask is None and encoder.traits.context != "causal":
            return None
        model.pieces()
    return model.requires_grad_(False)


def guesser(teacher: Teacher) -> LanguageModel | None:
    """The teacher as a language model, if it was trained as one and still has that head."""
    model = language_model(teacher.encoder, teacher.source)
    return model if model and not (model.companions.saved_cut or model.untrained) else None


def bridge_for(student: Student, encoder: Encoder, teacher: Encoder) -> Bridge:
    """Also has `encoder`, a copy of the student, form its attention scores."""
    assert isinstance(encoder, Pretrained)
    show_attention(encoder)
    bridge = Bridge(encoder.traits.width, teacher.traits.width).to(encoder.device)
    bridge.load_state_dict(student.learned.get(BRIDGE, {}), strict=False)
    return bridge


@dataclass(frozen=True, kw_only=True)
class General:
    teacher: Teacher
    guesser: LanguageModel | None
    student: Student
    texts: Sequence[Input]
    held: Sequence[Input]
    """Their losses only draw the curve."""
    layout: Layout
    plan: Plan
    options: Options
    workshop: Workshop
    taught: bool = True
    """If not, the student learns the words themselves, as in pretraining."""

    @property
    def identity(self) -> tuple[object, ...]:
        plan, teacher = self.plan, self.teacher.encoder.fingerprint
        settings = (plan.method, plan.softening, self._batch_size, plan.rate, self.layout)
        training = (*settings, *self.options.identity, self.taught)
        return (teacher, *self.student.identity, self._digest, *training)

    def steps(self, seconds: float | None) -> int:
        """As many as were asked for, or as fit in so many `seconds`."""
        plan, in_epoch = self.plan, math.ceil(len(self.texts) / self._batch_size)
        epochs = plan.epochs or min(MOST_EPOCHS, max(EPOCHS, FEWEST_STEPS / in_epoch))
        wanted = plan.general_steps or plan.steps or math.ceil(epochs * in_epoch)
        if seconds is None:
            return wanted

        def fitting() -> int:
            with self._opened(wanted) as (model, stage, _), progress.step("timing a few steps"):
                pace = seconds_per_step(model, stage, self.options)
            return max(1, math.floor(TRAINING_SHARE * seconds / pace))

        return min(wanted, self.workshop.once("budget", *self.identity, seconds, count=fitting))

    def bench(self, steps: int) -> Path:
        return self.workshop.bench("general", *self.identity, steps)

    def run(self, steps: int) -> tuple[Student, GeneralStage]:
        finished = once(self.bench(steps), partial(self._train, steps))
        student = replace(self.student, identity=(*self.identity, steps), learned=finished.parts)
        return student, GeneralStage.model_validate_json(finished.state)

    @property
    def _batch_size(self) -> int:
        return self.plan.batch_size or BATCH_SIZE

    @cached_property
    def _digest(self) -> str:
        return inputs_digest(self.texts)

    @cached_property
    def _inputs(self) -> EncodedInputs:
        tokenizer = self.student.sample.tokenizer
        feeder = Feeder(tokenizer=tokenizer, layout=self.layout, pooling="mean", grain="word")
        return EncodedInputs(feeder, [*self.texts, *self.held[:HELD_TEXTS]])

    @contextmanager
    def _opened(self, steps: int) -> Iterator[tuple[LanguageModel, Stage, Objective]]:
        """A new student, its stage, and the same objective on the held-out texts."""
        student, inputs, encoder = self.student, self._inputs, self.student.load()
        by_layers = self.taught and self.plan.method == TINYBERT
        objective: Callable[[Array], Objective]
        if by_layers:
            model = LanguageModel.around(encoder, student.source)
            with seeded(self.options.seed):
                model.heads[BRIDGE] = bridge_for(student, encoder, self.teacher.encoder)
            objective = partial(SameLayers, inputs, teacher=self.teacher.encoder)
        else:
            found = language_model(encoder, student.source)
            assert found and PIECES in found.heads
            model, teacher = found, self.guesser if self.taught else None
            objective = partial(
                SameGuesses, inputs, student=model, teacher=teacher, temperature=self.plan.softening
            )
        rate = self.plan.rate or (NEW_RATE if student.new else 3 * usual_rate(encoder.traits.width))
        own, held = np.split(np.arange(len(inputs.shapes)), [len(self.texts)])
        with only_pieces(encoder, inputs.pieces) if by_layers else nullcontext():
            stage = Stage(
                name="general",
                mixture=[objective(own)],
                steps=steps,
                batch_size=self._batch_size,
                rates={name: rate for name, _ in model.named_parameters()},
                schedule=Schedule("linear", steps),
            )
            yield model, stage, objective(held)

    def _train(self, steps: int) -> Checkpoint:
        title = f"{self.student.source.name}, {'general stage' if self.taught else 'no teacher'}"
        with self._opened(steps) as (model, stage, held):
            measure, every = partial(losses, model, held), math.ceil(steps / FEWEST_EVALUATIONS)
            before = dict(measure().terms)
            validation = Validation(measure=measure, every=every, chooses=False)
            history = train(model, [stage], self.bench(steps), self.options, validation, title)
        record = GeneralStage(
            texts=len(self.texts),
            steps=steps,
            seconds=round(history.seconds, 1),
            before=before,
            curve=history.curve,
        )
        parts = {"encoder": dict(model.encoder.named_parameters())}
        if BRIDGE in model.heads:
            parts[BRIDGE] = dict(model.heads[BRIDGE].named_parameters())
        return Checkpoint(record.model_dump_json(), parts)


@torch.no_grad()
def losses(model: LanguageModel, objective: Objective) -> Measured:
    """On all of its examples, with the same masks every time."""
    sums, targets, weights = dict[str, float](), Counter[str](), {}
    for group in by_length(objective.shapes, batch_tokens(model.encoder.device)):
        batch = objective.batch(group, Draw(0, 0))
        for name, total in batch.sums(model).items():
            sums[name] = sums.get(name, 0) + float(total)
            targets[name] += batch.terms[name].targets
            weights[name] = batch.terms[name].weight
    terms = {name: total / max(1, targets[name]) for name, total in sums.items()}
    return Measured(None, sum(weights[name] * terms[name] for name in terms), terms)
