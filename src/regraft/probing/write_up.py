"""A finished comparison as a run folder: the ranking, the chosen model and the predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from regraft.core.documents import write_documents
from regraft.core.results import Handover, Pick, Picks, Results, Row, Skipped, TaskRecord, Verdict
from regraft.core.runs import MODEL, PREDICTIONS
from regraft.core.stamps import now, versions
from regraft.core.types import MATCHING_KINDS
from regraft.models.model import Model
from regraft.probing.candidates import manifest_of, settle_close_calls
from regraft.probing.comparison import Comparison
from regraft.probing.fitting import Problem
from regraft.probing.lineup import Lineup
from regraft.probing.plan import Plan
from regraft.probing.predictions import write_predictions
from regraft.probing.ranking import rank
from regraft.runtime.manifest import Score
from regraft.tasks.breakdown import Judged
from regraft.tasks.stored import write_task


@dataclass(frozen=True, kw_only=True)
class Call:
    """What was asked for."""

    command: str
    invocation: str
    options: dict[str, Any]
    suite: str | None = None
    skipped: Sequence[Skipped] = ()


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The model to save: one of the ranking's picks, or a row that a verdict chose."""

    pick: Pick
    row: int | None = None
    verdict: Verdict | None = None
    chosen_among: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """Rows that won on dev data, beside the ranking's picks, each with its rivals."""


@dataclass(frozen=True, kw_only=True)
class Part:
    """One task of a run."""

    comparison: Comparison
    choice: Choice
    description: list[str]
    predictions: str = PREDICTIONS
    model: str | None = MODEL
    """Like `predictions`, a folder inside the run's. With None, no model is saved."""


def write_up(folder: Path, lineup: Lineup, call: Call, parts: Sequence[Part]) -> Results:
    plan = lineup.plan
    tasks, rows, picks = [], list[Row](), {}
    for part in parts:
        task, own, chosen = _write_task(folder, plan, part)
        first = len(rows)
        handover = task.model.model_copy(update={"row": first + task.model.row})
        verdict = task.verdict and task.verdict.shifted(first)
        tasks.append(task.model_copy(update={"model": handover, "verdict": verdict}))
        picks[task.name] = Picks(best=first + chosen.best, lean=first + chosen.lean)
        rows += own
    if plan.with_text and call.suite is None:
        problem = parts[0].comparison.problem
        write_task(folder, problem.task, problem.splits)
    return Results(
        command=call.command,
        invocation=call.invocation,
        options=call.options,
        created=now(),
        seed=plan.seed,
        versions=versions(),
        device=str(lineup.loading.device),
        threads=torch.get_num_threads(),
        suite=call.suite,
        tasks=tasks,
        skipped=list(call.skipped),
        encoders=lineup.encoders,
        failures=lineup.failures,
        rows=rows,
        picks=picks,
        seconds=lineup.clock.seconds(),
    )


def _write_task(folder: Path, plan: Plan, part: Part) -> tuple[TaskRecord, list[Row], Picks]:
    problem, candidates, choice = part.comparison.problem, part.comparison.candidates, part.choice
    task, splits = problem.task, problem.splits
    ranked = partial(
        rank,
        problem,
        candidates,
        choice.chosen_among,
        tolerance=plan.tolerance,
        seed=plan.seed,
        folder=part.predictions,
    )
    rows, picks = ranked()
    index = getattr(picks, choice.pick) if choice.row is None else choice.row
    chosen = candidates[index]
    fitted_on_all = len(splits.train) == len(problem.corpus.inputs)
    anew = plan.refit and bool(part.model) and not fitted_on_all and task.kind not in MATCHING_KINDS
    built = chosen.build(anew) if part.model else None
    exact = built and isinstance(built.model, Model) and not anew
    if built and exact and settle_close_calls(problem, chosen.fit, built):
        rows, picks = ranked()
    handover = _handover(problem, part, index, rows[index], anew)
    labels = problem.gold.labels if anew else problem.gold.labels[: problem.gold.known]
    if built and part.model:
        score = Score(value=rows[index].test, interval=rows[index].interval, note=handover.note)
        manifest = manifest_of(problem, built, chosen.method, refit=anew)
        built.model.save(folder / part.model, manifest.model_copy(update={"score": score}))
        if task.documents:
            write_documents(folder / part.model, task.documents, with_text=plan.with_text)
    write_predictions(folder, problem, candidates, rows, with_text=plan.with_text)
    answers = chosen.fit.tests[0] if chosen.fit.tests else chosen.fit.dev
    judged = Judged(problem.corpus, splits.judged, answers.values, answers.confidence)
    record = TaskRecord(
        name=task.name,
        corpus=task.corpus,
        kind=task.kind,
        metric=task.metric,
        warnings=[*task.warnings, *part.comparison.warnings],
        text=list(task.text),
        label=list(task.label),
        labels=list(labels),
        positive=task.positive,
        derived=task.derived,
        asking=task.asking,
        description=part.description,
        scheme=splits.scheme,
        folds=len(splits.folds),
        sizes=splits.sizes(),
        tolerance=plan.tolerance,
        model=handover,
        verdict=choice.verdict,
        race=part.comparison.race,
        chance=judged.chance(plan.seed),
        breakdown=judged.breakdown(splits.judged_name, seed=plan.seed, with_text=plan.with_text),
        overlap=judged.overlap(splits.seen),
    )
    return record, rows, picks


def _handover(problem: Problem, part: Part, index: int, row: Row, anew: bool) -> Handover:
    splits, everything = problem.splits, len(problem.corpus.inputs)
    on_sample = row.sampled and not row.sampled.refitted and row.sampled.examples
    trained_on = on_sample or len(splits.train)
    fitted_on = everything if anew else trained_on
    if splits.scheme == "cross-validation":
        whose = f"Its score belongs to the {len(splits.folds)} cross-validation fits"
    elif anew:
        whose = f"Its score belongs to the earlier fit on {trained_on:,}"
    else:
        whose = "That very fit was scored"
    scored = f"on {len(splits.judged):,} {splits.judged_name} examples"
    correction = ", corrected for its being the best of many" if row.corrected else ""
    share = "all " if fitted_on == everything else "a sample of " if on_sample else ""
    note = f"Fitted on {share}{fitted_on:,} examples. {whose}, {scored}{correction}."
    if problem.task.kind in MATCHING_KINDS and row.training is None:
        scored = scored if splits.tests else "on those same ones"
        chosen = f"It was chosen on {len(splits.dev):,} examples"
        note = f"Nothing was fitted. {chosen}, and scored {scored}{correction}."
    return Handover(
        folder=part.model,
        pick=part.choice.pick,
        row=index,
        fitted_on=fitted_on,
        refit=fitted_on == everything,
        note=note,
    )
