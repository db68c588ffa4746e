"""What a tune run found: whether tuning beat the frozen probe, and at what cost."""

from dataclasses import dataclass, replace
from statistics import mean, stdev

from regraft.core.race import Trial
from regraft.core.results import Contest, Modelling, Results, Row, Training, Verdict
from regraft.core.timing import duration
from regraft.core.types import COSINE
from regraft.reporting.distillation import DistilledOutcome
from regraft.reporting.intervals import gain_within
from regraft.reporting.verdict import Outcome, milliseconds


@dataclass(frozen=True)
class Entry:
    """A line of the table of strategies: the frozen probe, or one strategy over its seeds."""

    name: str
    rows: list[Row]
    seconds: float
    contest: Contest | None = None

    @property
    def best(self) -> Row:
        return max(self.rows, key=lambda row: row.dev)

    @property
    def trainings(self) -> list[Training]:
        return [row.training for row in self.rows if row.training]

    @property
    def modellings(self) -> list[Modelling]:
        return [each.modelling for each in self.trainings if each.modelling]

    @property
    def dev(self) -> str:
        return _over_seeds([row.dev for row in self.rows])

    @property
    def test(self) -> str:
        return "*" * self.best.corrected + _over_seeds([row.test for row in self.rows])

    @property
    def gain(self) -> str:
        return gain_within(self.contest.gain, self.contest.interval) if self.contest else ""

    @property
    def finding(self) -> str:
        if self.trainings and all(each.collapsed for each in self.trainings):
            return "collapsed"
        if self.contest:
            return self.contest.finding
        return "frozen" if self.best.method == COSINE else "the probe"


@dataclass(frozen=True)
class TunedOutcome(Outcome):
    @property
    def decided(self) -> Verdict:
        assert self.task.verdict
        return self.task.verdict

    @property
    def frozen(self) -> Row:
        return self.results.rows[self.decided.frozen]

    @property
    def entries(self) -> list[Entry]:
        entries = [Entry(self.title(self.frozen), [self.frozen], self.decided.frozen_seconds)]
        for contest in self.decided.contests:
            rows = [self.results.rows[index] for index in contest.rows]
            seconds = mean(row.training.seconds for row in rows if row.training)
            entries.append(Entry(self.series(rows[0]), rows, seconds, contest))
        return entries

    @property
    def language_stage(self) -> "TunedOutcome | None":
        """The same rows with the curves of their language-model stages, if any has one."""
        rows = [
            row.model_copy(update={"training": _language_stage(row)}) for row in self.results.rows
        ]
        if not any(row.training for row in rows):
            return None
        return replace(self, results=self.results.model_copy(update={"rows": rows}))

    def verdict(self) -> list[str]:
        probe, *contenders = self.entries
        if not contenders:
            return [f"Nothing was tuned. {self._score('The probe', self.frozen)}", *self._doubts()]
        entry = contenders[0]
        assert entry.contest
        contest, tolerance = entry.contest, self.task.tolerance
        subject = "Tuning" if entry.best.layer != "mix" else "A task model on the frozen encoder"
        rival = "the frozen encoder" if self.frozen.method == COSINE else "the linear probe"
        opening = {
            "better": f"{subject} beat {rival}",
            "worse": f"{subject} did worse than {rival}",
            "tied": f"{subject} is tied with {rival}, to {tolerance:g} "
            f"point{'s' * (tolerance != 1)}",
            "undecided": f"It is undecided whether {subject.lower()} beats {rival}",
        }[contest.finding]
        seeds = f", as the mean of {len(entry.rows)} seeds" if len(entry.rows) > 1 else ""
        choosing = "Out of fold" if self.task.folds > 1 else "On dev data"
        sentences = [
            f"{opening}.",
            *self.shortening(entry.best),
            f"{choosing}, {entry.name} is {_lead(contest.gain)} {probe.name} in {self.metric}"
            + "{} (95% interval {:+.1f} to {:+.1f}).".format(seeds, *contest.interval),
        ]
        if contest.test_gain is not None and contest.test_interval:
            sentences.append(
                f"On test data it is {_lead(contest.test_gain)} it "
                + "({:+.1f} to {:+.1f}).".format(*contest.test_interval)
            )
        cached = not self.frozen.training and not any(
            each.encoded for each in self.results.encoders
        )
        sentences.append(
            f"It took {duration(entry.seconds)} to train, against {duration(probe.seconds)}"
            f"{' from cached features' * cached}, and takes {milliseconds(entry.best.latency_ms)} "
            f"ms a request against {milliseconds(self.frozen.latency_ms)}."
        )
        if stages := [each.seconds for each in entry.modellings if each.steps]:
            sentences.append(
                f"Of that training, {duration(mean(stages))} went to the language model, which "
                "--lm-epochs 0 leaves out."
            )
        sentences += self._trials()
        if len(entry.rows) == 1:
            sentences.append("That is one seed: --seeds 3 would show how much seeds differ.")
        return sentences + self._doubts()

    def _trials(self) -> list[str]:
        if not self.decided.trials:
            return []
        leader, *others = trials = self.decided.trials
        level = len({f"{each.dev:.1f}" for each in trials}) == 1

        def standing(trial: Trial) -> str:
            return f"a loss of {trial.dev_loss:.3f}" if level else f"{trial.dev:.1f}"

        return [
            f"{self.names[each.encoder]} was tuned only for a trial of {each.step:,} of its "
            f"{each.steps:,} steps. It then had {standing(each)} on dev data, and "
            f"{self.names[leader.encoder]} {standing(leader)}. With -e, each is tuned to the end."
            for each in others
        ]

    def _doubts(self) -> list[str]:
        doubts = [
            f"{entry.name} collapsed to one answer"
            + (f" in {count} of {len(entry.rows)} seeds." if len(entry.rows) > 1 else ".")
            for entry in self.entries
            if (count := sum(each.collapsed for each in entry.trainings))
        ]
        if self.saved.interval[0] <= self.task.chance:
            doubts.append(
                f"The {self.kept} model is not shown to beat guessing: {self.guessing()}."
            )
        if self.best.baseline:
            doubts.append(
                f"Ahead of all on dev data is {self.title(self.best)}, at {self.best.dev:.1f}, "
                "which `regraft probe` would hand over."
            )
        return doubts

    def handover(self) -> str:
        contests, why = self.decided.contests, ""
        if self.decided.forced:
            why = ", as asked"
        elif contests and contests[0].finding == "tied":
            why = ", since a tie goes to the frozen encoder"
        elif contests and contests[0].finding == "undecided":
            why = ", for its higher dev score alone"
        score = self._score("It", self.saved)
        model = f"The {self.kept} model is {self.title(self.saved)}{why}."
        return f"{model} {score} {self.task.model.note}"

    def _score(self, subject: str, row: Row) -> str:
        low, high = row.interval
        return f"{subject} has {self.metric} {row.test:.1f} (95% interval {low:.1f} to {high:.1f})."


def outcomes_of(results: Results) -> list[Outcome]:
    plain = DistilledOutcome if results.command == "distil" else Outcome
    return [(TunedOutcome if task.verdict else plain)(results, task) for task in results.tasks]


def _language_stage(row: Row) -> Training | None:
    if row.training and (modelling := row.training.modelling) and modelling.steps:
        return row.training.model_copy(update={"curve": modelling.curve})
    return None


def _lead(gain: float) -> str:
    return f"{abs(gain):.1f} points {'behind' if gain < 0 else 'ahead of'}"


def _over_seeds(scores: list[float]) -> str:
    return f"{mean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")
