"""The commands. Each is a thin shell over the public function of the same name."""

from collections.abc import Callable
from typing import Annotated

from cyclopts import App, Group, Parameter

import regraft
from regraft.cli import completion, flags, output
from regraft.cli.distilling import distil
from regraft.cli.embedding import embed
from regraft.cli.evaluation import evaluate
from regraft.cli.flags import flag, keywords
from regraft.cli.generation import generate
from regraft.cli.multitasking import ask, multitask
from regraft.cli.paraphrasing import paraphrase
from regraft.cli.predicting import predict
from regraft.cli.pretraining import pretrain
from regraft.cli.probing import probe
from regraft.cli.searching import search
from regraft.cli.shipping import export
from regraft.cli.studying import study
from regraft.cli.tuning import tune
from regraft.core import progress
from regraft.core.files import size_text

EVERYDAY = Group("Everyday commands", sort_key=0)
RESEARCH = Group("Research commands", sort_key=0.5)
HOUSEKEEPING = Group("Housekeeping", sort_key=1)

SHARED_OUT = (
    *("probe", "tune", "predict", "evaluate", "embed"),
    *("distil", "pretrain", "multitask", "search"),
)
RESUMING = ("probe", "tune", "distil", "pretrain", "multitask", "search", "study", "paraphrase")

app = App(
    name="regraft",
    help=regraft.__doc__,
    version=regraft.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
app["--help"].group = app["--version"].group = HOUSEKEEPING


def inspect(
    data: flags.Data,
    /,
    *,
    dev: flags.Dev = None,
    test: flags.Test = None,
    json: flags.Json = False,
    reading: flags.TaskFlags | None = None,
) -> None:
    """Say how a file is understood, without loading a model.

    Example: regraft inspect treebank.conllu --label upos
    """
    inspection = regraft.inspect(**keywords(locals(), "json"))
    if json:
        output.print_json(inspection.to_dict(), indent=2)
    else:
        output.print_lines(
            [*inspection.describe(), *(f"warning: {each}" for each in inspection.warnings)]
        )


@app.command(group=HOUSEKEEPING)
def report(
    run: Annotated[list[str], flag("One or more run folders.")],
    /,
    *,
    out: Annotated[str | None, flag("The page to write. A single run's own by default.")] = None,
) -> None:
    """Draw one report again from finished runs.

    Example: regraft report runs/tickets runs/tickets-2 --out both.html
    """
    output.print_lines([str(regraft.report(run, out=out))])


@app.command(group=HOUSEKEEPING)
def download(
    encoder: Annotated[
        list[str] | None, flag("Hugging Face names. The short list by default.")
    ] = None,
    /,
    *,
    out: Annotated[str, flag("Each encoder gets a folder in here.")],
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
) -> None:
    """Copy encoders to plain folders, for a machine with no network.

    Example: regraft download intfloat/e5-small-v2 --out models
    """
    folders = regraft.download(encoder, out=out, allow_pickle=allow_pickle, quiet=quiet)
    output.print_lines([str(folder) for folder in folders.values()])


@app.command(group=HOUSEKEEPING)
def cache(*, clear: Annotated[bool, flag("Delete all that no live run is using.")] = False) -> None:
    """Show or clear the stored features.

    Example: regraft cache --clear
    """
    with progress.showing():
        state = regraft.cache(clear=clear)
    lines = [f"Freed {size_text(state.freed)}."] if clear else []
    lines.append(
        f"{state.folder} holds {size_text(state.size)}; the limit is {size_text(state.limit)}."
    )
    output.print_lines(lines)


@app.command(name="--completion", group=HOUSEKEEPING)
def print_completion(shell: Annotated[str, flag("bash, zsh or fish.")], /) -> None:
    """Print the script that completes commands and flags in a shell.

    Example: regraft --completion bash >> ~/.bashrc
    """
    print(completion.script(app, shell))


def _add(group: Group, *commands: Callable[..., None]) -> None:
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)


_add(EVERYDAY, probe, tune, inspect, predict, evaluate, export, embed, distil)
_add(RESEARCH, pretrain, generate, paraphrase, multitask, ask, search, study)
