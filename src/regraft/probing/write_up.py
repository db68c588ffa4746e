"""A finished comparison as a run folder: the ranking, the chosen model and the predictions."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from regraft.core.results import Handover, Pick, Results, Row, TaskRecord, Verdict
from regraft.core.runs import MODEL
from regraft.core.version import __version__
from regraft.models.model import Model
from regraft.probing.candidates import manifest_of, settle_close_calls
from regraft.probing.comparison import Comparison
from regraft.probing.fitting import Problem
from regraft.probing.predictions import write_predictions
from regraft.probing.ranking import rank
from regraft.runtime.manifest import Score
from regraft.tasks.breakdown import Judged
from regraft.tasks.stored import write_task

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy")


@dataclass(frozen=True, kw_only=True)
class Call:
    """What was asked for, and what was said of the data."""

    command: str
    invocation: str
    options: dict[str, Any]
    description: list[str]


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The model to save: one of the ranking's picks, or a row that a verdict chose."""

    pick: Pick
    row: int | None = None
    verdict: Verdict | None = None
    chosen_among: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """Rows that won on dev data, beside the ranking's picks, each with its rivals."""


def write_up(folder: Path, comparison: Comparison, call: Call, choice: Choice) -> Results:
    problem, plan, candidates = comparison.problem, comparison.plan, comparison.candidates
    task, splits = problem.task, problem.splits
    ranked = partial(
        rank, problem, candidates, choice.chosen_among, tolerance=plan.tolerance, seed=plan.seed
    )
    rows, picks = ranked()
    index = getattr(picks, choice.pick) if choice.row is None else choice.row
    chosen = candidates[index]
    anew = plan.refit and len(splits.train) < len(problem.corpus.inputs)
    built = chosen.build(anew)
    if (
        isinstance(built.model, Model)
        and not anew
        and settle_close_calls(problem, chosen.fit, built)
    ):
        rows, picks = ranked()
    handover = _handover(problem, choice.pick, index, rows[index], anew)
    score = Score(value=rows[index].test, interval=rows[index].interval, note=handover.note)
    manifest = manifest_of(problem, built, chosen.method, refit=anew)
    built.model.save(folder / MODEL, manifest.model_copy(update={"score": score}))
    write_predictions(folder, problem, candidates, rows, with_text=plan.with_text)
    if plan.with_text:
        write_task(folder, task, splits)
    answers = chosen.fit.tests[0] if chosen.fit.tests else chosen.fit.dev
    judged = Judged(problem.corpus, splits.judged, answers.values, answers.confidence)
    record = TaskRecord(
        name=task.name,
        kind=task.kind,
        metric=task.metric,
        warnings=[*task.warnings, *comparison.warnings],
        text=list(task.text),
        label=list(task.label),
        labels=list(manifest.labels),
        positive=task.positive,
        description=call.description,
        scheme=splits.scheme,
        folds=len(splits.folds),
        sizes=splits.sizes(),
        tolerance=plan.tolerance,
        model=handover,
        verdict=choice.verdict,
        chance=judged.chance(plan.seed),
        breakdown=judged.breakdown(splits.judged_name, seed=plan.seed, with_text=plan.with_text),
        overlap=judged.overlap(splits.seen),
    )
    libraries = {name: version(name) for name in _LIBRARIES}
    return Results(
        command=call.command,
        invocation=call.invocation,
        options=call.options,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        seed=plan.seed,
        versions={"regraft": __version__, "python": platform.python_version(), **libraries},
        device=str(comparison.loading.device),
        threads=torch.get_num_threads(),
        tasks=[record],
        encoders=comparison.encoders,
        failures=comparison.failures,
        rows=rows,
        picks={task.name: picks},
        seconds=comparison.clock.seconds(),
    )


def _handover(problem: Problem, pick: Pick, index: int, row: Row, anew: bool) -> Handover:
    splits, everything = problem.splits, len(problem.corpus.inputs)
    fitted_on = everything if anew else len(splits.train)
    if splits.scheme == "cross-validation":
        whose = f"Its score belongs to the {len(splits.folds)} cross-validation fits"
    elif anew:
        whose = f"Its score belongs to the earlier fit on {len(splits.train):,}"
    else:
        whose = "Its score is its own"
    scored = f"on {len(splits.judged):,} {splits.judged_name} examples"
    correction = ", corrected for its being the best of many" if row.corrected else ""
    share = "all " if fitted_on == everything else ""
    note = f"Fitted on {share}{fitted_on:,} examples. {whose}, {scored}{correction}."
    return Handover(
        pick=pick, row=index, fitted_on=fitted_on, refit=fitted_on == everything, note=note
    )
