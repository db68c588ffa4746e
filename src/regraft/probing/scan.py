"""Probe every wanted layer of one encoder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch

from regraft.core import progress
from regraft.core.cache import Cache
from regraft.core.errors import InputError
from regraft.core.results import EncoderRecord
from regraft.core.timing import Stopwatch
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import Source
from regraft.models.model import Model
from regraft.probing.candidates import Built, Candidate, Cost, latencies, refitted_head
from regraft.probing.features import Features, View
from regraft.probing.fitting import Fit, Problem, fit_candidate
from regraft.probing.learners import MakeLearner, linear
from regraft.probing.plan import LAST_LAYER, PAST_ANY_LAYER, Plan
from regraft.text.batches import Pooling
from regraft.text.tokenizer import Layout


class Scanner:
    """Finished fits wait in the cache until `forget_fits`, so that a stopped run resumes."""

    def __init__(
        self, problem: Problem, plan: Plan, loading: Loading, cache: Cache, clock: Stopwatch
    ) -> None:
        self._problem, self._plan, self._loading = problem, plan, loading
        self._cache, self._clock = cache, clock
        self._fits = f"fits-{problem.fingerprint}"

    def scan(self, source: Source) -> tuple[EncoderRecord, list[Candidate]]:
        name = source.name
        with self._clock("load"), progress.step(f"{name}: loading"):
            encoder = load_encoder(source, self._loading)
            build = partial(self._build, source, encoder.fingerprint)
            poolings = self._poolings(encoder)
            views = [(pooling, layer) for pooling in poolings for layer in self._layers(encoder)]
        inputs = self._problem.corpus.inputs
        with self._clock("extract"):
            features = [Features(encoder, inputs, each, self._cache) for each in self._plan.layouts]
        fits = [self._fit_all(each, views) for each in features]
        encoder.cpu()
        with self._clock("latency"), progress.step(f"{name}: timing"):
            candidates = [
                candidate
                for each, fitted in zip(features, fits, strict=True)
                for candidate in self._candidates(
                    each, {view: fitted[view] for view in views}, build
                )
            ]
        record = EncoderRecord(
            name=name,
            base=source.base,
            licence=source.licence,
            revision=encoder.revision,
            pooling=list(poolings),
            precision=encoder.precision,
            prefix=encoder.tokenizer.settings.prefix,
            window=encoder.tokenizer.settings.window,
            depth=encoder.traits.depth,
            context=encoder.traits.context,
            tokenizing=features[0].tokenizing,
            encoded=sum(each.encoded for each in features),
        )
        return record, candidates

    def forget_fits(self) -> None:
        self._cache.delete(self._cache.names(self._fits))

    def _poolings(self, encoder: Encoder) -> Sequence[Pooling]:
        if self._plan.poolings:
            return self._plan.poolings
        # A causal model has seen the whole word only at its last piece.
        causal_words = self._problem.task.word_level and encoder.traits.context == "causal"
        return ["last" if causal_words else "mean"]

    def _layers(self, encoder: Encoder) -> list[int]:
        if (
            self._problem.task.kind == "tree"
        ):  # The solver fits no parser; `tune` trains that probe.
            return []
        depth = encoder.traits.depth
        wanted = {depth if layer == LAST_LAYER else layer for layer in self._plan.layers}
        layers = [layer for layer in range(depth + 1) if layer in wanted or not wanted]
        if not layers:
            raise InputError(f"its layers are 0 to {depth}, and --layers names none of them.")
        if PAST_ANY_LAYER not in wanted and max(wanted, default=0) > depth:
            progress.warn(
                f"{encoder.name}: its layers are 0 to {depth}, so it skips the higher ones."
            )
        return layers

    def _fit_all(self, features: Features, views: list[View]) -> dict[View, Fit]:
        entry = {
            view: f"{self._fits}/{features.layout}-{features.identity(view)}" for view in views
        }
        stored = {view: self._cache.read(entry[view]) for view in views}
        fits = {view: Fit.of(arrays) for view, arrays in stored.items() if arrays}
        for group in features.groups([view for view in views if view not in fits]):
            with self._clock("extract"):
                features.extract(group)
            with (
                self._clock("fit"),
                progress.step(f"{features.title}: probing", len(group)) as done,
            ):
                for view in group:
                    with features.matrix(view) as matrix:
                        fits[view] = fit_candidate(self._problem, matrix, _learner(features.layout))
                    with suppress(OSError):  # Only a resumed run would miss it.
                        self._cache.write(entry[view], fits[view].arrays(), lasting=True)
                    done(1)
        return fits

    def _candidates(
        self, features: Features, fits: dict[View, Fit], build: Callable[..., Built]
    ) -> Iterator[Candidate]:
        encoder, layout, problem = features.encoder, features.layout, self._problem
        models = [
            Model.linear(encoder.cut(layer), pooling, layout, fit.head)
            for (pooling, layer), fit in fits.items()
        ]
        decisions = [fit.decision(problem) for fit in fits.values()]
        times = latencies(problem, list(map(Built, models, decisions)))
        passes = 2 if layout == "apart" else 1
        rows = len(problem.gold.values) / len(problem.corpus.inputs)
        for (view, fit), model, latency in zip(fits.items(), models, times, strict=True):
            encoding = passes * model.encoder.operations(features.mean_positions)
            yield Candidate(
                name=encoder.name,
                method="linear",
                layer=view[1],
                pooling=view[0],
                layout=layout,
                penalty=fit.settings.penalty,
                balanced=fit.settings.balanced,
                fit=fit,
                cost=Cost.of(model, encoding + rows * fit.head.weight.size, latency),
                build=partial(build, layout, view, fit),
            )

    def _build(
        self, source: Source, fingerprint: str, layout: Layout, view: View, fit: Fit, refit: bool
    ) -> Built:
        """Loads the encoder again, so that only one is ever in memory."""
        loading = self._loading if refit else replace(self._loading, device=torch.device("cpu"))
        encoder, head = load_encoder(source, loading), fit.head
        require_unchanged(encoder, source, fingerprint)
        if refit:
            features = Features(encoder, self._problem.corpus.inputs, layout, self._cache)
            with features.matrix(view) as matrix:
                head = refitted_head(self._problem, matrix, _learner(layout), fit.settings)
        model = Model.linear(encoder.cpu().cut(view[1]), view[0], layout, head)
        return Built(model, fit.decision(self._problem, refit=refit))


def require_unchanged(encoder: Encoder, source: Source, fingerprint: str) -> None:
    if encoder.fingerprint != fingerprint:
        raise InputError(
            "its files changed during the run, so what was fitted no longer suits it. Run again "
            "on a copy that nothing writes to.",
            file=source.folder,
        )


def _learner(layout: Layout) -> MakeLearner:
    return partial(linear, ends_in_cosine=layout == "apart")
