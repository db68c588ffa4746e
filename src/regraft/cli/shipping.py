"""`regraft export`: its flags, and what it prints."""

import shlex
from typing import Annotated

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import COLUMNS, RUNNING, flag, keywords


def export(
    model: flags.SavedModel,
    /,
    *,
    out: Annotated[str, flag("The folder to write, which must be new or empty.")],
    int8: Annotated[
        bool, flag("Quantise the encoder: smaller and faster, but not exact.", "--int8")
    ] = False,
    format: Annotated[str, flag("onnx, or transformers for pipeline().")] = "onnx",
    data: Annotated[
        str | None,
        flag(
            "Labelled data to check and score on. The run's held-out examples by default.",
            allow_leading_hyphen=True,
        ),
    ] = None,
    text: Annotated[
        list[str] | None, flag("The text column of --data. Twice for a pair.", group=COLUMNS)
    ] = None,
    label: Annotated[
        list[str] | None, flag("Its label column. Repeat it for 0/1 columns.", group=COLUMNS)
    ] = None,
    json: flags.Json = False,
    threads: Annotated[
        int | None,
        flag("Time requests on this many threads. Every core by default.", group=RUNNING),
    ] = None,
    quiet: flags.Quiet = False,
) -> None:
    """Write a model as one ONNX graph with its tokenizer, checked against the original.

    Example: regraft export runs/tickets --out tickets-onnx --int8 --threads 1
    """
    result = regraft.export(**keywords(locals(), "json"))

    from regraft.core.types import WORD_KINDS
    from regraft.shipping.result import HEADERS

    if json:
        output.print_json(result.to_dict(), indent=2)
        return
    print()
    output.print_table(HEADERS, result.rows(), left=(0,))
    output.print_prose(["", *result.describe(), ""])
    if format == "onnx":
        use = f"regraft predict {shlex.quote(str(result.folder))} FILE"
    else:
        task = "token" if result.kind in WORD_KINDS else "text"
        use = f"transformers.pipeline('{task}-classification', {str(result.folder)!r})"
    output.print_lines([f"Use it: {use}"])
