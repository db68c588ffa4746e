"""LSTMs with a projection and clipping, which torch's own lack, and stacks of them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

POSITIONS_AT_ONCE = 512  # Enough for a fast product, and at full size 34 MB of gates.


class State(NamedTuple):
    output: Tensor
    cell: Tensor


class ProjectedLstm(nn.Module):
    """The gates are in torch's order: input, forget, candidate, output."""

    def __init__(
        self, width: int, cells: int, cell_clip: float | None, projection_clip: float | None
    ) -> None:
        super().__init__()
        self.width, self.cells = width, cells
        self.from_input = nn.Linear(width, 4 * cells)
        self.from_state = nn.Linear(width, 4 * cells, bias=False)
        self.projection = nn.Identity() if cells == width else nn.Linear(cells, width, bias=False)
        self._cell_clip = cell_clip
        self._projection_clip = None if cells == width else projection_clip
        nn.init.zeros_(self.from_input.bias)
        nn.init.ones_(self.from_input.bias[cells : 2 * cells])

    def forward(
        self, inputs: Tensor, mask: Tensor, state: State | None = None
    ) -> tuple[Tensor, State]:
        """Outputs for (rows, positions, width), and each row's state at its last real position."""
        rows = len(inputs)
        state = state or State(
            inputs.new_zeros(rows, self.width), inputs.new_zeros(rows, self.cells)
        )
        real, shortest = mask.bool()[:, :, None], int(mask.sum(1).min())
        outputs: list[Tensor] = []
        for stretch in inputs.transpose(0, 1).split(max(1, POSITIONS_AT_ONCE // rows)):
            for gates in self.from_input(stretch.contiguous()):
                after = self._step(gates, state)
                if len(outputs) >= shortest:
                    moves = real[:, len(outputs)]
                    after = State(*map(torch.where, (moves, moves), after, state))
                state = after
                outputs.append(state.output)
        return torch.stack(outputs, 1), state

    def _step(self, from_input: Tensor, state: State) -> State:
        admit, keep, candidate, emit = (from_input + self.from_state(state.output)).chunk(4, -1)
        cell = keep.sigmoid() * state.cell + admit.sigmoid() * candidate.tanh()
        cell = _clipped(cell, self._cell_clip)
        output = self.projection(emit.sigmoid() * cell.tanh())
        return State(_clipped(output, self._projection_clip), cell)


class LstmStack(nn.Module):
    """Layers that all read one way. Rows are padded on the right, whichever way that is."""

    def __init__(self, layers: Sequence[ProjectedLstm], *, skip: bool, backward: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self._skip, self._backward = skip, backward

    def forward(
        self, inputs: Tensor, mask: Tensor, states: Sequence[State] | None = None
    ) -> tuple[list[Tensor], list[State]]:
        """Each layer's outputs, and its last state."""
        outputs, ends = [], []
        below = self._in_reading_order(inputs, mask)
        for number, layer in enumerate(self.layers):
            above, end = layer(below, mask, states[number] if states else None)
            below = above + below if self._skip and number else above
            outputs.append(self._in_reading_order(below, mask))
            ends.append(end)
        return outputs, ends

    def _in_reading_order(self, states: Tensor, mask: Tensor) -> Tensor:
        """Its own inverse."""
        if not self._backward:
            return states
        places = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask.bool(), mask.sum(1, keepdim=True) - 1 - places, places)
        return states.gather(1, mirrored[:, :, None].expand_as(states))


def _clipped(values: Tensor, limit: float | None) -> Tensor:
    return values.clamp(-limit, limit) if limit else values
