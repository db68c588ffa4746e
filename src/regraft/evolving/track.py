"""The one course that every genome runs: the same pieces, batches, rates and held-out text.

A child is a full training that may be stopped at a rung. Its schedule is the full one's.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from regraft.core import progress, world
from regraft.core.genes import Genome
from regraft.core.results import CurvePoint
from regraft.core.types import Array
from regraft.corpus.tokenising import Tokenised
from regraft.encoders.devices import multiplying_in, seeded
from regraft.encoders.shape import Blueprint, Shape
from regraft.evolving.evolution import Lap
from regraft.evolving.samples import Sample, draw_samples
from regraft.models.language import LanguageModel
from regraft.objectives.text.catalogue import in_passes
from regraft.objectives.text.frequencies import answer_frequencies
from regraft.objectives.text.passes import TextPass
from regraft.objectives.text.settings import Lesson, Settings
from regraft.pretraining.plan import Plan
from regraft.pretraining.write_up import DIVERGED
from regraft.training.loop import Measured, Options, Validation, seconds_per_step, train
from regraft.training.schedules import Schedule
from regraft.training.stages import Stage
from regraft.training.stepping import Diverged

# Held-out samples, in positions: as a share of a full training's, and their least and most.
_FOR_THE_FITNESS = (1 / 25, 2048, 65_536)
_FOR_THE_CHECK = (1 / 4, 16_384, 1_000_000)


class Nursery:
    """Grows a genome into a model like `pattern`, whose tokenizer all of them share."""

    def __init__(self, plan: Plan, pattern: LanguageModel, corpus: Tokenised) -> None:
        self._plan, self._pattern, recipe = plan, pattern, plan.recipe
        lesson = Lesson(pattern, corpus.train, recipe, recipe.window)
        (parts,) = in_passes(plan.entries, lesson)
        (self._part,) = parts
        self.train, self.dev = TextPass(parts, corpus.train), TextPass(parts, corpus.dev)
        self.test = TextPass(parts, corpus.test) if corpus.test else None
        self.frequencies: Array = answer_frequencies(self.train)[self._part.name]
        self.device = pattern.encoder.device
        length = float(self.train.shapes.prod(1).mean())
        wanted = recipe.batch_size or max(1, round(recipe.batch_positions / length))
        self.batch_size = min(wanted, len(self.train.shapes))
        self.positions_in_step = length * self.batch_size

    def grow(self, genome: Genome, seed: int) -> LanguageModel:
        plan, pattern, lexicon = self._plan, self._pattern, self._pattern.lexicon
        assert plan.architecture
        fields = plan.recipe.model_dump()
        own = {"layers": genome.encoder_cells, "genome": genome.model_dump_json()}
        blueprint = Blueprint(
            name=plan.title,
            shape=Shape.model_validate(fields | own),
            context="full",
            tokenizer=lexicon.tokenizer,
            pieces=lexicon.size,
            languages=pattern.upbringing.languages,
        )
        taught = {
            "shape": blueprint.shape,
            "objectives": plan.recipe.objectives,
            "settings": Settings.model_validate(fields).model_dump(),
        }
        with seeded(seed):
            encoder = plan.architecture.new(blueprint).to(self.device)
            model = LanguageModel(encoder, lexicon, pattern.upbringing.model_copy(update=taught))
            self._part.expect(model, torch.from_numpy(self.frequencies))
        return model

    def stage(self, model: LanguageModel, steps: int) -> Stage:
        recipe = self._plan.recipe
        assert recipe.rate
        return Stage(
            name="all",
            mixture=[self.train],
            steps=steps,
            batch_size=self.batch_size,
            rates={name: recipe.rate for name, _ in model.named_parameters()},
            schedule=Schedule(recipe.schedule, steps),
            weight_decay=recipe.weight_decay,
        )

    def seconds_per_step(self, genome: Genome, options: Options) -> float:
        """In one process, while the others do likewise, as they will with children."""
        with world.alone():
            model = self.grow(genome, options.seed)
            return seconds_per_step(model, self.stage(model, 1), options)


class Track:
    def __init__(self, nursery: Nursery, rungs: Sequence[int], options: Options) -> None:
        """All of `rungs` but the last are multiples of the first."""
        self._nursery, self.rungs, self.options = nursery, rungs, options
        read = rungs[-1] * nursery.positions_in_step
        choosing, checking = (
            float(np.clip(share * read, least, most))
            for share, least, most in (_FOR_THE_FITNESS, _FOR_THE_CHECK)
        )
        self.samples = draw_samples(
            nursery.dev, nursery.test, (choosing, checking), options.seed, nursery.device
        )
        self.trivial = self.samples.fitness.trivial(nursery.frequencies)

    def lap(self, genome: Genome, hurdles: Sequence[float], folder: Path) -> Lap:
        return self.run(genome, hurdles, folder, self.options.seed)[0]

    def run(
        self, genome: Genome, hurdles: Sequence[float], folder: Path, seed: int
    ) -> tuple[Lap, LanguageModel | None]:
        """It stops at the first rung that has no hurdle, or one that it does not clear."""

        def measure() -> Measured:
            loss = self.samples.fitness.mean(self.sums(model, self.samples.fitness))
            if loss > DIVERGED * self.trivial:  # In a mean, it would sink a hurdle for all.
                raise Diverged("the loss is far above a trivial predictor's")
            return Measured(None, loss)

        def stumbles(curve: Sequence[CurvePoint]) -> bool:
            return len(curve) > len(hurdles) or curve[-1].dev <= hurdles[len(curve) - 1]

        options = replace(self.options, seed=seed)
        validation = Validation(
            measure=measure, every=self.rungs[0], chooses=False, enough=stumbles
        )
        try:
            model = self._nursery.grow(genome, seed)
            stage = self._nursery.stage(model, self.rungs[-1])
            with progress.showing(False):
                history = train(model, [stage], folder, options, validation)
        except Diverged:
            return Lap([], 0.0, "diverged"), None
        except torch.OutOfMemoryError:
            return Lap([], 0.0, "ran out of memory"), None
        return Lap([round(point.dev, 5) for point in history.curve], history.seconds), model

    def untrained(self, genome: Genome) -> LanguageModel:
        return self._nursery.grow(genome, self.options.seed).eval().requires_grad_(False)

    def sums(self, model: LanguageModel, sample: Sample) -> Array:
        with multiplying_in(self.options.precision, self._nursery.device):
            return sample.sums(model)
