"""One optimizer step: accumulate the gradients of its batches, clip them, and move."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn

from regraft.core import world
from regraft.core.errors import InputError
from regraft.encoders.devices import multiplying_in
from regraft.objectives.base import Draw
from regraft.parallel.gathering import among
from regraft.parallel.replica import Replica
from regraft.training.checkpoints import Parts
from regraft.training.passes import Pass, Passes
from regraft.training.stages import Stage, Step

MOMENTS = ("exp_avg", "exp_avg_sq")
# Past these, a step is split. A CPU slows down on larger passes; a GPU has yet to fill up.
_POSITIONS_AT_ONCE = {"cpu": 2048, "mps": 4096}
_POSITIONS_ON_A_GPU = 16384


def positions_at_once(device: str) -> int:
    return _POSITIONS_AT_ONCE.get(device, _POSITIONS_ON_A_GPU)


class Diverged(InputError):
    """The loss or its gradient is no longer a finite number."""


class TooLarge(InputError, torch.OutOfMemoryError):
    """A pass does not fit the device, and cannot be split."""


class Taken(NamedTuple):
    loss: float
    gradient_norm: float


class Stepper:
    """AdamW, whose moments last from one stage to the next."""

    def __init__(self, replica: Replica, precision: torch.dtype, positions: int | None) -> None:
        self._replica, self._parts, self._precision = replica, replica.parts, precision
        self._device = next(iter(replica.parts.values())).device.type
        self._positions = positions or positions_at_once(self._device)
        self._scaler = torch.GradScaler(self._device, enabled=precision == torch.float16)
        self._moments: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)

    def begin(self, stage: Stage) -> None:
        self._replica.move_only(stage.rates)
        self._moving = [name for name in self._parts if name in stage.rates]
        groups: dict[tuple[float, bool], list[Tensor]] = defaultdict(list)
        for name in self._moving:
            # Biases, norms and embeddings keep their size: a rare word has no loss to hold it.
            decays = self._parts[name].dim() > 1 and "embed" not in name
            groups[stage.rates[name], decays].append(self._parts[name])
        self._optimizer = torch.optim.AdamW(
            [
                {"params": weights, "peak": peak, "weight_decay": stage.weight_decay * decays}
                for (peak, decays), weights in groups.items()
            ],
            betas=stage.betas,
            fused=True,
        )
        self._optimizer.state = self._moments  # type: ignore[assignment]
        self._clip = stage.clip
        # That sets the scaler up, which a process with no examples in a step would not.
        self._scaler.scale(torch.zeros((), device=self._device))

    def take(self, step: Step, draw: Draw, share_of_peak: float) -> Taken:
        self._replica.model.train()
        own_loss = self._gradients(Passes(step, draw, self._replica))
        losses, squares = zip(*world.from_each((own_loss, self._squared_norm())), strict=True)
        loss = sum(losses[:: self._replica.mesh.ways])
        norm = math.sqrt(sum(squares)) / self._scaler.get_scale()
        # In float16 the scaler finds its range by overflowing, and skips those steps.
        if not math.isfinite(loss) or not (math.isfinite(norm) or self._scaler.is_enabled()):
            raise Diverged(f"the {'gradient' if math.isfinite(loss) else 'loss'} is not finite")
        if gradients := list(self._reached().values()):
            # An overflow in one process's part must show in that of every other.
            shrink = self._clip / (norm + 1e-6) if math.isfinite(norm) else math.nan
            if not shrink >= 1:
                torch._foreach_mul_(gradients, shrink)
            for group in self._optimizer.param_groups:
                group["lr"] = group["peak"] * share_of_peak
            self._scaler.step(self._optimizer)
            self._scaler.update()
        return Taken(loss, norm)

    def _gradients(self, planned: Passes) -> float:
        """Gives this replica's part of the loss."""
        passes, counts = planned.settled(planned.own(self._positions))
        while True:
            self._replica.zero_grad()
            try:
                with among(self._replica.mesh) if planned.in_common else nullcontext():
                    loss = sum(self._backward(each, counts) for each in passes)
                break
            except torch.OutOfMemoryError as error:
                if not planned.may_split or all(len(each.examples) == 1 for each in passes):
                    raise TooLarge(
                        "the device has run out of memory. Try --checkpoint-activations, "
                        "--accumulate 4, a smaller --batch-size or --window, or with several "
                        "processes --shard."
                    ) from error
                self._positions //= 2
                passes = planned.own(self._positions)
        self._replica.sum_gradients(self._moving)
        return loss

    def _backward(self, taken: Pass, counts: Mapping[str, int]) -> float:
        replica, device = self._replica, torch.device(self._device)
        terms = {name: term for name, term in taken.batch.terms.items() if term.targets}

        def work() -> Tensor:
            # The cache would hold a whole copy of every sharded weight.
            with multiplying_in(self._precision, device, cached=not replica.in_step):
                sums = taken.batch.sums(replica.model)
            means = [term.weight * sums[n].float() / counts[n] for n, term in terms.items()]
            return taken.share * torch.stack(means).sum()

        loss = replica.loss(work)
        replica.backward(self._scaler.scale(loss))
        return float(loss.detach())

    def _reached(self) -> dict[str, Tensor]:
        gradients = {name: self._parts[name].grad for name in self._moving}
        return {name: each for name, each in gradients.items() if each is not None}

    def _squared_norm(self) -> float:
        """This process's part of it."""
        by_copies: dict[int, list[Tensor]] = defaultdict(list)
        for name, gradient in self._reached().items():
            by_copies[self._replica.copies(name)].append(gradient)
        norms = {copies: nn.utils.get_total_norm(each) for copies, each in by_copies.items()}
        return sum(float(norm) ** 2 / copies for copies, norm in norms.items())

    def state(self) -> Parts:
        """The `MOMENTS` are divided as the weights are."""
        state: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for name, part in self._parts.items():
            for kind, value in self._moments.get(part, {}).items():
                state[kind][name] = value
        scaler = self._scaler.state_dict().items()
        return state | {"scaler": {name: torch.tensor(value) for name, value in scaler}}

    def restore(self, state: Parts) -> None:
        for kind in ("step", *MOMENTS):
            for name, value in state.get(kind, {}).items():
                self._moments[self._parts[name]][kind] = value.to(self._parts[name].device)
        self._scaler.load_state_dict(
            {n: each.item() for n, each in state.get("scaler", {}).items()}
        )
