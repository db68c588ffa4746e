"""A whole cold run, start-up included, against transformer-ranker in `bestlayer` mode.

Both get the same examples and two encoders that are already downloaded. `ranker.py` says how to
install the peer.
"""

import json
import tempfile
from pathlib import Path

from common import (
    DISTILBERT,
    MINILM,
    banking77,
    ewt,
    parser,
    probe_command,
    ranked_by_peer,
    seconds,
    shuffled_rows,
    write_rows,
)

from regraft.encoders.sources import locate
from regraft.tasks.loading import load_task


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--peer-python", required=True)
    arguments = options.parse_args()
    for name in (MINILM, DISTILBERT):
        locate(name)
    for title, source, count in [
        ("Banking77", banking77(arguments.corpora), 4000),
        ("EWT", ewt(arguments.corpora), 2500),
    ]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            task = load_task(source)
            rows = shuffled_rows(task.train, word_level=task.word_level)
            data = write_rows(folder / "sample.jsonl", rows[:count])
            command = probe_command(
                data, "-e", MINILM, "-e", DISTILBERT, "--no-race", "--out", folder / "run"
            )
            ours = seconds(command, REGRAFT_CACHE=folder / "cache")
            theirs = ranked_by_peer(arguments.peer_python, data, [MINILM, DISTILBERT])["seconds"]
            results = json.loads((folder / "run" / "results.json").read_text(encoding="utf-8"))
        print(f"{title}: regraft {ours:.1f} s, peer {theirs:.1f} s, {theirs / ours:.2f}x")
        print(f"  {results['seconds']}", flush=True)


if __name__ == "__main__":
    main()
