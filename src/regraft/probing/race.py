"""Encoders and layers tried on samples that double, until few are left to fit in full."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

import numpy as np

from regraft.core import progress, world
from regraft.core.race import Race as Record
from regraft.core.race import Round
from regraft.core.results import EncoderRecord, rounded
from regraft.core.timing import Stopwatch
from regraft.core.types import Array
from regraft.core.wording import counted
from regraft.metrics.bootstrap import Resampled
from regraft.probing.elimination import FEW_RUNNERS, Standings
from regraft.probing.fitting import Problem, dev_answers
from regraft.probing.forecast import Forecast
from regraft.probing.heats import Entrant, Team
from regraft.probing.learners import Learner, linear
from regraft.probing.moments import Moments
from regraft.probing.plan import Plan
from regraft.probing.sampling import Samples, alone, sampled
from regraft.probing.screening import Discriminant
from regraft.probing.supply import Layer
from regraft.probing.timekeeping import Timekeeper
from regraft.probing.transferability import ESTIMATES

T = TypeVar("T")

FIRST_EXAMPLES, FIRST_TARGETS, FIRST_OF_A_LABEL = range(48, 193), 1100, 3
HELD_BYTES = 2_000_000_000
"""While the runners' weights take more, each encoder is loaded again for each round."""


class Race:
    """It reads no test example. Every process runs it, and ends with the same finalists."""

    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        clock: Stopwatch,
        forecast: Forecast,
        surviving: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._problem, self._plan, self._clock, self._surviving = problem, plan, clock, surviving
        self._time = Timekeeper(plan.budget, problem, clock, forecast) if plan.budget else None
        self.teams: list[Team] = []
        self._rounds: list[Round] = []
        self._cut_short = False

    def enter(self, team: Team) -> None:
        self.teams.append(team)
        self._let_go()

    def run(self) -> None:
        if self._plan.estimator == "probe":
            self._screen()
        else:
            self._estimate()
        if self._time:
            self._time.limit_final(self._ranked)
        self._let_go()

    def finish(self, scanned: Sequence[EncoderRecord]) -> list[EncoderRecord]:
        """Given the records of the finalists that were fitted, those of all that ran."""
        fitted, records = {each.name: each for each in scanned}, []
        for team in self.teams:
            if own := fitted.get(team.name):
                records.append(own.model_copy(update={"encoded": own.encoded + team.encoded}))
                continue
            records += filter(None, [team.record])
            for each in team.running:
                each.left = "failed"
        return records

    def record(self) -> Record:
        return Record(
            estimator=self._plan.estimator,
            budget=self._plan.budget,
            rounds=self._rounds,
            cut_short=self._cut_short,
            runners=[each.record() for team in self.teams for each in team.entrants],
        )

    @property
    def _running(self) -> list[Entrant]:
        return [each for team in self.teams for each in team.running]

    @property
    def _ranked(self) -> list[Entrant]:
        return sorted(self._running, key=lambda each: (-(each.scores or [0])[-1], each.cost))

    def _screen(self) -> None:
        problem, standings, runners = self._problem, None, list[Entrant]()
        samples = Samples(problem.splits, problem.gold, self._plan.seed)
        whole = len(problem.splits.train)
        for size in samples.halves(_first_size(problem)) or [whole]:
            sample = Problem(*alone(problem.corpus, samples.of(size, dev=size)), "answers")
            if not self._running[1:]:
                break
            if not self._has_time_for(sample):
                self._cut_short = bool(self._rounds)
                break
            # Once the encoder is known, exact vectors are no waste: the full fit reads them too.
            rough = len({each.team for each in self._running}) > 1
            learner = linear if len(self._running) <= FEW_RUNNERS else Discriminant
            answers = self._round(sample, partial(_answered, sample, learner), rough=rough)
            tallies = {each: sample.tally(sample.dev, own) for each, own in answers.items()}
            for each, tally in tallies.items():
                each.scores.append(round(tally.score, 2))
            if self._time:
                self._time.drop_late(self._running)
            if not (runners := self._running):
                return
            units = sample.corpus.units(sample.splits.dev)
            standings = Standings(
                resampled=Resampled([tallies[each] for each in runners], units, self._plan.seed),
                costs=[each.cost for each in runners],
                passes=[(each.team, each.tap.layout) for each in runners],
                doublings=math.log2(whole / size),
                tolerance=self._plan.tolerance,
            )
            for at, each in enumerate(runners):
                each.gap = rounded(standings.gap(at))
            for at, why in standings.leavers().items():
                runners[at].left = why
            self._say(sample)
        for at, why in standings.beaten_at_the_end().items() if standings else ():
            runners[at].left = why

    def _estimate(self) -> None:
        problem, plan = self._problem, self._plan
        splits = sampled(problem.splits, problem.gold.lengths, plan.sample, plan.seed)
        training = Samples(splits or problem.splits, problem.gold, plan.seed).without_dev()
        sample = Problem(*alone(problem.corpus, training), "answers")
        if self._has_time_for(sample, exact=True):
            judge = partial(_estimated, ESTIMATES[plan.estimator], sample)
            for each, score in self._round(sample, judge, rough=False).items():
                each.scores.append(round(score, 4))
            if self._time:
                self._time.drop_late(self._running)
        for each in self._ranked[1:]:
            each.left = "outranked"

    def _has_time_for(self, sample: Problem, *, exact: bool = False) -> bool:
        return self._time is None or self._time.allows_round(self._ranked, sample, exact=exact)

    def _round(
        self, sample: Problem, judge: Callable[[Layer], T], *, rough: bool
    ) -> dict[Entrant, T]:
        start, found = time.perf_counter(), dict[Entrant, T]()
        title = f"round {len(self._rounds) + 1}, on {len(sample.splits.train):,} examples"
        for team in [each for each in self.teams if each.running]:
            with self._surviving(team.name), self._clock("race"):
                own = team.heat(sample, judge, title, rough=rough)
                world.meet()
                found |= own
            for each in team.running:
                each.left = None if each in found else "failed"
            self._let_go()
        self._rounds.append(
            Round(
                examples=len(sample.splits.train),
                dev=len(sample.splits.dev),
                precisions={each.team.name: each.team.precision for each in found},
                seconds=round(world.agreed(time.perf_counter() - start), 2),
            )
        )
        return found

    def _let_go(self) -> None:
        crowded = sum(team.weight_bytes for team in self.teams if team.running) > HELD_BYTES
        for team in self.teams:
            if crowded or not team.running:
                team.supply.release()

    def _say(self, sample: Problem) -> None:
        self._let_go()
        leader, running = self._ranked[0], self._running
        progress.say(
            f"On {len(sample.splits.train):,} examples, {leader.team.name} leads at layer "
            f"{leader.tap.number}. Still racing: {_counts(running)}."
        )


def _first_size(problem: Problem) -> int:
    """Sizes are halves of the whole, so the first is up to twice this."""
    targets = float(problem.gold.lengths[problem.splits.train].mean())
    usual = np.clip(FIRST_TARGETS / targets, FIRST_EXAMPLES[0], FIRST_EXAMPLES[-1])
    return int(max(usual, FIRST_OF_A_LABEL * problem.gold.known / targets))


def _answered(sample: Problem, learner: Callable[..., Learner], layer: Layer) -> Array:
    make = partial(learner, ends_in_cosine=layer.two_sided)
    return dev_answers(sample, layer.matrix(sample), make)


def _estimated(estimate: Callable[[Moments], float], sample: Problem, layer: Layer) -> float:
    rows = sample.gold.vectors(sample.splits.train)
    return estimate(Moments(layer.matrix(sample), rows, sample.gold))


def _counts(running: Sequence[Entrant]) -> str:
    layers = counted(len({(each.team, each.tap.number) for each in running}), "layer")
    return f"{layers} of {counted(len({each.team for each in running}), 'encoder')}"
