"""Where a run's time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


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


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
