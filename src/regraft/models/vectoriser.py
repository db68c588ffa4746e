"""Texts or sentences to finished vectors: a frozen encoder's layers under a sentence head."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from regraft.core.errors import InputError
from regraft.core.types import Array, Input
from regraft.encoders.base import Encoder
from regraft.encoders.sentence_design import SentencePooling
from regraft.models.pooling import pooled_layers
from regraft.models.sentence_head import SentenceHead
from regraft.text.batches import Pooling
from regraft.text.layouts import InputShape
from regraft.text.tokenizer import NO_ROW, Tokenized, Tokenizer


class Blend(NamedTuple):
    shares: Mapping[int, float]
    """Of each layer, in the sum of their pooled vectors."""
    norm: bool = False
    """Whether each is first brought to mean 0 and variance 1."""


class Vectoriser(NamedTuple):
    encoder: Encoder
    tokenizer: Tokenizer
    """Made by the head, for one prompt."""
    head: SentenceHead
    blend: Blend

    @classmethod
    def of(cls, encoder: Encoder, head: SentenceHead, prompt: str | None = None) -> "Vectoriser":
        """The model as it comes: its top layer, after the prompt of that name."""
        tokenizer = head.tokenizer(encoder.tokenizer, head.design.prompt(prompt))
        return cls(encoder, tokenizer, head, Blend({encoder.traits.depth: 1.0}))

    @torch.inference_mode()
    def __call__(self, inputs: Sequence[Input], shape: InputShape = "text") -> Array:
        """A float32 row for each text or word, in order."""
        tokenized = self.tokenizer(inputs, shape)
        if not any(item.rows for item in tokenized):
            return np.zeros((0, self.head.width), np.float32)
        pooled = self._pooled(tokenized)
        device = next(self.head.parameters(), pooled).device
        vectors = self.head.finish(pooled.to(device)).cpu()
        if not vectors.isfinite().all():
            raise InputError(f"it gives NaN or infinite vectors in {self.encoder.precision}.")
        return vectors.numpy()

    def _pooled(self, tokenized: Sequence[Tokenized]) -> Tensor:
        poolings = self.head.design.poolings
        views = {_view(pooling, layer) for pooling in poolings for layer in self.blend.shares}
        weighs = "weighted" in poolings
        with self.encoder.register_forward_hook(_add_weighted) if weighs else nullcontext():
            found = pooled_layers(self.encoder, tokenized, sorted(views))
        parts = []
        for pooling in poolings:
            scale = _scale(pooling, tokenized)
            layers = [scale * found[_view(pooling, layer)] for layer in self.blend.shares]
            if self.blend.norm:
                layers = [nn.functional.layer_norm(each, each.shape[1:]) for each in layers]
            shares = torch.tensor(list(self.blend.shares.values()))
            parts.append(torch.tensordot(shares, torch.stack(layers), 1))
        return torch.cat(parts, 1)


def _view(pooling: SentencePooling, layer: int) -> tuple[Pooling, int]:
    """The last two poolings are multiples of a mean, of the layer or of its weighted copy."""
    if pooling == "weighted":
        return "mean", -1 - layer
    return "mean" if pooling == "root" else pooling, layer


def _add_weighted(encoder: nn.Module, inputs: object, layers: list[Tensor]) -> list[Tensor]:
    """Layer k times each position's number is then at -1 - k."""
    numbers = torch.arange(1, layers[0].shape[1] + 1, device=layers[0].device)[:, None]
    return [*layers, *(layer.float() * numbers for layer in reversed(layers))]


def _scale(pooling: SentencePooling, tokenized: Sequence[Tokenized]) -> Tensor | float:
    if pooling not in ("root", "weighted"):
        return 1.0
    numbers = [
        [at for window in item.windows for at, row in enumerate(window.rows, 1) if row != NO_ROW]
        for item in tokenized
    ]
    scales = [len(each) ** 0.5 if pooling == "root" else len(each) / sum(each) for each in numbers]
    return torch.tensor(scales)[:, None]
