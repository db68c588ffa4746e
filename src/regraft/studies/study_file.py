"""What the TOML file of a study may say."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from regraft.core.errors import InputError, suggestion
from regraft.core.studies import Equal
from regraft.core.types import StrPath
from regraft.data.streams import open_stream
from regraft.data.text import Text

BUILT_IN = Path(__file__).with_name("built_in")
SECTIONS = ("pretrain", "text", "probe", "tune")
LENGTHS = ("steps", "epochs")
Table = dict[str, Any]


class _Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


class Sampling(_Section):
    """What is done to the text before it is pretrained on."""

    words: PositiveInt | str | None = None
    """How many to keep, or an input that has as many. All by default."""
    times: float = Field(default=1.0, gt=0)
    context: bool = True
    """If not, sentences are dealt out at random, so that each has strangers around it."""


class Setup(_Section):
    """What the study says for every arm, or a level for its own."""

    encoder: str | None = None
    untrained: bool = False
    examples: PositiveInt | Literal["all"] = "all"
    pretrain: Table | None = None
    text: Sampling | None = None
    probe: Table | None = None
    tune: Table | None = None

    def stated(self) -> Table:
        return self.model_dump(include=set(Setup.model_fields), exclude_unset=True)


class Input(_Section):
    help: str = ""
    default: str | list[str] = []


class StudyFile(Setup):
    name: str | None = None
    question: str = ""
    published: str = ""
    """What others found, to be shown beside what is found here."""
    seeds: PositiveInt = 3
    equal: Equal | None = None
    budget: str | float | None = None
    limit: int = Field(default=0, ge=0)
    tolerance: float = Field(default=1.0, ge=0)
    crossed: bool = True
    subwords: bool = False
    folders: list[str] = []
    inputs: dict[str, Input] = {}
    factors: dict[str, Annotated[dict[str, Setup], Field(min_length=1)]] = {}
    tasks: list[Table] = []


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def find_study(study: StrPath) -> Path:
    if str(study) in built_in_studies():
        return BUILT_IN / f"{study}.toml"
    if not str(study).lower().endswith(".toml"):
        raise InputError(
            f"{str(study)!r} is neither a .toml file nor one of the built-in studies: "
            f"{', '.join(built_in_studies())}.{suggestion(str(study), built_in_studies())}"
        )
    if not (path := Path(study).expanduser()).is_file():
        raise InputError("there is no such file.", file=path)
    return path


def read_study(path: Path, changes: Mapping[str, Any]) -> StudyFile:
    """`changes` are by dotted key, and None removes one."""
    try:
        content = tomllib.loads(Text(open_stream(path)).read())
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}.", file=path) from error
    of_factors = [key for key in changes if key.partition(".")[0] == "factors"]
    for key in of_factors:
        _change(content, key, changes[key])
    if isinstance(factors := content.get("factors"), dict):
        content["factors"] = _spelled_out(factors)
    for key in (key for key in changes if key not in of_factors):
        if changes[key] is not None and (factor := _varying(content, key)):
            raise InputError(
                f"every level of the factor {factor} sets {key}, so no flag can. Keep some levels "
                "with --only, or change the file.",
                file=path,
            )
        for table in _holders(content, key.partition(".")[0]):
            _change(table, key, changes[key])
    try:
        return StudyFile.model_validate(content)
    except ValidationError as error:
        raise InputError(_first_mistake(error), file=path) from error


def _varying(content: Table, key: str) -> str | None:
    """The factor, if any, whose levels would all overrule a change or all be undone by it."""
    if key in SECTIONS:
        return None
    section, _, name = key.rpartition(".")
    names = set(LENGTHS) if name in LENGTHS else {name}
    factors = content.get("factors")
    for factor, levels in factors.items() if isinstance(factors, dict) else ():
        tables = [level.get(section) if section else level for level in _tables(levels)]
        if tables and all(isinstance(each, dict) and each.keys() & names for each in tables):
            return str(factor)
    return None


def _holders(content: Table, section: str) -> list[Table]:
    """A job that only some levels have is changed in those, and so not given to the others."""
    if section not in SECTIONS or section in content:
        return [content]
    levels = [level for factor in _tables(content.get("factors")) for level in _tables(factor)]
    return [level for level in levels if section in level] or [content]


def _tables(table: object) -> list[Table]:
    return [x for x in table.values() if isinstance(x, dict)] if isinstance(table, dict) else []


def _change(content: Table, key: str, value: Any) -> None:
    *sections, last = key.split(".")
    for name in sections:
        if value is None and name not in content:
            return
        content = content.setdefault(name, {})
        if not isinstance(content, dict):
            raise InputError(f"--set {key}: {name} is not a table, so set it as a whole.")
    if value is None:
        content.pop(last, None)
    else:
        content.pop({"steps": "epochs", "epochs": "steps"}.get(last, last), None)
        content[last] = value


def _spelled_out(factors: Table) -> Table:
    """`pretrain.width = [64, 128]` is a factor `width`, with a level for each value."""
    full: Table = {}
    for name, levels in factors.items():
        short = isinstance(levels, dict) and all(isinstance(x, list) for x in levels.values())
        if isinstance(levels, list):
            full[name] = _named([(value, {name: value}) for value in levels])
        elif name in SECTIONS and short:
            for key, values in levels.items():
                title = f"{name}.{key}" if key in factors or key in full else key
                full[title] = _named([(value, {name: {key: value}}) for value in values])
        else:
            full[name] = levels
    return full


def _named(levels: list[tuple[Any, Table]]) -> Table:
    named: Table = {}
    for value, level in levels:
        name = " + ".join(map(str, value)) if isinstance(value, list) else str(value)
        name = name.lower() if isinstance(value, bool) else name
        while name in named:
            name += " again"
        named[name] = level
    return named


def _first_mistake(error: ValidationError) -> str:
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = [str(part) for part in first["loc"]]
    while len(path) > 1 and ("[" in path[-1] or path[-1] in ("constrained-int", "str", "float")):
        path.pop()  # The members of a union.
    key = ".".join(path)
    if first["type"] != "extra_forbidden":
        return f"the key {key} cannot be {first['input']!r}: {first['msg'].lower()}."
    known = {*StudyFile.model_fields, *Sampling.model_fields, *Input.model_fields} - {path[-1]}
    way_out = f" A job's setting goes under its name, as in pretrain.{path[-1]} or tune.{path[-1]}."
    return f"the key {key} is unknown here.{suggestion(path[-1], known) or way_out}"
