"""A pupil's tasks as stages of the one training loop."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from regraft.core.types import Array
from regraft.encoders.devices import batch_tokens, multiplying_in
from regraft.multitasking import turns
from regraft.multitasking.plan import FIRST_SHARE, TEMPERATURE, Plan
from regraft.multitasking.pupil import Pupil
from regraft.tasks.questions.task import Questions, QuestionTask
from regraft.training.loop import History, Measured, Options, Validation, seconds_per_step, train
from regraft.training.schedules import Schedule
from regraft.training.stages import Stage, Turns, alone
from regraft.training.stepping import positions_at_once

FEWEST_ROUNDS = 200  # In a run of the usual length.
_BATCH_SIZES = (2, 256)
_MOST_BATCH_TOKENS = 9000  # The paper's.


class Course:
    def __init__(
        self, pupil: Pupil, tasks: Sequence[QuestionTask], plan: Plan, options: Options
    ) -> None:
        """Each of the `tasks` has training data."""
        self.pupil, self.tasks, self._plan = pupil, tasks, plan
        lessons = [pupil.lesson(task) for task in tasks]
        self.warnings = {
            task.name: each.warnings for task, each in zip(tasks, lessons, strict=True)
        }
        self._mixture = [each.objective for each in lessons]
        self._repeats, self.rate = plan.repeats(tasks), plan.rate or pupil.rate
        self._device = device = next(pupil.model.parameters()).device
        tokens = min(batch_tokens(device), _MOST_BATCH_TOKENS)
        self.batch_sizes = [_batch_size(each.shapes, plan, tokens) for each in self._mixture]
        self._options = replace(
            options, positions=positions_at_once(device.type) * pupil.batch_scale
        )

    @property
    def usual_steps(self) -> int:
        """So many that all the examples could be seen `epochs` times."""
        plan, sizes = self._plan, [len(each.shapes) for each in self._mixture]
        in_epoch = np.ceil(np.divide(sizes, self.batch_sizes)).sum()
        rounds = 1 if plan.epochs else FEWEST_ROUNDS
        wanted = math.ceil((plan.epochs or self.pupil.epochs) * in_epoch)
        return plan.steps or max(wanted, rounds * sum(self._repeats))

    @property
    def shares(self) -> Array:
        """Each task's share of the steps, outside a first phase."""
        if self._plan.order != "random":
            return np.asarray(np.divide(self._repeats, sum(self._repeats)))
        sizes = [len(each.shapes) for each in self._mixture]
        return turns.shares_by_size(sizes, self._repeats, self._plan.temperature or TEMPERATURE)

    def first_steps(self, steps: int) -> int:
        """They leave a whole round of all the tasks, and so may be none."""
        wanted = round((self._plan.first_share or FIRST_SHARE) * steps)
        return max(0, min(wanted, steps - sum(self._repeats))) if self._plan.phased else 0

    def order(self, steps: int, first: Sequence[bool]) -> Array:
        if self._plan.order == "random":
            return turns.drawn(self.shares, steps, self._options.seed)
        if self._plan.phased:
            return turns.phased(self._repeats, first, self.first_steps(steps), steps)
        return turns.round_robin(self._repeats, steps)

    def seconds_per_step(self) -> list[float]:
        """Of each task."""
        stage, count = self._stages(np.zeros(1, int))[-1], len(self.tasks)
        return [
            seconds_per_step(self.pupil.model, alone(stage, place), self._options, count)
            for place in range(count)
        ]

    def train(self, order: Array, validation: Validation, folder: Path, title: str) -> History:
        stages = self._stages(order)
        return train(self.pupil.model, stages, folder, self._options, validation, title)

    def steps_between(self, steps: int, evaluations: int) -> int:
        return max(sum(self._repeats), math.ceil(steps / evaluations))

    def measure(self, watched: Mapping[str, Questions]) -> Measured:
        """The weights that are kept have the highest sum of the targets' scores on `watched`."""
        with multiplying_in(self._options.precision, self._device):
            sat = {task.name: self.pupil.sit(task, watched[task.name]) for task in self.tasks}
        targets = [sat[task.name] for task in self.tasks if not task.auxiliary]
        return Measured(
            sum(each.tally.score for each in targets),
            sum(each.loss for each in targets),
            terms={name: each.loss for name, each in sat.items()},
            scores={name: each.tally.score for name, each in sat.items()},
        )

    def _stages(self, order: Array) -> list[Stage]:
        plan, steps, first = self._plan, len(order), self.first_steps(len(order))
        stage = partial(
            Stage,
            mixture=self._mixture,
            batch_size=max(self.batch_sizes),
            turns=Turns(order, self.batch_sizes),
            rates=self.pupil.rates(self.rate),
            betas=self.pupil.betas,
        )
        stages = [
            stage(name="first tasks", steps=first, schedule=Schedule(plan.schedule, steps)),
            stage(
                name="all tasks",
                steps=steps - first,
                schedule=Schedule(plan.schedule, steps, first),
                patience=plan.patience or None,
            ),
        ]
        return [each for each in stages if each.steps]


def _batch_size(shapes: Array, plan: Plan, tokens: int) -> int:
    """Whatever the task, a step takes about as long."""
    fitting = (plan.batch_tokens or tokens) / shapes.prod(1).mean()
    size = max(1, fitting) if plan.batch_tokens else np.clip(fitting, *_BATCH_SIZES)
    return min(plan.batch_size or round(size), len(shapes))
