"""What a tuned model costs to run."""

from functools import cached_property

from regraft.probing.candidates import Built, Cost, latencies
from regraft.probing.comparison import Comparison
from regraft.probing.costs import operations
from regraft.runtime.head import Decision
from regraft.tuning.learner import Learner


class Pricing:
    """Models are timed beside the best probe, so that a busy moment does not pass for slowness."""

    def __init__(self, comparison: Comparison) -> None:
        self._problem, rows = comparison.problem, comparison.candidates
        solved = [row for row in comparison.probes if not rows[row].training]
        if self._problem.task.documents:  # A probe would be timed with its search.
            solved = []
        self._peer = rows[comparison.best(solved)] if solved else None

    def __call__(self, learner: Learner, decision: Decision) -> Cost:
        """Training changes no cost, so a new model stands in for those of all the seeds."""
        with learner.session(0) as session:
            model = session.model
        count = operations(model, self._problem, *learner.inputs.shapes.mean(0))
        ours, *theirs = latencies(self._problem, [Built(model.cpu(), decision), *self._peers])
        if self._peer:
            ours = round(ours * self._peer.cost.latency_ms / theirs[0], 3)
        return Cost.of(model, count, ours)

    @cached_property
    def _peers(self) -> list[Built]:
        return [self._peer.build(False)] if self._peer else []
