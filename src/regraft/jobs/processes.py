"""Running a job in several processes: those that torchrun started, or new ones on this machine."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from regraft.core import world
from regraft.core.errors import InputError, require_whole_number

P = ParamSpec("P")
T = TypeVar("T")


def started_by_torchrun() -> int:
    """How many processes it started, or 1."""
    return int(os.environ.get("WORLD_SIZE", "1")) if "LOCAL_RANK" in os.environ else 1


def follows_under_torchrun() -> bool:
    """Whether it started this process, and not as the first."""
    return "LOCAL_RANK" in os.environ and os.environ.get("RANK", "0") != "0"


def across_processes(job: Callable[P, T]) -> Callable[P, T]:
    """For a public function with a `processes` argument. Every process runs all of it."""

    @wraps(job)
    def shared(*arguments: P.args, **keywords: P.kwargs) -> T:
        return run_across(keywords.get("processes"), partial(shared, *arguments, **keywords), job)

    return shared


def run_across(processes: Any, call: "partial[T]", job: Callable[..., T] | None = None) -> T:
    """New processes are sent `call`. One that is already running calls `job`, if there is one."""
    if processes is not None:
        require_whole_number("--processes", processes, 1)
    if (processes or 1) > 1 and not world.is_settled() and started_by_torchrun() == 1:
        from regraft.parallel.launching import launch

        return launch(call, processes)
    with _among(processes):
        return (job or call.func)(*call.args, **call.keywords)


@contextmanager
def _among(processes: int | None) -> Iterator[None]:
    present = started_by_torchrun()
    if world.is_settled():
        yield
    elif 1 in (processes, present):
        with world.alone():
            yield
    elif processes not in (None, present):
        raise InputError(f"torchrun has started {present} processes. Leave out --processes.")
    else:
        from regraft.parallel.joining import under_torchrun

        with under_torchrun().job():
            yield
