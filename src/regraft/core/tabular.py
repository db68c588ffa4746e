"""A result as a table: plain records, a DataFrame, and HTML for a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from regraft.core.extras import import_extra
from regraft.core.progress import printable

SHOWN_ROWS = 20
_OTHER_INTERVALS = ("gap", "behind")
Cells = dict[str, Any]


class Tabular(ABC):
    @abstractmethod
    def records(self) -> list[Cells]:
        """A flat dictionary for each row, which any library of tables can read."""

    def to_pandas(self) -> Any:
        """`records` as a `pandas.DataFrame`."""
        return import_extra("pandas", "pandas", "to_pandas").DataFrame(self.records())

    def _shown(self) -> list[Cells]:
        """What a notebook shows, with what matters most at the top."""
        return self.records()

    def _remarks(self) -> list[str]:
        """What a notebook shows under the table."""
        return []

    def _repr_html_(self) -> str:
        rows = self._shown()
        shown, hidden = rows[:SHOWN_ROWS], len(rows) - SHOWN_ROWS
        names = dict.fromkeys(name for row in shown for name in row if row[name] is not None)
        head = _line("th", (name.replace("_", " ") for name in names))
        body = "".join(_line("td", map(row.get, names)) for row in shown)
        more = f"<p>And {hidden:,} more, in <code>to_pandas()</code>.</p>" * (hidden > 0)
        remarks = "".join(f"<p>{_text(each)}</p>" for each in self._remarks())
        # Without these classes, a notebook would set what lies between two $ signs as a formula.
        literal = "tex2jax_ignore mathjax_ignore"
        table = f'<table class="dataframe {literal}"><thead>{head}</thead><tbody>{body}</tbody>'
        return f"{table}</table>{more}" + f'<div class="{literal}">{remarks}</div>' * bool(remarks)


def flat(fields: Mapping[str, Any]) -> Cells:
    """An interval becomes `low` and `high`, and scores by name `tests.NAME`. Nested parts go."""
    cells: Cells = {}
    for name, value in fields.items():
        if name.endswith("interval") or name in _OTHER_INTERVALS:
            stem = "" if name == "interval" else f"{name.removesuffix('_interval')}_"
            cells[f"{stem}low"], cells[f"{stem}high"] = value or (None, None)
        elif isinstance(value, Mapping):
            cells |= {f"{name}.{key}": each for key, each in value.items() if _is_plain(each)}
        elif _is_plain(value):
            cells[name] = value
    return cells


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)


def _line(tag: str, values: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(value)}</{tag}>' for value in values)}</tr>"


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else escape(printable(str(value)))
