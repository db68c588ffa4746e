"""Work shared between the processes of torch.distributed. With one process, all is a no-op."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from regraft.core.types import Array

T = TypeVar("T")


def _place() -> tuple[int, int]:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def rank() -> int:
    return _place()[0]


def share(examples: Array) -> Array:
    """This process's examples. None is repeated to even out the shares, so one may be empty."""
    own, size = _place()
    return examples[own::size]


def _from_each(value: T) -> list[T]:
    values: list[Any] = [value] * _place()[1]
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values


def spread(work: Callable[[Array], Sequence[T]], examples: Array) -> list[T]:
    """One result for each example, in order, with each process working on its share."""
    parts = _from_each(work(share(examples)))
    return [parts[index % len(parts)][index // len(parts)] for index in range(len(examples))]


def totals(values: Mapping[str, float]) -> dict[str, float]:
    summed: Counter[str] = Counter()
    for each in _from_each(dict(values)):
        summed.update(each)
    return dict(summed)


def sum_gradients(weights: Sequence[Tensor]) -> None:
    if _place()[1] == 1:
        return
    reached = _from_each([weight.grad is not None for weight in weights])
    for weight, *flags in zip(weights, *reached, strict=True):
        if any(flags):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            distributed.all_reduce(weight.grad)
