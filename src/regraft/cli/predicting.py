"""`regraft predict`: its flags, and what it prints."""

from functools import partial
from typing import Annotated, Any

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import flag, keywords


def predict(
    model: Annotated[str, flag("A run or its model folder, or a Hugging Face classifier.")],
    file: flags.Inputs = "-",
    /,
    *,
    out: Annotated[
        str | None, flag("Write your table here instead, with new columns, or trees to a .conllu.")
    ] = None,
    documents: Annotated[
        str | None, flag("For retrieval, search these and not the model's own documents.")
    ] = None,
    device: flags.Device = None,
    processes: flags.Processes = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    reading: flags.InputFlags | None = None,
) -> None:
    """Label new data: one line of JSON for each example, in order.

    Example: echo "Where is my parcel?" | regraft predict runs/tickets
    """
    given = keywords(locals(), "model", "file", "out")

    from regraft.jobs.processes import run_across, started_by_torchrun

    printing = partial(_print_predictions, model, file, out, given)
    # Under torchrun they stay joined while the first prints, so that its errors end them all.
    if started_by_torchrun() > 1:
        run_across(processes, printing)
    else:
        printing()


def _print_predictions(model: str, file: str, out: str | None, given: dict[str, Any]) -> None:
    if out is None:
        for prediction in regraft.predict(model, file, **given):
            output.print_json(prediction.to_dict())
    else:
        output.print_lines([str(regraft.predict(model, file, out=out, **given))])
