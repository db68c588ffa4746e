"""A run of `pretrain` in words and plots."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from regraft.core.pretraining import PretrainingResults, TermRecord, coverage
from regraft.core.results import Scored
from regraft.core.timing import duration
from regraft.reporting.drawing import COLOURS, INK, Plot, dashed_level, drawing, style_of

_LARGEST_LOSS = 20  # Past it a model has diverged, and its perplexity may not fit a float.
_STILL_FALLING = 0.02  # Of all that was gained on the trivial loss, in the last quarter.


@dataclass(frozen=True)
class Term:
    record: TermRecord
    trivial: Scored
    before: Scored | None
    trained: Scored

    @property
    def split(self) -> str:
        """That of the rows' `test`."""
        return list(self.record.targets)[-1]

    @property
    def perplexity(self) -> float | None:
        shown = self.record.kind == "pieces" and self.trained.test < _LARGEST_LOSS
        return math.exp(self.trained.test) if shown else None

    def sentence(self) -> str:
        start = f"At {self.record.name}, its loss on {self.split} data"
        if self.before:
            return f"{start} went from {self.before.test:.2f} to {self.trained.test:.2f}."
        trivial = self.trivial.test
        return f"{start} is {self.trained.test:.2f}, where a trivial predictor has {trivial:.2f}."


@dataclass(frozen=True)
class Schooling:
    results: PretrainingResults

    @cached_property
    def terms(self) -> list[Term]:
        rows = {(row.task, row.method): row for row in self.results.rows}
        return [
            Term(
                task,
                rows[task.name, "trivial"],
                rows.get((task.name, "before")),
                rows[task.name, "trained"],
            )
            for task in self.results.tasks
        ]

    def headline(self) -> str:
        results, course = self.results, self.results.training
        who = results.origin.name if results.origin else f"A new {results.recipe or 'model'}"
        return (
            f"{who}, with {results.parameters:,} parameters, was trained for "
            f"{duration(course.seconds)} on {coverage(course.epochs)}."
        )

    def advice(self) -> str | None:
        """What the end of the curve says of training for longer."""
        course = self.results.training
        last = course.curve[-1]
        if course.chosen_step < last.step:
            return (
                f"The held-out loss was lowest at step {course.chosen_step:,} of {last.step:,}, "
                "and those are the weights that were kept."
            )
        if any(term.before and term.before.dev < term.trained.dev for term in self.terms):
            return None
        earlier = [point for point in course.curve if point.step <= 0.75 * last.step]
        gained = course.curve[0].dev_loss - last.dev_loss
        if earlier and earlier[-1].dev_loss - last.dev_loss > _STILL_FALLING * gained > 0:
            return "The held-out loss was still falling at the end, so a longer run should help."
        return None

    @property
    def warnings(self) -> list[str]:
        return [
            each for task in self.results.tasks for each in task.warnings
        ] + self.results.warnings

    def settings(self) -> list[str]:
        return recipe_lines(self.results.settings)

    def curve(self, term: Term) -> Plot:
        plot = Plot("Held-out loss against steps")
        name, points = term.record.name, self.results.training.curve
        points = [point for point in points if name in point.terms]
        with drawing(plot, "steps", "dev loss") as axes:
            steps, losses = [each.step for each in points], [each.terms[name] for each in points]
            axes.plot(steps, losses, linewidth=1.6, **style_of(plot, 0, "on part of the sample"))
            start, what = (term.before, "before") if term.before else (term.trivial, "trivial")
            axes.plot(self.results.training.chosen_step, term.trained.dev, "*", color=INK, ms=10)
            dashed_level(axes, start.dev)
            plot.explain("★", "kept, on the whole sample")
            plot.explain("╌", f"{what}, on the whole sample")
            axes.set_xlim(left=0)
        return plot

    def total(self) -> Plot:
        plot = Plot("Training loss against steps", note="The weighted sum of the objectives.")
        points = self.results.training.curve
        with drawing(plot, "steps", "training loss") as axes:
            steps, losses = [each.step for each in points], [each.loss for each in points]
            axes.plot(steps, losses, linewidth=1.6, marker="s", markersize=4, color=COLOURS[1])
            axes.set_xlim(left=0)
        return plot


def recipe_lines(settings: Mapping[str, object]) -> list[str]:
    """Those of a recipe file."""
    return [f"{name} = {_toml(value)}" for name, value in sorted(settings.items())]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(name)} = {_toml(each)}" for name, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False)
