"""Who leaves a race after a round. It sees only paired dev scores, and what each runner costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from regraft.core.race import Exit
from regraft.metrics.bootstrap import Resampled

FINALISTS = 3
CATCH_UP = 0.02
"""The share of the leader's errors that another may make up with each doubling of the data."""


@dataclass(frozen=True, kw_only=True)
class Standings:
    resampled: Resampled
    costs: Sequence[float]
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
        """All but those that may yet be the best, or the cheapest of those tied with it."""
        return self._all_but({*self._may_win, *self._may_tie})

    def beaten_at_the_end(self) -> dict[int, Exit]:
        scores, best = self.resampled.scores, self.resampled.scores[self.order[0]]
        close = [at for at in self._may_tie if best - scores[at] <= self.tolerance]
        return self._all_but({*self._may_win[:FINALISTS], close[-1]})

    @cached_property
    def _may_win(self) -> list[int]:
        """A win by under half of the tolerance is not worth the time that it takes to find."""
        errors = 100 - self.resampled.scores[self.order[0]]
        reach = CATCH_UP * errors * self.doublings - self.tolerance / 2
        return [at for at in self.order if at == self.order[0] or self.gap(at)[0] <= reach]

    @cached_property
    def _may_tie(self) -> list[int]:
        """Each is cheaper than all that are ahead of it."""
        front = self.order[:1]
        for at in self.order:
            if self.costs[at] < self.costs[front[-1]] and self.gap(at)[0] <= self.tolerance:
                front.append(at)
        return front

    def _all_but(self, staying: set[int]) -> dict[int, Exit]:
        def why(at: int) -> Exit:
            if self.gap(at)[0] > 0:
                return "behind"
            return "outranked" if at in self._may_win else "no better"

        return {at: why(at) for at in self.order if at not in staying}
