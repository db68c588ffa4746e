"""Prediction on 1,000 short texts, against transformers' pipeline on the same uncut model.

Every way starts from strings and ends with a label for each. They take turns, and each one's best
round counts.
"""

import os
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import transformers
from common import MINILM, banking77, parser

import regraft
from regraft.tasks.loading import load_task

TEXTS = 1000
TRAINING_EXAMPLES = 3000
ROUNDS = 3


def rows(file: Path, count: int) -> list[dict[str, object]]:
    examples = load_task(file).train
    chosen = random.Random(0).sample(range(len(examples)), count)
    return [{"text": examples.inputs[row][0], "label": examples.targets[row]} for row in chosen]


def ways(corpora: Path, encoder: str, test: list, scratch: Path) -> dict[str, Callable]:
    train = rows(banking77(corpora), TRAINING_EXAMPLES)
    run = regraft.probe(
        train, encoder=encoder, layers="last", device="cpu", out=scratch / "run", quiet=True
    )
    export = partial(regraft.export, run.folder, data=test, quiet=True)
    plain, int8 = export(out=scratch / "plain"), export(out=scratch / "int8", int8=True)
    print(int8.describe()[0], f"The original scores {int8.original.score}.", flush=True)
    # The pipeline gets its family's own classifier. It is untrained, which takes as long.
    transformers.utils.logging.set_verbosity_error()
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        run.model / "encoder", num_labels=len(regraft.load(plain.folder).labels)
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.model / "encoder")
    pipeline = transformers.pipeline(
        "text-classification", model, tokenizer=tokenizer, device="cpu"
    )
    return {
        "pipeline(batch_size=32)": partial(pipeline, batch_size=32),
        "regraft": regraft.load(run.model, device="cpu").predict,
        "exported": regraft.load(plain.folder).predict,
        "exported, int8": regraft.load(int8.folder).predict,
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--encoder", default=MINILM)
    options.add_argument("--rounds", type=int, default=ROUNDS)
    options.add_argument("--cpu-time", action="store_true", help="for a busy machine, on 1 thread")
    arguments = options.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    test = rows(banking77(arguments.corpora).with_name("test.csv.gz"), TEXTS)
    texts = [row["text"] for row in test]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGRAFT_CACHE"] = str(Path(scratch, "cache"))
        predictors = ways(arguments.corpora, arguments.encoder, test, Path(scratch))
        seconds: dict[str, list[float]] = {name: [] for name in predictors}
        for _ in range(arguments.rounds):
            for name, predict in predictors.items():
                predict(texts[:32])
                start = clock()
                predict(texts)
                seconds[name].append(clock() - start)
    usual = min(next(iter(seconds.values())))
    for name, times in seconds.items():
        print(f"{name}: {min(times):.2f} s, {usual / min(times):.2f}x")


if __name__ == "__main__":
    main()
