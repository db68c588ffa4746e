"""The one way from an encoder's files to an `Encoder`."""

from dataclasses import dataclass, replace

import torch

from regraft.encoders.base import Encoder
from regraft.encoders.bodies.restoring import load_built
from regraft.encoders.devices import seeded
from regraft.encoders.elmo import load_elmo
from regraft.encoders.projected import projected, with_saved_projection
from regraft.encoders.sources import Source
from regraft.encoders.table import load_table, untrained_table
from regraft.encoders.word_vectors import load_word_vectors
from regraft.text.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Loading:
    device: torch.device
    dtype: torch.dtype = torch.float32
    prefix: str | None = None
    """Replaces the prefix that the encoder usually takes."""
    window: int | None = None
    width: int | None = None
    """Every layer that is wider is projected to this width."""
    seed: int = 0
    """Decides the projection, and the weights of an untrained encoder."""


def load_encoder(source: Source, loading: Loading, tokenizer: Tokenizer | None = None) -> Encoder:
    """A saved model brings its own `tokenizer`."""
    with seeded(loading.seed):
        load = _from_transformers if source.kind == "transformers" else _native
        encoder = load(source, loading, tokenizer)
        if source.embeddings:
            encoder = encoder.input_embeddings()
        elif not source.file:
            encoder = with_saved_projection(encoder, source.folder)
    if loading.width is not None:
        encoder = projected(encoder, loading.width, loading.seed)
    return encoder.to(loading.device)


def _from_transformers(source: Source, loading: Loading, tokenizer: Tokenizer | None) -> Encoder:
    # transformers takes seconds to import.
    from regraft.encoders.huggingface.checkpoints import load_pretrained

    return load_pretrained(
        source,
        dtype=loading.dtype,
        prefix=loading.prefix,
        window=loading.window,
        tokenizer=tokenizer,
    )


def _native(source: Source, loading: Loading, tokenizer: Tokenizer | None) -> Encoder:
    encoder: Encoder
    if source.kind == "elmo":
        encoder = load_elmo(source, tokenizer)
    elif source.kind == "built":
        encoder = load_built(source, tokenizer, loading.window)
    elif source.file:
        encoder = vectors = load_word_vectors(source)
        if source.untrained:
            rows, width = vectors.table.weight.shape
            encoder = untrained_table(rows, width, source, vectors.tokenizer)
    else:
        encoder = load_table(source, tokenizer)
    if tokenizer is None:
        own = encoder.tokenizer.settings
        prefix = own.prefix if loading.prefix is None else loading.prefix
        window = own.window if loading.window is None else loading.window
        if (wanted := replace(own, prefix=prefix, window=window)) != own:
            encoder.tokenizer = Tokenizer(encoder.tokenizer.definition, wanted)
    return encoder.to(loading.dtype)
