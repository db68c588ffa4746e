"""`tune --strategy contrastive` beside SetFit, on 8 examples of each Banking77 class.

Needs `pip install setfit`. Both start from MiniLM-L6, see the same examples and no dev data, and
are scored on the whole test set. Times are CPU time in this process, from loading to the last
prediction. Ours also has the frozen probes, five cross-validation fits and the report.
"""

import csv
import gzip
import json
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import MINILM, banking77, parser
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

import regraft
from regraft.metrics.bootstrap import Resampled
from regraft.metrics.scores import Mean

SHOTS = 8


def rows_of(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [{"text": row["text"], "label": row["category"]} for row in csv.DictReader(file)]


def few_of(rows: list[dict[str, str]], seed: int) -> list[dict[str, str]]:
    by_label, chance = defaultdict(list), random.Random(seed)
    for row in rows:
        by_label[row["label"]].append(row)
    return [row for own in by_label.values() for row in chance.sample(own, SHOTS)]


def with_setfit(train: list, test: list, folder: Path, iterations: int, seed: int) -> list[str]:
    settings = TrainingArguments(
        output_dir=str(folder),
        num_iterations=iterations,
        seed=seed,
        save_strategy="no",
        report_to="none",
        show_progress_bar=False,
    )
    model = SetFitModel.from_pretrained(MINILM, device="cpu")
    Trainer(model=model, args=settings, train_dataset=Dataset.from_list(train)).train()
    return list(model.predict([row["text"] for row in test]))


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--iterations", type=int, default=20, help="SetFit's R; 20 in its paper")
    command.add_argument("--seed", type=int, default=0)
    arguments = command.parse_args()
    whole, seed = banking77(arguments.corpora), arguments.seed
    train, test = few_of(rows_of(whole), seed), rows_of(whole.with_name("test.csv.gz"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGRAFT_CACHE"] = str(Path(scratch, "cache"))
        start = time.process_time()
        theirs = with_setfit(train, test, Path(scratch, "setfit"), arguments.iterations, seed)
        between = time.process_time()
        print(f"SetFit is done, after {between - start:.0f} s.", file=sys.stderr)
        run = regraft.tune(
            train,
            test=test,
            encoder=MINILM,
            strategy="contrastive",
            metric="accuracy",
            out=Path(scratch, "run"),
            seed=seed,
            device="cpu",
        )
        seconds = between - start, time.process_time() - between
        lines = (run.folder / run.saved.predictions).read_text(encoding="utf-8").splitlines()
    ours = [json.loads(line)["predicted"] for line in lines[-len(test) :]]
    gold = np.array([row["label"] for row in test])
    tallies = [Mean((gold == np.array(each)).astype(float)) for each in (theirs, ours)]
    resampled = Resampled(tallies, np.arange(len(gold)), seed)
    names = f"SetFit, R = {arguments.iterations}", f"regraft, which chose {run.saved.method}"
    for place, name in enumerate(names):
        (low, high), score = resampled.interval(place), resampled.scores[place]
        print(f"{name}: {score:.1f} ({low:.1f} to {high:.1f}) in {seconds[place]:.0f} s")
    print("Ours less theirs, paired: {:+.1f} to {:+.1f}".format(*resampled.difference(1, 0)))
    for row in run.rows:
        if row.training or row is run.rows[run.results.tasks[0].verdict.frozen]:
            print(f"{row.method} at layer {row.layer}: {row.dev} out of fold, {row.test} on test")
    good = resampled.scores[1] >= resampled.interval(0)[0] and seconds[1] < seconds[0]
    sys.exit(0 if good else "The target is missed.")


if __name__ == "__main__":
    main()
