"""Every run of a study, each with its folder, before any is begun."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from regraft.core import progress
from regraft.core.errors import InputError, about
from regraft.encoders.sources import locate, without_variants
from regraft.studies.calls import Caller, Judging, sits
from regraft.studies.courses import Course, Courses
from regraft.studies.design import Arm, Design
from regraft.studies.exams import Exam
from regraft.studies.gauge import Gauge
from regraft.studies.inputs import Inputs
from regraft.studies.lengths import PILOT_STEPS, Pilot, evened
from regraft.studies.mishaps import Mishaps
from regraft.studies.store import Store, digest_of
from regraft.studies.study_file import Table


class PretrainCall(NamedTuple):
    arguments: Table
    folder: Path


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run of `probe` or `tune`."""

    exam: Exam
    """As every arm has it."""
    sat: Exam
    """With this trial's share of the training examples."""
    judging: Judging
    seed: int
    """The first, if the seed would change nothing."""
    random: bool
    folder: Path


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """One arm under one seed."""

    arm: Arm
    seed: int
    encoder: str
    pretraining: PretrainCall | None
    trials: Sequence[Trial]


class Schedule:
    def __init__(
        self, design: Design, exams: Sequence[Exam], inputs: Inputs, store: Store, caller: Caller
    ) -> None:
        self.design, self.exams, self.store, self.caller = design, exams, store, caller
        self._inputs, self.mishaps, self.gauge = inputs, Mishaps(), Gauge(caller)
        self.courses: dict[Arm, Course] = {}
        self.pilots: dict[str, Pilot] = {}
        """By a course's digest."""
        self._starts: dict[Arm, tuple[str, object]] = {}
        self._arms: list[Arm] = []

    def entrants(self, seeds: Sequence[int], budget: float | None, *, timed: bool) -> list[Entrant]:
        """Seed after seed. With `timed`, every course has a pilot, needed or not."""
        self._resolve()
        equal = self.design.equal
        if timed or (equal and budget) or equal in ("tokens", "operations", "time"):
            self._arms = [arm for arm in self._arms if self._piloted(arm, seeds[0])]
        if not self._arms:
            raise self.mishaps.fatal()
        lengths = self._lengths(budget, len(seeds))
        tunings = sum(sits(a, exam) for a in self._arms if a.job == "tune" for exam in self.exams)
        if budget and not (equal or tunings):
            raise InputError("a budget is for pretraining or tuning, and this study only probes.")
        share = round(budget / tunings / len(seeds), 3) if budget and not equal else None
        return [
            self._entrant(arm, seed, seeds[0], lengths.get(arm), share)
            for seed in seeds
            for arm in self._arms
        ]

    def _resolve(self) -> None:
        courses = Courses(self._inputs, self.store)
        for arm in self.design.arms:
            with self.mishaps.survived(arm):
                if arm.setup.encoder is not None:
                    self._starts[arm] = self._located(arm.setup.encoder)
                if arm.setup.pretrain is not None:
                    self.courses[arm] = courses.of(arm.setup, self._starts.get(arm))
                self._arms.append(arm)

    def _located(self, name: str) -> tuple[str, object]:
        variants, bare = without_variants(name)
        name = name.removesuffix(bare) + str(self._inputs.if_file(bare))
        with about(name):
            source = locate(name, allow_pickle=self.caller.allow_pickle)
        if not Path(without_variants(name)[1]).expanduser().exists():
            return name, [name, source.revision]
        return name, [sorted(variants), *map(self._inputs.digest, source.files())]

    def _piloted(self, arm: Arm, seed: int) -> bool:
        if (course := self.courses.get(arm)) is None:
            return True
        if course.digest not in self.pilots:
            folder = self.store.place("pilots", arm.name, course.digest)
            arguments = course.arguments | {"steps": PILOT_STEPS, "epochs": None}
            with self.mishaps.survived(arm):
                if not folder.is_dir():
                    progress.say(f"{arm.name}: timing {PILOT_STEPS} steps")
                run = replace(self.caller, quiet=True).pretrained(arguments, seed, folder)
                self.pilots[course.digest] = Pilot.of(run, self.gauge)
        return course.digest in self.pilots

    def _lengths(self, budget: float | None, seeds: int) -> dict[Arm, int | None]:
        """None leaves it to the course's epochs."""
        equal = self.design.equal
        stated = {
            arm: (arm.setup.pretrain or {}).get("steps")
            for arm in self._arms
            if arm in self.courses
        }
        if not (stated and self.pilots) or equal in (None, "epochs", "nothing"):
            return stated
        assert equal
        steps = evened(self.pilots, equal, next(iter(stated.values())), budget, seeds)
        return {arm: steps[self.courses[arm].digest] for arm in stated}

    def _entrant(
        self, arm: Arm, seed: int, first: int, steps: int | None, budget: float | None
    ) -> Entrant:
        pretraining = None
        identity: object
        if course := self.courses.get(arm):
            identity = made = digest_of(course.digest, steps, seed)
            folder = self.store.place("runs", f"{arm.name} seed {seed}", made)
            pretraining = PretrainCall(course.arguments | {"steps": steps}, folder)
            encoder = str(folder)
        else:
            encoder, identity = self._starts[arm]
        encoder = f"untrained:{encoder}" if arm.setup.untrained else encoder
        drawn = bool(course) or "untrained" in without_variants(encoder)[0]
        trials = []
        for exam in self.exams:
            if not sits(arm, exam):
                continue
            sat = exam.with_examples(arm.setup.examples, seed)
            judging = Judging.of(arm, exam, budget)
            random = drawn or sat is not exam or judging.random
            own = seed if random else first
            how = [judging.job, judging.arguments, arm.setup.untrained]
            digest = digest_of(identity, sat.identity(), how, own)
            place = self.store.place("runs", f"{arm.name} seed {own} {exam.name}", digest)
            trials.append(
                Trial(exam=exam, sat=sat, judging=judging, seed=own, random=random, folder=place)
            )
        return Entrant(arm=arm, seed=seed, encoder=encoder, pretraining=pretraining, trials=trials)
