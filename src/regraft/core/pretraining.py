"""What `results.json` holds after pretraining. A task is one term of the loss.

Its rows are a `trivial` predictor, the model `before` if it was continued, and the `trained` one.
Their `dev` and `test` are losses, in nats a target. Without test text, `test` repeats `dev`.
"""

from typing import Any

from regraft.core.records import Record
from regraft.core.results import CurvePoint, RunRecord, Scored


class TermRecord(Record):
    name: str
    kind: str
    """`pieces` or `classes` on running text, or the kind of a labelled task."""
    metric: str = "loss"
    warnings: list[str]
    weight: float
    targets: dict[str, int]
    """How many were scored, by split. A large split is sampled."""


class Course(Record):
    steps: int
    """As planned. The curve ends where training did."""
    chosen_step: int
    batch_size: int
    rate: float
    epochs: float
    """Passes over the corpus, up to where training ended."""
    positions: int
    """That the encoder read in that time."""
    seconds: float
    precision: str
    curve: list[CurvePoint]


class Origin(Record):
    """The model that was continued."""

    name: str
    base: str
    revision: str | None
    licence: str | None
    new_heads: list[str]


class PretrainingResults(RunRecord):
    name: str
    recipe: str | None
    settings: dict[str, Any]
    """Every field of the recipe that applies. As TOML, they are a recipe again."""
    origin: Origin | None
    description: list[str]
    warnings: list[str]
    parameters: int
    """With the heads. A row counts the encoder's alone."""
    training: Course
    tasks: list[TermRecord]
    rows: list[Scored]


def coverage(epochs: float) -> str:
    share = f"{epochs:.1f} passes over" if epochs >= 1 else f"{float(f'{100 * epochs:.2g}'):g}% of"
    return f"{share} the corpus"
