"""One encoder's weights and vectors, fetched when a probe needs them and let go afterwards."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar, cast

import numpy as np

from regraft.core import progress
from regraft.core.cache import Cache
from regraft.core.errors import InputError
from regraft.core.results import EncoderRecord, Tokenizing
from regraft.core.sharing import in_runs
from regraft.core.sites import runs_from
from regraft.core.timing import Stopwatch
from regraft.core.types import Array
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.rough import rough
from regraft.encoders.sources import Source, absolute
from regraft.probing.designs import AtSites, Matrix
from regraft.probing.features import Features, View
from regraft.probing.fitting import Problem
from regraft.probing.pools import Pool
from regraft.runtime.manifest import Design, HeadKind
from regraft.text.batches import Pooling
from regraft.text.layouts import Layout, has_two_sides

T = TypeVar("T")


class Supply:
    """It keeps only the vectors that were last asked for. A resumed run may never ask."""

    def __init__(self, source: Source, loading: Loading, cache: Cache, clock: Stopwatch) -> None:
        self.source, self.loading, self._cache, self.clock = source, loading, cache, clock
        encoder = load_encoder(source, loading)
        self.fingerprint, self.traits = encoder.fingerprint, encoder.traits
        self.views: Sequence[View] = ()
        """All that will be asked for, so that one pass can store them."""
        self._cuts = {self.traits.depth: encoder}
        self._rough: Encoder | None = None
        self._features: dict[tuple[Pool, Layout], Features] = {}
        self._held: dict[object, Any] = {}
        self._open = ExitStack()

    def encoder(self, depth: int | None = None) -> Encoder:
        top = self.traits.depth
        if not self._cuts:
            self._cuts[top] = load_encoder(self.source, self.loading)
            require_unchanged(self._cuts[top], self.source, self.fingerprint)
        if depth is not None and depth not in self._cuts:
            self._cuts[depth] = self._cuts[top].cut(depth)
        return self._cuts[top if depth is None else depth]

    def features(self, pool: Pool, layout: Layout, *, roughly: bool = False) -> Features:
        """The first call for a pool decides whether its vectors may be rough ones."""
        if (pool, layout) not in self._features:
            with self.clock("extract"):
                if roughly and self._rough is None:
                    self._rough = rough(self.encoder())
                encoder = self._rough if roughly and self._rough else self.encoder()
                features = Features(encoder, pool.inputs, layout, self._cache, self.views)
            self._features = {(pool, layout): features}
        return self._features[pool, layout]

    def matrix(self, pool: Pool, layout: Layout, view: View) -> Array:
        features = self.features(pool, layout)
        return self._hold((pool, layout, view), lambda: features.matrix(view))

    def vectors(self, pool: Pool, layout: Layout, views: Sequence[View]) -> list[Array]:
        features = self.features(pool, layout)
        if len(views) == 1 and not has_two_sides(pool.inputs[0], layout):
            return [self.matrix(pool, layout, *views)]
        return self._hold((pool, layout, tuple(views)), lambda: features.vectors(views))

    def record(
        self, poolings: Sequence[str], tokenizing: Tokenizing, encoded: int
    ) -> EncoderRecord:
        source, encoder = self.source, self.encoder()
        return EncoderRecord(
            name=source.name,
            path=absolute(source.name),
            base=source.base,
            altered=source.altered,
            licence=source.licence,
            revision=encoder.revision,
            pooling=list(poolings),
            precision=encoder.precision,
            prefix=encoder.tokenizer.settings.prefix,
            window=encoder.tokenizer.settings.window,
            depth=encoder.traits.depth,
            context=encoder.traits.context,
            tokenizing=tokenizing,
            encoded=encoded,
        )

    def forget_vectors(self) -> None:
        self._open.close()
        self._features, self._held = {}, {}

    def release(self) -> None:
        """So that encoders need not be in memory together."""
        self.forget_vectors()
        self._cuts, self._rough = {}, None

    def _hold(self, key: object, opening: Callable[[], AbstractContextManager[T]]) -> T:
        if key not in self._held:
            self._held.clear()
            self._open.close()
            with self.clock("extract"):
                self._held[key] = self._open.enter_context(opening())
        return cast(T, self._held[key])


@dataclass(frozen=True, kw_only=True, eq=False)
class Layer:
    """What a probe reads: one layer's vectors for the examples of one task, or every layer's."""

    supply: Supply
    pool: Pool
    places: Array
    """Where each example is in the pool."""
    layout: Layout
    pooling: Pooling
    number: int | Literal["mix"]
    half: int | None = None
    """Of an encoder with two directions, 0 reads the forward one alone and 1 the backward."""

    @property
    def depth(self) -> int:
        return self.supply.traits.depth if self.number == "mix" else self.number

    @property
    def views(self) -> list[View]:
        lowest = 0 if self.number == "mix" else self.depth
        return [(self.pooling, layer) for layer in range(lowest, self.depth + 1)]

    @cached_property
    def identity(self) -> str:
        """A name for everything but the task that decides these vectors."""
        vectors = self.supply.features(self.pool, self.layout).identity(self.views[-1])
        return f"{self.layout}-{self.number}-{self.half}-{vectors}"

    @cached_property
    def starts(self) -> Array:
        """Each example's first row among the pool's vectors."""
        return np.asarray(self.supply.features(self.pool, self.layout).starts[self.places])

    @property
    def two_sided(self) -> bool:
        return has_two_sides(self.pool.inputs[0], self.layout)

    def vectors(self) -> list[Array]:
        """For each of `views`, a row for every word or text of the pool."""
        return self.supply.vectors(self.pool, self.layout, self.views)

    def matrix(self, problem: Problem) -> Matrix:
        """A row for each of the problem's targets, or each option or word to point at."""
        matrix = self.supply.matrix(self.pool, self.layout, *self.views)
        if self.half is not None:
            matrix = np.hsplit(matrix, 2)[self.half]
        if self.layout != "words":
            firsts = self.starts // (1 + self.two_sided)
            return AtSites(matrix, runs_from(firsts, problem.gold.sizes)[:, None])
        offsets = np.repeat(self.starts, problem.gold.lengths)
        return AtSites(matrix, problem.corpus.sites + offsets[:, None])

    def design(self, problem: Problem, head: HeadKind, *, trained: bool) -> Design:
        return Design(
            pooling=self.pooling,
            layout=self.layout,
            links=problem.task.kind == "wordpair",
            marks=problem.task.marks,
            mix=self.number == "mix",
            head=head,
            probe=trained,
            width=self.supply.traits.width,
            outputs=problem.gold.outputs,
        )


def divided(title: str, layers: Sequence[Layer], tasks: Sequence[Callable[[], T]]) -> list[T]:
    """The result of each task, which reads that layer. One process does it, and all get it."""
    if not layers:
        return []
    supply = layers[0].supply
    with progress.step(title, len(tasks)) as done:
        return supply.features(layers[0].pool, layers[0].layout).by_group(
            [each.views[-1] for each in layers],
            lambda places: in_runs([tasks[at] for at in places], done),
            supply.clock,
        )


def require_unchanged(encoder: Encoder, source: Source, fingerprint: str) -> None:
    if encoder.fingerprint != fingerprint:
        raise InputError(
            "its files changed during the run, so what was fitted no longer suits it. Run again "
            "on a copy that nothing writes to.",
            file=source.folder,
        )
