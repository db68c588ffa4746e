"""What `probe` and `tune` print."""

import shlex

from regraft.cli.output import print_lines, print_prose, print_table
from regraft.cli.suite_table import print_suite
from regraft.core.runs import Run
from regraft.core.timing import duration
from regraft.metrics.names import TITLES
from regraft.reporting.capacity import diagnoses_of
from regraft.reporting.contests import TunedOutcome, outcomes_of
from regraft.reporting.controls import compressions, perplexities, selectivities
from regraft.reporting.limits import limit_notes
from regraft.reporting.race import Commentary
from regraft.reporting.scores import only_sampled
from regraft.reporting.verdict import Outcome, megabytes, milliseconds


def print_run(run: Run) -> None:
    if run.results.suite:
        print_suite(run)
    else:
        for outcome in outcomes_of(run.results):
            _print_outcome(outcome)
    print_prose(f"{each.encoder} is left out: {each.reason}" for each in run.results.failures)
    print_limits(run)
    print_lines(["", f"Report: {run.report}"])
    if run.results.tasks[0].model.folder and not run.saved.collapsed:
        others = "Each task's model is in a folder beside that one."
        use = f"Use it: regraft predict {shlex.quote(str(run.model))} FILE"
        print_lines([use, others] if run.results.tasks[1:] else [use])


def print_limits(run: Run) -> None:
    if notes := limit_notes(run.results):
        print_prose(["", *(note.text for note in notes)])


def _print_outcome(outcome: Outcome) -> None:
    print()
    if isinstance(outcome, TunedOutcome):
        _print_contests(outcome)
    else:
        _print_ranking(outcome)
    if sets := outcome.by_test_set():
        print()
        print_table(sets[0], sets[1:], left=(0,))
    footnote = [
        "* corrected for having been chosen among many; the other rows are not"
    ] * outcome.best.corrected
    notes = [" ".join(outcome.verdict()), outcome.handover(), outcome.overlap(), outcome.sampling()]
    notes.append(outcome.frozen_only())
    print_prose([*footnote, "", *filter(None, notes)])
    if commentary := Commentary.of(outcome):
        _print_race(commentary)
    checks = [each.sentence for each in diagnoses_of(outcome)]
    checks += selectivities(outcome) + compressions(outcome) + perplexities(outcome.results)
    if checks:
        print_prose(["", *checks])


def _print_race(commentary: Commentary) -> None:
    headers, lines = commentary.table()
    sampled = " Their scores on samples:" * (len(headers) > 2 and not commentary.estimator)
    print_prose(["", commentary.summary() + sampled, ""])
    print_table(headers, lines, left=(0, len(headers) - 1))
    print_prose(["", *filter(None, [commentary.growth(), *commentary.cautions()])])


def _print_ranking(outcome: Outcome) -> None:
    others = [name for name in ("mrr@10", "recall@10") if name in outcome.best.others]
    rows = [
        [
            outcome.series(row),
            "" if row.layer is None else str(row.layer),
            f"{row.dev:.1f}",
            f"{'*' * row.corrected}{row.test:.1f}",
            "{:.1f} to {:.1f}".format(*row.interval),
            *(f"{row.others[name]:.1f}" for name in others),
            megabytes(row.size_mb),
            milliseconds(row.latency_ms),
            outcome.standing(row) + " on a sample" * only_sampled(row),
        ]
        for row in outcome.leaders
    ]
    headers = [
        "candidate",
        "layer",
        "dev",
        "test",
        "95% interval",
        *map(TITLES.__getitem__, others),
    ]
    print_table([*headers, "MB", "ms", "standing"], rows, left=(0, len(headers) + 2))


def _print_contests(outcome: TunedOutcome) -> None:
    rows = [
        [
            entry.name,
            entry.dev,
            entry.gain,
            entry.test,
            duration(entry.seconds),
            milliseconds(entry.best.latency_ms),
            entry.finding,
        ]
        for entry in outcome.entries
    ]
    headers = ["candidate", "dev", "gain (95%)", "test", "training", "ms", "finding"]
    print_table(headers, rows, left=(0, 6))
