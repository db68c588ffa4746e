"""The heads that pretraining puts on an encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEAD_WIDTH = 64


class PieceLogits(nn.Module):
    """From vectors to the logits of pieces, through the encoder's own table where it has one."""

    def __init__(self, width: int, pieces: int, table: nn.Embedding | None) -> None:
        super().__init__()
        self.embedding = _new_table(pieces, width) if table is None else table
        rows, narrow = self.embedding.weight.shape
        self.projection = nn.Identity() if narrow == width else nn.Linear(width, narrow)
        self.norm = nn.LayerNorm(narrow)
        self.bias = nn.Parameter(torch.zeros(rows))
        # So that the first logits are near 1 in size, whatever the table's are.
        size = self.embedding.weight.detach().float().std().to(self.norm.weight.device)
        self.norm.weight.data.mul_((narrow**-0.5 / size).clamp(max=1))

    def forward(self, states: Tensor) -> Tensor:
        vectors = self.norm(self.projection(states))
        return functional.linear(vectors, self.embedding.weight, self.bias)


class Classes(nn.Module):
    """BERT's pooler and sentence classifier, or with a GELU, ELECTRA's discriminator."""

    def __init__(self, width: int, classes: int, activation: nn.Module) -> None:
        super().__init__()
        self.dense, self.activation = nn.Linear(width, width), activation
        self.out = nn.Linear(width, classes)

    def forward(self, states: Tensor) -> Tensor:
        logits: Tensor = self.out(self.activation(self.dense(states)))
        return logits


class PairClassifier(nn.Module):
    """A pair's class from its two vectors and their distance, as in InferSent and SBERT."""

    def __init__(self, width: int, classes: int, products: bool, hidden: int) -> None:
        super().__init__()
        self._products, inputs = products, (3 + products) * width
        below = [nn.Linear(inputs, hidden), nn.ReLU()] if hidden else []
        self.layers = nn.Sequential(*below, nn.Linear(hidden or inputs, classes))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        parts = [first, second, (first - second).abs(), *[first * second] * self._products]
        logits: Tensor = self.layers(torch.cat(parts, -1))
        return logits


class Centre(nn.Module):
    """context2vec: a word from the forward state before it and the backward state after it."""

    bias: Tensor

    def __init__(self, width: int, pieces: int) -> None:
        super().__init__()
        self.context = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width // 2)
        )
        self.embedding = _new_table(pieces, width // 2)
        # It stays at the log shares of the first noise that the head was trained against.
        self.register_buffer("bias", torch.zeros(pieces))

    @staticmethod
    def around(states: Tensor, mask: Tensor) -> Tensor:
        """For each position, what the two directions have read short of it."""
        forward, backward = (states * mask[..., None]).chunk(2, -1)
        before = functional.pad(forward, (0, 0, 1, 0))[:, :-1]
        return torch.cat([before, functional.pad(backward, (0, 0, 0, 1))[:, 1:]], -1)

    def forward(self, around: Tensor) -> Tensor:
        return functional.linear(self.context(around), self.embedding.weight, self.bias)

    def among(self, around: Tensor, candidates: Tensor) -> Tensor:
        """The logits of a few pieces each: (targets, candidates)."""
        scores: Tensor = (self.embedding(candidates) * self.context(around)[:, None]).sum(-1)
        return scores + self.bias[candidates]


class Generator(nn.Module):
    """ELECTRA's small masked model, which shares the encoder's table of pieces."""

    def __init__(
        self, *, width: int, layers: int, window: int, pieces: int, table: nn.Embedding | None
    ) -> None:
        super().__init__()
        heads = max(1, width // _HEAD_WIDTH)
        width -= width % heads
        self.pieces = PieceLogits(width, pieces, table)
        narrow = self.pieces.embedding.embedding_dim
        self.enter = nn.Sequential(nn.LayerNorm(narrow), nn.Linear(narrow, width))
        self.position_embedding = nn.Parameter(0.5 * torch.randn(window, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )

    @property
    def bias(self) -> Tensor:
        return self.pieces.bias

    def forward(self, ids: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        states = self.enter(self.pieces.embedding(ids)) + self.position_embedding[: ids.shape[1]]
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=mask == 0)
        logits: Tensor = self.pieces(states[wanted])
        return logits


def _new_table(pieces: int, width: int) -> nn.Embedding:
    table = nn.Embedding(pieces, width)
    nn.init.normal_(table.weight, std=width**-0.5)
    return table
