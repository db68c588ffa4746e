"""The plots of `probe` and `tune`."""

from collections.abc import Callable, Iterator
from typing import Any

from regraft.core.results import Results, Row, Training
from regraft.metrics.names import TITLES
from regraft.reporting.contests import TunedOutcome
from regraft.reporting.drawing import (
    COLOURS,
    INK,
    LAYER_AXIS,
    Plot,
    dashed_level,
    drawing,
    style_of,
    tick_layers,
    tick_logarithms,
)
from regraft.reporting.names import short_names
from regraft.reporting.scores import is_tuned, on_dev
from regraft.reporting.verdict import Outcome


def _series(
    outcome: Outcome, plot: Plot, wanted: Callable[[Row], object] = lambda row: True
) -> Iterator[tuple[list[Row], dict[str, Any]]]:
    """Each encoder's layers or strategy's seeds, in the same style in every plot."""
    for index, (name, rows) in enumerate(outcome.by_series.items()):
        if kept := list(filter(wanted, rows)):
            yield kept, style_of(plot, index, name)


def _finish_scores(axes: Any, outcome: Outcome, plot: Plot, x: Any) -> None:
    """Ring the picks, and keep the scale for the rows that are in the running."""
    for row, name in ((outcome.best, "best"), (outcome.lean, "lean")):
        if x(row) is not None and (name == "best" or row is not outcome.best):
            axes.plot(x(row), row.dev, "o", markersize=12, fillstyle="none", color=INK)
            axes.annotate(name, (x(row), row.dev), (0, 9), textcoords="offset points", ha="center")
    shown = [row for row in outcome.ranked if row.method != "majority" or row is outcome.best]
    low, high = min(row.dev_interval[0] for row in shown), max(row.dev_interval[1] for row in shown)
    margin = max(0.5, high - low)
    axes.set_ylim(low - 0.03 * margin, high + 0.1 * margin)
    if hidden := [row for row in outcome.ranked if row.dev < axes.get_ylim()[0]]:
        plot.note += f" Below the axis: {hidden[0].encoder}, at {hidden[0].dev:.1f}."


def by_layer(outcome: Outcome) -> Plot:
    plot = Plot("Dev score by layer, with 95% intervals")

    def height(row: Row) -> int:
        """A tuned mix stands at the highest layer in it."""
        if isinstance(row.layer, int):
            return row.layer
        return row.training.settings.layers if row.training else 0

    def is_mix(row: Row) -> bool:
        return row.layer == "mix" and not is_tuned(row)

    top = max(map(height, outcome.rows))
    past_top = top + max(1, round(top / 8))

    def place(row: Row) -> int | None:
        return None if row.baseline else past_top if is_mix(row) else height(row)

    with drawing(plot, LAYER_AXIS, f"dev {TITLES[outcome.task.metric]}") as axes:
        for rows, style in _series(outcome, plot):
            if is_tuned(rows[0]):
                axes.plot(list(map(place, rows)), [row.dev for row in rows], linewidth=0, **style)
                continue
            _draw_layers(axes, [row for row in rows if not is_mix(row)], style)
            for row in filter(is_mix, rows):
                axes.plot(past_top, row.dev, **style)
                axes.vlines(past_top, *row.dev_interval, color=style["color"], alpha=0.5)
        for row in outcome.ranked:
            if row.baseline:
                plain = row.method == "majority"
                axes.axhline(row.dev, color=INK, linewidth=1, linestyle=":" if plain else "--")
                plot.explain("⋯" if plain else "╌", row.encoder)
        tick_layers(axes)
        if any(map(is_mix, outcome.rows)):
            ticks = range(0, top + 1, top // 13 + 1)
            axes.set_xticks([*ticks, past_top], [*map(str, ticks), "mix"])
        if outcome.sampling():
            plot.note = "Lines join fits on the sample; a hollow mark is the refit on all."
        _finish_scores(axes, outcome, plot, place)
    return plot


def _draw_layers(axes: Any, rows: list[Row], style: dict[str, Any]) -> None:
    layers, colour = [row.layer for row in rows], style["color"]
    scores = [on_dev(row, as_sampled=True).value for row in rows]
    lows, highs = (
        [row.dev_interval[end] + score - row.dev for row, score in zip(rows, scores, strict=True)]
        for end in (0, 1)
    )
    axes.plot(layers, scores, linewidth=1.6, **style)
    if len(rows) == 1:
        axes.vlines(layers, lows, highs, color=colour)
    axes.fill_between(layers, lows, highs, color=colour, alpha=0.13, linewidth=0)
    for row in rows:
        if row.sampled and row.sampled.refitted:
            axes.plot([row.layer] * 2, [row.sampled.dev, row.dev], ":", color=colour)
            axes.plot(row.layer, row.dev, fillstyle="none", **style)


def mixes(outcome: Outcome) -> Plot:
    plot = Plot("Each layer's share of the mix", note="Dotted is the even share it starts from.")
    with drawing(plot, LAYER_AXIS, "share of the mix, %") as axes:
        for training, style in _trainings(outcome, plot, lambda row: row.layer == "mix"):
            shares = [100 * share for share in training.mix]
            axes.plot(shares, linewidth=1.6, **style)
            axes.plot([100 / len(shares)] * len(shares), ":", color=INK, linewidth=1)
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
        tick_layers(axes)
    return plot


def perplexity(results: Results) -> Plot:
    plot = Plot("Perplexity by layer", note="Dashed is that of word frequencies alone.")
    names = short_names(each.name for each in results.encoders)
    with drawing(plot, LAYER_AXIS, "perplexity") as axes:
        for index, encoder in enumerate(results.encoders):
            if found := encoder.perplexity:
                style = style_of(plot, index, names[encoder.name])
                axes.plot(list(found.layers), list(found.layers.values()), linewidth=1.6, **style)
                dashed_level(axes, found.unigram)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        tick_layers(axes)
    return plot


def by_latency(outcome: Outcome) -> Plot:
    plot = Plot("Dev score against latency")
    with drawing(plot, "latency in ms (log scale)", f"dev {TITLES[outcome.task.metric]}") as axes:
        for rows, style in _series(outcome, plot):
            axes.plot(
                [row.latency_ms for row in rows], [row.dev for row in rows], linewidth=0, **style
            )
        for row in outcome.ranked:
            if row.baseline and (row.method != "majority" or row is outcome.best):
                axes.plot(row.latency_ms, row.dev, "x", color=INK)
                plot.explain("×", row.encoder)
        tick_logarithms(axes, (1, 3))
        _finish_scores(axes, outcome, plot, lambda row: row.latency_ms)
    return plot


def learning(outcome: TunedOutcome) -> Plot:
    plot, frozen = Plot("Dev score against training time"), outcome.frozen
    longest = max(each.curve[-1].seconds for entry in outcome.entries for each in entry.trainings)
    unit, length = _unit_for(longest)
    with drawing(plot, f"{unit} of training", f"dev {TITLES[outcome.task.metric]}") as axes:
        for training, style in _trainings(outcome, plot):
            times = [point.seconds / length for point in training.curve]
            axes.plot(times, [point.dev for point in training.curve], linewidth=1.4, **style)
        dashed_level(axes, frozen.dev)
        axes.axhspan(*frozen.dev_interval, color=INK, alpha=0.07, linewidth=0)
        plot.explain("╌", "the probe, with its 95% interval")
        axes.set_xlim(left=0)
    plot.note = "A line for each seed" + (", over its folds." if outcome.task.folds > 1 else ".")
    return plot


def _unit_for(seconds: float) -> tuple[str, int]:
    if seconds < 3 * 60:
        return "seconds", 1
    return ("minutes", 60) if seconds < 3 * 3600 else ("hours", 3600)


def losses(outcome: TunedOutcome) -> Plot:
    plot = Plot("Training and dev loss against steps", note="Solid is training, and dotted dev.")
    with drawing(plot, "steps", "loss") as axes:
        for training, style in _trainings(outcome, plot):
            steps = [point.step for point in training.curve]
            axes.plot(steps, [point.loss for point in training.curve], linewidth=1.4, **style)
            axes.plot(
                steps, [point.dev_loss for point in training.curve], ":", color=style["color"]
            )
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=0)
    return plot


def _trainings(
    outcome: Outcome, plot: Plot, wanted: Callable[[Row], object] = lambda row: row.training
) -> Iterator[tuple[Training, dict[str, Any]]]:
    for rows, style in _series(outcome, plot, wanted):
        yield from ((row.training, style) for row in rows if row.training)


def coverage(outcome: Outcome) -> Plot:
    plot, points = Plot("Precision against coverage"), outcome.task.breakdown.coverage
    with drawing(plot, "coverage: % answered, surest first", "precision: % right") as axes:
        coverages = [each.coverage for each in points]
        precisions = [each.precision for each in points]
        axes.plot(coverages, precisions, color=COLOURS[0], marker="o", markersize=3)
        axes.set_xlim(0, 102)
    return plot


def values(outcome: Outcome) -> Plot:
    plot = Plot("Predicted against true values")
    gold, predicted = zip(*outcome.task.breakdown.values, strict=True)
    by_cosine = outcome.task.kind == "similarity"
    with drawing(plot, "true value", "cosine" if by_cosine else "predicted value") as axes:
        axes.plot(
            gold, predicted, "o", markersize=3, alpha=0.45, markeredgewidth=0, color=COLOURS[0]
        )
        if not by_cosine:
            ends = [min(gold), max(gold)]
            axes.plot(ends, ends, color=INK, linewidth=1, linestyle="--")
    return plot
