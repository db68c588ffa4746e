"""What a run found, in words and as a short ranking. The terminal and the page share these."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from regraft.core.results import Results, Row, TaskRecord
from regraft.core.types import COSINE, MATCHING_KINDS, OWN_HEAD
from regraft.core.wording import counted
from regraft.metrics.names import TITLES
from regraft.reporting.names import PROBE_TITLES, short_names
from regraft.reporting.scores import is_probe, is_tuned, only_sampled


@dataclass(frozen=True)
class Outcome:
    results: Results
    task: TaskRecord

    @property
    def best(self) -> Row:
        return self.results.rows[self.results.picks[self.task.name].best]

    @property
    def lean(self) -> Row:
        return self.results.rows[self.results.picks[self.task.name].lean]

    @property
    def saved(self) -> Row:
        return self.results.rows[self.task.model.row]

    @property
    def kept(self) -> str:
        return "saved" if self.task.model.folder else "chosen"

    @property
    def metric(self) -> str:
        title = TITLES[self.task.metric]
        return f"{title} of {self.task.positive}" if self.task.metric == "f1" else title

    @cached_property
    def rows(self) -> list[Row]:
        return [row for row in self.results.rows if row.task == self.task.name]

    @cached_property
    def ranked(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: (row is not self.best, -row.dev, row.operations))

    @property
    def leaders(self) -> list[Row]:
        """The picks, the baselines, and each encoder's and probe's best layer and mix."""
        # A refit speaks for its series, even where it came out a little lower.
        falling = sorted(self.ranked, key=only_sampled)
        tops = {(self.series(row), row.layer == "mix"): row for row in reversed(falling)}
        kept = [self.best, self.lean, *tops.values()]
        return [row for row in self.ranked if any(row is each for each in kept)]

    @cached_property
    def names(self) -> dict[str, str]:
        return short_names(row.encoder for row in self.rows)

    @cached_property
    def by_series(self) -> dict[str, list[Row]]:
        """Without the baselines."""
        groups = defaultdict(list)
        for row in self.rows:
            if not row.baseline:
                groups[self.series(row)].append(row)
        return groups

    def series(self, row: Row) -> str:
        """A name for the rows that differ from this one in their layer or seed only."""
        poolings = {each.pooling for each in self.rows if each.encoder == row.encoder} - {None}
        method = row.method if is_tuned(row) else None
        if is_probe(row) and any(
            is_probe(each) and each.method not in ("linear", COSINE) for each in self.rows
        ):
            method = PROBE_TITLES[row.method]
        details = [
            method,
            row.pairing,
            row.pooling if poolings - {row.pooling} or row.pooling == OWN_HEAD else None,
        ]
        detail = ", ".join(filter(None, details))
        return self.names[row.encoder] + (f" ({detail})" if detail else "")

    def by_test_set(self) -> list[list[str]]:
        """A header and a line for each set, if there are several: the model beside its rivals."""
        sorts = {(row.baseline, is_tuned(row)): row for row in reversed(self.ranked)}
        del sorts[self.saved.baseline, is_tuned(self.saved)]
        rows = [self.saved, *sorted(sorts.values(), key=lambda row: row.baseline)]
        cell = "{:.1f} ({:.1f} to {:.1f})".format
        lines = [
            [
                name,
                f"{self.task.sizes[name]:,}",
                *(cell(row.tests[name], *row.intervals[name]) for row in rows),
            ]
            for name in self.saved.intervals
        ]
        return [["test set", "examples", *map(self.title, rows)], *lines] if lines[1:] else []

    def place(self, row: Row) -> str:
        return "with a mix of layers" if row.layer == "mix" else f"at layer {row.layer}"

    def title(self, row: Row) -> str:
        if row.baseline:
            return f"the {row.encoder} baseline"
        return self.series(row) if is_tuned(row) else f"{self.series(row)} {self.place(row)}"

    def standing(self, row: Row) -> str:
        return (
            f"{row.standing}, lean" if row is self.lean and row is not self.best else row.standing
        )

    def verdict(self) -> list[str]:
        best, lean = self.best, self.lean
        low, high = best.interval
        score = f"{self.metric} {best.test:.1f} (95% interval {low:.1f} to {high:.1f})"
        race = self.task.race
        hurried = race and (race.cut_short or any(each.left == "no time" for each in race.runners))
        among = " that --budget had time for" if hurried else ""
        if best.baseline and self.by_series:
            sentences = [f"No encoder{among} beat {self.title(best)} on dev data. It has {score}."]
        else:
            sentences = [f"The best{among} is {self.title(best)}, with {score}."]
        if lean is not best:
            sentences.append(
                f"Tied with it is {self.title(lean)}, at {lean.test:.1f}, which takes "
                f"{milliseconds(lean.latency_ms)} ms a request against "
                f"{milliseconds(best.latency_ms)}."
            )
        return sentences + self._doubts()

    def _doubts(self) -> list[str]:
        undecided = [row for row in self.ranked if row.standing == "undecided"]
        close = [row for row in self.ranked if row.baseline and row.standing != "worse"]
        if self.saved.interval[0] <= self.task.chance:
            return [f"It is not shown to beat guessing: {self.guessing()}."]
        if any(row.method == "majority" for row in close):
            return ["Nothing is shown to do better than ignoring the text."]
        if close and not self.best.baseline and close[0] is not self.lean:
            return [f"It is not shown to beat {self.title(close[0])}, at {close[0].test:.1f}."]
        if undecided and self.lean is self.best:
            own = all(row.encoder == self.best.encoder for row in undecided)
            others = counted(len(undecided), "other candidate") + " from the same encoder" * own
            return [f"There is too little data to tell it from {others}."]
        return []

    def shortening(self, row: Row) -> list[str]:
        if not (row.training and row.training.shortened):
            return []
        steps = counted(row.training.steps, "step")
        return [f"--budget cut its training to {steps}, so this says little of a full one."]

    def guessing(self) -> str:
        return f"its own answers, dealt out at random, score {self.task.chance:.1f}"

    def handover(self) -> str:
        alone = self.task.model.pick == "lean" and self.lean is self.best
        why = ", as nothing cheaper is tied with it" if alone else ""
        said = f"The {self.kept} model is {self.title(self.saved)}{why}. {self.task.model.note}"
        if self.saved.baseline and self.task.model.folder and self.task.kind in MATCHING_KINDS:
            return f"{said} It has no vectors to give: --pick encoder saves the best encoder."
        return said

    def frozen_only(self) -> str | None:
        """The manual's benchmark page has the evidence."""
        results = self.results
        if results.command != "probe" or results.suite or not results.encoders[1:]:
            return None
        return (
            "This ranks the encoders frozen. Tuning can close a gap of many points, or reverse a "
            "small one. To find out, give this run to regraft tune."
        )

    def sampling(self) -> str | None:
        sample = next((row.sampled for row in self.rows if row.sampled), None)
        if sample is None:
            return None
        return (
            f"Layers were compared on a sample of {sample.targets:,} training targets, and the "
            "best of each encoder and probe was refitted on all. The other layers' scores and "
            "standings are those of their fits on the sample, so they understate those layers."
        )

    def overlap(self) -> str | None:
        overlap = self.task.overlap
        if overlap is None:
            return None
        found = f"Scored examples that are copies of ones the model saw: {overlap.copies:,}."
        if overlap.clean_score is None:
            return f"{found} That is all of them, so the score says nothing about new text."
        return (
            f"{found} On the other {overlap.clean_examples:,}, its {self.metric} is "
            f"{overlap.clean_score:.1f}."
        )


def milliseconds(latency: float) -> str:
    return (
        f"{latency:.0f}"
        if latency >= 10
        else f"{latency:.1f}"
        if latency >= 1
        else f"{latency:.2f}"
    )


def megabytes(size: float) -> str:
    return f"{size:,.0f}" if size >= 10 else f"{size:.1f}" if size >= 0.1 else "<0.1"
