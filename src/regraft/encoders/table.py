"""One vector for each word or piece, whatever stands around it."""

from typing import Any

import torch
from torch import Tensor, nn

from regraft.encoders.base import Traits
from regraft.encoders.native import Native, saved_config, saved_tokenizer, saved_weights
from regraft.encoders.sources import KIND_FIELD, Source
from regraft.text.tokenizer import Tokenizer


class Table(Native):
    def __init__(
        self, vectors: Tensor, source: Source, tokenizer: Tokenizer, digest: str | None = None
    ) -> None:
        """A known `digest` of the vectors saves reading gigabytes for the fingerprint."""
        super().__init__(source, tokenizer)
        self.table = nn.Embedding.from_pretrained(vectors)
        self.traits = Traits(context="none", depth=0, width=vectors.shape[1])
        self._digest = digest
        self.eval()

    @property
    def config(self) -> dict[str, Any]:
        return {KIND_FIELD: "table", "rows": self.table.num_embeddings, "width": self.traits.width}

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        return [self.table(ids)]

    def cut(self, depth: int) -> "Table":
        return self

    def input_embeddings(self) -> "Table":
        return self

    def operations(self, positions: float) -> float:
        return positions * self.traits.width

    def _weights_digest(self) -> str:
        return self._digest or super()._weights_digest()


def untrained_table(rows: int, width: int, source: Source, tokenizer: Tokenizer) -> Table:
    return Table(torch.randn(rows, width).div_(width**0.5), source, tokenizer)


def load_table(source: Source, tokenizer: Tokenizer | None) -> Table:
    config, tokenizer = saved_config(source.folder), tokenizer or saved_tokenizer(source.folder)
    if source.untrained:
        return untrained_table(config["rows"], config["width"], source, tokenizer)
    return Table(saved_weights(source.folder)["table.weight"], source, tokenizer)
