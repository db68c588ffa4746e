"""A quicker encoder with rougher vectors, for telling good layers from bad ones."""

import hashlib
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_precision, multiplying_in
from regraft.encoders.products import Bfloat16, Int8, Products, weight_levels
from regraft.text.batches import pad

MOST_NOISE = 0.2
LEAST_OPERATIONS = 750_000  # In a layer, for one position. A transformer 256 wide has as many.
_SAMPLE = [
    ("The ferry to Bergen leaves at 7:45, unless the wind rises again.",),
    ("why was my card declined?? i paid $20 only yesterday :(",),
    ("Dr Okafor, who chairs the committee, would not say.",),
    ("A dull, overlong film that I nevertheless rather enjoyed",),
]


class Arithmetic(NamedTuple):
    name: str
    activations: torch.dtype
    products: Products | None = None


class Rough(Encoder):
    """It shares the exact encoder's weights, and is not for training or saving."""

    def __init__(self, exact: Encoder, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.name, self.revision, self.tokenizer = exact.name, exact.revision, exact.tokenizer
        self.exact, self.traits, self._arithmetic = exact, exact.traits, arithmetic

    @torch.no_grad()
    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        _, activations, products = self._arithmetic
        with multiplying_in(activations, ids.device), products or nullcontext():
            layers: list[Tensor] = self.exact(ids, mask, segments)
        return layers

    def cut(self, depth: int) -> "Rough":
        if depth == self.traits.depth:
            return self
        return Rough(self.exact.cut(depth), self._arithmetic)

    def input_embeddings(self) -> Encoder:
        return self.exact.input_embeddings()

    def save(self, folder: Path) -> None:
        raise NotImplementedError("Save the exact encoder.")

    @cached_property
    def fingerprint(self) -> str:
        levels = weight_levels() if self.precision == "int8" else 0
        parts = f"{self.exact.fingerprint} rough {self.precision} {levels}"
        return hashlib.sha256(parts.encode()).hexdigest()

    @property
    def precision(self) -> str:
        return self._arithmetic.name

    def operations(self, positions: float) -> float:
        return self.exact.operations(positions)


def rough(encoder: Encoder) -> Encoder:
    """In the quickest arithmetic that this hardware has and that proves faithful, or else itself.

    Nothing is timed, so the choice is the same in every run on one machine.
    """
    if _worth_it(encoder):
        for arithmetic in _on_offer(encoder.device):
            with suppress(RuntimeError):  # Not every operator has a kernel in half precision.
                if noise(quicker := Rough(encoder, arithmetic)) <= MOST_NOISE:
                    return quicker
    return encoder


def noise(encoder: Rough) -> float:
    """The worst layer's error on a fixed sample, as a share of each dimension's spread."""
    windows = [(item.windows[0], 0) for item in encoder.tokenizer(_SAMPLE, "text")]
    batch = pad(windows, encoder.tokenizer.settings.pad_id)
    ids, mask, segments = (torch.from_numpy(part).to(encoder.device) for part in batch[:3])
    with torch.no_grad():
        exact, found = (
            [layer[mask.bool()].float() for layer in each(ids, mask, segments)]
            for each in (encoder.exact, encoder)
        )
    return float(torch.stack(list(map(_relative_error, exact, found))).max())


def _relative_error(exact: Tensor, found: Tensor) -> Tensor:
    variances = exact.var(0)
    floor = variances.median() * 1e-4  # Some dimensions never move.
    return ((found - exact).square().mean(0) / (variances + floor)).mean().sqrt()


def _worth_it(encoder: Encoder) -> bool:
    depth, recurrent = encoder.traits.depth, encoder.batch_scale > 1
    if encoder.precision != "float32" or recurrent or not depth:
        return False
    return encoder.operations(1) >= depth * LEAST_OPERATIONS


def _on_offer(device: torch.device) -> Iterator[Arithmetic]:
    native = choose_precision("auto", device)
    if device.type != "cpu":
        yield Arithmetic("float16", torch.float16)
        if native == torch.bfloat16:  # It is coarser, but does not overflow.
            yield Arithmetic("bfloat16", native)
    elif native == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        yield Arithmetic("bfloat16", native, Bfloat16())
    elif weight_levels():
        yield Arithmetic("int8", torch.float32, Int8())
