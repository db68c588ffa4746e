"""The forward passes that this process takes for one step, and the step's count of targets."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.core.types import Array
from regraft.objectives.base import Batch, Draw
from regraft.parallel.replica import Replica
from regraft.text.feeds import by_length
from regraft.training.stages import Step


class Pass(NamedTuple):
    """As much of a step as goes through the model at once."""

    examples: Array
    batch: Batch
    share: float = 1.0
    """How much of its loss is this replica's."""


@dataclass(frozen=True)
class Passes:
    step: Step
    draw: Draw
    replica: Replica

    @property
    def in_common(self) -> bool:
        """Whether every replica takes the same passes, and shares out the encoding within them."""
        return self.step.objective.whole or self.step.objective.gathers

    @property
    def may_split(self) -> bool:
        """Whether this process is free to take smaller passes than the others."""
        mesh = self.replica.mesh
        tied = self.replica.in_step or mesh.ways > 1 or (self.in_common and mesh.replicas > 1)
        return not (tied or self.step.objective.whole)

    def own(self, positions: int) -> list[Pass]:
        (objective, examples), mesh = self.step, self.replica.mesh
        sharers = mesh.replicas if self.in_common else 1
        examples = examples if self.in_common else examples[mesh.replica :: mesh.replicas]
        groups = [examples] if objective.whole else self._groups(examples, positions * sharers)
        passes = [Pass(each, objective.batch(each, self.draw), 1 / sharers) for each in groups]
        return [each for each in passes if any(term.targets for term in each.batch.terms.values())]

    def settled(self, own: list[Pass]) -> tuple[list[Pass], Counter[str]]:
        """With the count of each term's targets over all replicas."""
        counts = _total({n: term.targets for n, term in each.batch.terms.items()} for each in own)
        if self.in_common:
            return own, counts
        routes = [(_route(each.batch), each.examples) for each in own if self.replica.in_step]
        reports = self.replica.mesh.from_replicas((counts, routes))
        if self.replica.in_step:
            own = self._in_step(own, (theirs for _, theirs in reports))
        return own, _total(theirs for theirs, _ in reports)

    def _groups(self, examples: Array, positions: int) -> list[Array]:
        groups = by_length(self.step.objective.shapes[examples], positions)
        ways = -(-self.replica.asked.accumulate // max(1, len(groups)))
        return [
            part for each in groups for part in np.array_split(examples[each], ways) if len(part)
        ]

    def _in_step(
        self, own: list[Pass], routes: Iterable[list[tuple[Hashable, Array]]]
    ) -> list[Pass]:
        """A replica that lacks a pass along some route takes another's, at a weight of zero."""
        rounds, examples = Counter[Hashable](), defaultdict[Hashable, list[Array]](list)
        for theirs in routes:
            rounds |= Counter(route for route, _ in theirs)
            for route, each in theirs:
                examples[route].append(each)
        passes = []
        for route, count in rounds.items():
            passes += (along := [each for each in own if _route(each.batch) == route])
            if lacking := count - len(along):
                fewest = min(examples[route], key=len)
                passes += [Pass(fewest, self.step.objective.batch(fewest, self.draw), 0)] * lacking
        return passes


def _route(batch: Batch) -> Hashable:
    return tuple(name for name, term in batch.terms.items() if term.targets), batch.route


def _total(counts: Iterable[dict[str, int]]) -> Counter[str]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return total
