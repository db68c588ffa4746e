"""Every wanted layer of one encoder, judged by plain cosine. Nothing is fitted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, TypeVar, cast

import numpy as np
import torch

from regraft.core import progress, world
from regraft.core.cache import Cache
from regraft.core.errors import InputError
from regraft.core.results import EncoderRecord
from regraft.core.sharing import in_runs
from regraft.core.timing import Stopwatch
from regraft.core.types import COSINE, OWN_HEAD, Array
from regraft.encoders.anatomy import run_sample
from regraft.encoders.loading import Loading
from regraft.encoders.sources import Source
from regraft.models.matcher import Matcher, Matching, Role, cut_warning
from regraft.models.sentence_head import SentenceHead
from regraft.probing.candidates import Built, Candidate, Cost, latencies
from regraft.probing.comparison import Comparison
from regraft.probing.costs import operations
from regraft.probing.features import Features, View
from regraft.probing.limits import Gate, cuts_on_cpu
from regraft.probing.matched import answered, held_out
from regraft.probing.plan import Plan
from regraft.probing.supply import Supply
from regraft.runtime.head import Decision
from regraft.runtime.search import BLOCK, nearest, paired_cosines
from regraft.text.batches import POOLINGS, Pooling

T = TypeVar("T")


class _Reading(NamedTuple):
    """A layer, and whether it goes through the weights of the head that the encoder came with."""

    layer: int
    own_head: bool = False


class Cosines:
    """One task on one encoder, under one pooling. With None, that is the encoder's own."""

    def __init__(
        self,
        comparison: Comparison,
        source: Source,
        pooling: Pooling | None,
        *,
        plan: Plan,
        gate: Gate,
        loading: Loading,
        cache: Cache,
        clock: Stopwatch,
    ) -> None:
        self._comparison, self._problem = comparison, comparison.problem
        self._cache, self._clock, self._name, self._pooling = cache, clock, source.name, pooling
        self._matching = Matching(source, loading, pooling, pairs=self._problem.task.paired)
        with clock("load"), progress.step(f"{source.name}: loading"):
            self.supply = Supply(source, self._matching.loading, cache, clock)
        with torch.no_grad():
            self._widths = [layer.shape[-1] for layer in run_sample(self.supply.encoder())]
        depth = self.supply.traits.depth
        layers = [each for each in plan.layers_of(source.name, depth) if isinstance(each, int)]
        if not layers:
            raise InputError("a cosine has no mix to learn. Give --layers some numbers.")
        if gate.limits:
            layers = self._servable(layers, gate)
        self._readings = list(map(_Reading, layers))
        own = self._matcher(_Reading(depth, own_head=True))
        if depth in layers and own.head.design != self._matcher(_Reading(depth)).head.design:
            self._readings.append(_Reading(depth, own_head=True))
        self._poolings, self._prompts = own.head.design.poolings, own.design.prompts
        self._window = own.window
        own.say_prompts()
        self._features: dict[Role, Features] = {}
        self._cut = 0

    def candidates(self) -> list[Candidate]:
        problem, documents = self._problem, self._problem.task.documents
        inputs = [problem.corpus.inputs[index] for index in held_out(problem)]
        texts = [text for item in inputs for text in item]
        queries = self._divided("query", texts, lambda _, blocks: np.concatenate(list(blocks)))
        if documents:
            with progress.step(f"{self._name}: searching", len(queries)) as done:
                outputs = self._divided(
                    "document",
                    documents.texts,
                    lambda reading, blocks: nearest(queries[reading], blocks),
                    done,
                )
        else:
            outputs = {reading: paired_cosines(vectors) for reading, vectors in queries.items()}
        if self._cut:
            whole = f"--window {self._window} reads them whole, in windows."
            self._comparison.warn(f"{cut_warning(self._name, self._cut, self._window)} {whole}")
        return self._priced(outputs)

    def record(self) -> EncoderRecord:
        encoded = sum(world.from_each(sum(each.encoded for each in self._features.values())))
        tokenizing = self._features.get("document", self._features["query"]).tokenizing
        record = self.supply.record(self._poolings, tokenizing, encoded)
        query, document = self._prompts
        document = document if self._problem.task.documents else ""
        changed = {"prefix": query, "document_prefix": document, "window": self._window}
        return record.model_copy(update=changed)

    def _servable(self, layers: list[int], gate: Gate) -> list[int]:
        cut, top = cuts_on_cpu(self.supply, self.supply.loading.dtype), self.supply.traits.depth

        def matcher_at(depth: int) -> Matcher:
            return self._matching.matcher(cut(depth), self._widths[depth], top=False)

        with self._clock("limits"):
            reach = gate.reach(self._name, top, self._problem, matcher_at)
        return list(map(int, gate.among([*layers], reach)))

    def _matcher(self, reading: _Reading) -> Matcher:
        encoder, width = self.supply.encoder(reading.layer), self._widths[reading.layer]
        return self._matching.matcher(encoder, width, top=reading.own_head)

    def _divided(
        self,
        role: Role,
        texts: Sequence[str],
        use: Callable[[_Reading, Iterator[Array]], T],
        done: progress.Advance = lambda amount, status="": None,
    ) -> dict[_Reading, T]:
        """What one process makes of each reading's vectors, which all have helped to encode."""
        readings = self._readings
        features = self._features_of(self._matcher(readings[0]), role, texts)
        tasks = [partial(use, each, self._blocks(each, role, texts)) for each in readings]
        if self._cached:
            found = features.by_group(
                [self._views(each)[-1] for each in readings],
                lambda places: in_runs([tasks[at] for at in places], done),
                self._clock,
            )
        else:
            found = in_runs(tasks, done)
        return dict(zip(readings, found, strict=True))

    @property
    def _cached(self) -> bool:
        """The cache holds the usual poolings only."""
        return set(self._poolings) <= set(POOLINGS)

    def _blocks(self, reading: _Reading, role: Role, texts: Sequence[str]) -> Iterator[Array]:
        matcher = self._matcher(reading)
        features = self._features_of(matcher, role, texts)
        if not self._cached:
            yield from matcher.blocks(texts, role)
            return
        with ExitStack() as stack:
            with self._clock("extract"):
                pooled = stack.enter_context(features.vectors(self._views(reading)))
            for start in range(0, len(texts), BLOCK):
                yield _finished(matcher.head, [each[start : start + BLOCK] for each in pooled])

    def _features_of(self, matcher: Matcher, role: Role, texts: Sequence[str]) -> Features:
        if role not in self._features:
            views = list(
                dict.fromkeys(view for each in self._readings for view in self._views(each))
            )
            tokenizer, inputs = matcher.tokenizers[role], [(text,) for text in texts]
            with self._clock("extract"):
                self._features[role] = Features(
                    self.supply.encoder(),
                    inputs,
                    "text",
                    self._cache,
                    views,
                    tokenizer=tokenizer,
                    exact=True,
                )
            self._cut += tokenizer.cut
        return self._features[role]

    def _views(self, reading: _Reading) -> list[View]:
        return [(cast(Pooling, pooling), reading.layer) for pooling in self._poolings]

    def _priced(self, outputs: dict[_Reading, list[Array]]) -> list[Candidate]:
        """A request is one pair, or the encoding of one query."""
        problem, features = self._problem, self._features["query"]
        answers = [answered(problem, each) for each in outputs.values()]
        models = [self._matcher(reading).cpu() for reading in outputs]
        with self._clock("latency"), progress.step(f"{self._name}: timing"):
            times = latencies(problem, list(map(Built, models, (each for _, each in answers))))
        sides = len(problem.task.text)
        positions = features.mean_positions(np.arange(sides * len(held_out(problem))))
        return [
            Candidate(
                name=self._name,
                method=COSINE,
                layer=reading.layer,
                pooling=OWN_HEAD if reading.own_head else self._pooling,
                balanced=False,
                fit=fit,
                cost=Cost.of(model, operations(model, problem, sides, positions), latency),
                build=partial(self._build, reading, decision),
            )
            for reading, (fit, decision), model, latency in zip(
                outputs, answers, models, times, strict=True
            )
        ]

    def _build(self, reading: _Reading, decision: Decision, refit: bool) -> Built:
        matcher = self._matcher(reading)
        if documents := self._problem.task.documents:
            matcher.index = partial(self._blocks, reading, "document", documents.texts)
        return Built(matcher, decision)

    def release(self) -> None:
        self._features = {}
        self.supply.release()


@torch.no_grad()
def _finished(head: SentenceHead, pooled: Sequence[Array]) -> Array:
    joined = torch.from_numpy(np.concatenate(pooled, axis=1))
    return head.finish(joined.to(next(head.parameters(), joined).device)).cpu().numpy()
