"""The flags that several commands share, and how flags become a function's arguments."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from regraft.core.errors import InputError

MAIN = Group("Main", sort_key=0)
ENCODERS = Group("Encoders", sort_key=1)
COLUMNS = Group("Columns (inferred when left out)", sort_key=2)
FILE = Group("File format (inferred when left out)", sort_key=3)
SUITES = Group("Suites", sort_key=3.7)
RESULT = Group("Result", sort_key=4)
RUNNING = Group("Running", sort_key=5)
TEXT = Group("Text (inferred when left out)", sort_key=2)
TRAINING = Group("Training (chosen from the data and the encoder when left out)", sort_key=1.5)
SCALE = Group("Large models", sort_key=6)

Texts = list[str] | None


def _worth_showing(default: object) -> str | None:
    return None if default is None or default is False else str(default)


def flag(description: str, *names: str, group: Group = MAIN, **more: Any) -> Parameter:
    more.setdefault("show_default", _worth_showing)
    return Parameter(help=description, name=names or None, group=group, **more)


Data = Annotated[
    str, flag("A labelled file or folder, or - for standard input.", allow_leading_hyphen=True)
]
Inputs = Annotated[
    str, flag("A table, CoNLL or a text per line. - is standard input.", allow_leading_hyphen=True)
]
SavedModel = Annotated[str, flag("A run folder, or the model folder in it.")]
Dev = Annotated[str | None, flag("Labelled data to choose on. Made from DATA when left out.")]
Test = Annotated[
    list[str] | None, flag("Labelled data to report on: FILE or NAME=FILE. Repeatable.")
]
Like = Annotated[str | None, flag("A run whose winner's settings are repeated on DATA.")]
Prefix = Annotated[
    str | None, flag("Put this before each text, in place of an encoder's own.", group=ENCODERS)
]
Window = Annotated[
    int | None,
    flag("The most pieces in one input. Longer ones go in overlapping windows.", group=ENCODERS),
]
MaxLatency = Annotated[
    str | None,
    flag("Rule out what takes longer a request, even as int8, such as 5ms.", group=RESULT),
]
MaxSize = Annotated[
    str | None, flag("Rule out what is larger, even as int8, such as 50MB.", group=RESULT)
]
Tolerance = Annotated[float, flag("How many points apart is a tie.", group=RESULT)]
RunFolder = Annotated[str | None, flag("The run folder. runs/NAME by default.", group=RESULT)]
NoExamples = Annotated[bool, flag("Keep your texts out of the run folder.", group=RESULT)]
Corpora = Annotated[str | None, flag("The folder of the corpora.", "--data", group=SUITES)]
Json = Annotated[bool, flag("Print JSON.", "--json")]
DevText = Annotated[Texts, flag("Text to choose on. Held out of --data when left out.")]
Languages = Annotated[
    Texts, flag("Use only these. Repeatable; the first is the source.", group=TEXT)
]
Documents = Annotated[
    str | None,
    flag("What parts them: files, lines, blank-lines, gaps, titles or tags.", group=TEXT),
]
TextEncoding = Annotated[str | None, flag("Such as utf-8 or cp1252.", group=TEXT)]
Precision = Annotated[str, flag("auto, float32, bfloat16 or float16.", group=RUNNING)]
Seed = Annotated[int, flag("Decides splits and resamples.", group=RUNNING)]
Device = Annotated[
    str | None, flag("cpu, cuda, cuda:N or mps. The best present by default.", group=RUNNING)
]
Processes = Annotated[
    int | None, flag("Share the work among so many processes, one a GPU.", group=RUNNING)
]
Quiet = Annotated[bool, flag("Print no progress or warnings.", group=RUNNING)]
AllowPickle = Annotated[
    bool, flag("Read pickled weights where there are no safetensors.", group=RUNNING)
]


@Parameter(name="*")
@dataclass(kw_only=True)
class SuiteFlags:
    corpora: Corpora = None
    limit: Annotated[
        int | None, flag("Use so many examples of each split, for a partial score.", group=SUITES)
    ] = None
    submit: Annotated[
        bool, flag("Label the hidden test sets, as the leaderboard wants.", group=SUITES)
    ] = False
    save_models: Annotated[bool, flag("Save each task's model.", group=SUITES)] = False


@Parameter(name="*")
@dataclass(kw_only=True)
class TextFlags:
    text: Annotated[
        list[str] | None,
        flag("The text column: a name, or a position from 1. Twice for a pair.", group=COLUMNS),
    ] = None
    format: Annotated[str | None, flag("csv, json, conll, fasttext or lines.", group=FILE)] = None
    sheet: Annotated[str | None, flag("A workbook's sheet, by name or position.", group=FILE)] = (
        None
    )
    separator: Annotated[
        str | None, flag("One character, or tab, comma, semicolon.", group=FILE)
    ] = None
    encoding: Annotated[str | None, flag("Such as utf-8 or cp1252.", group=FILE)] = None
    header: Annotated[
        bool | None,
        flag("Whether the first row names the columns.", group=FILE, negative="--no-header"),
    ] = None
    quoting: Annotated[
        bool | None, flag("Whether quotes wrap cells.", group=FILE, negative="--no-quoting")
    ] = None


@Parameter(name="*")
@dataclass(kw_only=True)
class InputFlags(TextFlags):
    option: Annotated[
        list[str] | None,
        flag("The column of a list of options, or repeated, a column for each.", group=COLUMNS),
    ] = None
    mark: Annotated[
        list[str] | None,
        flag("A column that marks the words a label is about. Twice for two.", group=COLUMNS),
    ] = None


@Parameter(name="*")
@dataclass(kw_only=True)
class ScoringFlags(InputFlags):
    label: Annotated[
        list[str] | None,
        flag("The label column. Repeat it for 0/1 columns, or heads and relations.", group=COLUMNS),
    ] = None
    metric: Annotated[
        str | None,
        flag(
            "accuracy, macro_f1, micro_f1, f1, matthews, pearson, spearman, span_f1, las, uas, "
            "token_f1, exact_match, average_precision, ndcg@10, mrr@10 or recall@1, @10, @100.",
            group=COLUMNS,
        ),
    ] = None
    positive: Annotated[str | None, flag("The class that --metric f1 is about.", group=COLUMNS)] = (
        None
    )
    slice: Annotated[
        list[str] | None, flag("Also score by this column's values. Repeatable.", group=COLUMNS)
    ] = None


@Parameter(name="*")
@dataclass(kw_only=True)
class TaskFlags(ScoringFlags):
    kind: Annotated[
        str | None,
        flag(
            "class, multilabel, number, tags, spans, tree, sparse, wordnumber, wordpair, choice, "
            "answer, similarity or retrieval.",
            group=COLUMNS,
        ),
    ] = None
    task: Annotated[
        list[str] | None,
        flag("A suite's task, or one that a treebank gives, such as syntax-arc.", group=COLUMNS),
    ] = None
    group: Annotated[
        str | None, flag("Keep rows that share this column's value in one split.", group=COLUMNS)
    ] = None
    time: Annotated[str | None, flag("Hold out the newest rows by this column.", group=COLUMNS)] = (
        None
    )


@Parameter(name="*")
@dataclass(kw_only=True)
class TrainingFlags:
    epochs: Annotated[float | None, flag("Passes over the data.", group=TRAINING)] = None
    steps: Annotated[int | None, flag("Steps, in place of --epochs.", group=TRAINING)] = None
    budget: Annotated[
        str | None, flag("The most time for all the training, such as 10m.", group=TRAINING)
    ] = None
    batch_size: Annotated[int | None, flag("Examples in a step.", group=TRAINING)] = None
    rate: Annotated[
        float | None, flag("The peak learning rate.", "--rate", "--lr", group=TRAINING)
    ] = None
    schedule: Annotated[
        str | None, flag("linear, slanted, cosine, constant or flat.", group=TRAINING)
    ] = None
    patience: Annotated[
        int | None, flag("Stop after so many evaluations with no gain; 0 never.", group=TRAINING)
    ] = None
    precision: Precision = "auto"
    tensorboard: Annotated[bool, flag("Log for TensorBoard too.", group=RUNNING)] = False
    processes: Processes = None
    shard: Annotated[
        bool, flag("Divide weights, gradients and optimizer among the processes.", group=SCALE)
    ] = False
    tensor_parallel: Annotated[
        int, flag("Split each layer among so many processes.", group=SCALE)
    ] = 1
    accumulate: Annotated[
        int, flag("Take each step in at least so many passes, to save memory.", group=SCALE)
    ] = 1
    checkpoint_activations: Annotated[
        bool, flag("Work out each layer again for its gradient, to save memory.", group=SCALE)
    ] = False
    compile: Annotated[bool, flag("Put each layer through torch.compile.", group=SCALE)] = False


_GROUPS = ("training", "suite_flags", "reading")


def keywords(given: Mapping[str, Any], *left_out: str) -> dict[str, Any]:
    """A command's arguments as its function's.

    Groups are spread out, `--set` becomes a mapping, and `no_x` becomes `x`.
    """
    found: dict[str, Any] = {}
    for name, value in given.items():
        if name in _GROUPS:
            found |= {} if value is None else vars(value)
        elif name == "settings":
            found[name] = dict(map(_setting, value or ()))
        elif name.startswith("no_"):
            found[name.removeprefix("no_")] = not value
        elif name not in left_out:
            found[name] = value
    return found


def with_paths(given: dict[str, Any]) -> dict[str, Any]:
    """In Python, strings that name no files may be the text itself. Here they are a mistake."""
    from regraft.corpus.files import sources_in

    def as_paths(names: Texts) -> Texts | list[Path]:
        return list(map(Path, names)) if names and sources_in(names) != names else names

    return given | {name: as_paths(given[name]) for name in ("data", "dev", "test")}


def _setting(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, such as mask_rate=0.4, not {assignment!r}.")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), None if value == "None" else value
