"""What a run of `distil` is asked to do."""

import math
from dataclasses import dataclass

from regraft.core.errors import InputError, require_choice
from regraft.core.results import Tuning
from regraft.core.types import Kind
from regraft.training.schedules import SHAPES
from regraft.tuning.plan import Asked, TuningPlan

OUTPUTS, DISTILBERT, TINYBERT = METHODS = ("outputs", "distilbert", "tinybert")
KINDS: tuple[Kind, ...] = (
    *("class", "multilabel", "number", "tags", "spans"),
    *("similarity", "retrieval"),
)
TINYBERT_COPIES = 10


@dataclass(frozen=True, kw_only=True)
class Plan(Asked):
    """The arguments of `distil`. None leaves one to its default."""

    method: str = OUTPUTS
    student: str | None = None
    layers: int | None = None
    width: int | None = None
    heads: int | None = None
    temperature: float | None = None
    label_weight: float | None = None
    augment: int | None = None
    swaps: str | None = None
    general_steps: int | None = None
    steps: int | None = None
    budget: float | None = None
    """In seconds."""
    compare: bool = True
    allow_pickle: bool = False

    def __post_init__(self) -> None:
        require_choice("--method", self.method, METHODS)
        if self.schedule is not None:
            require_choice("--schedule", self.schedule, SHAPES)
        for name in ("epochs", "rate", "temperature"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name} is a number above 0, not {value}.")
        if self.label_weight is not None and not 0 <= self.label_weight <= 1:
            raise InputError(f"--label-weight is from 0 to 1, not {self.label_weight}.")
        if self.epochs and self.steps:
            raise InputError("--epochs and --steps both set the length of training. Give one.")
        if (self.width or self.heads) and (self.method != TINYBERT or self.student):
            raise InputError(
                "--width and --heads shape a new student, which only --method tinybert builds, "
                "and only without --student."
            )
        if self.swaps and not self.copies:
            raise InputError("--swaps gives the words for --augment. Give that too.")
        if self.general_steps is not None and self.method == OUTPUTS:
            raise InputError("--general-steps is for --method distilbert and --method tinybert.")

    @property
    def copies(self) -> int:
        """Of each training example, with words swapped."""
        if self.augment is not None:
            return self.augment
        return TINYBERT_COPIES if self.method == TINYBERT else 0

    @property
    def softening(self) -> float:
        return self.temperature or (1.0 if self.method == TINYBERT else 2.0)

    @property
    def labels_share(self) -> float:
        if self.label_weight is not None:
            return self.label_weight
        return 0.0 if self.method == TINYBERT else 0.5

    def settings(self, kind: Kind, rows: int, width: int, depth: int) -> Tuning:
        """As `tune` would train an encoder of that size on so many rows."""
        tuning = TuningPlan(
            strategies=(),
            seeds=(),
            layers=None,
            asked=self,
            steps=self.steps,
            budget=None,
            precision="auto",
            tensorboard=False,
        )
        return tuning.settings("full", kind=kind, rows=rows, width=width, depth=depth)
