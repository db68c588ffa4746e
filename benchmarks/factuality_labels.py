"""Why BERT-base scores higher on factuality than in Liu et al. 2019: the labels differ.

regraft averages a predicate's signed judgements, as the corpus's authors do. The paper's files give
the mean confidence the sign of the first judgement, so "no, 2" and "yes, 4" make -2.25 and not
0.75. This probes BERT on labels made the paper's way, without and with the judgements that the
corpus marks as not to keep.
"""

import csv
import gzip
import shutil
import tempfile
from pathlib import Path

from common import BERT, parser

import regraft

CORPUS = Path("words", "it_happened")


def relabel(table: Path, *, keep_all: bool) -> None:
    with gzip.open(table, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    first: dict[tuple[str, str], str] = {}
    for row in rows:
        row["Keep"] = "True" if keep_all else row["Keep"]
        if row["Keep"] == "True" and "na" not in (row["Happened"], row["Confidence"]):
            predicate = (row["Sentence.ID"], row["Pred.Token"])
            row["Happened"] = first.setdefault(predicate, row["Happened"])
    with gzip.open(table, "wt", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--precision", default="float32", help="bfloat16 is quicker on some CPUs")
    arguments = command.parse_args()
    for keep_all in (True, False):
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, CORPUS)
            copy.mkdir(parents=True)
            for path in (arguments.corpora / CORPUS).iterdir():
                shutil.copyfile(path, copy / path.name)
            relabel(next(copy.glob("*.tsv.gz")), keep_all=keep_all)
            best = regraft.probe(
                "probing",
                corpora=scratch,
                task="factuality",
                encoder=BERT,
                precision=arguments.precision,
                out=Path(scratch, "run"),
            ).best
        which = "all judgements" if keep_all else "kept judgements"
        print(f"{which}: layer {best.layer}, {best.test:.1f} {best.interval}", flush=True)


if __name__ == "__main__":
    main()
