"""The original's model card, with what the export changed."""

import re
from pathlib import Path

from regraft.core.files import write_text
from regraft.core.types import WORD_KINDS
from regraft.shipping.result import HEADERS, Export

CARD = "README.md"

_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_SCORES = re.compile(r"^model-index:\n(?:(?:- | ).*\n)*", re.MULTILINE)
_LIBRARY = re.compile(r"^library_name: .*$", re.MULTILINE)
_USE = re.compile(r"^## Use\n.*?(?=^## )", re.DOTALL | re.MULTILINE)
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#]")


def carry_card(source: Path, folder: Path, result: Export, *, same_score: bool) -> None:
    if not (source / CARD).is_file():
        return

    def restated(front_matter: re.Match[str]) -> str:
        """The hub shows these fields as facts about the folder that they are in."""
        fields = _LIBRARY.sub(f"library_name: {result.format}", front_matter[0])
        return fields if same_score else _SCORES.sub("", fields)

    card = (source / CARD).read_text(encoding="utf-8", errors="replace")
    if result.format == "transformers":
        card = _USE.sub(lambda _: _pipeline_use(result), card, count=1)
    write_text(folder / CARD, f"{_FRONT_MATTER.sub(restated, card).rstrip()}\n\n{_section(result)}")


def _pipeline_use(result: Export) -> str:
    job = '"text-classification", "MODEL"'
    if result.kind in WORD_KINDS:
        job = '"token-classification", "MODEL", aggregation_strategy="first"'
    code = f'from transformers import pipeline\n\npipeline({job})("A text to label.")'
    return f"## Use\n\n`MODEL` is this folder.\n\n```python\n{code}\n```\n\n"


def _section(result: Export) -> str:
    table = [HEADERS, ["---"] * len(HEADERS), *result.rows()]
    points = [*result.describe(), *(f"Warning: {each}" for each in result.warnings)]
    escaped = [_MARKUP.sub(r"\\\g<0>", " ".join(point.splitlines())) for point in points]
    lines = ["## This export", "", "The scores and sizes above are the original's.", ""]
    lines += [*(f"| {' | '.join(row)} |" for row in table), "", *(f"- {each}" for each in escaped)]
    return "\n".join(lines) + "\n"
