"""A suite's scoreboard, as the terminal and the page show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from regraft.core.results import Interval, Results
from regraft.core.scoreboard import (
    BASELINE,
    PROBED,
    Average,
    Event,
    Mark,
    Scoreboard,
    Shortfall,
    System,
    Total,
)
from regraft.core.wording import conjoined, counted
from regraft.reporting.intervals import ends
from regraft.reporting.names import short_names
from regraft.reporting.scores import Score

SIGNS: dict[Shortfall, tuple[str, str]] = {
    "hidden": ("^", "on the dev set, as the test labels are hidden"),
    "stand-in": ("+", "on a stand-in corpus or split"),
    "sample": ("~", "on a sample"),
}


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    detail: str
    system: System
    results: Results

    @property
    def title(self) -> str:
        return "the best baseline" if self.baseline else f"{self.name} ({self.detail})"

    @property
    def baseline(self) -> bool:
        return self.system.method == BASELINE

    def mark(self, event: Event) -> Mark | None:
        return self.system.marks.get(event.name)

    def total(self, average: Average) -> Total | None:
        return self.system.totals.get(average.name)

    def place(self, event: Event) -> str:
        """Which of its rows dev data chose, or that tuning came to nothing."""
        mark = self.mark(event)
        rows = [self.results.rows[row] for row in mark.rows] if mark else []
        if not rows or self.system.method not in (PROBED, BASELINE):
            return "collapsed" * any(row.collapsed for row in rows)
        row = rows[0]
        return row.encoder if row.baseline else "mix" if row.layer == "mix" else f"L{row.layer}"


class Standings:
    """The systems of runs that scored the same examples."""

    def __init__(self, runs: Sequence[tuple[int, Results, Scoreboard]]) -> None:
        """Each run comes with its number on the page."""
        _, self.results, board = runs[0]
        self.numbers = [number for number, *_ in runs]
        self.events, self.averages = board.events, board.averages
        names = short_names(each.name for _, run, _ in runs for each in run.encoders)
        self.entrants: list[Entrant] = []
        for number, run, board in runs:
            for system in board.systems:
                self._enter(Entrant(*_names(system, names), system, run), number)
        order = [each.name for each in self.entrants]
        self.entrants.sort(key=lambda each: (each.baseline, order.index(each.name)))

    def _enter(self, new: Entrant, run: int) -> None:
        twins = [each for each in self.entrants if each.title == new.title]
        if not any(_scores(each.system) == _scores(new.system) for each in twins):
            detail = f"{new.detail}, run {run}" if twins else new.detail
            self.entrants.append(Entrant(new.name, detail, new.system, new.results))

    @property
    def headings(self) -> list[tuple[str, int]]:
        """Each encoder, and how many columns it spans."""
        return [(name, len(list(own))) for name, own in groupby(x.name for x in self.entrants)]

    def counting(self, average: Average | None) -> list[Event]:
        """With None, the diagnostic sets."""
        return [each for each in self.events if each.average == (average and average.name)]

    def leader(self, event: Event) -> Entrant:
        devs = {each: mark.dev for each in self.entrants if (mark := each.mark(event))}
        return max(devs, key=devs.__getitem__)

    def best(self, average: Average) -> Entrant | None:
        devs = {each: total.dev for each in self.entrants if (total := each.total(average))}
        return max(devs, key=devs.__getitem__, default=None)

    @cached_property
    def legend(self) -> list[str]:
        shortfalls = {each for event in self.events for each in event.partial}
        notes = [f"{sign} {why}" for each, (sign, why) in SIGNS.items() if each in shortfalls]
        marks = (mark for each in self.entrants for mark in each.system.marks.values())
        corrected = "* out of fold, and corrected for having been chosen among many"
        return notes + [corrected] * any(mark.corrected for mark in marks)

    def findings(self, average: Average) -> Iterator[str]:
        best = self.best(average)
        if best is None or (top := best.total(average)) is None:
            return
        what = f"a partial {average.name} mean" if average.partial else f"a {average.name} score"
        yield (
            f"The best on dev data is {best.title}, with {what} of {self.value(top):.1f} "
            f"(95% interval {ends(top.interval)}) over {counted(len(average.tasks), 'task')}."
        )
        groups = defaultdict(list)
        for each in self.entrants:
            if each is not best and (total := each.total(average)):
                word = _verdict_on(_gap(best, top, each, total))
                groups[word].append(f"{each.title} at {self.value(total):.1f}")
        for word, others in groups.items():
            yield f"It is {word} {conjoined(others)}."

    @staticmethod
    def value(total: Total) -> float:
        return (total.partial_score if total.score is None else total.score) or 0.0

    @staticmethod
    def signs(event: Event) -> str:
        return "".join(SIGNS[each][0] for each in event.partial)

    @staticmethod
    def measures(mark: Mark) -> str:
        return "*" * mark.corrected + "/".join(f"{each:.1f}" for each in mark.measures)

    @staticmethod
    def heading(average: Average) -> str:
        if not average.partial:
            return f"{average.name} score"
        of = f" of {len(average.tasks) + len(average.missing)}" * bool(average.missing)
        return f"{average.name}, partial ({len(average.tasks)}{of})"

    @staticmethod
    def submission_note(results: Results) -> str:
        if results.submission is None:
            return ""
        files, missing = results.submission.files, results.submission.missing
        note = (
            f"{results.submission.archive} has {sum(files.values()):,} predictions for the "
            f"leaderboard, in {counted(len(files), 'file')}, by each task's chosen model."
        )
        if missing:
            note += f" It is incomplete: the leaderboard also wants {conjoined(missing)}."
        return note


def standings_of(runs: Sequence[Results]) -> list[Standings]:
    groups = defaultdict(list)
    for number, run in enumerate(runs, 1):
        if board := run.scoreboard:
            # The seed decides which examples are scored, unless the files do.
            drawn = any("sample" in task.partial for task in run.tasks)
            corpora = [task.corpus and task.corpus.title for task in run.tasks]
            key = repr((run.suite, board.events, corpora, drawn and run.seed))
            groups[key].append((number, run, board))
    return list(map(Standings, groups.values()))


def _names(system: System, short: dict[str, str]) -> tuple[str, str]:
    if system.encoder is None:
        return "best", "baseline"
    seeds = max(len(mark.rows) for mark in system.marks.values())
    method = "frozen model" if system.method == "frozen" else system.method
    return short[system.encoder], method + f", {seeds} seeds" * (seeds > 1)


def _scores(system: System) -> list[list[float]]:
    return [mark.measures for mark in system.marks.values()]


def _verdict_on(gap: Interval) -> str:
    if gap[0] > 0:
        return "ahead of"
    return "nonetheless behind" if gap[1] < 0 else "not shown to beat"


def _gap(best: Entrant, top: Total, other: Entrant, total: Total) -> Interval:
    """Paired within a run. Across runs it is not, and so errs on the side of doubt."""
    if other.results is best.results and total.behind and top.behind is None:
        return total.behind
    ours, theirs = (
        Score(Standings.value(x), (x.interval[1] - x.interval[0]) / 2) for x in (top, total)
    )
    gap, margin = ours.value - theirs.value, ours.margin(theirs)
    return gap - margin, gap + margin
