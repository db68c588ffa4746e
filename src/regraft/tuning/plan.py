"""The strategies as data, what a tune run is asked to do, and the defaults for the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from regraft.core.results import Tuning
from regraft.core.types import PROBES, WORD_KINDS, Kind
from regraft.runtime.manifest import HeadKind
from regraft.training.schedules import Shape

FEWEST_STEPS = 300
MOST_EPOCHS = 20
ULMFIT_SPREAD = 2.6**3  # From the top to the embeddings, as over the paper's four layers.
PATIENCE = 4


def usual_rate(width: int) -> float:
    """For a pretrained encoder. A narrow one wants, and bears, larger steps."""
    return float(min(1e-3, 1e-4 * (384 / width) ** 1.5))


@dataclass(frozen=True, kw_only=True)
class Strategy:
    moves: Literal["head", "layers", "lora", "adapters"]
    thawing: Literal["at once", "top down", "one by one"] = "at once"
    text_head: HeadKind = "linear"
    word_head: HeadKind = "linear"
    tree_head: HeadKind = "biaffine"
    rate: float = 1.0
    """Times the usual rate for the encoder's width. For a head alone, the rate itself."""
    length: float = 1.0
    """Times the usual number of epochs."""
    schedule: Shape = "linear"
    rank: int | None = None

    def head(self, kind: Kind) -> HeadKind:
        if kind == "tree":
            return self.tree_head
        return self.word_head if kind in WORD_KINDS else self.text_head


PROBE = "linear"
"""The frozen reference for trees, which the probe solver cannot fit."""

STRATEGIES: dict[str, Strategy] = {
    **dict.fromkeys(PROBES, Strategy(moves="head")),
    "full": Strategy(moves="layers"),
    "frozen": Strategy(
        moves="head",
        text_head="attentive",
        word_head="recurrent",
        tree_head="recurrent-biaffine",
        rate=2e-3,
        length=2,
    ),
    "ulmfit": Strategy(
        moves="layers",
        thawing="top down",
        text_head="concatenated",
        rate=3,
        length=1.5,
        schedule="slanted",
    ),
    "chain-thaw": Strategy(moves="layers", thawing="one by one", length=2),
    "lora": Strategy(moves="lora", rate=10, rank=8),
    "adapters": Strategy(moves="adapters", rate=20, rank=64),
    PROBE: Strategy(moves="head", tree_head="bilinear", rate=4e-3),
}
OFFERED = [name for name in STRATEGIES if name not in PROBES]


@dataclass(frozen=True, kw_only=True)
class TuningPlan:
    strategies: Sequence[str]
    seeds: Sequence[int]
    layers: int | None
    asked: dict[str, Any] = field(default_factory=dict)
    """The fields of `Tuning` that are not left to their defaults."""
    steps: int | None
    budget: float | None
    """In seconds."""
    precision: str
    tensorboard: bool

    def settings(self, name: str, *, kind: Kind, rows: int, width: int, depth: int) -> Tuning:
        strategy = STRATEGIES[name]
        asked = self.asked if name != PROBE else {}
        batch_size = asked.get("batch_size") or (16 if rows < 5000 or kind in WORD_KINDS else 32)
        usual_epochs = {"tree": 5, "spans": 4}.get(kind, 3) - (rows > 50_000)
        epochs = max(usual_epochs, FEWEST_STEPS / math.ceil(rows / batch_size))
        rate = usual_rate(width) * (2 if kind in WORD_KINDS else 1)
        chain_kinds = ("spans", "tags") if strategy.word_head == "recurrent" else ("spans",)
        defaults: dict[str, Any] = {
            "freeze": None,
            "crf": kind in chain_kinds,
            "epochs": math.ceil(min(epochs, MOST_EPOCHS) * strategy.length),
            "batch_size": batch_size,
            "rate": float(f"{strategy.rate * (rate if strategy.moves != 'head' else 1):.2g}"),
            "layer_decay": round(ULMFIT_SPREAD ** (1 / max(1, depth)), 3)
            if name == "ulmfit"
            else 1,
            "rank": strategy.rank,
            "schedule": strategy.schedule,
            "patience": PATIENCE,
        }
        unused = {"rank"} if strategy.rank is None else set()
        unused |= {"freeze", "layer_decay"} if strategy.moves == "head" else set()
        chosen = defaults | {key: value for key, value in asked.items() if key not in unused}
        return Tuning(strategy=name, layers=depth, **chosen)
