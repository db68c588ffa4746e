"""What a run of `distil` found: how much of its teacher's score the student kept, and its cost."""

from dataclasses import dataclass

from regraft.core.results import Distillation, Interval, Row
from regraft.core.types import MATCHING_KINDS
from regraft.core.wording import conjoined, counted
from regraft.reporting.drawing import Plot, dashed_level, drawing, style_of, tick_logarithms
from regraft.reporting.intervals import ends, gain_within
from regraft.reporting.verdict import Outcome, megabytes, milliseconds

ROLES = {
    "teacher": "the teacher",
    "distilled": "the student",
    "alone": "the student with no teacher",
    "cut": "the teacher cut short",
}
_STILL_RISING = 0.3  # Points, in the last third of training.


@dataclass(frozen=True)
class DistilledOutcome(Outcome):
    @property
    def record(self) -> Distillation:
        assert self.task.distillation
        return self.task.distillation

    @property
    def teacher(self) -> Row:
        return self.rows[0]

    @property
    def gives_vectors(self) -> bool:
        return self.task.kind in MATCHING_KINDS

    @property
    def measure(self) -> str:
        if self.record.labelled:
            return self.metric
        return f"{self.metric} with the teacher's {'cosines' if self.gives_vectors else 'answers'}"

    @property
    def scored_on(self) -> str:
        return "test" if self.teacher.tests else self.task.breakdown.split

    def series(self, row: Row) -> str:
        return ROLES[row.method].removeprefix("the ")

    def title(self, row: Row) -> str:
        return f"{self.names[row.encoder]}, {counted(int(row.layer or 0), 'layer')}"

    def score(self, row: Row) -> tuple[float, Interval]:
        """Never corrected: the student is saved whatever it scores, so no row was chosen."""
        return (row.dev, row.dev_interval) if row.corrected else (row.test, row.interval)

    def speed(self, row: Row) -> float:
        return self.teacher.latency_ms / row.latency_ms

    def table(self) -> tuple[list[str], list[list[str]]]:
        headers = ["model", "layers", self.scored_on, "95% interval"]
        headers += ["student's lead (95%)", "parameters", "MB", "ms", "speed"]
        rows = []
        for row in self.rows:
            (score, interval), lead = self.score(row), self.record.leads.get(row.method)
            ahead = gain_within(lead.points, lead.interval) if lead else ""
            cells = [self.series(row), str(row.layer), f"{score:.1f}"]
            cells += [ends(interval), ahead, _count(row.parameters)]
            cells += [megabytes(row.size_mb), milliseconds(row.latency_ms)]
            rows.append([*cells, f"{self.speed(row):.1f}×"])
        return headers, rows

    def verdict(self) -> list[str]:
        student, teacher, record = self.saved, self.teacher, self.record
        (score, interval), theirs = self.score(student), self.score(teacher)[0]
        speed = f"{self.speed(student):.1f} times as fast"
        size = f"{100 * student.parameters / teacher.parameters:.0f}% of the size"
        if not record.labelled:
            held = f"{self.measure} is {score:.1f} (95% interval {ends(interval)})"
            sentences = [f"The student is {speed} as its teacher, at {size}. Its {held}."]
        elif record.kept is None or record.kept_interval is None:
            held = f"{self.metric} {score:.1f} against its teacher's {theirs:.1f}"
            sentences = [f"The student has {held}, and is {speed}, at {size}."]
        else:
            low, high = record.kept_interval
            sentences = [
                f"The student keeps {record.kept:.1f}% of its teacher's {self.metric} ({score:.1f} "
                f"against {theirs:.1f}; 95% interval {low:z.0f}% to {high:z.0f}%), and is {speed}, "
                f"at {size}."
            ]
        if student.collapsed:
            sentences.insert(0, "The student collapsed to one answer, so do not use it.")
        return sentences + self.shortening(student) + self._rivals() + self._doubts()

    def _rivals(self) -> list[str]:
        sentences, undecided = [], []
        for method in filter(self.record.leads.get, ("alone", "cut")):
            lead, rival = self.record.leads[method], ROLES[method]
            gap = f"{abs(lead.points):.1f} points"
            if lead.finding == "undecided":
                undecided.append(f"{rival} ({lead.points:+.1f})")
                continue
            sentences.append(
                {
                    "better": f"It beats {rival} by {gap}.",
                    "worse": f"It is {gap} behind {rival}.",
                    "tied": f"It is tied with {rival}.",
                }[lead.finding]
            )
        if undecided:
            sentences.append(f"It is not shown to differ from {' or '.join(undecided)}.")
        return sentences

    def _without_a_teacher(self) -> list[str]:
        """Why the teacher added little, and the cheaper way that did best. Judged on dev."""
        record, student, advice = self.record, self.saved, []
        rivals = {row.method: row for row in self.rows if row.method in ("alone", "cut")}
        if (alone := rivals.get("alone")) and record.leads["alone"].finding != "better":
            if alone.dev >= self.teacher.dev:
                advice.append(
                    f"The teacher has little to teach: on dev data it has {self.teacher.dev:.1f}, "
                    f"and the student with no teacher {alone.dev:.1f}."
                )
            elif not record.unlabelled:
                advice.append("A teacher adds most on text that has no labels: try --unlabelled.")
        best = max(rivals.values(), key=lambda row: row.dev, default=None)
        if best and best.training and best.dev > student.dev:
            advice.append(
                f"On dev data {ROLES[best.method]} did better ({best.dev:.1f} against "
                f"{student.dev:.1f}). To keep such a model, run regraft tune on that encoder with "
                f"--layers {best.layer} --rate {best.training.settings.rate:g}."
            )
        return advice

    def _doubts(self) -> list[str]:
        training, doubts = self.saved.training, []
        if self.score(self.saved)[1][0] <= self.task.chance:
            doubts.append(f"It is not shown to beat guessing: {self.guessing()}.")
        if self.record.labelled:
            doubts += self._without_a_teacher()
        if training and training.chosen_step == training.steps:
            curve = training.curve
            earlier = [point.dev for point in curve if point.step <= 0.7 * training.steps]
            if earlier and curve[-1].dev > max(earlier) + _STILL_RISING:
                doubts.append("Its dev score was still rising, so a longer run should help.")
        return doubts

    def handover(self) -> str:
        said = f"The saved model is the student: {self.title(self.saved)}. {self.task.model.note}"
        if self.record.labelled and self.record.unlabelled:
            said += f" It also learned from {counted(self.record.unlabelled, 'unlabelled text')}."
        return said

    def teaching(self) -> str:
        record, sizes = self.record, self.task.sizes
        shown = [counted(sizes["train"], "labelled example")] * record.labelled
        shown += [counted(record.unlabelled, "unlabelled text")] * bool(record.unlabelled)
        shown += [f"{record.augmented:,} copies with swapped words"] * bool(record.augmented)
        text = f" from {conjoined(shown)}" if record.labelled else ""
        parts = [f"It learned by the {record.method} method{text}."]
        if record.temperature:
            parts.append(f"The temperature was {record.temperature:g}.")
        if record.label_weight is not None:
            parts.append(f"A label had {record.label_weight:.0%} of its example's loss.")
        return " ".join(parts)

    def by_latency(self) -> Plot:
        note = "Sizes are beside the points."
        note += " The two students have the same." * ("alone" in self.record.leads)
        plot = Plot("Score against latency, with 95% intervals", note=note)
        with drawing(plot, "latency in ms (log scale)", f"{self.scored_on} {self.metric}") as axes:
            times = [row.latency_ms for row in self.rows]
            for index, row in enumerate(self.rows):
                (score, interval), style = self.score(row), style_of(plot, index, self.series(row))
                # The small models take much the same time, so only their ends tell intervals apart.
                upright = [row.latency_ms] * 2
                axes.plot(upright, interval, "_-", color=style["color"], alpha=0.55, ms=9, mew=1.5)
                axes.plot(row.latency_ms, score, linewidth=0, **style | {"markersize": 7})
                if row.method == "alone":  # Its size is the student's.
                    continue
                slowest = max(e.latency_ms for e in self.rows if e.method in ("distilled", "cut"))
                side = -1 if row.latency_ms < slowest else 1
                axes.annotate(
                    f"{megabytes(row.size_mb)} MB",
                    (row.latency_ms, score),
                    (9 * side, 0),
                    textcoords="offset points",
                    ha="left" if side > 0 else "right",
                    va="center",
                    color=style["color"],
                )
            tick_logarithms(axes, (1, 2, 5))
            axes.set_xlim(min(times) / 2, max(times) * 2)
        return plot

    def learning(self) -> Plot:
        plot = Plot("Dev score against steps")
        with drawing(plot, "steps", f"dev {self.metric}") as axes:
            dashed_level(axes, self.teacher.dev)
            plot.explain("╌", "teacher")
            for index, row in enumerate(self.rows):
                if row.training:
                    steps, scores = zip(*((e.step, e.dev) for e in row.training.curve), strict=True)
                    axes.plot(steps, scores, lw=1.4, **style_of(plot, index, self.series(row)))
            axes.set_xlim(left=0)
        if self.record.method == "tinybert" and not self.gives_vectors:
            plot.note = "The student's head starts to learn only once its layers have."
        return plot


def _count(parameters: int) -> str:
    return f"{parameters / 1e6:.1f}M" if parameters >= 1e6 else f"{parameters:,}"
