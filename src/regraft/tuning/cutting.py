"""Where an encoder is cut for training: as `--layers` asks, or lower if it could not be served."""

from dataclasses import dataclass
from functools import cache

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.results import Tuning
from regraft.encoders.base import Encoder
from regraft.models.model import Model
from regraft.probing.fitting import Problem
from regraft.probing.limits import copy_on_cpu
from regraft.probing.lineup import Lineup
from regraft.probing.supply import Supply
from regraft.runtime.manifest import Design
from regraft.tuning.plan import PROBE, STRATEGIES, TuningPlan, cut_rate
from regraft.tuning.strategies import opened
from regraft.tuning.workshop import Workshop


@dataclass(frozen=True)
class Cutter:
    lineup: Lineup
    problem: Problem
    plan: TuningPlan
    workshop: Workshop

    def depth(self, supply: Supply) -> int:
        """Under a linear head."""
        top, name = supply.traits.depth, supply.source.name
        servable = self.lineup.gate.deepest(name, top, self.problem)
        return min(self._asked(supply), self._kept_to(servable, supply, None))

    def settings(self, supply: Supply, name: str, design: Design) -> Tuning:
        """Those of a strategy, for the deepest cut that can be served with all that it adds."""
        strategy, depth = STRATEGIES[name], self.depth(supply)
        adds = design.head != "linear" or design.mix or strategy.moves == "adapters"
        if self.lineup.gate.limits and adds and name != PROBE:
            depth = self._kept_to(self._deepest_with(supply, name, design, depth), supply, name)
        settings = self._usual(supply, name, depth)
        if depth == self._asked(supply):
            return settings
        # The other strategies have raised the rate already, or have a loss of their own.
        plain = strategy.moves == "layers" and strategy.rate == 1 and not strategy.contrastive
        if plain and not self.plan.asked.rate:
            rate = cut_rate(settings.rate, depth, supply.traits.depth)
            settings = settings.model_copy(update={"rate": rate})
        limits = self.lineup.gate.limits
        if (settings.freeze or 0) > depth:
            raise InputError(
                f"{limits} cut{'s' * (len(limits.flags) == 1)} {supply.source.name} at layer "
                f"{depth}, below --freeze {settings.freeze}. Freeze fewer layers."
            )
        progress.say(f"{supply.source.name}, {name}: cut at layer {depth} for {limits}")
        return settings

    def _asked(self, supply: Supply) -> int:
        return min(supply.traits.depth, self.plan.layers or supply.traits.depth)

    def _usual(self, supply: Supply, name: str, depth: int) -> Tuning:
        kind, rows = self.problem.task.kind, len(self.problem.splits.train)
        width = supply.traits.width
        return self.plan.settings(name, kind=kind, rows=rows, width=width, depth=depth)

    def _kept_to(self, depth: int, supply: Supply, strategy: str | None) -> int:
        """A run that resumes keeps its cut, and so its training, however the timings fall."""
        if not (limits := self.lineup.gate.limits):
            return depth
        identity = (
            self.problem.fingerprint,
            supply.fingerprint,
            limits,
            strategy,
            self.plan.layers,
        )
        return self.workshop.once("cut", *identity, count=lambda: depth)

    def _deepest_with(self, supply: Supply, name: str, design: Design, top: int) -> int:
        @cache
        def whole() -> Encoder:
            encoder = copy_on_cpu(supply).cut(top)
            if STRATEGIES[name].moves == "adapters":
                with opened(encoder, self._usual(supply, name, top), None):
                    for weight in encoder.adapters.parameters():
                        weight.data.normal_(std=0.02)  # An export stores equal ones only once.
            return encoder

        def model_at(depth: int) -> Model:
            return Model(whole().cut(depth), design)

        gate, encoder = self.lineup.gate, supply.source.name
        title = f"{name}, on {self.problem.task.name}" if self.lineup.comparisons[1:] else name
        with self.lineup.clock("limits"):
            reach = gate.reach(encoder, top, self.problem, model_at, title)
        if reach.deepest is None:
            raise InputError(
                f"with what --strategy {name} adds to it, no cut of {encoder} meets {gate.limits}: "
                f"even layer 0 would take {gate.limits.cost(reach.layers[0])}. Use --strategy full."
            )
        return reach.deepest
