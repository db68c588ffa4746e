"""The runs of a schedule, made or found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.runs import Pretraining
from regraft.studies.marking import Marked, mark
from regraft.studies.mishaps import why_of
from regraft.studies.schedule import Entrant, Schedule, Trial

T = TypeVar("T")


@dataclass
class Done:
    entrant: Entrant
    pretraining: Pretraining | None = None
    marks: dict[str, Marked] = field(default_factory=dict)
    """By task. One that failed is missing."""


def folders_of(entrants: Sequence[Entrant]) -> list[Path]:
    trained = (each.pretraining.folder for each in entrants if each.pretraining)
    return list(dict.fromkeys([*trained, *(t.folder for each in entrants for t in each.trials)]))


class Runner:
    def __init__(self, schedule: Schedule, entrants: Sequence[Entrant], seed: int) -> None:
        """`seed` decides the resamples."""
        self._schedule, self._entrants, self._seed = schedule, entrants, seed
        self._left = [folder for folder in folders_of(entrants) if not folder.is_dir()]
        self._begun = 0
        self._made: dict[Path, Any] = {}
        self._reasons: dict[Path, str] = {}

    def run(self) -> list[Done]:
        self._schedule.gauge.release()
        finished = len(folders_of(self._entrants)) - len(self._left)
        progress.say(f"Runs: {len(self._left):,} to do, {finished:,} finished already.")
        done = [each for each in map(self._run, self._entrants) if each.marks]
        if not done:
            raise self._schedule.mishaps.fatal()
        return done

    def _run(self, entrant: Entrant) -> Done:
        arm, seed, done = entrant.arm, entrant.seed, Done(entrant)
        if entrant.pretraining:
            arguments, folder = entrant.pretraining
            train = partial(self._schedule.caller.pretrained, arguments, seed, folder)
            with self._schedule.mishaps.survived(arm, seed=seed):
                done.pretraining = self._once(folder, entrant, "pretraining", train)
            if done.pretraining is None:
                return done
        for trial in entrant.trials:
            task, judge = trial.exam.name, partial(self._judge, entrant, trial)
            with self._schedule.mishaps.survived(arm, task, seed):
                done.marks[task] = self._once(trial.folder, entrant, task, judge)
        return done

    def _judge(self, entrant: Entrant, trial: Trial) -> Marked:
        caller, judging = self._schedule.caller, trial.judging
        run = caller.judged(judging, trial.sat, entrant.encoder, trial.seed, trial.folder)
        return mark(run, trial.exam, judging.method, self._seed)

    def _once(self, folder: Path, entrant: Entrant, what: str, make: Callable[[], T]) -> T:
        """However many arms and seeds share it, and whether it ends well or not."""
        if folder in self._reasons:
            raise InputError(self._reasons[folder])
        if folder not in self._made:
            if not folder.is_dir():
                self._begun += 1
                count = f"{self._begun} of {len(self._left)}"
                progress.say(f"\n[{count}] {entrant.arm.name}, seed {entrant.seed}: {what}")
            try:
                self._made[folder] = make()
            except Exception as error:
                self._reasons[folder] = why_of(error)
                raise
        return cast(T, self._made[folder])
