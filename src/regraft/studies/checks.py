"""What is looked at before any run: each arm's settings, and whether it pretrains on a test."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from regraft.core.errors import InputError, require_choice, require_whole_number, suggestion
from regraft.core.types import PROBES
from regraft.data.naming import name_and_source
from regraft.jobs.arguments import parse_layers, several
from regraft.jobs.pretrain import pretrain
from regraft.jobs.probe import probe
from regraft.jobs.tune import tune
from regraft.studies.calls import TASKS
from regraft.studies.courses import LABELS, Course
from regraft.studies.design import Arm
from regraft.studies.exams import Exam
from regraft.text.batches import POOLINGS
from regraft.tuning.plan import OFFERED

_DECIDED_BY_THE_STUDY = {
    *("out", "seed", "seeds", "quiet", "device", "allow_pickle", "from_", "budget", "settings"),
    *("corpora", "limit", "submit", "encoder", "like", "refit", "pick", "examples", "tolerance"),
    *("reading", "dry_run"),
}
_CHOICES: dict[str, Sequence[str]] = {
    "strategy": OFFERED,
    "probe": PROBES,
    "pooling": POOLINGS,
    "pairing": ("joined", "apart"),
}


def _keywords(job: Callable[..., object]) -> set[str]:
    return set(inspect.signature(job).parameters) - _DECIDED_BY_THE_STUDY


def check_settings(arm: Arm, tasks: Collection[str]) -> None:
    """A misspelt setting stops the study before it starts."""
    judge = _keywords(probe if arm.job == "probe" else tune) - {"data", "dev", "test"}
    sections = {arm.job: (arm.judging, {*judge, TASKS})}
    if arm.setup.pretrain is not None:
        from regraft.recipes.recipe import Recipe

        known = {*_keywords(pretrain), *Recipe.model_fields, LABELS} - {"objectives"}
        sections["pretrain"] = arm.setup.pretrain, known  # type: ignore[index]
        require_whole_number("pretrain.steps", arm.setup.pretrain.get("steps", 1), 1)
    for section, (given, known) in sections.items():
        if unknown := given.keys() - known:
            key = min(unknown)
            if {key, f"{key}_"} & _DECIDED_BY_THE_STUDY:
                raise InputError(f"{section}.{key} is the study's to decide. Remove it.")
            raise InputError(f"{section} has no setting {key!r}.{suggestion(key, known)}")
    _check_judging(arm, tasks)


def _check_judging(arm: Arm, tasks: Collection[str]) -> None:
    """The job would say so too, but only after the pretraining, and never in a dry run."""
    given = arm.judging
    for name in several(given.get(TASKS)):
        if name not in tasks:
            raise InputError(
                f"{arm.job}.tasks: there is no task {name!r}.{suggestion(name, tasks)}"
            )
    for key, known in _CHOICES.items():
        for value in several(given.get(key)):
            require_choice(f"{arm.job}.{key}", str(value), known)
    for key in ("strategy", "probe"):
        if key in given and len(several(given[key])) != 1:
            raise InputError(f"an arm has one {key}. Make several the levels of a factor.")
    if arm.job == "probe":
        parse_layers(given.get("layers"))


def leaks(courses: Mapping[Arm, Course], exams: Sequence[Exam]) -> list[str]:
    """Goes by where the files are. It does not find a copy."""
    found = defaultdict(list)
    for arm, course in courses.items():
        paths = [Path(str(name_and_source(each)[1])).resolve() for each in course.sources]
        for exam in () if arm.setup.untrained else exams:
            if source := _tested_within(exam, paths):
                found[source, exam.name].append(arm.name)
    return [
        f"{task} is tested on examples from {source}, which is pretrained on by "
        f"{'; '.join(arms)}. That may raise the score. Put the test examples in a file of their "
        "own, and give it as --test."
        for (source, task), arms in found.items()
    ]


def _tested_within(exam: Exam, paths: Sequence[Path]) -> str | None:
    """`pretrain` holds out a folder's test file, but not a part of its training file."""
    for examples in exam.task.tests.values():
        place = Path(examples.source).resolve()
        carved = examples.source == exam.task.train.source
        if any(place == path or (carved and place.is_relative_to(path)) for path in paths):
            return examples.source
    return None
