"""Whatever one arm does, the others go on."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from regraft.core import progress
from regraft.core.errors import InputError, reason
from regraft.core.studies import Mishap
from regraft.studies.design import Arm


def why_of(error: Exception) -> str:
    return " ".join(str(error).split()) if isinstance(error, InputError) else reason(error)


class Mishaps:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str], list[tuple[str | None, int | None]]] = defaultdict(list)

    @contextmanager
    def survived(
        self, arm: Arm, task: str | None = None, seed: int | None = None
    ) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logging.getLogger("regraft").debug("%s failed", arm.name, exc_info=True)
            why = why_of(error)
            self._found[arm.name, why].append((task, seed))
            progress.warn(f"{arm.name} failed{f' at {task}' if task else ''}: {why}")

    def records(self) -> list[Mishap]:
        return [
            Mishap(
                arm=arm,
                reason=why,
                tasks=list(dict.fromkeys(task for task, _ in places if task is not None)),
                seeds=list(dict.fromkeys(seed for _, seed in places if seed is not None)),
            )
            for (arm, why), places in self._found.items()
        ]

    def fatal(self) -> InputError:
        by_reason = defaultdict(list)
        for arm, why in self._found:
            by_reason[why].append(arm)
        if not by_reason:
            return InputError(
                "no arm has a task to be judged on. Check tasks under [probe] or [tune]."
            )
        lines = "".join(f"\n  {'; '.join(arms)}: {why}" for why, arms in by_reason.items())
        return InputError(f"no arm could be run.{lines}")
