"""A suite: many tasks, listed in a TOML file that is built in or the user's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from regraft.core.errors import InputError, require_choice
from regraft.core.progress import step
from regraft.core.results import Provenance, Published, Skipped
from regraft.core.types import StrPath
from regraft.data.held import Held
from regraft.data.sources import Data, Source, open_table
from regraft.data.table import Hints, Table, counted
from regraft.tasks.loading import load_task, no_cycle_collection
from regraft.tasks.opening import Opener
from regraft.tasks.suite_file import Choice, Entry, Files, SuiteFile, read_suite_file
from regraft.tasks.task import Task

_BUILT_IN = Path(__file__).with_name("built_in")


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: list[Task]
    skipped: list[Skipped]


class _Paths(NamedTuple):
    data: Path
    dev: Path | None
    tests: tuple[Path, ...]


def built_in_suites() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def is_suite(data: object) -> bool:
    if not isinstance(data, str | PathLike):
        return False
    return str(data).lower().endswith(".toml") or (
        str(data) in built_in_suites() and not Path(data).exists()
    )


def load_suite(data: StrPath, *, corpora: StrPath | None = None, only: Sequence[str] = ()) -> Suite:
    """The tasks whose files are there, in the suite's order, and why each other one is not."""
    built_in = str(data) in built_in_suites()
    path = _BUILT_IN / f"{data}.toml" if built_in else Path(data).expanduser()
    suite = read_suite_file(path)
    for name in only:
        require_choice("--task", name, [entry.name for entry in suite.tasks])
    roots = _roots(suite, corpora, None if built_in else path.parent)
    by_files: dict[_Paths, list[tuple[Entry, Provenance | None]]] = defaultdict(list)
    skipped = []
    for entry in suite.tasks:
        if only and entry.name not in only:
            continue
        if found := _choose(entry, suite, roots):
            by_files[found[0]].append((entry, found[1]))
        else:
            skipped.append(Skipped(task=entry.name, reason=_why_missing(entry, suite, roots)))
    if not by_files:
        raise InputError(
            f"no task has its data{'' if corpora else '; name the folder with --data'}. "
            f"For {skipped[0].task}: {skipped[0].reason}",
            file=data,
        )
    tasks = {}
    total = sum(map(len, by_files.values()))
    with step(f"Reading {counted(total, 'task')}", total) as advance, no_cycle_collection():
        for paths, entries in by_files.items():
            opener = _once() if len(entries) > 1 else open_table
            for entry, provenance in entries:
                tasks[entry.name] = replace(_load(entry, paths, opener), corpus=provenance)
                advance(1, entry.name)
    in_order = [tasks[entry.name] for entry in suite.tasks if entry.name in tasks]
    return Suite(suite.name or path.stem, in_order, skipped)


def _load(entry: Entry, paths: _Paths, opener: Opener) -> Task:
    try:
        task = load_task(
            paths.data, dev=paths.dev, test=paths.tests, reading=entry.reading(), opener=opener
        )
    except InputError as error:
        error.args = (f"task {entry.name}: {error}",)
        raise
    return replace(task, name=entry.name)


def _once() -> Opener:
    """An `open_table` that parses a file once for all the tasks that read it the same way."""
    held: dict[tuple[str | None, Hints], Held] = {}

    def opener(data: Data, hints: Hints) -> Table:
        key = data.name if isinstance(data, Source) else str(data), hints
        if key not in held:
            held[key] = Held(open_table(data, hints))
        return held[key].table()

    return opener


def _roots(suite: SuiteFile, corpora: StrPath | None, beside: Path | None) -> list[Path]:
    """Where files are looked for. The first is where a missing one is asked for."""
    roots = [] if corpora is None else [Path(corpora).expanduser()]
    if roots and not roots[0].is_dir():
        raise InputError("is not a folder. --data names the one with the corpora.", file=corpora)
    roots += [beside] if beside else [] if roots else [Path()]
    return [*roots, *(root / folder for root in roots for folder in suite.folders)]


def _names(files: Files) -> list[str]:
    tests = [files.test] if isinstance(files.test, str) else files.test
    return list(filter(None, [files.data, files.dev, *tests]))


def _locate(name: str, roots: Sequence[Path]) -> Path | None:
    """A file may have been packed since the suite named it."""
    packed = ("", ".gz", ".bz2", ".xz")
    paths = (root / Path(name + end).expanduser() for root in roots for end in packed)
    return next((p for p in paths if p.is_file() or (p.is_dir() and any(p.iterdir()))), None)


def _paths(files: Files, roots: Sequence[Path]) -> _Paths | None:
    found = [path for name in _names(files) if (path := _locate(name, roots))]
    if len(found) < len(_names(files)):
        return None
    return _Paths(found.pop(0), found.pop(0) if files.dev else None, tuple(found))


def _choose(
    entry: Entry, suite: SuiteFile, roots: Sequence[Path]
) -> tuple[_Paths, Provenance | None] | None:
    if entry.data and (paths := _paths(entry, roots)):
        return paths, None
    for choice in entry.corpora:
        if paths := _paths(suite.corpora[choice.corpus], roots):
            return paths, _provenance(choice, suite)
    return None


def _provenance(choice: Choice, suite: SuiteFile) -> Provenance:
    corpus = suite.corpora[choice.corpus]
    published = [
        Published(
            system=system,
            probe=probe,
            score=score,
            source=suite.source,
            encoders=suite.systems.get(system, []),
        )
        for probe, scores in choice.published.items()
        for system, score in scores.items()
    ]
    return Provenance(
        title=corpus.title,
        credit=corpus.credit,
        stands_in_for=choice.stands_in_for,
        note="; ".join(filter(None, [corpus.note, choice.note])),
        published=published,
    )


def _why_missing(entry: Entry, suite: SuiteFile, roots: Sequence[Path]) -> str:
    def places(files: Files) -> str:
        return " and ".join(str(roots[0] / n) for n in _names(files) if not _locate(n, roots))

    if entry.data:
        return f"There is no {places(entry)}. Put it there, or name its folder with --data."
    ways = [
        f"{corpus.title}{corpus.where and f' (from {corpus.where})'} at {places(corpus)}"
        for corpus in (suite.corpora[choice.corpus] for choice in entry.corpora)
    ]
    return f"Put {', or '.join(ways)}."
