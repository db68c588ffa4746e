"""Who leaves a race after a round. It sees only paired dev scores, and what each runner costs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from regraft.core.race import Exit
from regraft.metrics.bootstrap import Resampled

FINALISTS = 3
FEW_RUNNERS = 4
"""So few get the probe's own fit. The closed form can misplace close ones by a point."""
CATCH_UP = 0.02
"""The share of the leader's errors that another may make up with each doubling of the data."""
NEARLY_AS_CHEAP = 1.25


@dataclass(frozen=True, kw_only=True)
class Standings:
    resampled: Resampled
    costs: Sequence[float]
    passes: Sequence[object]
    """Equal for runners that one forward pass serves."""
    doublings: float
    """From this round's sample to all the training data."""
    tolerance: float

    @cached_property
    def order(self) -> list[int]:
        """The leader first. Of equals, the cheaper is ahead."""
        scores = self.resampled.scores
        return sorted(range(len(scores)), key=lambda at: (-round(scores[at], 9), self.costs[at]))

    def gap(self, runner: int) -> tuple[float, float]:
        return self.resampled.gap(self.order[0], runner)

    def leavers(self) -> dict[int, Exit]:
        return self._all_but(self._staying)

    def beaten_at_the_end(self) -> dict[int, Exit]:
        """No test has parted those that are left, so their scores and costs decide.

        A lead of under half the tolerance is not worth a dearer pass over all the data.
        """
        scores, costs = self.resampled.scores, self.costs
        best = max(scores[at] for at in self._staying)
        close = [at for at in self._staying if best - scores[at] <= self.tolerance]
        winner = next(at for at in close if best - scores[at] <= self.tolerance / 2)
        mates = [
            at
            for at in self.order
            if at in close
            and at != winner
            and self.passes[at] == self.passes[winner]
            and costs[at] <= NEARLY_AS_CHEAP * costs[winner]
        ]
        return self._all_but({winner, close[0], *mates[: FINALISTS - 1]})

    @cached_property
    def _staying(self) -> list[int]:
        """The cheapest first. Each may tie with the leader, and may beat all that are cheaper."""
        staying: list[int] = []
        for at in sorted(self.order, key=self.costs.__getitem__):
            leads = (self.resampled.gap(at, cheaper)[1] + self._catching_up for cheaper in staying)
            if self._in_reach(at) and all(lead > self.tolerance for lead in leads):
                staying.append(at)
        return staying

    @property
    def _catching_up(self) -> float:
        return CATCH_UP * (100 - self.resampled.scores[self.order[0]]) * self.doublings

    def _in_reach(self, runner: int) -> bool:
        return self.gap(runner)[0] <= max(self.tolerance, self._catching_up)

    def _all_but(self, kept: Collection[int]) -> dict[int, Exit]:
        def why(at: int) -> Exit:
            if not self._in_reach(at):
                return "behind"
            return "outranked" if at in self._staying else "no better"

        return {at: why(at) for at in self.order if at not in kept}
