"""What all attention here has in common: heads, sinusoids and the product itself."""

import torch
from torch import Tensor, nn

from regraft.core.errors import InputError
from regraft.encoders.shape import Shape

LONGEST_WRITTEN_OUT = 256


class Attending(nn.Module):
    """A layer whose work grows with the square of the length."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads

    def by_head(self, states: Tensor) -> Tensor:
        """From (rows, positions, width) to (rows, heads, positions, head's width)."""
        return states.reshape(*states.shape[:2], self.heads, self.head_width).transpose(1, 2)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, *, causal: bool
    ) -> Tensor:
        """From heads to (rows, positions, width). If `causal`, the queries are the last keys."""
        queries, keys = query.shape[2], key.shape[2]
        # Training in bfloat16 on a CPU, torch's kernel is three times slower at such lengths.
        slow = query.is_cpu and query.dtype == torch.bfloat16 and query.requires_grad
        written_out = slow and keys <= LONGEST_WRITTEN_OUT
        if causal and (written_out or bias is not None or queries != keys):
            places = torch.arange(keys, device=query.device)
            earlier = as_bias(places <= places[keys - queries :, None], query.dtype)
            bias, causal = earlier if bias is None else bias + earlier, False
        bias = None if bias is None else bias.to(query.dtype)
        mixed: Tensor
        if written_out:
            scores = (query * self.head_width**-0.5) @ key.transpose(2, 3)
            mixed = (scores if bias is None else scores.add_(bias)).softmax(-1) @ value
        else:
            mixed = nn.functional.scaled_dot_product_attention(
                query, key, value, bias, is_causal=causal
            )
        return mixed.transpose(1, 2).flatten(2)


def as_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """To add to scores. It is finite in every precision, so a row of padding alone is too."""
    return (~visible).to(dtype) * -3e4


def sinusoids(places: Tensor, width: int) -> Tensor:
    """(places, width): all of the sines, then the cosines."""
    rates = 10_000 ** -(torch.arange(0, width, 2, device=places.device) / width)
    angles = places[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], -1)[:, :width]


def with_positions(vectors: Tensor, width: int, start: int = 0) -> Tensor:
    places = start + torch.arange(vectors.shape[1], device=vectors.device)
    return vectors + sinusoids(places, width).to(vectors.dtype)


def check_heads(shape: Shape) -> None:
    if shape.width % shape.heads:
        raise InputError(
            f"a width of {shape.width} cannot be shared by {shape.heads} heads. Give a width "
            "that is a multiple of the heads."
        )
