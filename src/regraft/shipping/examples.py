"""What an export is checked on: real examples where there are any, and inputs of many shapes."""

import json
import random
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from regraft.core.errors import InputError
from regraft.core.inputs import Focused, with_details
from regraft.core.runs import MODEL, PREDICTIONS, RESULTS
from regraft.core.sites import Marked
from regraft.core.types import Input, Target
from regraft.runtime.manifest import Manifest
from regraft.tasks.cells import spelling
from regraft.tasks.splits import Corpus
from regraft.tasks.task import Examples, Task
from regraft.text.feeds import Feeder

MOST_FROM_A_RUN = 2000
BATCHES = [[3], [120], [3] * 5, [120] * 5, [120, 3, 9, 40, 17]]
"""The length of each input, in positions."""

_PROSE = (
    "Ships leave Bergen at 7:45 , but my parcel was not on the last one . Why was the card "
    "charged twice ? Zoë says it's a naïve question ; THANKS anyway , and 港 means harbour !"
)
_RARE = "Zbigniew-1947/xq Q7#vk_Llanfair 0x5f3759df"


@dataclass(frozen=True)
class Labelled:
    task: Task
    known: tuple[str, ...]
    """The model's labels."""
    source: str
    """Follows their number, as in `450 test examples of its run`."""
    held_out: bool
    """False if they are known to have had a part in making the model."""

    @property
    def inputs(self) -> list[Input]:
        return self.task.train.inputs

    def corpus(self) -> Corpus:
        return Corpus(self.task, self.known)

    def subset(self, rows: list[int]) -> "Labelled":
        return replace(self, task=replace(self.task, train=self.task.train.subset(rows)))


def of_run(model: Path, manifest: Manifest) -> Labelled | None:
    """The first test split of the run that holds `model`, or else its dev examples."""
    run = model.resolve().parent
    file = run / PREDICTIONS / "examples.jsonl"
    if model.resolve().name != MODEL or not (file.is_file() and (run / RESULTS).is_file()):
        return None
    try:
        refit = json.loads((run / RESULTS).read_bytes())["tasks"][0]["model"]["refit"]
        with file.open(encoding="utf-8") as lines:
            entries = [entry for entry in map(json.loads, lines) if "input" in entry]
        split = next((each["split"] for each in entries if each["split"] != "dev"), "dev")
        entries = [each for each in entries if each["split"] == split]
        if len(entries) > MOST_FROM_A_RUN:
            entries = random.Random(0).sample(entries, MOST_FROM_A_RUN)
        examples = Examples(
            source=str(file),
            inputs=list(map(_stored_input, entries)),
            targets=[_target(each["gold"], manifest) for each in entries],
            lines=[each["line"] for each in entries],
        )
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            "its held-out examples cannot be read. Give labelled ones with --data.", file=run
        ) from error
    if not entries:
        return None
    task = Task(
        name=run.name,
        kind=manifest.kind,
        metric=manifest.metric,
        text=manifest.text,
        label=manifest.label,
        positive=manifest.positive,
        asking=manifest.asking,
        train=examples,
    )
    held_out = split != "dev" and not refit
    return Labelled(task, manifest.labels, f"{split} examples of its run", held_out)


def _stored_input(entry: dict[str, Any]) -> Input:
    if "sites" in entry:
        return Marked(entry["input"], np.array(entry["sites"]) - 1)
    return with_details(entry["input"], entry)


def _target(gold: Any, manifest: Manifest) -> Target:
    if manifest.kind == "wordnumber":
        return tuple(map(float, gold))
    if manifest.kind == "number":
        return float(gold)
    return tuple(map(spelling, gold)) if isinstance(gold, list) else spelling(gold)


def made_up(feeder: Feeder) -> list[Input]:
    chance, words = random.Random(0), _PROSE.split()
    return [input_of(feeder, chance.choices(words, k=4 + count)) for count in range(24)]


def of_many_shapes(feeder: Feeder) -> list[list[Input]]:
    """Batches unlike the traced one. The last has an input that takes several windows."""
    prose, window = _PROSE.split(), feeder.tokenizer.settings.window
    batches = [
        [_of_length(feeder, prose[turn:], length) for turn, length in enumerate(lengths)]
        for lengths in BATCHES
    ]
    return [*batches, [_of_length(feeder, _RARE.split(), 3 * window // 2), batches[0][0]]]


def _of_length(feeder: Feeder, words: list[str], positions: int) -> Input:
    def made(count: int) -> Input:
        return input_of(feeder, list(islice(cycle(words), count)))

    def length(count: int) -> int:
        return sum(len(each.ids) for each in feeder.tokenize([made(count)])[0][0].windows)

    return made(bisect_left(range(positions), positions, lo=1, key=length))


def input_of(feeder: Feeder, words: list[str]) -> Input:
    """For a model of options, the pair that one option makes."""
    if feeder.links:
        return Marked(words, [(word, len(words) // 2) for word in range(0, len(words), 2)])
    if feeder.layout == "words":
        return tuple(words)
    parts = [words] if feeder.layout == "text" else [words, words[::-4]]
    if feeder.layout == "passage":
        parts.reverse()
    texts = tuple(map(" ".join, parts))
    if not feeder.marks:
        return texts
    first, last = feeder.marks[0], feeder.marks[-1]
    ends = len(texts[last]) - len(parts[last][-1]), len(texts[last])
    return Focused(texts, [(first, 0, len(parts[first][0])), (last, *ends)][: len(feeder.marks)])
