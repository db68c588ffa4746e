"""What `--objective` names: built-in objectives, a user's own, or labelled files, with weights."""

import inspect
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError, require_choice
from regraft.core.plugins import is_plugin, load_plugin
from regraft.core.types import StrPath
from regraft.models.language import SENTENCE
from regraft.objectives.text.base import TextObjective
from regraft.objectives.text.catalogue import OBJECTIVES, Entry
from regraft.tasks.loading import load_task
from regraft.tasks.suites import is_suite, load_suite
from regraft.tasks.task import Task

Wanted = StrPath | type[TextObjective]
Objectives = Wanted | Sequence[Wanted] | Mapping[Any, float]


def weights_of(objectives: Objectives) -> dict[Any, float]:
    """`masked:0.5` is that objective at half weight."""
    if isinstance(objectives, Mapping):
        weights = dict(objectives)
    else:
        several = isinstance(objectives, Sequence) and not isinstance(objectives, str)
        weights = {}
        for each, weight in map(_weighted, objectives if several else [objectives]):  # type: ignore[arg-type]
            if each in weights:
                raise InputError(f"--objective {name_of(each)} is given twice. Give it once.")
            weights[each] = weight
    for each, weight in weights.items():
        if not (isinstance(weight, int | float) and 0 < weight < math.inf):
            raise InputError(f"the weight of {each} is a number above 0, not {weight!r}.")
    return weights


def name_of(wanted: Wanted) -> str:
    return getattr(wanted, "name", wanted.__name__) if isinstance(wanted, type) else str(wanted)


def _weighted(wanted: Wanted) -> tuple[Wanted, float]:
    if isinstance(wanted, str) and ":" in wanted:
        name, _, weight = wanted.rpartition(":")
        with suppress(ValueError):
            return name, float(weight)
    return wanted, 1.0


def resolved(weights: Mapping[Any, float]) -> tuple[dict[Entry, float], list[tuple[Task, float]]]:
    entries, tasks = {}, []
    for wanted, weight in weights.items():
        if isinstance(wanted, type):
            entries[_own_entry(wanted)] = weight
        elif wanted in OBJECTIVES:
            entries[OBJECTIVES[wanted]] = weight
        elif is_plugin(str(wanted)):
            entries[_own_entry(load_plugin(str(wanted), TextObjective))] = weight  # type: ignore[type-abstract]
        elif not Path(wanted).expanduser().exists():
            require_choice("--objective, unless it is a file,", str(wanted), OBJECTIVES)
        else:
            found = load_suite(wanted).tasks if is_suite(wanted) else [load_task(wanted)]
            tasks += [(task, weight) for task in found]
    return entries, tasks


def _own_entry(objective: type[TextObjective]) -> Entry:
    name = getattr(objective, "name", None)
    if not issubclass(objective, TextObjective) or inspect.isabstract(objective):
        raise InputError(f"{objective.__name__} must be a regraft.TextObjective with a `mark`.")
    taken = {part.name for entry in OBJECTIVES.values() for part in entry.parts}
    taken |= {*OBJECTIVES, SENTENCE}
    if not isinstance(name, str) or not name or "." in name or name in taken:
        raise InputError(
            f"{objective.__name__} needs a `name` of its own, with no full stop in it."
        )
    return Entry(name, (objective.__doc__ or "").strip(), (objective,))
