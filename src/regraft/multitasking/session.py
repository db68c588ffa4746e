"""One multitask run: the joint model, and those that it is compared with."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from regraft.core import progress, world
from regraft.core.multitask import MULTITASK, Arm, Method
from regraft.core.records import Record, write_record
from regraft.core.runs import LOGS, MODEL, folder_names
from regraft.core.timing import Stopwatch
from regraft.core.types import Array
from regraft.encoders.devices import seeded
from regraft.multitasking import turns
from regraft.multitasking.allowance import Allowance, held_out, unhurried, within
from regraft.multitasking.course import Course
from regraft.multitasking.exams import Paper, examine, latency_ms
from regraft.multitasking.plan import Plan
from regraft.multitasking.pupil import Pupil
from regraft.multitasking.pupils import Intake
from regraft.parallel.splits import check_split
from regraft.tasks.questions.sampling import sample
from regraft.tasks.questions.seen import keep_seen
from regraft.tasks.questions.task import QuestionTask
from regraft.training.log import keep_log
from regraft.training.loop import Options, Validation
from regraft.tuning.workshop import Workshop, kept

Make = Callable[[Sequence[QuestionTask]], Pupil]


class Outcome(Record):
    arm: Arm
    parameters: int
    papers: dict[str, Paper]


@dataclass(frozen=True, kw_only=True)
class Running:
    options: Options
    budget: float | None
    """In seconds, from the start of `clock`."""
    compare: bool
    """Whether a continued model is set beside a fresh one."""
    clock: Stopwatch
    workshop: Workshop


class Session:
    def __init__(
        self, tasks: Sequence[QuestionTask], intake: Intake, plan: Plan, running: Running
    ) -> None:
        self.tasks, self.intake, self.plan, self.running = list(tasks), intake, plan, running
        self._compares = running.compare and intake.saved is not None
        self.outcomes: list[Outcome] = []
        """The joint model's is the last."""
        self._benches: dict[str, Path] = {}
        self.course = self._course(intake.pupil, self.tasks, plan)
        check_split(self.course.pupil.model, running.options.parallelism.tensor_parallel)
        for warning in (each for own in self.course.warnings.values() for each in own):
            progress.warn(warning)

    @property
    def trained(self) -> list[QuestionTask]:
        return [task for task in self.tasks if task.train]

    def train(self) -> None:
        """The joint model comes last, as it alone is needed after it has been scored."""
        allowance = self._allowance()
        self.tasks = [self._sampled(task, allowance.scored.get(task.name)) for task in self.tasks]
        self._allowed = allowance
        self._watched = {
            task.name: sample(task.dev, allowance.watched[task.name], self.running.options.seed)
            for task in self.tasks
            if task.dev
        }
        steps, course = allowance.steps, self.course
        progress.say(
            f"{_parameters(course.pupil):,} parameters learn in {steps:,} steps"
            + (f", under --order {self.plan.order}." if self.trained[1:] else ".")
        )
        hard = self._train_singles(steps) if self.plan.trains_singles else []
        self.first = self.plan.starters(self.trained, hard if self.plan.measure_difficulty else ())
        self.order = course.order(steps, self.first)
        if self._compares:
            fresh = partial(self._course, self.intake.fresh, self.trained, self.plan)
            sitting = self.tasks if course.pupil.writes else self.trained  # It lacks earlier heads.
            self._side_arm("fresh", "fresh", sitting, fresh, self.order)
        bench = self._bench("joint", self.order)
        self.outcomes.append(self._outcome("joint", course, self.tasks, self.order, bench))

    def save(self, folder: Path) -> None:
        """The model, what it has seen, and the logs."""
        self.course.pupil.save(folder / MODEL)
        diploma = self.intake.diploma(self.course.pupil, self.trained)
        write_record(folder / MODEL / MULTITASK, diploma)
        keep_seen(self.trained, folder)
        for name, bench in zip(folder_names([*self._benches]), self._benches.values(), strict=True):
            keep_log(bench, folder / LOGS / name)

    def _train_singles(self, steps: int) -> list[bool]:
        """Each for the turns that it has when all start together. Gives which are the hard ones."""
        plan = replace(
            self.plan,
            order="joint",
            temperature=None,
            first=(),
            first_share=None,
            measure_difficulty=False,
        )
        slowness = []
        for task, share in zip(self.trained, self.course.shares, strict=True):
            alone = [replace(task, auxiliary=False)]
            order = np.zeros(max(1, round(steps * share)), int)
            course = partial(self._course, self.intake.pupil, alone, plan)
            outcome = self._side_arm("single", f"single {task.name}", alone, course, order)
            slowness.append(turns.converged(outcome.arm.curve))
        return turns.slower_half(slowness)

    def _side_arm(
        self,
        method: Method,
        name: str,
        tasks: Sequence[QuestionTask],
        course: Callable[[], Course],
        order: Array,
    ) -> Outcome:
        bench = self._bench(name, order)
        outcome = kept(
            bench / "outcome.json",
            lambda: self._outcome(method, course(), tasks, order, bench).model_dump_json(),
        )
        self.outcomes.append(Outcome.model_validate_json(outcome))
        return self.outcomes[-1]

    def _outcome(
        self,
        method: Method,
        course: Course,
        tasks: Sequence[QuestionTask],
        order: Array,
        bench: Path,
    ) -> Outcome:
        titles = {"single": f"training on {tasks[0].name} alone", "fresh": "training from scratch"}
        validation = Validation(
            measure=partial(course.measure, self._watched),
            every=course.steps_between(len(order), self._allowed.evaluations),
            enough=self._allowed.is_spent,
        )
        with self.running.clock("train"):
            history = course.train(order, validation, bench, titles.get(method, "training"))
        with self.running.clock("evaluate"):
            papers = examine(course.pupil, tasks)
            for task in tasks:
                timed = {"latency_ms": world.on_first(partial(latency_ms, course.pupil, task))}
                papers[task.name] = papers[task.name].model_copy(update=timed)
        arm = Arm(
            method=method,
            tasks=[task.name for task in course.tasks],
            steps=len(order),
            chosen_step=(history.best or history.curve[-1]).step,
            seconds=round(history.seconds, 1),
            curve=history.curve,
            turns={
                task.name: [int((order[: point.step] == place).sum()) for point in history.curve]
                for place, task in enumerate(course.tasks)
            },
        )
        return Outcome(arm=arm, parameters=_parameters(course.pupil), papers=papers)

    def _course(self, make: Make, tasks: Sequence[QuestionTask], plan: Plan) -> Course:
        with (
            self.running.clock("load"),
            progress.step("making the model"),
            seeded(self.running.options.seed),
        ):
            trained = [task for task in tasks if task.train]
            return Course(make(tasks), trained, plan, self.running.options)

    def _allowance(self) -> Allowance:
        running, plan = self.running, self.plan
        if running.budget is None:
            return unhurried(self.course)
        budget = running.budget

        def measured() -> str:
            left = budget - running.clock.seconds()["total"]
            with progress.step("timing a few steps"):
                return within(
                    self.course,
                    self.tasks,
                    deadline=time.perf_counter() + left,
                    models=1 + plan.trains_singles + self._compares,
                    most_steps=self.course.usual_steps if plan.steps or plan.epochs else None,
                ).model_dump_json()

        path = running.workshop.bench("budget", *self._identity) / "allowance.json"
        return Allowance.model_validate_json(kept(path, measured))

    def _sampled(self, task: QuestionTask, most: int | None) -> QuestionTask:
        if most is None or all(len(each) <= most for each in held_out(task)):
            return task
        seed = self.running.options.seed
        note = f"within --budget, {task.name} is scored on about {most:,} examples of each split."
        progress.warn(note)
        return replace(
            task,
            dev=task.dev and sample(task.dev, most, seed),
            tests={name: sample(each, most, seed) for name, each in task.tests.items()},
            partial=tuple(dict.fromkeys((*task.partial, "sample"))),
            warnings=(*task.warnings, note),
        )

    def _bench(self, name: str, order: Array) -> Path:
        steps = hashlib.sha256(order.tobytes()).hexdigest()
        self._benches[name] = self.running.workshop.bench(
            *folder_names([name]), *self._identity, steps
        )
        return self._benches[name]

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        """The weights that it starts with stand for the model."""
        digest, pupil = hashlib.sha256(), self.course.pupil
        for task in self.tasks:
            rows = [each.rows for each in (task.train, *held_out(task)) if each]
            digest.update(ascii((task.name, task.metric, task.long, task.auxiliary, rows)).encode())
        for weight in pupil.model.state_dict().values():
            digest.update(weight.cpu().flatten().view(torch.uint8).numpy().data)
        intake, running = self.intake, self.running
        frozen = intake.source and intake.source.name
        settings = (intake.window, intake.loading.window, *running.options.identity, running.budget)
        return digest.hexdigest(), asdict(self.plan), frozen, *settings


def _parameters(pupil: Pupil) -> int:
    return sum(each.numel() for each in pupil.model.parameters())
