"""What a run found, in words and as a short ranking. The terminal and the page share these."""

from dataclasses import dataclass

from regraft.core.results import Results, Row, TaskRecord
from regraft.metrics.names import TITLES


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
    def metric(self) -> str:
        title = TITLES[self.task.metric]
        return f"{title} of {self.task.positive}" if self.task.metric == "f1" else title

    @property
    def ranked(self) -> list[Row]:
        rows = [row for row in self.results.rows if row.task == self.task.name]
        return sorted(rows, key=lambda row: (row is not self.best, -row.dev, row.operations))

    @property
    def leaders(self) -> list[Row]:
        """The picks, the baselines and each encoder's best layer."""
        tops = {self.series(row): row for row in reversed(self.ranked)}
        kept = [self.best, self.lean, *tops.values()]
        return [row for row in self.ranked if any(row is each for each in kept)]

    def series(self, row: Row) -> str:
        """A name for the rows that differ from this one in their layer or seed only."""
        poolings = {each.pooling for each in self.results.rows if each.encoder == row.encoder}
        poolings.discard(None)
        names = {each.encoder for each in self.results.rows}
        short = _last_part(row.encoder)
        unique = sum(_last_part(name) == short for name in names) == 1
        details = [row.pairing, row.pooling if len(poolings) > 1 else None]
        detail = ", ".join(filter(None, [row.method if row.training else None, *details]))
        return (short if unique else row.encoder) + (f" ({detail})" if detail else "")

    def title(self, row: Row) -> str:
        if row.baseline:
            return f"the {row.encoder} baseline"
        if row.training:
            return self.series(row)
        return f"{self.series(row)} at layer {row.layer}"

    def standing(self, row: Row) -> str:
        return (
            f"{row.standing}, lean" if row is self.lean and row is not self.best else row.standing
        )

    def verdict(self) -> list[str]:
        best, lean = self.best, self.lean
        low, high = best.interval
        score = f"{self.metric} {best.test:.1f} (95% interval {low:.1f} to {high:.1f})"
        if best.baseline:
            sentences = [f"No encoder beat {self.title(best)} on dev data. It has {score}."]
        else:
            sentences = [f"The best is {self.title(best)}, with {score}."]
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
            return [f"It is not shown to beat guessing, which scores {self.task.chance:.1f}."]
        if any(row.method == "majority" for row in close):
            return ["Nothing is shown to do better than ignoring the text."]
        if close and not self.best.baseline and close[0] is not self.lean:
            return [f"It is not shown to beat {self.title(close[0])}, at {close[0].test:.1f}."]
        if undecided and self.lean is self.best:
            others = "1 other candidate" if len(undecided) == 1 else f"{len(undecided)} others"
            return [f"There is too little data to tell it from {others}."]
        return []

    def handover(self) -> str:
        alone = self.task.model.pick == "lean" and self.lean is self.best
        why = ", as nothing cheaper is tied with it" if alone else ""
        return f"The saved model is {self.title(self.saved)}{why}. {self.task.model.note}"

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


def _last_part(name: str) -> str:
    last = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return name if last in ("", ".", "..", "model", "encoder") else last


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
