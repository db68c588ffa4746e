"""`regraft multitask` and `regraft ask`: their flags, and what they print."""

import shlex
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group

import regraft
from regraft.cli import flags, output
from regraft.cli.flags import RUNNING, SUITES, TRAINING, Texts, flag, keywords
from regraft.core.errors import InputError

if TYPE_CHECKING:
    from regraft import Multitasking

MODEL = Group("Model", sort_key=1)
ORDER = Group("Order of the tasks", sort_key=1.2)


def multitask(
    suite: Annotated[
        str, flag("deca, a suite's TOML file, or one task's file.", allow_leading_hyphen=True)
    ],
    /,
    *,
    dev: flags.Dev = None,
    test: flags.Test = None,
    question: Annotated[str | None, flag("What one task's file is asked.")] = None,
    single: Annotated[bool, flag("Also train a model for each task, and show the gap.")] = False,
    model: Annotated[
        str | None,
        flag(
            "A text-to-text model (t5-small by default); mqan, coattention, self-attention or "
            "s2s; or an encoder, which gets a head for each task.",
            group=MODEL,
        ),
    ] = None,
    from_: Annotated[
        str | None, flag("Start from this multitask model.", "--from", group=MODEL)
    ] = None,
    no_compare: Annotated[
        bool, flag("With --from, train no fresh model beside it.", group=MODEL)
    ] = False,
    vectors: Annotated[
        str | None, flag("For MQAN, frozen word vectors such as GloVe's.", group=MODEL)
    ] = None,
    encoder: Annotated[
        str | None, flag("For MQAN, a frozen encoder.", "--encoder", "-e", group=MODEL)
    ] = None,
    window: Annotated[
        int | None, flag("The most pieces of question and context read at once.", group=MODEL)
    ] = None,
    order: Annotated[
        str | None, flag("joint (the default), random, anti-curriculum or curriculum.", group=ORDER)
    ] = None,
    temperature: Annotated[
        float | None, flag("Draw tasks at random: by size at 1, more evenly above.", group=ORDER)
    ] = None,
    oversample: Annotated[
        Texts, flag("TASK=3 gives it three batches a round. Repeatable.", group=ORDER)
    ] = None,
    first: Annotated[Texts, flag("A task to start with. Repeatable.", group=ORDER)] = None,
    first_share: Annotated[
        float | None, flag("The first phase's share of the steps, 0.375 by default.", group=ORDER)
    ] = None,
    measure_difficulty: Annotated[
        bool, flag("Train each task alone first. The slower half are the hard ones.", group=ORDER)
    ] = False,
    batch_tokens: Annotated[
        int | None, flag("Pieces in a step, in place of --batch-size.", group=TRAINING)
    ] = None,
    corpora: flags.Corpora = None,
    limit: Annotated[
        int | None, flag("Train on so many examples of each task.", group=SUITES)
    ] = None,
    scored: Annotated[
        int | None, flag("Score so many examples of each held-out split.", group=SUITES)
    ] = None,
    out: flags.RunFolder = None,
    seed: Annotated[int, flag("Decides splits, weights and order.", group=RUNNING)] = 0,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    training: flags.TrainingFlags | None = None,
    reading: flags.TaskFlags | None = None,
) -> None:
    """Train one model on many tasks, each posed as a question about a context.

    For answers that are written out, --metric is em, nf1, bleu or rouge.

    Example: regraft multitask deca --data corpora/ --model mqan --budget 15m
    """
    given = keywords(locals())
    given["oversample"] = dict(map(_repeats, oversample or ()))
    _print_run(regraft.multitask(**given))


def ask(
    model: Annotated[str, flag("A run of multitask, or a text-to-text model.")],
    data: Annotated[
        str | None,
        flag("A file of contexts and their questions, or -.", allow_leading_hyphen=True),
    ] = None,
    /,
    *,
    question: Annotated[
        Texts, flag("A question, or the name of a task. Repeatable.", "--question", "-q")
    ] = None,
    context: Annotated[
        Texts, flag("The text. Repeatable. With a file, a template.", "--context", "-c")
    ] = None,
    choices: Annotated[
        Texts,
        flag("Allow only these answers, and give their probabilities.", consume_multiple=True),
    ] = None,
    long: Annotated[
        str | None,
        flag("What answers a context of several windows: best, first, joined or listed."),
    ] = None,
    length: Annotated[int | None, flag("The most pieces in an answer.")] = None,
    beams: Annotated[int, flag("Search with this many.")] = 1,
    json: Annotated[
        bool, flag("Print a line of JSON for each answer, as for a file.", "--json")
    ] = False,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    quiet: flags.Quiet = False,
    reading: flags.TextFlags | None = None,
) -> None:
    """Ask a multitask model a question about a context.

    Example: regraft ask runs/deca -q "Is it sad or happy?" -c "No one came." --choices sad happy
    """
    given = keywords(locals(), "json")
    if choices and not choices[1:]:
        given["choices"] = choices[0].split(",")
    for place, answer in enumerate(regraft.ask(**given)):
        if json or data is not None:
            output.print_json(answer.to_dict())
        elif answer.choices:
            rows = [[choice, f"{share:.4f}"] for choice, share in answer.choices.items()]
            output.print_lines([""] * bool(place))
            output.print_table(["answer", "probability"], rows, left=(0,))
        else:
            output.print_lines([" ".join(answer.answer.splitlines())])


def _repeats(assignment: str) -> tuple[str, int]:
    name, _, count = assignment.rpartition("=")
    if not (name and count.strip().isdecimal()):
        raise InputError(f"--oversample takes TASK=COUNT, such as iwslt=3, not {assignment!r}.")
    return name.strip(), int(count)


def _print_run(run: "Multitasking") -> None:
    from regraft.core.multitask import taught_to
    from regraft.reporting.multitask import Transcript
    from regraft.tasks.questions.templates import fields_of

    transcript, folder = Transcript(run.results), shlex.quote(str(run.folder))
    print()
    output.print_table(*transcript.table(), left=(0, 1))
    output.print_prose(["", *transcript.findings(), *transcript.cautions()])
    fixed = {x.name for x in taught_to(run.model) if x.question and not fields_of(x.question)}
    names = [task.name for task in transcript.targets if task.name in fixed]
    question = shlex.quote(next(iter(names), "QUESTION"))
    use = f"Use it: regraft ask {folder} --question {question} --context TEXT"
    output.print_lines(["", f"Report: {run.report}", use])
