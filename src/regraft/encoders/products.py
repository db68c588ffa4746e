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
_ZERO = 128  # Rows are unsigned, since oneDNN has no quick kernel for signed ones on every CPU.


class Products(TorchFunctionMode):
    """A matrix is converted when it is first used, and kept for as long as this object is."""

    def __init__(self) -> None:
        super().__init__()
        self._matrices: dict[Tensor, Any] = {}
        self._last: tuple[Tensor | None, Any] = (None, None)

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
        return func(*args, **kwargs or {})

    def _linear(
        self, states: Tensor, weight: Tensor, bias: Tensor | None = None, transposed: bool = False
    ) -> Tensor:
        if weight not in self._matrices:
            self._matrices[weight] = self._matrix(weight.T if transposed else weight)
        flat = states.reshape(-1, states.shape[-1])
        if states is not self._last[0]:  # Queries, keys and values are made of the same rows.
            self._last = (states, self._rows(flat))
        product = self._product(self._last[1], self._matrices[weight], bias, len(flat))
        return product.view(*states.shape[:-1], -1)

    def _matrix(self, weight: Tensor) -> Any:
        raise NotImplementedError

    def _rows(self, flat: Tensor) -> Any:
        raise NotImplementedError

    def _product(self, rows: Any, matrix: Any, bias: Tensor | None, count: int) -> Tensor:
        raise NotImplementedError


class Bfloat16(Products):
    def _matrix(self, weight: Tensor) -> Tensor:
        return weight.bfloat16()

    def _rows(self, flat: Tensor) -> Tensor:
        return _padded(flat, torch.bfloat16)

    def _product(self, rows: Tensor, matrix: Tensor, bias: Tensor | None, count: int) -> Tensor:
        return nn.functional.linear(rows, matrix, bias)[:count]


class Int8(Products):
    """Each position and each output has its own scale, so batch mates change nothing."""

    def _matrix(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        steps = _steps(weight, weight_levels())
        return _packed((weight / steps).round_().to(torch.int8)), steps.flatten()

    def _rows(self, flat: Tensor) -> tuple[Tensor, Tensor]:
        steps = _steps(flat, 127)
        integers = _padded((flat * steps.reciprocal()).round_(), torch.int8)
        return integers.view(torch.uint8).bitwise_xor_(_ZERO), steps

    def _product(
        self,
        rows: tuple[Tensor, Tensor],
        matrix: tuple[Tensor, Tensor],
        bias: Tensor | None,
        count: int,
    ) -> Tensor:
        integers, steps = rows
        sums = _integer_product(integers, *matrix)[:count]
        return sums.mul_(steps) if bias is None else torch.addcmul(bias, sums, steps, out=sums)


@cache
def weight_levels() -> int:
    """The largest integer weight that this CPU multiplies exactly. 0 if it has no quick way."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return 0
    rows = torch.full((ROW_STEP, 64), 255, dtype=torch.uint8)
    for levels in (127, 64):  # Without VNNI, pairs of products are added in 16 bits, and saturate.
        try:
            matrix = _packed(torch.full((64, 64), levels, dtype=torch.int8))
            sums = _integer_product(rows, matrix, torch.ones(64))
        except (AttributeError, RuntimeError):  # These operators are not in every build of torch.
            return 0
        if sums.eq(64 * 127 * levels).all():
            return levels
    return 0


def _steps(matrix: Tensor, levels: int) -> Tensor:
    largest = torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True))
    return largest.clamp_(min=1e-20) / levels


def _padded(rows: Tensor, dtype: torch.dtype) -> Tensor:
    padded = rows.new_empty(len(rows) + -len(rows) % ROW_STEP, rows.shape[1], dtype=dtype)
    padded[: len(rows)], padded[len(rows) :] = rows, 0
    return padded


def _packed(integers: Tensor) -> Tensor:
    shape = [1024, integers.shape[1]]
    packed: Tensor = torch.ops.onednn.qlinear_prepack(integers.contiguous(), shape)
    return packed


def _integer_product(rows: Tensor, packed: Tensor, steps: Tensor) -> Tensor:
    zeros = torch.zeros(1, dtype=torch.long)
    sums: Tensor = torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, _ZERO, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return sums
