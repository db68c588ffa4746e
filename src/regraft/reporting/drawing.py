"""A plot as inline SVG. It holds no user text, and takes its ink from the page."""

import io
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from markupsafe import Markup, escape
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

# Okabe and Ito's colours, which the colour-blind can tell apart; each has its own marker too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c")
_MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"), ("*", "★"))
INK = "#010203"
LAYER_AXIS = "layer (0 is the embeddings)"
_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.12,
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK
    ),
    "grid.color": INK,
}


@dataclass
class Plot:
    description: str
    svg: Markup = field(default_factory=Markup)
    legend: list[tuple[str, str, str]] = field(default_factory=list)
    """Symbol, colour and name. It is set in HTML, where it can wrap."""
    note: str = ""

    def explain(self, symbol: str, name: str) -> None:
        """Adds to the legend something that is drawn in `INK`."""
        self.legend.append((symbol, "currentColor", name))


@contextmanager
def drawing(plot: Plot, x_label: str, y_label: str) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": uuid.uuid4().hex}):
        figure = Figure(figsize=(5.4, 3.6))
        axes = figure.add_axes((0.125, 0.135, 0.85, 0.84), xlabel=x_label, ylabel=y_label)
        yield axes
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", transparent=True)
    svg = buffer.getvalue()
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg, flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]).replace(INK, "currentColor")
    opening = f'<svg role="img" aria-label="{escape(plot.description)}"'
    plot.svg = Markup(re.sub(r"<svg[^>]*?(?= viewBox)", lambda _: opening, svg, count=1))


def style_of(plot: Plot, index: int, name: str) -> dict[str, Any]:
    """That of a series, which is added to the legend."""
    colour, (marker, symbol) = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
    plot.legend.append((symbol, colour, name))
    return {"color": colour, "marker": marker, "markersize": 4.5}


def dashed_level(axes: Any, height: float) -> None:
    """What the series are to be set against."""
    axes.axhline(height, color=INK, linewidth=1, linestyle="--")


def tick_layers(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def tick_logarithms(axes: Any, multiples: tuple[int, ...]) -> None:
    """At these multiples of each power of ten, written out in full."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=multiples))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
