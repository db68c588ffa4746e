"""A whole distillation: the lessons, the general stage, and a row for each model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from regraft.core import progress
from regraft.core.errors import InputError, about
from regraft.core.results import GeneralStage
from regraft.core.runs import LOGS
from regraft.core.types import Input
from regraft.distilling.budget import steps_within
from regraft.distilling.entrants import ALONE, CUT, DISTILLED, Entrant, Entrants, cut_short
from regraft.distilling.general import General, guesser, language_model
from regraft.distilling.lessons import Lessons
from regraft.distilling.plan import DISTILBERT, OUTPUTS, TINYBERT, Plan
from regraft.distilling.rows import UNPRICED, teacher_row, untrained_row
from regraft.distilling.students import POSITIONS, Student
from regraft.distilling.swaps import suggestions, with_swaps
from regraft.distilling.teachers import Teacher, Vectors
from regraft.encoders.loading import load_encoder
from regraft.encoders.sources import locate
from regraft.models.language import LanguageModel
from regraft.probing.comparison import Comparison
from regraft.probing.lineup import Lineup
from regraft.training.log import keep_log
from regraft.training.loop import Options
from regraft.tuning.arms import LONGER_BUDGET, Arm
from regraft.tuning.budget import shortfall
from regraft.tuning.workshop import Workshop

STUDENT = 1  # Its row, after the teacher's.
_TITLES = {DISTILLED: "distilled", ALONE: "no teacher", CUT: "cut short"}


@dataclass(kw_only=True)
class School:
    teacher: Teacher
    student: Student
    lineup: Lineup
    unlabelled: Sequence[Input]
    labelled: bool
    """If not, the task's answers are the teacher's."""
    predictions: Path | None
    """The teacher's own, if they are of these very splits."""
    plan: Plan
    options: Options
    workshop: Workshop
    general: GeneralStage | None = None
    _arms: list[Arm] = field(default_factory=list)
    _benches: list[Path] = field(default_factory=list)

    @property
    def comparison(self) -> Comparison:
        return self.lineup.comparisons[0]

    @property
    def vectors(self) -> bool:
        return isinstance(self.teacher, Vectors)

    @property
    def has_task_stage(self) -> bool:
        """The cosines of a bare language model are not worth a stage of their own."""
        bare = self.vectors and not (self.labelled or self.teacher.source.sentences)
        return not bare or self.plan.method == OUTPUTS

    @property
    def label_weight(self) -> float:
        return self.plan.labels_share if self.labelled and not self.vectors else 0.0

    @property
    def softens(self) -> bool:
        """Whether any loss has a temperature."""
        if self.vectors:
            return bool(self._guesser and self._texts)
        return self.comparison.problem.task.kind != "number"

    def run(self) -> None:
        problem, clock, plan = self.comparison.problem, self.lineup.clock, self.plan
        self._check()
        with clock("teacher"):
            self.comparison.candidates.append(teacher_row(self.teacher, problem, self.predictions))
            progress.say(f"{self.teacher.name}: dev {self.comparison.dev_tally(0).score:.1f}")
            entrants = Entrants(
                teacher=self.teacher,
                problem=problem,
                lessons=self.lessons,
                plan=plan,
                loading=self.lineup.loading,
                label_weight=self.label_weight,
            )
        rivals = self._rivals() if plan.compare else {}
        twins = len(rivals) == 2 and not self.vectors and rivals[ALONE].equals(rivals[CUT])
        if twins:
            del rivals[CUT]  # The very same training need not be done twice.
        self_taught = ALONE in rivals and self._can_teach_itself()
        trainings = sum([bool(self._texts), self.has_task_stage, self_taught])
        trainings += len(rivals) if self._trains_rivals else 0
        share = plan.budget and plan.budget / trainings
        student = self.student
        if self._texts:
            with clock("train"):
                general = self._general_stage()
                steps = general.steps(share)
                student, self.general = general.run(steps)
                self._benches.append(general.bench(steps))
                if self_taught:
                    rivals[ALONE], _ = replace(general, taught=False).run(steps)
        with clock("teacher"):
            taught = self.has_task_stage
            first = entrants.taught(student) if taught else entrants.untaught(DISTILLED, student)
        with clock("train"):
            self._enter(first, share, trained=taught)
            for method, rival in rivals.items():
                self._enter(entrants.untaught(method, rival), share, trained=self._trains_rivals)
            if twins:
                row = self.comparison.candidates[-1]
                self.comparison.candidates.append(replace(row, name=self.teacher.name, method=CUT))

    def keep_logs(self, run: Path) -> None:
        for arm in self._arms:
            arm.keep_logs(run)
        for bench in self._benches:
            keep_log(bench, run / LOGS / bench.name)

    @cached_property
    def lessons(self) -> Lessons:
        problem, plan = self.comparison.problem, self.plan
        swapping = plan.copies if self.labelled or plan.augment else 0
        if not (swapping and self.has_task_stage):
            return Lessons.of(problem.corpus, self.unlabelled, [], np.zeros(0, int))
        with about(plan.swaps or self.teacher.name):
            source = locate(plan.swaps, allow_pickle=plan.allow_pickle) if plan.swaps else None
            encoder = load_encoder(source, self.lineup.loading) if source else self.teacher.encoder
            suggest = suggestions(encoder, source)
        train, free = problem.splits.train, list(self.unlabelled)
        swapped = partial(
            with_swaps, suggest=suggest, by_word=problem.task.word_level, seed=self.options.seed
        )
        copies = swapped([problem.corpus.inputs[index] for index in train], swapping)
        if not self.labelled:  # Such a task holds only a part of the text.
            free += swapped(free, swapping)
        return Lessons.of(problem.corpus, free, copies, np.repeat(train, swapping))

    @cached_property
    def _guesser(self) -> LanguageModel | None:
        return guesser(self.teacher) if self.plan.method == DISTILBERT and self.vectors else None

    @cached_property
    def _texts(self) -> list[Input]:
        """Those of the general stage, which all folds share. With none, there is no such stage."""
        plan, problem = self.plan, self.comparison.problem
        if plan.general_steps == 0 or not (plan.method == TINYBERT or self._guesser):
            return []
        texts = self.lessons.free
        if self.vectors:
            own = problem.splits.train if len(problem.splits.folds) == 1 else ()
            texts += [(text,) for index in own for text in problem.corpus.inputs[index]]
            if documents := problem.task.documents:
                texts += [(text,) for text in documents.texts]
        return list(dict.fromkeys(texts))

    @property
    def _trains_rivals(self) -> bool:
        return self.labelled or not self.vectors

    def _can_teach_itself(self) -> bool:
        """With no labels, the student without a teacher learns from the same text by itself."""
        if self._trains_rivals or not self._texts:
            return False
        return language_model(self.student.load(), self.student.source) is not None

    def _check(self) -> None:
        plan, teacher, warn = self.plan, self.teacher, self.comparison.warn
        if plan.label_weight and plan.label_weight != self.label_weight:
            raise InputError("--label-weight is for a teacher with a head, and labelled data.")
        if plan.temperature and not self.softens:
            raise InputError("--temperature softens probabilities, and this teacher gives none.")
        if not self.has_task_stage and plan.augment:
            raise InputError(f"--augment is for a task stage, and {teacher.name} has no task.")
        if not self.has_task_stage and plan.general_steps == 0:
            raise InputError(f"--general-steps 0 leaves nothing to learn from {teacher.name}.")
        if not self.has_task_stage and plan.method == DISTILBERT and not self._guesser:
            raise InputError(
                f"--method distilbert learns a teacher's guesses at hidden words, and "
                f"{teacher.name} has no head for those. Use --method tinybert or --method outputs."
            )
        if plan.general_steps and not self._texts:
            raise InputError(
                "--general-steps needs a general stage. That takes unlabelled text, and for "
                "--method distilbert a teacher that guesses hidden words."
            )
        if self.student.new and self.labelled and not self._texts:
            warn(
                "the student starts from random weights and has no general stage, so expect "
                "little. Add plain text with --unlabelled, or name a pretrained --student."
            )
        if self.student.sample.operations(POSITIONS) >= teacher.encoder.operations(POSITIONS):
            warn("the student is no cheaper to run than its teacher. --layers cuts it.")
        if self.comparison.problem.splits.scheme == "dev-only":
            warn(
                "with no test data, a student is scored on the dev data that stopped its "
                "training, which flatters it. Give --test for a fair score."
            )

    def _rivals(self) -> dict[str, Student]:
        """A head cannot be trained with neither labels nor a teacher."""
        alone = self.student if self.labelled or self.vectors else None
        found = {ALONE: alone, CUT: cut_short(self.teacher, self.student)}
        return {method: student for method, student in found.items() if student}

    def _general_stage(self) -> General:
        problem = self.comparison.problem
        held = [problem.corpus.inputs[index] for index in problem.splits.dev]
        return General(
            teacher=self.teacher,
            guesser=self._guesser,
            student=self.student,
            texts=self._texts,
            held=[(text,) for item in held for text in item] if self.vectors else held,
            layout="text" if self.vectors else problem.task.layouts[0],
            plan=self.plan,
            options=self.options,
            workshop=self.workshop,
        )

    def _enter(self, entrant: Entrant, seconds: float | None, *, trained: bool) -> None:
        title = f"{entrant.name}, {_TITLES[entrant.method]}"
        if trained:
            arm = Arm(
                learner=entrant.learner,
                name=entrant.name,
                title=title,
                identity=entrant.identity,
                options=self.options,
                steps=(steps := self._steps(entrant, title, seconds)),
                shortened=steps != self.plan.steps,
                workshop=self.workshop,
                warn=self.comparison.warn,
            )
            row = replace(arm.candidate(arm.fitted(), UNPRICED), method=entrant.method)
            arm.complete()
            self._arms.append(arm)
        else:
            row = untrained_row(entrant)
        self.comparison.candidates.append(row)
        progress.say(f"{title}: dev {self.comparison.dev_tally(-1).score:.1f}")
        if row.training and row.training.collapsed:
            self.comparison.warn(
                f"{title} collapsed: it gives one answer to every dev example. "
                + (LONGER_BUDGET if row.training.shortened else "Try another --rate or --steps.")
            )

    def _steps(self, entrant: Entrant, title: str, seconds: float | None) -> int | None:
        """Of each fit, if they were asked for or the budget ends it early."""
        if seconds is None:
            return self.plan.steps
        count = partial(steps_within, seconds, entrant.learner, self.options)
        fitting = self.workshop.once("budget", *entrant.identity, seconds, count=count)
        wanted = entrant.learner.length(self.comparison.problem.splits.train, self.plan.steps).task
        if fitting >= wanted:
            return self.plan.steps
        self.comparison.warn(f"{title}: {shortfall(entrant.learner, fitting, self.plan.steps)}")
        return fitting
