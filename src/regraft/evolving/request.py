"""What a call of `search` asks for, checked before any text is read."""

import math
import re
from dataclasses import dataclass, replace

from regraft.core.errors import InputError, require_choice
from regraft.core.evolution import Rules
from regraft.core.genes import HALVES, Half
from regraft.encoders.bodies.genome import TRANSFORMER
from regraft.encoders.shape import Shape
from regraft.evolving.space import Space, at_depth, size_of
from regraft.pretraining.plan import Plan, make_plan
from regraft.recipes.classics import SYSTEMS
from regraft.recipes.recipe import SMALL_SIZES, Fields

RECIPE = "evolved-transformer"
SEARCHED: dict[str, tuple[Half, ...]] = {
    "translation": HALVES,
    "span-corruption": HALVES,
    "masked": ("encoder",),
}
"""The objectives, each with the cells that it trains."""
MICRO: Fields = {"layers": 1, "width": 64, "vocabulary": 2048, "batch_positions": 512}
"""How the default size differs from `tiny`."""
MICRO_RATE = 0.64  # Over the width. A rate too low for the Transformer would flatter its children.
LEEWAY = 0.15  # Of the Transformer's size, each way.
_SETTLED = {
    "genome": "The search starts from the Transformer.",
    "architecture": "The search makes its own.",
    "objectives": "Give --objective.",
    "epochs": "Give --steps.",
    "patience": "The hurdles decide when training stops.",
    "codes": "Train the winner with them, in `regraft pretrain`.",
}
_COUNT = r"\s*(\d+(?:\.\d+)?)\s*([kmb]?)\s*"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


@dataclass(frozen=True, kw_only=True)
class Request:
    objective: str | None
    size: str | None
    overrides: Fields
    sizes: tuple[int, int] | None
    budget: float | None
    children: int | None
    hurdles: int
    population: int
    mutation_rate: float
    random: bool
    seeds: int

    def __post_init__(self) -> None:
        require_choice("--objective", self.objective or "translation", SEARCHED)
        sizes = ["micro", *SMALL_SIZES, *SYSTEMS[RECIPE].sizes, "paper"]
        require_choice("--size", self.size or "micro", sizes)
        if name := min(self.overrides.keys() & _SETTLED, default=None):
            raise InputError(f"{name} cannot be set in a search. {_SETTLED[name]}")
        if not 0 < self.mutation_rate <= 0.2:
            raise InputError(
                f"--mutation-rate is above 0 and at most 0.2, not {self.mutation_rate}. For "
                "children that owe nothing to a parent, give --random."
            )
        steps = self.settle(parallel=True)[0].recipe.steps
        if self.overrides.get("steps") and steps and steps <= self.hurdles:
            raise InputError(f"--steps {steps} leaves no room for --hurdles {self.hurdles}.")

    def settle(self, *, parallel: bool) -> tuple[Plan, Space]:
        """By default the objective is translation, if the text has any."""
        objective = self.objective or ("translation" if parallel else "span-corruption")
        micro = self.size in (None, "micro")
        plan = make_plan(
            RECIPE,
            continued=None,
            size="tiny" if micro else self.size,
            architecture=None,
            objective=objective,
            overrides={**(MICRO if micro else {}), **self.overrides},
        )
        shape, halves = Shape.model_validate(plan.recipe.model_dump()), SEARCHED[objective]
        if self.sizes and "width" not in self.overrides:
            shape = _fitted(shape, halves, self.sizes)
        size = _transformer_size(shape, halves)
        sizes = self.sizes or (round(size * (1 - LEEWAY)), round(size * (1 + LEEWAY)))
        if not sizes[0] <= size <= sizes[1]:
            raise InputError(
                f"the search starts from the Transformer, whose cells have {size:,} weights at a "
                f"width of {shape.width}. Give --parameters a range that holds that, or change "
                "--width or --layers."
            )
        plan = replace(plan.changed(width=shape.width), name="search")
        if micro and not self.overrides.get("rate"):
            plan = plan.changed(rate=float(f"{MICRO_RATE / shape.width:.2g}"))
        return plan, Space(shape=shape, halves=halves, sizes=sizes)

    def rules(self, space: Space, steps: int) -> Rules:
        every = math.ceil(steps / (self.hurdles + 1))
        return Rules(
            random=self.random,
            halves=space.halves,
            sizes=space.sizes,
            population=self.population,
            mutation_rate=self.mutation_rate,
            rungs=[*range(every, steps, every), steps],
            budget=self.budget,
            children=self.children,
        )


def parse_sizes(sizes: str) -> tuple[int, int]:
    """`200k-1.5M` as its two ends."""
    if match := re.fullmatch(f"{_COUNT}-{_COUNT}", sizes.lower().replace(",", "")):
        least, most = (round(float(match[at]) * _UNITS[match[at + 1]]) for at in (1, 3))
        if least < most:
            return least, most
    raise InputError(
        f"--parameters {sizes!r} is not a range from fewer weights to more, such as 200k-300k or "
        "5M-7M."
    )


def _transformer_size(shape: Shape, halves: tuple[Half, ...]) -> int:
    return size_of(at_depth(TRANSFORMER, shape.layers), shape, halves)


def _fitted(shape: Shape, halves: tuple[Half, ...], sizes: tuple[int, int]) -> Shape:
    """At the width that puts the Transformer nearest to the middle of the range."""
    middle, unit = sum(sizes) / 2, 2 * shape.heads  # Attention may have twice the heads.

    def at(units: int) -> Shape:
        return shape.model_copy(update={"width": units * unit})

    low, high = 1, 2
    while _transformer_size(at(high), halves) < middle:
        low, high = high, 2 * high
    while high - low > 1:
        between = (low + high) // 2
        small = _transformer_size(at(between), halves) < middle
        low, high = (between, high) if small else (low, between)
    return min(at(low), at(high), key=lambda each: abs(_transformer_size(each, halves) - middle))
