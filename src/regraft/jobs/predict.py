"""`regraft predict`: label new data with a saved model."""

import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextvars import Context, copy_context
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import NamedTuple, Unpack, overload

from regraft.core import progress, world
from regraft.core.types import LabelValue, StrPath
from regraft.data.conllu import Parse
from regraft.data.sources import Data
from regraft.jobs.load import find_model, load_predictor, schema_of
from regraft.jobs.outside import Outside
from regraft.jobs.processes import follows_under_torchrun, run_across
from regraft.jobs.streaming import is_shared, stream_across
from regraft.jobs.text_columns import with_text_columns
from regraft.runtime.manifest import Manifest
from regraft.runtime.predictor import Prediction, Predictor, in_rounds
from regraft.tasks.cells import spelling, text_of
from regraft.tasks.reading import Reading, ReadingOptions, Schema
from regraft.tasks.unlabelled import Item, read_bursts
from regraft.tasks.write_back import write_table, write_trees


@overload
def predict(
    model: StrPath,
    data: Data = "-",
    *,
    out: None = None,
    documents: Data | None = None,
    device: str | None = None,
    processes: int | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Iterator[Prediction]: ...


@overload
def predict(
    model: StrPath,
    data: Data = "-",
    *,
    out: StrPath,
    documents: Data | None = None,
    device: str | None = None,
    processes: int | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Path: ...


def predict(
    model: StrPath,
    data: Data = "-",
    *,
    out: StrPath | None = None,
    documents: Data | None = None,
    device: str | None = None,
    processes: int | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Iterator[Prediction] | Path:
    """One prediction for each example of `data`, in order, read and made as they are asked for.

    With `out`, the table is written there with them as new columns, and its path is returned.
    Trees are written as CoNLL-U if its name ends in `.conllu`. A model for retrieval searches
    the documents of its run, or else these `documents`.

    New `processes` start when the first prediction is asked for, and end with the iterator.
    """
    call = _Call(model, data, Reading.of(**reading), documents, device, allow_pickle)
    if out is not None:
        table = Path(out).expanduser()
        run_across(processes, partial(call.write, table, not quiet))
        return table
    with progress.showing(not (quiet or follows_under_torchrun())):
        if is_shared(processes):
            return _within(copy_context(), stream_across(processes, call.rounds))
        opened = run_across(processes, partial(call.open))
        made = chain.from_iterable(map(opened.predictor.stream, opened.bursts))
        return _within(copy_context(), made)


def _within(context: Context, predictions: Iterator[Prediction]) -> Iterator[Prediction]:
    """They are made after the call has returned, and still warn as it asked."""
    try:
        while (each := context.run(next, predictions, None)) is not None:
            yield each
    finally:
        if isinstance(predictions, Generator):  # That ends the processes behind it.
            context.run(predictions.close)


class _Opened(NamedTuple):
    manifest: Manifest
    schema: Schema
    predictor: Predictor
    bursts: Iterator[Iterator[Item]]


class _Call(NamedTuple):
    model: StrPath
    data: Data
    reading: Reading
    documents: Data | None
    device: str | None
    allow_pickle: bool

    def open(self) -> _Opened:
        folder, manifest = find_model(self.model, allow_pickle=self.allow_pickle)
        schema = schema_of(manifest)
        if isinstance(manifest, Outside):
            schema = with_text_columns(schema, self.data, self.reading)
            manifest = manifest.model_copy(update={"text": schema.text})
        bursts = read_bursts(self.data, trained=schema, reading=self.reading)
        together = world.size() > 1
        predictor = load_predictor(folder, manifest, self.device, self.documents, together=together)
        return _Opened(manifest, schema, predictor, bursts)

    def rounds(self) -> Iterator[list[Prediction]]:
        opened = self.open()
        return in_rounds(opened.predictor, chain.from_iterable(opened.bursts))

    def write(self, table: Path, shown: bool) -> None:
        """The first process writes. The others only take their part in the predicting."""
        with progress.showing(shown):
            manifest, schema, predictor, bursts = self.open()
            inputs = chain.from_iterable(bursts)
            if not world.is_first():
                deque(_predictions(predictor, inputs), 0)
            elif table.suffix.lower() == ".conllu":
                parses = _parses(predictor, inputs)
                write_trees(self.data, table, parses, trained=schema, reading=self.reading)
            else:
                columns = (_columns(each, manifest) for each in _predictions(predictor, inputs))
                write_table(self.data, table, columns, trained=schema, reading=self.reading)
        world.meet()


def _predictions(predictor: Predictor, inputs: Iterable[Item]) -> Iterator[Prediction]:
    return chain.from_iterable(in_rounds(predictor, inputs))


def _parses(predictor: Predictor, inputs: Iterable[Item]) -> Iterator[Parse]:
    given, asked = tee(inputs)
    for item, found in zip(given, _predictions(predictor, asked), strict=True):
        relations = [spelling(label) for label in found.labels or ()]
        yield Parse(text_of(item), found.words or (), found.heads or (), relations)


def _columns(prediction: Prediction, manifest: Manifest) -> dict[str, LabelValue | None]:
    """A blank example gets empty cells."""
    line = prediction.to_dict()
    if prediction.kind == "similarity" and manifest.decision.cuts:
        return {"predicted": prediction.label, "cosine": prediction.value}
    if prediction.kind in ("number", "similarity"):
        return {"predicted": prediction.value}
    if prediction.kind == "choice":
        confidence = prediction.scores[str(prediction.answer)] if prediction.scores else None
        return {"predicted": prediction.label, "confidence": confidence}
    if prediction.kind == "answer":
        offsets = {"predicted_start": prediction.start, "predicted_end": prediction.end}
        return {"predicted": prediction.answer, **offsets, "confidence": prediction.confidence}
    if prediction.kind == "class":
        confidence = prediction.scores[spelling(prediction.label)] if prediction.scores else None
        return {"predicted": prediction.label, "confidence": confidence}
    fields = {
        "multilabel": ["labels"],
        "tags": ["words", "labels"],
        "spans": ["spans"],
        "tree": ["words", "heads", "labels"],
        "sparse": ["words", "labels"],
        "wordnumber": ["words", "values"],
        "wordpair": ["pairs", "labels"],
        "retrieval": ["documents"],
    }
    lists = {
        f"predicted_{field}": None
        if prediction.blank
        else json.dumps(line[field], ensure_ascii=False)
        for field in fields[prediction.kind]
    }
    if prediction.kind != "retrieval":
        return {**lists}
    best = next(iter(line["documents"] or ()), dict.fromkeys(("text", "id", "score")))
    return {"predicted": best["text"], "predicted_id": best["id"], "score": best["score"], **lists}
