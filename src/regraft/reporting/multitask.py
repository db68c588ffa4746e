"""A run of `multitask` in words, a table and plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from regraft.core.multitask import Arm, Grade, Method, MultitaskResults, Subject, Total
from regraft.core.results import Interval
from regraft.core.timing import duration
from regraft.core.wording import conjoined, counted
from regraft.metrics.bootstrap import interval_of_sum
from regraft.metrics.names import TITLES
from regraft.reporting.drawing import COLOURS, INK, Plot, dashed_level, drawing, style_of
from regraft.reporting.intervals import ends, gain_within

NAMES: dict[Method, str] = {
    "joint": "this model",
    "single": "trained alone",
    "fresh": "from a fresh start",
    "trivial": "trivial",
}
_SHORTFALLS = {"hidden": "dev as test"}
_LEAST_RANGE, _MARGIN = 10, 0.5  # In points.
_STILL_RISING = 0.01  # Of the final score, in the last third.


@dataclass(frozen=True)
class Transcript:
    results: MultitaskResults

    @cached_property
    def grades(self) -> dict[str, dict[Method, Grade]]:
        """By task."""
        return {
            task.name: {row.method: row for row in self.results.rows if row.task == task.name}
            for task in self.results.tasks
        }

    @property
    def joint(self) -> Arm:
        return self.results.arms[-1]

    @property
    def rivals(self) -> list[Method]:
        """The other trained models."""
        return list(dict.fromkeys(arm.method for arm in self.results.arms[:-1]))

    @property
    def targets(self) -> list[Subject]:
        return [task for task in self.results.tasks if task.role == "target"]

    @property
    def totals(self) -> dict[Method, Total]:
        return {each.method: each for each in self.results.totals} if self.targets[1:] else {}

    @property
    def total_name(self) -> str:
        beside = len(self.targets) < len(self.results.tasks)
        name = self.results.total_name or ("sum of targets" if beside else "sum")
        return f"partial {name}" if self.results.partial else name

    def headline(self) -> str:
        results, tasks = self.results, self.joint.tasks
        return (
            f"{results.model}, with {results.parameters:,} parameters, was trained for "
            f"{duration(self.joint.seconds)} on "
            f"{counted(len(tasks), 'task') if tasks[1:] else tasks[0]}."
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The headers and the cells. Scores are on test data, but for the column of dev."""
        choices = any(row.among_choices is not None for row in self.results.rows)
        headers = ["task", "metric", "trivial", "dev", "test", "95% interval"]
        headers += [each for rival in self.rivals for each in (NAMES[rival], "gain on it (95%)")]
        rows = []
        for task in self.results.tasks:
            own, unseen = self.grades[task.name], task.role == "unseen"
            joint, marks = own["joint"], (task.role, *task.partial)
            notes = [_SHORTFALLS.get(each, each) for each in marks if each != "target"]
            cells = [f"{task.name} ({', '.join(notes)})" if notes else task.name]
            cells += [TITLES[task.metric], f"{own['trivial'].test:.1f}"]
            cells += ["" if unseen else f"{joint.dev:.1f}", *_scored(joint)]
            for row in map(own.get, self.rivals):
                if row:
                    gain = gain_within(joint.test - row.test, row.behind or (0, 0))
                    cells += [f"{row.test:.1f}", gain]
                else:
                    cells += ["", ""]
            among = "" if joint.among_choices is None else f"{joint.among_choices:.1f}"
            rows.append(cells + [among] * choices)
        if totals := self.totals:
            total = totals["joint"]
            cells = [self.total_name, "", f"{totals['trivial'].test:.1f}", f"{total.dev:.1f}"]
            cells += _scored(total)
            for other in map(totals.__getitem__, self.rivals):
                gain = gain_within(total.test - other.test, self._gap_of_sum(other.method))
                cells += [f"{other.test:.1f}", gain]
            rows.append(cells + [""] * choices)
        return headers + ["among choices"] * choices, rows

    def findings(self) -> Iterator[str]:
        yield self._standing("trivial", "a trivial answer")
        if "single" in self.rivals:
            yield self._standing("single", "a model trained on the task alone for as many steps")
        if "fresh" in self.rivals:
            yield self._standing("fresh", "the same training from a fresh start")
        curve, chosen = self.joint.curve, self.joint.chosen_step
        earlier = [point.dev for point in curve if point.step <= 0.7 * curve[-1].step]
        if chosen < curve[-1].step:
            yield f"It keeps the weights of step {chosen:,} of {curve[-1].step:,}, the best on dev."
        elif earlier and curve[-1].dev > (1 + _STILL_RISING) * max(earlier):
            yield "The dev score was still rising at the end, so a longer run should help."

    def cautions(self) -> Iterator[str]:
        results = self.results
        if results.partial:
            yield f"The scores are partial: {'; '.join(results.partial)}."
        if results.pretrained and any(task.corpus for task in results.tasks):
            yield (
                "A published model may have seen these corpora. T5 and FLAN were trained on SQuAD, "
                "MultiNLI, SST-2, CNN/DailyMail, English to German and Winograd schemas."
                if results.family == "text-to-text"
                else "A published encoder may have seen these corpora."
            )

    def overview(self) -> Plot:
        plot = Plot("The sum of the dev scores against steps")
        with drawing(plot, "steps", "sum of dev scores") as axes:
            arms = [arm for arm in reversed(self.results.arms) if arm.method != "single"]
            for index, arm in enumerate(arms):
                steps, scores = zip(*((each.step, each.dev) for each in arm.curve), strict=True)
                axes.plot(steps, scores, linewidth=1.6, **style_of(plot, index, NAMES[arm.method]))
            if first := self.results.regimen.first_steps:
                axes.axvline(first, color=INK, linewidth=1, linestyle=":")
                plot.explain("┊", "the other tasks join")
            _frame(axes)
        return plot

    def curve(self, task: Subject) -> Plot:
        """Against the task's own turns, which a model that is trained alone has too."""
        plot = Plot("A task's dev score against its own steps")
        arms = [arm for arm in reversed(self.results.arms) if task.name in arm.tasks]
        with drawing(plot, "steps on this task", f"dev {TITLES[task.metric]}") as axes:
            for index, arm in enumerate(arms):
                scores = [point.scores[task.name] for point in arm.curve]
                style = style_of(plot, index, NAMES[arm.method])
                axes.plot(arm.turns[task.name], scores, linewidth=1.6, **style)
            dashed_level(axes, self.grades[task.name]["trivial"].dev)
            plot.explain("╌", NAMES["trivial"])
            _frame(axes)
        return plot

    def pointing(self) -> list[tuple[str, list[tuple[str, str, float]]]]:
        """For each task, the name, colour and percentage of each source of its answers' words."""
        return [
            (name, list(zip(shares, COLOURS, np.multiply(100, [*shares.values()]), strict=False)))
            for name, own in self.grades.items()
            if (shares := own["joint"].sources)
        ]

    def _gap_of_sum(self, method: Method) -> Interval:
        grades = [self.grades[task.name] for task in self.targets]
        return interval_of_sum(
            [(own["joint"].test - own[method].test, own[method].behind or (0, 0)) for own in grades]
        )

    def _standing(self, method: Method, rival: str) -> str:
        groups: dict[str, list[str]] = {"ahead at": [], "behind at": [], "not clearly apart at": []}
        for name, own in self.grades.items():
            if method in own and (gap := own[method].behind):
                side = "ahead" if gap[0] > 0 else "behind" if gap[1] < 0 else "not clearly apart"
                groups[f"{side} at"].append(name)
        parts = [f"{side} {conjoined(names)}" for side, names in groups.items() if names]
        return f"Against {rival}, it is {'; '.join(parts)}."


def _scored(row: Grade | Total) -> list[str]:
    return [f"{row.test:.1f}", ends(row.interval)]


def _frame(axes: Any) -> None:
    """Whole steps, and so wide a range of scores that noise looks flat."""
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_xlim(left=0)
    low, high = axes.dataLim.intervaly
    if high - low < _LEAST_RANGE:
        low = max((low + high - _LEAST_RANGE) / 2, min(low, 0))
        axes.set_ylim(low - _MARGIN, low + _LEAST_RANGE + _MARGIN)
