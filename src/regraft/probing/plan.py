"""What a probe run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from regraft.text.batches import Pooling
from regraft.text.tokenizer import Layout

LAST_LAYER = -1
PAST_ANY_LAYER = 1000  # Where a range that is open at the top ends.


@dataclass(frozen=True, kw_only=True)
class Plan:
    """An empty list of encoders, layers or poolings asks for the default."""

    encoders: Sequence[str]
    layers: Sequence[int]
    poolings: Sequence[Pooling]
    layouts: Sequence[Layout]
    prefix: str | None
    window: int | None
    device: str | None
    dtype: str
    allow_pickle: bool
    tolerance: float
    seed: int
    refit: bool
    with_text: bool
    """Whether the user's texts may be written to the run folder."""
