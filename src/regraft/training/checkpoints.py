"""Checkpoints of torch.distributed.checkpoint, which any number of processes can resume from.

Each is a folder that appears whole or not at all, with safetensors files from each process. So
nothing is unpickled, as it would be in the library's usual layout. The last two are kept.
"""

import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import safetensors
import torch
from torch import Tensor

from regraft.core import progress, world
from regraft.core.errors import InputError, reason
from regraft.core.files import PARTIAL
from regraft.core.records import Record, read_record

FORMAT = 1
KEPT = 2
INDEX = "checkpoint.json"
BYTES_IN_A_FILE = 250_000_000  # The writer holds a whole file in memory.

Parts = Mapping[str, Mapping[str, Tensor]]


class Checkpoint(NamedTuple):
    state: str
    """JSON."""
    parts: Parts

    def tensors(self) -> dict[str, Tensor]:
        """As a file names them."""
        return {
            f"{part}/{name}": tensor.detach()
            for part, named in self.parts.items()
            for name, tensor in named.items()
        }


class _Index(Record):
    format: int = FORMAT
    state: str
    sizes: dict[str, int]
    """Of each file, in bytes."""


class Checkpoints:
    """Every process of a job calls the same methods."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, step: int, checkpoint: Checkpoint) -> None:
        from torch.distributed import checkpoint as dcp

        path = self._folder / f"step-{step:09}"
        draft = path.with_name(f".{path.name}{PARTIAL}")
        world.on_first(self._sweep)
        tensors = checkpoint.tensors()
        try:
            with _without_notes():
                writer = dcp.HuggingFaceStorageWriter(
                    str(draft), _file_numbers(tensors), save_distributed=True
                )
                dcp.save(tensors, storage_writer=writer, no_dist=world.size() == 1)
        except dcp.CheckpointException as error:  # All processes get it, and it is no Exception.
            world.on_first(self._sweep)
            cause = next(iter(error.failures.values()))[0]
            if not isinstance(cause, OSError):
                raise cause from None
            raise InputError(
                f"cannot be written ({cause.strerror}). Free some disk, and the same command "
                "carries on from the last checkpoint.",
                file=path,
            ) from None
        world.on_first(lambda: self._publish(draft, path, checkpoint.state))

    def latest(
        self, blank: Callable[[str, str], Tensor | None] = lambda part, name: None
    ) -> Checkpoint | None:
        """`blank` gives a DTensor to fill, where this process needs only a part."""
        if not (found := world.on_first(self._newest_sound)):
            return None
        from torch.distributed import checkpoint as dcp

        path, state = found
        reader, parts = dcp.HuggingFaceStorageReader(str(path)), dict[str, dict[str, Tensor]]()
        tensors = {}
        for key, stored in reader.read_metadata().state_dict_metadata.items():
            assert isinstance(stored, dcp.TensorStorageMetadata)
            part, name = key.split("/", 1)
            if (tensor := blank(part, name)) is None:
                tensor = torch.empty(stored.size, dtype=stored.properties.dtype)
            tensors[key] = parts.setdefault(part, {})[name] = tensor
        try:
            with _without_notes():
                dcp.load(tensors, storage_reader=reader, no_dist=world.size() == 1)
        except dcp.CheckpointException as error:
            cause = reason(next(iter(error.failures.values()))[0])
            raise InputError(f"cannot be read: {cause} Delete it to go back.", file=path) from None
        return Checkpoint(state, parts)

    def clear(self) -> None:
        for path in self._paths() if world.is_first() else ():
            shutil.rmtree(path)

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("step-*"))

    def _sweep(self) -> None:
        for orphan in self._folder.glob(f".step-*{PARTIAL}"):
            shutil.rmtree(orphan, ignore_errors=True)

    def _publish(self, draft: Path, path: Path, state: str) -> None:
        sizes = {each.name: each.stat().st_size for each in draft.iterdir()}
        with (draft / INDEX).open("w", encoding="utf-8") as file:
            file.write(_Index(state=state, sizes=sizes).model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
        for old in self._paths()[:-KEPT]:
            shutil.rmtree(old)

    def _newest_sound(self) -> tuple[Path, str] | None:
        for path in reversed(self._paths()):
            if (state := _state_if_sound(path)) is not None:
                return path, state
            progress.warn(f"{path} is damaged, so training goes back to before it.")
            shutil.rmtree(path)
        return None


def _file_numbers(tensors: Mapping[str, Tensor]) -> dict[str, int]:
    ends = accumulate(each.numel() * each.element_size() for each in tensors.values())
    room = BYTES_IN_A_FILE * world.size()
    return {key: 1 + end // room for key, end in zip(tensors, ends, strict=True)}


def _state_if_sound(path: Path) -> str | None:
    try:
        index = read_record(path / INDEX, _Index, FORMAT)
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError | ValueError):
            return None
        raise  # It is a newer regraft's, or out of reach, and so must not be deleted.
    whole = all(_is_whole(path / name, size) for name, size in index.sizes.items())
    return index.state if whole else None


def _is_whole(file: Path, size: int) -> bool:
    try:
        with safetensors.safe_open(file, "pt"):
            return file.stat().st_size == size
    except (FileNotFoundError, safetensors.SafetensorError):
        return False


@contextmanager
def _without_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.distributed is disabled")
        yield
