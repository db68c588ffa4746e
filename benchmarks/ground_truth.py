"""Four small encoders, each fine-tuned on five real tasks, as the truth to check advice against.

Every task has 1,000 training examples and 500 for dev. Finished runs are kept in the folder, so a
stopped script carries on. `advice.py` and `carrying_on.py` read them.
"""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from common import DISTILBERT, E5, MINILM, cache_in, kept, parser, shuffled_rows, write_rows

import regraft
from regraft.core.results import Row
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.task import Examples

ENCODERS = (MINILM, E5, DISTILBERT, "distilbert/distilbert-base-cased")
SIZES = {"train": 1000, "dev": 500, "test": 2000}


class Source(NamedTuple):
    folder: str
    metric: str
    reading: dict[str, Any] | None = None
    relabel: dict[str, str] | None = None
    """Examples with any other label are left out."""
    test: str | None = None
    """A file in the folder, if its name does not show its role."""


TASKS = {
    "banking77": Source("sentences/banking77", "accuracy"),
    "sst2": Source(
        "sentences/sst5",
        "accuracy",
        {"kind": "class"},
        {"0": "negative", "1": "negative", "3": "positive", "4": "positive"},
    ),
    "sick": Source("sentences/sick", "accuracy", {"label": "entailment_judgment"}),
    "pos": Source("words/ud_ewt", "accuracy", {"task": "pos"}),
    "wnut17": Source("words/wnut17", "span_f1"),
}
HELD_OUT = {"trec": Source("sentences/trec", "accuracy", test="TREC_10.label.gz")}
"""No rule was chosen on these."""


def as_rows(examples: Examples, source: Source, *, word_level: bool) -> list[dict[str, Any]]:
    rows, names = shuffled_rows(examples, word_level=word_level), source.relabel
    return (
        [r | {"label": names[r["label"]]} for r in rows if r["label"] in names] if names else rows
    )


def files_of(name: str, corpora: Path, folder: Path) -> dict[str, Any]:
    """The arguments that give `probe` or `tune` this task."""
    source = (TASKS | HELD_OUT)[name]
    paths = {split: folder / name / f"{split}.jsonl" for split in SIZES}
    if not paths["test"].exists():
        data, reading = corpora / source.folder, Reading.of(**source.reading or {})
        task = load_task(data, test=[data / source.test] if source.test else (), reading=reading)
        train, test = (
            as_rows(part, source, word_level=task.word_level)
            for part in (task.train, *task.tests.values())
        )
        dev = train[SIZES["train"] :]
        if task.dev:
            dev = as_rows(task.dev, source, word_level=task.word_level)
        for (split, size), rows in zip(SIZES.items(), (train, dev, test), strict=True):
            write_rows(paths[split], rows[:size])
    return {"data": paths["train"], "dev": paths["dev"], "test": paths["test"]} | {
        "metric": source.metric,
        "device": "cpu",
    }


class Truth(NamedTuple):
    frozen: Row
    tuned: Row
    tuning: float
    """The processor seconds that went on training and scoring."""


def timed(job: Callable[..., regraft.Run], out: Path, **given: Any) -> tuple[regraft.Run, float]:
    """A run and its processor seconds. The runs in one task's folder share a cache."""

    def measure() -> float:
        start = time.process_time()
        with cache_in(out.parent / "cache"):
            job(out=out, **given)
        return time.process_time() - start

    seconds = kept(out.with_suffix(".json"), measure)
    return regraft.open_run(out), seconds


def cold_probe(task: str, corpora: Path, folder: Path) -> tuple[regraft.Run, float]:
    files, out = files_of(task, corpora, folder), folder / task / "probe"
    if not out.exists():  # A stopped one has left vectors.
        shutil.rmtree(out.parent / "cache", ignore_errors=True)
    return timed(regraft.probe, out, **files, encoder=ENCODERS)


def truth_of(task: str, encoder: str, corpora: Path, folder: Path) -> Truth:
    cold_probe(task, corpora, folder)  # It must be the first to fill the cache.
    out = folder / task / encoder.rpartition("/")[2]
    run, seconds = timed(regraft.tune, out, **files_of(task, corpora, folder), encoder=encoder)
    verdict, parts = run.results.tasks[0].verdict, run.results.seconds
    rows = (run.rows[at] for at in (verdict.frozen, verdict.contests[0].rows[0]))
    return Truth(*rows, seconds * parts["train"] / parts["total"])


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="where the samples and the runs are kept")
    command.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; all by default")
    arguments = command.parse_args()
    for name in arguments.tasks or TASKS:
        for encoder in ENCODERS:
            frozen, tuned, seconds = truth_of(name, encoder, arguments.corpora, arguments.folder)
            print(
                f"{name}, {encoder}: frozen {frozen.test:.1f} at layer {frozen.layer}, tuned "
                f"{tuned.test:.1f}, in {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
