"""Where a run's time goes."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Stopwatch:
    """The time of a part that runs within another counts for the inner one alone."""

    def __init__(self, *parts: str) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float, dict.fromkeys(parts, 0.0))
        self._running: list[str] = []

    @contextmanager
    def __call__(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        self._running.append(part)
        try:
            yield
        finally:
            taken = time.perf_counter() - start
            self._seconds[self._running.pop()] += taken
            if self._running:
                self._seconds[self._running[-1]] -= taken

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def seconds(self) -> dict[str, float]:
        parts = {"total": self.elapsed, **self._seconds}
        return {part: round(seconds, 2) for part, seconds in parts.items()}


def seconds_of(serve: Callable[[T], object], request: T) -> float:
    start = time.perf_counter()
    serve(request)
    return time.perf_counter() - start


def median_latencies(
    servers: Sequence[Callable[[T], object]], requests: Iterable[T], within: float, fewest: int = 1
) -> list[float]:
    """Each one's milliseconds a request, from as many as there is time for `within` those seconds.

    They take turns, so a busy moment slows them alike.
    """
    turns: list[list[float]] = []
    for request in requests:
        turns.append([seconds_of(serve, request) for serve in servers])
        if len(turns) >= fewest and sum(map(sum, turns)) > within:
            break
    return [round(1000 * statistics.median(own), 3) for own in zip(*turns, strict=True)]


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
