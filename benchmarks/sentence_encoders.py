"""The five sentence recipes on equal budgets, beside their untrained twins; and SBERT's lift.

Each learns from its own kind of data. The lift is DistilBERT's Spearman by cosine on the STS-B test
set, before and after `sbert` on part of SNLI. Finished runs are kept in the folder.
"""

import gzip
from pathlib import Path

import numpy as np
from common import DISTILBERT, SENTENCE_RECIPES, parser
from scipy.stats import spearmanr

import regraft

SNLI = "sentences/snli/train_sample.tsv.gz"
ENTAILMENT = 3  # In that file.


def data_for(recipe: str, corpora: Path) -> dict[str, object]:
    if recipe in ("infersent", "sbert"):
        return {"data": corpora / SNLI, "text": ["3", "4"], "label": "1"}
    if recipe == "paraphrase":
        return {"data": corpora / "sentences" / "parasci"}
    return {"data": [corpora / "text" / each for each in ("gutenberg", "wikipedia_en")]}


def stsb(encoder: str | Path, corpora: Path) -> float:
    with gzip.open(corpora / "sentences/stsb/sts-test.tsv.gz", "rt", encoding="utf-8") as file:
        scores, *sides = zip(*(line.rstrip("\n").split("\t")[4:7] for line in file), strict=True)
    first, second = (regraft.embed(encoder, list(side), quiet=True).vectors for side in sides)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return 100 * spearmanr((first * second).sum(1) / lengths, list(map(float, scores)))[0]


def recipes(corpora: Path, folder: Path, budget: str) -> None:
    for recipe in SENTENCE_RECIPES:
        if not (run := folder / recipe).exists():
            regraft.pretrain(recipe, **data_for(recipe, corpora), budget=budget, out=run)
        trained, twin = (stsb(each, corpora) for each in (run, f"untrained:{run}"))
        print(f"{recipe}: STS-B by cosine {trained:.1f}, its twin {twin:.1f}", flush=True)


def lift(corpora: Path, folder: Path, objective: str, steps: int) -> None:
    if not (run := folder / f"distilbert-{objective}").exists():
        data = data_for("sbert", corpora) | {"positive": ENTAILMENT}
        regraft.pretrain(
            "sbert", from_=DISTILBERT, **data, objective=objective, steps=steps, out=run
        )
    before, after = (stsb(each, corpora) for each in (DISTILBERT, run))
    print(f"DistilBERT: {before:.1f}, and after {steps} steps of {objective}, {after:.1f}")


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="for the runs")
    command.add_argument("--only", choices=["recipes", "lift"])
    command.add_argument("--budget", default="2m")
    command.add_argument("--objective", default="contrastive")
    command.add_argument("--steps", type=int, default=200)
    arguments = command.parse_args()
    if arguments.only != "lift":
        recipes(arguments.corpora, arguments.folder, arguments.budget)
    if arguments.only != "recipes":
        lift(arguments.corpora, arguments.folder, arguments.objective, arguments.steps)


if __name__ == "__main__":
    main()
