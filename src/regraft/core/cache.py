"""A size-limited folder of files that never change once written, shared between processes.

A run lists the files that it needs in a lease, which it holds by a lock that ends with its
process. Room is made by deleting unleased files, least recently used first.
"""

import errno
import os
import re
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import atomic_file
from regraft.core.types import Array

DEFAULT_LIMIT = "20GB"
DISK_RESERVE = 200_000_000  # Left free for the run folder and for other programs.
UNCOUNTED_SHARE = 0.05
"""Of the room that is left, what a run may fill before it counts the files again, which is slow."""
_PASSING = (errno.EACCES, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def cache_folder() -> Path:
    moved = os.environ.get("REGRAFT_CACHE")
    return Path(moved).expanduser() if moved else platformdirs.user_cache_path("regraft")


def cache_limit() -> int:
    text = os.environ.get("REGRAFT_CACHE_LIMIT") or DEFAULT_LIMIT
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)b?\s*", text.lower())
    if not match:
        raise InputError(f"REGRAFT_CACHE_LIMIT is {text!r}. Give a size such as 20GB or 500MB.")
    return int(float(match[1]) * _UNITS[match[2]])


class Cache:
    """One run's hold on the cache. Entries are named `group/name` and hold arrays."""

    def __init__(self) -> None:
        self.folder, self.limit = cache_folder(), cache_limit()
        self._entries = self.folder / "entries-1"
        self._leases = self.folder / "leases"
        self.run = uuid.uuid4().hex
        self._lease = self._leases / f"{self.run}.txt"
        self._alive = FileLock(self._lease.with_suffix(".lock"))
        self._turn_lock = FileLock(self.folder / "turn.lock")
        self._leased: set[str] = set()
        self._lasting: set[str] = set()
        self._spare = 0.0

    def __enter__(self) -> "Cache":
        try:
            self._entries.mkdir(parents=True, exist_ok=True)
            self._leases.mkdir(exist_ok=True)
            with self._turn():
                self._alive.acquire()
        except OSError as error:
            raise InputError(
                f"the feature cache cannot be written ({error.strerror}). Set REGRAFT_CACHE to "
                "a folder that can.",
                file=self.folder,
            ) from error
        return self

    def __exit__(self, *exception: object) -> None:
        self._lasting.clear()
        self.release()
        self._alive.release()

    def serves(self, run: str) -> bool:
        """Whether the open `Cache` of that `run` is in this very folder."""
        return (self._leases / f"{run}.lock").exists()

    def names(self, group: str) -> list[str]:
        return sorted(f"{group}/{path.stem}" for path in (self._entries / group).glob("*.npz"))

    def read(self, name: str, *fields: str) -> dict[str, Array] | None:
        """The named arrays, or all. An entry that is gone, or fails its checksum, gives None."""
        path = self._path(name)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return {field: arrays[field] for field in fields or arrays.files}
        except Exception as error:  # Damaged bytes fail in many ways.
            if not isinstance(error, MemoryError) and getattr(error, "errno", 0) not in _PASSING:
                self.delete([name])
            return None

    def write(self, name: str, arrays: Mapping[str, Array], *, lasting: bool = False) -> None:
        """Store and lease an entry. Raises OSError, leaving nothing behind, on a full disk."""
        path = self._path(name)
        self.lease([name], lasting=lasting)
        with self._turn():  # Held throughout, so any part-written file seen in turn is an orphan.
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
                for field, array in arrays.items():
                    with archive.open(f"{field}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):
                self._path(name).unlink()

    def lease(self, names: Collection[str], *, lasting: bool = False) -> None:
        """Keep entries from eviction until `release`, and mark them as just used.

        A `lasting` lease outlives `release`, and ends with the run.
        """
        if lasting:
            self._lasting.update(names)
        new = [name for name in names if name not in self._leased]
        self._leased.update(new)
        with suppress(OSError), self._turn():  # An entry lost for want of a lease is made again.
            with self._lease.open("a", encoding="utf-8") as file:
                file.writelines(f"{name}\n" for name in new)
            for name in new:
                with suppress(FileNotFoundError):
                    os.utime(self._path(name))

    def release(self) -> None:
        self._leased.clear()
        with suppress(OSError), self._turn():
            self._lease.unlink(missing_ok=True)
        if self._lasting:
            self.lease(self._lasting)

    def size(self) -> int:
        return sum(status.st_size for _, status in self._files())

    def capacity(self) -> tuple[int, int]:
        """The bytes that this run could store until `release`: under the limit, and on the disk."""
        with self._turn():
            kept = self._all_leased(own=False) | set(map(self._path, self._lasting))
            files = list(self._files())
        held = sum(status.st_size for path, status in files if path in kept)
        spare = sum(status.st_size for _, status in files) - held
        return max(0, self.limit - held), max(0, self.free_disk() + spare)

    def free_disk(self) -> int:
        return shutil.disk_usage(self.folder).free - DISK_RESERVE

    def make_room(self, size: float) -> int:
        """Evict until `size` more bytes fit, or only leased files are left. Gives bytes freed."""
        if 0 < size <= self._spare:
            self._spare -= size
            return 0
        with self._turn():
            leased = self._all_leased(own=True)
            files = sorted(self._files(), key=lambda file: file[1].st_mtime_ns)
            used = sum(status.st_size for _, status in files)
            excess = max(used + size - self.limit, size - self.free_disk() if size else 0)
            freed = 0
            for path, status in files:
                if path.suffix != ".npz" or (freed < excess and path not in leased):
                    with suppress(OSError):
                        path.unlink()
                        freed += status.st_size
                        path.parent.rmdir()
        self._spare = -excess * UNCOUNTED_SHARE if size else 0
        return freed

    @contextmanager
    def scratch(self, shape: tuple[int, int], dtype: np.dtype[np.floating]) -> Iterator[Array]:
        """A matrix in a mapped file with no name, which even a kill does not leave behind."""
        size = shape[0] * shape[1] * dtype.itemsize
        if self.free_disk() < size:
            self.make_room(size)
        with tempfile.TemporaryFile(dir=self.folder) as file:
            if hasattr(os, "posix_fallocate"):  # Else a full disk shows as a crash on writing.
                os.posix_fallocate(file.fileno(), 0, size)
            yield np.memmap(file, dtype, "w+", shape=shape)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            self._turn_lock.acquire(timeout=3)
        except Timeout:
            progress.say(f"Waiting for another regraft process that is writing to {self.folder}")
            self._turn_lock.acquire()
        try:
            yield
        finally:
            self._turn_lock.release()

    def _path(self, name: str) -> Path:
        return self._entries / f"{name}.npz"

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self._entries.glob("*/*"):
            with suppress(FileNotFoundError):
                yield path, path.stat()

    def _all_leased(self, *, own: bool) -> set[Path]:
        names = set(self._leased) if own else set()
        for lock in self._leases.glob("*.lock"):
            lease = lock.with_suffix(".txt")
            if lease == self._lease and self._alive.is_locked:
                continue
            try:
                with FileLock(lock, blocking=False):
                    lease.unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
            except Timeout:
                with suppress(FileNotFoundError):
                    names.update(lease.read_text(encoding="utf-8").splitlines())
        return {self._path(name) for name in names}
