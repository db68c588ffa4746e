"""A run folder: `results.json`, `report.html`, `predictions/` and `model/`."""

import os
import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from regraft.core.errors import InputError
from regraft.core.files import is_taken
from regraft.core.records import read_record
from regraft.core.results import FORMAT, Results, Row
from regraft.core.types import StrPath

RESULTS = "results.json"
REPORT = "report.html"
MODEL = "model"


@dataclass(frozen=True)
class Run:
    """A finished run. `results` holds all of `results.json`."""

    folder: Path
    results: Results = field(repr=False)

    @property
    def rows(self) -> list[Row]:
        return self.results.rows

    @property
    def best(self) -> Row:
        """The row with the highest dev score, for the first task."""
        return self.rows[self.results.picks[self.results.tasks[0].name].best]

    @property
    def lean(self) -> Row:
        """Of the rows tied with `best`, the one that takes the fewest operations."""
        return self.rows[self.results.picks[self.results.tasks[0].name].lean]

    @property
    def saved(self) -> Row:
        """The row of the model that was handed over."""
        return self.rows[self.results.tasks[0].model.row]

    @property
    def model(self) -> Path:
        return self.folder / MODEL

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def open_run(folder: StrPath) -> Run:
    folder = Path(folder).expanduser()
    if not (folder / RESULTS).is_file():
        raise InputError(f"is not a finished run: it holds no {RESULTS}.", file=folder)
    return Run(folder, read_record(folder / RESULTS, Results, FORMAT))


def folder_stem(name: str) -> Path:
    """Where the first run of a task goes by default."""
    return Path("runs", re.sub(r"[^\w.-]+", "-", name).strip(".-") or "run")


def run_folder(out: StrPath | None, name: str) -> Path:
    """`out`, if it is free and writable; by default `runs/NAME`, or `runs/NAME-2` and so on."""
    if out is None:
        stem = folder_stem(name)
        paths = (stem if number == 1 else Path(f"{stem}-{number}") for number in count(1))
        folder = next(path for path in paths if not path.exists())
    else:
        folder = Path(out).expanduser()
    if is_taken(folder) or folder.resolve() == Path.cwd():
        raise InputError("is in use, and is not overwritten. Give another --out.", file=folder)
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"cannot be made inside {parent}. Give another --out.", file=folder)
    return folder
