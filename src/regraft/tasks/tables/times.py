"""A column of dates, times or numbers as numbers that sort the same way."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime

from regraft.data.table import Notes, quoted
from regraft.tasks.cells import number_of

_YEAR_LAST = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)\b")
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d")
_MONTH = re.compile(r"(0?[1-9]|1[0-2])[-/.]((?:19|20)\d\d)")
_DEFAULT = datetime(2000, 1, 1)


def times_of(values: Sequence[str], lines: Sequence[int], name: str, notes: Notes) -> list[float]:
    """A blank counts as the oldest, so that its row is never held out as new."""
    first_lines = dict(zip(reversed(values), reversed(lines), strict=True))
    first_lines.pop("", None)
    if not first_lines:
        raise notes.error(f"--time {name!r} is blank in every row.")
    times = {value: number for value in first_lines if (number := number_of(value)) is not None}
    months = {value: found for value in first_lines if (found := _MONTH.fullmatch(value))}
    if len(months) == len(first_lines):  # `03.2024` is also a number, and sorts wrongly as one.
        times = {value: 12 * int(found[2]) + int(found[1]) for value, found in months.items()}
    elif len(times) < len(first_lines):
        day_first = _is_day_first(first_lines, name, notes)
        times = {}
        for value, line in sorted(first_lines.items(), key=lambda entry: entry[1]):
            moment = _moment(value, day_first)
            if moment is None:
                raise notes.error(
                    f"{quoted(value)} in --time {name!r} is not a date. Write it as 2024-12-31.",
                    line,
                )
            times[value] = moment
    times[""] = min(times.values())
    for value, line in zip(values, lines, strict=True):
        if not value:
            notes.remark(f"a blank {name!r} counts as the oldest", line)
    return [times[value] for value in values]


def _is_day_first(lines: dict[str, int], name: str, notes: Notes) -> bool:
    dates = {found: line for value, line in lines.items() if (found := _YEAR_LAST.match(value))}
    day_first = any(int(found[1]) > 12 or "." in found[0] for found in dates)
    month_first = any(int(found[2]) > 12 for found in dates)
    doubtful = [found for found in dates if int(found[1]) != int(found[2])]
    if doubtful and day_first == month_first:
        found = min(doubtful, key=dates.__getitem__)
        raise notes.error(
            f"{found[0]!r} in --time {name!r} could have the day or the month first. "
            "Write dates as 2024-12-31.",
            dates[found],
        )
    return day_first


def _moment(value: str, day_first: bool) -> float | None:
    moment: date
    try:
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            from dateutil.parser import parse

            day_first = day_first and not _YEAR_FIRST.match(value)
            moment = parse(value, default=_DEFAULT, dayfirst=day_first, tzinfos=_zone)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _zone(name: str | None, offset: int | None) -> int:
    """The names of zones are ambiguous, so only an offset counts."""
    return offset or 0
