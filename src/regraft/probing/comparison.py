"""The candidates for one task."""

from collections.abc import Sequence

from regraft.core import progress
from regraft.core.race import Race
from regraft.core.types import COSINE
from regraft.metrics.scores import Tally
from regraft.probing.baselines import Solved, baseline_candidate, fit_baselines
from regraft.probing.candidates import Candidate
from regraft.probing.fitting import Problem
from regraft.tasks.splits import FEWEST_GROUPS


class Comparison:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.candidates: list[Candidate] = []
        self.warnings: list[str] = []
        self.race: Race | None = None
        self.seconds = 0.0
        """Spent encoding and fitting its probes."""

    def fit_baselines(self) -> list[Solved]:
        return [] if self.problem.task.kind == "tree" else fit_baselines(self.problem)

    def add_baselines(self, solved: Sequence[Solved]) -> None:
        self.candidates += [baseline_candidate(self.problem, each) for each in solved]

    def check_groups(self) -> None:
        splits = self.problem.splits
        if any(map(self.problem.corpus.too_few_groups, (splits.dev, splits.judged))):
            self.warn(
                f"a held-out split has under {FEWEST_GROUPS} groups, too few to resample, so its "
                "intervals and ties leave out how much groups differ."
            )

    @property
    def probes(self) -> list[int]:
        """The places in `candidates` of the linear probes, or of the plain cosines."""
        plain = ("linear", COSINE)
        return [row for row, each in enumerate(self.candidates) if each.method in plain]

    def dev_tally(self, row: int) -> Tally:
        return self.problem.tally(self.problem.dev, self.candidates[row].fit.dev.values)

    def best(self, rows: Sequence[int]) -> int:
        """The highest on dev data, and of equals the cheapest."""
        costs = [each.cost.operations for each in self.candidates]
        whole = [row for row in rows if not self.candidates[row].outrun]
        return min(whole, key=lambda row: (-round(self.dev_tally(row).score, 9), costs[row]))

    def warn(self, warning: str) -> None:
        """Now, and in the report."""
        self.warnings.append(warning)
        progress.warn(warning)
