"""The one error that a user can mend, and the ways that a job of several processes ends."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any


class InputError(ValueError):
    """A mistake in the input or the call. The message names the place, cause and way out."""

    def __init__(
        self, message: str, *, file: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.file = None if file is None else str(file)
        self.line = line
        place = ", ".join(filter(None, [self.file, f"line {line}" if line else None]))
        super().__init__(f"{place}: {message}" if place else message)


class ProcessLost(RuntimeError):
    """A process ended without a word, and so the others had to."""

    def __str__(self) -> str:
        return f"{self.args[0]} The same command carries on from the last checkpoint."


class Abandoned(SystemExit):
    """Another process failed first, and says why."""

    def __init__(self) -> None:
        super().__init__(1)


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put before the message of any mistake what it concerns: a model, a flag or a task."""
    try:
        yield
    except InputError as error:
        error.args = (f"{subject}: {error}",)
        raise


def suggestion(name: str, known: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence offering the nearest known name, with a leading space, or nothing."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=closeness)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def require_choice(flag: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise InputError(
            f"{flag} {value!r} is not one of {', '.join(known)}.{suggestion(value, known)}"
        )


def require_whole_number(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} is a whole number, {least} or more, not {value!r}.")


def reason(error: BaseException) -> str:
    """Any error as one sentence."""
    lines = str(error).strip().splitlines() or [""]
    if isinstance(error, InputError):
        return lines[0]
    return f"{type(error).__name__}: {lines[0][:300].rstrip('.')}."
