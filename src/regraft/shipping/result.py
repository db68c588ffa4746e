"""What an export measured, and that in words."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from regraft.core.files import size_text
from regraft.core.results import Interval
from regraft.core.tabular import Cells, Tabular, flat
from regraft.core.types import Kind
from regraft.core.wording import counted
from regraft.metrics.names import TITLES

HEADERS = ["model", "score", "95% interval", "size", "median ms", "95th percentile ms"]


@dataclass(frozen=True, kw_only=True)
class Measured:
    score: float | None
    """None if there were no labelled examples."""
    interval: Interval | None
    size_mb: float
    median_ms: float
    p95_ms: float


@dataclass(frozen=True, kw_only=True)
class Export(Tabular):
    folder: Path
    format: str
    int8: bool
    kind: Kind
    metric: str
    examples: int
    source: str
    """Which examples those were."""
    original: Measured
    exported: Measured
    difference: float
    """The most by which a probability differed, before any quantising."""
    change: Interval | None
    """The paired 95% interval of the export's score less the original's, if they can differ."""
    threads: int
    notes: list[str]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"folder": str(self.folder)}

    def records(self) -> list[Cells]:
        """The original, and the export."""
        return [{"model": title} | flat(vars(each)) for title, each in self._models.items()]

    def _remarks(self) -> list[str]:
        return [*self.describe(), *self.warnings]

    @property
    def _models(self) -> dict[str, Measured]:
        name = f"{self.format}, int8" if self.int8 else self.format
        return {"original": self.original, name: self.exported}

    def rows(self) -> list[list[str]]:
        """Under `HEADERS`."""
        return [
            [
                title,
                "" if each.score is None else f"{each.score:.2f}",
                "" if each.interval is None else "{:.1f} to {:.1f}".format(*each.interval),
                size_text(1e6 * each.size_mb),
                f"{each.median_ms:.1f}",
                f"{each.p95_ms:.1f}",
            ]
            for title, each in self._models.items()
        ]

    def describe(self) -> list[str]:
        before, after = self.original.score, self.exported.score
        checked = f"{self.examples:,} {self.source}"
        if before is None or after is None:
            scored = f"No score was measured: it was checked on {checked}. Give --data for one."
        else:
            scored = f"The score is {TITLES[self.metric]}, on {checked}."
            if self.change:
                scored += " It changed by {:+.2f} (paired 95% interval {:+.1f} to {:+.1f}).".format(
                    after - before, *self.change
                )
        unquantised = " before quantising" if self.int8 else ""
        threads = counted(self.threads, "thread")
        return [
            scored,
            f"Its outputs were within {self.difference:.1e} of the original's{unquantised}.",
            f"Times are for one request on {threads} of the CPU, tokenising included.",
            *self.notes,
        ]
