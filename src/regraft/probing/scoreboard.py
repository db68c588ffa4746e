"""Whole systems on a suite: each task by its official metrics, and the means over tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mean
from typing import NamedTuple

import numpy as np

from regraft.core.results import rounded
from regraft.core.scoreboard import (
    BASELINE,
    PROBED,
    Average,
    Event,
    Mark,
    Scoreboard,
    System,
    Total,
)
from regraft.core.types import PROBES, Array
from regraft.metrics.averages import Across, Alongside, units_across
from regraft.metrics.bootstrap import Resampled, corrected
from regraft.metrics.names import TITLES
from regraft.metrics.scores import Tally
from regraft.probing.comparison import Comparison
from regraft.tasks.scoring import tally
from regraft.tasks.suites import Suite, Terms


class _Name(NamedTuple):
    encoder: str | None
    method: str


class _Entrant(NamedTuple):
    """A system on one task."""

    rows: list[int]
    chosen_among: list[int]


@dataclass(frozen=True)
class _Heat:
    """Every system on one event."""

    event: Event
    units: Array
    tallies: Mapping[_Name, Tally]
    marks: Mapping[_Name, Mark]


def scoreboard_of(suite: Suite, comparisons: Sequence[Comparison], seed: int) -> Scoreboard:
    """Dev data alone chooses the row that stands for a system."""
    heats, first = list[_Heat](), 0
    for comparison in comparisons:
        heats += _Judge(comparison, suite, first, seed).heats()
        first += len(comparison.candidates)
    heats.sort(key=lambda heat: heat.event.average is None)
    found = list(dict.fromkeys(name for heat in heats for name in heat.marks))
    encoders = [name.encoder for name in found]
    names = sorted(found, key=lambda name: (name.encoder is None, encoders.index(name.encoder)))
    averages = _averages(suite, heats)
    totals = {
        each.name: _totals(each, [x for x in heats if x.event.average == each.name], seed)
        for each in averages
    }
    systems = [
        System(
            encoder=name.encoder,
            method=name.method,
            marks={heat.event.name: heat.marks[name] for heat in heats if name in heat.marks},
            totals={average: each[name] for average, each in totals.items() if name in each},
        )
        for name in names
    ]
    return Scoreboard(events=[heat.event for heat in heats], averages=averages, systems=systems)


class _Judge:
    def __init__(self, comparison: Comparison, suite: Suite, first: int, seed: int) -> None:
        """The task's rows start at `first` among those of the run."""
        self._comparison, self._problem = comparison, comparison.problem
        self._first, self._seed = first, seed
        self._terms: Terms = suite.terms[self._problem.task.name]
        self._average = self._terms.average or suite.name
        self._entrants = _entrants(comparison)

    def heats(self) -> list[_Heat]:
        task, terms = self._problem.task, self._terms
        tests = [name for name in self._problem.tests if name not in terms.diagnostics]
        heats = [self._heat(task.name, tests or ["dev"], terms.metrics or [task.metric])]
        return heats + [
            self._heat(name, [name], x.metrics) for name, x in terms.diagnostics.items()
        ]

    def _heat(self, name: str, splits: list[str], metrics: Sequence[str]) -> _Heat:
        diagnostic = self._terms.diagnostics.get(name)
        parts = [self._units(split) for split in splits]
        units = units_across(parts)
        measured, tallies = {}, {}
        for system, entrant in self._entrants.items():
            less = 0.0 if self._problem.tests else self._optimism(entrant)
            measured[system] = [
                [Alongside(self._tallies(entrant, split, metric), less) for metric in metrics]
                for split in splits
            ]
            tallies[system] = Across(list(map(Alongside, measured[system])))
        resampled = Resampled(list(tallies.values()), units, self._seed)
        marks = {
            system: Mark(
                rows=[self._first + row for row in entrant.rows],
                measures=[round(x.score, 2) for each in measured[system] for x in each],
                score=round(resampled.scores[place], 2),
                interval=rounded(resampled.interval(place)),
                dev=round(mean(self._comparison.dev_tally(row).score for row in entrant.rows), 2),
                corrected=not self._problem.tests and bool(entrant.chosen_among),
                phenomena=self._phenomena(name, tallies[system]) if diagnostic else {},
            )
            for place, (system, entrant) in enumerate(self._entrants.items())
        }
        event = Event(
            name=name,
            task=self._problem.task.name,
            average=None if diagnostic else self._average,
            measures=[
                f"{split} " * (len(splits) > 1) + TITLES[metric]
                for split in splits
                for metric in metrics
            ],
            examples=len(units),
            partial=[x for x in self._terms.partial if not (diagnostic and x == "hidden")],
        )
        return _Heat(event, units, tallies, marks)

    def _sets(self, split: str) -> Array | None:
        """A corpus keeps its sets only if every split has them, and a diagnostic one may alone."""
        examples = self._problem.task.tests.get(split)
        return (
            np.unique(examples.sets, return_inverse=True)[1] if examples and examples.sets else None
        )

    def _units(self, split: str) -> Array:
        splits = self._problem.splits
        if split in self._terms.diagnostics and (sets := self._sets(split)) is not None:
            return sets
        return self._problem.corpus.units(splits.tests.get(split, splits.dev))

    def _tallies(self, entrant: _Entrant, split: str, metric: str) -> list[Tally]:
        problem = self._problem
        gold = problem.tests.get(split, problem.dev)
        gold = replace(gold, sets=self._sets(split)) if gold.sets is None else gold
        fits = [self._comparison.candidates[row].fit for row in entrant.rows]
        answers = [dict(zip(problem.tests, x.tests, strict=True)).get(split, x.dev) for x in fits]
        return [tally(gold, each.values, metric, problem.task.positive) for each in answers]

    def _optimism(self, entrant: _Entrant) -> float:
        """How much a score gains from having been chosen on the examples that it is taken on."""
        problem, candidates = self._problem, self._comparison.candidates
        rivals = [
            problem.tally(problem.dev, answers)
            for row in entrant.chosen_among
            for answers in candidates[row].fit.rivals
        ]
        if not rivals:
            return 0.0
        chosen = self._comparison.dev_tally(entrant.rows[0])
        return chosen.score - corrected(chosen, rivals, self._units("dev"), self._seed).score

    def _phenomena(self, name: str, whole: Tally) -> dict[str, float]:
        columns = self._problem.task.tests[name].slices
        shown = {
            column: np.array(list(map(bool, cells)), float) for column, cells in columns.items()
        }
        return {
            column: round(float(whole.scores(weights[:, None])[0]), 2)
            for column, weights in shown.items()
            if weights.any()
        }


def _entrants(comparison: Comparison) -> dict[_Name, _Entrant]:
    rows = defaultdict(list)
    for row, each in enumerate(comparison.candidates):
        tuned = each.training is not None and each.method not in PROBES
        name = _Name(each.name, each.method if tuned else PROBED)
        rows[_Name(None, BASELINE) if each.baseline else name].append(row)
    return {
        name: _Entrant([comparison.best(own)], own)
        if name.method in (PROBED, BASELINE)
        else _Entrant(own, [])
        for name, own in rows.items()
    }


def _averages(suite: Suite, heats: Sequence[_Heat]) -> list[Average]:
    averages = []
    for name in dict.fromkeys(filter(None, (heat.event.average for heat in heats))):
        events = [heat.event for heat in heats if heat.event.average == name]
        tasks = [event.name for event in events]
        listed = [task for task, own in suite.listed.items() if (own or suite.name) == name]
        missing = [task for task in listed if task not in tasks]
        partial = bool(missing) or any(event.partial for event in events)
        averages.append(Average(name=name, tasks=tasks, missing=missing, partial=partial))
    return averages


def _totals(average: Average, heats: Sequence[_Heat], seed: int) -> dict[_Name, Total]:
    """A system that lacks one of the tasks has none."""
    names = [name for name in heats[0].marks if all(name in heat.marks for heat in heats)]
    if not names:
        return {}
    tallies = [Across([heat.tallies[name] for heat in heats]) for name in names]
    resampled = Resampled(tallies, units_across([heat.units for heat in heats]), seed)
    devs = [mean(heat.marks[name].dev for heat in heats) for name in names]
    leader = int(np.argmax(devs))
    scores = [round(score, 2) for score in resampled.scores]
    return {
        name: Total(
            score=None if average.partial else scores[place],
            partial_score=scores[place] if average.partial else None,
            interval=rounded(resampled.interval(place)),
            dev=round(devs[place], 2),
            behind=None if place == leader else rounded(resampled.difference(leader, place)),
        )
        for place, name in enumerate(names)
    }
