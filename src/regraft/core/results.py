"""The schema of `results.json`, which every job that fits or trains writes."""

from typing import Any, Literal, Self

from regraft.core.asking import NOTHING_ASKED, Asking
from regraft.core.limits import Limiting
from regraft.core.race import Growth, Race, Trial
from regraft.core.records import Record
from regraft.core.scoreboard import Scoreboard, Shortfall, Submission
from regraft.core.types import Kind

FORMAT = 1

Interval = tuple[float, float]
Standing = Literal["best", "tied", "undecided", "worse"]
Scheme = Literal["holdout", "cross-validation", "dev-only", "cross-validation-and-test"]
Pick = Literal["best", "lean", "encoder", "frozen", "tuned", "student"]
Finding = Literal["better", "tied", "undecided", "worse"]


def rounded(interval: Interval) -> Interval:
    return round(interval[0], 2), round(interval[1], 2)


class CurvePoint(Record):
    step: int
    seconds: float
    loss: float
    """The mean training loss since the point before."""
    dev: float
    """The score. Pretraining has none, and puts the negative of `dev_loss` here."""
    dev_loss: float
    terms: dict[str, float] = {}
    """The dev loss of each objective in pretraining, and of each task of several."""
    scores: dict[str, float] = {}
    """The dev score of each task of several."""


class Tuning(Record):
    """The settings of a strategy, with the defaults filled in."""

    strategy: str
    layers: int
    freeze: int | None
    crf: bool
    epochs: float
    batch_size: int
    rate: float
    layer_decay: float
    rank: int | None
    schedule: str
    patience: int
    lm_epochs: float | None = None
    """Of the language-model stage, which comes before `epochs`."""
    auxiliary: float | None = None
    """The weight of a language-model loss beside the task's."""


class Modelling(Record):
    """How the task's text was modelled: in a stage before the task's, beside it, or both."""

    objective: str
    new_head: bool
    steps: int = 0
    """Of the stage, as are the rest."""
    seconds: float = 0.0
    before: float | None = None
    """The loss on dev text before its first step."""
    curve: list[CurvePoint] = []


class Training(Record):
    """How a row was trained. Under cross-validation, steps and curve are one fold's, on average."""

    settings: Tuning
    head: str
    seed: int
    precision: str
    steps: int
    """On the task's labels, as planned. The curve ends where training did."""
    chosen_step: int
    fits: int
    seconds: float
    """For one fit, with its evaluations. As in the curve, a language-model stage counts."""
    trained_parameters: int
    curve: list[CurvePoint]
    mix: list[float]
    """Each layer's share of a scalar mix."""
    collapsed: bool
    """Whether it gives one answer to every dev example."""
    shortened: bool = False
    """Whether `--budget` allowed fewer steps than it would have taken."""
    logs: list[str]
    """Each fit's folder of metrics, relative to the run folder."""
    modelling: Modelling | None = None


class Sampled(Record):
    """A fit on part of the training data, which is how the layers of a big task are compared."""

    examples: int
    targets: int
    dev: float
    test: float
    refitted: bool
    """If so, the row's own scores are those of a second fit, on all of it."""


class Control(Record):
    """The same probe on labels that depend on the word's type alone (Hewitt and Liang 2019)."""

    metric: str
    real: float
    control: float
    selectivity: float


class Code(Record):
    """What sending the training labels costs, given the vectors (Voita and Titov 2020)."""

    targets: int
    kbits: float
    compression: float


class Scored(Record):
    """What the rows of every command have."""

    task: str
    encoder: str
    layer: int | Literal["mix"] | None
    method: str
    baseline: bool
    dev: float
    test: float
    interval: Interval
    tied: bool
    parameters: int
    latency_ms: float
    predictions: str
    """The file of this row's predictions, relative to the run folder."""


class Row(Scored):
    """One candidate on one task. Scores run from 0 to 100, correlations from -100."""

    pooling: str | None = None
    pairing: Literal["joined", "apart"] | None = None
    penalty: float | None = None
    """The L2 penalty that dev data chose."""
    weighting: Literal["none", "balanced"] = "none"
    dev_interval: Interval
    tests: dict[str, float] = {}
    intervals: dict[str, Interval] = {}
    """Of each of `tests`."""
    others: dict[str, float] = {}
    """Beside `test`, its scores by the task's other metrics, for similarity and retrieval."""
    corrected: bool = False
    """Whether `test` was corrected for this row's having been chosen among many."""
    standing: Standing
    gap: Interval
    """The 95% interval of how far this row is behind the best on dev data."""
    size_mb: float
    operations: int
    """Multiply-adds for one request of the mean length."""
    training: Training | None = None
    """Of a tuning strategy, or of a probe that is not linear or reads a mix."""
    sampled: Sampled | None = None
    control: Control | None = None
    code: Code | None = None
    growth: Growth | None = None

    @property
    def collapsed(self) -> bool:
        return bool(self.training and self.training.collapsed)


class Picks(Record):
    """Indices into `rows`."""

    best: int
    lean: int


class Tokenizing(Record):
    pieces_per_word: float
    characters_per_piece: float
    unknown_rate: float
    stand_ins: int
    """Words or texts that gave no pieces."""
    long_inputs: int
    """Inputs that passed the window."""


class Perplexity(Record):
    """Of a new softmax on each frozen layer, predicting the next word."""

    task: str
    """The one whose sentences were used."""
    vocabulary: int
    targets: int
    """How many words were fitted on."""
    directions: int
    """With 2, each figure is the mean of that for the next word and that for the one before."""
    unigram: float
    """That of the words' frequencies alone."""
    layers: dict[int, float]


class EncoderRecord(Record):
    name: str
    path: str | None = None
    """The name in full, if it is a file or folder."""
    base: str
    """The published model that it stems from."""
    altered: bool = False
    """Whether it is a saved model's encoder, which may have been cut or tuned."""
    licence: str | None
    revision: str | None
    pooling: list[str]
    precision: str
    prefix: str
    document_prefix: str = ""
    window: int
    depth: int
    context: str
    tokenizing: Tokenizing
    encoded: int
    """How many inputs passed through it. The rest were in the cache."""
    perplexity: Perplexity | None = None


class Failure(Record):
    encoder: str
    reason: str


class ClassScore(Record):
    label: str
    support: int
    precision: float
    recall: float
    f1: float


class Confusion(Record):
    gold: str
    predicted: str
    count: int


class CoveragePoint(Record):
    confidence: float
    coverage: float
    precision: float


class SliceScore(Record):
    column: str
    value: str
    examples: int
    score: float
    interval: Interval


class Mistake(Record):
    file: str
    line: int
    unit: str = "line"
    """What `line` counts, where the source has no line for each example."""
    word: int | None
    """Its place in the sentence that starts on that line, from 1."""
    text: str | None
    gold: str
    predicted: str
    confidence: float | None


class Breakdown(Record):
    """Where one model is right and wrong."""

    split: str
    classes: list[ClassScore] = []
    confusions: list[Confusion] = []
    coverage: list[CoveragePoint] = []
    calibration_error: float | None = None
    values: list[tuple[float, float]] = []
    """A sample of (gold, predicted) for a number."""
    slices: list[SliceScore] = []
    mistakes: list[Mistake] = []


class Overlap(Record):
    """Test examples that are copies of training or dev ones, and the score without them."""

    copies: int
    clean_examples: int
    clean_score: float | None


class Handover(Record):
    """The model that was chosen."""

    folder: str | None = "model"
    """Relative to the run folder. A suite saves no model unless it is asked to."""
    pick: Pick
    row: int
    fitted_on: int
    refit: bool
    """If so, its scores belong to an earlier fit on part of its examples."""
    note: str


class Contest(Record):
    """One strategy on one encoder, over all of its seeds, against the frozen probe."""

    rows: list[int]
    gain: float
    """Of the mean over seeds, on dev data."""
    interval: Interval
    finding: Finding
    test_gain: float | None
    test_interval: Interval | None


class Verdict(Record):
    frozen: int
    """The row of the best linear probe."""
    frozen_seconds: float
    contests: list[Contest]
    """The one that decides comes first."""
    forced: bool
    """Whether `--pick` or `--like`, and not the scores, chose between frozen and tuned."""
    trials: list[Trial] = []
    """If they chose the encoder to tune, that one's comes first."""

    def shifted(self, first: int) -> Self:
        """For a task whose rows start there."""
        contests = [
            each.model_copy(update={"rows": [first + row for row in each.rows]})
            for each in self.contests
        ]
        return self.model_copy(update={"frozen": first + self.frozen, "contests": contests})


class Lead(Record):
    """How far a student is ahead of another row, with the paired 95% interval."""

    points: float
    interval: Interval
    finding: Finding


class GeneralStage(Record):
    """In which a student follows its teacher's layers on plain text."""

    texts: int
    steps: int
    seconds: float
    before: dict[str, float]
    """Each loss on held-out text, before the first step."""
    curve: list[CurvePoint]


class Distillation(Record):
    """The rows' methods are `teacher`, `distilled`, `alone` (with no teacher) and `cut`."""

    method: str
    teacher: str
    labelled: bool
    """If not, the right answers are the teacher's own."""
    unlabelled: int
    augmented: int
    asked: int
    """How many inputs the teacher was run on. It had answered the rest before."""
    temperature: float | None
    label_weight: float | None
    general: GeneralStage | None
    kept: float | None
    """The student's score, in per cent of the teacher's."""
    kept_interval: Interval | None
    leads: dict[str, Lead]
    """By the other row's method."""


class Published(Record):
    """A paper's score on the same corpus, by the same metric."""

    system: str
    probe: str = "linear"
    score: float
    source: str
    encoders: list[str] = []
    """The names under which regraft loads that very system."""


class Provenance(Record):
    """Which corpus a suite's task was run on."""

    title: str
    credit: str = ""
    stands_in_for: str | None = None
    """The paper's own corpus, where this is another."""
    note: str = ""
    published: list[Published] = []


class Skipped(Record):
    task: str
    reason: str


class TaskRecord(Record):
    name: str
    corpus: Provenance | None = None
    partial: list[Shortfall] = []
    kind: Kind
    metric: str
    warnings: list[str]
    text: list[str]
    label: list[str]
    labels: list[str]
    positive: str | None
    derived: str | None = None
    """The linguistic task by whose rule the files gave the examples."""
    asking: Asking = NOTHING_ASKED
    description: list[str]
    scheme: Scheme
    folds: int
    sizes: dict[str, int]
    tolerance: float
    model: Handover
    verdict: Verdict | None = None
    race: Race | None = None
    """If there was one, only its finalists have rows."""
    distillation: Distillation | None = None
    chance: float
    """The score of the saved row's answers when they are dealt out at random."""
    breakdown: Breakdown
    overlap: Overlap | None


class RunRecord(Record):
    """What the results of every command have, beside their `tasks` and `rows`."""

    format: int = FORMAT
    command: str
    invocation: str
    """The command line that repeats the run."""
    created: str
    seed: int
    versions: dict[str, str]
    device: str
    threads: int
    picks: dict[str, Picks]
    seconds: dict[str, float]


class Results(RunRecord):
    options: dict[str, Any]
    """Those of its options that a run which follows from this one takes over."""
    suite: str | None = None
    partial: list[str] = []
    """Each reason why this run does not give the suite's own score."""
    scoreboard: Scoreboard | None = None
    submission: Submission | None = None
    tasks: list[TaskRecord]
    skipped: list[Skipped] = []
    encoders: list[EncoderRecord]
    failures: list[Failure]
    limits: Limiting | None = None
    rows: list[Row]
