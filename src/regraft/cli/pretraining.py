"""`regraft pretrain`: its flags, its list of recipes, and its table of results."""

import shlex
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import RUNNING, SCALE, TEXT, Texts, flag, keywords, with_paths

if TYPE_CHECKING:
    from regraft import Pretraining

RECIPE = Group("Changing the recipe", sort_key=1)


def pretrain(
    recipe: Annotated[str | None, flag("A name from --list, or a TOML file.")] = None,
    /,
    *,
    data: Annotated[
        Texts, flag("Files or folders of text or pairs.", consume_multiple=True)
    ] = None,
    from_: Annotated[str | None, flag("Continue this model, and not a new one.", "--from")] = None,
    dev: flags.DevText = None,
    test: Annotated[Texts, flag("Text to report on.")] = None,
    list_: Annotated[bool, flag("Show the recipes, and what goes with what.", "--list")] = False,
    size: Annotated[
        str | None, flag("tiny (the default), mini, paper, or one from --list.", group=RECIPE)
    ] = None,
    architecture: Annotated[
        str | None, flag("One from --list, or FILE.py:Class.", group=RECIPE)
    ] = None,
    objective: Annotated[
        Texts,
        flag(
            "One from --list, a labelled file or FILE.py:Class. Repeatable; NAME:0.5 weights it.",
            group=RECIPE,
        ),
    ] = None,
    tokenizer: Annotated[
        str | None,
        flag("bpe, byte-bpe, wordpiece, unigram, words, characters or spelled.", group=RECIPE),
    ] = None,
    vocabulary: Annotated[int | None, flag("The most pieces.", group=RECIPE)] = None,
    layers: Annotated[int | None, flag("The depth.", group=RECIPE)] = None,
    width: Annotated[int | None, flag("Of a layer.", group=RECIPE)] = None,
    heads: Annotated[int | None, flag("Of attention.", group=RECIPE)] = None,
    window: Annotated[int | None, flag("The most pieces in one input.", group=RECIPE)] = None,
    settings: Annotated[
        Texts, flag("Any field, such as mask_rate=0.4. Repeatable.", "--set", group=RECIPE)
    ] = None,
    text: Annotated[
        Texts, flag("A table's text column. Twice for parallel text or pairs.", group=TEXT)
    ] = None,
    label: Annotated[
        str | None, flag("The column of a pair's class or score, or none.", group=TEXT)
    ] = None,
    positive: Annotated[
        str | None, flag("The label of like pairs, or their least score.", group=TEXT)
    ] = None,
    language: flags.Languages = None,
    code: Annotated[str | None, flag("The column of control codes.", group=TEXT)] = None,
    documents: flags.Documents = None,
    encoding: flags.TextEncoding = None,
    no_splits: Annotated[
        bool, flag("Train on all of the text, whatever its files are named.", group=TEXT)
    ] = False,
    out: flags.RunFolder = None,
    seed: Annotated[int, flag("Decides weights, order and masks.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    training: flags.TrainingFlags | None = None,
    dry_run: Annotated[
        bool,
        flag(
            "Only estimate memory and time. --device may then be v100, a100 or h100.", group=SCALE
        ),
    ] = False,
) -> None:
    """Train an encoder or a language model on your text, or continue a published one.

    Example: regraft pretrain --from distilroberta-base --data notes/ --budget 10m
    """
    given = keywords(locals(), "list_", "dry_run")
    if list_:
        _print_catalogue()
    elif dry_run:
        from regraft.cli.planning import print_estimate

        print_estimate(regraft.pretrain(dry_run=True, **with_paths(given)))
    else:
        _print_losses(regraft.pretrain(**with_paths(given)))


def _print_catalogue() -> None:
    from regraft.encoders.architectures import ARCHITECTURES
    from regraft.objectives.text.catalogue import OBJECTIVES
    from regraft.pretraining.plan import suits
    from regraft.recipes.classics import SYSTEMS

    recipes = [[name, each.summary, ", ".join(each.sizes)] for name, each in SYSTEMS.items()]
    output.print_table(["Recipe", "What it is", "The paper's sizes"], recipes, [0, 1, 2], wrap=True)
    entries = list(enumerate(OBJECTIVES.values(), 1))
    print()
    objectives = [[str(number), each.name, each.summary] for number, each in entries]
    output.print_table(["", "Objective", "What is predicted"], objectives, [1, 2], wrap=True)
    print()
    grid = [
        [name, *("x" if suits(entry, architecture) else "." for _, entry in entries)]
        for name, architecture in ARCHITECTURES.items()
    ]
    output.print_table(["Architecture", *(str(number) for number, _ in entries)], grid, [0])
    output.print_prose(["", "x marks what works together. A labelled file goes with any of them."])


def _print_losses(run: "Pretraining") -> None:
    results = run.results
    methods = list(dict.fromkeys(row.method for row in results.rows))
    rows = []
    for task in results.tasks:
        own = [row for row in results.rows if row.task == task.name]
        interval = "{:.3f} to {:.3f}".format(*own[-1].interval)
        rows.append(
            [task.name, list(task.targets)[-1], *(f"{row.test:.3f}" for row in own), interval]
        )
    headers = ["loss", "on", *methods, "95% interval"]
    output.print_table(headers, rows, [0, 1])
    folder = shlex.quote(str(run.folder))
    output.print_lines(
        [
            "",
            f"Report: {run.report}",
            f"Model:  {run.model}",
            f"Next:   regraft probe DATA -e {folder}",
        ]
    )
