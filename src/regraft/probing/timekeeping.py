"""`--budget` in a race: whoever is still running can be fitted on all the data in time."""

from collections.abc import Sequence

from regraft.core import world
from regraft.core.timing import Stopwatch
from regraft.probing.elimination import FEW_RUNNERS
from regraft.probing.fitting import Problem
from regraft.probing.forecast import Forecast
from regraft.probing.heats import Entrant, Team

CAUTION = 1.25
UNTIMED_SECONDS = 8.0  # Python starts before the clock does, and the report is written after.
SCREENING_SHARE = 0.3  # Of the time that the logistic fit takes.


class Timekeeper:
    """One runner is always left, even if it will be late. Runners are given leader first."""

    def __init__(
        self, budget: float, problem: Problem, clock: Stopwatch, forecast: Forecast
    ) -> None:
        self._budget, self._problem, self._clock = budget, problem, clock
        self._forecast = forecast

    def allows_round(self, runners: Sequence[Entrant], sample: Problem, *, exact: bool) -> bool:
        """The first round always takes place, among as many as there is time for.

        The vectors of an `exact` round serve the final too.
        """
        spent, reused = self._spent(), len(sample.corpus.inputs) if exact else 0
        if any(each.scores for each in runners):
            needed = self._round(runners, sample) + self._final(runners[:1], reused)
            return spent + CAUTION * needed <= self._budget
        kept = sorted(runners, key=lambda each: self._final([each]))
        while kept[1:]:
            needs = spent + CAUTION * (self._round(kept, sample) + self._final(kept[-1:], reused))
            if needs <= self._budget:
                break
            _send_off(kept.pop(), needs)
        return bool(kept[1:])

    def drop_late(self, runners: Sequence[Entrant]) -> None:
        spent = self._spent()
        for each in sorted(runners, key=lambda each: self._final([each]))[1:]:
            if spent + self._final([each]) > self._budget:
                _send_off(each, spent + CAUTION * self._final([each]))

    def limit_final(self, runners: Sequence[Entrant]) -> None:
        spent, kept = self._spent(), list(runners[:1])
        for each in runners[1:]:
            if (needs := spent + CAUTION * self._final([*kept, each])) > self._budget:
                _send_off(each, needs)
            else:
                kept.append(each)

    def _spent(self) -> float:
        return world.agreed(self._clock.elapsed) + UNTIMED_SECONDS

    def _final(self, runners: Sequence[Entrant], reused: int = 0) -> float:
        seconds, forecast, problem = 0.0, self._forecast, self._problem
        for team, own in _by_team(runners):
            seconds += forecast.probing(team.efforts, [each.tap for each in own], problem).seconds
            deepest = max(own, key=lambda each: each.cost).tap
            effort = team.efforts[deepest.layout]
            seconds += forecast.fitting(effort, problem)  # For the curve of its growth.
            seconds -= forecast.encoding(effort, deepest.number, max(team.exact_examples, reused))
        return seconds

    def _round(self, runners: Sequence[Entrant], sample: Problem) -> float:
        seconds, forecast = 0.0, self._forecast
        share = SCREENING_SHARE if len(runners) > FEW_RUNNERS else 1
        for team, own in _by_team(runners):
            for layout, effort in team.efforts.items():
                if layers := [int(each.tap.number) for each in own if each.tap.layout == layout]:
                    seconds += forecast.encoding(effort, max(layers), len(sample.corpus.inputs))
                    seconds += len(layers) * share * forecast.fitting(effort, sample)
        return seconds


def _by_team(runners: Sequence[Entrant]) -> list[tuple[Team, list[Entrant]]]:
    teams = dict.fromkeys(each.team for each in runners)
    return [(team, [each for each in runners if each.team is team]) for team in teams]


def _send_off(runner: Entrant, needs: float) -> None:
    runner.left, runner.needs = "no time", round(needs, 1)
