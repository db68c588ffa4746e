"""Makes the folder that stands for what users have stored in the present format.

Run it once for each new format, from `tests`: python -m formats.storing formats/format-N
The folder of a released format is never changed.
"""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import jsonl
import tiny
import tiny_text

import regraft
from regraft.training.stepping import Stepper

STEPS, STOPPED_AT = 6, 4
SHARED = {"steps": STEPS, "precision": "float32", "device": "cpu", "quiet": True}
SPLITS = {"dev": "dev.jsonl", "test": "test.jsonl"}


def pretrain(out):
    shape = {"layers": 1, "width": 16, "window": 32, "vocabulary": 300, "batch_size": 8}
    return regraft.pretrain("roberta", data="notes.txt", out=out, **shape, **SHARED)


def tune(out):
    return regraft.tune("probed", pick="tuned", out=out, **SHARED)


@contextmanager
def counting_steps(stop=None):
    take, steps = Stepper.take, []

    def counted(*arguments):
        steps.append(arguments[1])
        if len(steps) == stop:
            signal.raise_signal(signal.SIGINT)
        return take(*arguments)

    with mock.patch.object(Stepper, "take", counted):
        yield steps


def answers(run):
    return [each.to_dict() for each in regraft.predict(run, "test.jsonl", device="cpu")]


def store():
    Path("notes.txt").write_text("\n\n".join(map("\n".join, tiny_text.documents(30))))
    for seed, (split, count) in enumerate({"train": 48, "dev": 12, "test": 12}.items()):
        jsonl.write(Path(f"{split}.jsonl"), tiny.rows("class", count, seed))
    pretrain("pretrained")
    regraft.probe("train.jsonl", **SPLITS, encoder="pretrained", pick="encoder", out="probed")
    tune("tuned")
    for run in ("probed", "tuned"):
        jsonl.write(Path(f"{run}.answers.jsonl"), answers(run))
    for job, out in ((pretrain, "pretraining"), (tune, "tuning")):
        try:
            with counting_steps(STOPPED_AT):
                job(out)
        except KeyboardInterrupt:
            continue
        raise AssertionError(f"{out} was not stopped")
    for path in [*Path().rglob("report.html"), *Path().rglob("lock")]:
        path.unlink()
    for path in Path().rglob("*.json"):  # So that it can be moved.
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace(f"{Path.cwd()}/", ""), encoding="utf-8")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    store()
