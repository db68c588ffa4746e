"""A model as an ONNX graph, run with no torch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regraft.core.errors import InputError, reason
from regraft.core.extras import import_extra
from regraft.core.types import Array, Input
from regraft.runtime.manifest import GRAPH, Design, EncoderPart
from regraft.text.feeds import Feed
from regraft.text.tokenizer import NO_ROW, Tokenizer

TOKENIZER = "tokenizer.json"
BATCH_TOKENS = 640
MOST_POSITIONS = 4096  # Past this, one long example goes through the graph in parts if it can.


def averages(design: Design) -> bool:
    """Whether a mean of logits is the logits of the mean, so that a graph need not see windows."""
    linear = design.head == "linear" and design.pooling != "max" and not design.mix
    return (
        linear and design.layout not in ("apart", "passage") and not (design.links or design.marks)
    )


def graph_inputs(feed: Feed, design: Design) -> dict[str, Array]:
    """`text_ids` says which text each window is of, and `word_ids` which word each position.

    In a passage, word 0 is that of no answer. A mark counts as a word.
    """
    inputs = {"input_ids": feed.ids, "attention_mask": feed.mask, "token_type_ids": feed.segments}
    if averages(design):
        return inputs
    places = feed.present.shape[1]
    # A window in the middle of one very long word has no position that counts.
    inputs["text_ids"] = np.maximum.accumulate(feed.slots.max(1) // places).clip(min=0)
    if design.by_word:
        inputs["word_ids"] = np.where(feed.slots == NO_ROW, NO_ROW, feed.slots % places)
    if feed.pairs is not None:
        inputs["pairs"] = feed.pairs
    return inputs


class ExportedModel:
    def __init__(self, folder: Path, part: EncoderPart, threads: int | None = None) -> None:
        self._design = part.design
        self._session = _open_graph(folder / GRAPH, threads or _stated_threads())
        self.inputs: list[str] = [each.name for each in self._session.get_inputs()]
        self._feeder = part.design.feeder(_open_tokenizer(folder / TOKENIZER, part))

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        return self._feeder.logits(inputs, self._run, BATCH_TOKENS)

    def _run(self, feed: Feed) -> Array:
        inputs = graph_inputs(feed, self._design)
        if not averages(self._design):
            logits = self._call(inputs, slice(None))
            return logits[:, None] if logits.ndim == 2 else logits
        step = max(1, MOST_POSITIONS // feed.ids.shape[1])
        parts = [slice(start, start + step) for start in range(0, len(feed.ids), step)]
        return _averaged(np.concatenate([self._call(inputs, part) for part in parts]), feed)

    def _call(self, inputs: dict[str, Array], windows: slice) -> Array:
        (logits,) = self._session.run(None, {name: inputs[name][windows] for name in self.inputs})
        return np.asarray(logits)


def _averaged(logits: Array, feed: Feed) -> Array:
    """From logits for each window of a text, or for each position, to the grid's."""
    counted = feed.slots != NO_ROW
    if logits.ndim == 3:
        logits, cells, weights = logits[counted], feed.slots[counted], counted[counted]
    elif len(logits) == len(feed.present):
        return logits[:, None]
    else:
        cells, weights = feed.slots.max(1), counted.sum(1)
    starts = np.flatnonzero(np.diff(cells, prepend=NO_ROW))
    shares = weights.astype(np.float32)[:, None]
    grid = np.zeros((*feed.present.shape, logits.shape[1]), np.float32)
    grid[feed.present] = np.add.reduceat(logits * shares, starts) / np.add.reduceat(shares, starts)
    return grid


def _stated_threads() -> int:
    """ONNX Runtime does not read the variable that limits torch. For it, 0 means every core."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdecimal() else 0


def _open_graph(file: Path, threads: int) -> Any:
    runtime = import_extra("onnxruntime", "onnx", str(file.parent))
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Its errors also come as exceptions.
    try:
        return runtime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its exceptions share no base class.
        raise _damaged(file, error) from error


def _open_tokenizer(file: Path, part: EncoderPart) -> Tokenizer:
    try:
        tokenizer = Tokenizer(file.read_text(encoding="utf-8"), part.tokenizer)
    except Exception as error:  # tokenizers raises bare exceptions.
        raise _damaged(file, error) from error
    part.check_tokenizer(tokenizer, file)
    return tokenizer


def _damaged(file: Path, error: Exception) -> InputError:
    return InputError(f"cannot be loaded: {reason(error)} Copy the folder again.", file=file)
