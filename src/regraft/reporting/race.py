"""A race in words and tables: who left when, and whether more labels would help."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from regraft.core.race import Exit, Growth, Race, Runner
from regraft.core.results import Row
from regraft.core.timing import duration
from regraft.core.wording import conjoined, counted
from regraft.reporting.intervals import ends
from regraft.reporting.names import short_names
from regraft.reporting.verdict import Outcome

ESTIMATOR_TITLES = {"logme": "LogME", "hscore": "H-score"}
_EXITS: dict[Exit, str] = {
    "behind": "behind",
    "no better": "no better than a cheaper one",
    "outranked": "not chosen",
    "no time": "too slow for the budget",
    "failed": "failed",
}


@dataclass(frozen=True)
class Commentary:
    outcome: Outcome
    race: Race

    @classmethod
    def of(cls, outcome: Outcome) -> "Commentary | None":
        return cls(outcome, outcome.task.race) if outcome.task.race else None

    @property
    def estimator(self) -> str | None:
        return ESTIMATOR_TITLES.get(self.race.estimator)

    @cached_property
    def by_series(self) -> dict[str, list[Runner]]:
        """Runners that differ in their layer only. Those that lasted longest come first."""
        runners, found = self.race.runners, dict[str, list[Runner]]()
        names = short_names(each.encoder for each in runners)
        for each in sorted(runners, key=_progress, reverse=True):
            poolings = {other.pooling for other in runners if other.encoder == each.encoder}
            detail = ", ".join(filter(None, [each.pairing, each.pooling * (len(poolings) > 1)]))
            found.setdefault(names[each.encoder] + f" ({detail})" * bool(detail), []).append(each)
        return found

    def summary(self) -> str:
        race, finalists = self.race, sum(each.left is None for each in self.race.runners)
        ran = [each for each in race.runners if each.scores or not race.rounds]
        field = counted(len({each.encoder for each in ran}), "encoder")
        field = f"{counted(len(ran), 'candidate')} from {field}"
        rest = f"{finalists} {'was' if finalists == 1 else 'were'} fitted on all the data"
        if not race.rounds:
            return f"Of {field}, {rest} with no race."
        if self.estimator:
            return (
                f"{self.estimator} ranked {field} on {race.rounds[0].examples:,} training "
                "examples, and only its first choice was fitted."
            )
        sizes = conjoined([f"{each.examples:,}" for each in race.rounds])
        return f"{field} raced on {sizes} examples, and {rest}."

    def cautions(self) -> list[str]:
        return list(filter(None, [self._ties(), self._budget(), self._optimism()]))

    def _ties(self) -> str | None:
        close = ("no better",) if self.race.cut_short else ("no better", "outranked")
        if self.estimator or not any(each.left in close for each in self.race.runners):
            return None
        return (
            f"Of candidates within --tolerance ({self.outcome.task.tolerance:g}) of each other, a "
            "race keeps the cheaper. --no-race finds the very best."
        )

    def _budget(self) -> str | None:
        budget, taken = self.race.budget, self.outcome.results.seconds["total"]
        if budget is None:
            return None
        said = [f"It took {duration(taken)}, which is over the budget."] * (taken > budget)
        if self.race.cut_short:
            said.append("--budget ended the race before its runners had been told apart.")
        if needs := [each.needs for each in self.race.runners if each.needs]:
            said.append(
                f"--budget left no time for {counted(len(needs), 'candidate')}, which may include "
                f"a better one. About {math.ceil(max(needs) / 60)}m would have let any finish."
            )
        return " ".join(said)

    def _optimism(self) -> str | None:
        if self.outcome.best.corrected and any(each.left for each in self.race.runners):
            return (
                "With no test split, a pick's score is corrected for the choice among the "
                "finalists alone, so it may be a little high. Give --test for a fair one."
            )
        return None

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Each encoder's best layer in each round. No score in it is from a full fit."""
        measure, digits = self.estimator or "dev", 3 if self.estimator else 1
        rounds = [f"{measure} on {each.examples:,}" for each in self.race.rounds]

        def best(runners: Sequence[Runner], number: int) -> str:
            scored = [(each.scores[number], each.layer) for each in runners if each.scores[number:]]
            return "{:.{digits}f} ({})".format(*max(scored), digits=digits) if scored else ""

        lines = [
            [name, *(best(runners, at) for at in range(len(rounds))), self._fate(runners)]
            for name, runners in self.by_series.items()
        ]
        return ["encoder", *rounds, "outcome"], lines

    def _fate(self, runners: Sequence[Runner]) -> str:
        if finalists := [each.layer for each in runners if each.left is None]:
            fate = f"{_layers(finalists)} in the final"
        else:
            fate = self._exit(runners[0], with_gap=True)
        untried = [each.layer for each in runners if each.left == "no time" and not each.scores]
        some = 0 < len(untried) < len(runners)
        return f"{fate}; {_layers(untried)} not tried" if some else fate

    def _exit(self, runner: Runner, *, with_gap: bool) -> str:
        assert runner.left
        why = _EXITS[runner.left]
        if not (with_gap and runner.gap and any(runner.gap)) or runner.left == "failed":
            return why
        gap = ends(runner.gap)
        return f"{why} by {gap}" if runner.left == "behind" else f"{why} (behind by {gap})"

    def exits(self) -> list[list[str]]:
        """When, who, which layers and why."""
        lines = []
        for name, runners in self.by_series.items():
            gone = sorted((each for each in runners if each.left), key=_departure)
            for (number, _), group in groupby(gone, _departure):
                own = list(group)
                why = self._exit(own[0], with_gap=False)
                lines.append((number, [name, _layers(each.layer for each in own), why]))
        return [
            [f"After round {number}" if number else "At the start", *line]
            for number, line in sorted(lines, key=lambda each: each[0])
        ]

    def precisions(self) -> str:
        used = {each for own in self.race.rounds for each in own.precisions.values()}
        return conjoined(sorted(used))

    @property
    def growing(self) -> list[tuple[Row, Growth]]:
        return [(row, row.growth) for row in self.outcome.ranked if row.growth]

    def growth(self) -> str | None:
        if not self.growing:
            return None
        (row, growth), tolerance = self.growing[0], self.outcome.task.tolerance
        low, high = growth.gain
        if high <= tolerance:
            finding = "More labels would help little, as the score has levelled off"
        elif low > 0:
            finding = "More labels should help, as the score is still rising"
        else:
            finding = "There is too little dev data to tell whether more labels would help"
        return (
            f"{finding}: from {growth.examples[-2]:,} examples to {growth.examples[-1]:,}, "
            f"{self.outcome.title(row)} gains {growth.dev[-1] - growth.dev[-2]:.1f} on dev data "
            f"(95% interval {low:.1f} to {high:.1f})."
        )


def _progress(runner: Runner) -> tuple[bool, int, float]:
    return runner.left is None, len(runner.scores), (runner.scores or [0])[-1]


def _departure(runner: Runner) -> tuple[int, str]:
    return len(runner.scores), str(runner.left)


def _layers(numbers: Iterable[int]) -> str:
    """Such as `layers 0 to 4, 6 and 7`."""
    ordered, spans = sorted(numbers), list[str]()
    for _, run in groupby(enumerate(ordered), lambda each: each[1] - each[0]):
        own = [str(number) for _, number in run]
        spans += [f"{own[0]} to {own[-1]}"] if own[2:] else own
    return f"layer{'s' * (len(ordered) > 1)} {conjoined(spans)}"
