"""The plots of a race."""

from typing import Any

from matplotlib.ticker import NullLocator

from regraft.metrics.names import TITLES
from regraft.reporting.drawing import LAYER_AXIS, Plot, drawing, style_of, tick_layers
from regraft.reporting.race import Commentary


def by_layer(commentary: Commentary) -> Plot:
    """The first round, which is the only one that every layer ran in."""
    first, measure = commentary.race.rounds[0], commentary.estimator
    plot = Plot("Score by layer, on a sample")
    if not measure:
        plot.note = f"Fitted on a sample of {first.examples:,} examples, so all are too low."
    measure = measure or f"dev {TITLES[commentary.outcome.task.metric]} on a sample"
    with drawing(plot, LAYER_AXIS, measure) as axes:
        for name, runners in commentary.by_series.items():
            if points := sorted((each.layer, each.scores[0]) for each in runners if each.scores):
                style = _style(plot, commentary, name)
                axes.plot(*zip(*points, strict=True), linewidth=1.6, **style)
        tick_layers(axes)
    return plot


def growth(commentary: Commentary) -> Plot:
    plot, outcome = Plot("Dev score against training examples"), commentary.outcome
    plot.note = "Each encoder's best layer, on all the dev data, with 95% intervals."
    with drawing(
        plot, "training examples (log scale)", f"dev {TITLES[outcome.task.metric]}"
    ) as axes:
        for row, curve in commentary.growing:
            style = _style(plot, commentary, outcome.series(row))
            axes.plot(curve.examples, curve.dev, linewidth=1.6, **style)
            lows, highs = zip(*curve.intervals, strict=True)
            axes.fill_between(
                curve.examples, lows, highs, color=style["color"], alpha=0.13, linewidth=0
            )
        sizes = commentary.growing[0][1].examples
        axes.set_xscale("log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
    return plot


def _style(plot: Plot, commentary: Commentary, name: str) -> dict[str, Any]:
    """A finalist has the colour that it has in the other plots."""
    names = [*dict.fromkeys([*commentary.outcome.by_series, *commentary.by_series, name])]
    return style_of(plot, names.index(name), name)
