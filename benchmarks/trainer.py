"""`regraft tune` beside transformers' Trainer: the same model, examples and epochs.

MiniLM-L6 on 3,000 SST-2 phrases for 3 epochs, with 500 more as dev data and SST-2's dev set as the
test. The Trainer has its usual settings: batches of 16 padded to their longest, a rate of 5e-5, and
an evaluation and a checkpoint each epoch, of which the best is kept. regraft has its defaults. Both
times run from loading the model to the test answers. The peer needs `pip install accelerate`.
"""

import csv
import gzip
import os
import random
import tempfile
import time
from pathlib import Path

import transformers
from common import MINILM, parser

import regraft

TRAIN, DEV, EPOCHS = 3000, 500, 3


def read(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def with_trainer(splits: list[list[dict[str, str]]], folder: Path) -> float:
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    train, dev, test = (
        [{**tokenizer(row["sentence"]), "label": int(row["label"])} for row in rows]
        for rows in splits
    )
    settings = transformers.TrainingArguments(
        output_dir=folder,
        num_train_epochs=EPOCHS,
        per_device_train_batch_size=16,
        per_device_eval_batch_size=16,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        metric_for_best_model="accuracy",
        disable_tqdm=True,
        report_to="none",
        use_cpu=True,
    )
    trainer = transformers.Trainer(
        model=transformers.AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=2),
        args=settings,
        train_dataset=train,
        eval_dataset=dev,
        processing_class=tokenizer,
        compute_metrics=lambda got: {"accuracy": (got[0].argmax(1) == got[1]).mean()},
    )
    trainer.train()
    return 100 * trainer.predict(test).metrics["test_accuracy"]


def main() -> None:
    corpus = parser(__doc__).parse_args().corpora / "sentences" / "sst2"
    sample = random.Random(0).sample(read(corpus / "train.tsv.gz"), TRAIN + DEV)
    train, dev, test = sample[:TRAIN], sample[TRAIN:], read(corpus / "dev.tsv.gz")
    transformers.AutoModel.from_pretrained(MINILM)  # Neither side is timed on importing it.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REGRAFT_CACHE"] = str(Path(folder, "cache"))
        run = regraft.tune(
            train,
            dev=dev,
            test=[test],
            encoder=MINILM,
            metric="accuracy",
            epochs=EPOCHS,
            patience=0,
            pick="tuned",
            device="cpu",
            out=Path(folder, "run"),
            quiet=True,
        )
        start = time.perf_counter()
        score = with_trainer([train, dev, test], Path(folder, "trainer"))
        theirs = time.perf_counter() - start
    seconds, (low, high) = run.results.seconds, run.saved.interval
    print(f"Trainer  {theirs:.0f} s, accuracy {score:.1f}")
    print(
        f"regraft  {seconds['train']:.0f} s ({seconds['train'] / theirs:.2f} of it), "
        f"accuracy {run.saved.test:.1f} ({low:.1f} to {high:.1f})"
    )
    print(f"with the probe and baselines too: {seconds['total'] / theirs:.2f} of it")


if __name__ == "__main__":
    main()
