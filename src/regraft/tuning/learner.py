"""One strategy on one encoder: its model, and how that is trained on some of the examples."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor

from regraft.core.results import Tuning
from regraft.core.types import Array
from regraft.encoders.base import Encoder
from regraft.models.crf import CRF
from regraft.models.grid import at_sites
from regraft.models.heads import Linear, Readout
from regraft.models.model import MAIN, Model
from regraft.models.probes import Probe
from regraft.objectives.inputs import Inputs
from regraft.objectives.labelled import CHAIN, Labelled
from regraft.probing.fitting import Problem
from regraft.probing.solver import prior_logits
from regraft.runtime.manifest import Design
from regraft.tasks.schemes import constrained
from regraft.training.stages import Stage
from regraft.tuning.deciding import Rule, Table
from regraft.tuning.strategies import Rates, opened, stages

HEAD_RATE = 2e-3
TABLE_RATE = 2e-2  # A mix and a CRF have few weights, which must travel far.
_LINEAR_PACE = 0.02
_VECTORS_TO_STANDARDISE = 8192


@dataclass(frozen=True, kw_only=True)
class Learner:
    problem: Problem
    load: Callable[[], Encoder]
    """Gives the encoder anew, with its original weights."""
    design: Design
    settings: Tuning
    inputs: Inputs

    @contextmanager
    def session(self, seed: int) -> Iterator["Session"]:
        """A new model to train. Afterwards it is a plain one: no CRF module, and LoRA merged."""
        encoder = self.load()
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            model = Model(encoder, self.design).requires_grad_(False)
            with opened(encoder, self.settings, self.inputs.pieces) as layers:
                yield Session(self, model, layers)
        if CHAIN in model.heads:
            del model.heads[CHAIN]

    @cached_property
    def units(self) -> tuple[float, float]:
        """The spread and the mean by which numbers are standardised for training."""
        gold = self.problem.gold
        if gold.kind != "number":
            return 1.0, 0.0
        values = gold.to_learn(gold.rows(self.problem.splits.train))
        return float(values.std()) or 1.0, float(values.mean())

    def calibrate(self, model: Model, rule: Rule) -> None:
        if isinstance(head := model.heads[MAIN], Readout):
            head.rescale(*self.units)
            head.rescale(rule.scale, rule.shift)

    def steps_in_epoch(self, examples: Array) -> int:
        return math.ceil(len(examples) / self.settings.batch_size)


class Session:
    def __init__(self, learner: Learner, model: Model, layers: dict[int, Rates]) -> None:
        self._learner, self.model, self._layers = learner, model, layers
        self._frozen = not layers

    def stages(self, examples: Array, steps: int) -> list[Stage]:
        learner, model = self._learner, self.model
        gold = learner.problem.gold.take(examples)
        if self._frozen:
            learner.inputs.store(model, f"{model.encoder.name}: encoding every layer")
        if isinstance(head := model.heads[MAIN], Probe):
            head.standardise(self._sample_vectors(examples))
        if gold.kind == "number":
            spread, mean = learner.units
            gold = replace(gold, values=(gold.to_learn() - mean) / spread)
        elif isinstance(head, Readout):
            head.bias.copy_(torch.from_numpy(prior_logits(gold.kind, gold.values, gold.known)))
        if learner.settings.crf:
            allowed, values = constrained(gold)
            model.heads[CHAIN] = CRF(torch.from_numpy(allowed)).to(model.encoder.device)
            gold = replace(gold, values=values)
        objective = Labelled(learner.inputs, examples, gold, frozen=self._frozen)
        made = stages(learner.settings, steps, objective, self._head_rates(examples), self._layers)
        return [replace(each, weight_decay=0) for each in made] if model.design.probe else made

    def logits(self, examples: Array) -> list[Array]:
        each = self._learner.inputs.logits(self.model, examples, frozen=self._frozen)
        if self._learner.problem.gold.kind == "number":
            spread, mean = self._learner.units
            each = [logits * spread + mean for logits in each]
        return each

    def table(self) -> Table:
        heads = self.model.heads
        return cast(CRF, heads[CHAIN]).table() if CHAIN in heads else ()

    def _sample_vectors(self, examples: Array) -> Tensor:
        inputs = self._learner.inputs
        step = math.ceil(inputs.shapes[examples].prod(1).sum() / _VECTORS_TO_STANDARDISE)
        parts = np.array_split(examples[::step], math.ceil(len(examples[::step]) / 16))
        grids = (inputs.vectors(self.model, part, frozen=True) for part in parts)
        return torch.cat([vectors[present] for vectors, present in grids])

    def _head_rates(self, examples: Array) -> Rates:
        model, head = self.model, self.model.heads[MAIN]
        alone = model.design.mix or model.design.probe
        own = self._learner.settings.rate if alone else HEAD_RATE
        rates = {
            name: own if name.startswith(f"heads.{MAIN}.") else TABLE_RATE
            for name, _ in model.named_parameters()
            if not name.startswith("encoder.")
        }
        if isinstance(head, Linear):
            # The length of a feature vector runs from 2 to thousands, by encoder and layer.
            shortest = np.argsort(self._learner.inputs.shapes[examples].prod(1), kind="stable")
            sample = examples[shortest[len(examples) // 4 :][:8]]
            grid = self._learner.inputs.vectors(model, sample, frozen=self._frozen)
            sites = self._learner.inputs.sites(sample, model.encoder.device)
            lengths = at_sites(head.features(*grid), sites).norm(dim=-1)
            length = float(lengths[lengths > 0].mean())
            head.weight.mul_(min(1, 5 / length))
            # Rounded, so that no last digit can differ on resuming.
            rates[f"heads.{MAIN}.weight"] = float(f"{_LINEAR_PACE / length:.1g}")
        return rates
