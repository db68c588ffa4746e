"""`regraft probe`: its flags."""

from typing import Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags
from regraft.cli.flags import ENCODERS, RESULT, RUNNING, flag, keywords

RACE = Group("Saving time", sort_key=1.5)
PROBES = Group("Probes and controls", sort_key=3.5)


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
    precision: Annotated[
        str,
        flag(
            "Of the saved model too: float32, bfloat16, float16 or auto.",
            group=RUNNING,
        ),
    ] = "float32",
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
