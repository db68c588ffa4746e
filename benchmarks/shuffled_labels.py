"""With labels that mean nothing, how often does the pick's 95% interval cover chance?"""

import random
import statistics
import tempfile
from pathlib import Path

from common import MINILM, banking77, parser

import regraft
from regraft.tasks.loading import load_task

ROWS, CLASSES = 200, 4


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=60)
    arguments = options.parse_args()
    texts = sorted({text for (text,) in load_task(banking77(arguments.corpora)).train.inputs})
    chance, picks = 100 / CLASSES, []
    for seed in range(arguments.runs):
        labels = [f"class {row % CLASSES}" for row in range(ROWS)]
        data = {"text": random.Random(seed).sample(texts, ROWS), "label": labels}
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            run = regraft.probe(
                data, encoder=MINILM, metric="accuracy", seed=seed, out=out, quiet=True
            )
        picks.append(run.best)
    covered = sum(row.interval[0] <= chance <= row.interval[1] for row in picks)
    plain = sum(row.dev_interval[0] <= chance <= row.dev_interval[1] for row in picks)
    print(f"chance is {chance:.0f}; over {len(picks)} runs:")
    print(f"corrected: mean {statistics.mean(row.test for row in picks):.1f}, covers {covered}")
    print(f"uncorrected: mean {statistics.mean(row.dev for row in picks):.1f}, covers {plain}")


if __name__ == "__main__":
    main()
