"""Train every strategy, on each encoder and under each seed, beside a comparison's probes."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from regraft.core import progress, world
from regraft.core.cache import Cache
from regraft.core.errors import InputError
from regraft.core.race import Trial
from regraft.core.results import Tuning
from regraft.core.sharing import failing_together
from regraft.core.types import MATCHING_KINDS
from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_precision
from regraft.objectives.inputs import EncodedInputs
from regraft.probing.candidates import Candidate
from regraft.probing.comparison import Comparison
from regraft.probing.lineup import Lineup
from regraft.probing.supply import Supply
from regraft.runtime.manifest import Design
from regraft.tasks.splits import ENOUGH_FOR_HOLDOUT
from regraft.text.layouts import Layout
from regraft.training.loop import Options
from regraft.tuning.arms import LONGER_BUDGET, Arm
from regraft.tuning.budget import shortfall, steps_within
from regraft.tuning.cutting import Cutter
from regraft.tuning.language import Syllabus
from regraft.tuning.learner import Learner
from regraft.tuning.matching import matching_learners
from regraft.tuning.plan import PROBE, STRATEGIES, TRIAL_FOLDS, TRIAL_SHARE, TuningPlan
from regraft.tuning.pricing import Pricing
from regraft.tuning.strategies import check_freeze
from regraft.tuning.verdict import Tuned
from regraft.tuning.workshop import Workshop


class _Contender(NamedTuple):
    name: str
    learner: Learner
    identity: tuple[object, ...]


class Tuner:
    def __init__(
        self, lineup: Lineup, comparison: Comparison, plan: TuningPlan, workshop: Workshop
    ) -> None:
        self._lineup, self._comparison, self._plan = lineup, comparison, plan
        self._problem, self._workshop, self._task = comparison.problem, workshop, ""
        if lineup.comparisons[1:]:
            self._task = f"{self._problem.task.name}: "
            self._workshop = workshop.corner("task", self._problem.fingerprint)
        self._precision = choose_precision(plan.precision, lineup.loading.device)
        self._cutter = Cutter(lineup, self._problem, plan, self._workshop)
        self._arms: dict[int, Arm] = {}

    def run(self, encoders: Sequence[str], *, choosing: bool) -> Tuned:
        """Adds to the comparison's candidates.

        If it is `choosing`, only the encoder that leads after a trial is tuned to the end.
        """
        comparison, strategies = self._comparison, list(self._plan.strategies)
        if self._problem.task.kind == "tree":
            strategies.insert(0, PROBE)
        rivals = encoders[1:] if choosing and self._plan.strategies else []
        sure = [name for name in encoders if name not in rivals]
        # All are laid out first, so that a setting which suits no encoder shows at once.
        with self._lineup.clock("load"), progress.step("preparing to train"):
            laid_out = [each for name in sure for each in self._lay_out(name, strategies)]
        fits, contenders = self._fits(len(sure), len(rivals)), []
        if self._plan.strategies and self._problem.splits.scheme == "dev-only":
            comparison.warn(
                "with no test data, a tuned row is scored on the dev data that stopped its "
                "training, which flatters it. Give --test for a fair score."
            )
        pricing = Pricing(comparison)
        with self._lineup.clock("train"):
            laid_out, trials = self._after_trials(laid_out, rivals, fits)
            for contender in laid_out:
                is_probe = contender.learner.settings.strategy == PROBE
                steps = None if is_probe else self._affordable(contender, fits)
                first = len(comparison.candidates)
                self._train(contender, self._plan.seeds[: 1 if is_probe else None], steps, pricing)
                contender.learner.inputs.forget()
                if not is_probe:
                    contenders.append(list(range(first, len(comparison.candidates))))
        return Tuned(contenders, trials)

    def complete(self, candidate: int | None) -> None:
        if candidate is not None and candidate in self._arms:
            with self._lineup.clock("train"):
                self._arms[candidate].complete()

    def keep_logs(self, run: Path) -> None:
        for arm in self._arms.values():
            arm.keep_logs(run)

    def _fits(self, encoders: int, dropped: int) -> float:
        """How many whole fits the run comes to, for sharing out a budget."""
        plan, folds = self._plan, len(self._problem.splits.folds)
        whole = len(plan.strategies) * len(plan.seeds) * (folds + (folds > 1))
        return encoders * whole + dropped * TRIAL_SHARE * min(folds, TRIAL_FOLDS)

    def _after_trials(
        self, favourite: list[_Contender], rivals: Sequence[str], fits: float
    ) -> tuple[list[_Contender], list[Trial]]:
        """The leader's contenders, and every trial. A rival that fails is passed over."""

        def tried(own: list[_Contender]) -> tuple[Trial, Arm, list[_Contender]]:
            arm = self._arm(own[0], self._plan.seeds[0], self._affordable(own[0], fits))
            return arm.trial(), arm, own

        def leave_out(name: str, reason: str) -> None:
            self._comparison.warn(f"{name}, the probe's second choice, is not tuned: {reason}")

        field = []
        for name in rivals:
            with failing_together(partial(leave_out, name)):
                found = tried(list(self._lay_out(name, self._plan.strategies)))
                world.meet()  # It counts only if every process has got this far.
                field.append(found)
        if not field:
            return favourite, []
        field = sorted([tried(favourite), *field], key=lambda e: (-e[0].dev, e[0].dev_loss))
        for _, arm, _ in field[1:]:
            arm.give_up()
        trials = [trial for trial, _, _ in field]
        progress.say(f"{trials[0].encoder} leads after the trial, and is tuned to the end.")
        return field[0][2], trials

    def _lay_out(self, name: str, strategies: Sequence[str]) -> Iterator[_Contender]:
        problem, lineup = self._problem, self._lineup
        if problem.task.kind in MATCHING_KINDS:
            for each in matching_learners(lineup, self._comparison, self._plan, name, self._cutter):
                yield _Contender(name, *each)
            return
        supply = Supply(lineup.sources[name], lineup.loading, Cache(), lineup.clock)
        top = supply.traits.depth
        cut_at = cache(partial(_taken_from, supply))
        syllabus = cache(lambda depth: self._syllabus(cut_at(depth), cut=depth < top))
        for strategy in strategies:
            encoder = cut_at(self._cutter.depth(supply))
            design = self._design(encoder, strategy)
            settings = self._cutter.settings(supply, strategy, design)
            encoder = cut_at(depth := settings.layers)
            check_freeze(encoder, settings)
            modelling = None
            if settings.lm_epochs or settings.auxiliary:
                modelling = None if settings.freeze == depth > 0 else syllabus(depth)
                settings = settings if modelling else self._without_language(encoder, settings)
            learner = Learner(
                problem=problem,
                load=partial(_taken_from, supply, depth),
                design=design,
                settings=settings,
                inputs=EncodedInputs(design.feeder(encoder.tokenizer), problem.corpus.inputs),
                syllabus=modelling,
            )
            identity = (problem.fingerprint, supply.fingerprint, design, settings)
            yield _Contender(name, learner, identity)

    def _syllabus(self, encoder: Encoder, *, cut: bool) -> Syllabus | None:
        syllabus = Syllabus.of(encoder, self._lineup.sources[encoder.name], cut=cut)
        if syllabus and syllabus.new_head:
            lack = f"is cut at layer {encoder.traits.depth}, so it has" if cut else "came with"
            self._comparison.warn(
                f"{encoder.name} {lack} no head for the {syllabus.entry.name} objective. A new one "
                "is trained first, while the encoder holds still."
            )
        return syllabus

    def _without_language(self, encoder: Encoder, settings: Tuning) -> Tuning:
        if settings.freeze == encoder.traits.depth > 0:
            why = f"--freeze {settings.freeze} holds every layer of {encoder.name}"
        elif encoder.traits.context == "none":
            why = f"{encoder.name} reads no word in its context, so it is no language model"
        else:
            why = f"{encoder.name} has no mask token, so no language-model objective suits it"
        if settings.auxiliary:
            raise InputError(f"{why}. Leave out --auxiliary.")
        self._comparison.warn(f"{why}, and {settings.strategy} skips its language-model stage.")
        return settings.model_copy(update={"lm_epochs": 0.0})

    def _design(self, encoder: Encoder, name: str) -> Design:
        strategy, task = STRATEGIES[name], self._problem.task
        comparison, layouts = self._comparison, self._lineup.plan.layouts_for(task)
        record = next(each for each in self._lineup.encoders if each.name == encoder.name)
        own = [row for row in comparison.probes if comparison.candidates[row].name == encoder.name]
        best = comparison.candidates[comparison.best(own)] if own else None
        layout: Layout = best.layout if best and best.layout else layouts[0]
        # Given enough pairs, an encoder that is tuned learns to compare the two sides itself.
        learns_pairs = len(self._problem.splits.train) >= ENOUGH_FOR_HOLDOUT
        if (
            strategy.moves != "head"
            and "joined" in layouts
            and (learns_pairs or strategy.contrastive)
        ):
            layout = "joined"
        return Design.model_validate(
            {
                "pooling": best.pooling if best else record.pooling[0],
                "layout": layout,
                "links": task.kind == "wordpair",
                "mix": strategy.moves == "head",
                "head": strategy.head(task.kind, marked=bool(task.marks)),
                "marks": task.marks,
                "width": encoder.traits.width,
                "outputs": self._problem.gold.outputs,
            }
        )

    def _affordable(self, contender: _Contender, fits: float) -> int | None:
        """The steps of each fit, if its equal share of the budget ends it early."""
        budget, steps, splits = self._plan.budget, self._plan.steps, self._problem.splits
        if budget is None:
            return steps
        learner = contender.learner
        measure = partial(steps_within, budget / fits, learner, self._options(0))
        fitting = self._workshop.once("budget", *contender.identity, budget, fits, count=measure)
        return steps if fitting >= sum(learner.length(splits.train, steps)) else fitting

    def _options(self, seed: int) -> Options:
        return Options(
            seed=seed,
            precision=self._precision,
            tensorboard=self._plan.tensorboard,
            parallelism=self._plan.parallelism,
        )

    def _train(
        self, contender: _Contender, seeds: Sequence[int], steps: int | None, pricing: Pricing
    ) -> None:
        cost = None
        for seed in seeds:
            arm = self._arm(contender, seed, steps)
            if arm.shortened and steps and seed == seeds[0]:
                said = shortfall(contender.learner, steps, self._plan.steps)
                self._comparison.warn(f"{arm.title}: {said}")
            fitted = arm.fitted()
            cost = cost or pricing(contender.learner, fitted.decision)
            self._arms[len(self._comparison.candidates)] = arm
            self._enter(arm.title, arm.candidate(fitted, cost))

    def _arm(self, contender: _Contender, seed: int, steps: int | None) -> Arm:
        name, learner, identity = contender
        title = f"{self._task}{name}, {learner.settings.strategy}"
        return Arm(
            learner=learner,
            name=name,
            title=title + (f", seed {seed}" if len(self._plan.seeds) > 1 else ""),
            identity=identity,
            options=self._options(seed),
            steps=steps,
            shortened=steps not in (None, self._plan.steps),
            workshop=self._workshop,
            warn=self._comparison.warn,
        )

    def _enter(self, title: str, candidate: Candidate) -> None:
        self._comparison.candidates.append(candidate)
        progress.say(f"{title}: dev {self._comparison.dev_tally(-1).score:.1f}")
        if candidate.training and candidate.training.collapsed:
            advice = "Try another --rate (most often a lower one), more --epochs or other --seeds."
            self._comparison.warn(
                f"{title} collapsed: it gives one answer to every dev example. "
                + (LONGER_BUDGET if candidate.training.shortened else advice)
            )


def _taken_from(supply: Supply, depth: int) -> Encoder:
    """An encoder to train, which the supply does not keep: the next has the original weights."""
    encoder = supply.encoder(depth)
    supply.release()
    return encoder
