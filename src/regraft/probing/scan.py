"""Every wanted probe on every wanted layer of one encoder."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product, starmap
from typing import Literal, NamedTuple

import numpy as np

from regraft.core import world
from regraft.core.errors import InputError
from regraft.core.race import Growth
from regraft.core.results import Code, Control, EncoderRecord, Sampled, Tokenizing
from regraft.core.types import Probe
from regraft.models.model import Model
from regraft.probing.candidates import Built, Candidate, Cost, latencies
from regraft.probing.comparison import Comparison
from regraft.probing.costs import operations
from regraft.probing.diagnostics import Diagnosis, LanguageModelling
from regraft.probing.features import Features, View
from regraft.probing.fitting import Answered, Problem
from regraft.probing.growth import growth_of
from regraft.probing.plan import Plan
from regraft.probing.pools import Pool
from regraft.probing.probers import Outcome, Prober
from regraft.probing.sampling import sampled
from regraft.probing.supply import Layer, Supply, divided
from regraft.probing.taps import Tap, poolings_of, taps_of
from regraft.text.batches import Pooling
from regraft.text.layouts import parts_in


class _Subject(NamedTuple):
    comparison: Comparison
    probe: Probe
    layer: Layer


@dataclass(frozen=True, kw_only=True)
class _Found:
    fitted: Outcome
    sampled: Sampled | None
    control: Control | None
    code: Code | None
    perplexity: float | None
    growth: Growth | None = None


class _Entry(NamedTuple):
    subject: _Subject
    found: _Found
    positions: float
    """The mean length of what the encoder reads."""
    build: Callable[[bool], Built]


class Scan:
    def __init__(
        self,
        supply: Supply,
        layers: Sequence[int | Literal["mix"]],
        plan: Plan,
        first: Comparison,
        solving: Prober,
        training: Prober | None,
    ) -> None:
        """Perplexity is measured on the sentences of the `first` task."""
        self._supply, self._plan, self._first = supply, plan, first
        self._solving, self._training = solving, training
        self._name = supply.source.name
        self._numbers = list(layers)
        self._modelling = self._language_modelling() if plan.perplexity else None
        self._entries: dict[Comparison, list[_Entry]] = defaultdict(list)
        self._perplexities: dict[int, float] = {}
        self._encoded = 0
        self.tokenizing: dict[Pool, Tokenizing] = {}
        for prober in dict.fromkeys(starmap(self._prober, product(plan.probes, self._numbers))):
            prober.prepare(supply)

    def probe(self, pool: Pool, finalists: Sequence[Tap] | None = None) -> None:
        """Layer by layer, so that each is read from the cache once for all of the pool's tasks."""
        supply = self._supply
        taps = finalists or taps_of(supply, self._plan, pool.task, self._numbers)
        samples = {comparison: self._sample(comparison.problem) for comparison in pool.members}
        diagnoses = {each: Diagnosis(sample, self._plan.seed) for each, sample in samples.items()}
        for layout in self._plan.layouts_for(pool.task):
            own = [tap for tap in taps if tap.layout == layout]
            if finalists and not own:
                continue
            supply.views = _views(own, supply.traits.depth)
            features = supply.features(pool, layout)
            self.tokenizing.setdefault(pool, features.tokenizing)
            layer = partial(Layer, supply=supply, pool=pool, layout=layout)
            work = product(own, pool.members.items(), self._plan.probes)
            subjects = [
                _Subject(comparison, probe, layer(places=places, pooling=pooling, number=number))
                for (_, pooling, number), (comparison, places), probe in work
            ]
            title = f"{features.title}: probing {pool.title}"
            tasks = [partial(self._study, each, diagnoses[each.comparison]) for each in subjects]
            found = divided(title, [each.layer for each in subjects], tasks)
            self._refit_best(title, subjects, found)
            if finalists:
                self._grow_best(features, subjects, found)
            self._encoded += sum(world.from_each(features.encoded))
            for subject, each in zip(subjects, found, strict=True):
                self._enter(features, subject, each, samples[subject.comparison])

    def candidates(self) -> dict[Comparison, list[Candidate]]:
        return {each: self._priced(each.problem, found) for each, found in self._entries.items()}

    def record(self) -> EncoderRecord:
        first = next(pool for pool in self.tokenizing if self._first in pool.members)
        record = self._supply.record(self._poolings(first), self.tokenizing[first], self._encoded)
        perplexity = self._modelling.record(self._perplexities) if self._modelling else None
        return record.model_copy(update={"perplexity": perplexity})

    def _enter(self, features: Features, subject: _Subject, found: _Found, sample: Problem) -> None:
        comparison, probe, layer = subject
        problem = sample if found.sampled and not found.sampled.refitted else comparison.problem
        build = self._prober(probe, layer.number).builder(probe, problem, layer, found.fitted)
        positions = features.mean_positions(layer.places)
        self._entries[comparison].append(_Entry(subject, found, positions, build))
        if found.perplexity is not None:
            self._perplexities[layer.depth] = found.perplexity

    def _poolings(self, pool: Pool) -> Sequence[Pooling]:
        return poolings_of(self._supply, self._plan, pool.task, self._numbers)

    def _language_modelling(self) -> LanguageModelling | None:
        context = self._supply.traits.context
        if context == "full":
            refusal = (
                "every vector of it has seen the words that it would predict, so it has no "
                "perplexity. --perplexity is for encoders that read one way, such as GPT-2, or "
                "each way apart, such as ELMo."
            )
            if not self._plan.encoders[1:]:
                raise InputError(refusal)
            self._first.warn(f"{self._name}: {refusal}")
            return None
        directions = 2 if context == "split" else 1
        return LanguageModelling(self._first.problem, self._plan.seed, directions=directions)

    def _perplexity(self, subject: _Subject) -> float | None:
        """Once for each layer, beside its first probe."""
        comparison, probe, layer = subject
        if not self._modelling or layer.number == "mix":
            return None
        first = (self._first, self._plan.probes[0], self._poolings(layer.pool)[0])
        if (comparison, probe, layer.pooling) != first:
            return None
        return self._modelling.measure(layer, partial(self._fit, "linear"))

    def _sample(self, problem: Problem) -> Problem:
        splits = sampled(problem.splits, problem.gold.lengths, self._plan.sample, self._plan.seed)
        return Problem(problem.corpus, splits) if splits else problem

    def _prober(self, probe: Probe, number: int | Literal["mix"]) -> Prober:
        prober = self._solving if probe == "linear" and number != "mix" else self._training
        assert prober
        return prober

    def _fit(
        self, probe: Probe, problem: Problem, layer: Layer, like: Outcome | None = None
    ) -> Outcome:
        return self._prober(probe, layer.number)(probe, problem, layer, like)

    def _study(self, subject: _Subject, diagnosis: Diagnosis) -> _Found:
        """The diagnosis is always on the task's sample, so that any two can be compared."""
        whole, probe, layer = subject.comparison.problem, subject.probe, subject.layer
        plan, fit, sample = self._plan, partial(self._fit, probe, layer=layer), diagnosis.problem
        has_rivals = layer.number != "mix" and sum(each != "mix" for each in self._numbers) > 1
        problem = sample if has_rivals else whole
        fitted, on_sample, control = fit(problem), None, None
        if problem is not whole:
            on_sample = Sampled(
                examples=len(problem.splits.train),
                targets=len(problem.train_values),
                dev=round(problem.tally(problem.dev, fitted.answers.dev.values).score, 2),
                test=round(problem.judge(fitted.answers), 2),
                refitted=False,
            )
        if plan.control and problem.task.word_level:
            real = fitted if problem is sample else fit(sample)
            control = diagnosis.control(real, partial(fit, like=real))
        coded = plan.code_length and problem.gold.kind in ("class", "tags", "spans")
        return _Found(
            fitted=fitted,
            sampled=on_sample,
            control=control,
            code=diagnosis.code(fit) if coded else None,
            perplexity=self._perplexity(subject),
        )

    def _refit_best(self, title: str, subjects: list[_Subject], found: list[_Found]) -> None:
        """For each task and probe, the layer that won on the sample is fitted on everything."""
        winners: dict[tuple[Comparison, Probe], tuple[int, Sampled]] = {}
        for at, ((comparison, probe, _), own) in enumerate(zip(subjects, found, strict=True)):
            best = winners.get((comparison, probe))
            if own.sampled and (best is None or own.sampled.dev > best[1].dev):
                winners[comparison, probe] = at, own.sampled
        if not winners:
            return

        def refit(at: int, on_sample: Sampled) -> _Found:
            comparison, probe, layer = subjects[at]
            fitted = self._fit(probe, comparison.problem, layer, found[at].fitted)
            refitted = on_sample.model_copy(update={"refitted": True})
            return replace(found[at], fitted=fitted, sampled=refitted)

        by_layer = sorted(winners.values(), key=lambda winner: subjects[winner[0]].layer.views)
        again = divided(
            f"{title}, the best layers on all the data",
            [subjects[at].layer for at, _ in by_layer],
            [partial(refit, *winner) for winner in by_layer],
        )
        for (at, _), own in zip(by_layer, again, strict=True):
            found[at] = own

    def _grow_best(self, features: Features, subjects: list[_Subject], found: list[_Found]) -> None:
        problem = self._first.problem
        scores = [
            problem.tally(problem.dev, each.fitted.answers.dev.values).score for each in found
        ]
        at = int(np.argmax(scores))
        layer, whole = subjects[at].layer, found[at].fitted

        def fit(part: Problem) -> Answered:
            return self._fit("linear", part, layer, whole).answers

        measure = partial(growth_of, problem, whole.answers, fit, self._plan.seed)
        title = f"{features.title}: fitting on fewer examples"
        (growth,) = divided(title, [layer], [measure])
        found[at] = replace(found[at], growth=growth)

    def _priced(self, problem: Problem, entries: list[_Entry]) -> list[Candidate]:
        """Weights change no cost, so new heads stand in for the fitted ones."""
        models = [
            Model(self._supply.encoder(each.subject.layer.depth).cpu(), each.found.fitted.design)
            for each in entries
        ]
        decisions = [each.found.fitted.decision for each in entries]
        times = latencies(problem, list(map(Built, models, decisions)))
        candidates, inputs = [], problem.corpus.inputs
        for entry, model, latency in zip(entries, models, times, strict=True):
            layer, found, fitted = entry.subject.layer, entry.found, entry.found.fitted
            passes = float(np.mean([parts_in(item, layer.layout) for item in inputs]))
            count = operations(model, problem, passes, entry.positions)
            candidates.append(
                Candidate(
                    name=self._name,
                    method=entry.subject.probe,
                    layer=layer.number,
                    pooling=layer.pooling,
                    layout=layer.layout,
                    penalty=fitted.penalty,
                    balanced=fitted.balanced,
                    training=fitted.training,
                    sampled=found.sampled,
                    control=found.control,
                    code=found.code,
                    growth=found.growth,
                    fit=fitted.answers,
                    cost=Cost.of(model, count, latency),
                    build=entry.build,
                )
            )
        return candidates


def _views(taps: Sequence[Tap], top: int) -> list[View]:
    """A mix reads every layer."""
    views = (
        (pooling, layer)
        for _, pooling, number in taps
        for layer in (range(top + 1) if number == "mix" else [number])
    )
    return list(dict.fromkeys(views))
