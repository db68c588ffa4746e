"""`--max-latency` and `--max-size`: which layers and baselines of a run could be served."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Literal, NamedTuple

import torch

from regraft.core import progress, world
from regraft.core.errors import InputError
from regraft.core.limits import CostlyBaseline, Limiting, Limits, Reach, Serving
from regraft.core.results import Failure
from regraft.core.types import MATCHING_KINDS, Probe
from regraft.encoders.base import Encoder
from regraft.encoders.loading import load_encoder
from regraft.models.model import Model
from regraft.probing.candidates import Candidate, manifest_of, typical_requests
from regraft.probing.comparison import Comparison
from regraft.probing.fitting import Problem
from regraft.probing.plan import Plan
from regraft.probing.reach import Exporter, quiet_latencies, reach_of
from regraft.probing.supply import Supply
from regraft.runtime.manifest import Design, HeadKind
from regraft.runtime.predictor import Predictor
from regraft.text.layouts import encoder_inputs

Layers = list[int | Literal["mix"]]
_LIGHTEST_FIRST: tuple[Probe, ...] = ("linear", "mlp", "lstm", "bilstm")


class _Key(NamedTuple):
    encoder: str
    strategy: str | None
    matching: bool
    """A model that compares vectors has no export, so a suite may need two reaches."""


class Gate:
    """With no limits, it lets all through and measures nothing."""

    def __init__(
        self,
        limits: Limits,
        exporter: Exporter,
        *,
        baseline_will_do: bool = False,
        known: Sequence[Reach] = (),
    ) -> None:
        """What is `known`, from an earlier run, is not measured again."""
        self.limits, self.exporter = limits, exporter
        self._baseline_will_do, self._known = baseline_will_do, known
        self._reaches: dict[_Key, Reach] = {}
        self._baselines: list[CostlyBaseline] = []

    def layers(
        self, wanted: Layers, supply: Supply, plan: Plan, problems: Sequence[Problem]
    ) -> Layers:
        """Those that could be served under the lightest probe, on the task of the longest texts."""
        if not self.limits:
            return wanted
        problem = max(problems, key=partial(_positions, supply, plan))
        design, cut = _lightest(supply, plan, problem), cuts_on_cpu(supply)
        name, top = supply.source.name, supply.traits.depth
        with supply.clock("limits"):
            reach = self.reach(name, top, problem, lambda depth: Model(cut(depth), design))
        return self.among(wanted, reach)

    def reach(
        self,
        name: str,
        top: int,
        problem: Problem,
        model_at: Callable[[int], Model],
        strategy: str | None = None,
    ) -> Reach:
        """Measured once, by the first process. `model_at` is that of `reach_of`."""
        key = _Key(name, strategy, problem.task.kind in MATCHING_KINDS)
        if key not in self._reaches:
            known = (e for e in self._known if (e.encoder, e.strategy, e.top) == (*key[:2], top))
            if (found := next(known, None)) is None:
                measure = partial(reach_of, model_at, top, problem, self.limits, self.exporter)
                with progress.step(f"{name}: checking {self.limits}"):
                    found = world.on_first(measure)
            self._reaches[key] = found.model_copy(update={"encoder": name, "strategy": strategy})
        return self._reaches[key]

    def among(self, wanted: Layers, reach: Reach) -> Layers:
        """A mix reads every layer."""
        limits, deepest = self.limits, reach.deepest
        if deepest is None:
            raise InputError(
                f"no layer of it meets {limits}. Even layer 0 would take "
                f"{limits.cost(reach.layers[0])}."
            )
        depths = {each: reach.top if each == "mix" else each for each in wanted}
        kept = [each for each in wanted if depths[each] <= deepest]
        if wanted and not kept:
            lowest = min(depths.values())
            raise InputError(
                f"no layer that was asked for meets {limits}: cut at layer {lowest}, it would take "
                f"{limits.cost(reach.layers[lowest])}. Layer {deepest} is the deepest that does: "
                f"give --layers {deepest}."
            )
        return kept

    def deepest(self, name: str, top: int, problem: Problem) -> int:
        """Of an encoder that has been let through."""
        reach = self._reaches.get(_Key(name, None, problem.task.kind in MATCHING_KINDS))
        return top if reach is None else reach.deepest or 0

    def check_encoders(self, failures: Sequence[Failure]) -> None:
        """For a run that has no encoder left. It goes on only if a baseline may be its answer."""
        if not (self._baseline_will_do and self._shut_out(failures)):
            raise self._nothing_fits(failures, [])

    def sift(self, comparisons: Sequence[Comparison], failures: Sequence[Failure]) -> None:
        """Drop the baselines that pass a limit. The majority label costs nothing, and stays."""
        for comparison in comparisons if self.limits else ():
            sifted = (self._sifted(comparison.problem, each) for each in comparison.candidates)
            comparison.candidates[:] = kept = list(filter(None, sifted))
            if self._baseline_will_do and all(each.method == "majority" for each in kept):
                raise self._nothing_fits(failures, self._baselines)

    def record(self) -> Limiting | None:
        reaches = list(self._reaches.values())
        found = Limiting(limits=self.limits, encoders=reaches, baselines=self._baselines, models={})
        return found if self.limits else None

    def _sifted(self, problem: Problem, row: Candidate) -> Candidate | None:
        if not row.baseline or row.method == "majority":
            return row
        if row.cost.latency_ms > (self.limits.max_latency_ms or math.inf):
            row = _timed_again(problem, row)  # It may have met a busy moment.
        serving = Serving(size_mb=row.cost.size_mb, latency_ms=row.cost.latency_ms)
        if self.limits.allow(serving):
            return row
        self._baselines.append(
            CostlyBaseline(task=problem.task.name, name=row.name, serving=serving)
        )
        return None

    def _shut_out(self, failures: Sequence[Failure]) -> bool:
        """Whether it was the limits that left out each of them."""
        barred = {each.encoder for each in self._reaches.values() if each.deepest is None}
        return all(each.encoder in barred for each in failures)

    def _nothing_fits(
        self, failures: Sequence[Failure], baselines: Sequence[CostlyBaseline]
    ) -> InputError:
        reasons = "".join(f"\n  {each.encoder}: {each.reason}" for each in failures)
        if not (self.limits and self._shut_out(failures)):
            return InputError(f"no encoder could be used.{reasons}")
        offers = {f"{each.encoder} at layer 0": each.layers[0] for each in self._reaches.values()}
        offers |= {f"the {each.name} baseline": each.serving for each in baselines}
        cheapest = min(offers, key=lambda name: self.limits.strain(offers[name]))
        return InputError(
            f"{'nothing' if baselines else 'no encoder'} meets {self.limits}. The cheapest on "
            f"offer is {cheapest}, which takes {self.limits.cost(offers[cheapest])}. Allow that "
            f"much, or name a smaller encoder with -e.{reasons if failures[1:] else ''}"
        )


def copy_on_cpu(supply: Supply, dtype: torch.dtype = torch.float32) -> Encoder:
    loading = replace(supply.loading, device=torch.device("cpu"), dtype=dtype)
    return load_encoder(supply.source, loading)


def cuts_on_cpu(supply: Supply, dtype: torch.dtype = torch.float32) -> Callable[[int], Encoder]:
    """Where a model is served. Cuts share their weights, so the supply's own must not move."""
    if (supply.loading.device.type, supply.loading.dtype) == ("cpu", dtype):
        return supply.encoder
    whole = cache(partial(copy_on_cpu, supply, dtype))
    return lambda depth: whole().cut(depth)


def _positions(supply: Supply, plan: Plan, problem: Problem) -> int:
    """How many the encoder reads for a typical request."""
    requests, layout = typical_requests(problem), plan.layouts_for(problem.task)[0]
    parts = supply.encoder().tokenizer(*encoder_inputs(requests, layout))
    return sum(len(window.ids) for part in parts for window in part.windows) // len(requests)


def _timed_again(problem: Problem, baseline: Candidate) -> Candidate:
    built = baseline.build(False)
    predictor = Predictor(manifest_of(problem, built, baseline.method), built.model.logits)
    (latency,) = world.on_first(partial(quiet_latencies, [predictor], typical_requests(problem)))
    return replace(baseline, cost=baseline.cost._replace(latency_ms=latency))


def _lightest(supply: Supply, plan: Plan, problem: Problem) -> Design:
    task = problem.task
    probe = min(plan.probes, key=_LIGHTEST_FIRST.index)
    head: HeadKind = "bilinear" if task.kind == "tree" else probe
    return Design(
        pooling=next(iter(plan.poolings), "mean"),
        layout=plan.layouts_for(task)[0],
        links=task.kind == "wordpair",
        marks=task.marks,
        head=head,
        width=supply.traits.width,
        outputs=problem.gold.outputs,
    )
