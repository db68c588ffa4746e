"""Is the winner really better? It is trained again under new seeds, and scored on unused text.

The best of many noisy fitnesses owes part of its lead to luck with one seed and one sample. The
Transformer and the published Evolved Transformer take the same trainings beside it.
"""

import hashlib
import json
import math
import shutil
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from regraft.core import progress, world
from regraft.core.evolution import Entrant, Role
from regraft.core.files import atomic_folder, write_text
from regraft.core.genes import Genome
from regraft.core.records import Record, read_record, write_record
from regraft.core.results import Interval
from regraft.core.runs import LOGS, MODEL, PREDICTIONS
from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.encoders.sources import ORIGIN
from regraft.evolving.evolution import Lap, no_hurdles
from regraft.evolving.space import Space
from regraft.evolving.track import Track
from regraft.metrics.bootstrap import finding, ratio_interval
from regraft.models.language import LanguageModel
from regraft.pretraining.write_up import latency_ms
from regraft.training.log import keep_log

FORMAT = 1
TOLERANCE = 0.01  # In nats, which is 1% of a perplexity.
_TRIAL = "trial.json"
_Training = tuple[Role, int]
"""A genome, and a seed."""


class Trial(Record):
    """One genome under one seed."""

    format: int = FORMAT
    fitness: list[float]
    sums: list[float]
    """The loss of each example of the check."""
    seconds: float
    parameters: int
    latency_ms: float


class _Ran(NamedTuple):
    lap: Lap
    model: LanguageModel
    sums: Array


def mean_interval(sums: Array, targets: Array, seed: int) -> Interval | None:
    """The 95% interval of a mean over targets and seeds, from sums of shape (seeds, examples).

    The seeds give Student's interval and the examples a bootstrap's, which add in quadrature.
    """
    if len(sums) < 2:
        return None
    by_seed = sums.sum(1) / targets.sum()
    mean = by_seed.mean()
    spread = stats.t.ppf(0.975, len(sums) - 1) * by_seed.std(ddof=1) / math.sqrt(len(sums))
    low, high = ratio_interval(sums.mean(0), targets, seed)
    below, above = math.hypot(spread, mean - low), math.hypot(spread, high - mean)
    return round(float(mean - below), 4), round(float(mean + above), 4)


class Check:
    def __init__(
        self, track: Track, genomes: Mapping[Role, Genome], seeds: Sequence[int], folder: Path
    ) -> None:
        """The last of `genomes` is the one whose model is kept."""
        self._track, self._genomes, self._seeds, self._folder = track, genomes, seeds, folder
        self._sample, self._kept = track.samples.check, list(genomes)[-1]
        self._trials: dict[Role, dict[int, Trial]] = {role: {} for role in genomes}
        self._done: dict[_Training, Trial | None] = {}

    def run(self, requests: Texts) -> None:
        """Latency is measured on `requests`. In each round, every process takes one training."""
        everything = [(role, seed) for seed in self._seeds for role in self._genomes]
        self._done = world.on_first(lambda: self._stored(everything))
        todo = [each for each in everything if each not in self._done]
        with progress.step("checking under new seeds", len(everything)) as advance:
            advance(len(self._done))
            for start in range(0, len(todo), world.size()):
                self._round(turn := todo[start : start + world.size()], requests)
                advance(len(turn))
        for role, seed in everything:
            if trial := self._done[role, seed]:
                self._trials[role][seed] = trial

    def write(self, folder: Path, task: str, space: Space) -> list[Entrant]:
        """The model, logs and losses of a run folder. A genome that always diverged has no row."""
        (folder / PREDICTIONS).mkdir()
        for role, trials in self._trials.items():
            for seed in trials:
                keep_log(self._bench(role, seed), folder / LOGS / f"{role}-{seed}")
        if sound := list(self._trials[self._kept]):
            shutil.copytree(self._bench(self._kept, sound[0]) / MODEL, folder / MODEL)
        return [self._row(role, folder, task, space) for role, own in self._trials.items() if own]

    def _stored(self, wanted: Sequence[_Training]) -> dict[_Training, Trial | None]:
        files = {each: self._bench(*each) / _TRIAL for each in wanted}
        return {
            each: read_record(file, Trial, FORMAT) if file.is_file() else None
            for each, file in files.items()
            if file.parent.is_dir()
        }

    def _round(self, turn: Sequence[_Training], requests: Texts) -> None:
        """Weights change no latency, so the first process times them all once all have ended."""
        share = turn[world.rank() :][:1]
        with world.alone():
            own = {each: self._train(*each) for each in share}
        sound = list(chain(*world.from_each([each for each in own if own[each]])))

        def latency(training: _Training) -> float:
            ran, genome = own.get(training), self._genomes[training[0]]
            return latency_ms(ran.model if ran else self._track.untrained(genome), requests)

        times = world.on_first(lambda: {each: latency(each) for each in sound})
        with world.alone():
            trials = [(each, self._keep(*each, own[each], times.get(each, 0))) for each in own]
        self._done.update(chain(*world.from_each(trials)))

    def _train(self, role: Role, seed: int) -> _Ran | None:
        track, hurdles = self._track, no_hurdles(self._track.rungs)
        lap, model = track.run(self._genomes[role], hurdles, self._training_bench(role, seed), seed)
        if model is None or not np.isfinite(sums := track.sums(model, self._sample)).all():
            return None
        return _Ran(lap, model, sums)

    def _keep(self, role: Role, seed: int, ran: _Ran | None, latency: float) -> Trial | None:
        """Its folder appears whole, and is empty if the training failed."""
        training, trial = self._training_bench(role, seed), None
        earlier = (self._done.get((role, each)) for each in self._seeds if each < seed)
        with atomic_folder(self._bench(role, seed)) as draft:
            if ran:
                lap, model, sums = ran
                trial = Trial(
                    fitness=lap.fitness,
                    sums=sums.round(4).tolist(),
                    seconds=lap.seconds,
                    parameters=sum(each.numel() for each in model.parameters()),
                    latency_ms=latency,
                )
                write_record(draft / _TRIAL, trial)
                keep_log(training, draft)
                if role == self._kept and not any(earlier):
                    model.save(draft / MODEL)
                    (draft / MODEL / ORIGIN).unlink(missing_ok=True)
        shutil.rmtree(training, ignore_errors=True)
        return trial

    def _training_bench(self, role: Role, seed: int) -> Path:
        bench = self._bench(role, seed)
        return bench.with_name(f"{bench.name}-training")

    def _bench(self, role: Role, seed: int) -> Path:
        """By the genome and its part, as a search with more time may come to another winner."""
        identity = f"{self._genomes[role].model_dump_json()} {role == self._kept}"
        return self._folder / f"{role}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}-{seed}"

    def _row(self, role: Role, folder: Path, task: str, space: Space) -> Entrant:
        trials, sample, seed = self._trials[role], self._sample, self._track.options.seed
        sums = {each: np.array(trial.sums) for each, trial in trials.items()}
        table, first = np.stack(list(sums.values())), next(iter(trials.values()))
        plain = role == "transformer"
        rival = {} if plain else self._trials["transformer"]
        gains = np.array([rival[each].sums - sums[each] for each in sums if each in rival])
        interval = mean_interval(gains, sample.targets, seed)
        found = finding(interval, TOLERANCE) if interval else None if plain else "undecided"
        curve = -np.mean([trial.fitness for trial in trials.values()], 0)
        file = f"{PREDICTIONS}/{role}.jsonl"
        self._write_losses(folder / file, table)
        return Entrant(
            task=task,
            encoder=role,
            layer=self._genomes[role].encoder_cells,
            method=role,
            baseline=plain,
            dev=round(float(curve[-1]), 4),
            test=round(sample.mean(table.mean(0)), 4),
            interval=mean_interval(table, sample.targets, seed)
            or ratio_interval(table[0], sample.targets, seed),
            tied=plain or found == "tied",
            parameters=first.parameters,
            latency_ms=round(float(np.median([each.latency_ms for each in trials.values()])), 3),
            predictions=file,
            size=space.size(self._genomes[role]),
            losses=[round(sample.mean(sums[s]), 4) if s in sums else None for s in self._seeds],
            curve=curve.round(4).tolist(),
            seconds=round(float(np.median([each.seconds for each in trials.values()])), 2),
            gain=round(sample.mean(gains.mean(0)), 4) if len(gains) else None,
            gain_interval=interval,
            finding="unstable" if len(trials) < len(self._seeds) else found,
        )

    def _write_losses(self, path: Path, table: Array) -> None:
        columns = (self._sample.examples.tolist(), self._sample.targets.tolist(), table.T.tolist())
        lines = (
            {"example": example, "targets": count, "losses": losses}
            for example, count, losses in sorted(zip(*columns, strict=True))
        )
        write_text(path, "".join(json.dumps(line) + "\n" for line in lines))
