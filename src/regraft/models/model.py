"""The root module that owns every weight: an encoder, a pooling and named heads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from regraft.core.errors import InputError, reason
from regraft.core.types import Array, Input
from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_dtype
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import locate
from regraft.models.pooling import pair_features, pooled_layers
from regraft.runtime.head import Head
from regraft.runtime.manifest import ENCODER, EncoderPart, Manifest, read_weights, write_model
from regraft.text.batches import Pooling
from regraft.text.tokenizer import Layout, Tokenizer, encoder_inputs


class Model(nn.Module):
    """The head reads the top layer of `encoder`, so cut that first."""

    def __init__(self, encoder: Encoder, pooling: Pooling, layout: Layout, head: Head) -> None:
        super().__init__()
        self.encoder = encoder
        self.pooling: Pooling = pooling
        self.layout: Layout = layout
        linear = nn.Linear(len(head.weight), len(head.bias), device="meta")
        weights = {"weight": torch.tensor(head.weight.T), "bias": torch.tensor(head.bias)}
        linear.load_state_dict(weights, assign=True)
        self.heads = nn.ModuleDict({"main": linear})

    @torch.inference_mode()
    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        view = (self.pooling, self.encoder.traits.depth)
        tokenized = self.encoder.tokenizer(*encoder_inputs(inputs, self.layout))
        vectors = pooled_layers(self.encoder, tokenized, [view])[view]
        if self.layout == "apart":
            vectors = pair_features(vectors[0::2], vectors[1::2])
        logits: Array = self.heads["main"](vectors).numpy()
        rows = [len(item) if self.layout == "words" else 1 for item in inputs]
        return np.split(logits, np.cumsum(rows)[:-1])

    def size(self) -> tuple[int, int]:
        """Parameters and bytes."""
        weights = list(self.parameters())
        return sum(each.numel() for each in weights), sum(each.nbytes for each in weights)

    def part(self) -> EncoderPart:
        encoder = self.encoder
        return EncoderPart(
            name=encoder.name,
            revision=encoder.revision,
            layer=encoder.traits.depth,
            pooling=self.pooling,
            layout=self.layout,
            precision=encoder.precision,
            tokenizer=encoder.tokenizer.settings,
            sample_ids=encoder.tokenizer.sample_ids(),
        )

    def save(self, folder: Path, manifest: Manifest) -> None:
        self.encoder.save(folder / ENCODER)
        heads = self.heads.state_dict(prefix="heads.")
        write_model(folder, manifest, {name: weight.numpy() for name, weight in heads.items()})

    @classmethod
    def load(cls, folder: Path, part: EncoderPart, device: torch.device) -> "Model":
        weights, inner = read_weights(folder), folder / ENCODER
        try:
            definition = (inner / "tokenizer.json").read_text(encoding="utf-8")
            loading = Loading(device=device, dtype=choose_dtype(part.precision))
            encoder = load_encoder(
                locate(str(inner)), loading, Tokenizer(definition, part.tokenizer)
            )
        except Exception as error:  # Each library reports a damaged file in its own way.
            raise InputError(
                f"cannot be loaded: {reason(error)} Copy the model's folder again.", file=inner
            ) from error
        if encoder.tokenizer.sample_ids() != part.sample_ids:
            raise InputError(
                "no longer splits text as it did when the model was fitted. Restore the file, or "
                "the release of the tokenizers library that the run's results.json names.",
                file=inner / "tokenizer.json",
            )
        head = Head(weights["heads.main.weight"].T, weights["heads.main.bias"])
        return cls(encoder, part.pooling, part.layout, head)
