"""The best encoder of a probe run that a baseline won."""

from pathlib import Path

from regraft.core.runs import MODEL, Run
from regraft.core.timing import Stopwatch
from regraft.estimators.table import Table
from regraft.jobs import runs
from regraft.probing.comparison import Comparison
from regraft.probing.fitting import Problem
from regraft.probing.plan import Plan
from regraft.probing.write_up import Call, Choice, write_up
from regraft.reporting.card import write_card
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.splits import Corpus, make_splits


def best_encoder(run: Run, table: Table, folder: Path, device: str | None) -> Run:
    """The same run again, from the cached features, saving only its best encoder's model."""
    results, rows = run.results, run.rows
    probes = [index for index, row in enumerate(rows) if not row.baseline]
    best = min(probes, key=lambda index: (-rows[index].dev, rows[index].operations))
    task = load_task(table.rows, reading=Reading.of(**table.reading))
    plan = Plan(
        encoders=[each.name for each in results.encoders],
        layers=[row.layer for row in rows if isinstance(row.layer, int)],
        poolings=[],
        layouts=runs.layouts_for(task, None),
        prefix=None,
        window=None,
        device=device,
        dtype="float32",
        allow_pickle=False,
        tolerance=results.tasks[0].tolerance,
        seed=results.seed,
        refit=True,
        with_text=False,
    )
    call = Call(
        command=results.command,
        invocation=results.invocation,
        options=results.options,
        description=results.tasks[0].description,
    )
    corpus = Corpus(task)
    problem = Problem(corpus, make_splits(corpus, plan.seed))
    with Comparison(problem, plan, Stopwatch()) as comparison, runs.drafting(folder) as draft:
        comparison.run()
        choice = Choice(pick="frozen", row=best, chosen_among={best: probes})
        results = write_up(draft, comparison, call, choice)
        write_card(draft / MODEL, results)
    return Run(folder, results)
