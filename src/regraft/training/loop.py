"""The one training loop: a list of stages, run from the start or from the last checkpoint.

Order, masks and dropout are functions of the seed and the step. So a checkpoint holds no random
state, and a run that is stopped and resumed takes the very steps of an unbroken one.
"""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from regraft.core import progress, world
from regraft.core.parallelism import Parallelism
from regraft.core.results import CurvePoint
from regraft.encoders.devices import without_denormals
from regraft.objectives.base import Draw
from regraft.parallel.replica import Replica, replica_of
from regraft.training.checkpoints import Checkpoint, Checkpoints, Parts
from regraft.training.log import Log
from regraft.training.signals import HeldSignals
from regraft.training.stages import Stage, Step, epoch, steps_from
from regraft.training.stepping import MOMENTS, Diverged, Stepper

SECONDS_BETWEEN_CHECKPOINTS = 60.0
CHECKPOINT_SHARE = 0.03  # Of the time. A large model is saved less often.
TRIAL_STEPS = 6
TRIAL_SECONDS, TRIAL_ROUNDS = 2.0, 7
_DIVIDED = ("now", "best", *MOMENTS)


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = 0
    precision: torch.dtype = torch.float32
    positions: int | None = None
    """The most padded positions in one forward pass. A larger step is accumulated."""
    tensorboard: bool = False
    parallelism: Parallelism = field(default_factory=Parallelism)

    @property
    def identity(self) -> tuple[object, ...]:
        """What a run must keep if it is to resume."""
        return self.seed, self.precision


class Measured(NamedTuple):
    """On held-out data. Without a score, the lower loss is the better."""

    score: float | None
    loss: float
    terms: Mapping[str, float] = {}
    scores: Mapping[str, float] = {}


@dataclass(frozen=True, kw_only=True)
class Validation:
    measure: Callable[[], Measured | tuple[float, float]]
    every: int
    chooses: bool = True
    """Whether it may stop a stage and pick the weights. If not, it only draws the curve."""
    enough: Callable[[Sequence[CurvePoint]], bool] = lambda curve: False
    """Whether the curve so far is a reason to take no more steps."""
    pause_after: float = math.inf
    """From this step on, an evaluation ends the call with a checkpoint, to resume from or not."""


class History(BaseModel):
    step: int = 0
    stage: int = 0
    step_in_stage: int = 0
    position: int = 0
    """Steps through the data, which carry on from stage to stage while it stays the same."""
    losses: list[float] = []
    """Since the last evaluation."""
    curve: list[CurvePoint] = []
    best: CurvePoint | None = None
    stale: int = 0
    seconds: float = 0.0


def train(
    model: nn.Module,
    stages: Sequence[Stage],
    folder: Path,
    options: Options,
    validation: Validation | None = None,
    title: str = "training",
) -> History:
    """Leaves `model` with the chosen weights, frozen. `folder` gets the checkpoints and the log."""
    folder.mkdir(parents=True, exist_ok=True)
    with _training(model, options) as replica:
        if options.parallelism.shard and not replica.in_step:
            progress.warn("--shard has no effect on one replica. Give more --processes.")
        return _Loop(replica, stages, folder, options, validation).run(title)


def seconds_per_step(model: nn.Module, stage: Stage, options: Options, among: int = 1) -> float:
    """Found by taking a few steps at a rate of zero, which change no weight.

    A stage that is one `among` several to be timed gets its share of the trial.
    """
    steps = sorted(epoch(stage, options.seed, 0), key=_positions)
    trials = -(-TRIAL_STEPS // among)
    typical = [steps[int(len(steps) * (n + 0.5) / trials)] for n in range(trials)]
    with _training(model, options) as replica:
        stepper = Stepper(replica, options.precision, options.positions)
        stepper.begin(stage)
        stepper.take(typical[0], Draw(options.seed, 0), 0.0)
        rounds: list[float] = []
        while sum(rounds) < TRIAL_SECONDS / among and len(rounds) < TRIAL_ROUNDS:
            start = time.perf_counter()
            for step in typical:
                stepper.take(step, Draw(options.seed, 0), 0.0)
            rounds.append(world.agreed(time.perf_counter() - start))
    # The first steps of each shape are slow, while memory is found for them.
    seconds_per_position = statistics.median_low(rounds) / sum(map(_positions, typical))
    return seconds_per_position * sum(map(_positions, steps)) / len(steps)


def _positions(step: Step) -> int:
    return int(step.objective.shapes[step.examples].prod(1).sum())


@contextmanager
def _training(model: nn.Module, options: Options) -> Iterator[Replica]:
    device = next(model.parameters()).device
    try:
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            replica_of(model, options.parallelism) as replica,
            torch.enable_grad(),
            without_denormals(),
        ):
            yield replica
    finally:
        model.eval().requires_grad_(False).zero_grad()


class _Loop:
    def __init__(
        self,
        replica: Replica,
        stages: Sequence[Stage],
        folder: Path,
        options: Options,
        validation: Validation | None,
    ) -> None:
        self._replica, self._stages, self._folder = replica, stages, folder
        self._options, self._validation = options, validation
        self._stepper = Stepper(replica, options.precision, options.positions)
        self._checkpoints = Checkpoints(folder)
        moving = {name for stage in stages for name in stage.rates}
        self._weights = {name: each for name, each in replica.parts.items() if name in moving}
        self._best: Mapping[str, Tensor] = {}
        self._history = History()
        self._log: Log | None = None
        self._save_at = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS

    def run(self, title: str) -> History:
        self._resume(title)
        history = self._history
        left = sum(stage.steps for stage in self._stages[history.stage :]) - history.step_in_stage
        with ExitStack() as stack:
            if world.is_first():
                log = Log(self._folder, history.step, tensorboard=self._options.tensorboard)
                self._log = stack.enter_context(closing(log))
            advance = stack.enter_context(progress.step(title, left))
            held = stack.enter_context(HeldSignals())
            while history.stage < len(self._stages) and not self._pauses:
                for _ in self._steps(self._stages[history.stage]):
                    advance(1, self._status())
                    self._save_or_stop(held)
                    if self._pauses:
                        return history
                advance(self._stages[history.stage].steps - history.step_in_stage)
                self._end_stage()
        return history

    @property
    def _pauses(self) -> bool:
        curve, validation = self._history.curve, self._validation
        return bool(validation and curve and curve[-1].step >= validation.pause_after)

    def _save_or_stop(self, held: HeldSignals) -> None:
        """A signal to one process, or one clock's being due, holds for all."""
        news = world.from_each((held.caught, time.monotonic() >= self._save_at))
        signals = [caught for caught, _ in news if caught]
        if signals or self._pauses or any(due for _, due in news):
            self._save()
        if signals:
            progress.say(f"Stopping, with step {self._history.step:,} saved.")
            held.release(signals[0])

    def _steps(self, stage: Stage) -> Iterator[None]:
        history, seed = self._history, self._options.seed
        self._stepper.begin(stage)
        steps = steps_from(stage, seed, history.position)
        while history.step_in_stage < stage.steps and not self._ends_early(stage):
            start = time.perf_counter()
            step, epochs = next(steps)
            self._step(stage, step, Draw(seed, int(epochs)), epochs)
            ends = history.step_in_stage == stage.steps and self._settles(stage)
            if self._validation and (ends or history.step % self._validation.every == 0):
                self._evaluate(stage, history.seconds + time.perf_counter() - start)
            history.seconds += time.perf_counter() - start
            yield

    def _step(self, stage: Stage, step: Step, draw: Draw, epochs: float) -> None:
        history = self._history
        key = np.random.SeedSequence([draw.seed, history.step, self._replica.mesh.replica])
        torch.manual_seed(int(key.generate_state(1)[0]))
        share = stage.schedule(history.step_in_stage)
        try:
            taken = self._stepper.take(step, draw, share)
        except Diverged as error:
            half = self._options.precision == torch.float16
            raise Diverged(
                f"training stopped at step {history.step + 1:,}, as {error}. Try "
                f"{'--precision bfloat16 or float32' if half else 'a lower --rate'}. The log "
                f"and any checkpoints from before then stay in {self._folder}."
            ) from None
        history.step += 1
        history.step_in_stage += 1
        history.position += 1
        history.losses = [*history.losses[-999:], taken.loss]
        if self._log:
            rate = share * max(stage.rates.values())
            self._log.write(history.step, stage.name, epoch=epochs, rate=rate, **taken._asdict())

    def _evaluate(self, stage: Stage, seconds: float) -> None:
        assert self._validation
        history = self._history
        with self._replica.whole(), torch.no_grad():
            self._replica.model.eval()
            measured, seconds = world.agreed((Measured(*self._validation.measure()), seconds))
        loss = measured.loss
        score = -loss if measured.score is None else measured.score
        if not np.isfinite([score, loss]).all():
            raise Diverged(
                f"training stopped at step {history.step:,}, as the dev loss is not finite. Try a "
                f"lower --rate. The log and any checkpoints from before stay in {self._folder}."
            )
        point = CurvePoint(
            step=history.step,
            seconds=round(seconds, 2),
            loss=float(np.mean(history.losses)),
            dev=score,
            dev_loss=loss,
            terms=dict(measured.terms),
            scores=dict(measured.scores),
        )
        self._keep(point, chooses=self._validation.chooses)
        if self._log:
            named = {f"dev_loss/{name}": value for name, value in point.terms.items()}
            named |= {f"dev/{name}": value for name, value in point.scores.items()}
            self._log.write(history.step, stage.name, **(named or {"dev": score}), dev_loss=loss)

    def _keep(self, point: CurvePoint, *, chooses: bool) -> None:
        """Add it to the curve, and if it is the best so far, remember the weights."""
        history = self._history
        # The score of a model that is still learning can lag behind its loss, or sit at 0.
        learning = all(point.dev_loss < earlier.dev_loss for earlier in history.curve)
        history.curve.append(point)
        history.losses = []
        history.stale = 0 if learning else history.stale + 1
        best = history.best
        if chooses and (not best or (point.dev, -point.dev_loss) > (best.dev, -best.dev_loss)):
            history.best, history.stale = point, 0
            self._best = {
                name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()
            }

    def _settles(self, stage: Stage) -> bool:
        """Whether the stage ends on the best weights so far."""
        return bool(stage.patience) or stage is self._stages[-1]

    def _ends_early(self, stage: Stage) -> bool:
        history = self._history
        if self._validation and history.curve and self._validation.enough(history.curve):
            return True
        return bool(history.best and stage.patience and history.stale >= stage.patience)

    def _end_stage(self) -> None:
        history = self._history
        ended, *later = self._stages[history.stage :]
        if self._settles(ended):
            self._set(self._best)
        if later and (later[0].mixture, later[0].batch_size) != (ended.mixture, ended.batch_size):
            history.position = 0
        history.stage, history.step_in_stage, history.stale = history.stage + 1, 0, 0

    def _status(self) -> str:
        history = self._history
        recent = history.losses[-20:] or [history.curve[-1].loss]
        dev = ""
        if history.curve:
            last = history.curve[-1]
            scored = last.scores or not last.terms
            dev = f", dev {last.dev:.1f}" if scored else f", dev loss {last.dev_loss:.3f}"
        return f"loss {np.mean(recent):.3f}{dev}"

    @torch.no_grad()
    def _set(self, weights: Mapping[str, Tensor]) -> None:
        for name, weight in weights.items():
            self._weights[name].copy_(weight)

    def _save(self) -> None:
        start = time.monotonic()
        parts = {"now": self._weights, "best": self._best, **self._stepper.state()}
        checkpoint = Checkpoint(self._history.model_dump_json(), _each(self._replica.stored, parts))
        self._checkpoints.save(self._history.step, checkpoint)
        now = time.monotonic()
        self._save_at = now + max(SECONDS_BETWEEN_CHECKPOINTS, (now - start) / CHECKPOINT_SHARE)

    def _resume(self, title: str) -> None:
        replica = self._replica
        if checkpoint := self._checkpoints.latest(
            lambda part, name: replica.blank(name) if part in _DIVIDED else None
        ):
            self._history = History.model_validate_json(checkpoint.state)
            parts = _each(replica.part_of, checkpoint.parts)
            self._set(parts["now"])
            self._best = {name: each.cpu() for name, each in parts.get("best", {}).items()}
            self._stepper.restore(parts)
            progress.say(f"{title}: resuming after step {self._history.step:,}")


def _each(change: Callable[[str, Tensor], Tensor], parts: Parts) -> Parts:
    """Changes the tensors that are divided as the weights are."""
    return {
        part: {name: change(name, each) if part in _DIVIDED else each for name, each in own.items()}
        for part, own in parts.items()
    }
