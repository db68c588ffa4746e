"""Float32 products through oneDNN on AMD's processors, where torch's MKL runs at half the speed."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from regraft.encoders.devices import cpu_capabilities
from regraft.encoders.products import ROW_STEP, padded

SMALLEST_MATRIX = 256 * 256


def at_full_speed(module: nn.Module, positions: int) -> AbstractContextManager[object]:
    """For running `module` without gradients. On any other hardware it does nothing."""
    if positions < ROW_STEP or not mkl_is_slow() or torch.is_autocast_enabled("cpu"):
        return nullcontext()
    weights = list(module.parameters())
    plain = all(type(w) is nn.Parameter and w.is_cpu and w.dtype == torch.float32 for w in weights)
    large = any(each.numel() >= SMALLEST_MATRIX for each in weights)
    return _Rerouting() if plain and large else nullcontext()


@cache
def mkl_is_slow() -> bool:
    capabilities = cpu_capabilities()
    amd = str(capabilities.get("cpu_name")).startswith("AMD") and bool(capabilities.get("avx512_f"))
    return amd and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class _Rerouting(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is nn.functional.linear and not kwargs and _suits(*args):
            return _linear(*args)
        if func is torch.addmm and not kwargs and _suits(args[1], args[2].T, args[0]):
            return _linear(args[1], args[2].T, args[0])  # GPT-2's.
        return func(*args, **kwargs or {})


def _suits(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    usual = weight.dim() == 2 and (bias is None or bias.shape == weight.shape[:1])
    usual = usual and states.dtype == weight.dtype == torch.float32
    return (
        usual and weight.numel() >= SMALLEST_MATRIX and states.numel() >= ROW_STEP * weight.shape[1]
    )


def _linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = states.reshape(-1, states.shape[-1])
    sums: Tensor = torch.ops.mkldnn._linear_pointwise(
        padded(rows, torch.float32), weight, bias, "none", [], ""
    )
    return sums[: len(rows)].view(*states.shape[:-1], -1)
