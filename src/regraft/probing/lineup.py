"""The encoders of a run, put to each of its tasks in turn."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from regraft.core import progress, world
from regraft.core.cache import Cache
from regraft.core.results import EncoderRecord, Failure, Tokenizing
from regraft.core.sharing import failing_together, in_runs, require_same
from regraft.core.timing import Stopwatch
from regraft.core.types import FROZEN, MATCHING_KINDS
from regraft.encoders.devices import choose_device, choose_precision
from regraft.encoders.loading import Loading
from regraft.encoders.sources import Source, encoders_in, locate
from regraft.probing.baselines import Solved
from regraft.probing.candidates import Candidate
from regraft.probing.comparison import Comparison
from regraft.probing.cosines import Cosines
from regraft.probing.fitting import Problem
from regraft.probing.forecast import Forecast
from regraft.probing.heats import Team
from regraft.probing.limits import Gate, Layers
from regraft.probing.outlook import may_be_long, outlook
from regraft.probing.plan import Plan
from regraft.probing.pools import Pool, pools_of
from regraft.probing.probers import Prober, Solving
from regraft.probing.race import Race
from regraft.probing.scan import Scan
from regraft.probing.shortlist import default_encoders, tokenizer_warnings
from regraft.probing.supply import Supply
from regraft.probing.taps import Tap, taps_of
from regraft.tasks.seen import run_of, seen_by
from regraft.text.batches import Pooling


class _Scanned(NamedTuple):
    candidates: dict[Comparison, list[Candidate]]
    record: EncoderRecord
    tokenizing: dict[Pool, Tokenizing]


class Lineup:
    """Holds its features in the cache while it is open."""

    def __init__(
        self, problems: Sequence[Problem], plan: Plan, clock: Stopwatch, gate: Gate
    ) -> None:
        self.plan, self.clock, self.gate = plan, clock, gate
        self.comparisons = list(map(Comparison, problems))
        self.loading = Loading(
            device=(device := choose_device(plan.device)),
            dtype=choose_precision(plan.precision, device),
            prefix=plan.prefix,
            window=plan.window,
            width=plan.width,
            seed=plan.seed,
        )
        given = dict.fromkeys(each for name in plan.encoders for each in encoders_in(name))
        self.names = list(given) or default_encoders(
            problems[0].corpus.inputs,
            word_level=problems[0].task.word_level,
            by_cosine=all(each.task.kind in MATCHING_KINDS for each in problems),
        )
        self._cache = Cache()
        self._solving = Solving(self._cache)
        self._supplies: list[Supply] = []
        self._loaded: dict[str, Supply] = {}
        self._tokenizing: dict[Pool, dict[str, Tokenizing]] = defaultdict(dict)
        self.sources: dict[str, Source] = {}
        self.encoders: list[EncoderRecord] = []
        self.failures: list[Failure] = []

    def __enter__(self) -> Self:
        self._cache.__enter__()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        for supply in self._supplies:
            supply.release()
        if error_type is None:
            self._solving.forget()
        self._cache.__exit__()
        with suppress(OSError):  # A single layer may have been let past the limit.
            self._cache.make_room(0)

    def run(self, training: Prober | None = None) -> None:
        """`training` fits the probes that the solver cannot.

        The processes of a job divide the work, and end with the same comparisons.
        """
        if world.size() > 1:
            require_same((self.names, [each.problem.fingerprint for each in self.comparisons]))
        for name in self.names:  # All are found first, so that a mistyped name shows at once.
            with self._surviving(name), self.clock("load"), progress.step(f"{name}: finding"):
                source = locate(name, allow_pickle=self.plan.allow_pickle)
                self._mind_earlier_tuning(source)
                world.meet()  # It counts as found only if every process has found it.
                self.sources[name] = source
        pools = pools_of(self.comparisons)
        # A budget must know what the baselines leave of it.
        solved = self._baselines() if self.plan.budget else None
        if self.plan.race:
            self._race(pools[0])
        else:
            self._foresee(pools)
            for source in self._unfailed:
                with self._surviving(source.name):
                    self._scan(source, pools, training)
        if not self.encoders:
            self.gate.check_encoders(self.failures)
        for pool in pools:
            self._warn_of_tokenizers(pool)
        for comparison, own in zip(self.comparisons, solved or self._baselines(), strict=True):
            comparison.check_groups()
            with self.clock("baselines"):
                comparison.add_baselines(own)
        self.gate.sift(self.comparisons, self.failures)
        self.encoders = world.agreed(self.encoders)
        for each in self.comparisons:
            each.seconds, each.warnings = world.agreed((each.seconds, each.warnings))

    def layers(self, supply: Supply) -> Layers:
        """Those that are asked for and could be served. If there are none, it raises."""
        problems = [each.problem for each in self.comparisons]
        problems = [each for each in problems if each.task.kind not in MATCHING_KINDS]
        wanted = Layers()
        if problems[0].task.kind != "tree":  # `tune` trains the probe for a parser.
            wanted = self.plan.layers_of(supply.source.name, supply.traits.depth)
        return self.gate.layers(wanted, supply, self.plan, problems)

    @property
    def _unfailed(self) -> list[Source]:
        failed = {each.encoder for each in self.failures}
        return [source for name, source in self.sources.items() if name not in failed]

    @cached_property
    def _forecast(self) -> Forecast:
        return Forecast(self.loading.device, self.loading.dtype)

    def _supply(self, source: Source) -> Supply:
        if source.name not in self._loaded:
            with self.clock("load"), progress.step(f"{source.name}: loading"):
                self._supplies.append(Supply(source, self.loading, self._cache, self.clock))
            self._loaded[source.name] = self._supplies[-1]
        with self.clock("load"):
            self._loaded[source.name].encoder()
        return self._loaded[source.name]

    def _team(self, source: Source, pool: Pool) -> Team:
        supply = self._supply(source)
        taps = taps_of(supply, self.plan, pool.task, self.layers(supply))
        with self.clock("load"):
            return Team(supply, taps, pool.inputs)

    def _baselines(self) -> list[list[Solved]]:
        with self.clock("baselines"), progress.step("baselines", len(self.comparisons)) as done:
            return in_runs([each.fit_baselines for each in self.comparisons], done)

    def _foresee(self, pools: list[Pool]) -> None:
        """It loads every encoder once more, so a short run goes without."""
        pools = [pool for pool in pools if not pool.matching and pool.task.kind != "tree"]
        if not world.agreed(progress.is_showing() and may_be_long(pools, self._unfailed)):
            return
        teams = []
        for source in self._unfailed:
            with self._surviving(source.name):
                own = [(self._team(source, pool), pool) for pool in pools]
                world.meet()
                teams += own
                if self._unfailed[1:]:
                    self._supply(source).release()
        self._say_outlook(teams)

    def _say_outlook(self, teams: list[tuple[Team, Pool]]) -> None:
        if said := outlook(teams, self._forecast, self.plan):
            progress.say(said)

    def _race(self, pool: Pool) -> None:
        """If every finalist fails, the others race again."""
        (comparison,) = pool.members
        while self._unfailed and not self.encoders:
            race = Race(comparison.problem, self.plan, self.clock, self._forecast, self._surviving)
            for source in self._unfailed:
                with self._surviving(source.name):
                    team = self._team(source, pool)
                    world.meet()
                    race.enter(team)
            if world.agreed(progress.is_showing() and may_be_long([pool], self._unfailed)):
                self._say_outlook([(team, pool) for team in race.teams])
            race.run()
            for team in (each for each in race.teams if each.running):
                with self._surviving(team.name):
                    self._scan(team.supply.source, [pool], None, [e.tap for e in team.running])
            if self.encoders:
                self.encoders = race.finish(self.encoders)
                comparison.race = race.record()

    def _scan(
        self,
        source: Source,
        pools: list[Pool],
        training: Prober | None,
        finalists: Sequence[Tap] | None = None,
    ) -> None:
        scans = [self._match(source, pool) for pool in pools if pool.matching]
        if probed := [pool for pool in pools if not pool.matching]:
            scans.insert(0, self._probe(source, probed, training, finalists))
        world.meet()  # Nothing is kept unless every process has got this far.
        self.encoders.append(scans[0].record)
        candidates = {each: found for scan in scans for each, found in scan.candidates.items()}
        for comparison, found in candidates.items():
            comparison.candidates += found
            for each in found:
                if each.training and each.training.collapsed:
                    comparison.warn(
                        f"{each.name}: on {comparison.problem.task.name}, the {each.method} probe "
                        f"of layer {each.layer} collapsed: it gives one answer to all dev data."
                    )
        for pool, seen in (each for scan in scans for each in scan.tokenizing.items()):
            self._tokenizing[pool][source.name] = seen

    def _probe(
        self,
        source: Source,
        pools: list[Pool],
        training: Prober | None,
        finalists: Sequence[Tap] | None,
    ) -> _Scanned:
        supply = self._supply(source)
        first = next(each for each in self.comparisons if any(each in p.members for p in pools))
        try:
            scan = Scan(supply, self.layers(supply), self.plan, first, self._solving, training)
            for pool in pools:
                with self._fitting(pool):
                    scan.probe(pool, finalists)
            with self.clock("latency"), progress.step(f"{source.name}: timing"):
                return _Scanned(scan.candidates(), scan.record(), scan.tokenizing)
        finally:
            supply.release()

    def _match(self, source: Source, pool: Pool) -> _Scanned:
        (comparison,), found = pool.members, list[Candidate]()
        for pooling in list[Pooling | None](self.plan.poolings) or [None]:
            cosines = Cosines(
                comparison,
                source,
                pooling,
                plan=self.plan,
                gate=self.gate,
                loading=self.loading,
                cache=self._cache,
                clock=self.clock,
            )
            self._supplies.append(cosines.supply)
            try:
                with self._fitting(pool):
                    found += cosines.candidates()
                record = cosines.record()
            finally:
                cosines.release()
        return _Scanned({comparison: found}, record, {pool: record.tokenizing})

    @contextmanager
    def _fitting(self, pool: Pool) -> Iterator[None]:
        start = time.perf_counter()
        with self.clock("fit"):
            yield
        for comparison in pool.members:
            comparison.seconds += time.perf_counter() - start

    def _mind_earlier_tuning(self, source: Source) -> None:
        run = run_of(source.folder.parent)
        if run is None or run.saved.method in FROZEN or run.saved.layer == "mix":
            return
        for comparison in self.comparisons:
            corpus, splits = comparison.problem.corpus, comparison.problem.splits
            held = [corpus.inputs[index] for index in np.union1d(splits.dev, splits.judged)]
            if seen := seen_by(run, held, word_level=corpus.task.word_level).sum():
                comparison.warn(
                    f"{source.name} was tuned on {seen:,} of the {len(held):,} examples that are "
                    "held out here, so its scores are too high. Give --dev and --test that it has "
                    "not met, or start from the original encoder."
                )

    def _warn_of_tokenizers(self, pool: Pool) -> None:
        records = [
            each.model_copy(update={"tokenizing": self._tokenizing[pool][each.name]})
            for each in self.encoders
            if each.name in self._tokenizing[pool]
        ]
        for warning in tokenizer_warnings(records, pool.inputs):
            progress.warn(f"{pool.title}: {warning}" if self.comparisons[1:] else warning)
            for comparison in pool.members:
                comparison.warnings.append(warning)

    def _surviving(self, name: str) -> AbstractContextManager[None]:
        """Whatever one encoder does, in whichever process, the others go on."""

        def leave_out(reason: str) -> None:
            self.failures.append(Failure(encoder=name, reason=reason))
            if len(self.names) > 1:
                progress.warn(f"{name} is left out: {reason}")

        return failing_together(leave_out)
