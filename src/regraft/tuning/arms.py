"""An arm of the comparison: one strategy on one encoder under one seed, as a candidate."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regraft.core import progress
from regraft.core.race import Trial
from regraft.core.results import CurvePoint, Modelling, Training
from regraft.core.runs import LOGS
from regraft.core.types import Array
from regraft.probing.candidates import Built, Candidate, Cost
from regraft.probing.fitting import Answered
from regraft.probing.probers import Fitted
from regraft.training.checkpoints import Checkpoints
from regraft.training.log import keep_log
from regraft.training.loop import History, Options
from regraft.tuning.deciding import Rule, has_collapsed, settle, with_temperature
from regraft.tuning.fits import LANGUAGE_STAGE, Fit, Modelled, Summary
from regraft.tuning.learner import Learner
from regraft.tuning.plan import TRIAL_FOLDS
from regraft.tuning.workshop import Workshop

CHECKED = 200
LONGER_BUDGET = "Give it a longer --budget."


@dataclass(kw_only=True)
class Arm:
    learner: Learner
    name: str
    title: str
    identity: tuple[object, ...]
    """All that decides the training, but for the seed and the length."""
    options: Options
    steps: int | None
    """For each fit, in place of the settings' epochs of both stages."""
    shortened: bool = False
    """Whether `steps` are all that a budget allows."""
    workshop: Workshop
    warn: Callable[[str], None] = progress.warn

    def __post_init__(self) -> None:
        splits = self.learner.problem.splits
        tests, count = list(splits.tests.values()), len(splits.folds)
        self._whole = self._fit("", splits.train, splits.dev if count == 1 else None, tests)
        self._folds = [self._whole]
        if count > 1:
            self._folds = [
                self._fit(f"fold {number} of {count}", *fold, [])
                for number, fold in enumerate(splits.folds, 1)
            ]

    def candidate(self, fitted: Fitted, cost: Cost) -> Candidate:
        design, settings = fitted.design, self.learner.settings
        return Candidate(
            name=self.name,
            method=settings.strategy,
            layer="mix" if design.mix else settings.layers,
            pooling=None if design.reads_pieces or design.own_head else design.pooling,
            layout=None if design.head == "cosine" else design.layout,
            balanced=fitted.balanced,
            training=fitted.training,
            fit=fitted.answers,
            cost=cost,
            build=fitted.build,
        )

    def trial(self) -> Trial:
        points = [fit.trial() for fit in self._folds[:TRIAL_FOLDS]]
        dev, dev_loss = np.mean([(each.dev, each.dev_loss) for each in points], axis=0)
        return Trial(
            encoder=self.name,
            strategy=self.learner.settings.strategy,
            step=points[0].step,
            steps=self._folds[0].length.task,
            dev=round(dev, 2),
            dev_loss=round(dev_loss, 4),
        )

    def give_up(self) -> None:
        """Free what its trial left for carrying on."""
        self.learner.inputs.forget()
        for fit in self._folds:
            Checkpoints(fit.bench).clear()

    def fitted(self) -> Fitted:
        learner, problem = self.learner, self.learner.problem
        summaries, scored = zip(*(fit.run() for fit in self._folds), strict=True)
        dev, tests = [each[0] for each in scored], scored[0][1:]
        if problem.tests and not tests:
            tests = self._whole.run()[1]
        settled = settle(problem, problem.dev, dev)
        rule = with_temperature(settled.rule, problem.dev, dev[0])
        answers = rule.answers(dev)
        collapsed = any(
            has_collapsed(problem.gold.take(fold.held), rule.values([part]))
            for fold, part in zip(problem.splits.folds, dev, strict=True)
        )
        return Fitted(
            answers=Answered(
                dev=answers,
                tests=[rule.answers([each]) for each in tests],
                rivals=np.array([] if problem.tests else settled.rivals),
                test_loss=rule.loss(tests[0], problem.tests["test"]) if problem.by_loss else 0,
            ),
            design=learner.design,
            decision=rule.under(summaries[0].table),
            balanced=rule.balanced,
            training=self._training(list(summaries), collapsed),
            build=lambda _: self._build(rule),
        )

    def complete(self) -> None:
        """Train the model to hand over, which one process would otherwise do when it builds it."""
        self._whole.run()

    def keep_logs(self, run: Path) -> None:
        for fit in {*self._folds, self._whole}:
            for part in ("", LANGUAGE_STAGE):
                keep_log(fit.bench / part, run / self._log(fit) / part)

    def _log(self, fit: Fit) -> str:
        return f"{LOGS}/{fit.bench.name}"

    def _fit(self, fold: str, examples: Array, dev: Array | None, tests: list[Array]) -> Fit:
        learner, options = self.learner, self.options
        length = learner.length(examples, self.steps)
        name = f"{learner.settings.strategy} seed {options.seed} {fold.partition(' of')[0]}"
        bench = self.workshop.bench(
            re.sub(" +", "-", name.strip()), *self.identity, *options.identity, length
        )
        on_all = "" if dev is not None else "on every fold"
        return Fit(
            learner=learner,
            bench=bench,
            title=", ".join(filter(None, [self.title, fold or on_all])),
            options=options,
            length=length,
            examples=examples,
            dev=dev,
            tests=tests,
            whole=not fold,
        )

    def _build(self, rule: Rule) -> Built:
        model, table = self._whole.model()
        self.learner.calibrate(model, rule)
        built = Built(model.cpu(), rule.under(table))
        if self._whole.dev is None:
            self._check_unscored(built)
        return built

    def _check_unscored(self, built: Built) -> None:
        """The folds' scores speak for the fit on all of them only if that one learned too."""
        problem = self.learner.problem
        examples = problem.splits.train[:: math.ceil(len(problem.splits.train) / CHECKED)]
        logits = built.model.logits([problem.corpus.inputs[index] for index in examples])
        if has_collapsed(problem.gold.take(examples), built.decision.values(logits)):
            self.warn(
                f"{self.title} collapsed in the fit on every fold: the saved model gives one "
                "answer to its own training examples. "
                + (LONGER_BUDGET if self.shortened else "Try another --seed, or a lower --rate.")
            )

    def _training(self, summaries: list[Summary], collapsed: bool) -> Training:
        histories = [summary.history for summary in summaries]
        modelling = self._modelling([summary.modelled for summary in summaries])
        earlier = modelling.seconds if modelling else 0.0
        curve = _mean_curve(histories, earlier)
        settings, fit = self.learner.settings, self._folds[0]
        if self.steps:
            in_epoch = self.learner.steps_in_epoch(fit.examples)
            lm_epochs = settings.lm_epochs and fit.length.language / in_epoch
            taken = {"epochs": fit.length.task / in_epoch, "lm_epochs": lm_epochs}
            settings = settings.model_copy(update=taken)
        return Training(
            settings=settings,
            head=self.learner.design.head,
            seed=self.options.seed,
            precision=str(self.options.precision).removeprefix("torch."),
            steps=fit.length.task,
            chosen_step=(histories[0].best or curve[-1]).step,
            fits=len(histories),
            seconds=round(earlier + _mean_seconds(histories), 1),
            trained_parameters=summaries[0].trained_parameters,
            curve=curve,
            mix=np.mean([summary.mix for summary in summaries], axis=0).round(4).tolist(),
            collapsed=collapsed,
            shortened=self.shortened,
            logs=[self._log(each) for each in self._folds],
            modelling=modelling,
        )

    def _modelling(self, folds: list[Modelled]) -> Modelling | None:
        if (syllabus := self.learner.syllabus) is None:
            return None
        histories = [each.history for each in folds]
        before = [each.before for each in folds if each.before is not None]
        return Modelling(
            objective=syllabus.entry.name,
            new_head=syllabus.new_head,
            steps=histories[0].step,
            seconds=round(_mean_seconds(histories), 2),
            before=round(float(np.mean(before)), 4) if before else None,
            curve=_mean_curve(histories),
        )


def _mean_seconds(histories: Sequence[History]) -> float:
    return float(np.mean([history.seconds for history in histories]))


def _mean_curve(histories: Sequence[History], earlier_seconds: float = 0.0) -> list[CurvePoint]:
    curve = []
    for points in zip(*(history.curve for history in histories), strict=False):
        means = {
            name: float(np.mean([getattr(point, name) for point in points]))
            for name in ("seconds", "loss", "dev", "dev_loss")
        }
        means["seconds"] += earlier_seconds
        rounded = {name: round(mean, 4) for name, mean in means.items()}
        curve.append(CurvePoint.model_validate({"step": points[0].step, **rounded}))
    return curve
