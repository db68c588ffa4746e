"""A run of `search` in words and plots."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.core.evolution import Child, Entrant, Role, SearchResults
from regraft.core.results import Interval
from regraft.core.timing import duration
from regraft.reporting.cells import Diagram, diagram
from regraft.reporting.drawing import INK, Plot, drawing, style_of
from regraft.reporting.pretraining import recipe_lines

TITLES: dict[Role, str] = {
    "winner": "The winner",
    "transformer": "Transformer",
    "evolved": "Evolved Transformer, as published",
}
_NOTABLY_SLOWER = 1.2
_SHOWN_SHARE = 0.95  # Of the children, so that a few very unfit ones do not set the scale.


class Rung(NamedTuple):
    steps: int
    ended: int
    """How many children were trained this far, and no further."""
    hurdle: float | None
    after: int | None
    met: int
    """How many came here once its hurdle was set."""
    cleared: int


@dataclass(frozen=True)
class Chronicle:
    results: SearchResults
    columns = ("Genome", "Loss", "Gain", "95% interval", "Finding", "Weights in cells", "Training")

    @property
    def rows(self) -> list[Entrant]:
        return [row for role in TITLES if (row := self.results.row(role))]

    @property
    def unused_text(self) -> str:
        return "test text" if self.results.checked_on == "test" else "dev text that chose nothing"

    def headline(self) -> str:
        return {
            "nothing": "The search found nothing fitter than the Transformer.",
            "better": "The winner is better than the Transformer, at this size and length of "
            "training.",
            "tied": "The winner is tied with the Transformer. The search gained nothing.",
            "undecided": "The winner is not clearly better than the Transformer.",
            "worse": "The winner is worse than the Transformer, once it is trained again.",
            "unstable": "The winner diverged when it was trained again. Keep the Transformer.",
        }[self.results.finding]

    def remarks(self) -> list[str]:
        results, remarks = self.results, list[str]()
        winner, plain = results.row("winner"), results.row("transformer")
        if not (winner and plain and winner.gain is not None):
            return remarks
        interval = f" ({_range(winner.gain_interval)})" if winner.gain_interval else ""
        remarks.append(
            f"Under {len(results.seeds)} new seeds, on {self.unused_text}, its loss is "
            f"{winner.test:.3f} and the Transformer's {plain.test:.3f}: a gain of "
            f"{winner.gain:+.3f}{interval}."
        )
        fitness, rungs = results.children[results.winner].fitness, results.rules.rungs
        lead = fitness[-1] - results.children[0].fitness[len(fitness) - 1]
        remarks.append(
            f"In the search it led by {lead:.3f} at step {rungs[len(fitness) - 1]:,}, a figure "
            "that choosing the best flatters."
        )
        if results.finding == "undecided":
            remarks.append("More --seeds, or more held-out text, would narrow the interval.")
        if (published := results.row("evolved")) and published.test <= winner.test:
            remarks.append(
                "Its loss is no lower than the published Evolved Transformer's, "
                f"{published.test:.3f}."
            )
        if winner.seconds > _NOTABLY_SLOWER * plain.seconds > 0:
            remarks.append(
                f"Its steps take {winner.seconds / plain.seconds:.1f} times as long, so in equal "
                "time the Transformer would take more of them."
            )
        return remarks

    def effort(self) -> str:
        results = self.results
        bred, (taken, in_full) = results.children[1:], results.steps
        tried = f"{len(bred):,} {'child was' if len(bred) == 1 else 'children were'}"
        how = "drawn at random" if results.rules.random else "bred"
        seconds = results.children[-1].finished - results.children[0].finished
        said = f"{tried} {how} in {duration(seconds)}"
        failed = sum(child.failure is not None for child in bred)
        said += f", and {failed:,} failed." if failed else "."
        if taken < in_full:
            said += (
                f" They took {taken:,} steps, where training each in full takes {in_full:,}: "
                f"the hurdles saved {1 - taken / in_full:.0%}."
            )
        return said

    def table(self) -> list[list[str]]:
        """Under `columns`."""
        return [
            [
                TITLES[row.method],
                f"{row.test:.3f}",
                "" if row.gain is None else f"{row.gain:+.3f}",
                _range(row.gain_interval) if row.gain_interval else "",
                row.finding or "",
                f"{row.size:,}",
                f"{row.seconds:.1f} s" if row.seconds < 100 else duration(row.seconds),
            ]
            for row in self.rows
        ]

    def rungs(self) -> list[Rung]:
        results, rungs = self.results, []
        for place, steps in enumerate(results.rules.rungs):
            hurdle = results.hurdles[place] if place < len(results.hurdles) else None
            ended = sum(len(child.fitness) == place + 1 for child in results.children[1:])
            later = results.children[hurdle.after + 1 :] if hurdle else []
            met, cleared = (sum(len(c.fitness) > place + more for c in later) for more in (0, 1))
            height, after = (hurdle.fitness, hurdle.after) if hurdle else (None, None)
            rungs.append(Rung(steps, ended, height, after, met, cleared))
        return rungs

    def lineage(self) -> list[Child]:
        """From the Transformer down to the winner."""
        line = [self.results.children[self.results.winner]]
        while line[-1].parent is not None:
            line.append(self.results.children[line[-1].parent])
        return line[::-1]

    def diagrams(self) -> list[Diagram]:
        results = self.results
        return [diagram(results.genome, results.start, half) for half in results.rules.halves]

    def settings(self) -> list[str]:
        return recipe_lines(self.results.settings)

    def over_time(self) -> Plot:
        plot, results = Plot("Each child's fitness against time"), self.results
        children = [child for child in results.children[1:] if child.fitness]
        first, end = results.children[0], results.children[-1].finished
        unit, name = (60, "minutes") if end < 3 * 3600 else (3600, "hours")
        with drawing(plot, name, "fitness (minus the dev loss)") as axes:
            for place, rung in enumerate(self.rungs()):
                own = [child for child in children if len(child.fitness) == place + 1]
                style = style_of(plot, place, f"{rung.steps:,} steps") | {"markersize": 3.5}
                times, heights = [c.finished / unit for c in own], [c.fitness[-1] for c in own]
                axes.plot(times, heights, linestyle="none", alpha=0.8, **style)
                axes.axhline(first.fitness[place], color=style["color"], lw=1, linestyle=":")
                if rung.after is not None:
                    since = results.children[rung.after].finished
                    axes.hlines(rung.hurdle, since / unit, end / unit, color=style["color"], lw=1.4)
            if results.hurdles:
                plot.explain("━", "a hurdle")
            plot.explain("┈", "the Transformer, after as many steps")
            if results.winner:
                best = results.children[results.winner]
                axes.plot(best.finished / unit, best.fitness[-1], "o", ms=11, mfc="none", color=INK)
                plot.explain("◯", "the winner")
            heights = sorted([*(child.fitness[-1] for child in children), *first.fitness])
            low = min(heights[math.floor((1 - _SHOWN_SHARE) * len(heights))], *first.fitness)
            margin = 0.06 * (heights[-1] - low) or 0.1
            axes.set(xlim=(0, 1.02 * end / unit), ylim=(low - margin, heights[-1] + margin))
            if hidden := sum(each < low - margin for each in heights):
                plot.note = f"Below the axis: {hidden:,}, down to {heights[0]:.2f}."
        return plot

    def by_seed(self) -> Plot:
        plot = Plot("The loss under each new seed")
        with drawing(plot, "seed", f"{self.results.checked_on} loss") as axes:
            for place, row in enumerate(self.rows):
                style = style_of(plot, place, TITLES[row.method]) | {"markersize": 6}
                axes.plot(self.results.seeds, np.array(row.losses, float), ls="none", **style)
                axes.axhline(row.test, color=style["color"], linewidth=1, alpha=0.6)
            axes.locator_params(axis="x", integer=True)
        return plot

    def curves(self) -> Plot:
        note = "The mean of the new seeds. A lead that shrinks may not outlast a longer training."
        plot = Plot("Dev loss against steps", note=note)
        with drawing(plot, "steps", "dev loss") as axes:
            for place, row in enumerate(self.rows):
                style = style_of(plot, place, TITLES[row.method])
                axes.plot(self.results.rules.rungs, row.curve, linewidth=1.6, **style)
            axes.locator_params(axis="x", integer=True)
        return plot


def _range(interval: Interval) -> str:
    return "{:+.3f} to {:+.3f}".format(*interval)
