"""Recurrent bodies: AWD-LSTM, a stacked BiLSTM, and ELMo's two stacks that never meet."""

from functools import partial
from typing import Any, cast

from pydantic import NonNegativeFloat
from torch import Tensor, nn

from regraft.core.records import Record
from regraft.encoders.bodies.base import Body, both_ways
from regraft.encoders.bodies.dropout import Dropout, LockedDropout
from regraft.encoders.recurrent import LstmLayer, LstmStack, flattened, paired
from regraft.encoders.shape import Shape

ELMO_CLIP = 3.0


class Lstm(Body):
    """The top layer has `width` cells, to match the piece table, and the others `inner`.

    `dropout` is that of the input and output. The other kinds follow in ULMFiT's proportions.
    """

    context = "causal"
    abilities = frozenset({"memory"})
    batch_scale = 4  # Each step reads all of a layer's weights, however few rows it has.

    def __init__(self, shape: Shape, has_top: bool = True) -> None:
        super().__init__(shape)
        inner, rate = shape.inner or shape.width, shape.dropout
        cells = [inner] * (shape.layers - 1) + [shape.width if has_top else inner]
        layers = [
            LstmLayer(inputs, count, weight_dropout=min(1.25 * rate, 0.9))
            for inputs, count in zip([shape.width, *cells], cells, strict=False)
        ]
        self.stack = LstmStack(layers, LockedDropout(0.75 * rate), skip=False)
        self.dropout = LockedDropout(rate)
        self.piece_dropout = rate / 8

    def forward(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        *lower, top = map(self._folded, self.stack(self.dropout(vectors))[0])
        return [*lower, self.dropout(top)]

    def carry(self, vectors: Tensor, memory: list[Tensor] | None) -> tuple[Tensor, list[Tensor]]:
        layers, ends = self.stack(self.dropout(vectors), paired(memory or []))
        return self.dropout(self._folded(layers[-1])), flattened(ends)

    def options_below(self) -> dict[str, Any]:
        return {"has_top": False}

    def _folded(self, layer: Tensor) -> Tensor:
        """Every layer is shown at `width`: cells that lie that far apart are added up."""
        width = self.shape.width
        inner = self.shape.inner or width
        if int(layer.shape[-1]) == width:
            return layer
        padded = nn.functional.pad(layer, (0, -inner % width))
        return cast(Tensor, sum(padded.split(width, -1)))


class BiLstm(Body):
    """Each layer reads both directions of the one below, so it cannot predict the next word."""

    context = "full"
    batch_scale = Lstm.batch_scale

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        width = shape.width
        inputs = [width] + [2 * width] * (shape.layers - 1)
        self.ahead, self.back = (
            nn.ModuleList(LstmLayer(each, shape.inner or width, width) for each in inputs)
            for _ in range(2)
        )
        self.dropout = Dropout(shape.dropout)

    @classmethod
    def directions(cls) -> int:
        return 2

    def forward(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        def read(layer: nn.Module, inputs: Tensor) -> list[Tensor]:
            return [layer(inputs)[0]]

        layers = [vectors]
        for ahead, back in zip(self.ahead, self.back, strict=True):
            below = self.dropout(layers[-1])
            layers += both_ways(partial(read, ahead), partial(read, back), below, mask)
        return layers[1:]


class Wiring(Record):
    """What ELMo's original options say beyond a shape."""

    cell_clip: NonNegativeFloat | None
    projection_clip: NonNegativeFloat | None
    skip: bool = True


class SplitLstm(Body):
    """The stacks never meet, so neither sees the word that it would be trained to predict.

    Projected cells are clipped, as ELMo's are. Plain ones are not, and so run in torch's kernel.
    """

    context = "split"
    batch_scale = Lstm.batch_scale

    def __init__(self, shape: Shape, **wiring: Any) -> None:
        super().__init__(shape)
        width, cells = shape.width, shape.inner or shape.width
        clip = None if cells == width else ELMO_CLIP
        self._wiring = Wiring.model_validate({"cell_clip": clip, "projection_clip": clip} | wiring)
        clips = self._wiring.model_dump(exclude={"skip"})
        self.dropout = Dropout(shape.dropout)
        self.stacks = nn.ModuleList(
            LstmStack(
                [LstmLayer(width, cells, width, **clips) for _ in range(shape.layers)],
                self.dropout,
                skip=self._wiring.skip,
            )
            for _ in range(2)
        )

    def forward(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        ahead, back = self.stacks
        inputs = self.dropout(vectors)
        return both_ways(lambda each: ahead(each)[0], lambda each: back(each)[0], inputs, mask)

    def options_below(self) -> dict[str, Any]:
        return self._wiring.model_dump()
