"""A study's folder. Each run in it is named by all that decides it, and is made once."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from regraft.core.errors import InputError
from regraft.core.files import is_taken
from regraft.core.records import Record, read_record, write_record
from regraft.core.results import FORMAT
from regraft.core.runs import REPORT, RESULTS, folder_names
from regraft.core.studies import StudyResults
from regraft.core.types import StrPath

MARKER = "study.json"
_LONGEST_TITLE = 60


class _Marker(Record):
    format: int = FORMAT
    name: str


def digest_of(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


def study_folder(out: StrPath | None, name: str) -> Path:
    """One that is free, or that this study has been at before."""

    def usable(folder: Path) -> bool:
        marker = folder / MARKER
        if marker.is_file():
            return read_record(marker, _Marker, FORMAT).name == name
        return not is_taken(folder) and folder.resolve() != Path.cwd()

    if out is None:
        (stem,) = folder_names([name])
        paths = (Path("runs", f"{stem}-{number}" if number > 1 else stem) for number in count(1))
        folder = next(filter(usable, paths))
    elif not usable(folder := Path(out).expanduser()):
        raise InputError(
            f"holds something other than the study {name}, and is not overwritten. Give another "
            "--out.",
            file=folder,
        )
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not (folder.is_dir() or (parent.is_dir() and os.access(parent, os.W_OK))):
        raise InputError(f"cannot be made inside {parent}. Give another --out.", file=folder)
    return folder


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._places: dict[str, Path] = {}

    def place(self, shelf: str, title: str, digest: str, suffix: str = "") -> Path:
        """Whatever has that digest already, under any title, or else a new name."""
        if digest not in self._places:
            found = sorted((self.folder / shelf).glob(f"[!.]*-{digest}{suffix}"))
            name = f"{folder_names([title])[0][:_LONGEST_TITLE]}-{digest}{suffix}"
            self._places[digest] = found[0] if found else self.folder / shelf / name
        return self._places[digest]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def publish(self, results: StudyResults) -> None:
        """Earlier results go to `earlier/`, unless these have all of their runs."""
        from regraft.reporting.page import write_report

        if (path := self.folder / RESULTS).is_file() and not _covered(path, results):
            places = (self.folder / "earlier" / str(number) for number in count(1))
            (kept := next(each for each in places if not each.exists())).mkdir(parents=True)
            path.replace(kept / RESULTS)
        write_record(path, results)
        write_report(self.folder / REPORT, [results])


def _covered(earlier: Path, results: StudyResults) -> bool:
    try:
        return read_record(earlier, StudyResults, FORMAT).runs <= results.runs
    except InputError:
        return False


@contextmanager
def opened(folder: Path, name: str) -> Iterator[Store]:
    """If no run is ever begun, a new folder is taken away again."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    write_record(folder / MARKER, _Marker(name=name))
    try:
        with FileLock(folder / ".lock", blocking=False):
            yield Store(folder)
    except Timeout:
        raise InputError(
            "another process is running this study. Wait for it, or give another --out.",
            file=folder,
        ) from None
    finally:
        own = [folder / MARKER, folder / ".lock"]
        if is_new and not any(each.is_file() and each not in own for each in folder.rglob("*")):
            with suppress(OSError):
                for each in own:
                    each.unlink(missing_ok=True)
                for each in [*sorted(folder.rglob("*"), reverse=True), folder]:
                    each.rmdir()
