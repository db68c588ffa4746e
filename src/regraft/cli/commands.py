"""The commands. Each is a thin shell over the public function of the same name."""

from functools import partial
from typing import Annotated, Any

from cyclopts import App, Group, Parameter

import regraft
from regraft.cli import completion, flags, output
from regraft.cli.distilling import distil
from regraft.cli.embedding import embed
from regraft.cli.evaluation import evaluate
from regraft.cli.flags import ENCODERS, PROBES, RACE, RESULT, flag, keywords, options
from regraft.cli.generation import generate
from regraft.cli.multitasking import ask, multitask
from regraft.cli.paraphrasing import paraphrase
from regraft.cli.pretraining import pretrain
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


@app.command(group=EVERYDAY, sort_key=0)
def probe(
    data: Annotated[
        str,
        flag(
            "A labelled file or folder, - for standard input, or a suite: probing, glue, "
            "superglue, sentences or a .toml.",
            allow_leading_hyphen=True,
        ),
    ],
    /,
    *,
    dev: flags.Dev = None,
    test: flags.Test = None,
    like: flags.Like = None,
    encoder: Annotated[
        list[str] | None,
        flag(
            "A Hugging Face name, a folder or a file of word vectors, alone or after untrained: "
            "or embeddings:. Repeatable. A short list by default.",
            "--encoder",
            "-e",
            group=ENCODERS,
        ),
    ] = None,
    layers: Annotated[
        list[str] | None, flag("Such as 0,4-6,last, or mix. Each layer by default.", group=ENCODERS)
    ] = None,
    pooling: Annotated[
        list[str] | None,
        flag("mean, first, last or (texts only) max. Repeatable.", group=ENCODERS),
    ] = None,
    pairing: Annotated[
        str | None, flag("Try pairs only joined, or only apart.", group=ENCODERS)
    ] = None,
    prefix: flags.Prefix = None,
    window: flags.Window = None,
    dtype: Annotated[str, flag("float32, bfloat16 or float16.", group=ENCODERS)] = "float32",
    project: Annotated[
        int | None, flag("Project wider encoders down to this width.", group=ENCODERS)
    ] = None,
    race: Annotated[
        bool | None,
        flag(
            "Drop encoders and layers that fall behind on a sample. The default for several "
            "encoders on a large file.",
            group=RACE,
            negative="--no-race",
        ),
    ] = None,
    budget: Annotated[
        str | None, flag("Give the best answer within this time, such as 2m.", group=RACE)
    ] = None,
    estimator: Annotated[
        str, flag("probe, or logme or hscore to rank with no fit.", group=RACE)
    ] = "probe",
    probe: Annotated[
        list[str] | None,
        flag("linear (default), mlp, lstm or bilstm. Repeatable.", group=PROBES),
    ] = None,
    sample: Annotated[
        int | None,
        flag("Compare layers on this many targets, or 0 for all. 30000 in a suite.", group=PROBES),
    ] = None,
    control: Annotated[
        bool, flag("Also fit a control task, for selectivity.", group=PROBES)
    ] = False,
    code_length: Annotated[
        bool, flag("Also measure the online code length.", group=PROBES)
    ] = False,
    perplexity: Annotated[
        bool, flag("Also measure how well each layer predicts the next word.", group=PROBES)
    ] = False,
    out: flags.RunFolder = None,
    max_latency: flags.MaxLatency = None,
    max_size: flags.MaxSize = None,
    tolerance: Annotated[
        float, flag("How many points behind the best is a tie.", group=RESULT)
    ] = 1.0,
    pick: Annotated[
        str, flag("The model to save: best, lean, or encoder (no baseline).", group=RESULT)
    ] = "best",
    refit: Annotated[
        bool, flag("Fit the saved model on every row, dev and test too.", group=RESULT)
    ] = False,
    no_examples: flags.NoExamples = False,
    seed: flags.Seed = 0,
    device: flags.Device = None,
    processes: flags.Processes = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    suite_flags: flags.SuiteFlags | None = None,
    reading: flags.TaskFlags | None = None,
) -> None:
    """Rank encoders and their layers; write a report and the winning model.

    Example: regraft probe tickets.csv -e sentence-transformers/all-MiniLM-L6-v2 --slice channel
    """
    run = regraft.probe(**keywords(locals()))

    from regraft.cli.run_table import print_run

    print_run(run)


app.command(tune, group=EVERYDAY, sort_key=0.5)


@app.command(group=EVERYDAY, sort_key=1)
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
    inspection = regraft.inspect(data, dev=dev, test=test, **options(reading))
    if json:
        output.print_json(inspection.to_dict(), indent=2)
    else:
        output.print_lines(
            [*inspection.describe(), *(f"warning: {each}" for each in inspection.warnings)]
        )


@app.command(group=EVERYDAY, sort_key=2)
def predict(
    model: Annotated[str, flag("A run or its model folder, or a Hugging Face classifier.")],
    file: Annotated[
        str,
        flag("A table, CoNLL or a text per line. - is standard input.", allow_leading_hyphen=True),
    ] = "-",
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
    reading: flags.InputFlags | None = None,
) -> None:
    """Label new data: one line of JSON for each example, in order.

    Example: echo "Where is my parcel?" | regraft predict runs/tickets
    """
    from regraft.jobs.processes import run_across, started_by_torchrun

    given = {"documents": documents, "device": device, "processes": processes}
    given |= {"allow_pickle": allow_pickle, **options(reading)}
    printing = partial(_print_predictions, model, file, out, given)
    # Under torchrun they stay joined while the first prints, so that its errors end them all.
    if started_by_torchrun() > 1:
        run_across(processes, printing)
    else:
        printing()


def _print_predictions(model: str, file: str, out: str | None, given: dict[str, Any]) -> None:
    with progress.showing():
        if out is None:
            for prediction in regraft.predict(model, file, **given):
                output.print_json(prediction.to_dict())
        else:
            table = regraft.predict(model, file, out=out, **given)
            output.print_lines([str(table)])


app.command(evaluate, group=EVERYDAY, sort_key=3)
app.command(export, group=EVERYDAY, sort_key=4)
app.command(embed, group=EVERYDAY, sort_key=5)
app.command(distil, group=EVERYDAY, sort_key=6)
app.command(pretrain, group=RESEARCH, sort_key=0)
app.command(generate, group=RESEARCH, sort_key=1)
app.command(paraphrase, group=RESEARCH, sort_key=2)
app.command(multitask, group=RESEARCH, sort_key=3)
app.command(ask, group=RESEARCH, sort_key=4)
app.command(search, group=RESEARCH, sort_key=5)
app.command(study, group=RESEARCH, sort_key=6)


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
