"""`regraft distil`: its flags, and what it prints."""

import shlex
from typing import Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import COLUMNS, RESULT, RUNNING, Texts, flag, keywords

STUDENT = Group("Student", sort_key=1)
TEACHING = Group("Teaching", sort_key=1.2)


def distil(
    teacher: Annotated[
        str, flag("A run of probe or tune, a Hugging Face classifier or tagger, or any encoder.")
    ],
    /,
    *,
    data: Annotated[
        Texts,
        flag(
            "Files of labelled examples, or of text. The teacher's own by default.",
            consume_multiple=True,
        ),
    ] = None,
    unlabelled: Annotated[
        Texts, flag("Files of more text, with any labels ignored.", consume_multiple=True)
    ] = None,
    dev: flags.Dev = None,
    test: flags.Test = None,
    limit: Annotated[int | None, flag("Use so many labelled examples of each split.")] = None,
    method: Annotated[str, flag("outputs, distilbert or tinybert.", group=STUDENT)] = "outputs",
    student: Annotated[
        str | None, flag("A pretrained encoder to start from. MiniLM by default.", group=STUDENT)
    ] = None,
    layers: Annotated[int | None, flag("The student's depth.", group=STUDENT)] = None,
    width: Annotated[int | None, flag("A new TinyBERT's width.", group=STUDENT)] = None,
    heads: Annotated[int | None, flag("Its attention heads.", group=STUDENT)] = None,
    temperature: Annotated[
        float | None, flag("Softens the targets: 2, or for tinybert 1.", group=TEACHING)
    ] = None,
    label_weight: Annotated[
        float | None,
        flag("A label's share of its example's loss: 0.5, or for tinybert 0.", group=TEACHING),
    ] = None,
    augment: Annotated[
        int | None,
        flag("Copies of each example with words swapped: 0, or for tinybert 10.", group=TEACHING),
    ] = None,
    swaps: Annotated[
        str | None,
        flag("A masked language model, or word vectors, to suggest the words.", group=TEACHING),
    ] = None,
    general_steps: Annotated[
        int | None, flag("Steps of the general stage. 0 leaves it out.", group=TEACHING)
    ] = None,
    label_map: Annotated[
        Texts,
        flag("MODEL=DATA: a Hugging Face teacher's label, and yours. Repeatable.", group=COLUMNS),
    ] = None,
    out: flags.RunFolder = None,
    max_latency: flags.MaxLatency = None,
    max_size: flags.MaxSize = None,
    no_compare: Annotated[
        bool, flag("Train neither an untaught student nor a cut teacher.", group=RESULT)
    ] = False,
    tolerance: flags.Tolerance = 1.0,
    no_examples: flags.NoExamples = False,
    seed: Annotated[int, flag("Decides splits, training and resamples.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    training: flags.TrainingFlags | None = None,
    reading: flags.TaskFlags | None = None,
) -> None:
    """Train a small, fast student on what a large teacher does.

    Example: regraft distil runs/tickets --unlabelled inbox.txt
    """
    run = regraft.distil(**keywords(locals()))

    from regraft.cli.run_table import print_limits
    from regraft.reporting.distillation import DistilledOutcome

    outcome = DistilledOutcome(run.results, run.results.tasks[0])
    print()
    output.print_table(*outcome.table(), left=(0,))
    output.print_prose(["", " ".join(outcome.verdict()), outcome.handover()])
    print_limits(run)
    model = shlex.quote(str(run.model))
    use = f"embed {model} FILE --out X.npy" if outcome.gives_vectors else f"predict {model} FILE"
    output.print_lines(["", f"Report: {run.report}"])
    if not run.saved.collapsed:
        output.print_lines([f"Use it: regraft {use}"])
