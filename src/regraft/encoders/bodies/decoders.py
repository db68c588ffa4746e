"""Decoders that go on any encoder: an LSTM with attention, and cells of a genome."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from regraft.core.genes import Block
from regraft.encoders.bodies.attention import as_bias
from regraft.encoders.bodies.branches import CrossAttention, Reading
from regraft.encoders.bodies.cells import Cells
from regraft.encoders.bodies.dropout import Dropout
from regraft.encoders.bodies.genome import decoder_layer, genome_of
from regraft.encoders.bodies.pieces import Pieces, between
from regraft.encoders.decoder import Decoder, DecoderKind
from regraft.encoders.memory import Memory, Remembered
from regraft.encoders.recurrent import LstmLayer, flattened, paired
from regraft.encoders.shape import Shape


class TiedDecoder(Decoder):
    """It reads and predicts through one table. A step leaves the memory that it was given whole."""

    indivisible = True

    def __init__(self, front: Pieces, shape: Shape, source_width: int, start_id: int) -> None:
        super().__init__()
        self.front, self.start_id = front, start_id
        self.source_norm, self.norm = nn.LayerNorm(source_width), nn.LayerNorm(shape.width)
        self.narrow = between(shape.width, front.embedding.embedding_dim)
        self.bias = nn.Parameter(torch.zeros(front.embedding.num_embeddings))

    def forward(
        self, ids: Tensor, memory: Memory, wanted: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        states, memory = self._read(self.front(ids), memory)
        states = self.narrow(self.norm(states if wanted is None else states[wanted]))
        return nn.functional.linear(states, self.front.embedding.weight, self.bias), memory

    @abstractmethod
    def _read(self, vectors: Tensor, memory: Memory) -> tuple[Tensor, Memory]: ...


class CellDecoder(TiedDecoder):
    def __init__(
        self,
        front: Pieces,
        shape: Shape,
        source_width: int,
        start_id: int,
        genes: Sequence[Block],
        count: int,
    ) -> None:
        super().__init__(front, shape, source_width, start_id)
        self.stack = Cells(genes, count, shape, source_width)

    def begin(self, source: Tensor, mask: Tensor) -> Reading:
        source = self.source_norm(source)
        crossing = (layer for layer in self.modules() if isinstance(layer, CrossAttention))
        return Reading(
            source_mask=mask.bool(), kept={layer: layer.key_value(source) for layer in crossing}
        )

    def _read(self, vectors: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        before = cast(Reading, memory)
        reading = replace(before, kept=dict(before.kept))
        states = self.stack(vectors, reading)[-1]
        reading.position += vectors.shape[1]
        return states, reading


class RecurrentDecoder(TiedDecoder):
    """Luong's general attention, each step's result being fed to the next, as in CoVe's model.

    The first step is fed the mean of the source.
    """

    def __init__(self, front: Pieces, shape: Shape, source_width: int, start_id: int) -> None:
        super().__init__(front, shape, source_width, start_id)
        width = shape.width
        self.layers = nn.ModuleList(
            LstmLayer(width if number else 2 * width, width) for number in range(shape.layers)
        )
        self.opening = nn.Linear(source_width, width)
        self.query = nn.Linear(width, source_width)
        self.blend = nn.Linear(source_width + width, width)
        self.dropout = Dropout(shape.dropout)

    def begin(self, source: Tensor, mask: Tensor) -> Remembered:
        source, real = self.source_norm(source), mask.bool()[:, :, None]
        fed = self.opening((source * real).sum(1) / real.sum(1).clamp(min=1)).tanh()
        states = [cast(LstmLayer, layer).start(source) for layer in self.layers]
        return Remembered([source, as_bias(real, source.dtype).mT, fed, *flattened(states)])

    def _read(self, vectors: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        source, bias, fed, *parts = Remembered.of(memory)
        states, outputs = paired(parts), []
        source, bias = source.to(fed.dtype), bias.to(fed.dtype)  # Or autocast would, at each step.
        for vector in self.dropout(vectors).to(fed.dtype).unbind(1):
            below = torch.cat([vector, fed], -1)
            for number, layer in enumerate(cast(Sequence[LstmLayer], self.layers)):
                inputs = self.dropout(below) if number else below
                states[number] = layer.step(layer.from_input(inputs), states[number])
                below = states[number].output
            weights = torch.baddbmm(bias, self.query(below)[:, None], source.mT).softmax(-1)
            attended = torch.bmm(weights, source)[:, 0]
            fed = self.dropout(self.blend(torch.cat([attended, below], -1)).tanh())
            outputs.append(fed)
        return torch.stack(outputs, 1), Remembered([source, bias, fed, *flattened(states)])


def new_decoder(
    kind: DecoderKind,
    *,
    shape: Shape,
    source_width: int,
    pieces: int,
    start_id: int,
    table: nn.Embedding | None,
) -> TiedDecoder:
    """`recurrent` and `transformer` have `shape.layers` layers. `evolved` has the cells that its
    genome gives an encoder of that many. `table` is shared if a new one would be of its size."""
    size = (pieces, shape.embedding or shape.width)
    fits = table is not None and table.weight.shape == size
    common = (Pieces(pieces, shape, table if fits else None), shape, source_width, start_id)
    if kind == "recurrent":
        return RecurrentDecoder(*common)
    if kind == "transformer":
        return CellDecoder(*common, decoder_layer(), shape.layers)
    genome = genome_of(shape)
    return CellDecoder(*common, genome.decoder, genome.decoder_depth(shape.layers))
