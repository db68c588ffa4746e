"""The flags that several commands share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

MAIN = Group("Main", sort_key=0)
ENCODERS = Group("Encoders", sort_key=1)
COLUMNS = Group("Columns (inferred when left out)", sort_key=2)
FILE = Group("File format (inferred when left out)", sort_key=3)
RACE = Group("Saving time", sort_key=1.5)
PROBES = Group("Probes and controls", sort_key=3.5)
SUITES = Group("Suites", sort_key=3.7)
RESULT = Group("Result", sort_key=4)
RUNNING = Group("Running", sort_key=5)


def _worth_showing(default: object) -> str | None:
    return None if default is None or default is False else str(default)


def flag(description: str, *names: str, group: Group = MAIN, **more: Any) -> Parameter:
    more.setdefault("show_default", _worth_showing)
    return Parameter(help=description, name=names or None, group=group, **more)


Data = Annotated[
    str, flag("A labelled file or folder, or - for standard input.", allow_leading_hyphen=True)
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
RunFolder = Annotated[str | None, flag("The run folder. runs/NAME by default.", group=RESULT)]
NoExamples = Annotated[bool, flag("Keep your texts out of the run folder.", group=RESULT)]
Corpora = Annotated[str | None, flag("The folder of the corpora.", "--data", group=SUITES)]
Json = Annotated[bool, flag("Print JSON.", "--json")]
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


_GROUPS = ("training", "suite_flags", "reading")


def options(flags: TextFlags | SuiteFlags | None) -> dict[str, Any]:
    return {} if flags is None else vars(flags)


def keywords(given: Mapping[str, Any], *left_out: str) -> dict[str, Any]:
    """A command's arguments as its function's: groups are spread out, and `no_x` becomes `x`."""
    found: dict[str, Any] = {}
    for name, value in given.items():
        if name in _GROUPS:
            found |= options(value)
        elif name.startswith("no_"):
            found[name.removeprefix("no_")] = not value
        elif name not in left_out:
            found[name] = value
    return found
