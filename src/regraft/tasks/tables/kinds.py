"""Whether a column of labels holds a class, several labels or a number."""

import re
from collections import Counter
from collections.abc import Collection

from regraft.core.types import Kind
from regraft.data.table import quoted
from regraft.tasks.cells import items_of, list_of, number_of, spelling
from regraft.tasks.tables.survey import Column, Survey

DELIMITERS = "|;,\n"
_FEW_VALUES = 20
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
_THOUSANDS = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}\D*")
_LAST_MARK = re.compile(r"([.,])\d+\D*$")
_MARK_NAMES = {",": "comma", ".": "point"}
_MEASURES = {"score", "rating", "stars", "similarity", "price", "value", "amount", "age"}
_CLASSES = {"category", "class", "intent", "topic", "code", "type", "tag", "department", "queue"}


def kind_of(survey: Survey, column: Column) -> Kind:
    kind = _evident_kind(survey, column)
    if kind == "number":
        doubtful, decimal = _number_marks(survey, column)
        mark = "," if "," in doubtful else "."
        if doubtful and not decimal and (mark == "," or _usual_decimal(survey) == ","):
            way = "decimals" if mark == _usual_decimal(survey) else "thousands"
            raise survey.notes.error(
                f"the {_MARK_NAMES[mark]} of {quoted(doubtful[mark])} in {column.name!r} could "
                f"mark decimals or thousands. --kind number reads it as {way}, and --kind class "
                "keeps each value as a label. For anything else, write numbers like 1234.5."
            )
    return kind


def _evident_kind(survey: Survey, column: Column) -> Kind:
    values = survey.all_values(column)
    if column.shape == "list":
        several = any(len(items) > 1 for items in map(list_of, values) if items)
        return "multilabel" if several else "class"
    counts = Counter(map(str.strip, map(spelling, values)))
    del counts[""]
    if any("," in text for text in counts) and all(map(_DECIMAL_COMMA.fullmatch, counts)):
        return _commas_between_digits(survey, column, counts)
    numbers = {text: number for text in counts if (number := number_of(text)) is not None}
    numeric = sum(counts[text] for text in numbers) >= 0.9 * counts.total()
    if not (numeric and len(numbers) > 2 and len(counts) - len(numbers) < 10) or any(
        "," in text and number_of(text) is None for text in counts
    ):
        return _one_or_several(survey, column, counts)
    if column.key in _CLASSES:
        if len(numbers) > _FEW_VALUES or not all(map(str.isdigit, numbers)):
            _say_read_as(survey, column, "classes", "number")
        return "class"
    if not all(number.is_integer() for number in numbers.values()):
        if len(numbers) <= _FEW_VALUES and column.key not in _MEASURES:
            _say_read_as(survey, column, "numbers", "class")
        return "number"
    span = max(numbers.values()) - min(numbers.values()) + 1
    dense = span <= 1.2 * len(numbers) and min(numbers.values()) in (0, 1)
    codes = dense and all(text[0].isdigit() and text[-1].isdigit() for text in numbers)
    padded = any(len(text) > 1 and text[0] == "0" and text.isdigit() for text in numbers)
    if len(numbers) <= _FEW_VALUES or padded or (codes and column.key not in _MEASURES):
        if len(numbers) > _FEW_VALUES or column.key in _MEASURES:
            _say_read_as(survey, column, "classes", "number")
        return "class"
    _say_read_as(survey, column, "numbers", "class")
    return "number"


def _one_or_several(survey: Survey, column: Column, values: Collection[str]) -> Kind:
    """A mark may also be part of a class's name, so a weak sign either way is pointed out."""
    mark = find_delimiter(values)
    alone = any(
        part.strip() in values
        for joiner in mark or DELIMITERS
        for value in values
        if joiner in value
        for part in value.split(joiner)
    )
    if mark and not alone:
        _say_read_as(survey, column, f"labels joined by {mark!r}", "class")
    elif alone and not mark:
        _say_read_as(survey, column, "one class each", "multilabel")
    return "multilabel" if mark else "class"


def _say_read_as(survey: Survey, column: Column, read_as: str, other: Kind) -> None:
    survey.notes.say(
        f"the values of {column.name!r} were read as {read_as}; --kind {other} changes that."
    )


def _commas_between_digits(survey: Survey, column: Column, counts: Collection[str]) -> Kind:
    """`4,27` is a number in much of the world, and two labels in some data sets."""
    pairs = [text.split(",") for text in counts if "," in text]
    alone = {text for text in counts if "," not in text}
    seconds = {second for _, second in pairs}
    if len(seconds & alone) <= len(seconds) / 2 or seconds <= {"0", "5"}:
        return "number"
    if any(first == second or (len(second) > 1 and second[0] == "0") for first, second in pairs):
        return "number"
    raise survey.notes.error(
        f"{quoted(','.join(pairs[0]))} in {column.name!r} could be a number or two labels. "
        "Say which with --kind number or --kind multilabel."
    )


def find_delimiter(values: Collection[str], marks: str = f"{DELIMITERS}#") -> str | None:
    """The mark that joins labels: one whose parts also turn up alone or in other company."""
    for mark in (mark for mark in marks if any(mark in value for value in values)):
        parts = [{part.strip() for part in value.split(mark)} - {""} for value in values]
        joined = {part for found in parts if len(found) > 1 for part in found}
        company = Counter(part for found in set(map(frozenset, parts)) for part in found)
        if joined and sum(company[part] > 1 for part in joined) > len(joined) / 2:
            return mark
    return None


def is_indicator_list(column: Column) -> bool:
    """Whether each cell is like `[0, 1, 0]`, with a place for every label."""
    if column.shape != "list" or not set(column.vocabulary) <= {"0", "1", "true", "false"}:
        return False
    lists = [items_of(value) for value in column.values]
    return len(set(map(len, lists))) == 1 and any(len(set(items)) < len(items) for items in lists)


def thousands_mark(survey: Survey, column: Column) -> str | None:
    """The mark in `1,234`, unless it is the decimal one."""
    doubtful, decimal = _number_marks(survey, column)
    if doubtful and not decimal:
        decimal = {_usual_decimal(survey)}
        for mark in doubtful:
            way = "decimals" if mark in decimal else "thousands"
            survey.notes.say(f"a {_MARK_NAMES[mark]} in {column.name!r} is read as marking {way}.")
    return next((mark for mark in doubtful if mark not in decimal), None)


def _usual_decimal(survey: Survey) -> str:
    """Spreadsheets part cells with semicolons where the comma is the decimal mark."""
    return "," if survey.table.separator == ";" else "."


def _number_marks(survey: Survey, column: Column) -> tuple[dict[str, str], set[str]]:
    """The marks that could be either, each with an example, and those shown to be decimal."""
    texts = {cell for cell in survey.all_values(column) if isinstance(cell, str)}
    doubtful = {found[1]: text for text in sorted(texts) if (found := _THOUSANDS.fullmatch(text))}
    decimal = set()
    for text in texts if doubtful else ():
        last = _LAST_MARK.search(text)
        if last and not _THOUSANDS.fullmatch(text) and number_of(text) is not None:
            decimal.add(last[1] if text.count(last[1]) == 1 else ",."[last[1] == ","])
    return doubtful, decimal
