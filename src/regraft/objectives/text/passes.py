"""Objectives that share one forward pass, with their passages, as the training loop takes them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from regraft.core.errors import InputError
from regraft.core.plugins import blamed
from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.models.language import LanguageModel
from regraft.objectives.base import Batch, Draw, Objective, Term
from regraft.objectives.text.base import MarkedBatch, TextObjective, layout_for
from regraft.objectives.text.passages import NO_TARGET, Passage, Passages
from regraft.objectives.text.writing import Written


class TextPass(Objective):
    def __init__(self, weights: Mapping[TextObjective, float], texts: Texts) -> None:
        self.parts = list(weights)
        self.weights = {part.name: weight * part.weight for part, weight in weights.items()}
        self._lesson = lesson = self.parts[0].lesson
        self.passages = passages = layout_for(self.parts, texts)
        power = lesson.settings.language_power if texts is lesson.train else 1.0
        self._numbers = _drawn(passages, power)
        self._firsts = np.cumsum([0, *map(len, passages.lengths)])
        lengths = np.concatenate(passages.lengths)[self._numbers]
        self.shapes = np.stack([np.ones_like(lengths), lengths], 1, dtype=np.int32)

    def batch(self, examples: Array, draw: Draw) -> Batch:
        marked = self.marked(examples, draw)
        terms = {
            name: Term(int(marked.wanted(name).sum()), weight)
            for name, weight in self.weights.items()
        }

        def sums(model: LanguageModel) -> dict[str, Tensor]:
            return {name: each.sum() for name, each in self.losses(model, marked).items()}

        # An encoder with a memory runs once for each window.
        return Batch(terms, sums, route=-(-marked.ids.shape[1] // self._lesson.window))

    def losses(self, model: LanguageModel, batch: MarkedBatch) -> dict[str, Tensor]:
        """Those of each target, for each part that has any."""
        states = self.parts[0].states(model, batch)
        parts = [part for part in self.parts if batch.wanted(part.name).any()]
        return {part.name: part.losses(model, batch, states) for part in parts}

    def marked(self, examples: Array, draw: Draw) -> MarkedBatch:
        passages, targets = zip(*(self.mark(int(each), draw) for each in examples), strict=True)
        model = self._lesson.model

        def padded(rows: Sequence[Array], filler: int) -> Tensor:
            shape = (len(rows), max(map(len, rows)), *rows[0].shape[1:])
            table = np.full(shape, filler, np.float32 if rows[0].dtype.kind == "f" else np.int64)
            for row, values in zip(table, rows, strict=True):
                row[: len(values)] = values
            return torch.from_numpy(table).to(model.encoder.device)

        return MarkedBatch(
            ids=padded([each.ids for each in passages], model.lexicon.pad),
            original=padded([each.original for each in passages], model.lexicon.pad),
            mask=padded([np.ones_like(each.ids) for each in passages], 0),
            segments=padded([each.segments for each in passages], 0),
            targets={
                name: padded([each[name] for each in targets], NO_TARGET) for name in self.weights
            },
            more={
                name: padded([each.more[name] for each in passages], 0) for name in passages[0].more
            },
        )

    def mark(self, example: int, draw: Draw) -> tuple[Passage, dict[str, Array]]:
        if maskings := self._lesson.settings.maskings:
            draw = draw._replace(epoch=draw.epoch % maskings)
        random, number = draw.random(example), self._numbers[example % len(self._numbers)]
        source = int(np.searchsorted(self._firsts, number, "right")) - 1
        passage = self.passages.passage(source, int(number - self._firsts[source]), random)
        return passage, {part.name: _answers(part, passage, random) for part in self.parts}


def _answers(part: TextObjective, passage: Passage, random: np.random.Generator) -> Array:
    built_in = type(part).__module__.startswith("regraft.")
    marks = part.mark(passage, random) if built_in else _checked_marks(part, passage, random)
    answers = np.maximum(marks.astype(np.int64), NO_TARGET)
    return part.lexicon.targets(answers) if part.classes is None else answers


def _checked_marks(part: TextObjective, passage: Passage, random: np.random.Generator) -> Array:
    file, own = Path(part.mark.__code__.co_filename), f"the objective {part.name}"
    with blamed(file, f"{own} failed"):
        marks = np.asarray(part.mark(passage, random))
    fits = marks.shape == passage.ids.shape or isinstance(part, Written)
    if not fits or marks.dtype.kind not in "biu":
        raise InputError(f"`mark` of {own} must give a whole number a position.", file=file)
    count, kind = (part.classes, "classes") if part.classes else (part.lexicon.size, "pieces")
    most = (marks if part.classes else part.lexicon.targets(marks)).max(initial=0)
    if most >= count:
        raise InputError(f"{own} has {count} {kind}, and marked a {most}.", file=file)
    return marks


def _drawn(passages: Passages, power: float) -> Array:
    """An epoch's passages. Smaller languages repeat, until each has its share to that power."""
    sizes: Counter[str | None] = Counter()
    for language, lengths in zip(passages.languages, passages.lengths, strict=True):
        sizes[language] += len(lengths)
    numbers, first = [], 0
    for language, lengths in zip(passages.languages, passages.lengths, strict=True):
        repeats = (max(sizes.values()) / max(1, sizes[language])) ** (1 - power)
        count = round(len(lengths) * repeats)
        numbers.append(first + np.arange(count) * len(lengths) // max(1, count))
        first += len(lengths)
    return np.concatenate(numbers)
