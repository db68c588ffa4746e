"""How many texts pass through the encoder when labels change, and when rows are added."""

import os
import random
import tempfile
from pathlib import Path

from common import MINILM, banking77, parser

import regraft
from regraft.tasks.loading import load_task


def main() -> None:
    examples = load_task(banking77(parser(__doc__).parse_args().corpora)).train
    labelled = sorted(dict(zip(examples.inputs, examples.targets, strict=True)).items())
    rows = [
        {"text": text, "label": label} for (text,), label in random.Random(0).sample(labelled, 3300)
    ]
    relabelled = [row | {"label": "card" in row["label"]} for row in rows[:3000]]
    jobs = {"3,000 rows": rows[:3000], "other labels": relabelled, "300 rows added": rows}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REGRAFT_CACHE"] = str(Path(folder, "cache"))
        for title, data in jobs.items():
            results = regraft.probe(
                data, encoder=MINILM, out=Path(folder, title), quiet=True
            ).results
            encoded, extract = results.encoders[0].encoded, results.seconds["extract"]
            print(f"{title}: {encoded:,} texts encoded, in {extract:.1f} s", flush=True)


if __name__ == "__main__":
    main()
