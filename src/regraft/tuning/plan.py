"""The strategies as data, what a tune run is asked to do, and the defaults for the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from regraft.core.errors import InputError
from regraft.core.parallelism import Parallelism
from regraft.core.results import Tuning
from regraft.core.types import PROBES, WORD_KINDS, Kind
from regraft.runtime.manifest import HeadKind
from regraft.training.schedules import Shape

FEWEST_STEPS = 300
MOST_EPOCHS = 20
CONTRASTIVE_EPOCHS, FEWEST_CONTRASTIVE_STEPS = 2, 20
ULMFIT_SPREAD = 2.6**3  # From the top to the embeddings, as over the paper's four layers.
PATIENCE = 4
TRIAL_SHARE = 0.25  # Of the steps, for which encoders are tuned before one is chosen.
TRIAL_FOLDS = 2  # Each leaves a checkpoint on disk.
MOST_HASTE, HIGHEST_RATE = 6, 1e-3


def usual_rate(width: int) -> float:
    """For a pretrained encoder. A narrow one wants, and bears, larger steps."""
    return float(min(HIGHEST_RATE, 1e-4 * (384 / width) ** 1.5))


def cut_rate(usual: float, kept: int, depth: int) -> float:
    """The layers that are left must take on the work of those that were cut away.

    At the whole model's rate, they learn too slowly.
    """
    raised = usual * min(MOST_HASTE, depth / max(1, kept))
    return max(usual, float(f"{min(HIGHEST_RATE, raised):.2g}"))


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
    language: float | None = None
    """The length of a language-model stage, as a share of the epochs that follow it."""
    schedule: Shape = "linear"
    rank: int | None = None
    contrastive: bool = False
    """Whether the encoder learns from pairs that share a label, and the head is solved."""

    def head(self, kind: Kind, *, marked: bool = False) -> HeadKind:
        if marked:  # The marks do the pooling.
            return "mlp" if self.text_head == "attentive" else "linear"
        if kind == "tree":
            return self.tree_head
        return self.word_head if kind in (*WORD_KINDS, "answer") else self.text_head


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
        language=0.4,
        schedule="slanted",
    ),
    "chain-thaw": Strategy(moves="layers", thawing="one by one", length=2),
    "lora": Strategy(moves="lora", rate=10, rank=8),
    "adapters": Strategy(moves="adapters", rate=20, rank=64),
    "contrastive": Strategy(moves="layers", contrastive=True),
    PROBE: Strategy(moves="head", tree_head="bilinear", rate=4e-3),
}
OFFERED = [name for name in STRATEGIES if name not in PROBES]


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The fields of `Tuning` that a user may set. None leaves one to its default."""

    freeze: int | None = None
    crf: bool | None = None
    epochs: float | None = None
    batch_size: int | None = None
    rate: float | None = None
    layer_decay: float | None = None
    rank: int | None = None
    schedule: str | None = None
    patience: int | None = None
    lm_epochs: float | None = None
    auxiliary: float | None = None


@dataclass(frozen=True, kw_only=True)
class TuningPlan:
    strategies: Sequence[str]
    seeds: Sequence[int]
    layers: int | None
    asked: Asked
    steps: int | None
    budget: float | None
    """In seconds."""
    precision: str
    tensorboard: bool
    parallelism: Parallelism = Parallelism()  # noqa: RUF009 (It is frozen.)

    def settings(self, name: str, *, kind: Kind, rows: int, width: int, depth: int) -> Tuning:
        strategy = STRATEGIES[name]
        asked = self.asked if name != PROBE else Asked()
        for_encoder = asked if strategy.moves != "head" else Asked()
        small = (rows < 5000 and not strategy.contrastive) or kind in WORD_KINDS
        batch_size = asked.batch_size or (16 if small else 32)
        steps_in_epoch = math.ceil(rows / batch_size)
        usual_epochs = {"tree": 5, "spans": 4}.get(kind, 3) - (rows > 50_000)
        enough = min(max(usual_epochs, FEWEST_STEPS / steps_in_epoch), MOST_EPOCHS)
        if strategy.contrastive:
            enough = max(CONTRASTIVE_EPOCHS, FEWEST_CONTRASTIVE_STEPS / steps_in_epoch)
        epochs = asked.epochs or math.ceil(enough * strategy.length)
        lm_epochs = for_encoder.lm_epochs
        if lm_epochs is None and strategy.language:
            lm_epochs = float(f"{strategy.language * epochs:.3g}")
        elif lm_epochs and self.steps and not asked.epochs:
            epochs = _epochs_left(self.steps, lm_epochs, steps_in_epoch)
        rate = 1 if strategy.moves == "head" else usual_rate(width) * (1 + (kind in WORD_KINDS))
        decay = round(ULMFIT_SPREAD ** (1 / max(1, depth)), 3) if name == "ulmfit" else 1
        chain_kinds = ("spans", "tags") if strategy.word_head == "recurrent" else ("spans",)
        return Tuning(
            strategy=name,
            layers=depth,
            freeze=for_encoder.freeze,
            crf=kind in chain_kinds if asked.crf is None else asked.crf,
            epochs=epochs,
            batch_size=batch_size,
            rate=asked.rate or float(f"{strategy.rate * rate:.2g}"),
            layer_decay=for_encoder.layer_decay or decay,
            rank=strategy.rank and (asked.rank or strategy.rank),
            schedule=asked.schedule or strategy.schedule,
            patience=PATIENCE if asked.patience is None else asked.patience,
            lm_epochs=lm_epochs,
            auxiliary=for_encoder.auxiliary or None,
        )


def _epochs_left(steps: int, lm_epochs: float, steps_in_epoch: int) -> float:
    if steps - lm_epochs * steps_in_epoch < 1:
        raise InputError(
            f"--lm-epochs {lm_epochs:g} takes {math.ceil(lm_epochs * steps_in_epoch):,} steps, "
            f"and --steps {steps:,} leaves none for the task. Raise --steps, or give --epochs."
        )
    return steps / steps_in_epoch - lm_epochs
