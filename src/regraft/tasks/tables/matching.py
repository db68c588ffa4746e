"""The layouts of tables whose texts are matched by cosine: scored pairs, or queries and answers."""

from collections.abc import Sequence
from dataclasses import replace

from regraft.core.errors import InputError
from regraft.core.wording import listed
from regraft.tasks.cells import FALSE, TRUE
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.tables import roles
from regraft.tasks.tables.layout import (
    Layout,
    NoLabels,
    given_columns,
    infer_layout,
    match_layout,
    set_aside,
)
from regraft.tasks.tables.survey import Column, Survey

_QUERIES = {"query", "question", "anchor"}
_ANSWERS = {"answer", "answers", "document", "passage", "positive", "response"}
_JUDGEMENTS = {"label", "score", "relevance", "relevant", "is relevant", "is correct"}


def infer_matching(survey: Survey, reading: Reading) -> Layout:
    return (_scored_pairs if reading.kind == "similarity" else _queries)(survey, reading)


def queries_by_name(survey: Survey, reading: Reading) -> Layout | None:
    """For a table with nothing but queries and answers, which are too wordy to be classes."""
    if (
        reading.kind
        or reading.label
        or reading.text
        or reading.marks
        or reading.options
        or survey.table.stated
    ):
        return None
    free = roles.without_bookkeeping(_free(survey, reading))
    named = _by_name(free)
    if len(free) != 2 or not named or named[1].shape != "prose":
        return None
    survey.notes.say(
        f"with no label, {named[0].name} and {named[1].name} are read as queries and the "
        "documents that answer them; --kind changes that."
    )
    return Layout("retrieval", named[:1], named[1:])


def match_matching(survey: Survey, like: Schema, reading: Reading) -> Layout:
    """The layout of dev or test data."""
    if like.kind == "retrieval":
        known = [] if reading.text or reading.label else [*like.text, *like.label]
        same = [column for name in known if (column := survey.named(name))]
        names = tuple(column.name for column in same)
        return _queries(survey, replace(reading, text=names) if same[1:] else reading)
    positive = reading.positive or like.positive
    try:
        layout = match_layout(survey, replace(like, kind="number"), reading)
    except NoLabels:
        marks = (*TRUE, *FALSE, *map(str.title, TRUE | FALSE), *filter(None, [positive]))
        layout = match_layout(survey, replace(like, kind="class", labels=marks), reading)
    return _with_positive(survey, layout, positive)


def _scored_pairs(survey: Survey, reading: Reading) -> Layout:
    label = given_columns(survey, reading.label, "--label")
    if len(reading.text) == 1 or label[1:] or reading.marks:
        raise InputError("--kind similarity takes two --text, one --label and no --mark.")
    if not reading.text:
        pair = roles.text_columns(survey, [*label, *set_aside(survey, reading)], 2)
        reading = replace(reading, text=tuple(column.name for column in pair))
    try:
        layout = infer_layout(survey, replace(reading, kind="number"))
    except NoLabels:
        layout = infer_layout(survey, replace(reading, kind="class"))
    return _with_positive(survey, layout, reading.positive)


def _with_positive(survey: Survey, layout: Layout, positive: str | None) -> Layout:
    label = layout.label[0]
    if positive is None and not label.yes_or_no and label.shape not in ("number", "id", "empty"):
        raise survey.notes.error(
            f"similarity needs a number or a yes/no for each pair, unlike {label.shown()}. Name "
            "the label that means alike with --positive, or another column with --label."
        )
    return replace(layout, kind="similarity", positive=positive)


def _queries(survey: Survey, reading: Reading) -> Layout:
    text = given_columns(survey, reading.text, "--text")
    label = given_columns(survey, reading.label, "--label")
    if len(text + label) > 2 or label[1:] or reading.marks:
        raise InputError("--kind retrieval takes the queries as --text and the answers as --label.")
    free = [column for column in _free(survey, reading) if column not in text + label]
    wanted = 2 - len(text + label)
    if wanted == 2:
        free = _by_name(free) or free
    if len(free) > wanted:
        free = roles.without_bookkeeping(free)
    if len(free) > wanted:
        free = [column for column in free if column.shape == "prose"]
    if wanted and len(free) != wanted:
        raise survey.notes.error(
            f"retrieval needs a column of queries and one of answers, and the columns are "
            f"{survey.names()}. Name the first with --text and the second with --label."
        )
    query, answer = [*text, *free[:wanted], *label]
    if query is answer:
        raise survey.notes.error(f"--text and --label both name {query.name!r}.")
    _mind_the_rest(survey, [each for each in _free(survey, reading) if each not in (query, answer)])
    return Layout("retrieval", [query], [answer])


def _mind_the_rest(survey: Survey, unused: Sequence[Column]) -> None:
    for column in unused:
        if column.key in _JUDGEMENTS and not FALSE.isdisjoint(map(str.casefold, column.counts)):
            raise survey.notes.error(
                f"every row would count as a query with a right answer, but {column.shown()} says "
                "that some are not. Remove those rows, or use --kind similarity."
            )
    if texts := [column.name for column in unused if column.shape == "prose"]:
        survey.notes.say(f"the text in {listed(texts)} is not used; --text and --label choose.")


def _free(survey: Survey, reading: Reading) -> list[Column]:
    aside = set_aside(survey, reading)
    return [column for column in survey.columns if column.values and column not in aside]


def _by_name(columns: Sequence[Column]) -> list[Column]:
    found = [[each for each in columns if each.key in names] for names in (_QUERIES, _ANSWERS)]
    return [*found[0], *found[1]] if all(len(each) == 1 for each in found) else []
