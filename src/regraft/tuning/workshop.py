"""Where a run keeps its unfinished work, so that the same command can carry on."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from regraft.core.errors import InputError
from regraft.core.files import write_text


class Workshop:
    """A folder for each fit, named by all that decides it. They go when the run ends well."""

    def __init__(self, folder: Path, *, shared: bool = True) -> None:
        self.folder, self._shared = folder, shared
        self._used: list[Path] = []
        self._locks = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self._locks.close()
        with suppress(OSError):
            for bench in self._used if error_type is None else ():
                shutil.rmtree(bench)
            self.folder.rmdir()

    def clear(self) -> None:
        """Remove the folders used so far, as nothing will carry on from them."""
        self.__exit__(None)
        self._used.clear()

    def bench(self, name: str, *identity: object) -> Path:
        digest = hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:10]
        bench = self.folder / f"{name}-{digest}"
        if self._shared and bench not in self._used:
            bench.mkdir(parents=True, exist_ok=True)
            try:
                self._locks.enter_context(FileLock(bench / "lock", blocking=False))
            except Timeout:
                raise InputError(
                    "another process is running this very training. Wait for it, or give "
                    "another --out.",
                    file=bench,
                ) from None
            self._used.append(bench)
        return bench

    def corner(self, name: str, *identity: object) -> "Workshop":
        """Room for very many fits under one lock, as a process can hold only so many."""
        return Workshop(self.bench(name, *identity), shared=False)

    def once(self, name: str, *identity: object, count: Callable[[], int]) -> int:
        """A measured number, which a resumed run must not measure anew."""
        path = self.bench(name, *identity) / "count.txt"
        if not path.is_file():
            path.parent.mkdir(exist_ok=True)
            write_text(path, str(count()))
        return int(path.read_text(encoding="utf-8"))
