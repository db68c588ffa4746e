"""An arm of the comparison: one strategy on one encoder under one seed, as a candidate."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regraft.core import progress
from regraft.core.results import CurvePoint, Training
from regraft.core.runs import LOGS
from regraft.core.types import Array
from regraft.models.model import Model
from regraft.probing.candidates import Built, Candidate, Cost, latencies
from regraft.probing.fitting import Answered
from regraft.probing.probers import Fitted
from regraft.runtime.head import Decision
from regraft.training.log import keep_log
from regraft.training.loop import Options
from regraft.tuning.deciding import Rule, has_collapsed, settle, with_temperature
from regraft.tuning.fits import Fit, Summary
from regraft.tuning.learner import Learner
from regraft.tuning.workshop import Workshop

CHECKED = 200


@dataclass(kw_only=True)
class Arm:
    learner: Learner
    name: str
    title: str
    identity: tuple[object, ...]
    """All that decides the training, but for the seed and the length."""
    options: Options
    steps: int | None
    """For each fit, in place of the settings' epochs."""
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

    def candidate(self, peer: Candidate | None) -> Candidate:
        """It is timed beside `peer`, so that a busy moment does not pass for a slow model."""
        fitted, settings = self.fitted(), self.learner.settings
        design = fitted.design
        return Candidate(
            name=self.name,
            method=settings.strategy,
            layer="mix" if design.mix else settings.layers,
            pooling=None if design.reads_pieces else design.pooling,
            layout=design.layout,
            balanced=fitted.balanced,
            training=fitted.training,
            fit=fitted.answers,
            cost=self._cost(fitted.decision, peer),
            build=fitted.build,
        )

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

    def keep_logs(self, run: Path) -> None:
        for fit in {*self._folds, self._whole}:
            keep_log(fit.bench, run / self._log(fit))

    def _log(self, fit: Fit) -> str:
        return f"{LOGS}/{fit.bench.name}"

    def _fit(self, fold: str, examples: Array, dev: Array | None, tests: list[Array]) -> Fit:
        learner, options = self.learner, self.options
        steps = self.steps or math.ceil(
            learner.settings.epochs * learner.steps_in_epoch(examples) - 1e-6
        )
        name = f"{learner.settings.strategy} seed {options.seed} {fold.partition(' of')[0]}"
        bench = self.workshop.bench(
            re.sub(" +", "-", name.strip()), *self.identity, options.seed, options.precision, steps
        )
        on_all = "" if dev is not None else "on every fold"
        return Fit(
            learner=learner,
            bench=bench,
            title=", ".join(filter(None, [self.title, fold or on_all])),
            options=options,
            steps=steps,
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
                "answer to its own training examples. Try another --seed, or a lower --rate."
            )

    def _cost(self, decision: Decision, peer: Candidate | None) -> Cost:
        """Training changes no cost, so a new model stands in for the trained one."""
        learner = self.learner
        with learner.session(self.options.seed) as session:
            model: Model = session.model
        windows, length = learner.inputs.shapes.mean(0)
        on_top = model.size()[0] - sum(each.numel() for each in model.encoder.parameters())
        rows = len(learner.problem.gold.values) / len(learner.inputs.shapes)
        rows = windows * length if model.design.head == "attentive" else rows
        operations = windows * model.encoder.operations(length) + rows * on_top
        built = Built(model.cpu(), decision)
        if peer is None:
            return Cost.of(model, operations, *latencies(learner.problem, [built]))
        ours, theirs = latencies(learner.problem, [built, peer.build(False)])
        return Cost.of(model, operations, round(ours * peer.cost.latency_ms / theirs, 3))

    def _training(self, summaries: list[Summary], collapsed: bool) -> Training:
        histories = [summary.history for summary in summaries]
        curve = [
            CurvePoint(
                step=points[0].step,
                **{
                    name: round(float(np.mean([getattr(point, name) for point in points])), 4)
                    for name in ("seconds", "loss", "dev", "dev_loss")
                },
            )
            for points in zip(*(history.curve for history in histories), strict=False)
        ]
        settings, fit = self.learner.settings, self._folds[0]
        if self.steps:
            epochs = fit.steps / self.learner.steps_in_epoch(fit.examples)
            settings = settings.model_copy(update={"epochs": epochs})
        return Training(
            settings=settings,
            head=self.learner.design.head,
            seed=self.options.seed,
            precision=str(self.options.precision).removeprefix("torch."),
            steps=fit.steps,
            chosen_step=(histories[0].best or curve[-1]).step,
            fits=len(histories),
            seconds=round(float(np.mean([history.seconds for history in histories])), 1),
            trained_parameters=summaries[0].trained_parameters,
            curve=curve,
            mix=np.mean([summary.mix for summary in summaries], axis=0).round(4).tolist(),
            collapsed=collapsed,
            logs=[self._log(each) for each in self._folds],
        )
