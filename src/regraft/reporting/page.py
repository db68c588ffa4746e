"""The report: one HTML file with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from regraft.core.files import write_text
from regraft.core.results import Breakdown, CoveragePoint, Results
from regraft.reporting import plots
from regraft.reporting.contests import duration, outcomes_of, signed
from regraft.reporting.verdict import megabytes, milliseconds

LARGEST_MATRIX = 18
_COVERAGES = (100, 90, 75, 50, 25)


def write_report(path: Path, runs: Sequence[Results]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regraft.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        score="{:.1f}".format,
        range=lambda interval: "{:.1f} to {:.1f}".format(*interval),
        commas="{:,}".format,
        milliseconds=milliseconds,
        megabytes=megabytes,
        duration=duration,
    )
    page = environment.get_template("report.html").render(
        outcomes=[outcome for results in runs for outcome in outcomes_of(results)],
        plots=plots,
        signed=signed,
        confusion_matrix=_confusion_matrix,
        coverage_steps=_coverage_steps,
    )
    write_text(path, page)


def _confusion_matrix(breakdown: Breakdown) -> dict[str, list[int]]:
    """Each true label's counts, by predicted label. Empty when it would be too large to read."""
    counts = {(each.gold, each.predicted): each.count for each in breakdown.confusions}
    place = {each.label: index for index, each in enumerate(breakdown.classes)}
    labels = sorted(
        {label for pair in counts for label in pair},
        key=lambda label: (place.get(label, len(place)), label[2:], label),
    )
    if len(labels) > LARGEST_MATRIX:
        return {}
    return {gold: [counts.get((gold, predicted), 0) for predicted in labels] for gold in labels}


def _coverage_steps(breakdown: Breakdown) -> list[CoveragePoint]:
    nearest = [
        min(breakdown.coverage, key=lambda point: abs(point.coverage - wanted))
        for wanted in _COVERAGES
    ]
    return list(dict.fromkeys(nearest))
