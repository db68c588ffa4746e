"""The one way from an encoder's files to an `Encoder`."""

from dataclasses import dataclass

import torch

from regraft.encoders.base import Encoder
from regraft.encoders.sources import Source
from regraft.text.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Loading:
    device: torch.device
    dtype: torch.dtype = torch.float32
    prefix: str | None = None
    """Replaces the prefix that the encoder usually takes."""
    window: int | None = None
    width: int | None = None
    """Every layer is projected to this width."""
    seed: int = 0
    """Decides the projection, and the weights of an untrained encoder."""


def load_encoder(source: Source, loading: Loading, tokenizer: Tokenizer | None = None) -> Encoder:
    from regraft.encoders.pretrained import load_pretrained  # transformers takes seconds to import.

    encoder = load_pretrained(
        source,
        dtype=loading.dtype,
        prefix=loading.prefix,
        window=loading.window,
        tokenizer=tokenizer,
    )
    return encoder.to(loading.device)
