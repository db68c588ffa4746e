"""`regraft embed`: its flags, and what it prints."""

from typing import Annotated

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import ENCODERS, RUNNING, flag, keywords


def embed(
    encoder: Annotated[str, flag("A Hugging Face name, a folder or a file of word vectors.")],
    file: flags.Inputs = "-",
    /,
    *,
    out: Annotated[str, flag("The .npy file to write: a row for each text, in order.")],
    words: Annotated[
        bool, flag("A row for each word instead, with its place in NAME.offsets.npy.")
    ] = False,
    layers: Annotated[
        list[str] | None,
        flag("One, the mean of several (as in 9-12), or mix. The last by default.", group=ENCODERS),
    ] = None,
    pooling: Annotated[
        str | None,
        flag("mean, first, last or max, in place of the model's own head.", group=ENCODERS),
    ] = None,
    prompt: Annotated[
        str | None, flag("The model's prompt of this name: query, document, ...", group=ENCODERS)
    ] = None,
    prefix: flags.Prefix = None,
    window: flags.Window = None,
    int8: Annotated[
        bool, flag("Quantise the encoder: faster on a CPU, not exact.", "--int8", group=RUNNING)
    ] = False,
    device: flags.Device = None,
    processes: flags.Processes = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    reading: flags.TextFlags | None = None,
) -> None:
    """Write sentence or word vectors from any layer.

    Example: regraft embed intfloat/e5-small-v2 questions.txt --prompt query --out questions.npy
    """
    result = regraft.embed(**keywords(locals(), "file"), data=file)
    (rows, width), vectors = result.vectors.shape, result.files[0]
    made_of = "layer" + "s" * (len(result.layers) > 1) + " " + ",".join(map(str, result.layers))
    lines = [f"{vectors}: {rows:,} x {width}, from {made_of}, {'+'.join(result.pooling)} pooling"]
    lines += [f"{each}: each word's text, start and end" for each in result.files[1:]]
    if result.int8_cosine is not None:
        lines.append(f"The first vectors are within a cosine of {result.int8_cosine} of exact.")
    output.print_lines(lines)
