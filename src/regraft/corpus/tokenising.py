"""A corpus tokenised once, to one mapped file."""

import json
import mmap
import shutil
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from regraft.core import progress, world
from regraft.core.errors import InputError
from regraft.core.files import atomic_folder
from regraft.core.wording import counted
from regraft.corpus.cutting import Pieces, tokenised_batches
from regraft.corpus.passages import Origin
from regraft.corpus.running import RunningText
from regraft.corpus.streams import Stream, Texts
from regraft.data.splits import ROLES, Role
from regraft.text.lexicon import Lexicon

FORMAT = 1
_INDEX, _PIECES = "index.json", "pieces.bin"
_TYPES = {"sentences": "q", "documents": "q", "ids": "i"}


@dataclass(frozen=True, kw_only=True)
class Tokenised:
    train: Texts
    dev: Texts
    test: Texts | None
    unknown_rate: float
    """The share of training pieces that are unknown as targets."""


@contextmanager
def tokenise(text: RunningText, lexicon: Lexicon, folder: Path) -> Iterator[Tokenised]:
    """`folder` is for this alone, and is reused if it was made of the same text and lexicon.

    The arrays are read-only, and are empty once the block ends.
    """
    key = f"{FORMAT} {text.identity} {lexicon.fingerprint}"
    with world.first_then_rest():
        index = _stored(folder, key)
        if index is None or not lexicon.adopt(index["rare"]):
            if (folder / _INDEX).is_file():
                shutil.rmtree(folder)
            try:
                with atomic_folder(folder) as partial:
                    index = _write(text, lexicon, partial) | {"key": key}
                    (partial / _INDEX).write_text(json.dumps(index), encoding="utf-8")
            except OSError as error:
                raise InputError(f"cannot be written ({error.strerror}).", file=folder) from error
    if index["lost"]:
        progress.warn(
            f"{text.name}: {counted(index['lost'], 'line')} left out, as the tokenizer makes "
            "nothing of one side of the translation."
        )
    with (folder / _PIECES).open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    train, dev, test = splits = [_texts(index, role, mapped) for role in ROLES]
    rate = index["unknown"] / train.pieces
    try:
        yield Tokenised(
            train=train, dev=dev, test=test if test.streams else None, unknown_rate=rate
        )
    finally:
        for stream in (stream for split in splits for stream in split.streams):
            for name, code in _TYPES.items():
                object.__setattr__(stream, name, np.empty(0, code))
        with suppress(BufferError):  # A slice that someone keeps holds the map until it goes.
            mapped.close()


def _stored(folder: Path, key: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError):
        index: dict[str, Any] = json.loads((folder / _INDEX).read_bytes())
        if index["key"] == key and index["bytes"] == (folder / _PIECES).stat().st_size:
            return index
    return None


def _texts(index: dict[str, Any], role: Role, mapped: mmap.mmap) -> Texts:
    streams: list[Stream] = []
    parallel = []
    for entry in index["streams"]:
        if entry["role"] == role:
            arrays = {
                name: np.frombuffer(mapped, code, *entry[name]) for name, code in _TYPES.items()
            }
            streams.append(Stream(**arrays, language=entry["language"], code=entry["code"]))
            if side := entry["side"]:
                parallel.append((streams[-1 - side], streams[-1]))
    return Texts(streams=streams, parallel=parallel, words=index["words"].get(role, 0))


class _Growing:
    """A stream being written. Its files are open only to add to, as there may be thousands."""

    def __init__(self, path: Path) -> None:
        self._paths = {name: path.with_suffix(f".{name}") for name in _TYPES}
        self._new = {name: array(code) for name, code in _TYPES.items()}
        self.pieces = self._sentences = 0
        self._opens = self._starts = True

    def add(self, found: Pieces, opens: bool) -> None:
        """A sentence or a document is entered with its first piece, so none is empty."""
        self._opens |= opens
        end, self._starts = self.pieces + len(found.ids), self._starts or opens
        starts = [0] * self._starts + found.sentences
        for start in dict.fromkeys(self.pieces + start for start in starts):
            if start < end:
                if self._opens:
                    self._new["documents"].append(self._sentences)
                self._new["sentences"].append(start)
                self._sentences += 1
                self._opens = False
        self._starts = bool(starts) and starts[-1] == len(found.ids)
        self._new["ids"].extend(found.ids)
        self.pieces = end

    def flush(self) -> None:
        for name, new in self._new.items():
            if new:
                with self._paths[name].open("ab") as file:
                    file.write(new)
                del new[:]

    def move_to(self, whole: IO[bytes]) -> dict[str, tuple[int, int]]:
        """The length of each array, and where it starts."""
        self._new["sentences"].append(self.pieces)
        self._new["documents"].append(self._sentences)
        self.flush()
        places = {}
        for name, path in self._paths.items():
            whole.write(bytes(-whole.tell() % 8))
            places[name] = path.stat().st_size // self._new[name].itemsize, whole.tell()
            with path.open("rb") as file:
                shutil.copyfileobj(file, whole)
            path.unlink()
        return places


def _write(text: RunningText, lexicon: Lexicon, folder: Path) -> dict[str, Any]:
    growing: dict[Origin, list[_Growing]] = {}
    words: Counter[str] = Counter()
    unknown = lost = 0
    with progress.step(f"Tokenising {text.name}", text.characters()) as advance:
        for batch in tokenised_batches(text.passages(*ROLES), lexicon):
            trained = array("i")
            for block, sides in batch:
                if block.translations and not all(side.ids for side in sides):
                    lost += 1
                    continue
                if block.origin not in growing:
                    paths = (folder / f"{len(growing)}-{side}" for side in range(len(sides)))
                    growing[block.origin] = list(map(_Growing, paths))
                for stream, side in zip(growing[block.origin], sides, strict=True):
                    stream.add(side, block.opens)
                    if block.origin.role == "train":
                        trained.extend(side.ids)
                words[block.origin.role] += block.words
            for origin in {block.origin for block, _ in batch} & growing.keys():
                for stream in growing[origin]:
                    stream.flush()
            unknown += int(
                np.count_nonzero(lexicon.targets(np.asarray(trained)) == lexicon.unknown)
            )
            advance(sum(len(block.text) for block, _ in batch))
    filled = {origin: sides for origin, sides in growing.items() if sides[0].pieces}
    _check_splits({origin.role for origin in filled}, text)
    with (folder / _PIECES).open("wb") as whole:
        streams = [
            {"role": origin.role, "language": language, "code": origin.code, "side": side}
            | filled[origin][side].move_to(whole)
            for origin in sorted(filled, key=lambda origin: _place(origin, text))
            for side, language in enumerate((origin.language, *origin.targets))
        ]
        size = whole.tell()
    counts = {"words": words, "unknown": unknown, "lost": lost, "bytes": size}
    return {"streams": streams, "rare": lexicon.rare, **counts}


def _place(origin: Origin, text: RunningText) -> tuple[int, str]:
    return (*text.languages, None).index(origin.language), origin.code or ""


def _check_splits(filled: set[Role], text: RunningText) -> None:
    if "train" not in filled:
        raise InputError("the tokenizer makes no pieces of this text.", file=text.name)
    if "dev" not in filled:
        raise InputError(
            "is too little to hold any text out for dev, or its dev text is all left out. Give "
            "more text, or dev text of the same languages and codes with --dev.",
            file=text.name,
        )
