"""One encoder in a race: its layers, scored on one sample after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from regraft.core import world
from regraft.core.race import Exit, Runner
from regraft.core.results import EncoderRecord
from regraft.core.types import Input
from regraft.probing.comparison import Comparison
from regraft.probing.fitting import Problem
from regraft.probing.forecast import Effort
from regraft.probing.pools import Pool
from regraft.probing.supply import Layer, Supply, divided
from regraft.probing.taps import Tap

T = TypeVar("T")


@dataclass(eq=False)
class Entrant:
    """One tap of one encoder, and how it has fared."""

    team: "Team"
    tap: Tap
    scores: list[float] = field(default_factory=list)
    gap: tuple[float, float] | None = None
    left: Exit | None = None
    needs: float | None = None

    @property
    def cost(self) -> float:
        return self.team.efforts[self.tap.layout].up_to(self.tap.number)

    def record(self) -> Runner:
        layout, pooling, number = self.tap
        return Runner(
            encoder=self.team.name,
            layer=int(number),
            pooling=pooling,
            pairing=layout if layout in ("joined", "apart") else None,
            scores=self.scores,
            gap=self.gap,
            left=self.left,
            needs=self.needs,
        )


class Team:
    def __init__(self, supply: Supply, taps: Sequence[Tap], inputs: Sequence[Input]) -> None:
        self.supply, self.name = supply, supply.source.name
        layouts = dict.fromkeys(tap.layout for tap in taps)
        self.efforts = {each: Effort.of(supply.encoder(), inputs, each) for each in layouts}
        self.entrants = [Entrant(self, tap) for tap in taps]
        self.record: EncoderRecord | None = None
        """As of its last heat, with `encoded` for them all."""
        self.precision = ""
        self.exact_examples = 0
        """How many have vectors that a full fit can use."""

    @property
    def running(self) -> list[Entrant]:
        return [each for each in self.entrants if each.left is None]

    @property
    def weight_bytes(self) -> int:
        return next(iter(self.efforts.values())).weight_bytes

    def heat(
        self, sample: Problem, judge: Callable[[Layer], T], title: str, *, rough: bool
    ) -> dict[Entrant, T]:
        """The forward pass stops at the deepest layer that is still running."""
        supply, pool, found = self.supply, Pool(Comparison(sample)), dict[Entrant, T]()
        layer = partial(Layer, supply=supply, pool=pool, places=np.arange(len(pool.inputs)))
        poolings = list(dict.fromkeys(each.tap.pooling for each in self.entrants))
        for layout in dict.fromkeys(each.tap.layout for each in self.running):
            own = [each for each in self.running if each.tap.layout == layout]
            layers = [layer(**each.tap._asdict()) for each in own]
            supply.views = [each.views[-1] for each in layers]
            features = supply.features(pool, layout, roughly=rough)
            tasks = [partial(judge, each) for each in layers]
            results = divided(f"{features.title}: {title}", layers, tasks)
            found.update(zip(own, results, strict=True))
            encoded = sum(world.from_each(features.encoded)) + self.encoded
            self.record = supply.record(poolings, features.tokenizing, encoded)
            self.precision = features.encoder.precision
        self.exact_examples = len(pool.inputs) * (self.precision == supply.encoder().precision)
        supply.forget_vectors()
        return found

    @property
    def encoded(self) -> int:
        return self.record.encoded if self.record else 0
