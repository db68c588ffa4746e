"""A finished course as rows of results, and the losses of each held-out example."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regraft.core.files import write_text
from regraft.core.pretraining import Course as CourseRecord
from regraft.core.pretraining import TermRecord
from regraft.core.results import Interval, Picks, Scored
from regraft.core.runs import PREDICTIONS, folder_names
from regraft.core.timing import median_latencies
from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.metrics.bootstrap import ratio_interval
from regraft.models.language import LanguageModel
from regraft.models.pooling import pooled_layers
from regraft.pretraining.course import Course
from regraft.pretraining.subjects import Losses
from regraft.training.loop import History

Results = Mapping[str, Mapping[str, Losses]]
"""By split, and then by term."""
_REQUESTS = 9
DIVERGED = 1.5


@dataclass(frozen=True)
class Tables:
    tasks: list[TermRecord]
    rows: list[Scored]
    picks: dict[str, Picks]


def tabulate(
    folder: Path, course: Course, after: Results, before: Results | None, latency_ms: float
) -> Tables:
    """Also writes `predictions/`."""
    tables, encoder = Tables([], [], {}), course.model.encoder
    names = [name for name in course.terms if name in after["dev"]]
    (folder / PREDICTIONS).mkdir()
    for name, stem in zip(names, folder_names(names), strict=True):
        splits = {split: terms[name] for split, terms in after.items() if name in terms}
        sums = {"trivial": {split: each.trivial for split, each in splits.items()}}
        if before:
            sums["before"] = {split: before[split][name].sums for split in splits}
        sums["trained"] = {split: each.sums for split, each in splits.items()}
        methods, dev, last = list(sums), splits["dev"], list(splits)[-1]
        best = min(methods, key=lambda method: sums[method]["dev"].sum())
        place = len(tables.rows) + methods.index(best)
        tables.picks[name] = Picks(best=place, lean=place)
        for method, own in sums.items():
            file, trivial = f"{PREDICTIONS}/{stem}-{method}.jsonl", method == "trivial"
            _write_losses(folder / file, splits, own)
            row = Scored(
                task=name,
                encoder="frequencies" if trivial else encoder.name,
                layer=None if trivial else encoder.traits.depth,
                method=method,
                baseline=trivial,
                dev=round(float(own["dev"].sum() / dev.targets.sum()), 4),
                test=round(float(own[last].sum() / splits[last].targets.sum()), 4),
                interval=_interval(own[last], splits[last], course),
                tied=_interval(own["dev"] - sums[best]["dev"], dev, course)[0] <= 0,
                parameters=0 if trivial else sum(each.numel() for each in encoder.parameters()),
                latency_ms=0 if trivial else latency_ms,
                predictions=file,
            )
            tables.rows.append(row)
        tables.tasks.append(
            TermRecord(
                name=name,
                kind=course.terms[name].kind,
                warnings=_doubts(name, tables.rows[-len(methods) :], course.terms[name].steady),
                weight=course.terms[name].weight,
                targets={split: int(each.targets.sum()) for split, each in splits.items()},
            )
        )
    return tables


def _interval(sums: Array, losses: Losses, course: Course) -> Interval:
    low, high = ratio_interval(sums, losses.targets, course.options.seed)
    return round(low, 4), round(high, 4)


def _doubts(name: str, rows: list[Scored], steady: bool) -> list[str]:
    trivial, *before, trained = rows
    if before and steady and not trained.tied and before[0].dev < trained.dev:
        return [f"at {name}, the model is worse than it was before. Try a lower --rate."]
    if trained.dev > DIVERGED * trivial.dev:
        return [f"at {name}, the model is far worse than a trivial predictor. Try a lower --rate."]
    if trivial.tied or trivial.dev < trained.dev:
        how = "worse" if trivial.dev < trained.dev and not trained.tied else "not clearly better"
        return [
            f"at {name}, the model is {how} than a trivial predictor. "
            "It needs more steps or more text."
        ]
    if before and steady and (before[0].tied or before[0].dev < trained.dev):
        return [f"at {name}, the model is not clearly better than it was before."]
    return []


def _write_losses(path: Path, splits: Mapping[str, Losses], sums: Mapping[str, Array]) -> None:
    lines = (
        {"split": split, "example": int(example), "targets": int(count), "loss": round(total, 4)}
        for split, each in splits.items()
        for example, count, total in zip(
            each.examples, each.targets, sums[split].tolist(), strict=True
        )
    )
    write_text(path, "".join(json.dumps(line) + "\n" for line in lines))


def course_record(course: Course, history: History) -> CourseRecord:
    return CourseRecord(
        steps=course.steps,
        chosen_step=(history.best or history.curve[-1]).step,
        batch_size=course.batch_size,
        rate=course.recipe.rate or 0,
        epochs=round(history.step / course.steps_in_epoch, 4),
        positions=round(history.step * course.positions_in_step),
        seconds=round(history.seconds, 1),
        precision=str(course.options.precision).removeprefix("torch."),
        curve=history.curve,
    )


def latency_ms(model: LanguageModel, texts: Texts) -> float:
    """The median time to encode one held-out sentence on the CPU, where it leaves the model."""
    encoder, stream = model.cpu().encoder, texts.streams[0]
    numbers = np.linspace(0, len(stream.sentences) - 2, _REQUESTS, dtype=int)
    pieces = (stream.ids[stream.sentences[at] : stream.sentences[at + 1]] for at in numbers)
    requests = (model.lexicon.decode(each[: model.window].tolist()) for each in pieces)

    def encode(text: str) -> None:
        tokenized = encoder.tokenizer([(text,)], "text")
        pooled_layers(encoder, tokenized, [("mean", encoder.traits.depth)])

    return median_latencies([encode], requests, math.inf)[0]
