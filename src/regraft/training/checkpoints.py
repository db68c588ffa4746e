"""Checkpoints: one safetensors file each, written whole or not at all. The last two are kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.torch
from torch import Tensor

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import PARTIAL, atomic_file

FORMAT = 1
KEPT = 2

Parts = Mapping[str, Mapping[str, Tensor]]


class Checkpoint(NamedTuple):
    state: str
    """JSON."""
    parts: Parts


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{part}/{name}": tensor.detach().cpu().contiguous()
        for part, named in checkpoint.parts.items()
        for name, tensor in named.items()
    }
    with atomic_file(path) as partial:
        try:
            metadata = {"format": str(FORMAT), "state": checkpoint.state}
            safetensors.torch.save_file(tensors, partial, metadata)
        except safetensors.SafetensorError as error:
            raise InputError(f"cannot be written: {error}. Free some disk.", file=path) from error


def read_checkpoint(path: Path) -> Checkpoint | None:
    """None if the file is missing or damaged."""
    parts: dict[str, dict[str, Tensor]] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
            if int(metadata["format"]) > FORMAT:
                raise InputError("was written by a newer regraft. Upgrade regraft.", file=path)
            for key in file.keys():  # noqa: SIM118 (It is not a dict.)
                part, name = key.split("/", 1)
                # A copy, as a mapped file cannot be deleted on Windows.
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
    except (OSError, safetensors.SafetensorError):
        return None
    return Checkpoint(metadata["state"], parts)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, step: int, checkpoint: Checkpoint) -> None:
        for orphan in self._folder.glob(f".step-*{PARTIAL}"):
            orphan.unlink()
        write_checkpoint(self._folder / f"step-{step:09}.safetensors", checkpoint)
        for old in self._files()[:-KEPT]:
            old.unlink()

    def latest(self) -> Checkpoint | None:
        for path in reversed(self._files()):
            if checkpoint := read_checkpoint(path):
                return checkpoint
            progress.warn(f"{path} is damaged, so training goes back to before it.")
            path.unlink(missing_ok=True)
        return None

    def clear(self) -> None:
        for path in self._files():
            path.unlink()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("step-*.safetensors"))
