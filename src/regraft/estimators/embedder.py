"""`regraft.Embedder`: texts to vectors, for any scikit-learn model to read."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from regraft.core.cache import Cache
from regraft.core.errors import InputError, about, require_choice
from regraft.core.types import Array, Input, StrPath
from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_device
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sentence_files import stated_poolings
from regraft.encoders.sources import Source, locate
from regraft.estimators.packed import Packed
from regraft.estimators.texts import TextEstimator, inputs_of
from regraft.models.pooling import pair_features, pooled_layers
from regraft.probing.features import Features, View
from regraft.probing.shortlist import FOR_TEXTS
from regraft.text.batches import POOLINGS, Pooling
from regraft.text.layouts import Layout, encoder_inputs


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TextEstimator):  # type: ignore[misc]
    """One float32 vector for each text or pair, from one layer of a frozen encoder.

    `layer` is a number from 0 (the embeddings) or "last". With `cache`, each text is encoded once,
    whatever the fold or the process. The other arguments are the flags of `regraft probe`.
    """

    def __init__(
        self,
        encoder: StrPath = FOR_TEXTS[0],
        *,
        layer: int | str = "last",
        pooling: str | None = None,
        pairing: str = "apart",
        prefix: str | None = None,
        window: int | None = None,
        cache: bool = True,
        device: str | None = None,
    ) -> None:
        self.encoder = encoder
        self.layer = layer
        self.pooling = pooling
        self.pairing = pairing
        self.prefix = prefix
        self.window = window
        self.cache = cache
        self.device = device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layer_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Loads the encoder. It learns nothing from X but whether that holds pairs."""
        inputs = inputs_of(X)
        if self.pooling is not None:
            require_choice("pooling", self.pooling, POOLINGS)
        require_choice("pairing", self.pairing, ("joined", "apart"))
        name = os.fspath(self.encoder)
        with about(name):
            source = locate(name)
            load = partial(
                _load, source=source, layer=self.layer, prefix=self.prefix, window=self.window
            )
            packed = Packed(source.folder, source.files(), load)
            traits = packed.on(self.device).traits
        self._remember_columns(X, inputs)
        self._packed, self.layer_ = packed, traits.depth
        pooling = cast(Pooling, self.pooling or stated_poolings(source)[0])
        self._view: View = (pooling, self.layer_)
        self._layout = cast(Layout, self.pairing if self.n_features_in_ == 2 else "text")
        self._n_features_out = 4 * traits.width + 1 if self._layout == "apart" else traits.width
        return self

    def transform(self, X: Any) -> Array:
        inputs = self._like_fitted(X)
        encoder = self._packed.on(self.device)
        if not self.cache:
            return self._encoded(encoder, inputs)
        with (
            Cache() as cache,
            Features(encoder, inputs, self._layout, cache).matrix(self._view) as matrix,
        ):
            return np.array(matrix, np.float32)

    def _encoded(self, encoder: Encoder, inputs: list[Input]) -> Array:
        tokenized = encoder.tokenizer(*encoder_inputs(inputs, self._layout))
        vectors = pooled_layers(encoder, tokenized, [self._view])[self._view]
        if self._layout == "apart":
            vectors = pair_features(vectors[0::2], vectors[1::2])
        return vectors.numpy()


def _load(
    folder: Path,
    *,
    source: Source,
    layer: int | str,
    prefix: str | None,
    window: int | None,
    device: str | None,
) -> Encoder:
    loading = Loading(device=choose_device(device), prefix=prefix, window=window)
    encoder = load_encoder(replace(source, folder=folder), loading)
    depth = encoder.traits.depth
    if layer not in ("last", -1, *range(depth + 1)):
        raise InputError(f"layer is 0 to {depth} or 'last', not {layer!r}.")
    encoder = encoder.cut(depth if layer in ("last", -1) else int(layer))
    _ = encoder.fingerprint  # It is read from the files, which are about to go.
    return encoder
