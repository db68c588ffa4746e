"""A study's scores and effects, in words and tables."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from regraft.core.results import Interval
from regraft.core.studies import (
    MEAN,
    Effect,
    LayerName,
    Measure,
    Mishap,
    Outline,
    Score,
    StudyResults,
)
from regraft.core.wording import conjoined, counted
from regraft.metrics.names import TITLES

NO_DIFFERENCE = "no measurable difference"


class Cell(NamedTuple):
    text: str = ""
    detail: str = ""
    marked: bool = False


class Grid(NamedTuple):
    title: str
    headers: list[str]
    lines: list[tuple[str, list[Cell]]]

    def plain(self, *, details: bool = False) -> list[list[str]]:
        def text(cell: Cell) -> str:
            return f"{cell.text} ({cell.detail})" if details and cell.detail else cell.text

        return [[name, *map(text, cells)] for name, cells in self.lines]


def span(interval: Interval, form: str = ".1f") -> str:
    return " to ".join(format(round(end, 1) + 0.0, form) for end in interval)


def signed(points: float) -> str:
    return f"{round(points, 1) + 0.0:+.1f}"


def is_shown(effect: Effect) -> bool:
    """Whether its interval leaves out 0."""
    return effect.interval[0] > 0 or effect.interval[1] < 0


def failure_line(failure: Mishap) -> str:
    tasks = f" at {conjoined(failure.tasks)}" if failure.tasks else ""
    seeds = f", under seed {conjoined(list(map(str, failure.seeds)))}" if failure.seeds else ""
    return (
        f"{failure.arm} {'failed' if seeds else 'could not start'}{tasks}{seeds}: {failure.reason}"
    )


def troubles(study: Outline) -> list[str]:
    """What a reader must know before trusting the rest."""
    skipped = (f"{each.task} is skipped. {each.reason}" for each in study.skipped)
    return [*study.warnings, *map(failure_line, study.failures), *skipped]


@dataclass(frozen=True)
class Effects:
    results: StudyResults

    @cached_property
    def scores(self) -> dict[tuple[str, str, LayerName | None], Score]:
        return {(each.arm, each.measure, each.layer): each for each in self.results.scores}

    @cached_property
    def columns(self) -> list[Measure]:
        """The means, and then the tasks."""
        scored = {each.measure for each in self.results.scores}
        shown = [x for x in self.results.measures if x.kind != "test" and x.name in scored]
        return sorted(shown, key=lambda measure: measure.kind != "average")

    @cached_property
    def main(self) -> list[list[Effect]]:
        """For each level, those that sum it up: on its means, and on tasks that none covers."""
        parts = {measure.name: measure.parts for measure in self.columns}
        by_level = defaultdict(list)
        for measure in parts:
            for effect in (each for each in self.results.effects if each.measure == measure):
                by_level[effect.factor, effect.level].append(effect)
        averages = {measure.name for measure in self.columns if measure.kind == "average"}
        main = []
        for factor, levels in self.results.factors.items():
            for own in filter(None, (by_level[factor, level] for level in levels)):
                own = [each for each in own if not each.within] or own
                covered = {
                    x for each in own if each.measure in averages for x in parts[each.measure]
                }
                main.append([each for each in own if each.measure not in covered])
        return main

    def comparison(self, effect: Effect) -> str:
        several = sum(len(levels) > 1 for levels in self.results.factors.values()) > 1
        bare = effect.level.replace(".", "").isdigit() or effect.level in ("true", "false")
        factor = f"{effect.factor}: " if several or bare else ""
        return f"{factor}{effect.level} against {effect.reference}"

    def condition(self, effect: Effect) -> str:
        return ", ".join(f"{factor} {level}" for factor, level in effect.within.items())

    def finding(self, effect: Effect) -> str:
        if not is_shown(effect):
            return NO_DIFFERENCE + (f", within {self.margin}" if effect.finding == "tied" else "")
        word = "better" if effect.points > 0 else "worse"
        word += f" by under {self.margin}" if effect.finding == "tied" else ""
        return word + (", under one seed" if effect.seeds == 1 and self.any_random else "")

    @property
    def margin(self) -> str:
        return f"{self.results.tolerance:g} point{'s' * (self.results.tolerance != 1)}"

    @property
    def any_random(self) -> bool:
        return any(arm.random for arm in self.results.arms)

    def headline(self) -> str:
        if not self.main:
            return "There is nothing to compare: no two arms that differ in one factor were run."
        found = [own for own in self.main if any(map(is_shown, own))]
        if not found:
            return "No measurable difference."
        verb = "show" if found[1:] else "shows"
        which = f"{len(found)} of {len(self.main)} comparisons {verb}"
        if len(found) == len(self.main):
            which = "Each comparison shows" if found[1:] else "There is"
        alone = len(self.results.seeds) == 1 and self.any_random
        return f"{which} a difference{', under one seed' * alone}."

    def sentences(self) -> list[tuple[str, str]]:
        """Each comparison, and what came of it."""
        return [(self.comparison(own[0]), self._outcome(own)) for own in self.main]

    def _outcome(self, own: list[Effect]) -> str:
        by_finding = defaultdict(list)
        for effect in own:
            where = "the mean" if effect.measure == MEAN else effect.measure
            where += f" with {self.condition(effect)}" if effect.within else ""
            by_finding[self.finding(effect)].append(f"{where} ({signed(effect.points)})")
        return " ".join(
            f"{finding[0].upper()}{finding[1:]}: {conjoined(places)}."
            for finding, places in by_finding.items()
        )

    def cautions(self) -> list[str]:
        seeds, effects = len(self.results.seeds), [x for own in self.main for x in own]
        unclear = [each for each in effects if each.finding == "undecided"]
        notes = []
        if seeds == 1 and self.any_random:
            notes.append("With one seed, the intervals say nothing of what another would give.")
        elif unclear:
            by_seeds = 2 * sum(x.seed_margin > x.example_margin for x in unclear) > len(unclear)
            notes.append(
                "Where neither a difference nor a tie is shown, most of the doubt comes from "
                f"{'the seeds: add --seeds' if by_seeds else 'the examples: test on more'}."
            )
        return notes

    def troubles(self) -> list[str]:
        return troubles(self.results)

    def main_table(self) -> tuple[list[str], list[list[str]]]:
        lines = [
            [
                self.comparison(effect) if effect is own[0] else "",
                ", ".join(filter(None, [effect.measure, self.condition(effect)])),
                signed(effect.points),
                span(effect.interval, "+.1f"),
                self.finding(effect),
            ]
            for own in self.main
            for effect in own
        ]
        return ["comparison", "on", "effect", "95% interval", "finding"], lines

    def place(self, points: float) -> float:
        """In per cent of the width that all of the main effects are drawn in."""
        ends = [end for own in self.main for effect in own for end in effect.interval]
        low, high = (
            min(*ends, -self.results.tolerance, -0.1),
            max(*ends, self.results.tolerance, 0.1),
        )
        return round(2 + 96 * (points - low) / (high - low), 2)

    def score_grid(self, measures: list[str] | None = None, title: str = "") -> Grid:
        names = measures or [measure.name for measure in self.columns]
        every = ((arm.name, [self._score(arm.name, x) for x in names]) for arm in self.results.arms)
        lines = [(arm, cells) for arm, cells in every if any(cell.text for cell in cells)]
        return Grid(title, ["arm", *(name.removeprefix(f"{title}/") for name in names)], lines)

    def effect_grid(self, measures: list[str] | None = None, title: str = "") -> Grid:
        names = measures or [measure.name for measure in self.columns]
        found: dict[tuple[str, str], dict[str, Cell]] = defaultdict(dict)
        for each in self.results.effects:
            if each.measure in names:
                cell = Cell(signed(each.points), span(each.interval, "+.1f"), is_shown(each))
                found[self.comparison(each), self.condition(each)][each.measure] = cell
        names = [name for name in names if any(name in cells for cells in found.values())]
        lines = [
            (" with ".join(filter(None, key)), [cells.get(name, Cell()) for name in names])
            for key, cells in found.items()
        ]
        return Grid(
            title, ["comparison", *(name.removeprefix(f"{title}/") for name in names)], lines
        )

    def by_test_set(self) -> list[tuple[Grid, Grid]]:
        """The scores and the effects of each task that has several sets."""
        tasks = [each for each in self.columns if each.kind == "task" and each.parts]
        return [
            (self.score_grid(x.parts, x.name), self.effect_grid(x.parts, x.name)) for x in tasks
        ]

    def baselines(self) -> list[Cell]:
        """Under each column. That of the first arm, where arms learn from different examples."""
        rows = {row.task: row for row in reversed(self.results.rows)}
        found = (rows.get(measure.name) for measure in self.columns)
        return [
            Cell(f"{row.baseline_test:.1f}", str(row.baseline_method))
            if row and row.baseline_test is not None
            else Cell()
            for row in found
        ]

    def task_lines(self) -> list[list[str]]:
        groups = [measure for measure in self.results.measures if measure.kind == "average"]
        lines = []
        for task in self.results.tasks:
            train, dev, *tests = task.sizes.values()
            source = task.source + (f", for {task.stands_in_for}" if task.stands_in_for else "")
            tested = f"{sum(tests):,}" + (f" in {counted(len(tests), 'set')}" if tests[1:] else "")
            means = ", ".join(each.name for each in groups if task.name in each.parts)
            metric = TITLES.get(task.metric, task.metric)
            lines.append([task.name, source, metric, means, f"{train:,}", f"{dev:,}", tested])
        return lines

    def _score(self, arm: str, measure: str) -> Cell:
        if not (own := self.scores.get((arm, measure, None))):
            return Cell()
        fewer = len(own.seeds) < len(self.results.seeds)
        seeds = f", {counted(len(own.seeds), 'seed')}" if fewer else ""
        return Cell(f"{own.score:.1f}", span(own.interval) + seeds)
