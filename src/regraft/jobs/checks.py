"""The checks on arguments that mean the same in every command."""

import math
from collections.abc import Mapping
from typing import Any

from regraft.core.errors import InputError, require_choice, require_whole_number
from regraft.core.extras import require_extra

PRECISIONS = ("auto", "float32", "bfloat16", "float16")


def check_shared(given: Mapping[str, Any]) -> None:
    """Of whichever of these a job's arguments have."""
    tolerance, window, precision = map(given.get, ("tolerance", "window", "precision"))
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance is in points, 0 or more, not {tolerance}.")
    if "seed" in given:
        require_whole_number("--seed", given["seed"], 0)
    if window is not None and window < 8:
        raise InputError(f"--window is at least 8 pieces, not {window}.")
    if precision is not None:
        require_choice("--precision", precision, PRECISIONS)
    if given.get("tensorboard"):
        require_extra("tensorboard", "tensorboard", "--tensorboard")


def check_whole_numbers(given: Mapping[str, Any], lowest: Mapping[str, int]) -> None:
    for name, least in lowest.items():
        if given[name] is not None:
            require_whole_number(flag(name), given[name], least)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
