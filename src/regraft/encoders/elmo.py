"""ELMo as an encoder. Unlike the original, it keeps no state from one batch to the next."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from regraft.core.errors import InputError
from regraft.encoders import elmo_files, surgery
from regraft.encoders.base import Traits
from regraft.encoders.bilm import BiLm, BiLmConfig
from regraft.encoders.native import Native, saved_config, saved_tokenizer, saved_weights
from regraft.encoders.sources import KIND_FIELD, Source, elmo_options
from regraft.text.spelling import EMPTY_ID, spelling_definition
from regraft.text.tokenizer import Tokenizer, TokenizerSettings

WINDOW = 512


class Elmo(Native):
    batch_scale = 4  # Each step reads all of a layer's weights, however few rows it has.

    def __init__(self, bilm: BiLm, source: Source, tokenizer: Tokenizer) -> None:
        super().__init__(source, tokenizer)
        self.bilm = bilm
        depth, width = bilm.config.depth, 2 * bilm.config.width
        self.traits = Traits(context="split" if depth else "none", depth=depth, width=width)
        self.eval().requires_grad_(False)

    @property
    def config(self) -> dict[str, Any]:
        return {KIND_FIELD: "elmo", "bilm": self.bilm.config.model_dump()}

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        layers: list[Tensor] = self.bilm(ids, mask)[0]
        return layers

    def cut(self, depth: int) -> "Elmo":
        if depth == self.traits.depth:
            return self
        with torch.device("meta"):
            bilm = BiLm(self.bilm.config.model_copy(update={"depth": depth}))
        surgery.share_weights(self.bilm, bilm)
        shallow = Elmo(bilm, self._source, self.tokenizer)
        shallow.adapters.attach(shallow, self.adapters)
        return shallow

    def input_embeddings(self) -> "Elmo":
        return self.cut(0)

    def operations(self, positions: float) -> float:
        uses = {2: 1, 3: self.bilm.config.characters}  # A filter slides along the word.
        return positions * sum(each.numel() * uses.get(each.dim(), 0) for each in self.parameters())


def load_elmo(source: Source, tokenizer: Tokenizer | None) -> Elmo:
    """From the original files, or from a folder that regraft saved."""
    folder = source.folder
    if source.file:
        config = elmo_files.read_options(elmo_options(folder / source.file))
        tokenizer = tokenizer or _new_tokenizer(config, source.prefix)
    else:
        config = BiLmConfig.model_validate(saved_config(folder)["bilm"])
        tokenizer = tokenizer or saved_tokenizer(folder)
    if source.untrained:
        return Elmo(BiLm(config), source, tokenizer)
    (path,) = source.weights()
    if source.file:
        weights = elmo_files.read_weights(path, config)
    else:
        weights = {key.removeprefix("bilm."): each for key, each in saved_weights(folder).items()}
    encoder = Elmo(_filled(config, weights, path), source, tokenizer)
    encoder.adapters.load(encoder, folder)
    return encoder


def _new_tokenizer(config: BiLmConfig, prefix: str) -> Tokenizer:
    settings = TokenizerSettings(
        window=WINDOW,
        prefix=prefix,
        pad_id=EMPTY_ID,
        whole_words=True,
        characters=config.characters,
    )
    return Tokenizer(spelling_definition(), settings)


def _filled(config: BiLmConfig, weights: dict[str, Tensor], path: Path) -> BiLm:
    with torch.device("meta"):
        bilm = BiLm(config)
    wanted, found = (
        {name: tuple(weight.shape) for name, weight in each.items()}
        for each in (bilm.state_dict(), weights)
    )
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise InputError(
                f"does not hold what its options describe: {name} is {found.get(name, 'absent')} "
                f"and should be {wanted.get(name, 'absent')}. Use the options that came with it.",
                file=path,
            )
    bilm.load_state_dict(weights, assign=True)
    return bilm
