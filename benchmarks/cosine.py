"""all-MiniLM-L6-v2 by plain cosine on STS-B and SciFact, beside its published MTEB figures."""

import sys
import tempfile
from pathlib import Path

from common import MINILM, parser

import regraft

PUBLISHED = {"stsb": ("similarity", 82.0), "scifact": ("retrieval", 64.5)}
ALLOWED = 0.5


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    options, missed = arguments.parse_args(), False
    with tempfile.TemporaryDirectory() as scratch:
        for name, (kind, published) in PUBLISHED.items():
            data, out = options.corpora / "sentences" / name, Path(options.keep or scratch, name)
            run = regraft.probe(data, kind=kind, encoder=MINILM, out=out, quiet=True)
            print(f"{name}, {run.results.tasks[0].metric}")
            for row in run.rows:
                title = row.encoder if row.baseline else f"layer {row.layer}"
                interval = "{:.1f} to {:.1f}".format(*row.interval)
                print(f"  {title:14} dev {row.dev:.2f}  test {row.test:.2f} ({interval})")
            whole = [row for row in run.rows if not row.baseline][-1]
            print(f"  the whole model has {whole.test:.2f}, and {published} is published")
            missed |= abs(whole.test - published) > ALLOWED
    sys.exit(missed)


if __name__ == "__main__":
    main()
