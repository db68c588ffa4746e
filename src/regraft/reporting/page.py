"""The report: one HTML file with no script and nothing to fetch."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from regraft.core.evolution import SearchResults
from regraft.core.files import write_text
from regraft.core.multitask import MultitaskResults
from regraft.core.pretraining import PretrainingResults
from regraft.core.results import Breakdown, CoveragePoint, Results
from regraft.core.runs import AnyResults
from regraft.core.studies import StudyResults
from regraft.core.timing import duration
from regraft.core.wording import counted
from regraft.metrics.names import TITLES
from regraft.reporting import controls, heat, plots, race_plots, study_effects
from regraft.reporting.capacity import diagnoses_of
from regraft.reporting.contests import outcomes_of
from regraft.reporting.evolution import Chronicle
from regraft.reporting.findings import findings_of
from regraft.reporting.limits import limit_notes
from regraft.reporting.multitask import Transcript
from regraft.reporting.pretraining import Schooling
from regraft.reporting.probing_study import ProbingStudy
from regraft.reporting.race import Commentary
from regraft.reporting.scores import only_sampled
from regraft.reporting.study_arms import Arms
from regraft.reporting.study_layers import Layers
from regraft.reporting.templating import new_environment

LARGEST_MATRIX = 18
_COVERAGES = (100, 90, 75, 50, 25)


def write_report(path: Path, runs: Sequence[AnyResults | StudyResults]) -> None:
    labelled = [results for results in runs if isinstance(results, Results)]
    suites = [results for results in labelled if results.suite]
    page = (
        _environment()
        .get_template("report.html")
        .render(
            study=ProbingStudy(suites) if suites else None,
            studies=[
                study_effects.Effects(each) for each in runs if isinstance(each, StudyResults)
            ],
            schoolings=[Schooling(each) for each in runs if isinstance(each, PretrainingResults)],
            transcripts=[Transcript(each) for each in runs if isinstance(each, MultitaskResults)],
            chronicles=[Chronicle(each) for each in runs if isinstance(each, SearchResults)],
            outcomes=[each for run in labelled if not run.suite for each in outcomes_of(run)],
        )
    )
    write_text(path, page)


@cache
def _environment() -> jinja2.Environment:
    environment = new_environment(html=True)
    environment.filters.update(duration=duration, signed="{:+.1f}".format, counted=counted)
    environment.globals.update(
        plots=plots,
        race_plots=race_plots,
        commentary_on=Commentary.of,
        heat=heat,
        controls=controls,
        diagnoses_of=diagnoses_of,
        findings_of=findings_of,
        limit_notes=limit_notes,
        only_sampled=only_sampled,
        metric_titles=TITLES,
        confusion_matrix=_confusion_matrix,
        coverage_steps=_coverage_steps,
        arms_of=Arms,
        layers_of=Layers,
        is_shown=study_effects.is_shown,
        points=study_effects.signed,
        span=study_effects.span,
    )
    return environment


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
