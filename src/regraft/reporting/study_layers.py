"""A study's probes layer by layer, and its scores against the pieces that test sets share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from regraft.core.studies import LayerName, Score, Sharing
from regraft.reporting.drawing import INK, LAYER_AXIS, Plot, drawing, style_of, tick_layers
from regraft.reporting.heat import LEAST_RANGE
from regraft.reporting.study_effects import Cell, Effects, Grid, span

_MOST_BANDS = 3
_BESIDE: dict[str, Any] = {"textcoords": "offset points", "color": INK, "parse_math": False}


class ByLayer(NamedTuple):
    title: str
    series: dict[str, dict[LayerName, Score]]
    """By arm, or by test set."""

    @property
    def layers(self) -> list[LayerName]:
        found = {layer for scores in self.series.values() for layer in scores}
        return sorted(found, key=lambda layer: (layer == "mix", 0 if layer == "mix" else layer))

    def shade(self, score: Score) -> int:
        """In per cent, within the whole table."""
        every = [each.score for scores in self.series.values() for each in scores.values()]
        behind = (max(every) - score.score) / max(max(every) - min(every), LEAST_RANGE)
        return round(4 + 56 * (1 - behind) ** 2)

    def grid(self) -> Grid:
        def cell(score: Score | None) -> Cell:
            return Cell(f"{score.score:.1f}", span(score.interval)) if score else Cell()

        lines = [(x, [cell(own.get(n)) for n in self.layers]) for x, own in self.series.items()]
        return Grid(self.title, ["layer", *map(str, self.layers)], lines)

    def plot(self) -> Plot:
        plot = Plot("Test score by layer")
        with drawing(plot, LAYER_AXIS, "test score") as axes:
            for index, (name, scores) in enumerate(self.series.items()):
                layers = sorted(layer for layer in scores if isinstance(layer, int))
                style = style_of(plot, index, name)
                axes.plot(layers, [scores[layer].score for layer in layers], **style)
                if layers and len(self.series) <= _MOST_BANDS:
                    ends = zip(*(scores[layer].interval for layer in layers), strict=True)
                    axes.fill_between(layers, *ends, color=style["color"], alpha=0.13, linewidth=0)
                    plot.note = "Bands are 95% intervals."
            tick_layers(axes)
        return plot


@dataclass(frozen=True)
class Layers:
    effects: Effects

    def tables(self) -> list[ByLayer]:
        """Arms against layers for each column. For a task of several sets, sets for each arm."""
        return [table for table in self._tables() if len(table.layers) > 1]

    def sharing(self) -> list[tuple[Sharing, list[list[str]]]]:
        """Arms with one tokenizer and the same examples share the same, so the first is shown."""
        first: dict[str, Sharing] = {}
        for each in self.effects.results.sharing:
            first.setdefault(f"{each.task} {each.types}", each)
        return [(each, self._sharing_lines(each)) for each in first.values()]

    def correlation(self, sharing: Sharing) -> str:
        if sharing.correlation is None or sharing.interval is None:
            return "Too few sets, or too alike, for a correlation."
        low, high = sharing.interval
        return (
            f"Over the {len(sharing.types) - 1} sets after the first, the correlation is "
            f"{sharing.correlation:.2f} ({low:.2f} to {high:.2f})."
        )

    def sharing_plot(self) -> Plot:
        plot, shown = Plot("Test score against shared pieces"), [x for x, _ in self.sharing()]
        plot.note = "A mark is a test set. A hollow one is its task's first."
        several = len({each.arm for each in shown}) > 1
        with drawing(plot, "pieces that training has too, %", "test score") as axes:
            for index, each in enumerate(shown):
                style = style_of(plot, index, each.task + f", {each.arm}" * several)
                for place, (name, types) in enumerate(each.types.items()):
                    fill = "full" if place else "none"
                    spot = types, self._at(each, name)
                    axes.plot(*spot, fillstyle=fill, **style | {"markersize": 6})
                    if not shown[1:]:
                        axes.annotate(name, spot, (4, 3), **_BESIDE)
        return plot

    def _sharing_lines(self, sharing: Sharing) -> list[list[str]]:
        return [
            [name, f"{types:.1f}", f"{sharing.tokens[name]:.1f}", f"{self._at(sharing, name):.1f}"]
            for name, types in sharing.types.items()
        ]

    def _at(self, sharing: Sharing, name: str) -> float:
        return self.effects.scores[sharing.arm, f"{sharing.task}/{name}", None].score

    def _tables(self) -> Iterator[ByLayer]:
        found: dict[tuple[str, str], dict[LayerName, Score]] = {}
        for each in self.effects.results.scores:
            if each.layer is not None:
                found.setdefault((each.arm, each.measure), {})[each.layer] = each
        for measure in self.effects.columns:
            arms = [
                arm.name for arm in self.effects.results.arms if (arm.name, measure.name) in found
            ]
            if measure.kind == "average" or not measure.parts:
                yield ByLayer(measure.name, {arm: found[arm, measure.name] for arm in arms})
                continue
            for arm in arms:
                sets = {x.removeprefix(f"{measure.name}/"): found[arm, x] for x in measure.parts}
                yield ByLayer(measure.name + f", {arm}" * (len(arms) > 1), sets)
