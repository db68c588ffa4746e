"""Multiple choice: which columns hold the options, and which of a row's its label names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from regraft.core.asking import LETTERS
from regraft.data.table import Cell, is_blank, name_key, quoted
from regraft.tasks.cells import LeftOut, cell_at, list_of, present, spelling
from regraft.tasks.tables.survey import Column, Survey

_LISTS = ("options", "choices", "choices.text", "endings", "candidates", "alternatives")
_ONE_OF = re.compile(
    r"(option|opt?|choice|answer|ans|ending|sol|alternative|candidate|) ?(\d+|[a-z])"
)
_LABELS = ("label", "labels", "answer", "answers", "answerkey", "answer key", "answer idx", "gold")
_LABELS_TOO = re.compile(r"(correct|right)( \w+)?|answer (index|id)|target|solution|key|cop")
_NAMED = re.compile(r"\(?([A-Za-z]|\d{1,4})[.)]?")


def option_columns(survey: Survey, taken: Sequence[Column]) -> list[Column]:
    """By their names: a list of options, or several columns such as option_a or choice1."""
    free = [column for column in survey.columns if column not in taken]
    for column in free:
        if name_key(column.name) in _LISTS and column.shape == "list":
            return [column]
    families = defaultdict(list)
    for column in free:
        named = _ONE_OF.fullmatch(column.key)
        flags = column.values and column.yes_or_no
        if named and (named[1] or not named[2].isdigit()) and not flags:
            families[named[1]].append((named[2].zfill(4), column))
    ranked = (sorted(family, key=lambda entry: entry[0]) for family in families.values())
    whole = [each for each in ranked if each[1:] and each[0][0][-1] in "01a"]
    return [column for _, column in max(whole, key=len, default=[])]


def key_column(survey: Survey, taken: Sequence[Column]) -> Column | None:
    free = {name_key(c.name): c for c in survey.columns if c not in taken}
    names = [*(name for name in _LABELS if name in free), *filter(_LABELS_TOO.fullmatch, free)]
    return free[names[0]] if names else None


def options_of(cells: Sequence[Cell], columns: Sequence[Column]) -> tuple[str, ...]:
    given = [cell_at(cells, column.index) for column in columns]
    options = [spelling(each).strip() for each in (given if given[1:] else list_of(given[0]) or ())]
    while options and not options[-1]:
        options.pop()
    if not options:
        raise LeftOut("no options")
    if "" in options:
        raise LeftOut("an option before the last is blank")
    return tuple(options)


def right_options(
    cell: Cell, options: Sequence[str], first: str | None, columns: Sequence[Column]
) -> tuple[str, ...]:
    """A label may name several. Of a list of texts, one that is no option is still accepted."""
    if not (labels := _labels(present(cell), options)) or (first and labels == ["-1"]):
        raise LeftOut("no label")
    if first is None and not set(labels).isdisjoint(options):
        return tuple(dict.fromkeys(labels))
    positions = [_position(label, first, columns) for label in labels]
    if not all(0 <= position < len(options) for position in positions):
        raise LeftOut("the label names none of the options")
    return tuple(dict.fromkeys(options[position] for position in positions))


def first_label(
    survey: Survey, columns: Sequence[Column], label: Column, known: str | None = None
) -> tuple[str | None, float]:
    """What labels call the first option, and the share of them that then name one.

    Numbers are counted as in the training data, if that is `known`.
    """
    rows = []
    for _, cells in survey.held:
        try:
            options = options_of(cells, columns)
            rows.append((present(cell_at(cells, label.index)), options))
        except LeftOut:
            continue

    def share(first: str | None) -> float:
        named = 0
        for cell, options in rows:
            try:
                named += bool(right_options(cell, options, first, columns))
            except LeftOut:
                continue
        return named / max(1, len(rows))

    digits = [known] if known in ("0", "1") else ["0", "1"]
    spelled = "".join(label.counts)
    names = [*LETTERS][:: -1 if spelled.islower() else 1]
    shares = {first: share(first) for first in (*digits, *names, columns[0].name, None)}
    best = max(shares, key=shares.__getitem__)
    if best == "0" and shares[best] == shares.get("1") and shares[best] > 0.5:
        raise survey.notes.error(
            f"no label in {quoted(label.name)} is 0 or the number of its last option, so options "
            "could be counted from 0 or from 1. Write the labels as letters, or add more rows."
        )
    if best is not None and shares[best] == shares[None] > 0.5:
        survey.notes.say(
            f"labels are read as places from {best}, though options are so spelled too."
        )
    return best, shares[best]


def _labels(cell: Cell, options: Sequence[str]) -> list[str]:
    whole = spelling(cell).strip()
    items = [whole] if whole in options else list_of(cell)
    if items is None:
        parts = re.split(r"\s*[,;|]\s*", whole)
        items = parts if all(map(_NAMED.fullmatch, parts)) else [whole]
    return [spelling(item).strip() for item in items if not is_blank(item)]


def _position(label: str, first: str | None, columns: Sequence[Column]) -> int:
    """Among letters, a number counts from 1."""
    if first not in ("0", "1", *LETTERS):
        names = [name_key(column.name) for column in columns] if first else []
        return names.index(name_key(label)) if name_key(label) in names else -1
    if not (named := _NAMED.fullmatch(label.removesuffix(".0"))):
        return -1
    if named[1].isdecimal():
        return int(named[1]) - (first != "0")
    return LETTERS["A"].index(named[1].upper()) if first in LETTERS else -1
