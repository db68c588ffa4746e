"""Peak memory, mapped files aside, of probing EWT with BERT-base. Linux only.

`--times 10` repeats the corpus, each copy's sentences made distinct by an added word. The cache is
the usual one; point REGRAFT_CACHE at an empty folder to measure a cold run.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import BERT, ewt, parser, probe_command

from regraft.tasks.loading import load_task


def write_copies(source: Path, times: int, path: Path) -> int:
    examples, words = load_task(source).train, 0
    with path.open("w", encoding="utf-8") as file:
        for copy in range(times):
            for sentence, tags in zip(examples.inputs, examples.targets, strict=True):
                lines = [*zip(sentence, tags, strict=True), *[(copy, "NUM")] * (copy > 0)]
                file.write("".join(f"{word}\t{tag}\n" for word, tag in lines) + "\n")
                words += len(lines)
    return words


def peak_anonymous_bytes(command: list[str]) -> int:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if match := re.search(r"RssAnon:\s+(\d+)", status):
                peak = max(peak, 1024 * int(match[1]))
            time.sleep(0.02)
    if process.returncode:
        sys.exit("the run failed")
    return peak


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--times", type=int, default=1)
    options.add_argument("--layers", default="all")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = {split: Path(folder, f"{split}.conll") for split in ("train", "dev", "test")}
        words = sum(
            write_copies(ewt(arguments.corpora, split), arguments.times, path)
            for split, path in files.items()
        )
        splits = [files["train"], "--dev", files["dev"], "--test", files["test"]]
        run = Path(folder, "run")
        peak = peak_anonymous_bytes(
            probe_command(*splits, "-e", BERT, "--layers", arguments.layers, "--out", run)
        )
        results = json.loads((run / "results.json").read_text(encoding="utf-8"))
    encoded = results["encoders"][0]["encoded"]
    print(f"{words:,} words, {encoded:,} sentences encoded: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
