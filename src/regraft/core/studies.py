"""What `results.json` holds after a study, and what `--dry-run` foresees of one."""

from typing import Any, Literal

from regraft.core.records import Record
from regraft.core.results import Finding, Interval, RunRecord, Scored, Skipped

Equal = Literal["tokens", "steps", "operations", "time", "epochs", "nothing"]
LayerName = int | Literal["mix"]
MEAN = "mean"


class StudyTask(Record):
    name: str
    kind: str
    metric: str
    warnings: list[str]
    source: str
    stands_in_for: str | None
    sizes: dict[str, int]
    """Of `train`, `dev` and each test set. An arm's `examples` may take less of the first."""


class Measure(Record):
    """A score that arms are compared on: one test set's, one task's, or a mean of tasks."""

    name: str
    kind: Literal["test", "task", "average"]
    parts: list[str] = []  # noqa: RUF012
    """The measures that it is the mean of."""


class Pretrained(Record):
    """Each figure is the mean over seeds."""

    steps: int
    chosen_steps: list[int] = []  # noqa: RUF012
    """Under each seed, the one whose weights were kept."""
    tokens: int
    """Positions that the encoder read."""
    operations: float
    """Of the encoder, forward and backward. Heads, decoders and generators are not counted."""
    epochs: float
    words: int | None
    """In the text, where the study sampled it."""
    seconds: float
    losses: dict[str, float]
    trivial: dict[str, float]
    runs: list[str]
    """Relative to the study's folder."""


class ArmRecord(Record):
    name: str
    levels: dict[str, str]
    settings: dict[str, Any]
    """By dotted key: what the file says, and every field of the recipe that was trained."""
    parameters: int | None
    """Of the whole encoder."""
    width: int | None = None
    """Of the vectors that a probe or a head reads."""
    pretrained: Pretrained | None
    random: bool
    """Whether the seed changes anything. If not, it was run once."""
    warnings: list[str]


class ArmRow(Scored):
    """One arm, which `encoder` names, on one task. Scores are means over seeds."""

    tests: dict[str, float]
    layers: list[LayerName]
    """The one that dev data chose under each seed. `layer` is the commonest."""
    examples: int
    """That it learned from."""
    steps: int | None
    """Of tuning, as planned."""
    baseline_method: str | None
    baseline_test: float | None
    """Of the best baseline on dev data, under the first seed: its mean over the test sets."""
    runs: list[str]


class Score(Record):
    arm: str
    measure: str
    layer: LayerName | None
    """None for the layer that dev data chose, or the tuned model."""
    score: float
    interval: Interval
    seeds: dict[int, float]


class Effect(Record):
    """How far a level is ahead of its factor's first, with all else the same."""

    factor: str
    level: str
    reference: str
    within: dict[str, str]
    """The other factors' levels. Empty for the mean over all of those."""
    measure: str
    points: float
    interval: Interval
    finding: Finding
    seeds: int
    seed_margin: float
    example_margin: float
    """Half the interval's width, had examples been the only doubt."""


class Sharing(Record):
    """How much of each test set is spelled with pieces that the training examples have too."""

    arm: str
    task: str
    types: dict[str, float]
    """In per cent of its different pieces."""
    tokens: dict[str, float]
    correlation: float | None
    """Pearson's, of the score with `types`, over the sets after the first. It takes four."""
    interval: Interval | None


class Mishap(Record):
    arm: str
    reason: str
    tasks: list[str]
    seeds: list[int]
    """Both are empty if the arm could not start."""


class Outline(Record):
    """What is known of a study before its runs."""

    name: str
    question: str
    seeds: list[int]
    equal: Equal | None
    """What pretraining was to have the same of. None if nothing was pretrained."""
    inputs: dict[str, list[str]] = {}  # noqa: RUF012
    """The paths that each `$NAME` stood for."""
    tasks: list[StudyTask]
    limit: int | None = None
    """The most examples in a split, if any had more."""
    skipped: list[Skipped]
    warnings: list[str] = []  # noqa: RUF012
    failures: list[Mishap]


class StudyResults(Outline, RunRecord):
    published: str
    tolerance: float
    factors: dict[str, list[str]]
    arms: list[ArmRecord]
    measures: list[Measure]
    rows: list[ArmRow]
    scores: list[Score]
    effects: list[Effect]
    sharing: list[Sharing]

    @property
    def runs(self) -> set[str]:
        trained = (run for arm in self.arms if arm.pretrained for run in arm.pretrained.runs)
        return {*trained, *(run for row in self.rows for run in row.runs)}


class ArmCost(Record):
    """Steps, tokens and operations are those of one pretraining. Times are for all that is left."""

    name: str
    parameters: int
    steps: int | None
    tokens: int | None
    operations: float | None
    runs: int
    """Still to do. One that two arms share counts for the first."""
    finished: int
    pretraining_seconds: float
    judging_seconds: float
    """Of the encoder's passes alone. Loading it and solving probes come on top."""


class StudyCost(Outline):
    """What `study` gives with `dry_run`."""

    file: str
    arms: list[ArmCost]

    @property
    def seconds(self) -> float:
        return sum(arm.pretraining_seconds + arm.judging_seconds for arm in self.arms)
