"""Arguments as people give them, and the command line that gives them again."""

import re
import shlex
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from regraft.core.errors import InputError
from regraft.probing.plan import LAST_LAYER, MIX, PAST_ANY_LAYER

_DURATION = r"(\d+(?:\.\d+)?) ?(h|min|m|s) ?"
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def several(values: object) -> list[Any]:
    """One value, several or none as a list, without repeats."""
    if values is None:
        return []
    if isinstance(values, str | PathLike) or not isinstance(values, Iterable):
        return [values]
    return list(dict.fromkeys(values))


def parse_layers(layers: str | int | Iterable[str | int] | None) -> list[int]:
    """`"0,4-6,last"` is layers 0, 4, 5, 6 and each encoder's top one."""
    numbers: list[int] = []
    for part in (part for each in several(layers) for part in str(each).split(",")):
        match = re.fullmatch(r"\s*(?:(last|-1)|all|(\d+)(?:\s*-\s*(\d+|last))?)\s*", part)
        if match is None:
            found = [MIX] if part.strip() == "mix" else []
        elif match[1]:
            found = [LAST_LAYER]
        else:
            end = (
                PAST_ANY_LAYER
                if match[3] == "last"
                else int(match[3] or match[2] or PAST_ANY_LAYER)
            )
            found = list(range(int(match[2] or 0), min(end, PAST_ANY_LAYER) + 1))
        if not found:
            raise InputError(
                f"--layers {part!r} is not understood. Give numbers from 0 (the embeddings), "
                "ranges, `last`, `all` or `mix`, as in 0,4-6,last."
            )
        numbers += found
    return numbers


def parse_duration(budget: str | float) -> float:
    """`90s`, `10m` or `1h30m` as seconds. In Python, a number is seconds."""
    seconds = float(budget) if isinstance(budget, int | float) else 0.0
    if isinstance(budget, str) and re.fullmatch(rf"(?:{_DURATION})+", budget.strip().lower()):
        parts = re.findall(_DURATION, budget.lower())
        seconds = sum(float(count) * _SECONDS[unit[0]] for count, unit in parts)
    if not 0 < seconds < float("inf"):
        raise InputError(f"--budget {budget!r} is not a length of time, such as 90s, 10m or 1h30m.")
    return seconds


def command_line(command: str, data: object, options: Mapping[str, Any]) -> str:
    """Options that are None are left out. A table in memory stands as DATA."""
    words = ["regraft", command, *([] if data is None else [_word(data)])]
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool) and name != "positive":
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            is_list = isinstance(value, list | tuple | range) and not any(
                isinstance(each, Mapping) for each in value
            )
            for word in map(_word, value if is_list else [value]):
                words += [f"--{flag}={word}"] if word.startswith("-") else [f"--{flag}", word]
    return shlex.join(words)


def _word(value: object) -> str:
    return str(value) if isinstance(value, str | int | float | PathLike) else "DATA"
