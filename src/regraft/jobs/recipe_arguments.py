"""The arguments that `pretrain` and `search` share: changes to a recipe, and running text."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from regraft.corpus.files import sources_in
from regraft.corpus.opening import TextData


def overrides_in(given: Mapping[str, Any], fields: Iterable[str]) -> dict[str, Any]:
    """What `--set` changes, and over that the `fields` which have flags of their own."""
    settings = {name.replace("-", "_"): value for name, value in (given["settings"] or {}).items()}
    return settings | {name: given[name] for name in fields if given[name] is not None}


def as_typed(given: Mapping[str, Any]) -> dict[str, object]:
    """The settings and the texts of a call, as its command line has them."""
    return {
        "settings": [_assignment(*each) for each in (given["settings"] or {}).items()],
        **{name: _as_paths(given[name]) for name in ("data", "dev", "test")},
    }


def _assignment(name: str, value: object) -> str:
    """As `--set` reads it."""
    if isinstance(value, Mapping):
        value = json.dumps(dict(value), separators=(", ", " = "), ensure_ascii=False, default=str)
    return f"{name}={value}"


def _as_paths(data: TextData | None) -> object:
    """Texts in memory stand as DATA, so that none is written to the run folder."""
    return [each if isinstance(each, str | PathLike) else "DATA" for each in sources_in(data)]
