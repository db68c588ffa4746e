"""`regraft study`: its flags, and its effects."""

from typing import Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import COLUMNS, RESULT, RUNNING, Texts, flag, keywords

DATA = Group("Your data", sort_key=0.5)
DESIGN = Group("The design", sort_key=1)


def study(
    study: Annotated[
        str,
        flag(
            "A .toml file, or architecture, objective, sentence-task, data, transfer, adaptation "
            "or languages."
        ),
    ],
    /,
    *,
    dry_run: Annotated[bool, flag("Only say what it would cost.")] = False,
    corpora: Annotated[
        str | None, flag("The folder of the study's corpora.", "--data", group=DATA)
    ] = None,
    input: Annotated[
        Texts, flag("Text to pretrain on: PATH, or NAME=PATH. Repeatable.", group=DATA)
    ] = None,
    task: Annotated[
        Texts, flag("One of its tasks, a labelled file, or a suite. Repeatable.", group=DATA)
    ] = None,
    dev: Annotated[str | None, flag("That file's data to choose on.", group=DATA)] = None,
    test: Annotated[
        Texts, flag("That file's test data: FILE or NAME=FILE. Repeatable.", group=DATA)
    ] = None,
    limit: Annotated[
        int | None, flag("The most examples in a split, or 0 for all.", group=DATA)
    ] = None,
    encoder: Annotated[
        Texts,
        flag(
            "In place of the study's. Several are one more factor.", "--encoder", "-e", group=DESIGN
        ),
    ] = None,
    only: Annotated[
        Texts, flag("FACTOR=LEVEL: keep these levels. Repeatable.", group=DESIGN)
    ] = None,
    settings: Annotated[
        Texts,
        flag("Any key of the file, such as pretrain.size=mini. Repeatable.", "--set", group=DESIGN),
    ] = None,
    seeds: Annotated[int | None, flag("How many each arm is run under.", group=DESIGN)] = None,
    steps: Annotated[
        int | None, flag("Of the first arm's pretraining, or else of each tuning.", group=DESIGN)
    ] = None,
    budget: Annotated[
        str | None, flag("The time for all pretraining, or else all tuning: 2h.", group=DESIGN)
    ] = None,
    out: Annotated[
        str | None, flag("The study's folder. runs/NAME by default.", group=RESULT)
    ] = None,
    tolerance: Annotated[
        float | None, flag("How many points apart is a tie. 1 by default.", group=RESULT)
    ] = None,
    kind: Annotated[
        str | None, flag("That of a labelled file, as for probe.", group=COLUMNS)
    ] = None,
    seed: Annotated[int, flag("The first seed. It also decides splits.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    reading: flags.ScoringFlags | None = None,
) -> None:
    """Vary some factors and hold the rest; report each one's effect, with its interval.

    Example: regraft study sentence-task --input books/ --task tickets.csv --budget 1h
    """
    found = regraft.study(**keywords(locals()))
    if isinstance(found, regraft.StudyCost):
        _print_cost(found)
    else:
        _print_effects(found)


def _print_cost(cost: "regraft.StudyCost") -> None:
    from regraft.reporting.study_arms import cost_summary, cost_table
    from regraft.reporting.study_effects import troubles

    output.print_prose([cost.question, ""] if cost.question else [])
    output.print_table(*cost_table(cost), left=[0])
    tasks = (f"{task.name} ({task.sizes['train']:,} to train)" for task in cost.tasks)
    output.print_prose(["", f"Tasks: {', '.join(tasks)}.", *troubles(cost)])
    output.print_prose([cost_summary(cost)])
    output.print_lines(["", f"Study file: {cost.file}"])


def _print_effects(found: "regraft.Study") -> None:
    from regraft.reporting.study_arms import Arms
    from regraft.reporting.study_effects import Effects

    effects = Effects(found.results)
    for grid in [effects.score_grid(), *(scores for scores, _ in effects.by_test_set())]:
        print()
        output.print_table([grid.title or "arm", *grid.headers[1:]], grid.plain(), left=[0])
    if effects.main:
        print()
        output.print_table(*effects.main_table(), left=[0, 1, 4])
    notes = [*Arms(found.results).equality(), *effects.cautions()]
    output.print_prose(["", effects.headline(), " ".join(notes), *effects.troubles()])
    output.print_lines(["", f"Report: {found.report}"])
