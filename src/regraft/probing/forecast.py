"""What probing will cost, from its arithmetic and a moment's timing of the machine."""

import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch

from regraft.core import world
from regraft.core.types import Input
from regraft.encoders.base import Encoder
from regraft.encoders.onednn import at_full_speed, mkl_is_slow
from regraft.probing.designs import SAMPLE_ROWS
from regraft.probing.features import RESIDENT_BYTES, SHARD_BYTES, measure_lengths
from regraft.probing.fitting import Problem
from regraft.probing.taps import Tap
from regraft.text.layouts import Layout, encoder_inputs, has_two_sides, places_in

ENCODING_SHARE = 0.7
"""Of the machine's rate for large products, what a forward pass reaches."""
SECONDS_PER_PIECE = 3e-5  # To tokenise it, and to pool and store its vectors.
SWEEPS = 60  # Through the training rows, in the search for one probe.
FEWEST_OUTPUTS = 40  # A sweep with fewer waits on memory, and is no quicker.
ROTATION = 8  # Times the cube of the width, to find the principal axes.
LIBRARY_BYTES = 600_000_000
_SAMPLE = 200


@dataclass(frozen=True, kw_only=True)
class Effort:
    """What an encoder does for an average example that is laid out in one way."""

    depth: int
    operations: float
    pieces: float
    numbers: float
    """In the vectors of one layer."""
    features: int
    """That a probe reads in each of its rows."""
    weight_bytes: int

    @classmethod
    def of(cls, encoder: Encoder, inputs: Sequence[Input], layout: Layout) -> Self:
        sample = inputs[:: -(-len(inputs) // _SAMPLE)]
        parts, shape = encoder_inputs(sample, layout)
        positions = measure_lengths(encoder.tokenizer, parts, shape).positions
        width = encoder.traits.width
        return cls(
            depth=encoder.traits.depth,
            operations=encoder.operations(positions.mean()) * len(parts) / len(sample),
            pieces=positions.sum() / len(sample),
            numbers=width * sum(places_in(part, shape) for part in parts) / len(sample),
            features=width * (4 if has_two_sides(inputs[0], layout) else 1),
            weight_bytes=sum(each.nbytes for each in encoder.parameters()),
        )

    def up_to(self, layer: int | str) -> float:
        """Multiply-adds. The embeddings have none, and count as one for each number."""
        share = layer / self.depth if isinstance(layer, int) and self.depth else 1
        return self.operations * share + self.numbers


class Needs(NamedTuple):
    seconds: float = 0.0
    memory: float = 0.0
    disk: float = 0.0

    @classmethod
    def in_turn(cls, parts: Iterable["Needs"]) -> "Needs":
        seconds, memory, disk = zip(cls(), *parts, strict=True)
        return cls(sum(seconds), max(memory), sum(disk))


class Forecast:
    """It takes no vector to be in the cache. Every process has the same."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        cpu = torch.device("cpu")
        own = _product_rate(device, dtype, mkl_is_slow()), _product_rate(cpu, torch.float32, False)
        encoding, self._fitting = world.agreed(own)
        self._encoding = ENCODING_SHARE * encoding * world.size()

    def encoding(self, effort: Effort, layer: int | str, examples: int) -> float:
        each = effort.up_to(layer) / self._encoding + effort.pieces * SECONDS_PER_PIECE
        return examples * each

    def fitting(self, effort: Effort, problem: Problem) -> float:
        gold, splits = problem.gold, problem.splits
        width = effort.features * (3 if problem.task.kind == "wordpair" else 1)
        rows = int(gold.sizes[splits.train].sum())
        sweeps = 2 * SWEEPS * rows * width * max(gold.outputs, FEWEST_OUTPUTS)
        axes = min(rows, width)
        rotation = 2 * min(rows, SAMPLE_ROWS) * width * axes + ROTATION * axes**3
        return len(splits.folds) * (sweeps + rotation) / self._fitting

    def probing(
        self, efforts: dict[Layout, Effort], taps: Sequence[Tap], problem: Problem
    ) -> Needs:
        """One encoder on all of a task's data."""
        examples, parts = len(problem.corpus.inputs), []
        for layout in dict.fromkeys(tap.layout for tap in taps):
            effort, own = efforts[layout], [tap for tap in taps if tap.layout == layout]
            deepest = max((tap.number for tap in own), key=effort.up_to)
            fits = -(-len(own) // world.size()) * self.fitting(effort, problem)
            layer = 2 * examples * effort.numbers
            working = min(layer, RESIDENT_BYTES) + min(2 * layer * len(own), SHARD_BYTES)
            parts.append(
                Needs(
                    seconds=self.encoding(effort, deepest, examples) + fits,
                    memory=LIBRARY_BYTES + effort.weight_bytes + working,
                    disk=layer * len(own),
                )
            )
        return Needs.in_turn(parts)


@cache
@torch.no_grad()
def _product_rate(device: torch.device, dtype: torch.dtype, rerouted: bool) -> float:
    """Multiply-adds a second, by the clock on the wall, so a busy machine counts as a slow one."""
    side = 768 if device.type == "cpu" else 4096
    matrix = torch.ones(side, side, device=device, dtype=dtype)
    weights, ends = torch.nn.ParameterList([matrix]), [time.perf_counter()]
    with at_full_speed(weights, side) if rerouted else nullcontext():
        while len(ends) < 4 or ends[-1] - ends[1] < 0.15:
            float(torch.nn.functional.linear(matrix, weights[0])[0, 0])
            ends.append(time.perf_counter())
    return side**3 / float(np.diff(ends[1:]).mean())
