"""Draws the plots of docs/findings.md from that page's own tables, which `studies.py` measures."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from regraft.reporting.drawing import COLOURS, INK, Plot, drawing, style_of

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
EFFECT = re.compile(r"([+-][\d.]+)\** \(([+-][\d.]+) to ([+-][\d.]+)\)")
Table = list[list[str]]


def tables(study: str) -> list[Table]:
    section = PAGE.read_text(encoding="utf-8").split(f"\n## {study}\n")[1].split("\n## ")[0]
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "---" not in line]
        for lines in map(str.splitlines, re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE))
    ]


def _wrapped(name: str) -> str:
    return textwrap.fill(name.replace("`", ""), 24)


def effects_plot(table: Table) -> Plot:
    """An effect is named by its row and, in a table of several, by the score to its left."""
    header, *rows = table
    columns = [at for at, title in enumerate(header) if title.startswith("Effect")]
    effects = {
        f"{row[0]}\n{header[at - 1]}" if columns[1:] else _wrapped(row[0]): found
        for at in columns
        for row in rows
        if (found := EFFECT.search(row[at]))
    }
    plot = Plot("Effects")
    with drawing(plot, "points ahead, with the 95% interval", "") as axes:
        for place, found in enumerate(effects.values()):
            points, low, high = map(float, found.groups())
            axes.hlines(-place, low, high, color=COLOURS[0])
            axes.plot(points, -place, "o", color=COLOURS[0], markersize=4)
        axes.set_yticks(range(0, -len(effects), -1), list(effects), fontsize=8)
        axes.set_ylim(0.5 - len(effects), 0.5)
        axes.axvline(0, color=INK, linewidth=1)
        axes.set_position((0.38, 0.135, 0.59, 0.84))
    return plot


def layers_plot(series: Mapping[str, Sequence[str]]) -> Plot:
    plot = Plot("Test score by layer")
    with drawing(plot, "layer (0 is the embeddings)", "test score") as axes:
        for index, (name, cells) in enumerate(series.items()):
            axes.plot([float(cell.split()[0]) for cell in cells], **style_of(plot, index, name))
            axes.set_xticks(range(len(cells)))
    return plot


def save(plot: Plot, name: str) -> None:
    """With the legend that a report sets in HTML."""
    keys = "".join(
        f'<tspan x="392" dy="14" fill="{colour}">{symbol} {label}</tspan>'
        for symbol, colour, label in plot.legend
    )
    PAGE.with_suffix("").mkdir(exist_ok=True)
    (PAGE.with_suffix("") / f"{name}.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'viewBox="0 0 560 260" width="700" font-size="10" font-family="sans-serif" '
        f'style="background: #fff"><svg width="389" height="260" {plot.svg.removeprefix("<svg")}'
        f"<text>{keys}</text></svg>",
        encoding="utf-8",
    )


def main() -> None:
    for study in ("architecture", "objective", "sentence-task", "data", "adaptation"):
        save(effects_plot(tables(study)[0]), study)
    save(layers_plot({row[0]: row[1:4] for row in tables("transfer")[0][1:]}), "transfer")
    save(layers_plot({row[0]: row[1:] for row in tables("languages")[1][1:]}), "languages")


if __name__ == "__main__":
    main()
