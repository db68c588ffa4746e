"""`regraft paraphrase`: its flags, and what it prints."""

import shlex
from typing import Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import flag

FILTERS = Group("Filters", sort_key=1)


def paraphrase(
    translator: Annotated[str, flag("A run that learned translation, or a published T5.")],
    data: Annotated[list[str], flag("Parallel text: files, a folder or a table.")],
    /,
    *,
    out: Annotated[str, flag("The .jsonl file of pairs to write.")],
    language: Annotated[
        list[str] | None, flag("Twice: the one to translate from, then that of the pairs.")
    ] = None,
    text: Annotated[list[str] | None, flag("Twice: a table's columns, in that order.")] = None,
    encoding: Annotated[str | None, flag("Such as utf-8 or cp1252.")] = None,
    prefix: Annotated[str, flag("Put this before each source.", show_default=False)] = "",
    code: Annotated[str | None, flag("The translator's control code.")] = None,
    beams: Annotated[int, flag("Search with this many.")] = 1,
    limit: Annotated[int | None, flag("Only the first so many lines.")] = None,
    scorer: Annotated[
        str | None, flag("The encoder that scores pairs. MiniLM, for English.", group=FILTERS)
    ] = None,
    min_score: Annotated[float, flag("The least cosine to keep.", group=FILTERS)] = 0.6,
    max_overlap: Annotated[
        float, flag("The largest share of word trigrams in common.", group=FILTERS)
    ] = 0.7,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
) -> None:
    """Make paraphrase pairs: translate one side of parallel text, score them, filter them.

    Example: regraft paraphrase runs/de-en corpus/ --out pairs.jsonl
    """
    made = regraft.paraphrase(**{key: each for key, each in locals().items() if each is not None})
    rows = [[verdict, f"{count:,}"] for verdict, count in made.verdicts.items()]
    output.print_table(["verdict", "pairs"], rows, left=(0,))
    output.print_lines(["", f"Scores: {made.scores}"])
    if made.verdicts["kept"]:
        pairs = shlex.quote(str(made.pairs))
        output.print_lines([f"Next:   regraft pretrain paraphrase --data {pairs}"])
