"""A model's files in memory, so that a fitted estimator pickles whole and needs no folder."""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Packed(Generic[T]):
    def __init__(self, folder: Path, files: Iterable[Path], load: Callable[..., T]) -> None:
        """`load` takes a folder and a `device`, and must itself pickle."""
        self._load = load
        self._loaded: dict[str | None, T] = {}
        self._files = {
            file.relative_to(folder).as_posix(): file.read_bytes()
            for file in files
            if file.is_file()
        }

    def write(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def on(self, device: str | None) -> T:
        """The model, loaded on first use."""
        if device not in self._loaded:
            self._loaded.clear()
            # Windows cannot delete weights that are still mapped.
            with TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True) as folder:
                self.write(Path(folder))
                self._loaded[device] = self._load(Path(folder), device=device)
        return self._loaded[device]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}}
