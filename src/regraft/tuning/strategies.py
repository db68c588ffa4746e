"""A strategy put to work: which of a model's weights move, at what rate, and in which stage."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, cast

from regraft.core.errors import InputError
from regraft.core.results import Tuning
from regraft.core.types import Array
from regraft.encoders.adapters import Adapter
from regraft.encoders.anatomy import only_pieces, projections, tiers
from regraft.encoders.base import Encoder
from regraft.encoders.lora import low_rank
from regraft.objectives.base import Objective
from regraft.training.schedules import Schedule, Shape
from regraft.training.stages import Stage, steps_in_epoch
from regraft.tuning.plan import STRATEGIES

Rates = dict[str, float]
"""Peak learning rates, by the name of a weight in the model."""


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
def opened(encoder: Encoder, settings: Tuning, pieces: Array) -> Iterator[dict[int, Rates]]:
    """Ready an encoder for training, and give the weights that move in each layer, lowest first.

    Afterwards it is an ordinary encoder again, with all that it has learned.
    """
    moves = STRATEGIES[settings.strategy].moves
    if moves == "head":
        yield {}
        return
    lowest = 0 if settings.freeze is None else settings.freeze + 1
    with ExitStack() as stack:
        if moves == "layers" and lowest == 0:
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
    maps = [found for tier in layers if (found := projections(encoder, tier))]
    if not maps:
        raise InputError(f"{encoder.name} has no linear maps for --strategy {settings.strategy}.")
    rank = cast(int, settings.rank)
    if STRATEGIES[settings.strategy].moves == "lora":
        stack.enter_context(low_rank(encoder, [name for each in maps for name in each], rank))
    elif not len(encoder.adapters):  # Those that it came with are trained on.
        # Each layer's last map ends its feed-forward part.
        ends = [list(each.items())[-1] for each in maps]
        encoder.adapters.attach(encoder, {name: Adapter(width, rank) for name, width in ends})


def _is_added(name: str, moves: str) -> bool:
    return ".lora_" in name if moves == "lora" else name.startswith("adapters.")


def stages(
    settings: Tuning, steps: int, objective: Objective, head: Rates, layers: dict[int, Rates]
) -> list[Stage]:
    """Thawing takes half of the steps at most, and the last stage trains everything."""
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
    everything = head | {name: rate for rates in layers.values() for name, rate in rates.items()}
    lengths = [*[each] * len(phases), steps - each * len(phases)]
    made = []
    for number, (name, rates) in enumerate([*phases, ("all", everything)]):
        # Chain-thaw trains each part to convergence. ULMFiT thaws under one schedule.
        timing: dict[str, Any] = {"schedule": Schedule(shape, steps, start=number * each)}
        if thawing == "one by one":
            timing = {"schedule": Schedule(shape, lengths[number]), "patience": patience and 1}
        if number == len(phases):
            timing["patience"] = patience
        made.append(stage(name=name, steps=lengths[number], rates=rates, **timing))
    return [each for each in made if each.steps]
