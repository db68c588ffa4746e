"""The genomes that a search may try: mutants of a parent, or draws from the whole space."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from statistics import fmean
from typing import Any, get_args

import torch

from regraft.core.genes import (
    Activation,
    Block,
    Branch,
    Combiner,
    Genome,
    Half,
    Layer,
    loose_states,
)
from regraft.encoders.bodies.cells import Cell
from regraft.encoders.bodies.genome import TRANSFORMER
from regraft.encoders.shape import Shape

WIDTHS = (0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0)
ATTEMPTS = 5000
_RESIZINGS = 25
_SIDES = ("left", "right")

Genes = dict[str, Any]


def at_depth(genome: Genome, layers: int) -> Genome:
    """With so many encoder cells, and decoder cells in proportion."""
    cells = {"encoder_cells": layers, "decoder_cells": genome.decoder_depth(layers)}
    return genome.model_copy(update=cells)


def size_of(genome: Genome, shape: Shape, halves: Sequence[Half]) -> int:
    """The weights of its cells. The table of pieces is the same for every genome."""
    return sum(genome.cells(half) * _cell_size(genome.blocks(half), shape) for half in halves)


@lru_cache(maxsize=1024)
def _cell_size(blocks: tuple[Block, ...], shape: Shape) -> int:
    with torch.device("meta"):
        return sum(each.numel() for each in Cell(blocks, shape, shape.width).parameters())


def has_skip_path(blocks: Sequence[Block]) -> bool:
    """Whether the cell's input is a term of its output. Without that, deep stacks train badly."""
    reached = {0}
    for state, block in enumerate(blocks, 1):
        carried = any(each.skips and each.input in reached for each in block.live)
        if carried and block.expressed().combiner == "add":
            reached.add(state)
    return not reached.isdisjoint(loose_states(blocks))


@dataclass(frozen=True, kw_only=True)
class Space:
    shape: Shape
    halves: tuple[Half, ...]
    sizes: tuple[int, int]

    @property
    def start(self) -> Genome:
        return at_depth(TRANSFORMER, self.shape.layers)

    def size(self, genome: Genome) -> int:
        return size_of(genome, self.shape, self.halves)

    def mutants(self, parent: Genome, rate: float, chance: Random) -> Iterator[Genome]:
        """Each gene changes with that chance. A mutant may build the same model as its parent."""
        for _ in range(ATTEMPTS):
            genes = parent.model_dump()
            for owner, name, options in self._loci(genes):
                if chance.random() < rate:
                    others = [each for each in options if each != owner[name]]
                    owner[name] = chance.choice(others or options)
            if genes != parent.model_dump():
                yield from filter(self._fits, self._if_sound(genes))

    def draws(self, chance: Random) -> Iterator[Genome]:
        """Every gene at random. A skip path and the right size seldom come by chance, so the one
        is laid through the cells, and the other is reached by resizing."""
        for _ in range(ATTEMPTS // _RESIZINGS):
            genes = self.start.model_dump()
            for owner, name, options in self._loci(genes):
                owner[name] = chance.choice(options)
            for half in self.halves:
                before = 0
                for state, block in enumerate(genes[half], 1):
                    if state == len(genes[half]) or chance.random() < 0.5:
                        skip = Branch(input=before, layer="identity").model_dump()
                        block.update(right=skip, combiner="add")
                        before = state
            for genome in self._if_sound(genes):
                yield from filter(self._fits, [self._resized(genome, chance)])

    def _resized(self, genome: Genome, chance: Random) -> Genome:
        """Widths and counts of cells, picked at random, each move one notch towards the range."""
        genes = genome.model_dump()
        sizing = [locus for locus in self._loci(genes) if locus[1].endswith(("width", "_cells"))]
        for _ in range(_RESIZINGS):
            if self._fits(genome):
                break
            excess = math.log2(self.size(genome) / fmean(self.sizes))
            for owner, name, options in chance.choices(sizing, k=math.ceil(8 * abs(excess))):
                place = options.index(owner[name]) + (-1 if excess > 0 else 1)
                owner[name] = options[min(max(place, 0), len(options) - 1)]
            genome = Genome.model_validate(genes)
        return genome

    def _loci(self, genes: Genes) -> Iterator[tuple[Genes, str, Sequence[object]]]:
        """Each gene: what holds it, its name there, and the values that it may take."""
        for half in self.halves:
            yield genes, f"{half}_cells", range(1, 2 * self.shape.layers + 1)
            layers = [
                each for each in get_args(Layer) if half == "decoder" or each != "cross-attention"
            ]
            for number, block in enumerate(genes[half], 1):
                yield block, "combiner", get_args(Combiner)
                for side in _SIDES:
                    yield block[side], "input", range(number)
                    yield block[side], "norm", (False, True)
                    yield block[side], "layer", layers
                    yield block[side], "width", WIDTHS
                    yield block[side], "activation", get_args(Activation)

    def _if_sound(self, genes: Genes) -> list[Genome]:
        try:
            genome = Genome.model_validate(genes)
        except ValueError:
            return []
        return [genome] if all(has_skip_path(genome.blocks(half)) for half in self.halves) else []

    def _fits(self, genome: Genome) -> bool:
        return self.sizes[0] <= self.size(genome) <= self.sizes[1]


def differences(parent: Genome, child: Genome, halves: Sequence[Half]) -> list[str]:
    """Those that change the model, in words."""
    parent, child, found = parent.expressed(), child.expressed(), []
    for half in halves:
        if parent.cells(half) != child.cells(half):
            found.append(f"{half} cells: {parent.cells(half)} to {child.cells(half)}")
        blocks = zip(parent.blocks(half), child.blocks(half), strict=True)
        for number, (old, new) in enumerate(blocks, 1):
            for side in _SIDES:
                if change := _change(getattr(old, side), getattr(new, side)):
                    found.append(f"{half} block {number}, {side}: {change}")
            if old.combiner != new.combiner and len(new.live) == 2:
                found.append(f"{half} block {number}: {old.combiner} to {new.combiner}")
    return found


def _change(old: Branch, new: Branch) -> str:
    names = ["layer"] if "dead" in (old.layer, new.layer) else list(Branch.model_fields)
    pairs = {name: (getattr(old, name), getattr(new, name)) for name in names}
    return ", ".join(_step(name, *pair) for name, pair in pairs.items() if pair[0] != pair[1])


def _step(name: str, old: object, new: object) -> str:
    if name == "norm":
        return "norm added" if new else "norm removed"
    return f"{old} to {new}" if isinstance(old, str) else f"{name} {old:g} to {new:g}"
