"""Any encoder behind a fixed random projection, so that encoders can be compared at one width."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from regraft.core.errors import InputError
from regraft.encoders.anatomy import run_sample
from regraft.encoders.base import Encoder
from regraft.encoders.sources import PROJECTION


class Projected(Encoder):
    def __init__(
        self, inner: Encoder, matrices: Mapping[int, Tensor], widths: Sequence[int]
    ) -> None:
        """`widths` are those of the inner layers, and there is a matrix for each that occurs."""
        super().__init__()
        self.name, self.revision, self.tokenizer = inner.name, inner.revision, inner.tokenizer
        self.batch_scale = inner.batch_scale
        # It adopts the parts and hides the whole, so that weights and adapters keep their names.
        self._inner, self._widths = (inner,), widths
        for name, part in inner.named_children():
            self.add_module(name, part)
        for width in set(widths):
            self.register_buffer(f"from_{width}", matrices[width].to(inner.device), False)
        width = max(matrix.shape[1] for matrix in self.matrices.values())
        self.traits = replace(inner.traits, width=width)
        self.eval()

    @property
    def inner(self) -> Encoder:
        return self._inner[0]

    @property
    def matrices(self) -> dict[int, Tensor]:
        return {width: self.get_buffer(f"from_{width}") for width in sorted(set(self._widths))}

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        matrices, layers = self.matrices, self.inner(ids, mask, segments)
        return [
            layer.float() @ matrices[width]
            for layer, width in zip(layers, self._widths, strict=True)
        ]

    def cut(self, depth: int) -> "Projected":
        if depth == self.traits.depth:
            return self
        return Projected(self.inner.cut(depth), self.matrices, self._widths[: depth + 1])

    def input_embeddings(self) -> Encoder:
        return self.inner.input_embeddings()

    def save(self, folder: Path) -> None:
        self.inner.save(folder)
        matrices = {str(width): each.cpu().contiguous() for width, each in self.matrices.items()}
        (folder / PROJECTION).write_bytes(safetensors.torch.save(matrices))

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.inner.fingerprint.encode())
        for matrix in self.matrices.values():
            digest.update(matrix.cpu().numpy().tobytes())
        return digest.hexdigest()

    def operations(self, positions: float) -> float:
        return self.inner.operations(positions) + positions * self._widths[-1] * self.traits.width


def projected(encoder: Encoder, width: int, seed: int) -> Encoder:
    """An encoder that is no wider is left as it is: more columns would add nothing to it."""
    if width < 1:
        raise InputError(f"--project is {width}, and must be 1 or more.")
    if encoder.traits.width <= width:
        return encoder
    halves = 2 if encoder.traits.context == "split" else 1
    if width % halves:
        raise InputError(
            f"--project {width} cannot be shared by its two directions. Give an even width."
        )

    def matrix(wide: int) -> Tensor:
        if wide <= width:
            return torch.eye(wide)
        chance = np.random.default_rng([seed % 2**64, wide, width])
        blocks = (_orthonormal(wide // halves, width // halves, chance) for _ in range(halves))
        joined: Tensor = torch.block_diag(*blocks)
        return joined

    if isinstance(encoder, Projected):
        matrices = {wide: each @ matrix(each.shape[1]) for wide, each in encoder.matrices.items()}
        return Projected(encoder.inner, matrices, _layer_widths(encoder.inner))
    widths = _layer_widths(encoder)
    return Projected(encoder, {wide: matrix(wide) for wide in set(widths)}, widths)


def with_saved_projection(encoder: Encoder, folder: Path) -> Encoder:
    path = folder / PROJECTION
    if not path.is_file():
        return encoder
    widths = _layer_widths(encoder)
    try:
        saved = safetensors.torch.load(path.read_bytes())
        return Projected(encoder, {width: saved[str(width)] for width in widths}, widths)
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(
            "is damaged, or belongs to another encoder. Copy the folder again.", file=path
        ) from error


def _orthonormal(rows: int, columns: int, chance: np.random.Generator) -> Tensor:
    basis, triangle = np.linalg.qr(chance.standard_normal((rows, columns)))
    # Libraries differ in the signs that they choose.
    return torch.from_numpy(basis * np.sign(np.diag(triangle))).float()


@torch.no_grad()
def _layer_widths(encoder: Encoder) -> list[int]:
    return [layer.shape[-1] for layer in run_sample(encoder)]
