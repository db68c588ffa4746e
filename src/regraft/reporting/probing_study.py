"""One or more runs of a suite as a table: tasks down, encoders and probes across."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, product
from statistics import mean

from regraft.core.results import EncoderRecord, Published, Results, Row, TaskRecord
from regraft.core.types import COSINE, PROBES
from regraft.core.wording import counted
from regraft.reporting.contests import outcomes_of
from regraft.reporting.names import PROBE_TITLES, short_names, split_variants
from regraft.reporting.scores import chosen, is_probe
from regraft.reporting.standings import standings_of
from regraft.reporting.verdict import Outcome

_FILE_NAME = re.compile(r".*?\b(glove\.840B\.300d|elmo_2x4096_512_2048cnn_2xhighway(?!_5))[^/\\]*$")


@dataclass(eq=False)
class Line:
    """A task on one corpus, in each run that has it."""

    name: str
    outcomes: list[Outcome]

    @property
    def task(self) -> TaskRecord:
        return self.outcomes[0].task

    @property
    def metric(self) -> str:
        return self.outcomes[0].metric

    @property
    def stands_in(self) -> bool:
        return bool(self.task.corpus and self.task.corpus.stands_in_for)

    @property
    def published(self) -> list[Published]:
        return self.task.corpus.published if self.task.corpus else []

    @property
    def baseline(self) -> Row | None:
        rows = [row for each in self.outcomes for row in each.rows if row.baseline]
        return chosen(rows) if rows else None


@dataclass(eq=False)
class Column:
    """One probe on one encoder, at its best layer or on a mix of them."""

    name: str
    encoder: EncoderRecord
    probe: str
    mixed: bool
    projected: int | None
    rows: dict[Line, list[Row]] = field(default_factory=dict)

    @property
    def detail(self) -> str:
        return PROBE_TITLES[self.probe] + ", mix" * self.mixed

    @property
    def stem(self) -> str:
        """The published model, whatever its revision or variant."""
        return split_variants(self.encoder.base)[1].partition("@")[0]

    @property
    def untrained(self) -> bool:
        return "untrained:" in split_variants(self.encoder.base)[0]

    @property
    def static(self) -> bool:
        return self.encoder.depth == 0 or "embeddings:" in split_variants(self.encoder.base)[0]

    @cached_property
    def cited(self) -> bool:
        return any(map(self.published, self.rows))

    def best(self, line: Line) -> Row | None:
        return chosen(self.rows[line]) if line in self.rows else None

    def published(self, line: Line) -> Published | None:
        """The figure for this very system. Published ones are for a single layer."""
        base = self.encoder.base.partition("@")[0]
        if self.encoder.path and not self.untrained:  # GloVe and ELMo go by their files' names.
            base = _FILE_NAME.sub(r"\1", base)
        same = (
            each for each in line.published if base in each.encoders and each.probe == self.probe
        )
        unlike = self.mixed or self.encoder.altered
        return None if unlike or line not in self.rows else next(same, None)


@dataclass(frozen=True)
class Means:
    title: str
    scores: list[float | None]
    """For each column. One that lacks a task has none."""
    baseline: float | None


class ProbingStudy:
    def __init__(self, runs: Sequence[Results]) -> None:
        self.runs = runs
        self.name = ", ".join(dict.fromkeys(run.suite or "" for run in runs))
        self.lines, self.boards = _lines(runs), standings_of(runs)
        self.columns: list[Column] = []
        names = short_names(each.name for run in runs for each in run.encoders)
        for run in runs:
            for encoder in run.encoders:
                self._add(run, encoder, names[encoder.name])
        order = [each.name for each in self.columns]
        self.columns.sort(key=lambda each: order.index(each.name))

    def _add(self, run: Results, encoder: EncoderRecord, name: str) -> None:
        found: dict[tuple[str, bool], dict[Line, list[Row]]] = defaultdict(dict)
        for line in self.lines:
            own = [row for each in line.outcomes if each.results is run for row in each.rows]
            for row in own:
                if (is_probe(row) or row.method == COSINE) and row.encoder == encoder.name:
                    probe = "linear" if row.method == COSINE else row.method
                    found[probe, row.layer == "mix"].setdefault(line, []).append(row)
        projected = run.options.get("project")
        if len({each.options.get("project") for each in self.runs}) > 1 and projected:
            name = f"{name} at width {projected}"
        earlier = {(each.probe, each.mixed): each for each in self.columns if each.name == name}
        if any(key in earlier and earlier[key].rows.keys() & rows for key, rows in found.items()):
            name, earlier = f"{name} in run {self.number(run)}", {}
        for probe, mixed in product(PROBES, (False, True)):
            if rows := found.get((probe, mixed)):
                column = earlier.get((probe, mixed))
                if column is None:
                    self.columns.append(column := Column(name, encoder, probe, mixed, projected))
                column.rows.update(rows)

    @property
    def headings(self) -> list[tuple[str, int]]:
        """Each encoder, and how many columns it spans with its published figures."""
        return [
            (name, sum(1 + each.cited for each in group))
            for name, group in groupby(self.columns, key=lambda each: each.name)
        ]

    def title(self, column: Column) -> str:
        plain = all(each.probe == "linear" for each in self.columns) and not column.mixed
        return column.name if plain else f"{column.name} ({column.detail})"

    def leader(self, line: Line) -> Row:
        """Of the line's cells, the best on dev data."""
        cells = [*(column.best(line) for column in self.columns), line.baseline]
        return max(filter(None, cells), key=lambda row: (row.dev, row.standing == "best"))

    @cached_property
    def shared(self) -> list[Line]:
        return [line for line in self.lines if all(line in each.rows for each in self.columns)]

    @property
    def means(self) -> list[Means]:
        means = [self._means(f"Mean of {len(self.lines)}", self.lines)] * (len(self.lines) > 1)
        if 1 < len(self.shared) < len(self.lines):
            means.append(self._means(f"Mean of the {len(self.shared)} shared", self.shared))
        return means

    def _means(self, title: str, lines: list[Line]) -> Means:
        scores = [_mean([column.best(line) for line in lines]) for column in self.columns]
        title += ", partial" * bool(self.partial)
        return Means(title, scores, _mean([line.baseline for line in lines]))

    @property
    def cells(self) -> list[Row]:
        return [chosen(rows) for column in self.columns for rows in column.rows.values()]

    @property
    def partial(self) -> list[str]:
        """Why its means are not the suite's."""
        return list(dict.fromkeys(reason for run in self.runs for reason in run.partial))

    def place_of(self, run: Results, task: str) -> int:
        """That of the task's line, from 1."""
        return next(
            place
            for place, line in enumerate(self.lines, 1)
            if line.task.name == task and any(each.results is run for each in line.outcomes)
        )

    def number(self, run: Results) -> int:
        return [each is run for each in self.runs].index(True) + 1

    @property
    def corpora(self) -> dict[tuple[str, str], dict[str, list[str]]]:
        """By title and credit, and then by what is noted of them, the tasks that ran on each."""
        found: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for line in self.lines:
            if corpus := line.task.corpus:
                notes = [
                    corpus.stands_in_for and f"in place of {corpus.stands_in_for}",
                    corpus.note,
                ]
                found[corpus.title, corpus.credit]["; ".join(filter(None, notes))].append(line.name)
        return found

    @property
    def skipped(self) -> dict[str, str]:
        done = {line.task.name for line in self.lines}
        left = (each for run in self.runs for each in run.skipped if each.task not in done)
        return {each.task: each.reason for each in left}

    @property
    def failures(self) -> dict[str, str]:
        return {each.encoder: each.reason for run in self.runs for each in run.failures}

    @cached_property
    def repeated_warnings(self) -> dict[str, str]:
        """Each warning that several tasks have, and which those are."""
        tasks = defaultdict(list)
        for line in self.lines:
            for text in dict.fromkeys(x for each in line.outcomes for x in each.task.warnings):
                tasks[text].append(line.name)
        everywhere = f"all {counted(len(self.lines), 'task')}"
        return {
            text: everywhere if len(names) == len(self.lines) else ", ".join(names)
            for text, names in tasks.items()
            if len(names) > 1
        }

    @property
    def systems(self) -> dict[str, dict[Line, float]]:
        """Every published figure, by system."""
        found: dict[str, dict[Line, float]] = defaultdict(dict)
        for line in self.lines:
            for each in line.published:
                probe = PROBE_TITLES.get(each.probe, each.probe)
                found[each.system + f" ({probe})" * (each.probe != "linear")][line] = each.score
        return found

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(each.source for line in self.lines for each in line.published))


def _lines(runs: Sequence[Results]) -> list[Line]:
    """Runs share a line only where they scored the same data in the same way."""
    groups = defaultdict(list)
    for run in runs:
        for outcome in outcomes_of(run):
            task = outcome.task
            key = task.name, task.corpus and task.corpus.title, task.metric, *task.sizes.items()
            groups[key].append(outcome)
    lines, seen = [], Counter[str]()
    for outcomes in groups.values():
        name = outcomes[0].task.name
        seen[name] += 1
        lines.append(Line(name if seen[name] == 1 else f"{name} ({seen[name]})", outcomes))
    return lines


def _mean(rows: list[Row | None]) -> float | None:
    return mean(row.test for row in rows if row) if all(rows) else None
