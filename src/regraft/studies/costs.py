"""What is left of a study, in runs and in time."""

import math
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from regraft.core import progress
from regraft.core.studies import ArmCost
from regraft.studies.design import Arm
from regraft.studies.gauge import characters_in
from regraft.studies.running import folders_of
from regraft.studies.schedule import Entrant, Schedule, Trial
from regraft.tuning.fits import FEWEST_EVALUATIONS
from regraft.tuning.plan import STRATEGIES, Asked, TuningPlan

_BACKWARD = 2  # Times the cost of a forward pass.


class Estimator:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._gauge = schedule, schedule.gauge
        self._counted: set[Path] = set()
        self._encoded: set[tuple[str, str]] = set()
        self._paces: dict[tuple[str, str], float] = {}

    def costs(self, entrants: Sequence[Entrant]) -> list[ArmCost]:
        costs = []
        for arm in dict.fromkeys(each.arm for each in entrants):
            with self._schedule.mishaps.survived(arm), progress.step(f"{arm.name}: timing"):
                costs.append(self._cost(arm, [each for each in entrants if each.arm is arm]))
        if not costs:
            raise self._schedule.mishaps.fatal()
        return costs

    def _cost(self, arm: Arm, entrants: Sequence[Entrant]) -> ArmCost:
        own = [folder for folder in folders_of(entrants) if folder not in self._counted]
        left = {folder for folder in own if not folder.is_dir()}
        self._counted |= set(own)
        course, first = self._schedule.courses.get(arm), entrants[0]
        pilot = self._schedule.pilots[course.digest] if course else None
        like = str(pilot.folder) if pilot else first.encoder
        steps, pretraining = 0, 0.0
        if pilot and first.pretraining:
            given = first.pretraining.arguments
            steps = given["steps"] or math.ceil(given["epochs"] * pilot.steps_in_epoch)
            count = sum(each.pretraining.folder in left for each in entrants if each.pretraining)
            pretraining = count * (steps * pilot.seconds + pilot.overhead)
        trials = {t.folder: (each, t) for each in entrants for t in each.trials if t.folder in left}
        learns = None if arm.setup.untrained else pilot
        return ArmCost(
            name=arm.name,
            parameters=self._gauge.parameters(like),
            steps=steps if learns else None,
            tokens=round(steps * learns.tokens) if learns else None,
            operations=steps * learns.operations if learns else None,
            runs=len(left),
            finished=len(own) - len(left),
            pretraining_seconds=round(pretraining, 1),
            judging_seconds=round(sum(self._judging(like, *each) for each in trials.values()), 1),
        )

    def _judging(self, like: str, entrant: Entrant, trial: Trial) -> float:
        task = trial.sat.task
        if (like, task.name) not in self._paces:
            self._paces[like, task.name] = self._gauge.seconds_per_character(like, trial.exam.task)
        train, dev = (characters_in(each.inputs) for each in (task.train, task.dev or task.train))
        tests = sum(characters_in(each.inputs) for each in task.tests.values())
        read = 0.0
        if task.kind == "tree" or (entrant.encoder, task.name) not in self._encoded:
            one_way = trial.judging.arguments.get("pairing") or trial.exam.pairing
            read = (train + dev + tests) * (1 if one_way else len(task.layouts))
            self._encoded.add((entrant.encoder, task.name))  # The next finds them in the cache.
        pace = self._paces[like, task.name]
        if trial.judging.method is None:
            return read * pace
        tuning = self._tuning(like, trial, train, dev, tests) * pace
        return read * pace + min(tuning, trial.judging.arguments.get("budget", math.inf))

    def _tuning(self, like: str, trial: Trial, train: int, dev: int, tests: int) -> float:
        """In characters read once."""
        given, task, name = trial.judging.arguments, trial.sat.task, str(trial.judging.method)
        if name not in STRATEGIES or STRATEGIES[name].moves == "head":
            return train + dev + tests
        width, depth = self._gauge.width_and_depth(like)
        plan = TuningPlan(
            strategies=[name],
            seeds=[0],
            layers=None,
            asked=Asked(**{x.name: given[x.name] for x in fields(Asked) if x.name in given}),
            steps=given.get("steps"),
            budget=None,
            precision="auto",
            tensorboard=False,
        )
        rows = len(task.train)
        settings = plan.settings(name, kind=task.kind, rows=rows, width=width, depth=depth)
        epochs = settings.epochs + (settings.lm_epochs or 0)
        if plan.steps:
            epochs = plan.steps / math.ceil(rows / settings.batch_size)
        moving = 1 - min(1, (settings.freeze or 0) / max(1, depth))
        return epochs * train * (1 + _BACKWARD * moving) + (FEWEST_EVALUATIONS + 1) * dev + tests
