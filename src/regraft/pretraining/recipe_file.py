"""A recipe as a TOML file, checked so that a mistake in it is laid at its door."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from regraft.core.errors import InputError, require_choice
from regraft.core.plugins import is_plugin
from regraft.encoders.architectures import ARCHITECTURES
from regraft.objectives.text.catalogue import OBJECTIVES
from regraft.recipes.classics import SYSTEMS
from regraft.recipes.recipe import recipe_of

USUAL_RECIPE = "roberta"


class RecipeFile(NamedTuple):
    recipe: str | None
    size: str | None
    fields: dict[str, Any]


def read_recipe(file: Path) -> RecipeFile:
    """The files that it names are looked for beside it first."""
    fields = _read_fields(file)
    recipe, size = (str(fields.pop(key)) if key in fields else None for key in ("recipe", "size"))
    try:
        require_choice("the recipe", recipe or USUAL_RECIPE, SYSTEMS)
        SYSTEMS[recipe or USUAL_RECIPE].at(size or "tiny")
        made = recipe_of(fields)
        if is_plugin(made.architecture):
            fields["architecture"] = _beside(file, made.architecture)
        else:
            require_choice("the architecture", made.architecture, ARCHITECTURES)
        if made.genome:
            fields["genome"] = _beside(file, made.genome)
        if made.objectives:
            weights = made.objectives.items()
            fields["objectives"] = {_objective(file, name): weight for name, weight in weights}
    except InputError as error:
        raise InputError(str(error), file=file) from None
    return RecipeFile(recipe, size, fields)


def _read_fields(path: Path) -> dict[str, Any]:
    """A recipe file: any fields, and the `recipe` and `size` that they start from."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file=path) from error
    except ValueError as error:
        raise InputError(f"is not valid TOML: {error}.", file=path) from error


def _objective(file: Path, name: str) -> str:
    if name in OBJECTIVES:
        return name
    found = _beside(file, name)
    if not (is_plugin(found) or Path(found).expanduser().exists()):
        require_choice("an objective, unless it is a file,", name, OBJECTIVES)
    return found


def _beside(file: Path, name: str) -> str:
    path = name[: name.lower().rindex(".py")] + ".py" if is_plugin(name) else name
    return str(file.parent / name) if (file.parent / path).exists() else name
