"""`regraft search`: its flags, and its verdict."""

import shlex
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import RUNNING, TEXT, Texts, flag, keywords, with_paths

if TYPE_CHECKING:
    from regraft import Search

SEARCH = Group("The search", sort_key=1)
CHILD = Group("Each child", sort_key=1.5)


def search(
    *,
    data: Annotated[
        list[str], flag("Files or folders of text, parallel or plain.", consume_multiple=True)
    ],
    dev: flags.DevText = None,
    test: Annotated[Texts, flag("Text to check the winner on. Part of dev when left out.")] = None,
    objective: Annotated[
        str | None,
        flag("translation, span-corruption or masked. By default the first that the text suits."),
    ] = None,
    budget: Annotated[
        str | None, flag("The time for the whole run. 15m by default.", group=SEARCH)
    ] = None,
    children: Annotated[int | None, flag("The most genomes to try.", group=SEARCH)] = None,
    parameters: Annotated[
        str | None,
        flag("The range of weights in the cells, such as 200k-300k or 5M-7M.", group=SEARCH),
    ] = None,
    hurdles: Annotated[
        int, flag("How often a weak child may be stopped. 0 trains all in full.", group=SEARCH)
    ] = 3,
    population: Annotated[int, flag("How many may become parents.", group=SEARCH)] = 16,
    mutation_rate: Annotated[float, flag("Each gene's chance to change.", group=SEARCH)] = 0.025,
    random: Annotated[
        bool, flag("Draw every genome afresh, as a baseline for the search.", group=SEARCH)
    ] = False,
    seeds: Annotated[int, flag("New seeds to check the winner under.", group=SEARCH)] = 5,
    size: Annotated[
        str | None, flag("micro (the default), tiny, mini, base or big.", group=CHILD)
    ] = None,
    steps: Annotated[
        int | None, flag("Of a full training. Fitted to the budget by default.", group=CHILD)
    ] = None,
    vocabulary: Annotated[int | None, flag("The most pieces.", group=CHILD)] = None,
    layers: Annotated[
        int | None, flag("The Transformer's cells, of two layers each.", group=CHILD)
    ] = None,
    width: Annotated[int | None, flag("Of a cell.", group=CHILD)] = None,
    heads: Annotated[int | None, flag("Of plain attention.", group=CHILD)] = None,
    window: Annotated[int | None, flag("The most pieces in one input.", group=CHILD)] = None,
    batch_size: Annotated[int | None, flag("Examples in a step.", group=CHILD)] = None,
    rate: Annotated[
        float | None, flag("The peak learning rate.", "--rate", "--lr", group=CHILD)
    ] = None,
    settings: Annotated[
        Texts, flag("A recipe's field, such as dropout=0.1. Repeatable.", "--set", group=CHILD)
    ] = None,
    text: Annotated[
        Texts, flag("A table's text column. Twice for parallel text.", group=TEXT)
    ] = None,
    language: flags.Languages = None,
    documents: flags.Documents = None,
    encoding: flags.TextEncoding = None,
    out: flags.RunFolder = None,
    precision: flags.Precision = "auto",
    seed: Annotated[int, flag("Decides mutations, weights and order.", group=RUNNING)] = 0,
    device: flags.Device = None,
    processes: flags.Processes = None,
    quiet: flags.Quiet = False,
) -> None:
    """Evolve encoder and decoder cells from the Transformer's, and check whether they are better.

    Example: regraft search --data train.en train.de --budget 15m
    """
    _print_verdict(regraft.search(**with_paths(keywords(locals()))))


def _print_verdict(run: "Search") -> None:
    from regraft.reporting.evolution import Chronicle

    chronicle = Chronicle(run.results)
    output.print_table(chronicle.columns, chronicle.table(), [0])
    output.print_prose(["", chronicle.headline(), *chronicle.remarks(), chronicle.effort()])
    output.print_lines(
        [
            "",
            f"Report: {run.report}",
            f"Genome: {run.genome}",
            f"Next:   regraft pretrain {shlex.quote(str(run.recipe))} --data TEXT",
        ]
    )
