"""The SHA-256 of a file, without reading gigabytes where it is already known."""

import hashlib
import re
import time
from functools import lru_cache
from pathlib import Path

SETTLED_SECONDS = 3  # A file system's clock can be too coarse to show a second write before then.


def file_digest(path: Path) -> str:
    target, status = path.resolve(), path.stat()
    # The hub's cache names a large file by its SHA-256, and then makes a link to it.
    named = target.parent.name == "blobs" and re.fullmatch(r"[0-9a-f]{64}", target.name)
    if named and path.is_symlink() and status.st_mtime_ns <= path.lstat().st_mtime_ns:
        return target.name
    if time.time() - max(status.st_mtime, status.st_ctime) < SETTLED_SECONDS:
        return _read(target)
    state = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered(target, state)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(256)
def _remembered(path: Path, state: tuple[int, ...]) -> str:
    return _read(path)
