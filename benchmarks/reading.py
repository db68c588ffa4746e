"""Time and peak memory of `inspect`, each case in a new process with its start-up included.

python benchmarks/reading.py [CASE ...]
"""

import csv
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

WORDS = [f"word{number}" for number in range(5000)]
INSPECT = """
import resource, sys
from regraft.jobs.inspect import inspect
found = inspect(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(found.words or found.examples, peak * (1 if sys.platform == "darwin" else 1024))
"""


def write_csv(path: Path, rows: int) -> None:
    rng = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "label"])
        for row in range(rows):
            text = " ".join(rng.choices(WORDS, k=10)).replace(" ", ", ", row % 2)
            writer.writerow([row, text, f"class {rng.randrange(20)}"])


def write_conllu(path: Path, words: int) -> None:
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for sentence in range(words // 20):
            file.write(f"# sent_id = {sentence}\n")
            for number, word in enumerate(rng.choices(WORDS, k=20), 1):
                file.write(f"{number}\t{word}\t{word}\tT{rng.randrange(17)}\t_\t_\t0\tdep\t_\t_\n")
            file.write("\n")


class Case(NamedTuple):
    write: Callable[[Path, int], None]
    suffix: str
    size: int
    target: str


CASES = {
    "small": Case(write_csv, ".csv", 10_000, "1 s"),
    "million": Case(write_csv, ".csv", 1_000_000, "30 s, 1,500 MB"),
    "conllu": Case(write_conllu, ".conllu", 2_500_000, "none"),
}


def measure(name: str, folder: Path) -> str:
    case = CASES[name]
    path = folder / f"{name}{case.suffix}"
    case.write(path, case.size)
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", INSPECT, path], text=True)
    seconds = time.perf_counter() - start
    read, peak = map(int, output.split())
    return f"{name:8}{read:>10,} read {seconds:6.2f} s {peak / 1e6:6.0f} MB   target: {case.target}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case_name in sys.argv[1:] or CASES:
            print(measure(case_name, Path(scratch)), flush=True)
