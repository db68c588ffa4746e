"""A start for new weights in which each head attends to a nearby position.

With learned positions, a masked model first has to discover which position is next to which, and
sits at the loss of word frequencies for thousands of steps until it does. A small run has no more.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

_WAVES = 8
_AMPLITUDE = 10.0  # Of a wave, as a multiple of the spread of the pieces' weights.
_PEAK = 12.0  # The attention logit of a head's own neighbour.
_SAMPLED_POSITIONS = 8  # For each unit of width.
_PAIRS = (("query", "key"), ("q_lin", "k_lin"))


@torch.no_grad()
def attend_to_neighbours(model: Any, *, heads: int, window: int) -> None:
    """Write waves into the positions' vectors, and let queries and keys compare their phases."""
    modules, pieces = dict(model.named_modules()), model.get_input_embeddings().weight
    table = next(each for name, each in modules.items() if name.endswith("position_embeddings"))
    width = model.config.hidden_size
    count = max(1, min(_WAVES, pieces.shape[1] // 4, width // heads // 2))
    # Uneven steps keep the waves from repeating within a window.
    rates = math.pi * (torch.arange(count) + 0.8 + 0.4 * torch.rand(count)) / (count + 1)
    waves = _waves(torch.arange(window), rates)
    table.weight[-window:, : 2 * count] = _AMPLITUDE * pieces.std() * waves

    pairs = [
        (getattr(each, query), getattr(each, key))
        for each in modules.values()
        for query, key in _PAIRS
        if hasattr(each, query)
    ]
    rows = math.ceil(_SAMPLED_POSITIONS * width / window)
    ids = torch.randint(len(pieces) // 2, len(pieces), (rows, window))
    inputs = _first_inputs(model, [key for _, key in pairs], ids)
    gain = math.sqrt(_PEAK * math.sqrt(width // heads) / count)
    for query, key in pairs:
        for head in range(heads):
            offset = (head // 2 + 1) * (1 if head % 2 else -1)
            units = slice(head * width // heads, head * width // heads + 2 * count)
            for linear, shift in ((key, 0), (query, offset)):
                wanted = _waves(torch.arange(window) + shift, rates).repeat(rows, 1)
                linear.weight[units] += gain * _reading(inputs[key], wanted)


def _waves(positions: Tensor, rates: Tensor) -> Tensor:
    phases = positions[:, None] * rates
    return torch.cat([phases.cos(), phases.sin()], 1)


def _first_inputs(model: Any, linears: list[nn.Module], ids: Tensor) -> dict[nn.Module, Tensor]:
    seen: dict[nn.Module, Tensor] = {}

    def keep(linear: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        seen.setdefault(linear, arguments[0].flatten(0, 1))

    hooks = [each.register_forward_pre_hook(keep) for each in linears]
    model(input_ids=ids)
    for hook in hooks:
        hook.remove()
    return seen


def _reading(inputs: Tensor, wanted: Tensor) -> Tensor:
    """The weights that best give `wanted`, whatever projections and norms lie below."""
    gram = inputs.T @ inputs
    ridge = 0.1 * gram.diagonal().mean() * torch.eye(len(gram))
    weights: Tensor = torch.linalg.solve(gram + ridge, inputs.T @ wanted).T
    return weights
