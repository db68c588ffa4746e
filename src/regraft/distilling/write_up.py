"""A finished distillation as a run folder."""

from pathlib import Path

from regraft.core.records import write_record
from regraft.core.results import Distillation, Lead, Results, rounded
from regraft.core.runs import MODEL
from regraft.distilling.costs import price
from regraft.distilling.lessons import FREE
from regraft.distilling.school import STUDENT, School
from regraft.metrics.bootstrap import Resampled, finding
from regraft.probing import write_up as probing
from regraft.runtime.manifest import MANIFEST, read_manifest


def write_up(folder: Path, school: School, call: probing.Call, description: list[str]) -> Results:
    with school.lineup.clock("timing"):
        price(school)
    choice = probing.Choice(pick="student", row=STUDENT)
    part = probing.Part(comparison=school.comparison, choice=choice, description=description)
    results = probing.write_up(folder, school.lineup, call, [part])
    (task,) = results.tasks
    note = task.model.note
    if not school.labelled:
        note = "With no labels, its score says how well it agrees with its teacher."
        manifest = read_manifest(folder / MODEL)
        score = manifest.score and manifest.score.model_copy(update={"note": note})
        write_record(folder / MODEL / MANIFEST, manifest.model_copy(update={"score": score}))
    changed = {
        "distillation": _record(school),
        "model": task.model.model_copy(update={"note": note}),
    }
    return results.model_copy(update={"tasks": [task.model_copy(update=changed)]})


def _record(school: School) -> Distillation:
    problem, rows = school.comparison.problem, school.comparison.candidates
    gold = next(iter(problem.tests.values()), problem.dev)
    tallies = [problem.tally(gold, (row.fit.tests or [row.fit.dev])[0].values) for row in rows]
    units = problem.corpus.units(problem.splits.judged)
    resampled = Resampled(tallies, units, school.options.seed)
    leads = {}
    for index, row in enumerate(rows):
        if index != STUDENT:
            interval = resampled.difference(STUDENT, index)
            leads[row.method] = Lead(
                points=round(resampled.scores[STUDENT] - resampled.scores[index], 2),
                interval=rounded(interval),
                finding=finding(interval, school.lineup.plan.tolerance),
            )
    kept, free = resampled.share(STUDENT, 0), int((school.lessons.owners == FREE).sum())
    return Distillation(
        method=school.plan.method,
        teacher=school.teacher.name,
        labelled=school.labelled,
        unlabelled=free,
        augmented=len(school.lessons.inputs) - free,
        asked=school.teacher.asked,
        temperature=school.plan.softening if school.softens else None,
        label_weight=school.label_weight if school.labelled and not school.vectors else None,
        general=school.general,
        kept=round(kept.score, 2) if kept else None,
        kept_interval=rounded(kept.interval) if kept else None,
        leads=leads,
    )
