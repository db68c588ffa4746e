"""What the benchmarks share. Run each on a quiet machine."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy import stats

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
    """transformer-ranker's `scores` by encoder, and its processor `seconds`."""
    used = usage([python, str(Path(__file__).with_name("ranker.py")), str(data), *encoders])
    return {"seconds": used.processor, "scores": json.loads(used.output.splitlines()[-1])}


class Usage(NamedTuple):
    wall: float
    processor: float
    peak_bytes: int
    """On Linux, with mapped files."""
    output: str


def usage(command: list[str], **environment: object) -> Usage:
    """Of a whole process."""
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=settings, stdout=output, stderr=errors)
        _, process.returncode, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read()[-3000:])
        return Usage(wall, used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss, output.read())


def seconds(command: list[str], **environment: object) -> float:
    return usage(command, **environment).wall


def with_interval(values: Sequence[float], digits: int = 1) -> str:
    """Student's, over the tasks."""
    mean, margin = np.mean(values), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{mean:.{digits}f} ({mean - margin:.{digits}f} to {mean + margin:.{digits}f})"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cache_in(folder: Path) -> AbstractContextManager[object]:
    return mock.patch.dict(os.environ, REGRAFT_CACHE=str(folder))
