"""Tournament selection with progressive dynamic hurdles (So et al. 2019).

Each child is written down as it ends, and its random choices depend on the seed and its number
alone. So a search that is stopped carries on with the very child that it was training.

Several processes make the very search of one. Beside the child that is due, they train those that
will most likely follow it, and such a training counts only if that child is then really born.
"""

import hashlib
import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice, takewhile
from pathlib import Path
from random import Random
from typing import NamedTuple

from regraft.core import world
from regraft.core.errors import InputError
from regraft.core.evolution import Child, Hurdle, Rules
from regraft.core.genes import Genome
from regraft.core.records import Record, read_record, write_record
from regraft.core.sharing import dealt
from regraft.evolving.population import Population
from regraft.evolving.space import Space, differences

FORMAT = 1
LEAST_SHARE = 0.25  # Of a budget, for the children.
_CHECK_LEEWAY = 1.15  # Each training of the check also scores a larger sample.


class Lap(NamedTuple):
    """How one training went."""

    fitness: list[float]
    seconds: float
    failure: str | None = None


Trainer = Callable[[Genome, Sequence[float], Path], Lap]
"""Trains a genome past each rung whose hurdle it clears, with its checkpoints in that folder."""


def no_hurdles(rungs: Sequence[int]) -> list[float]:
    """Those that any genome clears, so that it is trained in full."""
    return [-math.inf] * (len(rungs) - 1)


class Birth(Record):
    format: int = FORMAT
    child: Child
    genome: Genome
    hurdle: Hurdle | None = None
    """The one that was set when it ended."""


class _Entry(NamedTuple):
    """All that decides a `Lap`."""

    number: int
    genome: Genome
    hurdles: tuple[float, ...]


class _Stock(NamedTuple):
    """What children are bred from."""

    population: Population
    genomes: list[Genome]
    tried: set[Genome]

    def copy(self) -> "_Stock":
        return _Stock(self.population.copy(), self.genomes.copy(), self.tried.copy())

    def add(self, genome: Genome, fitness: Sequence[float], replaced: int | None) -> None:
        number = len(self.genomes)
        self.genomes.append(genome)
        self.tried.add(genome.expressed())
        if fitness:
            self.population.admit(number, fitness if number else fitness[:1], replaced)


class Evolution:
    def __init__(self, space: Space, rules: Rules, *, seed: int, checks: int, folder: Path) -> None:
        """A budget must leave time to train three genomes `checks` times each."""
        self._space, self._rules = space, rules
        self._seed, self._checks, self._folder = seed, checks, folder
        self.children: list[Child] = []
        self.genomes: list[Genome] = []
        self.hurdles: list[Hurdle] = []
        self._population = Population(rules.population)
        self._stock = _Stock(self._population, self.genomes, set())
        self._laps: dict[_Entry, Lap] = {}
        self.exhausted = False
        """Whether it ended because no new genome could be found."""
        for birth in world.on_first(self._stored):
            self._add(birth.child, birth.genome)
            self.hurdles += [birth.hurdle] if birth.hurdle else []

    def run(self, train: Trainer, spent: float) -> Iterator[Birth]:
        """`spent` is the seconds of the budget that have gone. A resumed search knows its own."""
        origin = time.perf_counter() - (self.children[-1].finished if self.children else spent)
        while len(self.children) < 2 or self.progress < 1:
            number = len(self.children)
            chance = self._chance(number)
            parent, genome = self._conceive(self._stock, chance)
            if genome is None:
                self.exhausted = True
                return
            lap = self._lap(train, self._entry(number, genome))
            if lap.failure and not number:
                raise InputError(f"the Transformer itself {lap.failure}. Try a lower --rate.")
            mother = genome if parent is None else self.genomes[parent]
            child = Child(
                number=number,
                parent=parent,
                changes=differences(mother, genome, self._rules.halves),
                size=self._space.size(genome),
                fitness=lap.fitness,
                failure=lap.failure,
                replaced=None if lap.failure else self._population.loser(chance),
                seconds=round(lap.seconds, 3),
                finished=world.agreed(round(time.perf_counter() - origin, 3)),
            )
            self._add(child, genome)
            birth = Birth(child=child, genome=genome, hurdle=self._next_hurdle())
            self.hurdles += [birth.hurdle] if birth.hurdle else []
            if world.is_first():
                write_record(self._file(number), birth)
                for bench in self._folder.glob(f"training-*-{number}"):
                    shutil.rmtree(bench, ignore_errors=True)
            yield birth

    @property
    def leader(self) -> Child:
        """The fittest of the children that were trained furthest, or the Transformer if fitter."""
        rungs = max([1, *(len(child.fitness) for child in self.children[1:])])
        furthest = [child for child in self.children if len(child.fitness) >= rungs]
        return max(furthest, key=lambda child: child.fitness[rungs - 1])

    @property
    def progress(self) -> float:
        """The share that is gone of the children or of the time, whichever is more."""
        rules, shares = self._rules, [0.0]
        if rules.children and self.children:
            shares.append((len(self.children) - 1) / rules.children)
        if rules.budget and self.children:
            allowed = max(self._time_for_children(rules.budget), LEAST_SHARE * rules.budget)
            shares.append((self.children[-1].finished - self.children[0].finished) / allowed)
        return max(shares)

    @property
    def overruns(self) -> bool:
        """Whether the check leaves the children less than their least share of the budget."""
        budget = self._rules.budget
        return budget is not None and self._time_for_children(budget) < LEAST_SHARE * budget

    def _time_for_children(self, budget: float) -> float:
        first, leader, rungs = self.children[0], self.leader, self._rules.rungs
        in_full = leader.seconds * rungs[-1] / rungs[len(leader.fitness) - 1]
        rounds = math.ceil(3 * self._checks / world.size())
        checking = _CHECK_LEEWAY * rounds * (2 * first.seconds + in_full) / 3
        return budget - first.finished - checking

    def _chance(self, number: int) -> Random:
        return Random(f"{self._seed} {number}")

    def _conceive(self, stock: _Stock, chance: Random) -> tuple[int | None, Genome | None]:
        """A parent's number, and a genome whose model has not been tried."""
        if not stock.genomes:
            return None, self._space.start
        if self._rules.random:
            parent, genomes = None, self._space.draws(chance)
        else:
            parent = stock.population.parent(chance)
            genomes = self._space.mutants(stock.genomes[parent], self._rules.mutation_rate, chance)
        return parent, next((each for each in genomes if each.expressed() not in stock.tried), None)

    def _entry(self, number: int, genome: Genome) -> _Entry:
        """The Transformer goes the whole way, as what every rung is compared with."""
        hurdles = [each.fitness for each in self.hurdles]
        return _Entry(number, genome, tuple(hurdles if number else no_hurdles(self._rules.rungs)))

    def _lap(self, train: Trainer, due: _Entry) -> Lap:
        if due not in self._laps:
            entries = list(islice(self._foreseen(), world.size())) if world.size() > 1 else [due]
            laps = dealt(
                lambda own: [train(each.genome, each.hurdles, self._bench(each)) for each in own],
                entries,
            )
            self._laps.update(zip(entries, laps, strict=True))
        lap = self._laps[due]
        self._laps = {each: own for each, own in self._laps.items() if each.number > due.number}
        return lap

    def _foreseen(self) -> Iterator[_Entry]:
        """The trainings to come, from the one that is due, if each new child proves middling."""
        stock, last = self._stock.copy(), self._rules.children or math.inf
        while (number := len(stock.genomes)) <= last:
            chance = self._chance(number)
            if (genome := self._conceive(stock, chance)[1]) is None:
                return
            lap = self._laps.get(entry := self._entry(number, genome))
            if lap is None:
                yield entry
            fitness = lap.fitness if lap else [stock.population.median()]
            stock.add(genome, fitness, stock.population.loser(chance))

    def _bench(self, entry: _Entry) -> Path:
        identity = f"{entry.genome.model_dump_json()} {entry.hurdles}"
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        return self._folder / f"training-{digest}-{entry.number}"

    def _add(self, child: Child, genome: Genome) -> None:
        self.children.append(child)
        self._stock.add(genome, child.fitness, child.replaced)

    def _stored(self) -> list[Birth]:
        paths = takewhile(Path.is_file, map(self._file, count()))
        return [read_record(path, Birth, FORMAT) for path in paths]

    def _next_hurdle(self) -> Hurdle | None:
        """The hurdles part the search into equal stretches."""
        rung, stretches = len(self.hurdles), len(self._rules.rungs)
        due = rung + 1 < stretches and self.progress >= (rung + 1) / stretches
        if due and self.progress < 1 and (mean := self._population.mean_at(rung)) is not None:
            return Hurdle(fitness=mean, after=len(self.children) - 1)
        return None

    def _file(self, number: int) -> Path:
        return self._folder / f"child-{number:06}.json"
