"""Frozen against tuned with MiniLM-L6: five corpora, the tagging variants, and the parser.

Each study is one call of `regraft.tune`. Finished ones are kept in the folder, and a stopped one
resumes, so the script can be run again until its table is whole.
"""

import csv
import gzip
import random
from pathlib import Path

from common import MINILM, parser

import regraft
from regraft.core.runs import open_run
from regraft.reporting.contests import outcomes_of, signed

SST_SAMPLE = 6000
BOTH = ["frozen", "full"]
STUDIES = {
    "sst2": ("sentences/sst2", {"strategy": [*BOTH, "lora", "adapters"], "metric": "accuracy"}),
    "mrpc": ("sentences/mrpc", {"strategy": BOTH, "metric": "accuracy"}),
    "stsb": ("sentences/stsb", {"strategy": BOTH}),
    "sick-e": (
        "sentences/sick",
        {"strategy": BOTH, "label": "entailment_judgment", "metric": "accuracy"},
    ),
    "sick-r": ("sentences/sick", {"strategy": BOTH, "label": "relatedness_score"}),
    "wnut17": ("words/wnut17", {"strategy": BOTH}),
    "wnut17-no-crf": ("words/wnut17", {"crf": False}),
    "wnut17-thawing": ("words/wnut17", {"strategy": ["ulmfit", "chain-thaw"], "epochs": 4}),
    "parser": ("words/ud_ewt", {"kind": "tree", "epochs": 3}),
}


def sst_sample(folder: Path) -> dict[str, object]:
    """SST-2's test labels are private, so its dev set is the test set here."""
    with gzip.open(folder / "train.tsv.gz", "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {"data": random.Random(0).sample(rows, SST_SAMPLE), "test": folder / "dev.tsv.gz"}


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="where the runs are kept")
    command.add_argument("studies", nargs="*", help=f"of {', '.join(STUDIES)}; all by default")
    arguments = command.parse_args()
    for name in arguments.studies or STUDIES:
        (corpus, options), out = STUDIES[name], arguments.folder / name
        source = arguments.corpora / corpus
        data = sst_sample(source) if name == "sst2" else {"data": source}
        if not out.exists():
            regraft.tune(encoder=MINILM, out=out, device="cpu", **data, **options)
        (outcome,) = outcomes_of(open_run(out).results)
        for entry in outcome.entries:
            contest = entry.contest
            on_test = signed(contest.test_gain, contest.test_interval) if contest else ""
            cells = [name, entry.name, entry.dev, entry.gain, entry.finding, entry.test, on_test]
            print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
