"""What `evaluate` gives."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from regraft.core.records import Record
from regraft.core.results import ClassScore, Finding, Interval, SliceScore, rounded
from regraft.core.tabular import Cells, Tabular, flat
from regraft.core.types import StrPath
from regraft.metrics.bootstrap import Resampled, finding


class ClassChange(Record):
    label: str
    support: int
    f1: float
    other_f1: float
    difference: float


class Against(Record):
    """Another model on the same examples. A difference is the model's score less the other's."""

    model: str
    score: float
    interval: Interval
    difference: float
    difference_interval: Interval
    tolerance: float
    outcome: Finding
    """Of the model, not of the other."""
    only_model_right: int | None = None
    """Examples that it gets wholly right and the other does not. A number is never just right."""
    only_other_right: int | None = None
    classes: list[ClassChange] = []  # noqa: RUF012
    """The greatest loss comes first."""

    @classmethod
    def of(cls, model: StrPath, both: Resampled, tolerance: float, **more: Any) -> Self:
        """`both` has the model first, and then this other."""
        gap = both.difference(0, 1)
        return cls(
            model=str(model),
            score=round(both.scores[1], 2),
            interval=rounded(both.interval(1)),
            difference=round(both.scores[0] - both.scores[1], 2),
            difference_interval=rounded(gap),
            tolerance=tolerance,
            outcome=finding(gap, tolerance),
            **more,
        )


@dataclass(frozen=True, kw_only=True)
class LanguageFacts:
    """What a language model's scores rest on."""

    unit: str
    """What an example is: a document, sentence, passage or line."""
    sampled_from: int | None
    """How many examples the data has, if `limit` left some out."""
    method: str
    """For BLEU, this ends with sacrebleu's signature."""
    intervals: dict[str, Interval]
    counts: dict[str, int]
    """Of the pieces, words and bytes that a perplexity is over."""
    nats: float | None
    """The loss over all of those."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(Tabular):
    metric: str
    score: float
    interval: Interval
    examples: int
    scores: dict[str, float]
    """Every metric that suits the kind of task."""
    classes: list[ClassScore] = field(default_factory=list)
    slices: list[SliceScore] = field(default_factory=list)
    warnings: list[str]
    against: Against | None = None
    language: LanguageFacts | None = None
    documents: int | None = None
    """For retrieval, how many were searched."""
    tasks: dict[str, "Evaluation"] = field(default_factory=dict)
    """For a multitask model on a suite, each task's own. `score` is their sum."""
    tests: dict[str, "Evaluation"] = field(default_factory=dict)
    """Each named test set's own. The other fields are the first one's."""

    def records(self) -> list[Cells]:
        """The score of the whole or of each set or task, and then of each slice and label."""
        if parts := self.tests or self.tasks:
            key = "test" if self.tests else "task"
            return [{key: name} | row for name, each in parts.items() for row in each.records()]

        def row(part: str, metric: str, score: float, span: Interval | None, count: int) -> Cells:
            scores = {"score": score, "interval": span, "examples": count}
            return flat({"part": part, "metric": metric} | scores)

        return [
            row("all", self.metric, self.score, self.interval, self.examples),
            *(
                row(f"{e.column}: {e.value}", self.metric, e.score, e.interval, e.examples)
                for e in self.slices
            ),
            *(row(f"label: {e.label}", "f1", e.f1, None, e.support) for e in self.classes),
        ]

    def to_dict(self) -> dict[str, Any]:
        classes, slices = (
            [each.model_dump() for each in part] for part in (self.classes, self.slices)
        )
        against = self.against and self.against.model_dump()
        tasks = {name: each.to_dict() for name, each in self.tasks.items()}
        parts = {"classes": classes, "slices": slices, "against": against, "tasks": tasks}
        tests = {name: each.to_dict() for name, each in self.tests.items()}
        return asdict(self) | parts | {"tests": tests}
