"""A strategy put to work: which of a model's weights move, at what rate, and in which stage."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, cast

from regraft.core.errors import InputError
from regraft.core.results import Tuning
from regraft.core.types import Array
from regraft.encoders.adapters import Adapter
from regraft.encoders.anatomy import last_projections, only_pieces, projections, tiers
from regraft.encoders.base import Encoder
from regraft.encoders.lora import low_rank
from regraft.objectives.base import Objective
from regraft.training.schedules import Schedule, Shape
from regraft.training.stages import Stage, steps_in_epoch
from regraft.tuning.plan import STRATEGIES

Rates = dict[str, float]
"""Peak learning rates, by the name of a weight in the model."""

NEW_HEAD_SHARE = 0.1  # Of the task's steps, in which the encoder holds still under a new head.
NEW_HEAD_SHARE_OF_STAGE = 1 / 3


def check_freeze(encoder: Encoder, settings: Tuning) -> None:
    freeze, depth = settings.freeze, encoder.traits.depth
    if freeze and freeze > depth:
        raise InputError(f"--freeze {freeze} is past the top of {encoder.name}, layer {depth}.")
    if freeze == depth and settings.rank:
        raise InputError(f"--freeze {freeze} leaves {settings.strategy} no layer to adapt.")
    if freeze and freeze < depth and not all(tiers(encoder)[1:]):
        raise InputError(
            f"the layers of {encoder.name} share their weights, so they cannot be frozen one by "
            "one. --freeze 0 holds its embeddings."
        )


@contextmanager
def opened(encoder: Encoder, settings: Tuning, pieces: Array | None) -> Iterator[dict[int, Rates]]:
    """Ready an encoder for training, and give the weights that move in each layer, lowest first.

    Afterwards it is an ordinary encoder again, with all that it has learned. Meanwhile it has
    only the embeddings of `pieces`, if those are given.
    """
    moves = STRATEGIES[settings.strategy].moves
    if moves == "head":
        yield {}
        return
    lowest = 0 if settings.freeze is None else settings.freeze + 1
    with ExitStack() as stack:
        if moves == "layers" and lowest == 0 and pieces is not None:
            stack.enter_context(only_pieces(encoder, pieces))
        own = tiers(encoder)
        moving = own if moves == "layers" else [[] for _ in own]
        if moves in ("lora", "adapters") and lowest < len(own):
            _add_weights(encoder, settings, own[max(1, lowest) :], stack)
            moving = [[name for name in tier if _is_added(name, moves)] for tier in tiers(encoder)]
        top = len(moving) - 1
        yield {
            layer: {
                f"encoder.{name}": settings.rate / settings.layer_decay ** (top - layer)
                for name in names
            }
            for layer, names in enumerate(moving)
            if names and layer >= lowest
        }


def _add_weights(
    encoder: Encoder, settings: Tuning, layers: list[list[str]], stack: ExitStack
) -> None:
    lora = STRATEGIES[settings.strategy].moves == "lora"
    find = projections if lora else last_projections
    maps = {name: width for tier in layers for name, width in find(encoder, tier).items()}
    if not maps:
        raise InputError(f"{encoder.name} has no linear maps for --strategy {settings.strategy}.")
    rank = cast(int, settings.rank)
    if lora:
        stack.enter_context(low_rank(encoder, list(maps), rank))
    elif not len(encoder.adapters):  # Those that it came with are trained on.
        adapters = {name: Adapter(width, rank) for name, width in maps.items()}
        encoder.adapters.attach(encoder, adapters)


def _is_added(name: str, moves: str) -> bool:
    return ".lora_" in name if moves == "lora" else name.startswith("adapters.")


def language_stages(
    settings: Tuning,
    steps: int,
    objective: Objective,
    new: Rates,
    heads: Rates,
    layers: dict[int, Rates],
) -> list[Stage]:
    """All layers move at once, but only after the `new` ones among the `heads` have settled."""
    first = math.ceil(NEW_HEAD_SHARE_OF_STAGE * steps) if new else 0
    stage = partial(Stage, mixture=[objective], batch_size=settings.batch_size)
    made = [
        stage(name="new head", steps=first, rates=new, schedule=Schedule("constant", first)),
        stage(
            name="language model",
            steps=steps - first,
            rates=_everything(heads, layers),
            schedule=Schedule(cast(Shape, settings.schedule), steps - first),
        ),
    ]
    return [each for each in made if each.steps]


def stages(
    settings: Tuning,
    steps: int,
    objective: Objective,
    head: Rates,
    layers: dict[int, Rates],
    *,
    head_first: bool = False,
) -> list[Stage]:
    """Thawing takes half of the steps at most, and the last stage trains everything.

    With `head_first`, even a strategy that thaws all at once starts with the head alone.
    """
    thawing = STRATEGIES[settings.strategy].thawing
    shape, patience = cast(Shape, settings.schedule), settings.patience or None
    stage = partial(Stage, mixture=[objective], batch_size=settings.batch_size)
    phases: Sequence[tuple[str, Rates]] = []
    if thawing == "top down":
        phases = [("head", head)]
        for layer in list(layers)[:0:-1]:
            phases = [*phases, (f"from layer {layer}", phases[-1][1] | layers[layer])]
    elif thawing == "one by one":
        phases = [("head", head), *((f"layer {layer}", rates) for layer, rates in layers.items())]
    each = steps // 2 // max(1, len(phases))
    if thawing == "top down":
        each = min(each, steps_in_epoch([objective], settings.batch_size))
    elif thawing == "at once" and head_first:
        phases, each = [("head", head)], min(steps - 1, math.ceil(NEW_HEAD_SHARE * steps))
    lengths = [*[each] * len(phases), steps - each * len(phases)]
    made = []
    for number, (name, rates) in enumerate([*phases, ("all", _everything(head, layers))]):
        # Chain-thaw trains each part to convergence. ULMFiT thaws under one schedule.
        timing: dict[str, Any] = {"schedule": Schedule(shape, steps, start=number * each)}
        if thawing != "top down":
            timing["schedule"] = Schedule(shape, lengths[number])
        if thawing == "one by one":
            timing["patience"] = patience and 1
        if number == len(phases):
            timing["patience"] = patience
        made.append(stage(name=name, steps=lengths[number], rates=rates, **timing))
    return [each for each in made if each.steps]


def _everything(head: Rates, layers: dict[int, Rates]) -> Rates:
    return head | {name: rate for rates in layers.values() for name, rate in rates.items()}
