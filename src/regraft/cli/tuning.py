"""`regraft tune`: its flags."""

from typing import Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags
from regraft.cli.flags import ENCODERS, RESULT, RUNNING, flag, keywords

STRATEGY = Group("Strategy", sort_key=1)


def tune(
    data: Annotated[
        str,
        flag(
            "A labelled file or folder, a suite such as glue, or a run to carry on from.",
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
            "A Hugging Face name or a folder. Repeatable. By default, the better in a short trial "
            "of the probe's two best.",
            "--encoder",
            "-e",
            group=ENCODERS,
        ),
    ] = None,
    from_: Annotated[
        str | None,
        flag("Start from a tuned or pretrained model, with a new head.", "--from", group=ENCODERS),
    ] = None,
    layers: Annotated[int | None, flag("Cut the encoder at this layer.", group=ENCODERS)] = None,
    pooling: Annotated[
        str | None, flag("mean, first, last or (texts only) max.", group=ENCODERS)
    ] = None,
    pairing: Annotated[str | None, flag("Encode pairs joined, or apart.", group=ENCODERS)] = None,
    prefix: flags.Prefix = None,
    window: flags.Window = None,
    strategy: Annotated[
        list[str] | None,
        flag(
            "full (the default), frozen, ulmfit, chain-thaw, lora, adapters, or for a few "
            "examples a class, contrastive. Repeatable.",
            group=STRATEGY,
        ),
    ] = None,
    freeze: Annotated[
        int | None, flag("Hold the embeddings and so many of the lowest layers.", group=STRATEGY)
    ] = None,
    crf: Annotated[
        bool | None,
        flag("Whether tags go through a CRF. Spans do.", group=STRATEGY, negative="--no-crf"),
    ] = None,
    rank: Annotated[
        int | None, flag("LoRA's rank (8), or the adapters' width (64).", group=STRATEGY)
    ] = None,
    layer_decay: Annotated[
        float | None, flag("Each layer's rate is that above it over this.", group=STRATEGY)
    ] = None,
    lm_epochs: Annotated[
        float | None,
        flag("Passes as a language model first, as ulmfit takes. 0 for none.", group=STRATEGY),
    ] = None,
    auxiliary: Annotated[
        float | None,
        flag("Keep a language-model loss of this weight; GPT's was 0.5.", group=STRATEGY),
    ] = None,
    seeds: Annotated[int, flag("How many times to train each strategy.", group=STRATEGY)] = 1,
    out: flags.RunFolder = None,
    max_latency: flags.MaxLatency = None,
    max_size: flags.MaxSize = None,
    tolerance: flags.Tolerance = 1.0,
    pick: Annotated[
        str | None, flag("The model to save: auto (the verdict), frozen or tuned.", group=RESULT)
    ] = None,
    no_examples: flags.NoExamples = False,
    seed: Annotated[int, flag("Decides splits, training and resamples.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    training: flags.TrainingFlags | None = None,
    suite_flags: flags.SuiteFlags | None = None,
    reading: flags.TaskFlags | None = None,
) -> None:
    """Fine-tune, compare with the frozen encoder, and write a report and the better model.

    Example: regraft tune runs/tickets --strategy full --strategy lora --seeds 3
    """
    run = regraft.tune(**keywords(locals()))

    from regraft.cli.run_table import print_run

    print_run(run)
