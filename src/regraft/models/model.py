"""The root module that owns every weight: an encoder, a pooling or mix, and named heads."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from regraft.core.errors import InputError, reason
from regraft.core.types import Array, Input
from regraft.encoders.base import Encoder
from regraft.encoders.devices import batch_tokens, choose_dtype
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.onednn import at_full_speed
from regraft.encoders.sources import locate
from regraft.models import heads
from regraft.models.biaffine import Biaffine
from regraft.models.grid import ScalarMix, Tensors, pool
from regraft.models.probes import Probe
from regraft.runtime.head import Head
from regraft.runtime.manifest import (
    ENCODER,
    WEIGHTS,
    Design,
    EncoderPart,
    Manifest,
    encoder_folder,
    read_weights,
    write_model,
)
from regraft.text.feeds import Feed
from regraft.text.tokenizer import Tokenizer

MAIN = "main"
MOST_POSITIONS = 8192  # Past this, one long example goes through the encoder in parts.


class Model(nn.Module):
    """Without a mix, the head reads the top layer of `encoder`, so cut that first."""

    def __init__(self, encoder: Encoder, design: Design, head: nn.Module | None = None) -> None:
        super().__init__()
        self.encoder, self.design = encoder, design
        self.feeder = design.feeder(encoder.tokenizer)
        self.mix = ScalarMix(encoder.traits.depth + 1) if design.mix else None
        self.heads = nn.ModuleDict({MAIN: head or _new_head(design, encoder)})
        self.to(encoder.device).eval()

    @classmethod
    def linear(cls, encoder: Encoder, design: Design, head: Head) -> "Model":
        model = cls(encoder, design)
        weights = {"weight": torch.tensor(head.weight.T), "bias": torch.tensor(head.bias)}
        model.heads[MAIN].load_state_dict(weights)
        return model

    def forward(self, feed: Tensors) -> Tensor:
        return self.read(self.mixed(self.layers(feed)), feed.present, feed.pairs)

    def read(self, vectors: Tensor, present: Tensor, sites: Tensor | None) -> Tensor:
        """The main head's logits, for every place of the grid or for those in `sites`."""
        logits: Tensor = self.heads[MAIN](vectors, present, *([] if sites is None else [sites]))
        return logits

    def layers(self, feed: Tensors) -> Tensor:
        """The layers that the head reads, pooled: (inputs, places, layers, width)."""
        maximum = self.design.pooling == "max" and self.feeder.grain != "piece"
        grid = pool(self._states(feed), feed.slots, feed.present, maximum=maximum)
        if self.mix is None:
            return grid[:, :, None]
        grid = grid.reshape(grid.shape[0], grid.shape[1], -1, self.design.width)
        # In some encoders the top layers are a hundred times larger than the lowest.
        return grid if self.design.probe else nn.functional.layer_norm(grid, (self.design.width,))

    def mixed(self, layers: Tensor) -> Tensor:
        return layers[:, :, 0] if self.mix is None else self.mix(layers)

    def _states(self, feed: Tensors) -> Tensor:
        windows = feed[:3]
        if torch.jit.is_tracing():  # type: ignore[attr-defined]
            return self._encode(*windows)
        at_once = max(1, max(MOST_POSITIONS, batch_tokens(feed.ids.device)) // feed.ids.shape[1])
        if len(feed.ids) <= at_once:
            return self._encode(*windows)
        parts = zip(*(each.split(max(1, at_once // 4)) for each in windows), strict=True)
        return torch.cat([checkpoint(self._encode, *part, use_reentrant=False) for part in parts])

    def _encode(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        layers: list[Tensor] = self.encoder(ids, mask, segments)
        return layers[-1] if self.mix is None else torch.cat(layers, -1)

    @torch.inference_mode()
    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        device = self.encoder.device

        def run(feed: Feed) -> Array:
            with at_full_speed(self, feed.ids.size):
                logits: Array = self(Tensors.of(feed, device)).float().cpu().numpy()
            return logits

        return self.feeder.logits(inputs, run, batch_tokens(device))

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
            design=self.design,
            precision=encoder.precision,
            tokenizer=encoder.tokenizer.settings,
            sample_ids=encoder.tokenizer.sample_ids(),
        )

    def save(self, folder: Path, manifest: Manifest) -> None:
        self.encoder.save(folder / ENCODER)
        weights = {name: weight.cpu().numpy() for name, weight in self._own_weights().items()}
        write_model(folder, manifest, weights)

    def _own_weights(self) -> dict[str, Tensor]:
        mix = self.mix.state_dict(prefix="mix.") if self.mix else {}
        return {**self.heads.state_dict(prefix="heads."), **mix}

    @classmethod
    def load(cls, folder: Path, part: EncoderPart, device: torch.device) -> "Model":
        weights = read_weights(folder)
        model = cls(saved_encoder(folder, part, device), part.design)
        wanted = {name: tuple(weight.shape) for name, weight in model._own_weights().items()}
        if wanted != {name: weight.shape for name, weight in weights.items()}:
            raise InputError(
                "belongs to another model. Copy the model's folder again.", file=folder / WEIGHTS
            )
        tensors = {name: torch.tensor(weight) for name, weight in weights.items()}
        model.load_state_dict(tensors, strict=False)
        return model


def saved_encoder(folder: Path, part: EncoderPart, device: torch.device) -> Encoder:
    inner = encoder_folder(folder)
    try:
        definition = (inner / "tokenizer.json").read_text(encoding="utf-8")
        loading = Loading(device=device, dtype=choose_dtype(part.precision))
        encoder = load_encoder(locate(str(inner)), loading, Tokenizer(definition, part.tokenizer))
    except Exception as error:  # Each library reports a damaged file in its own way.
        raise InputError(
            f"cannot be loaded: {reason(error)} Copy the model's folder again.", file=inner
        ) from error
    part.check_tokenizer(encoder.tokenizer, inner / "tokenizer.json")
    return encoder


def _new_head(design: Design, encoder: Encoder) -> nn.Module:
    width, outputs, paired = design.width, design.outputs, design.two_sided
    match design.head:
        case "linear" if not design.probe:
            return heads.Linear(3 * width if design.links else width, outputs, paired=paired)
        case "linear" | "mlp" | "lstm" | "bilstm":
            return Probe(design)
        case "concatenated":
            causal = encoder.traits.context == "causal"
            return heads.Concatenated(width, outputs, paired=paired, causal=causal)
        case "recurrent":
            return heads.Recurrent(width, outputs, links=design.links)
        case "attentive":
            return heads.Attentive(width, outputs, paired=paired)
        case "bilinear" | "biaffine":
            return Biaffine(width, outputs, linear=design.head == "bilinear")
        case "recurrent-biaffine":
            return heads.RecurrentParser(width, outputs)
        case "cosine":
            raise ValueError("a matcher brings its own head.")
