"""`regraft embed`: sentence or word vectors from any layer of an encoder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Unpack

import numpy as np

from regraft.core import progress, world
from regraft.core.errors import InputError, about, require_choice
from regraft.core.extras import require_extra
from regraft.core.types import Array, Input, Kind, StrPath
from regraft.data.arrays import growing_matrix
from regraft.data.sources import Data
from regraft.jobs.arguments import parse_layers, several
from regraft.jobs.checks import check_shared
from regraft.jobs.embedding_request import Request
from regraft.jobs.processes import run_across
from regraft.jobs.text_columns import with_text_columns
from regraft.tasks.reading import Reading, ReadingOptions, Schema
from regraft.tasks.unlabelled import Item, read_bursts
from regraft.text.batches import POOLINGS
from regraft.text.words import split_words

# A chunk is sorted by length, so a larger one is padded less. These bound its memory.
CHUNK_VECTORS = 32_768
CHUNK_CHARACTERS = 500_000


@dataclass(frozen=True, kw_only=True)
class Embedding:
    vectors: Array = field(repr=False)
    """float32, with a row for each text or word, in order. With `out`, the file, mapped."""
    offsets: Array | None = field(repr=False)
    """For each word: the number of its text from 0, and its start and end in characters."""
    files: list[Path]
    texts: int
    layers: list[int]
    pooling: list[str]
    prompt: str
    """What was put before each text."""
    cut: int
    """How many texts lost their ends, as they would in sentence-transformers."""
    int8_cosine: float | None
    """The lowest cosine with an exact vector, among those of the first few texts."""
    warnings: list[str]


def embed(
    encoder: StrPath,
    data: Data = "-",
    *,
    out: StrPath | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    words: bool = False,
    pooling: str | None = None,
    prompt: str | None = None,
    prefix: str | None = None,
    window: int | None = None,
    int8: bool = False,
    device: str | None = None,
    processes: int | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Embedding:
    """A vector for each text of `data`, or with `words` for each word.

    `data` is a file, a table or a list of texts. With `out`, memory does not grow with it.
    """
    request = Request((), words, pooling, prompt, prefix, window, int8, device, allow_pickle)
    call = partial(_embed, os.fspath(encoder), data, request, several(layers), out, reading, quiet)
    embedding = run_across(processes, call)
    if out is None:
        return embedding
    # Mapped only here, as a new process would have to send them whole.
    vectors, *offsets = (np.load(file, mmap_mode="r") for file in embedding.files)
    return replace(embedding, vectors=vectors, offsets=next(iter(offsets), None))


def _check(request: Request) -> None:
    check_shared(request._asdict())
    if request.pooling is not None:
        require_choice("--pooling", request.pooling, POOLINGS)
    if request.prompt is not None and request.prefix is not None:
        raise InputError("--prompt names one of the model's prefixes. Give it or --prefix.")
    if request.int8:
        if request.device not in (None, "auto", "cpu"):
            raise InputError(f"--int8 runs on the CPU. Leave it out, or --device {request.device}.")
        for package in ("onnx", "onnxruntime"):
            require_extra(package, "onnx", "--int8")


def _embed(
    name: str,
    data: Data,
    request: Request,
    layers: list[str | int],
    out: StrPath | None,
    reading: ReadingOptions,
    quiet: bool,
) -> Embedding:
    """What goes to `out` is left out of the result."""
    _check(request)
    request = request._replace(layers=parse_layers(layers))
    words, path = request.words, _target(out)
    with progress.showing(not quiet):
        items = _items(data, Reading.of(**reading), words=words)
        from regraft.jobs.embedding_run import Session  # Mistakes show before torch loads.

        with about(name):
            session = Session(name, request)
        with ExitStack() as stack, progress.step(f"{name}: embedding") as done:
            offsets = _Rows(stack, path and _offsets_path(path), 3, np.int64) if words else None
            vectors = _Rows(stack, path, session.width, np.float32)
            for inputs, places in _chunks(items, session.views, words=words):
                vectors.add(session.encode(inputs))
                if offsets:
                    offsets.add(places)
                done(len(inputs), f"{session.texts:,} texts")
        if path and not words and world.is_first():
            _offsets_path(path).unlink(missing_ok=True)  # They were of the vectors just replaced.
        world.meet()
        for warning in (warnings := session.warnings()):
            progress.warn(warning)
    return Embedding(
        vectors=vectors.whole(),
        offsets=offsets.whole() if offsets else None,
        files=[each.path for each in (vectors, offsets) if each and each.path],
        texts=session.texts,
        layers=list(session.vectoriser.blend.shares),
        pooling=list(session.vectoriser.head.design.poolings),
        prompt=session.vectoriser.tokenizer.settings.prefix,
        cut=session.cut,
        int8_cosine=session.int8_cosine,
        warnings=warnings,
    )


class _Rows:
    """A matrix that grows in a file, or without a `path` in memory. The first process writes."""

    def __init__(self, stack: ExitStack, path: Path | None, width: int, dtype: type) -> None:
        self.path = path
        self._blocks: list[Array] = [np.zeros((0, width), dtype)]
        self.add: Callable[[Array], None] = self._blocks.append
        if path and world.is_first():
            self.add = stack.enter_context(growing_matrix(path, width, dtype))
        elif path:
            self.add = lambda block: None

    def whole(self) -> Array:
        return np.concatenate(self._blocks)


def _target(out: StrPath | None) -> Path | None:
    if out is None:
        return None
    path = Path(out).expanduser()
    if path.suffix != ".npy" or path.is_dir():
        raise InputError("is not the name of a NumPy file. Give --out one like X.npy.", file=path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", file=path) from error
    return path


def _offsets_path(vectors: Path) -> Path:
    return vectors.with_suffix(".offsets.npy")


def _items(data: Data, reading: Reading, *, words: bool) -> Iterator[Item]:
    if len(reading.text) > 1:
        raise InputError("embed reads one column. Give --text once, and run it for each.")
    if words and isinstance(data, list | tuple) and all(isinstance(x, list | tuple) for x in data):
        data = [{"words": each} for each in data]
    kind: Kind = "tags" if words else "class"
    schema = Schema(kind=kind, metric="accuracy", text=("text",), label=(), labels=())
    schema = with_text_columns(schema, data, reading, 1)
    items = chain.from_iterable(read_bursts(data, trained=schema, reading=reading))
    first = next(items, None)
    return items if first is None else chain([first], items)


def _chunks(
    items: Iterable[Item], views: int, *, words: bool
) -> Iterator[tuple[list[Input], Array]]:
    """Inputs, and the offsets of their words. Each row takes `views` vectors to make."""
    inputs: list[Input] = []
    places: list[tuple[int, int, int]] = []
    characters, most = 0, CHUNK_CHARACTERS * world.size()
    for number, item in enumerate(items):
        if words:
            item, edges = _words_of(item)
            places += [(number, start, end) for start, end in edges]
        inputs.append((item,) if isinstance(item, str) else item)
        characters += sum(map(len, inputs[-1]))
        if max(len(inputs), len(places)) * views >= CHUNK_VECTORS or characters >= most:
            yield inputs, np.array(places, np.int64).reshape(-1, 3)
            inputs, places, characters = [], [], 0
    if inputs:
        yield inputs, np.array(places, np.int64).reshape(-1, 3)


def _words_of(item: Item) -> tuple[Input, Sequence[tuple[int, int]]]:
    """Words that came already split are counted as if single spaces joined them."""
    if isinstance(item, str):
        edges = split_words(item, "plain")
        return tuple(item[start:end] for start, end in edges), edges
    starts = accumulate((len(word) + 1 for word in item), initial=0)
    return item, [(start, following - 1) for start, following in pairwise(starts)]
