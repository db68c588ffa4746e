"""What the benchmarks share. Run each on a quiet machine."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE_RECIPES = ("autoencoder", "skip-thought", "paraphrase", "infersent", "sbert")
DISTILBERT = "distilbert/distilbert-base-uncased"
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


def seconds(command: list[str], **environment: object) -> float:
    """The wall time of a whole process."""
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    start = time.perf_counter()
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return time.perf_counter() - start
