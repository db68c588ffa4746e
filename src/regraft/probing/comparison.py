"""The candidates of a run: every wanted layer of each encoder, and the baselines."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from regraft.core import progress
from regraft.core.cache import Cache
from regraft.core.errors import InputError, reason
from regraft.core.results import EncoderRecord, Failure
from regraft.core.timing import Stopwatch
from regraft.encoders.devices import choose_device, choose_dtype
from regraft.encoders.loading import Loading
from regraft.encoders.sources import Source, encoders_in, locate
from regraft.metrics.scores import Tally
from regraft.probing.baselines import fit_baselines
from regraft.probing.candidates import Candidate
from regraft.probing.fitting import Problem
from regraft.probing.plan import Plan
from regraft.probing.scan import Scanner
from regraft.probing.shortlist import default_encoders, tokenizer_warnings
from regraft.tasks.splits import FEWEST_GROUPS


class Comparison:
    """Holds its features in the cache while it is open."""

    def __init__(self, problem: Problem, plan: Plan, clock: Stopwatch) -> None:
        self.problem, self.plan, self.clock = problem, plan, clock
        self.loading = Loading(
            device=choose_device(plan.device),
            dtype=choose_dtype(plan.dtype),
            prefix=plan.prefix,
            window=plan.window,
        )
        given = dict.fromkeys(each for name in plan.encoders for each in encoders_in(name))
        self.names = list(given) or default_encoders(
            problem.corpus.inputs, word_level=problem.task.word_level
        )
        self._cache = Cache()
        self._scanner = Scanner(problem, plan, self.loading, self._cache, clock)
        self.sources: dict[str, Source] = {}
        self.candidates: list[Candidate] = []
        self.encoders: list[EncoderRecord] = []
        self.failures: list[Failure] = []
        self.warnings: list[str] = []

    def __enter__(self) -> Self:
        self._cache.__enter__()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self._scanner.forget_fits()
        self._cache.__exit__()
        with suppress(OSError):  # A single layer may have been let past the limit.
            self._cache.make_room(0)

    def run(self) -> None:
        for name in self.names:  # All are found first, so that a mistyped name shows at once.
            with self._surviving(name), self.clock("load"), progress.step(f"{name}: finding"):
                self.sources[name] = locate(name, allow_pickle=self.plan.allow_pickle)
        for source in self.sources.values():
            with self._surviving(source.name):
                record, candidates = self._scanner.scan(source)
                self.encoders.append(record)
                self.candidates += candidates
        if not self.encoders:
            reasons = "".join(f"\n  {each.encoder}: {each.reason}" for each in self.failures)
            raise InputError(f"no encoder could be used.{reasons}")
        for warning in tokenizer_warnings(self.encoders, self.problem.corpus.inputs):
            self.warn(warning)
        splits = self.problem.splits
        if any(map(self.problem.corpus.too_few_groups, (splits.dev, splits.judged))):
            self.warn(
                f"a held-out split has under {FEWEST_GROUPS} groups, too few to resample, so its "
                "intervals and ties leave out how much groups differ."
            )
        if self.problem.task.kind != "tree":
            with self.clock("baselines"):
                self.candidates += fit_baselines(self.problem)

    @property
    def probes(self) -> list[int]:
        """The places in `candidates` of the linear probes."""
        return [row for row, each in enumerate(self.candidates) if each.method == "linear"]

    def dev_tally(self, row: int) -> Tally:
        return self.problem.tally(self.problem.dev, self.candidates[row].fit.dev.values)

    def best(self, rows: Sequence[int]) -> int:
        """The highest on dev data, and of equals the cheapest."""
        costs = [each.cost.operations for each in self.candidates]
        return min(rows, key=lambda row: (-round(self.dev_tally(row).score, 9), costs[row]))

    def warn(self, warning: str) -> None:
        """Now, and in the report."""
        self.warnings.append(warning)
        progress.warn(warning)

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        """Whatever one encoder does, the others go on."""
        try:
            yield
        except Exception as error:
            logging.getLogger("regraft").debug("%s failed", name, exc_info=True)
            self.failures.append(Failure(encoder=name, reason=reason(error)))
            if len(self.names) > 1:
                progress.warn(f"{name} is left out: {reason(error)}")
