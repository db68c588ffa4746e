"""`regraft report`: draw the report of finished runs again."""

from collections.abc import Sequence
from pathlib import Path

from regraft.core.errors import InputError
from regraft.core.runs import open_run
from regraft.core.types import StrPath
from regraft.jobs.arguments import several
from regraft.reporting.page import write_report


def report(run: StrPath | Sequence[StrPath], *, out: StrPath | None = None) -> Path:
    """Write one page for the runs, to `out` or, for a single run, to its own `report.html`.

    Runs of suites share one table, side by side.
    """
    runs = [open_run(folder) for folder in several(run)]
    if not runs or (out is None and len(runs) > 1):
        raise InputError("give one run folder, or several with --out FILE.html.")
    page = runs[0].report if out is None else Path(out).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError("--out names the page to write, which ends in .html.", file=page)
    page.parent.mkdir(parents=True, exist_ok=True)
    write_report(page, [each.results for each in runs])
    return page
