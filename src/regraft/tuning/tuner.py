"""Train every strategy, on each encoder and under each seed, beside a comparison's probes."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from regraft.core import progress
from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_precision
from regraft.encoders.loading import load_encoder
from regraft.objectives.inputs import EncodedInputs
from regraft.probing.lineup import Lineup
from regraft.probing.supply import require_unchanged
from regraft.runtime.manifest import Design
from regraft.tasks.splits import ENOUGH_FOR_HOLDOUT
from regraft.text.tokenizer import Layout
from regraft.training.loop import Options, seconds_per_step
from regraft.tuning.arms import Arm
from regraft.tuning.fits import FEWEST_EVALUATIONS
from regraft.tuning.learner import Learner
from regraft.tuning.plan import PROBE, STRATEGIES, TuningPlan
from regraft.tuning.strategies import check_freeze
from regraft.tuning.workshop import Workshop

_SCORING_COST = 1 / 3  # Of an example, beside training on it.


class Tuner:
    def __init__(self, lineup: Lineup, plan: TuningPlan, workshop: Workshop) -> None:
        self._lineup, self._plan, self._workshop = lineup, plan, workshop
        (self._comparison,) = lineup.comparisons
        self._problem = self._comparison.problem
        self._precision = choose_precision(plan.precision, lineup.loading.device)
        self._arms: list[Arm] = []

    def run(self, encoders: Sequence[str]) -> list[list[int]]:
        """Adds to the comparison's candidates, and gives each contender's: one for each seed."""
        comparison, strategies = self._comparison, list(self._plan.strategies)
        if self._problem.task.kind == "tree":
            strategies.insert(0, PROBE)
        # All are laid out first, so that a setting which suits no encoder shows at once.
        with self._lineup.clock("load"), progress.step("preparing to train"):
            laid_out = [each for name in encoders for each in self._lay_out(name, strategies)]
        contenders, sharers = [], len(encoders) * len(self._plan.strategies)
        if self._plan.strategies and self._problem.splits.scheme == "dev-only":
            comparison.warn(
                "with no test data, a tuned row is scored on the dev data that stopped its "
                "training, which flatters it. Give --test for a fair score."
            )
        with self._lineup.clock("train"):
            for name, learner, identity in laid_out:
                is_probe = learner.settings.strategy == PROBE
                steps = None if is_probe else self._affordable(learner, identity, sharers)
                first = len(comparison.candidates)
                for seed in self._plan.seeds[:1] if is_probe else self._plan.seeds:
                    self._train(name, learner, identity, seed, steps)
                learner.inputs.forget()
                if not is_probe:
                    contenders.append(list(range(first, len(comparison.candidates))))
        return contenders

    def keep_logs(self, run: Path) -> None:
        for arm in self._arms:
            arm.keep_logs(run)

    def _lay_out(
        self, name: str, strategies: list[str]
    ) -> Iterator[tuple[str, Learner, tuple[object, ...]]]:
        problem, source = self._problem, self._lineup.sources[name]
        whole = load_encoder(source, self._lineup.loading)
        depth = min(whole.traits.depth, self._plan.layers or whole.traits.depth)
        fingerprint, encoder = whole.fingerprint, whole.cut(depth)
        load = partial(self._load, name, depth, fingerprint)
        for strategy in strategies:
            settings = self._plan.settings(
                strategy,
                kind=problem.task.kind,
                rows=len(problem.splits.train),
                width=encoder.traits.width,
                depth=depth,
            )
            check_freeze(encoder, settings)
            design = self._design(encoder, strategy)
            inputs = EncodedInputs(design.feeder(encoder.tokenizer), problem.corpus.inputs)
            learner = Learner(
                problem=problem, load=load, design=design, settings=settings, inputs=inputs
            )
            yield name, learner, (problem.fingerprint, fingerprint, design, settings)

    def _load(self, name: str, depth: int, fingerprint: str) -> Encoder:
        source = self._lineup.sources[name]
        encoder = load_encoder(source, self._lineup.loading)
        require_unchanged(encoder, source, fingerprint)
        return encoder.cut(depth)

    def _design(self, encoder: Encoder, name: str) -> Design:
        strategy, task = STRATEGIES[name], self._problem.task
        comparison, layouts = self._comparison, self._lineup.plan.layouts_for(task)
        record = next(each for each in self._lineup.encoders if each.name == encoder.name)
        own = [row for row in comparison.probes if comparison.candidates[row].name == encoder.name]
        best = comparison.candidates[comparison.best(own)] if own else None
        layout: Layout = best.layout if best and best.layout else layouts[0]
        # Given enough pairs, an encoder that is tuned learns to compare the two sides itself.
        learns_pairs = len(self._problem.splits.train) >= ENOUGH_FOR_HOLDOUT
        if strategy.moves != "head" and "joined" in layouts and learns_pairs:
            layout = "joined"
        return Design.model_validate(
            {
                "pooling": best.pooling if best else record.pooling[0],
                "layout": layout,
                "links": task.kind == "wordpair",
                "mix": strategy.moves == "head",
                "head": strategy.head(task.kind),
                "width": encoder.traits.width,
                "outputs": max(1, self._problem.gold.known),
            }
        )

    def _affordable(
        self, learner: Learner, identity: tuple[object, ...], sharers: int
    ) -> int | None:
        """The steps of each fit, if its equal share of the budget ends it early."""
        budget, steps, splits = self._plan.budget, self._plan.steps, self._problem.splits
        if budget is None:
            return steps
        fits = sharers * len(self._plan.seeds) * (len(splits.folds) + (len(splits.folds) > 1))
        scored = (FEWEST_EVALUATIONS + 1) * len(splits.folds[0].held)
        scored += sum(map(len, splits.tests.values()))

        def measure() -> int:
            with learner.session(0) as session, progress.step("timing a few steps"):
                stage = session.stages(splits.train, 1)[-1]
                seconds = seconds_per_step(session.model, stage, self._options(0))
            scoring = _SCORING_COST * scored / learner.settings.batch_size
            return max(1, math.floor(budget / fits / seconds - scoring))

        fitting = self._workshop.once("budget", *identity, budget, fits, count=measure)
        wanted = steps or math.ceil(learner.settings.epochs * learner.steps_in_epoch(splits.train))
        if fitting >= wanted:
            return steps
        self._comparison.warn(
            f"--budget allows {learner.settings.strategy} {fitting:,} steps of the {wanted:,} "
            "that it would take, so it may fall short of its best."
        )
        return fitting

    def _options(self, seed: int) -> Options:
        return Options(seed=seed, precision=self._precision, tensorboard=self._plan.tensorboard)

    def _train(
        self,
        name: str,
        learner: Learner,
        identity: tuple[object, ...],
        seed: int,
        steps: int | None,
    ) -> None:
        title = f"{name}, {learner.settings.strategy}"
        title += f", seed {seed}" if len(self._plan.seeds) > 1 else ""
        arm = Arm(
            learner=learner,
            name=name,
            title=title,
            identity=identity,
            options=self._options(seed),
            steps=steps,
            workshop=self._workshop,
            warn=self._comparison.warn,
        )
        rows = self._comparison.candidates
        solved = [row for row in self._comparison.probes if not rows[row].training]
        candidate = arm.candidate(rows[self._comparison.best(solved)] if solved else None)
        self._arms.append(arm)
        self._comparison.candidates.append(candidate)
        progress.say(f"{title}: dev {self._comparison.dev_tally(-1).score:.1f}")
        if candidate.training and candidate.training.collapsed:
            self._comparison.warn(
                f"{title} collapsed: it gives one answer to every dev example. Try another --rate "
                "(most often a lower one), more --epochs or other --seeds."
            )
