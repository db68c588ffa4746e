"""A suite's best-layer table, as text."""

from collections.abc import Iterator

from regraft.core.results import Row
from regraft.reporting.study import Column, Line, Study

_GAP = 2

_Cells = list[str]
"""One column of the table, from its heading down."""


def tables(study: Study, width: int) -> Iterator[list[tuple[str, ...]]]:
    """Headings and then rows. What does not fit across goes into a further table."""
    tasks = ["task", *(line.name + " +" * line.stands_in for line in study.lines)]
    tasks += [each.title.lower() for each in study.means]
    baselines = [_score(line.baseline) for line in study.lines]
    groups = [_group(study, column) for column in study.columns]
    groups.append([["best\nbaseline", *baselines, *(_mean(x.baseline) for x in study.means)]])
    table = [tasks]
    for group in groups:
        if table[1:] and sum(map(_width, table + group)) > width:
            yield list(zip(*table, strict=True))
            table = [tasks]
        table += group
    yield list(zip(*table, strict=True))


def legend(study: Study) -> str:
    notes = {
        "Test scores, at the (layer) that dev data chose.": True,
        "+ ran on a stand-in for the paper's corpus.": any(x.stands_in for x in study.lines),
        "* is corrected for having been chosen among many.": any(x.corrected for x in study.cells),
    }
    return " ".join(note for note, wanted in notes.items() if wanted)


def _group(study: Study, column: Column) -> list[_Cells]:
    rows, place = [column.best(line) for line in study.lines], study.columns.index(column)
    layered = not (column.mixed or column.static)
    layers = [f" ({row.layer})" if row and layered else "" for row in rows]
    room = max(map(len, layers))
    ours = [
        f"{column.name}\n{column.detail}",
        *(_score(row) + _padded(layer, room) for row, layer in zip(rows, layers, strict=True)),
        *(_mean(each.scores[place]) + _padded("", room) for each in study.means),
    ]
    published = [_published(column, line) for line in study.lines]
    heading = "published\n" + ("(gap, projected)" if column.projected else "(gap)")
    return [ours, [heading, *published, *[""] * len(study.means)]] if any(published) else [ours]


def _padded(text: str, room: int) -> str:
    """The table drops plain spaces from the end of a cell."""
    return text.rjust(room) if text else "\N{NO-BREAK SPACE}" * room


def _published(column: Column, line: Line) -> str:
    row, figure = column.best(line), column.published(line)
    return f"{figure.score:.2f} ({row.test - figure.score:+.1f})" if row and figure else ""


def _score(row: Row | None) -> str:
    return f"{'*' * row.corrected}{row.test:.1f}" if row else ""


def _mean(score: float | None) -> str:
    return "" if score is None else f"{score:.1f}"


def _width(cells: _Cells) -> int:
    return _GAP + max(len(part) for cell in cells for part in cell.split("\n"))
