"""Rows to examples. A row that gives none is counted, with its line and the reason."""

from collections.abc import Callable, Iterator, Sequence
from sys import intern
from typing import NamedTuple

from regraft.core.inputs import Choices
from regraft.core.types import MARKED_KINDS, POINTING_KINDS, WORD_KINDS, Input, Span, Target
from regraft.core.wording import counted
from regraft.data import limits
from regraft.data.splits import Role
from regraft.data.table import Cell, Row
from regraft.tasks.cells import OVERLONG, LeftOut, cell_at, spelling, text_of, words_of
from regraft.tasks.tables.annotations import annotated_texts
from regraft.tasks.tables.asked_rows import id_columns, id_of, read_input, shared_column, short_name
from regraft.tasks.tables.character_spans import counts_in_utf16, tag_text
from regraft.tasks.tables.labels import Spellings, target_reader
from regraft.tasks.tables.layout import Layout, NoLabels
from regraft.tasks.tables.marked import MarkedReader
from regraft.tasks.tables.options import right_options
from regraft.tasks.tables.passages import AnswerReader
from regraft.tasks.tables.split_column import by_role
from regraft.tasks.tables.survey import Column, Survey
from regraft.tasks.tables.times import times_of
from regraft.tasks.tables.treebanks import TreeReader
from regraft.tasks.task import Examples

_NOTHING_TO_LABEL = "nothing to label"
_TOTALS = {"total", "total:", "grand total", "sum", "average", "mean"}


class Extras(NamedTuple):
    """The columns that are read beside the text and the label."""

    slices: dict[str, Column]
    group: Column | None = None
    time: Column | None = None
    split: Column | None = None


class _Example(NamedTuple):
    line: int
    cells: Sequence[Cell]
    input: Input
    target: Target
    spans: tuple[Span, ...] = ()


def read_examples(
    survey: Survey, layout: Layout, extras: Extras, spellings: Spellings, names: Sequence[str]
) -> tuple[Examples, dict[Role, Examples]]:
    """All the examples, and those of each split if a column names several."""
    notes = survey.notes
    siteless: list[int] = []
    if layout.by_character:
        found = _spanned(survey, layout)
    elif layout.kind in MARKED_KINDS:
        found = _marked(survey, layout, spellings, siteless)
    elif layout.kind in POINTING_KINDS:
        found = _pointing(survey, layout)
    else:
        found = _labelled(survey, layout, spellings, names)
    inputs, targets, lines, spans, ids = [], [], [], [], []
    stated, naming = survey.table.stated, id_columns(survey, layout.kind)
    shared = None if extras.group else shared_column(survey, layout)
    sets = survey.named(stated.sets) if stated and stated.sets else None
    wanted = [*extras.slices.values(), extras.group, extras.time, extras.split, shared, sets]
    beside: dict[Column, list[str]] = {column: [] for column in wanted if column}
    for example in found:
        inputs.append(example.input)
        targets.append(example.target)
        lines.append(example.line)
        spans.append(example.spans)
        if naming:
            ids.append(id_of(example.cells, naming))
        for column, values in beside.items():
            values.append(_one_value(cell_at(example.cells, column.index), survey))
    left_out = notes.left_out
    if siteless:
        left_out = {**left_out, _NOTHING_TO_LABEL: siteless}
        passed = counted(len(siteless), survey.table.unit)
        notes.say(f"passed over {passed} with {_NOTHING_TO_LABEL}.")
    if not inputs:
        reasons = "; ".join(f"{why} ({notes.places(at)})" for why, at in left_out.items())
        raise NoLabels(f"has no labelled rows{reasons and ': '}{reasons}.", file=notes.source)
    time, split = extras.time, extras.split
    groups = list(map(short_name, beside[shared])) if shared else None
    examples = Examples(
        source=notes.source,
        inputs=inputs,
        targets=targets,
        lines=lines,
        unit=notes.unit,
        slices={name: beside[column] for name, column in extras.slices.items()},
        groups=beside[extras.group] if extras.group else groups,
        times=times_of(beside[time], lines, time.name, notes) if time else None,
        spans=spans if layout.by_character or layout.kind == "answer" else None,
        sets=beside[sets] if sets else None,
        ids=ids or None,
        format=survey.table.format,
        left_out=left_out,
    )
    return examples, by_role(examples, beside[split], split.name, notes) if split else {}


def _one_value(cell: Cell, survey: Survey) -> str:
    """A column of a word-a-line file gives its value at the sentence's first word."""
    first = cell[0] if survey.table.sentences and isinstance(cell, tuple) else cell
    return intern(text_of(first).strip())


def _labelled(
    survey: Survey, layout: Layout, spellings: Spellings, names: Sequence[str]
) -> Iterator[_Example]:
    read_target = _row_reader(survey, layout, spellings, names)
    word_level = layout.kind in WORD_KINDS
    notes = survey.notes
    last_line = survey.held[-1][0]
    for row in _uncut(survey, layout):
        line, cells = row
        try:
            if not word_level:
                item = read_input(survey, layout, line, cells)
            elif not (item := words_of(cell_at(cells, layout.text[0].index))):
                raise LeftOut("no text")
            if line == last_line and layout.kind == "number" and item[0].casefold() in _TOTALS:
                raise LeftOut("a total")
            target = read_target(row)
            if target == () and len(layout.label) == 1 and not survey.table.vouched:
                notes.remark("an empty list means no labels; remove texts that nobody read", line)
            if word_level and isinstance(target, tuple):
                if len(target) != len(item):
                    raise LeftOut("the words and the tags differ in number")
                if "" in target:
                    raise LeftOut("a word has no tag")
        except LeftOut as reason:
            survey.leave_out(reason, line, cells)
            continue
        _check_length(item, survey, line)
        yield _Example(line, cells, item, target)


def _pointing(survey: Survey, layout: Layout) -> Iterator[_Example]:
    read_answers, key = AnswerReader(survey, layout.label[0]), layout.label[0].index
    for line, cells in survey.rows:
        try:
            if survey.is_overlong(cells):
                raise LeftOut(OVERLONG)
            item = read_input(survey, layout, line, cells)
            if isinstance(item, Choices):
                right = right_options(
                    cell_at(cells, key), item.options, layout.first, layout.options
                )
                example = _Example(line, cells, item, right)
            else:
                example = _Example(line, cells, item, *read_answers(line, cells, item[1]))
        except LeftOut as reason:
            survey.leave_out(reason, line, cells)
            continue
        _check_length(item, survey, line)
        yield example


def _marked(
    survey: Survey, layout: Layout, spellings: Spellings, siteless: list[int]
) -> Iterator[_Example]:
    read = MarkedReader(survey, layout.kind, layout.label[0], spellings.of_each)
    for line, cells in survey.rows:
        try:
            if not (words := words_of(cell_at(cells, layout.text[0].index))):
                raise LeftOut("no text")
            item, target = read(line, cells, words)
        except LeftOut as reason:
            survey.leave_out(reason, line, cells)
            continue
        _check_length(item, survey, line)
        if target:
            yield _Example(line, cells, item, target)
        else:
            siteless.append(line)


def _row_reader(
    survey: Survey, layout: Layout, spellings: Spellings, names: Sequence[str]
) -> Callable[[Row], Target]:
    if layout.kind == "tree":
        return TreeReader(survey, [*layout.text, *layout.label], spellings.of_each)
    read = target_reader(survey, layout, spellings, names)
    return lambda row: read(row[1])


def _check_length(item: Input, survey: Survey, line: int) -> None:
    if max(map(len, item)) > limits.CELL_CHARACTERS:
        raise survey.notes.error(
            f"a text is longer than the limit of {limits.CELL_CHARACTERS:,} characters. Split it.",
            line,
        )


def _uncut(survey: Survey, layout: Layout) -> Iterator[Row]:
    """A row with too many cells may have shifted. It stays if its label is one that others have."""
    columns = survey.table.columns
    index = layout.label[0].index
    usual: set[str] | None = None
    for row in survey.rows:
        line, cells = row
        if len(cells) > len(columns) and survey.is_overlong(cells):
            if usual is None:
                even = (cells for _, cells in survey.held if index < len(cells) <= len(columns))
                usual = {spelling(cells[index]).strip() for cells in even}
            if layout.kind in ("number", "similarity"):
                shifted = index == len(columns) - 1 and spelling(cells[index + 1]).isdigit()
            else:
                shifted = spelling(cells[index]).strip() not in usual
            if shifted:
                survey.notes.leave_out(OVERLONG, line)
                continue
            survey.notes.remark("cells past the last column were ignored", line)
        yield row


def _spanned(survey: Survey, layout: Layout) -> Iterator[_Example]:
    notes = survey.notes
    texts = annotated_texts(survey, layout)
    utf16 = counts_in_utf16([(one.text, one.marks) for one in texts])
    if utf16:
        notes.say("offsets count UTF-16 units, in which an emoji is two, and were converted.")
    for line, cells, text, marks in texts:
        _check_length((text,), survey, line)
        try:
            yield _Example(line, cells, *tag_text(text, marks, utf16, notes, line))
        except LeftOut as reason:
            notes.leave_out(str(reason), line)
