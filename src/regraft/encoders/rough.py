"""A quicker encoder with rougher vectors, for telling good layers from bad ones."""

import hashlib
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_precision, multiplying_in
from regraft.encoders.products import Bfloat16Linear, Int8Linear, Products, weight_levels
from regraft.text.batches import pad

Precision = Literal["int8", "bfloat16", "mixed bfloat16", "float16"]
"""A `mixed` one keeps the residual stream in float32, as all do on a GPU."""

MOST_NOISE = 0.1  # In benchmarks/screening.py, 0.08 moves a score by a fifth of its standard error.
LEAST_OPERATIONS = 750_000  # In a layer, for one position. A transformer 256 wide has as many.
_AUTOCAST = {
    "int8": torch.float32,
    "bfloat16": torch.bfloat16,
    "mixed bfloat16": torch.bfloat16,
    "float16": torch.float16,
}
_SAMPLE = [
    ("The ferry to Bergen leaves at 7:45, unless the wind rises again.",),
    ("why was my card declined?? i paid $20 only yesterday :(",),
    ("Dr Okafor, who chairs the committee, would not say.",),
    ("A dull, overlong film that I nevertheless rather enjoyed",),
]


class Rough(Encoder):
    """It shares the exact encoder's weights, and is not for training or saving. See `trial`."""

    def __init__(self, exact: Encoder, precision: Precision, products: Products | None) -> None:
        super().__init__()
        self.name, self.revision, self.tokenizer = exact.name, exact.revision, exact.tokenizer
        self.exact, self.traits, self._products = exact, exact.traits, products
        self._precision: Precision = precision

    @torch.no_grad()
    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        with (
            multiplying_in(_AUTOCAST[self._precision], ids.device),
            self._products or nullcontext(),
        ):
            layers: list[Tensor] = self.exact(ids, mask, segments)
        return layers

    def cut(self, depth: int) -> "Rough":
        if depth == self.traits.depth:
            return self
        return Rough(self.exact.cut(depth), self._precision, self._products)

    def input_embeddings(self) -> Encoder:
        return self.exact.input_embeddings()

    def save(self, folder: Path) -> None:
        raise TypeError("A rough encoder is for screening. Save its `exact` one.")

    @cached_property
    def fingerprint(self) -> str:
        levels = weight_levels() if self.precision == "int8" else 0
        parts = f"{self.exact.fingerprint} rough {self.precision} {levels} {_SAMPLE}"
        return hashlib.sha256(parts.encode()).hexdigest()

    @property
    def precision(self) -> str:
        return self._precision

    def operations(self, positions: float) -> float:
        return self.exact.operations(positions)


def rough(encoder: Encoder) -> Encoder:
    """In the quickest precision that this hardware has and that proves faithful, or else itself.

    Nothing is timed, so the choice is the same in every run on one machine.
    """
    for precision in on_offer(encoder.device) if _worth_it(encoder) else ():
        with suppress(RuntimeError):  # Not every operator has a kernel in half precision.
            quicker, noise = trial(encoder, precision)
            if noise <= MOST_NOISE:
                return quicker
    return encoder


def on_offer(device: torch.device) -> list[Precision]:
    """Where a CPU has bfloat16, int8 is little quicker and has several times the noise."""
    has_bfloat16 = choose_precision("auto", device) == torch.bfloat16
    if device.type != "cpu":  # bfloat16 is the coarser, but does not overflow.
        return ["float16", "bfloat16"] if has_bfloat16 else ["float16"]
    if has_bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return ["bfloat16", "mixed bfloat16"]  # ModernBERT's huge states need the second.
    return ["int8"] if weight_levels() else []


@torch.no_grad()
def trial(encoder: Encoder, precision: Precision) -> tuple[Rough, float]:
    """A rough encoder and its noise: the worst layer's error, as a share of the vectors' spread.

    The fixed sample that measures the noise also sets int8's scales, so the user's texts do not.
    """
    kind = Int8Linear if precision == "int8" else Bfloat16Linear
    states = torch.bfloat16 if precision == "bfloat16" else torch.float32
    by_hand = encoder.device.type == "cpu" and precision != "float16"
    quicker = Rough(encoder, precision, Products(kind, states) if by_hand else None)
    windows = [(item.windows[0], 0) for item in encoder.tokenizer(_SAMPLE, "text")]
    batch = pad(windows, encoder.tokenizer.settings.pad_id)
    ids, mask, segments = (torch.from_numpy(part).to(encoder.device) for part in batch[:3])
    exact, found = (
        [layer[mask.bool()].float() for layer in each(ids, mask, segments)]
        for each in (encoder, quicker)
    )
    return quicker, float(torch.stack(list(map(_relative_error, exact, found))).max())


def _relative_error(exact: Tensor, found: Tensor) -> Tensor:
    """Each dimension counts alike, as it does for a probe."""
    variances = exact.var(0)
    floor = variances.median() * 1e-4  # Some dimensions never move.
    return ((found - exact).square().mean(0) / (variances + floor)).mean().sqrt()


def _worth_it(encoder: Encoder) -> bool:
    depth, recurrent = encoder.traits.depth, encoder.batch_scale > 1
    if encoder.precision != "float32" or recurrent or not depth:
        return False
    return encoder.operations(1) >= depth * LEAST_OPERATIONS
