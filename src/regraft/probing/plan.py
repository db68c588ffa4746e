"""What a probe run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.race import Estimator
from regraft.core.types import Probe
from regraft.tasks.task import Task
from regraft.text.batches import Pooling
from regraft.text.layouts import Layout

LAST_LAYER = -1
MIX = -2
PAST_ANY_LAYER = 1000  # Where a range that is open at the top ends.


@dataclass(frozen=True, kw_only=True)
class Plan:
    """An empty list of encoders, layers or poolings asks for the default."""

    encoders: Sequence[str]
    layers: Sequence[int]
    poolings: Sequence[Pooling]
    pairing: Layout | None
    prefix: str | None
    window: int | None
    device: str | None
    precision: str
    allow_pickle: bool
    tolerance: float
    seed: int
    refit: bool
    with_text: bool
    """Whether the user's texts may be written to the run folder."""
    probes: Sequence[Probe] = ("linear",)
    width: int | None = None
    sample: int = 0
    """How many training targets the layers are compared on, or 0 for all."""
    control: bool = False
    code_length: bool = False
    perplexity: bool = False
    race: bool = False
    """Whether only the finalists of a race, or an estimator's choice, are fitted."""
    estimator: Estimator = "probe"
    budget: float | None = None

    def layouts_for(self, task: Task) -> list[Layout]:
        """In a suite, a task that cannot be read as `pairing` asks keeps its own way."""
        return [self.pairing] if self.pairing in task.layouts else task.layouts

    def layers_of(self, name: str, depth: int) -> list[int | Literal["mix"]]:
        if depth == 0:  # Word vectors stand beside whichever layers are asked of the others.
            return [0]
        wanted = {depth if layer == LAST_LAYER else layer for layer in self.layers}
        layers = [layer for layer in range(depth + 1) if layer in wanted or not wanted]
        if not layers and MIX not in wanted:
            raise InputError(f"its layers are 0 to {depth}, and --layers names none of them.")
        if PAST_ANY_LAYER not in wanted and max(wanted, default=0) > depth:
            progress.warn(f"{name}: its layers are 0 to {depth}, so it skips the higher ones.")
        return [*layers, "mix"] if MIX in wanted else list(layers)
