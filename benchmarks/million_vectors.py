"""Peak memory, mapped files included, of `regraft probe` on a million documents. Linux only.

The encoder is a table of random word vectors, 384 wide, so that the time goes to storing and
searching. Each of 1,000 queries is five of one document's eight words. It takes 5 GB of disk.
"""

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import probe_command, seconds

from regraft.core.runs import open_run

WIDTH, WORDS, QUERIES = 384, 5000, 1000
MOST_GIGABYTES = 4


def write_data(folder: Path, documents: int) -> None:
    random = np.random.default_rng(0)
    words = np.array(["".join(each) for each in random.choice(list("abcdefghij"), (WORDS, 9))])
    with (folder / "vectors.txt").open("w") as file:
        for word, vector in zip(words, random.normal(size=(WORDS, WIDTH)).round(3), strict=True):
            print(word, *vector, file=file)
    texts = random.integers(WORDS, size=(documents, 8))
    answers = random.choice(documents, QUERIES, replace=False)
    (folder / "beir" / "qrels").mkdir(parents=True)
    for name, rows in (("corpus", texts), ("queries", texts[answers, :5])):
        with (folder / "beir" / f"{name}.jsonl").open("w") as file:
            for number, row in enumerate(rows):
                record = {"_id": f"{name[0]}{number}", "text": " ".join(words[row])}
                print(json.dumps(record), file=file)
    lines = [f"q{number}\tc{answer}\t1\n" for number, answer in enumerate(answers)]
    for name, half in (("dev", lines[0::2]), ("test", lines[1::2])):
        (folder / "beir" / "qrels" / f"{name}.tsv").write_text("".join(half))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1_000_000)
    documents = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_data(folder, documents)
        how = ["-e", folder / "vectors.txt", "--pick", "encoder", "--out", folder / "run"]
        took = seconds(probe_command(folder / "beir", *how), REGRAFT_CACHE=folder / "cache")
        scores = {row.method: row.test for row in open_run(folder / "run").rows}
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak, working = usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime
    print(f"{documents:,} documents: peak {peak:.2f} GB, {took:.0f} s ({working:.0f} s of CPU)")
    print(f"nDCG@10: {scores}")
    sys.exit(peak >= MOST_GIGABYTES)


if __name__ == "__main__":
    main()
