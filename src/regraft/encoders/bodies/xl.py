"""Transformer-XL (Dai et al. 2019): relative positions, and a memory of earlier segments."""

import torch
from torch import Tensor, nn

from regraft.encoders.bodies.attention import Attending, check_heads, sinusoids
from regraft.encoders.bodies.base import Body
from regraft.encoders.bodies.dropout import Dropout
from regraft.encoders.shape import Shape


class RelativeAttention(Attending):
    """Position i gives j the score (q + u)·k + (q + v)·W R(i - j)."""

    def __init__(self, shape: Shape) -> None:
        width = shape.width
        super().__init__(width, shape.heads)
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.distance = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, width, bias=False)
        self.u, self.v = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))

    def forward(self, states: Tensor, known: Tensor, distances: Tensor) -> Tensor:
        """`known` ends with `states`. `distances` has a sinusoid for each, the farthest first."""
        query = self.query(states)
        key, value = map(self.by_head, self.key_value(known).chunk(2, -1))
        to_content = self.by_head(query + self.u.to(query.dtype))
        to_distance = self.by_head((query + self.v.to(query.dtype)) * self.head_width**-0.5)
        scores = to_distance @ self.by_head(self.distance(distances[None])).transpose(2, 3)
        mixed: Tensor = self.output(
            self.attend(to_content, key, value, _by_key(scores), causal=True)
        )
        return mixed


def _by_key(scores: Tensor) -> Tensor:
    """From columns that are distances to columns that are keys. Later keys get nonsense."""
    rows, heads, queries, keys = scores.shape
    shifted = nn.functional.pad(scores, (1, 0)).view(rows, heads, keys + 1, queries)
    return shifted[:, :, 1:].reshape(rows, heads, queries, keys)


class XlLayer(nn.Module):
    """Post-norm, as the original is."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, inner = shape.width, shape.inner or 4 * shape.width
        self.attention, self.attention_norm = RelativeAttention(shape), nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, inner), nn.Linear(inner, width)
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(shape.dropout)

    def forward(self, states: Tensor, known: Tensor, distances: Tensor) -> Tensor:
        attended = self.attention(states, known, distances)
        states = self.attention_norm(states + self.dropout(attended))
        fed = self.down(self.dropout(self.up(states).relu()))
        above: Tensor = self.norm(states + self.dropout(fed))
        return above


class TransformerXl(Body):
    context = "causal"
    abilities = frozenset({"memory"})

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        check_heads(shape)
        self.layers = nn.ModuleList(XlLayer(shape) for _ in range(shape.layers))
        self.dropout = Dropout(shape.dropout)

    def forward(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        return self._read(vectors, None)[0]

    def carry(self, vectors: Tensor, memory: list[Tensor] | None) -> tuple[Tensor, list[Tensor]]:
        layers, inputs = self._read(vectors, memory)
        length = self.shape.window if self.shape.memory is None else self.shape.memory
        return layers[-1], [each[:, max(0, each.shape[1] - length) :] for each in inputs]

    def _read(
        self, vectors: Tensor, memory: list[Tensor] | None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each layer's outputs, and its inputs with the remembered ones before them."""
        length = vectors.shape[1] + (memory[0].shape[1] if memory else 0)
        places = length - 1 - torch.arange(length, device=vectors.device)
        distances = sinusoids(places, self.shape.width).to(vectors.dtype)
        states, outputs, inputs = self.dropout(vectors), [], []
        for number, layer in enumerate(self.layers):
            inputs.append(torch.cat([memory[number], states], 1) if memory else states)
            states = layer(states, inputs[-1], distances)
            outputs.append(states)
        return outputs, inputs
