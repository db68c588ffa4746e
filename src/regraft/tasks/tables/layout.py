"""Settle what each column is for: from the flags, from the data, or from the training data."""

from collections.abc import Sequence
from dataclasses import dataclass

from regraft.core.asking import Asking
from regraft.core.errors import InputError
from regraft.core.types import MARKED_KINDS, WORD_KINDS, Kind
from regraft.core.wording import listed
from regraft.tasks.cells import FALSE, TRUE
from regraft.tasks.reading import ColumnRef, Reading, Schema
from regraft.tasks.tables import roles
from regraft.tasks.tables.kinds import DELIMITERS, kind_of
from regraft.tasks.tables.marked import HOW_TO_GIVE, answer_columns
from regraft.tasks.tables.marks import MarkColumns
from regraft.tasks.tables.split_column import split_column
from regraft.tasks.tables.survey import Column, Survey, shown
from regraft.tasks.tables.treebanks import arc_columns, name_a_tree


@dataclass(frozen=True)
class Layout:
    kind: Kind
    text: Sequence[Column]
    label: Sequence[Column]
    options: Sequence[Column] = ()
    first: str | None = None
    """What the labels call the first option."""
    marks: Sequence[MarkColumns] = ()
    positive: str | None = None
    """For similarity, the label that means alike, where it is no number and no yes."""

    @property
    def asking(self) -> Asking:
        options = tuple(column.name for column in self.options)
        return Asking(options=options, first=self.first, marks=tuple(m.named() for m in self.marks))

    @property
    def by_character(self) -> bool:
        """Spans are given by character offset into a raw text."""
        label = self.label[0]
        return self.kind == "spans" and (
            label.shape == "spans" or (label.shape in ("list", "empty") and not label.vocabulary)
        )


class NoLabels(InputError):
    """The source has texts, but nothing to score them against."""


def infer_layout(survey: Survey, reading: Reading) -> Layout:
    text = given_columns(survey, reading.text, "--text")
    label = given_columns(survey, reading.label, "--label")
    if shared := [column for column in text if column in label]:
        raise survey.notes.error(f"--text and --label both name {shared[0].name!r}.")
    if reading.kind == "tree" or (reading.kind is None and name_a_tree(label)):
        return _tree(survey, text, label)
    if reading.kind in MARKED_KINDS:
        return _marked(survey, reading.kind, text, label)
    if len(label) > 1:
        if reading.kind not in (None, "multilabel"):
            raise InputError(
                "several --label columns are 0/1 columns, for --kind multilabel, or heads and "
                "relations, for --kind tree."
            )
        for column in label:
            if column.values and (TRUE | FALSE).isdisjoint(map(str.casefold, column.counts)):
                raise survey.notes.error(
                    f"several --label columns must each hold 0 and 1, unlike {column.shown()}. "
                    "Name one column at a time."
                )
        return Layout("multilabel", text or _texts(survey, reading, label), label)
    by_word = reading.kind in WORD_KINDS or not (reading.kind or reading.marks)
    if by_word and (tagged := _tagged(survey, reading, text, label)):
        return tagged
    text = text or _texts(survey, reading, label)
    column = label[0] if label else _label(survey, text, reading)
    if column.shape == "spans" and reading.kind in (None, "spans") and len(text) == 1:
        return Layout("spans", text, [column])
    if column.shape in ("spans", "nested") and any(
        isinstance(v, list | dict) for v in column.values
    ):
        raise survey.notes.error(
            f"{column.name!r} holds spans or objects, not labels for this --kind and --text. "
            f"A field inside them is named by its path, as in --label {column.name}.name."
        )
    if reading.kind in WORD_KINDS:
        raise survey.notes.error(
            f"--kind {reading.kind} needs a tag for each word, or spans by character offset, "
            f"and {column.name!r} has neither."
        )
    return Layout(reading.kind or kind_of(survey, column), text, [column])


def given_columns(survey: Survey, references: Sequence[ColumnRef], flag: str) -> list[Column]:
    return [survey.find(reference, flag) for reference in references]


def set_aside(survey: Survey, reading: Reading) -> list[Column]:
    """The columns that have another use."""
    return [
        *filter(None, [split_column(survey)]),
        *given_columns(survey, reading.marks, "--mark"),
        *given_columns(survey, reading.slices, "--slice"),
        *given_columns(survey, [] if reading.group is None else [reading.group], "--group"),
        *given_columns(survey, [] if reading.time is None else [reading.time], "--time"),
    ]


def _texts(survey: Survey, reading: Reading, label: Sequence[Column]) -> list[Column]:
    taken = [*label, *set_aside(survey, reading)]
    words = roles.word_column(survey, taken) if reading.marks else None
    text = [words] if words else roles.text_columns(survey, taken)
    unused = [c for c in survey.columns if c.shape == "prose" and c not in (*text, *taken)]
    if names := [column.name for column in unused if not roles.is_named_label(column)]:
        survey.notes.say(f"the text in {listed(names)} is not used; --text chooses.")
    return text


def _label(survey: Survey, text: Sequence[Column], reading: Reading) -> Column:
    aside = set_aside(survey, reading)
    others = [column for column in survey.columns if column not in text]
    spans = [column for column in others if column.shape == "spans"]
    named = roles.named_label(others)
    candidates = [c for c in roles.label_candidates(survey, text) if c not in aside]
    if len(spans) == 1 and (named is None or not named.vocabulary or reading.kind == "spans"):
        named = spans[0]
    if named:
        if not roles.is_named_label(named):
            _say_passed_over(survey, named, roles.without_bookkeeping([named, *candidates]))
        return named
    if reading.kind == "number":
        candidates = [column for column in candidates if column.shape == "number"]
    filled = [column for column in others if column.values and column not in aside]
    likely = roles.without_bookkeeping(candidates or filled)
    if candidates and all(column.cells == likely[0].cells for column in likely):
        likely = likely[:1]
    if len(likely) == 1 and (candidates or not roles.is_identifier(likely[0])):
        _say_passed_over(survey, likely[0], candidates)
        return likely[0]
    if not candidates:
        raise NoLabels(
            f"no column looks like a label among {survey.names()} "
            f"(read as {survey.table.format}). Name it with --label.",
            file=survey.notes.source,
        )
    flags = sum(column.yes_or_no for column in likely)
    raise survey.notes.error(
        f"several columns could be the label: {shown(likely)}. Name one with --label"
        + (", or repeat it for each 0/1 column." if flags > 1 else ".")
    )


def _say_passed_over(survey: Survey, label: Column, candidates: Sequence[Column]) -> None:
    if others := [column.name for column in candidates if column is not label]:
        survey.notes.say(
            f"{label.name!r} is taken as the label, not {listed(others)}; --label chooses."
        )


def _tagged(
    survey: Survey, reading: Reading, text: Sequence[Column], label: Sequence[Column]
) -> Layout | None:
    """The layout of sentences with a tag for each word, if that is what the table holds."""
    words = text[0] if text else roles.word_column(survey, label)
    if not text and not (words and roles.tag_candidates(survey, words)):
        prose = [c for c in survey.columns if c.shape == "prose" and c not in label]
        words = max(prose, key=lambda column: len(column.vocabulary), default=words)
    if words is None or len(text) > 1:
        return None
    candidates = roles.tag_candidates(survey, words)
    if label:
        insisted = reading.kind and label[0].shape == "list" and label[0].vocabulary
        candidates = list(label) if label[0] in candidates or insisted else []
    if not candidates:
        return None
    tags = candidates[0] if len(candidates) == 1 else roles.named_label(candidates)
    if tags is None and survey.table.sentences:
        tags = roles.last_tag_like(candidates, words)
    if tags is None:
        raise survey.notes.error(
            f"several columns could be the tags: {shown(candidates)}. Name one with --label."
        )
    if len(candidates) > 1:
        survey.notes.say(f"the tags are taken from column {tags.name}; --label picks another.")
    return Layout(
        reading.kind or ("spans" if roles.has_span_tags(tags) else "tags"), [words], [tags]
    )


def _marked(survey: Survey, kind: Kind, text: Sequence[Column], label: Sequence[Column]) -> Layout:
    if len(text) > 1 or len(label) > 1:
        raise InputError(f"--kind {kind} takes one --text and one --label.")
    words = text[0] if text else roles.word_column(survey, label)
    words = words or roles.text_columns(survey, label, 1)[0]
    found = label or answer_columns(survey, kind, words)
    if not found:
        raise NoLabels(
            f"a task of kind {kind} needs {HOW_TO_GIVE[kind]}, and the columns are "
            f"{survey.names()}. If it is one of them, name it with --label.",
            file=survey.notes.source,
        )
    if len(found) > 1:
        raise survey.notes.error(
            f"several columns could be the labels: {shown(found)}. Name one with --label."
        )
    return Layout(kind, [words], found)


def _tree(survey: Survey, text: Sequence[Column], label: Sequence[Column]) -> Layout:
    if len(text) > 1:
        raise InputError("a tree is over the words of one column. Give --text once.")
    arcs = arc_columns(survey, label)
    if arcs is None:
        raise NoLabels(
            f"a tree needs a head and a relation for each word, and the columns are "
            f"{survey.names()}. Name the two, as in --label head --label deprel.",
            file=survey.notes.source,
        )
    words = text[0] if text else roles.word_column(survey, arcs)
    return Layout("tree", [words or roles.text_columns(survey, arcs, 1)[0]], arcs)


def match_text(survey: Survey, like: Schema, given: Sequence[ColumnRef] = ()) -> list[Column]:
    """The columns that hold what `like.text` held in the training data."""
    if given:
        if len(given) != len(like.text):
            reads = "a pair of texts" if len(like.text) == 2 else "one text"
            raise InputError(f"the model reads {reads}, but --text is given {len(given)} times.")
        return given_columns(survey, given, "--text")
    same = [column for name in like.text if (column := survey.named(name))]
    complete = len(same) == len(like.text)
    if complete and survey.table.named and not like.text[0].isdigit():
        return same
    if like.word_level and (words := roles.word_column(survey)):
        return same if complete and same[0].vocabulary == words.vocabulary else [words]
    if complete and all(column.shape == "prose" for column in same):
        return same
    if len(survey.columns) == len(like.text):
        return survey.columns
    labels = [
        column for name in like.label if survey.table.named and (column := survey.named(name))
    ]
    try:
        text = roles.text_columns(survey, labels, len(like.text))
    except InputError:
        if complete:
            return same
        raise _mismatch(survey, like.text, "--text") from None
    if survey.table.named:
        survey.notes.say(f"the text is taken from {listed(column.name for column in text)}.")
    return text


def match_layout(survey: Survey, like: Schema, reading: Reading) -> Layout:
    """The layout of dev or test data, which may differ from that of the training data."""
    text = match_text(survey, like, reading.text)
    if like.kind == "tree":
        named = [c for name in like.label if not name.isdigit() and (c := survey.named(name))]
        return _tree(survey, text, given_columns(survey, reading.label, "--label") or named)
    if reading.label:
        return Layout(like.kind, text, given_columns(survey, reading.label, "--label"))
    same = [c for name in like.label if (c := survey.named(name)) and c not in text]
    by_name = survey.table.named and not like.label[0].isdigit()
    if len(same) == len(like.label) and (by_name or len(same) > 1):
        return Layout(like.kind, text, same)
    if like.kind in MARKED_KINDS:
        return _marked(survey, like.kind, text, same if like.label[0].isdigit() else ())
    fits = {column: _fit(column, like) for column in survey.columns if column not in text}
    fitting = [column for column, fit in fits.items() if fit > 0.5 and len(like.label) == 1]
    if survey.table.named and like.kind == "number":
        fitting = [c for c in roles.without_bookkeeping([*fitting, *text]) if c not in text]
    if same and (same[0] in fitting or (not fitting and len(fits) == 1)):
        return Layout(like.kind, text, same)
    best = [column for column in fitting if fits[column] > max(fits.values()) - 0.1]
    if not best or any(column.cells != best[0].cells for column in best):
        raise _mismatch(survey, like.label, "--label", InputError if best else NoLabels)
    if len(fits) > 1:
        survey.notes.say(f"the labels are taken from column {best[0].name}.")
    return Layout(like.kind, text, best[:1])


def _fit(column: Column, like: Schema) -> float:
    """The share of the column's values that could be labels of the training data."""
    if like.kind == "number":
        return column.shape == "number" and len(column.counts) > 1
    if column.shape == "spans":
        return like.kind == "spans"
    counts = column.vocabulary if like.word_level or column.shape == "list" else column.counts
    known = set(like.labels)
    marks = DELIMITERS if like.kind == "multilabel" else ""

    def is_known(value: str) -> bool:
        return value in known or any(value.split(mark)[0].strip() in known for mark in marks)

    return sum(count for value, count in counts.items() if is_known(value)) / max(1, counts.total())


def _mismatch(
    survey: Survey, names: Sequence[str], flag: str, error: type[InputError] = InputError
) -> InputError:
    return error(
        f"no column matches the training data's {flag} {listed(names)}. The columns are "
        f"{survey.names()}. Give them the same names as there.",
        file=survey.notes.source,
    )
