"""What the benchmarks share. Run each on a quiet machine."""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from regraft.core.files import write_text
from regraft.tasks.task import Examples

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE_RECIPES = ("autoencoder", "skip-thought", "paraphrase", "infersent", "sbert")
DISTILBERT = "distilbert/distilbert-base-uncased"
DISTILROBERTA = "distilbert/distilroberta-base"
E5 = "intfloat/e5-small-v2"
BERT = "google-bert/bert-base-cased"


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("corpora", type=Path, help="holds sentences/banking77 and words/ud_ewt")
    return result


def banking77(corpora: Path) -> Path:
    return corpora / "sentences" / "banking77" / "train.csv.gz"


def ewt(corpora: Path, split: str = "train") -> Path:
    return corpora / "words" / "ud_ewt" / f"en_ewt-ud-{split}.conllu.gz"


def probe_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "regraft", "probe", "--device", "cpu", *map(str, arguments)]


def shuffled_rows(examples: Examples, *, word_level: bool) -> list[dict[str, Any]]:
    rows = [
        ({"tokens": item} if word_level else dict(zip(("text", "text2"), item, strict=False)))
        | {"label": target}
        for item, target in zip(examples.inputs, examples.targets, strict=True)
    ]
    random.Random(0).shuffle(rows)
    return rows


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def kept(path: Path, measure: Callable[[], Any]) -> Any:
    """What an earlier run of the script measured, or else what it measures now."""
    if not path.exists():
        write_text(path, json.dumps(measure()))
    return json.loads(path.read_text(encoding="utf-8"))


def ranked_by_peer(python: str, data: Path, encoders: Sequence[str]) -> dict[str, Any]:
    """transformer-ranker's `scores` by encoder, and its `seconds`."""
    taken, output = timed(
        [python, str(Path(__file__).with_name("ranker.py")), str(data), *encoders]
    )
    return {"seconds": taken, "scores": json.loads(output.splitlines()[-1])}


def seconds(command: list[str], **environment: object) -> float:
    return timed(command, **environment)[0]


def timed(command: list[str], **environment: object) -> tuple[float, str]:
    """The wall time of a whole process, and its output."""
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    start = time.perf_counter()
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return time.perf_counter() - start, done.stdout
