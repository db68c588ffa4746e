"""A cold race of five encoders, against a full scan and against transformer-ranker.

Every arm is a whole process with an empty cache, on the same examples, and is timed in processor
seconds: run it on one core. Finished arms are kept in the folder, so a stopped script carries on.
`ranker.py` says how to install the peer.
"""

import tempfile
from pathlib import Path
from typing import Any

from common import (
    BERT,
    DISTILBERT,
    DISTILROBERTA,
    E5,
    MINILM,
    Usage,
    banking77,
    ewt,
    kept,
    parser,
    probe_command,
    ranked_by_peer,
    shuffled_rows,
    usage,
    write_rows,
)

from regraft.core.results import Row
from regraft.core.runs import open_run
from regraft.encoders.sources import locate
from regraft.tasks.loading import load_task

ENCODERS = (MINILM, E5, DISTILBERT, DISTILROBERTA, BERT)
CORPORA = ("banking77", "ewt")
EWT_SENTENCES = 5000


def cold(out: Path, files: list[Any], encoders: tuple[str, ...], *more: object) -> Usage:
    def measure() -> Usage:
        named = [word for name in encoders for word in ("-e", name)]
        command = probe_command(*files, "--metric", "accuracy", *named, *more, "--out", out)
        with tempfile.TemporaryDirectory() as cache:
            return usage(command, REGRAFT_CACHE=cache)

    return Usage(*kept(out.with_suffix(".json"), measure))


def written(folder: Path, splits: list[list[dict[str, Any]]]) -> list[Any]:
    test = ["--test", write_rows(folder / "test.jsonl", splits[1])] if splits[1:] else []
    return [write_rows(folder / "train.jsonl", splits[0]), *test]


def best_of(rows: list[Row], encoder: str | None = None) -> Row:
    own = (row for row in rows if not row.baseline and encoder in (None, row.encoder))
    return max(own, key=lambda row: row.dev)


def described(row: Row) -> str:
    return f"{row.encoder} at layer {row.layer}, dev {row.dev:.2f}, test {row.test:.2f}"


def compare(folder: Path, splits: list[list[dict[str, Any]]], python: str | None) -> None:
    files = written(folder, splits)
    raced = cold(folder / "race", files, ENCODERS, "--race")
    race, pick = raced.processor, best_of(open_run(folder / "race").rows)
    print(f"{folder.name}\n  race {race:.0f} s: {described(pick)}", flush=True)

    if splits[1:]:
        tenth = a_tenth(folder / "tenth", *splits)
        print(
            f"  on a tenth, {tenth.processor:.0f} s and {tenth.peak_bytes / 1e9:.2f} GB against "
            f"{raced.peak_bytes / 1e9:.2f}"
        )
    alone = cold(folder / "winner", files, (pick.encoder,), "--layers", pick.layer)
    parts = open_run(folder / "winner").results.seconds
    own = (parts["extract"] + parts["fit"]) * alone.processor / alone.wall
    scan = cold(folder / "scan", files, ENCODERS, "--no-race").processor
    rows = open_run(folder / "scan").rows
    print(f"  full scan {scan:.0f} s: {described(best_of(rows))}")
    print(f"  the winner's own {own:.0f} s aside, the race takes {(race - own) / (scan - own):.0%}")
    if python is None:
        return

    everything = [row for split in splits for row in split]

    def peer(name: str, count: int) -> float:
        data = write_rows(folder / f"{name}.jsonl", everything[:count])
        found = kept(folder / f"{name}.json", lambda: ranked_by_peer(python, data, ENCODERS))
        row = best_of(rows, max(found["scores"], key=found["scores"].get))
        print(f"  peer on {count:,}, {found['seconds']:.0f} s: {described(row)}", flush=True)
        return found["seconds"]

    whole = peer("peer", len(everything))
    print(f"  the race is {whole / race:.1f} times as fast")
    peer("peer-sample", round(len(everything) * race / whole))


def a_tenth(folder: Path, train: list[dict[str, Any]], test: list[dict[str, Any]]) -> Usage:
    """With dev data held out as it is from the whole, or so few would be cross-validated."""
    rows = train[::10]
    held = round(0.15 * len(rows))
    files = [*written(folder, [rows[held:], test[::10]]), "--dev"]
    files.append(write_rows(folder / "dev.jsonl", rows[:held]))
    return cold(folder / "race", files, ENCODERS, "--race")


def splits_of(name: str, corpora: Path) -> list[list[dict[str, Any]]]:
    if name == "ewt":
        return [shuffled_rows(load_task(ewt(corpora)).train, word_level=True)[:EWT_SENTENCES]]
    task = load_task(banking77(corpora).parent)
    return [shuffled_rows(part, word_level=False) for part in (task.train, *task.tests.values())]


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="where the runs are kept")
    command.add_argument("--only", choices=CORPORA)
    command.add_argument("--peer-python", help="without it, the peer is left out")
    arguments = command.parse_args()
    for name in ENCODERS:
        locate(name)
    for name in [arguments.only] if arguments.only else CORPORA:
        compare(arguments.folder / name, splits_of(name, arguments.corpora), arguments.peer_python)


if __name__ == "__main__":
    main()
