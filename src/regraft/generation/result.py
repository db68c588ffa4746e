"""What `generate` gives."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Candidate:
    text: str
    probability: float


@dataclass(frozen=True, kw_only=True)
class Generation:
    prompt: str
    kind: Literal["continuation", "answer", "filling"]
    text: str
    """What follows the prompt, the answer to it, or the prompt with its blanks filled."""
    log_probability: float
    """In nats, of what was written: the model's own, before any penalty or filter."""
    finished: bool = True
    """False if it was stopped for its length."""
    blanks: list[list[Candidate]] = field(default_factory=list)
    """The candidates for each, the best first."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
