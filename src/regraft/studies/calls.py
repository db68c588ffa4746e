"""The calls of `pretrain`, `probe` and `tune`, which are all the training that a study does."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from regraft.core.runs import Pretraining, Run, open_labelled_run, open_run
from regraft.core.types import POINTING_KINDS
from regraft.jobs.arguments import parse_layers, several
from regraft.jobs.pretrain import pretrain
from regraft.jobs.probe import probe
from regraft.jobs.tune import tune
from regraft.probing.plan import MIX
from regraft.studies.design import Arm
from regraft.studies.exams import Exam
from regraft.studies.study_file import Table

TASKS = "tasks"
"""The key of [probe] or [tune] that keeps it to some of the study's tasks."""
_FOR_ANY_TREE = ("pooling", "prefix", "window")


def sits(arm: Arm, exam: Exam) -> bool:
    chosen = several(arm.judging.get(TASKS))
    return exam.only in (None, arm.job) and (not chosen or exam.name in chosen)


@dataclass(frozen=True)
class Judging:
    job: str
    arguments: Table
    method: str | None
    """That of the rows which speak for the arm. With None, any but the baselines."""

    @classmethod
    def of(cls, arm: Arm, exam: Exam, budget: float | None) -> "Judging":
        """A setting that this task has no use for is left out."""
        task, given = exam.task, {key: arm.judging[key] for key in arm.judging if key != TASKS}
        if given.get("pairing") not in task.layouts:
            given.pop("pairing", None)
        if task.kind not in ("tags", "spans"):
            given.pop("crf", None)
        if arm.job == "tune":
            (strategy,) = several(given.pop("strategy", "full"))
            shared = {"budget": budget} if budget else {}
            return cls("tune", {"strategy": strategy, **given, **shared}, strategy)
        if task.kind == "tree":  # Its linear probe is trained, and so is `tune`'s to make.
            kept = {key: given[key] for key in _FOR_ANY_TREE if key in given}
            return cls("tune", {"strategy": [], **kept}, None)
        return cls("probe", {"sample": 0, **given}, None)

    @property
    def random(self) -> bool:
        """A linear probe is solved, and comes out the same under any seed."""
        given = self.arguments
        trained = several(given.get("probe")) not in ([], ["linear"])
        mixed = self.job == "probe" and MIX in parse_layers(given.get("layers"))
        return (
            self.job == "tune" or trained or mixed or bool(given["sample"] or given.get("project"))
        )


@dataclass(frozen=True)
class Caller:
    """A run whose folder is there is finished, since one appears whole."""

    device: str | None
    allow_pickle: bool
    quiet: bool

    def pretrained(self, arguments: Table, seed: int, out: Path) -> Pretraining:
        if out.is_dir():
            return cast(Pretraining, open_run(out))
        own = inspect.signature(pretrain).parameters
        given = {name: value for name, value in arguments.items() if name in own}
        settings = {name: value for name, value in arguments.items() if name not in own}
        job: Callable[..., Any] = pretrain
        return cast(Pretraining, job(**given, settings=settings, seed=seed, out=out, **vars(self)))

    def judged(self, judging: Judging, exam: Exam, encoder: str, seed: int, out: Path) -> Run:
        if out.is_dir():
            return open_labelled_run(out)
        job: Callable[..., Run] = probe if judging.job == "probe" else tune
        as_text = exam.task.kind in POINTING_KINDS  # Its answers are graded by their words.
        given = {"encoder": encoder, "examples": as_text, "seed": seed, "out": out}
        return job(exam.as_suite(), **judging.arguments, **given, **vars(self))
