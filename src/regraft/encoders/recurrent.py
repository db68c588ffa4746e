"""The one LSTM layer, with the projection and clipping that torch's lacks, and stacks of it."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

POSITIONS_AT_ONCE = 512  # Enough for a fast product, and at full size 34 MB of gates.


class State(NamedTuple):
    output: Tensor
    cell: Tensor


class LstmLayer(nn.Module):
    """The gates are in torch's order: input, forget, candidate, output."""

    def __init__(
        self,
        inputs: int,
        cells: int,
        width: int | None = None,
        *,
        cell_clip: float | None = None,
        projection_clip: float | None = None,
        weight_dropout: float = 0.0,
    ) -> None:
        """The cells' output is projected to `width`.

        `weight_dropout` cuts recurrent connections for a whole pass, in the fused kernel alone.
        """
        super().__init__()
        self.cells, self.width = cells, width or cells
        plain = self.width == cells
        self.from_input = nn.Linear(inputs, 4 * cells)
        self.from_state = nn.Linear(self.width, 4 * cells, bias=False)
        self.projection = nn.Identity() if plain else nn.Linear(cells, self.width, bias=False)
        self._cell_clip, self._projection_clip = cell_clip, None if plain else projection_clip
        self._weight_dropout = weight_dropout
        nn.init.zeros_(self.from_input.bias)
        nn.init.ones_(self.from_input.bias[cells : 2 * cells])

    def forward(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """Outputs for (rows, positions, inputs), and the state after the last position."""
        state = state or self.start(inputs)
        if self._can_fuse():
            return self._fused(inputs, state)
        outputs = []
        for stretch in inputs.transpose(0, 1).split(max(1, POSITIONS_AT_ONCE // len(inputs))):
            for gates in self.from_input(stretch.contiguous()):
                state = self.step(gates, state)
                outputs.append(state.output)
        return torch.stack(outputs, 1), state

    def start(self, inputs: Tensor) -> State:
        rows = inputs.shape[0]
        return State(inputs.new_zeros(rows, self.width), inputs.new_zeros(rows, self.cells))

    def step(self, from_input: Tensor, state: State) -> State:
        admit, keep, candidate, emit = (from_input + self.from_state(state.output)).chunk(4, -1)
        cell = keep.sigmoid() * state.cell + admit.sigmoid() * candidate.tanh()
        cell = _clipped(cell, self._cell_clip)
        output = self.projection(emit.sigmoid() * cell.tanh())
        return State(_clipped(output, self._projection_clip), cell)

    def _can_fuse(self) -> bool:
        """The kernel never calls the maps, so LoRA or a hook on one would be lost."""
        maps = (self.from_input, self.from_state)
        bare = all(type(each) is nn.Linear and not each._forward_hooks for each in maps)
        return bare and self.width == self.cells and not self._cell_clip

    def _fused(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        device, bias = inputs.device.type, self.from_input.bias
        # Left to itself, autocast picks a kernel that not every CPU has.
        mixed = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if mixed else bias.dtype
        recurrent = nn.functional.dropout(
            self.from_state.weight, self._weight_dropout, self.training
        )
        weights = (self.from_input.weight, recurrent, bias, torch.zeros_like(bias))
        with torch.autocast(device, enabled=False), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "RNN module weights")  # cuDNN copies them together.
            outputs, output, cell = torch.lstm(
                inputs.to(dtype),
                [each[None].to(dtype).contiguous() for each in state],
                [each.to(dtype) for each in weights],
                has_biases=True,
                num_layers=1,
                dropout=0.0,
                train=torch.is_grad_enabled(),
                bidirectional=False,
                batch_first=True,
            )
        return outputs, State(output[0], cell[0])


class LstmStack(nn.Module):
    """Layers that read from left to right, so that padding on the right never matters."""

    def __init__(self, layers: Sequence[LstmLayer], dropout: nn.Module, *, skip: bool) -> None:
        """`dropout` comes between layers."""
        super().__init__()
        self.layers, self.dropout = nn.ModuleList(layers), dropout
        self._skip = skip

    def forward(
        self, below: Tensor, states: Sequence[State] | None = None
    ) -> tuple[list[Tensor], list[State]]:
        """Each layer's outputs, and its last state."""
        outputs, ends = [], []
        for number, layer in enumerate(self.layers):
            inputs = self.dropout(below) if number else below
            above, end = layer(inputs, states[number] if states else None)
            below = above + below if self._skip and number else above
            outputs.append(below)
            ends.append(end)
        return outputs, ends


def flattened(states: Sequence[State]) -> list[Tensor]:
    return [part for state in states for part in state]


def paired(parts: Sequence[Tensor]) -> list[State]:
    return list(map(State, parts[::2], parts[1::2]))


def _clipped(values: Tensor, limit: float | None) -> Tensor:
    return values.clamp(-limit, limit) if limit else values
