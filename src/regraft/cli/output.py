"""Results on standard output."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from regraft.core.progress import plain_console, printable
from regraft.metrics.names import TITLES

if TYPE_CHECKING:
    from regraft import Evaluation, Run
    from regraft.jobs.evaluation import Against
    from regraft.reporting.contests import TunedOutcome
    from regraft.reporting.race import Commentary
    from regraft.reporting.verdict import Outcome

# Legal in JSON as they are, but a terminal obeys some, and others end a line for some readers.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def print_prose(paragraphs: Iterable[str]) -> None:
    console = plain_console(stderr=False)
    for paragraph in paragraphs:
        console.print(printable(paragraph))


def print_json(value: object, indent: int | None = None) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    print(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int], wrap: bool = False
) -> None:
    """The columns at the positions in `left` are words, and the others numbers."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, header in enumerate(headers):
        table.add_column(
            printable(header),
            justify="left" if index in left else "right",
            no_wrap=(index > 0) != wrap,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(printable, row))
    console = plain_console(stderr=False)
    if not console.is_terminal:
        console.width, console.soft_wrap = 200, False
    console.print(table)


def print_run(run: "Run") -> None:
    from regraft.reporting.contests import outcomes_of

    if run.results.suite:
        from regraft.cli.suite_table import print_suite

        print_suite(run)
    else:
        for outcome in outcomes_of(run.results):
            _print_outcome(outcome)
    print_prose(f"{each.encoder} is left out: {each.reason}" for each in run.results.failures)
    print_limits(run)
    print_lines(["", f"Report: {run.report}"])
    if run.results.tasks[0].model.folder:
        others = "Each task's model is in a folder beside that one."
        use = f"Use it: regraft predict {shlex.quote(str(run.model))} FILE"
        print_lines([use, others] if run.results.tasks[1:] else [use])


def print_limits(run: "Run") -> None:
    from regraft.reporting.limits import limit_notes

    if notes := limit_notes(run.results):
        print_prose(["", *(note.text for note in notes)])


def _print_outcome(outcome: "Outcome") -> None:
    from regraft.reporting.capacity import diagnoses_of
    from regraft.reporting.contests import TunedOutcome
    from regraft.reporting.controls import compressions, perplexities, selectivities
    from regraft.reporting.race import Commentary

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
    print_prose([*footnote, "", *filter(None, notes)])
    if commentary := Commentary.of(outcome):
        _print_race(commentary)
    checks = [each.sentence for each in diagnoses_of(outcome)]
    checks += selectivities(outcome) + compressions(outcome) + perplexities(outcome.results)
    if checks:
        print_prose(["", *checks])


def _print_race(commentary: "Commentary") -> None:
    headers, lines = commentary.table()
    sampled = " Their scores on samples:" * (len(headers) > 2 and not commentary.estimator)
    print_prose(["", commentary.summary() + sampled, ""])
    print_table(headers, lines, left=(0, len(headers) - 1))
    print_prose(["", *filter(None, [commentary.growth(), *commentary.cautions()])])


def _print_ranking(outcome: "Outcome") -> None:
    from regraft.reporting.scores import only_sampled
    from regraft.reporting.verdict import megabytes, milliseconds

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


def _print_contests(outcome: "TunedOutcome") -> None:
    from regraft.core.timing import duration
    from regraft.reporting.verdict import milliseconds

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


def print_evaluation(evaluation: "Evaluation") -> None:
    low, high = evaluation.interval
    others = ", ".join(
        f"{TITLES.get(metric, metric.replace('_', ' '))} {score:.2f}"
        for metric, score in evaluation.scores.items()
        if metric != evaluation.metric
    )
    unit = f"queries, in {evaluation.documents:,} documents" if evaluation.documents else "examples"
    print(
        f"{TITLES[evaluation.metric]} {evaluation.score:.2f} (95% interval {low:.1f} to "
        f"{high:.1f}) on {evaluation.examples:,} {unit}\n{others}"
    )
    if evaluation.classes:
        print()
        rows = [
            [
                each.label,
                f"{each.support:,}",
                *(f"{x:.1f}" for x in (each.precision, each.recall, each.f1)),
            ]
            for each in evaluation.classes
        ]
        print_table(["label", "count", "precision", "recall", "F1"], rows, left=(0,))
    if evaluation.slices:
        print()
        rows = [
            [
                f"{each.column}: {each.value}",
                f"{each.examples:,}",
                f"{each.score:.1f}",
                "{:.1f} to {:.1f}".format(*each.interval),
            ]
            for each in evaluation.slices
        ]
        print_table(["slice", "examples", "score", "95% interval"], rows, left=(0,))
    if evaluation.against:
        _print_against(evaluation.against, TITLES[evaluation.metric])


def _print_against(other: "Against", metric: str) -> None:
    if changed := [each for each in other.classes if each.difference]:
        print()
        rows = [
            [
                each.label,
                f"{each.support:,}",
                *(f"{x:.1f}" for x in (each.f1, each.other_f1)),
                f"{each.difference:+.1f}",
            ]
            for each in changed
        ]
        print_table(["label", "count", "F1", "other's F1", "difference"], rows, left=(0,))
    margin = f"{other.tolerance:g} point{'s' * (other.tolerance != 1)}"
    finding = {
        "better": "This model is better.",
        "worse": "This model is worse.",
        "tied": f"They are tied: the difference is shown to be within {margin}.",
        "undecided": f"Undecided: these examples show neither a difference nor a tie to {margin}.",
    }[other.outcome]
    lines = [
        f"The other model, {other.model}, has {metric} {other.score:.2f} "
        + "(95% interval {:.1f} to {:.1f}).".format(*other.interval),
        f"The difference is {other.difference:+.2f} "
        + "(paired 95% interval {:+.2f} to {:+.2f}).".format(*other.difference_interval),
    ]
    if other.only_model_right is not None:
        lines.append(
            f"Examples that only this model gets right: {other.only_model_right:,}. "
            f"Only the other: {other.only_other_right:,}."
        )
    print_prose(["", *lines, finding])
