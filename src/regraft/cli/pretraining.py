"""`regraft pretrain`: its flags, its list of recipes, and its table of results."""

import shlex
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import RUNNING, flag
from regraft.cli.tuning import SCALE, TrainingFlags
from regraft.core.errors import InputError

if TYPE_CHECKING:
    from regraft import Pretraining

RECIPE = Group("Changing the recipe", sort_key=1)
TEXT = Group("Text (inferred when left out)", sort_key=2)

Texts = list[str] | None


def pretrain(
    recipe: Annotated[str | None, flag("A name from --list, or a TOML file.")] = None,
    /,
    *,
    data: Annotated[
        Texts, flag("Files or folders of text or pairs.", consume_multiple=True)
    ] = None,
    from_: Annotated[str | None, flag("Continue this model, and not a new one.", "--from")] = None,
    dev: Annotated[Texts, flag("Text to choose on. Held out of --data when left out.")] = None,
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
    language: Annotated[
        Texts, flag("Use only these. Repeatable; the first is the source.", group=TEXT)
    ] = None,
    code: Annotated[str | None, flag("The column of control codes.", group=TEXT)] = None,
    documents: Annotated[
        str | None,
        flag("What parts them: files, lines, blank-lines, gaps, titles or tags.", group=TEXT),
    ] = None,
    encoding: Annotated[str | None, flag("Such as utf-8 or cp1252.", group=TEXT)] = None,
    no_splits: Annotated[
        bool, flag("Train on all of the text, whatever its files are named.", group=TEXT)
    ] = False,
    out: flags.RunFolder = None,
    seed: Annotated[int, flag("Decides weights, order and masks.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    training: TrainingFlags | None = None,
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
    given = flags.keywords(locals(), "list_", "dry_run")
    if list_:
        _print_catalogue()
        return
    given["settings"] = dict(map(parse_setting, settings or ()))
    given |= {name: as_paths(given[name]) for name in ("data", "dev", "test")}
    if dry_run:
        from regraft.cli.planning import print_estimate

        print_estimate(regraft.pretrain(dry_run=True, **given))
    else:
        _print_losses(regraft.pretrain(**given))


def as_paths(names: Texts) -> Texts | list[Path]:
    """In Python, strings that name no files may be the text itself. Here they are a mistake."""
    from regraft.corpus.files import sources_in

    return list(map(Path, names)) if names and sources_in(names) != names else names


def parse_setting(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, such as mask_rate=0.4, not {assignment!r}.")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), None if value == "None" else value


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
    headers = ["Loss", "On", *map(str.capitalize, methods), "95% interval"]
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
