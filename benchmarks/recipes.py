"""Every recipe at its tiny size for five minutes, and a part-of-speech probe beside its twin's.

Finished runs are kept in the folder, and a stopped one resumes. The budget is wall time, so give
the script a core of its own.
"""

import random
from pathlib import Path

from common import SENTENCE_RECIPES, ewt, parser

import regraft
from regraft.core.runs import open_run
from regraft.recipes.classics import SYSTEMS
from regraft.tasks.loading import load_task

PARALLEL = ("transformer", "evolved-transformer", "cove", "xlm")
PROBED_SENTENCES = 2000


def text_for(recipe: str, text: Path) -> dict[str, object]:
    if recipe in PARALLEL:
        return {"data": text / "multi30k", "language": ["en", "de"]}
    folders = ("gutenberg", "wikipedia_en", "wikitext2_raw")
    return {"data": [text / each for each in folders], "splits": False}


def sentences(corpora: Path, split: str, most: int | None = None) -> list[dict[str, object]]:
    examples = load_task(ewt(corpora, split)).train
    pairs = zip(examples.inputs, examples.targets, strict=True)
    rows = [{"words": words, "tags": tags} for words, tags in pairs]
    return random.Random(0).sample(rows, most) if most else rows


def measure(recipe: str, corpora: Path, folder: Path, budget: str) -> None:
    trained, probed = folder / recipe, folder / f"{recipe}-pos"
    if not trained.exists():
        text = text_for(recipe, corpora / "text")
        regraft.pretrain(recipe, **text, budget=budget, out=trained, device="cpu")
    if not probed.exists():
        regraft.probe(
            sentences(corpora, "train", PROBED_SENTENCES),
            dev=sentences(corpora, "dev", PROBED_SENTENCES // 4),
            test=sentences(corpora, "test"),
            encoder=[str(trained), f"untrained:{trained}"],
            out=probed,
            device="cpu",
        )
    results, rows = open_run(trained).results, open_run(probed).results.rows
    losses = "; ".join(
        f"{ours.task} {ours.test:.2f} ({trivial.test:.2f})"
        for trivial, ours in zip(results.rows[::2], results.rows[1::2], strict=True)
    )
    probes = [
        max((row for row in rows if row.encoder == name), key=lambda row: row.dev)
        for name in dict.fromkeys(row.encoder for row in rows if not row.baseline)
    ]
    scores = " | ".join(f"{row.test:.1f} ({row.layer})" for row in probes)
    print(
        f"| `{recipe}` | {results.training.positions / 1e6:.1f} | {losses} | {scores} |", flush=True
    )


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="for the runs")
    command.add_argument("recipes", nargs="*", help="all by default")
    command.add_argument("--budget", default="5m")
    arguments = command.parse_args()
    print("| Recipe | Positions, in millions | Loss (trivial) | Probe (layer) | Untrained twin |")
    for recipe in arguments.recipes or [each for each in SYSTEMS if each not in SENTENCE_RECIPES]:
        measure(recipe, arguments.corpora, arguments.folder, arguments.budget)


if __name__ == "__main__":
    main()
