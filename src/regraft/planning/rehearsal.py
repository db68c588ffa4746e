"""The passes of a stage, as one replica would take them, run on a hollow model."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from regraft.core.parallelism import Parallelism
from regraft.core.types import Array
from regraft.encoders.devices import batch_tokens, multiplying_in
from regraft.objectives.base import Batch, Draw
from regraft.parallel.replica import Replica
from regraft.planning.dividing import Imagined, narrow, noting_messages
from regraft.planning.gpu_kernels import as_on_a_gpu
from regraft.planning.hardware import Hardware
from regraft.planning.hollow import CPU, Hollow, aten
from regraft.planning.tracing import Trace
from regraft.text.feeds import by_length
from regraft.training.passes import Passes
from regraft.training.stages import Stage, Step, epoch

TYPICAL_PASSES = 3
_STEPS_LAID_OUT, _PASSES_MARKED = 200, 60
_PRODUCTS_IN_A_HEAD = 6  # Two matrices, forward and twice backward.
_PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.baddbmm)
_DRAW = Draw(0, 0)


class Traced(NamedTuple):
    positions: int
    """With their padding."""
    trace: Trace
    laying_out: float
    """The seconds that its masks and targets took."""


class PassLayout(NamedTuple):
    """One replica's passes. Amounts are those of an average step."""

    passes: float
    positions: float
    typical: list[Array]
    largest: Array
    most_passes: int
    in_order: list[Array]


class _Grouping(Passes):
    def groups(self, positions: int) -> list[Array]:
        """Where replicas share a pass, each encodes about the part that it would have alone."""
        own = self.step.examples[:: self.replica.mesh.replicas]
        return [own] if self.step.objective.whole else self._groups(own, positions)


def _met(seen: Counter[Any], draws: float) -> float:
    """How many kinds so many draws would show, if new ones come ever more seldom."""
    once = sum(count == 1 for count in seen.values())
    return len(seen) + once * max(0.0, math.log(draws / seen.total()))


class Rehearsal:
    def __init__(
        self,
        hollow: Hollow,
        model: nn.Module,
        stage: Stage,
        mesh: Imagined,
        asked: Parallelism,
        hardware: Hardware,
    ) -> None:
        self._hollow, self._model, self._stage, self._hardware = hollow, model, stage, hardware
        self._replica, self._mesh = Replica(model, mesh, asked), mesh
        (self._objective,) = stage.mixture
        self._is_split = False
        self._traced: dict[tuple[int, ...], Traced] = {}
        count = len(self._objective.shapes)
        if 4 * stage.batch_size <= count:
            full = (each for each in epoch(stage, 0, 0) if len(each.examples) == stage.batch_size)
            self._steps = list(islice(full, _STEPS_LAID_OUT))
        else:  # The sample has too few examples, so they come round again.
            order = np.random.default_rng(0).permutation(count)
            self._steps = [Step(self._objective, np.resize(order, stage.batch_size))]

    @property
    def may_split(self) -> bool:
        return _Grouping(self._steps[0], _DRAW, self._replica).may_split

    def layout(self, positions: int) -> PassLayout:
        steps = [_Grouping(each, _DRAW, self._replica).groups(positions) for each in self._steps]
        in_order = [each for step in steps for each in step]
        lengths = self._objective.shapes.prod(1)
        groups = sorted(in_order, key=lambda each: (self._shape(each), lengths[each].sum()))
        ends = np.cumsum([self._positions(each) for each in groups])
        middles = ends[-1] * (np.arange(TYPICAL_PASSES) + 0.5) / TYPICAL_PASSES
        return PassLayout(
            passes=len(groups) / len(steps),
            positions=float(ends[-1]) / len(steps),
            typical=[groups[at] for at in np.searchsorted(ends, middles)],
            largest=max(reversed(groups), key=self._positions),
            most_passes=max(map(len, steps)),
            in_order=in_order,
        )

    def distinct_products(self, layout: PassLayout, steps: int) -> float:
        """About how many shapes of matrix product a run of that length meets."""
        passes = steps * layout.passes
        marked = list(islice(cycle(layout.in_order), min(math.ceil(passes), _PASSES_MARKED)))
        shapes = Counter(map(self._shape, marked))
        batches = (self._objective.batch(each, Draw(0, n)) for n, each in enumerate(marked))
        targets = Counter(tuple(batch.terms.values()) for batch in batches)
        calls = self.training(layout.largest).trace.calls
        in_a_pass = sum(call.operator.overloadpacket in _PRODUCTS for call in calls)
        return in_a_pass * _met(shapes, passes) + _PRODUCTS_IN_A_HEAD * (_met(targets, passes) - 1)

    def split(self) -> None:
        with self._hollow:
            narrow(self._model, self._mesh.ways)
        self._is_split, self._traced = True, {}

    def training(self, examples: Array) -> Traced:
        """Passes of one shape are traced once."""
        if (shape := self._shape(examples)) not in self._traced:
            (batch, seconds), trace = self._batch(examples), Trace()
            with ExitStack() as stack:
                for name, weight in self._model.named_parameters():
                    if weight.requires_grad_(name in self._stage.rates).requires_grad:
                        hook = weight.register_post_accumulate_grad_hook(trace.take_gradient)
                        stack.callback(hook.remove)
                if self._is_split:
                    stack.enter_context(noting_messages(self._model, trace))
                stack.enter_context(self._running(trace, training=True))
                with self._autocast():
                    sums = batch.sums(self._model)
                torch.stack([each.float() for each in sums.values()]).sum().backward()
            self._traced[shape] = Traced(self._positions(examples), trace, seconds)
        return self._traced[shape]

    def evaluation(self) -> Traced:
        """A full pass over held-out examples."""
        shapes, at_once = self._objective.shapes, batch_tokens(torch.device(self._hardware.kind))
        count = math.ceil(at_once / shapes.prod(1).mean())
        sample = np.resize(np.random.default_rng(0).permutation(len(shapes)), count)
        examples = max((sample[each] for each in by_length(shapes[sample], at_once)), key=len)
        (batch, seconds), trace = self._batch(examples), Trace()
        with self._running(trace, training=False), self._autocast():
            batch.sums(self._model)
        return Traced(self._positions(examples), trace, seconds)

    def upkeep(self, size: int) -> Sequence[Trace]:
        """On gradients of so many bytes: adding a pass's to them, and a step of AdamW."""
        adding, moving = Trace(), Trace()
        with self._hollow:
            weights, gradients, *moments = (torch.empty(size // 4) for _ in range(4))
            step = torch.ones(())
        with self._hollow.watched(adding):
            gradients.add_(weights)
        with self._hollow.watched(moving):
            gradients.mul_(float(gradients.norm()))
            torch._fused_adamw_(
                [weights], [gradients], [moments[0]], [moments[1]], [], [step],
                lr=1e-4, beta1=0.9, beta2=0.999, weight_decay=0.01, eps=1e-8,
                amsgrad=False, maximize=False,
            )  # fmt: skip
        return adding, moving

    def _batch(self, examples: Array) -> tuple[Batch, float]:
        self._objective.batch(examples[:1], _DRAW)  # The first call fills caches.
        start = time.process_time()
        return self._objective.batch(examples, _DRAW), time.process_time() - start

    @contextmanager
    def _running(self, trace: Trace, *, training: bool) -> Iterator[None]:
        with ExitStack() as stack:
            if self._hardware.kind != "cpu":
                stack.enter_context(as_on_a_gpu(self._hollow))
            self._model.train(training)
            with self._hollow.watched(trace), torch.set_grad_enabled(training):
                yield

    def _autocast(self) -> torch.autocast:
        return multiplying_in(self._hardware.precision, CPU, cached=not self._replica.in_step)

    def _shape(self, examples: Array) -> tuple[int, int]:
        shapes = self._objective.shapes[examples]
        return int(shapes[:, 1].max()), int(shapes[:, 0].sum())

    def _positions(self, examples: Array) -> int:
        return math.prod(self._shape(examples))
