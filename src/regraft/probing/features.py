"""An encoder's vectors for a list of inputs, layer by layer, each computed once.

The processes of a job `extract` together, after which each one's cache holds every vector. What
one of them reads, and makes because it is missing, is its own affair.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import torch

from regraft.core import progress, world
from regraft.core.cache import Cache
from regraft.core.errors import InputError
from regraft.core.files import size_text
from regraft.core.results import Tokenizing
from regraft.core.sharing import for_all, require_same
from regraft.core.sites import rows_of
from regraft.core.timing import Stopwatch
from regraft.core.types import Array, Input
from regraft.encoders.base import Encoder
from regraft.encoders.devices import batch_tokens
from regraft.models.pooling import pair_features, pooled_layers
from regraft.probing.depots import Depots
from regraft.probing.shelf import (
    LostFeaturesError,
    Shelf,
    compact,
    content_keys,
    new_matrix,
)
from regraft.text.batches import Pooling
from regraft.text.layouts import (
    InputShape,
    Layout,
    encoder_inputs,
    has_two_sides,
    parts_in,
    places_in,
)
from regraft.text.tokenizer import Tokenizer

RECIPE = 1  # Raise it when tokenising or pooling changes, so that stored vectors are not reused.
SHARD_BATCHES = 16  # A stopped run loses at most this many batches.
SHARD_BYTES = 256_000_000
UNWRITTEN_BYTES = 1_000_000_000
RESIDENT_BYTES = 500_000_000  # A larger matrix lives in a mapped file.
_BLOCK = 2048

View = tuple[Pooling, int]
"""A pooling of a layer."""
T = TypeVar("T")


@dataclass
class _Lengths:
    positions: Array
    tokenizing: Tokenizing


def measure_lengths(tokenizer: Tokenizer, inputs: Sequence[Input], shape: InputShape) -> _Lengths:
    positions: list[int] = []
    pieces = unknown = stand_ins = long = 0
    for start in range(0, len(inputs), _BLOCK):
        for item in tokenizer(inputs[start : start + _BLOCK], shape):
            positions.append(sum(len(window.ids) for window in item.windows))
            pieces += len(item.pieces)
            unknown += item.pieces.count(tokenizer.settings.unknown_id)  # type: ignore[arg-type]
            stand_ins += item.stand_ins
            long += len(item.windows) > 1
    words = sum(len(text.split()) or 1 for item in inputs for text in item)
    characters = sum(len(text) for item in inputs for text in item)
    tokenizing = Tokenizing(
        pieces_per_word=round(pieces / words, 3),
        characters_per_piece=round(characters / pieces, 3),
        unknown_rate=round(unknown / pieces, 5),
        stand_ins=stand_ins,
        long_inputs=long,
    )
    return _Lengths(np.array(positions), tokenizing)


class Features:
    def __init__(
        self,
        encoder: Encoder,
        inputs: Sequence[Input],
        layout: Layout,
        cache: Cache,
        views: Sequence[View] = (),
        *,
        tokenizer: Tokenizer | None = None,
        exact: bool = False,
    ) -> None:
        """Asking for one of `views` stores as many of the others as there is room for.

        `tokenizer` replaces the encoder's own. `exact` vectors are never stored in half precision.
        """
        self._views, self._tokenizer = views, tokenizer or encoder.tokenizer
        self._stored = torch.Tensor.numpy if exact else compact
        self._variant = f" {self._tokenizer.fingerprint} {exact}" if tokenizer or exact else ""
        self.encoder, self.layout, self._cache = encoder, layout, cache
        parts, self._shape = encoder_inputs(inputs, layout)
        self._keys, first, self._order = np.unique(
            content_keys(parts), return_index=True, return_inverse=True
        )
        self._inputs = [parts[index] for index in first]
        self._rows = np.array([places_in(item, self._shape) for item in self._inputs])
        self._parts = np.array([parts_in(item, layout) for item in inputs])
        self._two_sided = has_two_sides(inputs[0], layout)
        lengths = measure_lengths(self._tokenizer, self._inputs, self._shape)
        self._positions, self.tokenizing = lengths.positions, lengths.tokenizing
        self._shelves: dict[View, Shelf] = {}
        self.encoded = 0
        """How many inputs have passed through the encoder, in this process."""

    @property
    def title(self) -> str:
        paired = self.layout in ("joined", "apart")
        return f"{self.encoder.name} ({self.layout})" if paired else self.encoder.name

    def mean_positions(self, examples: Array) -> float:
        return float(self._positions[self._order[rows_of(self._parts, examples)]].mean())

    @cached_property
    def starts(self) -> Array:
        """Each example's first row among `vectors`."""
        rows = self._rows[self._order]
        return np.asarray((np.cumsum(rows) - rows)[np.cumsum(self._parts) - self._parts])

    def identity(self, view: View) -> str:
        """A name for everything but the inputs that decides a view's vectors."""
        settings = f"{RECIPE} {self.encoder.fingerprint} {self._shape} {view}{self._variant}"
        return hashlib.sha256(settings.encode()).hexdigest()[:32]

    def groups(self, views: Sequence[View]) -> list[list[View]]:
        """The views in as few groups as fit the cache's limit and the disk, one group at a time."""
        if world.size() > 1:
            self._cache.release()  # Or each would count the others' last group as taken.
        sharers = len(Depots(self._cache).sharers)
        under_limit, on_disk = self._cache.capacity()
        gathered = int(self._rows[self._order].sum()) * self.encoder.traits.width * 4
        gathered *= 3 if self._two_sided else 1
        on_disk -= sharers * gathered if gathered > RESIDENT_BYTES else 0
        under_limit, on_disk = map(min, zip(*world.from_each((under_limit, on_disk)), strict=True))
        room = max(0, min(under_limit, on_disk))
        sizes = world.on_first(partial(self._sizes, views, room))
        largest = max(sizes.values(), default=0)
        if largest > max(on_disk, UNWRITTEN_BYTES):
            raise InputError(
                f"one layer of its features takes {size_text(largest + gathered)} of disk, which "
                f"{self._cache.folder} does not have. Free some, or move it with REGRAFT_CACHE."
            )
        groups: list[list[View]] = []
        # Groups are filled from the top: the deeper a pass, the more it costs to repeat.
        for view in sorted(views, key=lambda view: -view[1]):
            if not groups or sum(sizes[each] for each in [*groups[0], view]) > room:
                groups.insert(0, [])
            groups[0].insert(0, view)
        if sum(sizes.values()) > room:
            bound = "the cache's limit" if under_limit < on_disk else "the free disk"
            progress.warn(
                f"{self.encoder.name}: its features take {size_text(sum(sizes.values()))} and "
                f"{bound} allows {size_text(room)}, so it works through {len(groups)} groups of "
                "layers, with one pass each. REGRAFT_CACHE_LIMIT sets the limit, and "
                "REGRAFT_CACHE the folder."
            )
        return groups

    def _sizes(self, views: Sequence[View], room: int) -> dict[View, int]:
        """Bytes in the cache. Where room is short, a sample shows which need full precision."""
        values, keys = int(self._rows.sum()) * self.encoder.traits.width, 40 * len(self._keys)
        if len(views) * (4 * values + keys) <= room:
            return dict.fromkeys(views, 4 * values + keys)
        sample = self._tokenizer(self._inputs[:32], self._shape)
        pooled = pooled_layers(self.encoder, sample, views)
        return {view: self._stored(pooled[view]).itemsize * values + keys for view in views}

    def extract(self, views: Sequence[View]) -> None:
        """Hold these views in the cache, letting go of all others."""
        self._cache.release()
        require_same((len(self._keys), list(map(self.identity, views))))
        self._shelves = {
            view: Shelf(self._cache, self.identity(view), self._keys) for view in views
        }
        self._fill()

    def by_group(
        self, views: Sequence[View], work: Callable[[list[int]], Sequence[T]], clock: Stopwatch
    ) -> list[T]:
        """A result for each of `views`. `work` is given the places of those that are at hand.

        One process is given all at once, and encodes only when it finds that it must.
        """
        if world.size() == 1 or not views:
            return list(work(list(range(len(views)))))
        found: dict[int, T] = {}
        for group in self._groups:
            if places := [at for at, view in enumerate(views) if view in group]:
                with clock("extract"):
                    self.extract(group)
                found.update(zip(places, work(places), strict=True))
        return [found[at] for at in range(len(views))]

    @contextmanager
    def matrix(self, view: View) -> Iterator[Array]:
        """What a head sees: one row per example, option or word."""
        with self.vectors([view]) as (vectors,), ExitStack() as stack:
            if not self._two_sided:
                yield vectors
                return
            shape = (len(vectors) // 2, 4 * vectors.shape[1] + 1)
            pairs = stack.enter_context(
                new_matrix(self._cache, shape, np.dtype(np.float32), RESIDENT_BYTES)
            )
            for start in range(0, len(pairs), _BLOCK):
                sides = torch.from_numpy(vectors[2 * start : 2 * (start + _BLOCK)])
                pairs[start : start + _BLOCK] = pair_features(sides[0::2], sides[1::2]).numpy()
            yield pairs

    @contextmanager
    def vectors(self, views: Sequence[View]) -> Iterator[list[Array]]:
        """For each view, a row per word, mark or text, or per side of a pair encoded apart."""
        with ExitStack() as stack:
            with world.alone():
                found = [self._gather(view, RESIDENT_BYTES // len(views), stack) for view in views]
            yield found

    @cached_property
    def _groups(self) -> list[list[View]]:
        return self.groups(self._views)

    def _gather(self, view: View, resident: int, stack: ExitStack) -> Array:
        if view not in self._shelves:
            self.extract(next((group for group in self._groups if view in group), [view]))
        shelf, rows = self._shelves[view], self._rows[self._order]
        try:
            return stack.enter_context(shelf.gathered(self._order, rows, resident))
        except LostFeaturesError:
            self._fill()
            return stack.enter_context(shelf.gathered(self._order, rows, resident))

    def _fill(self) -> None:
        """In each round every process encodes one shard, of what any of their caches lacks."""
        missing = {view: _in_any(shelf.missing) for view, shelf in self._shelves.items()}
        todo = np.flatnonzero(np.logical_or.reduce(list(missing.values())))
        if not len(todo):
            return
        todo = todo[np.argsort(-self._positions[todo], kind="stable")]
        encoder = self.encoder.cut(max(view[1] for view in missing if missing[view].any()))
        depots, size = Depots(self._cache), world.size()
        # Between caches, a round's shards of one view are in memory together.
        shards = self._shards(todo, max(len(missing), size * depots.several))
        with progress.step(f"{self.title}: encoding", self._positions[todo].sum()) as done:
            for start in range(0, len(shards), size):
                turn, made = shards[start : start + size], dict[View, Array]()
                for which in turn[world.rank() :][:1]:
                    views = [view for view in missing if missing[view][which].any()]
                    made = self._encode(encoder, which, views, for_all(done))
                    self._store(which, made)
                if depots.several:
                    self._exchange(turn, made, depots)
        world.meet()
        if depots.sharers[1:]:
            for shelf in self._shelves.values():
                shelf.look()

    def _shards(self, todo: Array, views: int) -> list[Array]:
        positions = self._positions[todo] / (SHARD_BATCHES * batch_tokens(self.encoder.device))
        memory = self._rows[todo] * (views * self.encoder.traits.width * 4 / SHARD_BYTES)
        numbers = np.cumsum(np.maximum(positions, memory)).astype(int)
        return world.agreed(np.split(todo, np.flatnonzero(np.diff(numbers)) + 1))

    def _encode(
        self, encoder: Encoder, which: Array, views: list[View], advance: progress.Advance
    ) -> dict[View, Array]:
        tokenized = self._tokenizer([self._inputs[index] for index in which], self._shape)
        pooled = pooled_layers(encoder, tokenized, views, advance)
        self.encoded += len(which)
        if not all(vectors.sum().isfinite() for vectors in pooled.values()):
            advice = " Use --precision bfloat16 or float32." * (encoder.precision == "float16")
            raise InputError(f"it gives NaN or infinite vectors in {encoder.precision}.{advice}")
        return {view: self._stored(pooled.pop(view)) for view in views}

    def _exchange(self, turn: list[Array], made: dict[View, Array], depots: Depots) -> None:
        for view in self._shelves:
            for maker, vectors in enumerate(world.from_each(made.get(view))):
                if vectors is not None and depots.stocks(maker):
                    self._store(turn[maker], {view: vectors})

    def _store(self, which: Array, shards: dict[View, Array]) -> None:
        new = [view for view in shards if self._shelves[view].missing[which].any()]
        self._cache.make_room(sum(shards[view].nbytes for view in new))
        for view in new:
            self._shelves[view].put(which, self._rows[which], shards[view])
        if sum(shelf.unwritten_bytes for shelf in self._shelves.values()) > UNWRITTEN_BYTES:
            raise InputError(
                f"the disk under {self._cache.folder} is full. Free some, or move the cache with "
                "REGRAFT_CACHE, and run again: what was stored is kept."
            )


def _in_any(flags: Array) -> Array:
    joined = np.bitwise_or.reduce(world.from_each(np.packbits(flags)))
    return np.unpackbits(joined, count=len(flags)).astype(bool)
