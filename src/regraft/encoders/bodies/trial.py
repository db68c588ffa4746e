"""Finding out, by running it, whether a user's body does what it declares."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from regraft.core.errors import InputError
from regraft.core.plugins import blamed
from regraft.encoders.bodies.base import Body
from regraft.encoders.devices import seeded
from regraft.encoders.shape import Shape

CONTEXTS = ("causal", "split", "full")
LONGEST = 16


def check_body(kind: type[Body], shape: Shape, file: Path) -> None:
    """Tries a copy of its own, on the CPU."""
    name = kind.__name__
    if getattr(kind, "context", None) not in CONTEXTS:
        raise InputError(f'{name} must set `context` to "causal", "split" or "full".', file=file)
    if set(kind.abilities) - ({"memory"} if kind.context == "causal" else set()):
        raise InputError(
            f'{name} declares abilities that it cannot have. A causal body may have {{"memory"}}.',
            file=file,
        )
    if torch.empty(0).is_meta:  # It is only being counted, and may be too large to make.
        return
    with seeded(0), torch.no_grad(), blamed(file, f"{name} failed"):
        body = kind(shape).eval()
        for weight in body.parameters():  # One that starts at zero would hide a leak.
            weight.add_(0.02 * torch.randn_like(weight))
        vectors = torch.randn(2, min(shape.window, LONGEST), shape.width)
        fault = (
            _wrong_layers(body, vectors, shape)
            or _reads_padding(body, vectors)
            or _sees_too_far(body, vectors)
            or _forgets(body, vectors, shape)
            or _sees_too_far(body.train(), vectors)  # A batch norm does so in training alone.
        )
    if fault:
        raise InputError(f"{name} {fault}", file=file)


@torch.no_grad()
def agrees_below(body: Body, shorter: Callable[[], Body | None], shape: Shape) -> bool:
    """Whether the body that `shorter` makes, of that shape, gives the lower layers of this one."""
    like, was_training = next(body.parameters(), torch.empty(0)), body.training
    vectors = torch.randn(1, 8, shape.width, generator=torch.Generator().manual_seed(0)).to(like)
    try:
        lower = shorter()
        return lower is not None and _same(
            _layers(lower, vectors), _layers(body.eval(), vectors)[: shape.layers]
        )
    except Exception:  # A user's code may fail in any way when it is given weights of another size.
        return False
    finally:
        body.train(was_training)


def _unpadded(vectors: Tensor) -> Tensor:
    return vectors.new_ones(vectors.shape[:2], dtype=torch.bool)


def _layers(body: Body, vectors: Tensor, mask: Tensor | None = None) -> Tensor:
    """(layers, rows, positions, width), with the same dropout each time."""
    with seeded(0):
        return torch.stack(body(vectors.clone(), _unpadded(vectors) if mask is None else mask))


def _same(first: Tensor, second: Tensor, share: float = 1e-4) -> bool:
    gap = (first - second).abs().max()
    return first.shape == second.shape and bool(gap <= share * first.abs().max())


def _wrong_layers(body: Body, vectors: Tensor, shape: Shape) -> str | None:
    layers = body(vectors.clone(), _unpadded(vectors))
    wanted = (*vectors.shape[:2], body.directions() * shape.width)
    if not isinstance(layers, list | tuple) or len(layers) != shape.layers:
        return f"must return a list of {shape.layers} tensors, one for each of shape.layers."
    for number, layer in enumerate(layers, 1):
        if layer.shape != wanted:
            return f"gives layer {number} the shape {tuple(layer.shape)}, and it must be {wanted}."
        if not layer.isfinite().all():
            return f"gives layer {number} values that are not finite."
    return None


def _reads_padding(body: Body, vectors: Tensor) -> str | None:
    whole, length = _layers(body, vectors), vectors.shape[1] // 2
    if not _same(whole[:, :1], _layers(body, vectors[:1])):
        return "lets one row of a batch change another. The first axis of `vectors` is the row."
    mask = _unpadded(vectors)
    mask[0, length:] = False
    alone, padded = _layers(body, vectors[:1, :length]), _layers(body, vectors, mask)
    if _same(alone, padded[:, :1, :length]):
        return None
    return _sees_too_far(body, vectors) or (
        "lets padding change its vectors. Use `mask` to keep padding out of attention, and to "
        "zero it before each convolution."
    )


def _sees_too_far(body: Body, vectors: Tensor) -> str | None:
    if body.context == "full":
        return None
    before, length, width = _layers(body, vectors), vectors.shape[1], vectors.shape[2]
    for place in range(length):
        changed = vectors.clone()
        changed[:, place] = torch.randn_like(changed[:, place])
        after = _layers(body, changed)
        blind = {"a later": (..., slice(place), slice(width))} if place else {}
        if body.context == "split" and place + 1 < length:
            blind["an earlier"] = (..., slice(place + 1, None), slice(width, None))
        for side, part in blind.items():
            if not _same(before[part], after[part], 1e-5):
                half = {"a later": "first", "an earlier": "second"}[side]
                what = f"the {half} half of a vector" if body.context == "split" else "a vector"
                return (
                    f'declares the context "{body.context}", but {side} piece changes {what}, so '
                    'it would see what it is to predict. Mend that, or declare "full".'
                )
    return None


def _forgets(body: Body, vectors: Tensor, shape: Shape) -> str | None:
    if "memory" not in body.abilities or shape.memory == 0:
        return None
    _, memory = body.carry(vectors[:, :1], None)
    if _same(_layers(body, vectors)[-1, :, 1:], body.carry(vectors[:, 1:], memory)[0]):
        return None
    return "gives other vectors through `carry`, in two parts, than through `forward` in one."
