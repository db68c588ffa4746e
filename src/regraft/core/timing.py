"""Where a run's time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self, *parts: str) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float, dict.fromkeys(parts, 0.0))

    @contextmanager
    def __call__(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[part] += time.perf_counter() - start

    def seconds(self) -> dict[str, float]:
        parts = {"total": time.perf_counter() - self._start, **self._seconds}
        return {part: round(seconds, 2) for part, seconds in parts.items()}
