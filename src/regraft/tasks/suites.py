"""A suite: many tasks, listed in a TOML file that is built in or the user's own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from regraft.core.errors import InputError, about, require_choice
from regraft.core.progress import step
from regraft.core.results import Provenance, Published, Skipped
from regraft.core.scoreboard import Shortfall
from regraft.core.types import StrPath
from regraft.core.wording import counted
from regraft.data.held import Held
from regraft.data.packed import locate
from regraft.data.sources import Data, Source, open_table
from regraft.data.table import Hints, Table
from regraft.tasks.loading import no_cycle_collection
from regraft.tasks.opening import Opener
from regraft.tasks.suite_file import (
    Choice,
    Diagnostic,
    Entry,
    Files,
    Submit,
    SuiteFile,
    as_list,
    read_suite_file,
)
from regraft.tasks.suite_tasks import Paths, load_entry, with_diagnostic
from regraft.tasks.task import Task
from regraft.text.layouts import Layout

_BUILT_IN = Path(__file__).with_name("built_in")
_PACKAGE = Path(__file__).parents[1]


class MissingData(InputError):
    """Files are absent, which a caller may get by without."""

    skipped: Sequence[Skipped] = ()


@dataclass(frozen=True, kw_only=True)
class Terms:
    """How a task counts in its suite."""

    metrics: Sequence[str] = ()
    average: str | None = None
    folds: int | None = None
    partial: tuple[Shortfall, ...] = ()
    diagnostics: Mapping[str, Diagnostic] = field(default_factory=dict)
    """Those of the task's tests that count towards nothing, by name."""
    to_label: Sequence[tuple[Submit, Path]] = ()


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    tasks: Sequence[Task]
    terms: Mapping[str, Terms]
    skipped: Sequence[Skipped] = ()
    listed: Mapping[str, str | None] = field(default_factory=dict)
    """Every task, run or not, with the average that it counts towards."""
    files: Sequence[str] = ()
    """All that its leaderboard wants."""
    pairing: Layout | None = None


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A suite's file, before any corpus is looked for."""

    name: str
    file: SuiteFile
    entries: Sequence[Entry]
    """Those that were asked for."""
    roots: Sequence[Path]
    given: StrPath
    corpora: StrPath | None


class Found(NamedTuple):
    entry: Entry
    choice: Choice
    paths: Paths


def built_in_suites() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def is_suite(data: object, corpora: StrPath | None = None) -> bool:
    """A folder that has a built-in suite's name is meant instead, unless `corpora` is given."""
    if not isinstance(data, str | PathLike):
        return isinstance(data, Suite)
    return str(data).lower().endswith(".toml") or (
        str(data) in built_in_suites() and (corpora is not None or not Path(data).exists())
    )


def open_suite(data: StrPath, corpora: StrPath | None, only: Sequence[str]) -> Listing:
    built_in = str(data) in built_in_suites()
    path = _BUILT_IN / f"{data}.toml" if built_in else Path(data).expanduser()
    suite = read_suite_file(path)
    for name in only:
        require_choice("--task", name, [entry.name for entry in suite.tasks])
    return replace(
        listing_of(suite, path, corpora),
        entries=[entry for entry in suite.tasks if not only or entry.name in only],
        given=data,
    )


def listing_of(suite: SuiteFile, path: Path, corpora: StrPath | None) -> Listing:
    """Files are looked for beside `path` too, unless it comes with regraft."""
    beside = None if path.is_relative_to(_PACKAGE) else path.parent
    return Listing(
        name=suite.name or path.stem,
        file=suite,
        entries=suite.tasks,
        roots=_roots(suite, corpora, beside),
        given=path,
        corpora=corpora,
    )


def find_tasks(listing: Listing, *, tests_do: bool = False) -> tuple[list[Found], list[Skipped]]:
    """The tasks whose files are there, in the suite's order, and why each other one is not."""
    found, skipped, roots = [], [], listing.roots
    for entry in listing.entries:
        choices = entry.choices(listing.file)
        if tests_do:
            choices += [x.model_copy(update={"data": [], "dev": None}) for x in choices if x.tests]
        there = (Found(entry, each, at) for each in choices if (at := _paths(each, roots)))
        if first := next(there, None):
            found.append(first)
        else:
            reason = _why_missing(entry.choices(listing.file), roots)
            skipped.append(Skipped(task=entry.name, reason=reason))
    if not found:
        error = MissingData(
            f"no task has its data{'' if listing.corpora else '; name the folder with --data'}. "
            f"For {skipped[0].task}: {skipped[0].reason}",
            file=listing.given,
        )
        error.skipped = skipped
        raise error
    return found, skipped


def load_suite(
    data: StrPath | Suite, *, corpora: StrPath | None = None, only: Sequence[str] = ()
) -> Suite:
    """One that is loaded already, as a study's are, is taken as it is."""
    return data if isinstance(data, Suite) else load_listed(open_suite(data, corpora, only))


def load_listed(listing: Listing) -> Suite:
    suite, roots, data = listing.file, listing.roots, listing.given
    for entry in listing.entries:
        if any(choice.only_as_questions for choice in entry.choices(suite)):
            raise InputError(
                f"task {entry.name} is for a model that writes its answers. Train one with "
                f"`regraft multitask {data}`.",
                file=data,
            )
    found, skipped = find_tasks(listing)
    by_files: dict[Paths, list[tuple[Entry, Choice]]] = defaultdict(list)
    for entry, choice, paths in found:
        by_files[paths].append((entry, choice))
    tasks, terms = {}, {}
    total = sum(map(len, by_files.values()))
    with step(f"Reading {counted(total, 'task')}", total) as advance, no_cycle_collection():
        for paths, entries in by_files.items():
            opener = _once() if len(entries) > 1 else open_table
            for entry, choice in entries:
                with about(f"task {entry.name}"):
                    task = load_entry(entry, choice, paths, opener)
                    task = _with_diagnostics(task, entry, roots, skipped)
                tasks[entry.name] = replace(task, corpus=provenance(choice, suite))
                terms[entry.name] = _terms(task, entry, choice, suite, roots)
                advance(1, entry.name)
    return Suite(
        name=listing.name,
        tasks=[tasks[entry.name] for entry in suite.tasks if entry.name in tasks],
        terms=terms,
        skipped=skipped,
        listed={entry.name: entry.average or suite.average for entry in suite.tasks},
        files=[each.file for entry in suite.tasks for each in entry.submit],
        pairing=suite.pairing,
    )


def _with_diagnostics(
    task: Task, entry: Entry, roots: Sequence[Path], skipped: list[Skipped]
) -> Task:
    for each in entry.diagnostics:
        if not (path := _locate(each.data, roots)):
            origin = each.where and f" (from {each.where})"
            reason = f"Put this diagnostic set{origin} at {roots[0] / each.data}."
            skipped.append(Skipped(task=each.name, reason=reason))
            continue
        task = with_diagnostic(task, each, path)
    return task


def _terms(
    task: Task, entry: Entry, choice: Choice, suite: SuiteFile, roots: Sequence[Path]
) -> Terms:
    to_label = [
        (each, found[0])
        for each in entry.submit
        if (found := [path for name in as_list(each.data) if (path := _locate(name, roots))])
    ]
    return Terms(
        metrics=entry.metrics,
        average=entry.average or suite.average,
        folds=entry.folds,
        partial=shortfalls(choice, suite),
        diagnostics={each.name: each for each in entry.diagnostics if each.name in task.tests},
        to_label=to_label,
    )


def shortfalls(choice: Choice, suite: SuiteFile) -> tuple[Shortfall, ...]:
    hidden = suite.hidden or choice.hidden
    found: dict[Shortfall, object] = {"hidden": hidden, "stand-in": choice.stands_in_for}
    return tuple(name for name, applies in found.items() if applies)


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
    return list(filter(None, [*as_list(files.data), files.dev, *files.tests]))


def _locate(name: str, roots: Sequence[Path]) -> Path | None:
    return next(filter(None, (locate(root / Path(name).expanduser()) for root in roots)), None)


def _paths(files: Files, roots: Sequence[Path]) -> Paths | None:
    found = [path for name in _names(files) if (path := _locate(name, roots))]
    if len(found) < len(_names(files)):
        return None
    data = tuple(found.pop(0) for _ in as_list(files.data))
    return Paths(data, found.pop(0) if files.dev else None, tuple(found))


def provenance(choice: Choice, suite: SuiteFile) -> Provenance | None:
    if not choice.title:
        return None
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
        title=choice.title,
        credit=choice.credit,
        stands_in_for=choice.stands_in_for,
        note=choice.note,
        published=published,
    )


def _why_missing(choices: Sequence[Choice], roots: Sequence[Path]) -> str:
    def places(files: Files) -> str:
        return " and ".join(str(roots[0] / n) for n in _names(files) if not _locate(n, roots))

    if not choices[0].title:
        return f"There is no {places(choices[0])}. Put it there, or name its folder with --data."
    ways = [
        f"{each.title}{each.where and f' (from {each.where})'} at {places(each)}"
        for each in choices
    ]
    return f"Put {', or '.join(ways)}."
