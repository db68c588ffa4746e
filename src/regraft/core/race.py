"""What `results.json` says of races, frozen and tuned, and of how a score grows with labels."""

from typing import Literal

from regraft.core.records import Record

Estimator = Literal["probe", "logme", "hscore"]
ESTIMATORS: tuple[Estimator, ...] = ("probe", "logme", "hscore")
Exit = Literal["behind", "no better", "outranked", "no time", "failed"]
"""Shown to be behind the leader; shown to be at best tied with a cheaper runner; not chosen
when the race ended; too slow for the budget; or its encoder broke down."""


class Round(Record):
    examples: int
    """How many were fitted on."""
    dev: int
    precisions: dict[str, str]
    """Of each encoder that took part."""
    seconds: float


class Runner(Record):
    """One layer of one encoder. Its scores are from samples, and compare only within a round."""

    encoder: str
    layer: int
    pooling: str
    pairing: Literal["joined", "apart"] | None
    scores: list[float]
    """One for each round that it ran in."""
    gap: tuple[float, float] | None
    """The 95% interval of how far it was behind the leader of its last round."""
    left: Exit | None
    """None for a finalist, which has a row."""
    needs: float | None = None
    """If it left for lack of time, the budget in seconds that would have let it finish."""


class Race(Record):
    estimator: Estimator
    budget: float | None
    rounds: list[Round]
    runners: list[Runner]
    cut_short: bool = False
    """Whether the budget ended it while there were still rounds to run."""


class Trial(Record):
    """An encoder's first steps of tuning. Under cross-validation, the mean of two folds'."""

    encoder: str
    strategy: str
    step: int
    steps: int
    """Of the whole training."""
    dev: float
    dev_loss: float


class Growth(Record):
    """A probe's score on all the dev data, when it is fitted on more and more examples."""

    examples: list[int]
    dev: list[float]
    intervals: list[tuple[float, float]]
    gain: tuple[float, float]
    """The paired 95% interval of what the last doubling gained."""
