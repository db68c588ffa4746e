"""A model's subjects as stages of the one training loop, and how long they run."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from regraft.core.errors import InputError
from regraft.core.runs import folder_names
from regraft.corpus.pairs import Pairs
from regraft.corpus.streams import Texts
from regraft.encoders.devices import multiplying_in
from regraft.encoders.surgery import computed_weights
from regraft.models.language import LanguageModel
from regraft.objectives.sentence_pairs import PairLesson
from regraft.objectives.sentence_vectors import SentenceVectors
from regraft.objectives.text.catalogue import in_passes
from regraft.objectives.text.settings import Lesson
from regraft.objectives.together import Together
from regraft.pretraining.labelled_subject import LabelledSubject
from regraft.pretraining.pair_subject import PairSubject
from regraft.pretraining.plan import Plan
from regraft.pretraining.subjects import Losses, Subject
from regraft.pretraining.text_subject import TextSubject
from regraft.training.loop import History, Measured, Options, Validation, seconds_per_step, train
from regraft.training.schedules import Schedule
from regraft.training.stages import Stage

EVALUATIONS = 20
FEWEST_STEPS_APART = 10
NEW_HEAD_RATE = 1e-3
NEW_HEAD_SHARE = 0.1  # Of the steps, in which a continued encoder holds still under new heads.
# Held-out samples, in positions: as a share of all that are trained on, and their least and most.
_FOR_THE_CURVE = (1 / 160, 2048, 65_536)
_FOR_THE_RESULT = (1 / 20, 8192, 1_000_000)
_SCORING_COST = 1 / 3  # Of a position, beside training on it.


class Course:
    def __init__(
        self,
        plan: Plan,
        model: LanguageModel,
        texts: Mapping[str, Texts],
        options: Options,
        pairs: Pairs | None = None,
    ) -> None:
        """`texts` has `train`, `dev` and perhaps `test`."""
        self.model, self.recipe, self.options = model, plan.recipe, options
        self.continues = plan.architecture is None
        self.subjects = _subjects(plan, model, texts, pairs, options.seed)
        self.terms = {name: facts for each in self.subjects for name, facts in each.terms.items()}
        self.objective = Together([each.member for each in self.subjects])
        shapes = self.objective.shapes
        self.fit_to(len(shapes), float(shapes.prod(1).mean()))

    def fit_to(self, examples: int, length: float) -> None:
        """Sets the steps for so many examples, of that mean length."""
        self.examples = examples
        wanted = self.recipe.batch_size or max(1, round(self.recipe.batch_positions / length))
        self.batch_size = min(wanted, self.examples)
        self.steps_in_epoch = math.ceil(self.examples / self.batch_size)
        self.positions_in_step = length * self.examples / self.steps_in_epoch
        self.steps = self.recipe.steps or math.ceil((self.recipe.epochs or 1) * self.steps_in_epoch)

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(split for each in self.subjects for split in each.held))

    def seconds_per_step(self) -> float:
        return seconds_per_step(self.model, self.stages()[-1], self.options)

    def steps_within(self, seconds: float, each: float) -> int:
        """Of `each` seconds, with the evaluations allowed for."""
        steps = seconds / each
        for _ in range(3):
            scored = self.scored(steps)
            steps = max(steps / 2, seconds / each - _SCORING_COST * scored / self.positions_in_step)
        return max(1, math.floor(steps))

    def scored(self, steps: float) -> float:
        """How many held-out positions a run of that length scores."""
        results = max(1, len(self.splits)) * (1 + self.continues)
        evaluations = min(EVALUATIONS, math.ceil(steps / FEWEST_STEPS_APART))
        scored = evaluations * self._sample(_FOR_THE_CURVE, steps)
        return scored + results * self._sample(_FOR_THE_RESULT, steps)

    def train(self, folder: Path, title: str) -> History:
        every = max(FEWEST_STEPS_APART, self.steps // EVALUATIONS)
        validation = Validation(measure=self._measure, every=every)
        return train(self.model, self.stages(), folder, self.options, validation, title)

    def results(self) -> dict[str, dict[str, Losses]]:
        """By split, and then by term."""
        return {split: self._losses(split, _FOR_THE_RESULT) for split in self.splits}

    def _measure(self) -> Measured:
        terms = {name: each.mean for name, each in self._losses("dev", _FOR_THE_CURVE).items()}
        facts = [(self.terms[name], loss) for name, loss in terms.items()]
        return Measured(None, sum(each.weight * loss for each, loss in facts if each.steady), terms)

    @torch.no_grad()
    def _losses(self, split: str, sample: tuple[float, int, int]) -> dict[str, Losses]:
        positions = math.ceil(self._sample(sample, self.steps) / len(self.subjects))
        with multiplying_in(self.options.precision, self.model.encoder.device):
            return {
                name: losses
                for subject in self.subjects
                if split in subject.held
                for name, losses in subject.losses(split, positions, self.options.seed).items()
            }

    def _sample(self, sample: tuple[float, int, int], steps: float) -> float:
        share, least, most = sample
        return float(np.clip(share * steps * self.positions_in_step, least, most))

    def stages(self) -> list[Stage]:
        recipe, model, rate = self.recipe, self.model, self.recipe.rate or NEW_HEAD_RATE
        fixed = computed_weights(model)
        rates = {name: rate for name, _ in model.named_parameters() if name not in fixed}
        stage = partial(
            Stage,
            mixture=[self.objective],
            batch_size=self.batch_size,
            weight_decay=recipe.weight_decay,
        )
        prefixes = tuple(f"heads.{name}." for name in model.untrained if self.continues)
        new = {name: max(rate, NEW_HEAD_RATE) for name in rates if name.startswith(prefixes)}
        first = min(math.ceil(NEW_HEAD_SHARE * self.steps), self.steps - 1) if new else 0
        rest = self.steps - first
        stages = [
            stage(name="new heads", steps=first, rates=new, schedule=Schedule("constant", first)),
            stage(
                name="all",
                steps=rest,
                rates=rates | new,
                schedule=Schedule(recipe.schedule, rest),
                patience=recipe.patience or None,
            ),
        ]
        return [each for each in stages if each.steps]


def _subjects(
    plan: Plan, model: LanguageModel, texts: Mapping[str, Texts], pairs: Pairs | None, seed: int
) -> Sequence[Subject]:
    lesson = Lesson(model, texts["train"], plan.recipe, plan.recipe.window)
    held = {split: each for split, each in texts.items() if split != "train"}
    subjects: list[Subject] = [
        TextSubject(parts, held) for parts in in_passes(plan.entries, lesson)
    ]
    if pairs:
        head = model.sentence(plan.recipe.pooling)
        vectors = SentenceVectors(model, head, pairs.texts, plan.recipe.window)
        paired = PairLesson(model, pairs, vectors, plan.recipe)
        subjects += [
            PairSubject(entry.on_pairs, weight, paired)
            for entry, weight in plan.entries.items()
            if entry.on_pairs
        ]
    taken = [name for each in subjects for name in each.terms]
    if repeated := {name for name in taken if taken.count(name) > 1}:
        raise InputError(f"two objectives are called {min(repeated)}. Give each a name of its own.")
    wanted = [task.name.replace(".", "-") for task, _ in plan.tasks]
    reserved = [*taken, *model.heads, *dir(model.heads)]
    names = folder_names([*reserved, *wanted])[len(reserved) :]
    for (task, weight), name in zip(plan.tasks, names, strict=True):
        subjects.append(LabelledSubject(task, name, weight, model, seed))
    return subjects
