"""A run folder: `results.json`, `report.html`, `predictions/` and `model/`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from regraft.core.errors import InputError
from regraft.core.evolution import GENOME, RECIPE, SearchResults
from regraft.core.files import is_taken
from regraft.core.multitask import MultitaskResults
from regraft.core.pretraining import PretrainingResults
from regraft.core.records import Record, read_record
from regraft.core.results import FORMAT, Results, Row, Scored
from regraft.core.studies import MEAN, Effect, StudyResults
from regraft.core.tabular import Cells, Tabular, flat
from regraft.core.types import StrPath

RESULTS = "results.json"
REPORT = "report.html"
PREDICTIONS = "predictions"
MODEL = "model"
LOGS = "logs"
MODELS = "models"
PRETRAINING = "pretraining.json"
_NAMING, _VARIANTS = ("task", "encoder", "layer", "method"), ("pooling", "pairing")
_NESTED = ("training", "sampled", "control", "code", "growth", "sources")
_SCORES = ("dev", "test", "low", "high")


@dataclass(frozen=True)
class _Finished(Tabular):
    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / REPORT


@dataclass(frozen=True)
class Run(_Finished):
    """A finished run. `results` holds all of `results.json`."""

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
        """The first task's."""
        folder = self.results.tasks[0].model.folder
        if folder is None:
            raise InputError("a suite saves no model without --save-models.", file=self.folder)
        return self.folder / folder

    def records(self) -> list[Cells]:
        """One for each of `rows`, in that order."""
        return _records(self.rows)

    def _shown(self) -> list[Cells]:
        """The ranking or, for a suite, each task's best."""
        rows, picks = self.records(), self.results.picks
        if len(picks) > 1:
            rows = [rows[each.best] for each in picks.values()]
        else:
            rows.sort(key=lambda row: (row["standing"] != "best", -row["dev"]))
        varied = [name for name in _VARIANTS if len({row[name] for row in rows} - {None}) > 1]
        return _only(rows, [*_NAMING, *varied, *_SCORES, "standing", "size_mb", "latency_ms"])


@dataclass(frozen=True)
class _OneModel(_Finished):
    results: PretrainingResults | MultitaskResults | SearchResults = field(repr=False)

    @property
    def model(self) -> Path:
        return self.folder / MODEL

    def records(self) -> list[Cells]:
        """One for each of `results.rows`, in that order."""
        return _records(self.results.rows)

    def _shown(self) -> list[Cells]:
        return _only(self.records(), ["task", "method", *_SCORES])


@dataclass(frozen=True)
class Pretraining(_OneModel):
    """A finished run of `pretrain`. `results` holds all of `results.json`."""

    results: PretrainingResults = field(repr=False)

    @property
    def losses(self) -> dict[str, float]:
        """Each objective's loss in nats a target, on test text if there is any, or else dev."""
        return {row.task: row.test for row in self.results.rows if row.method == "trained"}


@dataclass(frozen=True)
class Multitasking(_OneModel):
    """A finished run of `multitask`. `results` holds all of `results.json`."""

    results: MultitaskResults = field(repr=False)

    @property
    def scores(self) -> dict[str, float]:
        """The model's score at each task, on test data if there is any, or else dev."""
        return {row.task: row.test for row in self.results.rows if row.method == "joint"}


@dataclass(frozen=True)
class Search(_OneModel):
    """A finished run of `search`. `results` holds all of `results.json`."""

    results: SearchResults = field(repr=False)

    @property
    def finding(self) -> str:
        """Of the winner against the Transformer, or `nothing` if no child was fitter."""
        return self.results.finding

    @property
    def genome(self) -> Path:
        """The winner's, for the `genome` field of a recipe."""
        return self.folder / GENOME

    @property
    def recipe(self) -> Path:
        """What `pretrain` takes to train the winner at the shape that was searched."""
        return self.folder / RECIPE


@dataclass(frozen=True)
class Study(_Finished):
    """A study, as far as it has been run. `results` holds all of `results.json`."""

    results: StudyResults = field(repr=False)

    @property
    def effects(self) -> list[Effect]:
        """Of each level on each task and mean, over all levels of the other factors."""
        return [effect for effect in self.results.effects if not effect.within]

    def records(self) -> list[Cells]:
        """One for each of `effects`."""
        return [flat(vars(effect)) for effect in self.effects]

    def _shown(self) -> list[Cells]:
        columns = ["measure", "factor", "level", "reference", "points", "low", "high", "finding"]
        return _only(sorted(self.records(), key=lambda row: row["measure"] != MEAN), columns)

    def _remarks(self) -> list[str]:
        return self.results.warnings


def _records(rows: Sequence[Scored]) -> list[Cells]:
    return [flat({name: value for name, value in row if name not in _NESTED}) for row in rows]


def _only(rows: Sequence[Cells], columns: Sequence[str]) -> list[Cells]:
    return [{name: row[name] for name in columns} for row in rows]


AnyResults = Results | PretrainingResults | MultitaskResults | SearchResults


class _Command(Record):
    command: str


def open_run(folder: StrPath) -> Run | Pretraining | Multitasking | Search | Study:
    """A finished run, as the function that made it gave it."""
    folder = Path(folder).expanduser()
    if not (path := folder / RESULTS).is_file():
        raise InputError(f"is not a finished run: it holds no {RESULTS}.", file=folder)
    command = read_record(path, _Command, FORMAT).command
    if command == "multitask":
        return Multitasking(folder, read_record(path, MultitaskResults, FORMAT))
    if command == "study":
        return Study(folder, read_record(path, StudyResults, FORMAT))
    if command == "search":
        return Search(folder, read_record(path, SearchResults, FORMAT))
    if command == "pretrain":
        return Pretraining(folder, read_record(path, PretrainingResults, FORMAT))
    return Run(folder, read_record(path, Results, FORMAT))


def open_labelled_run(folder: StrPath) -> Run:
    if not isinstance(run := open_run(folder), Run):
        raise InputError(
            f"is a run of `regraft {run.results.command}`, which has no labelled data to carry on "
            "with. Give it as an encoder, with -e.",
            file=run.folder,
        )
    return run


def folder_names(names: Sequence[str]) -> list[str]:
    """A folder's name for each, which differ even where case does not count."""
    safe: list[str] = []
    for name in names:
        plain = re.sub(r"[^\w.-]+", "-", name).strip(".-") or "run"
        taken = {each.casefold() for each in safe}
        safe.append(next(each for each in _numbered(plain) if each.casefold() not in taken))
    return safe


def _numbered(name: str) -> Iterator[str]:
    return (name if number == 1 else f"{name}-{number}" for number in count(1))


def unfinished_folder(out: StrPath | None, name: str) -> Path:
    """Where a run keeps its checkpoints. The same command finds the same folder."""
    place = Path("runs", *folder_names([name])) if out is None else Path(out).expanduser()
    return Path(f"{place}.unfinished")


def run_folder(out: StrPath | None, name: str) -> Path:
    """`out`, if it is free and writable; by default `runs/NAME`, or `runs/NAME-2` and so on."""
    if out is None:
        paths = (Path("runs", each) for each in _numbered(*folder_names([name])))
        folder = next(path for path in paths if not path.exists())
    else:
        folder = Path(out).expanduser()
    if is_taken(folder) or folder.resolve() == Path.cwd():
        raise InputError("is in use, and is not overwritten. Give another --out.", file=folder)
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"cannot be made inside {parent}. Give another --out.", file=folder)
    return folder
