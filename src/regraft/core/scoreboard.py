"""The part of `results.json` that scores whole systems on a suite."""

from typing import Literal

from regraft.core.records import Record

Shortfall = Literal["hidden", "stand-in", "sample"]
"""Why a task's score is not its official one: a dev set stands in for hidden test labels, another
corpus or split stands in for its own, or only a sample was used."""

PROBED, BASELINE = "probed", "baseline"


class Event(Record):
    """A task, or a diagnostic set that a task's model is put to."""

    name: str
    task: str
    average: str | None
    """The one that it counts towards. A diagnostic set counts towards none."""
    measures: list[str]
    """Each of its metrics on each of its test sets, in words."""
    examples: int
    partial: list[Shortfall]


class Average(Record):
    name: str
    tasks: list[str]
    missing: list[str]
    """Those of its tasks that were not run."""
    partial: bool


class Mark(Record):
    """A system on one event."""

    rows: list[int]
    """The row that dev data chose, or one for each seed. Scores are the mean over them."""
    measures: list[float]
    score: float
    """The mean of `measures`."""
    interval: tuple[float, float]
    dev: float
    corrected: bool = False
    phenomena: dict[str, float]
    """For a diagnostic set, the score on the examples that show each."""


class Total(Record):
    """A system's mean over the tasks of one average."""

    score: float | None
    """None unless the average is whole."""
    partial_score: float | None
    """None unless it is partial."""
    interval: tuple[float, float]
    dev: float
    behind: tuple[float, float] | None
    """The paired 95% interval of its gap to the best on dev data, which itself has None."""


class System(Record):
    encoder: str | None
    method: str
    """`probed`, a tuning strategy, or `baseline` for each task's best."""
    marks: dict[str, Mark]
    totals: dict[str, Total]


class Scoreboard(Record):
    events: list[Event]
    averages: list[Average]
    systems: list[System]


class Submission(Record):
    """The predictions for a leaderboard."""

    archive: str
    """Relative to the run folder."""
    files: dict[str, int]
    """How many predictions each has."""
    missing: list[str]
    """The files that the leaderboard also wants."""
