"""An encoder's products with its own matrices, made in fewer bits on a CPU.

They are caught as calls of torch's functions, so no architecture is named and no module changed.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

ROW_STEP = 64  # oneDNN compiles a kernel for each number of rows, so few numbers are used.
_ZERO = 128  # Rows are unsigned: on some CPUs oneDNN is thousands of times slower on signed ones.
_TINY = 1e-20


class Bfloat16Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor) -> None:
        self._weight, self._bias = weight.bfloat16(), None if bias is None else bias.bfloat16()

    def read(self, rows: Tensor) -> tuple[Tensor, ...]:
        return (padded(rows, torch.bfloat16),)

    def __call__(self, rows: Tensor) -> Tensor:
        return nn.functional.linear(rows, self._weight, self._bias)


class Int8Linear:
    """Each row and each output has its own scale, so batch mates change nothing.

    A few dimensions of a transformer's states are far larger than the rest, and would take up all
    the levels. Their offsets in the `sample` of rows are moved into the bias, and a part of their
    spread into the weights, as in SmoothQuant (Xiao et al. 2023).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor) -> None:
        spreads, centre = torch.std_mean(sample, 0, correction=0)
        self._shrink = (spreads / (spreads.mean() + _TINY)).clamp(min=1).rsqrt()
        self._shift, self._bias = -centre * self._shrink, nn.functional.linear(centre, weight, bias)
        weight = weight / self._shrink
        self._steps = _round_rows(weight, weight_levels()).flatten()
        self._packed = _packed(weight.to(torch.int8))

    def read(self, rows: Tensor) -> tuple[Tensor, ...]:
        rows = torch.addcmul(self._shift, rows, self._shrink)
        steps = padded(_round_rows(rows, 127), torch.float32)
        return padded(rows, torch.int8).view(torch.uint8).bitwise_xor_(_ZERO), steps

    def __call__(self, integers: Tensor, steps: Tensor) -> Tensor:
        sums = _integer_product(integers, self._packed, self._steps)
        return torch.addcmul(self._bias, sums, steps, out=sums)


class Products(TorchFunctionMode):
    """A matrix is converted when first used, with those rows as its sample, and is then kept."""

    def __init__(self, kind: type[Bfloat16Linear | Int8Linear], states: torch.dtype) -> None:
        """`states` is the precision of the embeddings, and so of the sums and norms above them."""
        super().__init__()
        self._kind, self._states = kind, states
        self._linears: dict[Tensor, Bfloat16Linear | Int8Linear] = {}
        self._last: tuple[Tensor | None, tuple[Tensor, ...]] = (None, ())

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is nn.functional.linear and not kwargs and isinstance(args[1], nn.Parameter):
            return self._linear(*args)
        if func is torch.addmm and not kwargs and isinstance(args[2], nn.Parameter):
            return self._linear(args[1], args[2], args[0], transposed=True)  # GPT-2's.
        result = func(*args, **kwargs or {})
        return result.to(self._states) if func is nn.functional.embedding else result

    def _linear(
        self, states: Tensor, weight: Tensor, bias: Tensor | None = None, transposed: bool = False
    ) -> Tensor:
        rows = states.reshape(-1, states.shape[-1])
        if weight not in self._linears:
            self._linears[weight] = self._kind(weight.T if transposed else weight, bias, rows)
        linear = self._linears[weight]
        last, read = self._last
        if states is not last:  # Queries, keys and values are made of the same rows.
            read = linear.read(rows)
            self._last = (states, read)
        return linear(*read)[: len(rows)].view(*states.shape[:-1], -1)


@cache
def weight_levels() -> int:
    """The largest integer weight that this CPU multiplies exactly. 0 if it has no quick way."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return 0
    rows = torch.full((ROW_STEP, 64), _ZERO + 127, dtype=torch.uint8)
    for levels in (127, 64):  # Without VNNI, pairs of products are added in 16 bits, and saturate.
        try:
            matrix = _packed(torch.full((64, 64), levels, dtype=torch.int8))
            sums = _integer_product(rows, matrix, torch.ones(64))
        except (AttributeError, RuntimeError):  # These operators are not in every build of torch.
            return 0
        if sums.eq(64 * 127 * levels).all():
            return levels
    return 0


def _round_rows(matrix: Tensor, levels: int) -> Tensor:
    """To whole numbers up to `levels`, in place. Gives what 1 stands for in each row."""
    largest = torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True))
    steps = largest.clamp_(min=_TINY) / levels
    matrix.mul_(steps.reciprocal()).round_()
    return steps


def padded(rows: Tensor, dtype: torch.dtype) -> Tensor:
    if not (spare := -len(rows) % ROW_STEP):
        return rows.to(dtype).contiguous()
    longer = rows.new_empty(len(rows) + spare, rows.shape[1], dtype=dtype)
    longer[:-spare], longer[-spare:] = rows, 0
    return longer


def _packed(integers: Tensor) -> Tensor:
    usual_rows = [1024, integers.shape[1]]
    packed: Tensor = torch.ops.onednn.qlinear_prepack(integers.contiguous(), usual_rows)
    return packed


def _integer_product(rows: Tensor, packed: Tensor, steps: Tensor) -> Tensor:
    zeros = torch.zeros(len(steps), dtype=torch.long)
    sums: Tensor = torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, _ZERO, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return sums
