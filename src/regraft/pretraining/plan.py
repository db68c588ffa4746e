"""What a call of `pretrain` asks for, checked before any text is read or model loaded."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from regraft.core import progress
from regraft.core.digests import file_digest
from regraft.core.errors import InputError, require_choice
from regraft.core.types import StrPath
from regraft.core.wording import listed
from regraft.corpus.languages import SOURCE
from regraft.encoders.architectures import ARCHITECTURES, Architecture, find_architecture
from regraft.encoders.base import Context
from regraft.encoders.bodies.base import Body
from regraft.models.language import Upbringing
from regraft.objectives.text.catalogue import OBJECTIVES, Entry
from regraft.pretraining.recipe_file import USUAL_RECIPE, read_recipe
from regraft.pretraining.wanted import Objectives, name_of, resolved, weights_of
from regraft.recipes.classics import SYSTEMS
from regraft.recipes.recipe import BUILDING, Fields, Recipe, idle_fields, recipe_of
from regraft.tasks.splits import Corpus
from regraft.tasks.task import Task

_USUAL_FOR_PAIRS = {"alike": "contrastive", "class": "entailment", "number": "cosine"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str | None
    recipe: Recipe
    architecture: Architecture | None
    """None if a model is continued."""
    entries: dict[Entry, float] = field(default_factory=dict)
    tasks: list[tuple[Task, float]] = field(default_factory=list)
    chosen: bool
    """Whether the objectives are the user's own choice, and not a recipe's or a model's."""
    has_length: bool
    """Whether the user gave steps or epochs, which a budget then only shortens."""
    warnings: Sequence[str] = ()

    @property
    def title(self) -> str:
        return self.name or (self.architecture.name if self.architecture else "model")

    @property
    def wants_parallel(self) -> bool:
        """Whether it cannot do without."""
        needing = ["parallel" in entry.needs for entry in self.entries]
        return any(needing) and (self.chosen or all(needing))

    def needs(self, need: str) -> bool:
        return any(need in entry.needs for entry in self.entries)

    def direction(self, continued: Upbringing | None) -> tuple[str, ...]:
        """The languages of a translator that is continued, unless the user names others."""
        if continued and "translation" in continued.objectives.keys() & self.recipe.objectives:
            return () if SOURCE in continued.languages else continued.languages
        return ()

    def context(self) -> Context:
        """The first that the architecture offers and every objective suits."""
        assert self.architecture
        objections = []
        for context in self.architecture.contexts:
            found = [
                (each, each.objection(context, self.architecture.abilities))
                for each in self.entries
            ]
            if not (refused := [(entry, why) for entry, why in found if why]):
                return context
            objections.append(refused[0])
        entry, why = objections[0]
        suited = [each.name for each in ARCHITECTURES.values() if suits(entry, each)]
        raise InputError(
            f"{entry.name} does not suit the architecture {self.architecture.name}"
            f"{' beside the other objectives' if self.architecture.name in suited else ''}: it "
            f"{why}. It goes with --architecture {', '.join(suited)}."
        )

    def fitted_to(self, *, parallel: bool) -> "Plan":
        """Without parallel text, a recipe's objective for it is left out, if others stay."""
        kept = {
            each: weight for each, weight in self.entries.items() if "parallel" not in each.needs
        }
        if parallel or self.chosen or not kept or kept == self.entries:
            return self
        for entry in self.entries.keys() - kept:
            progress.say(f"The text is not parallel, so {entry.name} is left out.")
        return self.learning(kept)

    def fitted_to_pairs(self, kind: str) -> "Plan":
        """A model that is continued takes the loss that its pairs suit, unless one was named."""
        entries = dict(self.entries)
        for entry, weight in self.entries.items():
            if entry.on_pairs is None or kind in entry.on_pairs.kinds:
                continue
            usual = OBJECTIVES[_USUAL_FOR_PAIRS[kind]]
            needs = f"{entry.name} needs {entry.on_pairs.wants}"
            if self.chosen or self.architecture:
                raise InputError(f"{needs}. These suit --objective {usual.name}.")
            progress.say(f"As {needs}, {usual.name} takes its place.")
            del entries[entry]
            entries[usual] = weight
        return self if entries == self.entries else self.learning(entries)

    def learning(self, entries: dict[Entry, float]) -> "Plan":
        names = {entry.name: weight for entry, weight in entries.items()}
        return replace(self, entries=entries).changed(objectives=names)

    def changed(self, **fields: object) -> "Plan":
        return replace(self, recipe=self.recipe.model_copy(update=fields))

    @property
    def digests(self) -> list[str]:
        """Of the user's own classes and labelled data, so that a change to them starts afresh."""
        classes = [part for entry in self.entries for part in entry.parts]
        makers = [self.architecture.maker] if self.architecture and self.architecture.spells else []
        digests = [Corpus(task).digest.hex() for task, _ in self.tasks]
        for each in (*classes, *makers):
            with suppress(OSError, TypeError):
                if not each.__module__.startswith("regraft."):
                    file = inspect.getfile(each)  # type: ignore[arg-type]
                    digests.append(file_digest(Path(file)))
        return digests


def suits(entry: Entry, architecture: Architecture) -> bool:
    return not all(entry.objection(each, architecture.abilities) for each in architecture.contexts)


def make_plan(
    recipe: StrPath | None,
    *,
    continued: Upbringing | None,
    size: str | None,
    architecture: str | type[Body] | None,
    objective: Objectives | None,
    overrides: Fields,
) -> Plan:
    """`continued` is what the model of `--from` was trained with."""
    name, file, own = None if recipe is None else str(recipe), None, dict[str, Any]()
    if name and name.lower().endswith(".toml"):
        name, in_file, own = read_recipe(file := Path(name).expanduser())
        size = size or in_file
    elif name is None and continued is None and not (architecture and objective):
        raise InputError(
            "name a recipe, such as `regraft pretrain roberta`, or a model to continue, with "
            "--from. `regraft pretrain --list` shows the recipes."
        )
    if name is not None:
        require_choice("the recipe", name, SYSTEMS)
    if architecture is not None:
        overrides = {**overrides, "architecture": getattr(architecture, "__name__", architecture)}
    system, given = SYSTEMS[name or USUAL_RECIPE], {**own, **overrides}
    if continued:
        _refuse_building({"size": size, **given})
        # Only what is built in: a file that a stored model names is not run unasked.
        known = {key: weight for key, weight in continued.objectives.items() if key in OBJECTIVES}
        fields = system.fields if name else {**continued.settings, "objectives": known}
        usual = {key: fields[key] for key in fields.keys() - BUILDING}
    else:
        usual = dict(system.at(size or "tiny"))
    made = recipe_of(usual, own, overrides)
    weights = weights_of(made.objectives if objective is None else objective)
    entries, tasks = resolved(weights)
    named = {name_of(each): weight for each, weight in weights.items()}
    plan = Plan(
        name=file.stem if file else name,
        recipe=made.model_copy(update={"objectives": named}),
        architecture=None if continued else find_architecture(architecture or made.architecture),
        entries=entries,
        tasks=tasks,
        chosen=objective is not None or "objectives" in given,
        has_length=bool(given.get("steps") or given.get("epochs")),
    )
    if plan.architecture:
        _check_buildable(plan, plan.architecture)
    before = recipe_of(usual)
    changed = [key for key in given if getattr(made, key) != getattr(before, key)]
    if idle := idle_fields(plan.recipe, changed, OBJECTIVES):
        return replace(plan, warnings=[f"nothing in this run uses {listed(idle)}."])
    return plan


def _refuse_building(given: Fields) -> None:
    for name in ("size", *sorted(BUILDING)):
        if given.get(name) is not None:
            raise InputError(
                f"--from continues a model as it is, so its {name} cannot be set. Leave that out, "
                "or leave out --from to build a new one."
            )


def _check_buildable(plan: Plan, architecture: Architecture) -> None:
    if not (plan.entries or plan.tasks):
        raise InputError("there is nothing to learn. Give an --objective.")
    architecture.check(plan.recipe)
    plan.context()
    if plan.recipe.tokenizer == "spelled" and not architecture.spells:
        able = ", ".join(each.name for each in ARCHITECTURES.values() if each.spells)
        raise InputError(
            f"{architecture.name} looks its pieces up, so it cannot read spelled words. Give "
            f"--tokenizer words, or --architecture {able}."
        )
