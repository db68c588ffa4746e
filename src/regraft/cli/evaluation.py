"""`regraft evaluate`: its flags."""

from typing import Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import SUITES, flag, keywords

LANGUAGE = Group("Language models", sort_key=1)


def evaluate(
    model: Annotated[str, flag("A run or its model folder, or a Hugging Face model.")],
    data: Annotated[
        list[str] | None,
        flag(
            "A labelled file or folder, or - for standard input. For a language model, text.",
        ),
    ] = None,
    /,
    *,
    test: Annotated[
        list[str] | None, flag("In place of DATA, a named set, such as de=FILE. Repeatable.")
    ] = None,
    kind: Annotated[
        str | None,
        flag("similarity or retrieval, to score any encoder by the cosine of its vectors."),
    ] = None,
    against: Annotated[
        str | None, flag("Another model, to compare with on the same examples.")
    ] = None,
    tolerance: Annotated[float, flag("How many points apart the two may be in a tie.")] = 1.0,
    label_map: Annotated[
        list[str] | None, flag("MODEL=DATA: what a model's label is in your data. Repeatable.")
    ] = None,
    json: flags.Json = False,
    question: Annotated[
        str | None, flag("What a multitask model is asked, or its task's name.", group=SUITES)
    ] = None,
    corpora: flags.Corpora = None,
    task: Annotated[list[str] | None, flag("A suite's task. Repeatable.", group=SUITES)] = None,
    stride: Annotated[
        int | None, flag("How far each window moves on. Half of it by default.", group=LANGUAGE)
    ] = None,
    limit: Annotated[
        int | None, flag("Score a random sample of so many examples.", group=LANGUAGE)
    ] = None,
    code: Annotated[
        str | None, flag("The control code, or the target language.", group=LANGUAGE)
    ] = None,
    language: Annotated[
        list[str] | None, flag("Read only these. Twice for a source and target.", group=LANGUAGE)
    ] = None,
    documents: Annotated[
        str | None,
        flag("What parts them: files, lines, blank-lines, gaps, titles or tags.", group=LANGUAGE),
    ] = None,
    prefix: Annotated[
        str | None, flag("For BLEU, put this before each source.", group=LANGUAGE)
    ] = None,
    beams: Annotated[int | None, flag("For BLEU, search with this many.", group=LANGUAGE)] = None,
    precision: Annotated[
        str | None, flag("float32 (the default), bfloat16, float16 or auto.", group=LANGUAGE)
    ] = None,
    seed: flags.Seed = 0,
    device: flags.Device = None,
    processes: flags.Processes = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    reading: flags.ScoringFlags | None = None,
) -> None:
    """Score a saved model on labelled data, or a language model on text.

    Any encoder can be scored on a BEIR folder, or with --kind on pairs or on queries and answers.

    A multitask model is scored on any task or suite, whether it has seen it or not.

    For a language model, --metric is perplexity, pseudo_perplexity, lambada or bleu.

    Example: regraft evaluate runs/tickets new-tickets.csv --slice channel
    """
    given = keywords(locals(), "json")
    given["data"] = data[0] if data and not data[1:] else data
    evaluation = regraft.evaluate(**given)
    if json:
        output.print_json(evaluation.to_dict(), indent=2)
    else:
        from regraft.cli.evaluation_table import print_evaluation

        print_evaluation(evaluation)
