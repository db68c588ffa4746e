"""Language modelling on a task's own text: which objective suits an encoder, and its loss."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.corpus.streams import Stream, Texts
from regraft.encoders.base import Encoder
from regraft.encoders.companions import Companions
from regraft.encoders.devices import batch_tokens
from regraft.encoders.projected import Projected
from regraft.encoders.sources import Source
from regraft.models.language import LanguageModel
from regraft.objectives.base import Batch, Draw, Objective
from regraft.objectives.text.base import TextObjective
from regraft.objectives.text.catalogue import OBJECTIVES, Entry, in_passes, usual_objective
from regraft.objectives.text.frequencies import equip
from regraft.objectives.text.passes import TextPass
from regraft.objectives.text.settings import Lesson, Settings
from regraft.tasks.splits import Corpus
from regraft.text.feeds import by_length
from regraft.training.loop import Measured

LONGEST_PASSAGE = 256
HELD_POSITIONS = 4096
_LAYOUT = {"packing": "sentences", "segments": 1, "maskings": None, "codes": False}
_BLOCK = 2048


@dataclass(frozen=True)
class Syllabus:
    """How one encoder is trained as a language model."""

    source: Source
    cut: bool
    entry: Entry
    new_head: bool

    @classmethod
    def of(cls, encoder: Encoder, source: Source, *, cut: bool) -> "Syllabus | None":
        """The objective that it was pretrained with, or else one that plain text allows."""
        if encoder.traits.context == "none":
            return None
        with torch.random.fork_rng([]):
            model = _language_model(encoder, source, cut, ["any words"])
            names = [*model.upbringing.objectives, usual_objective(model), "masked"]
            entries = (OBJECTIVES[name] for name in names if name in OBJECTIVES)
            if (entry := next((each for each in entries if _suits(each, model)), None)) is None:
                return None
            for part in _parts(entry, model, Texts(streams=[])):
                part.head(model)
        return cls(source, cut, entry, bool(model.untrained))


class Tutor:
    """Heads on an encoder, and their loss on the text of `examples`, which is all that they meet.

    Make it before the encoder gets LoRA, as published heads are tied to its weights by name.
    """

    def __init__(
        self, syllabus: Syllabus, encoder: Encoder, corpus: Corpus, examples: Array
    ) -> None:
        self._corpus, self._space = corpus, encoder.tokenizer.space
        texts = self._texts(examples)
        self.model = _language_model(encoder, syllabus.source, syllabus.cut, texts)
        train = self._tokenised(texts)
        if not train.pieces:
            raise InputError(f"{encoder.name} finds no pieces in the training texts to model.")
        self._parts = _parts(syllabus.entry, self.model, train)
        taken = TextPass(self._parts, train)
        equip(self.model, taken)
        self.model.requires_grad_(False)
        self.objective = _Dealt(taken, len(examples))

    @torch.no_grad()
    def measure(self, examples: Array) -> Measured:
        """The loss on a sample of held-out text, with the same masks every time."""
        random, model = np.random.default_rng(0), self.model
        sample = random.permutation(examples)[: HELD_POSITIONS // 16]
        held = TextPass(self._parts, self._tokenised(self._texts(sample)))
        order = random.permutation(len(held.shapes))
        order = order[np.cumsum(held.shapes[order, 1]) <= HELD_POSITIONS]
        sums, targets = Counter[str](), Counter[str]()
        for group in by_length(held.shapes[order], batch_tokens(model.encoder.device)):
            batch = held.batch(order[group], Draw(0, 0))
            sums.update({name: float(total) for name, total in batch.sums(model).items()})
            targets.update({name: term.targets for name, term in batch.terms.items()})
        terms = {name: total / targets[name] for name, total in sums.items()}
        return Measured(None, sum(held.weights[name] * terms[name] for name in terms), terms)

    def _texts(self, examples: Array) -> list[str]:
        inputs = [self._corpus.inputs[index] for index in examples]
        if self._corpus.task.word_level:
            return [self._space + " ".join(words) for words in inputs]
        return [text for item in inputs for text in item]

    def _tokenised(self, texts: Sequence[str]) -> Texts:
        documents = [
            [np.array(pieces, np.int32)]
            for start in range(0, len(texts), _BLOCK)
            for pieces in self.model.lexicon.encode(texts[start : start + _BLOCK])
        ]
        return Texts(streams=[Stream.of(documents)])  # type: ignore[arg-type]


class _Dealt(Objective):
    """The passages, dealt out evenly to so many examples: 5 to 2 are `0 1 | 2 3 4`.

    So an epoch of the task's steps reads all of its text, be it in pairs or longer than a window.
    """

    def __init__(self, taken: TextPass, examples: int) -> None:
        self._taken = taken
        edges = np.arange(examples + 1) * len(taken.shapes) // examples
        self._firsts, counts = edges[:-1], np.maximum(1, np.diff(edges))
        self.shapes = np.stack([counts, np.maximum.reduceat(taken.shapes[:, 1], self._firsts)], 1)

    def batch(self, examples: Array, draw: Draw) -> Batch:
        laps, places = np.divmod(examples, len(self.shapes))
        firsts = laps * len(self._taken.shapes) + self._firsts[places]
        passages = map(np.arange, firsts, firsts + self.shapes[places, 0])
        return self._taken.batch(np.concatenate(list(passages)), draw)


def _language_model(
    encoder: Encoder, source: Source, cut: bool, texts: Sequence[str]
) -> LanguageModel:
    model = LanguageModel.around(encoder, source, lambda: texts)
    if cut or (model.companions.saved_cut and not model.upbringing.objectives):
        # The heads that it came with read a layer that is gone.
        upbringing = model.upbringing.model_copy(update={"objectives": {}})
        model = LanguageModel(encoder, model.lexicon, upbringing)
        model.companions = Companions(encoder)
    return model


def _suits(entry: Entry, model: LanguageModel) -> bool:
    if "parallel" in entry.needs or entry.parts[0].classes:
        return False
    if "streams" in entry.needs and isinstance(model.encoder, Projected):
        return False
    try:
        entry.check(model)
    except InputError:
        return False
    return True


def _parts(entry: Entry, model: LanguageModel, train: Texts) -> dict[TextObjective, float]:
    settings = Settings.model_validate(model.upbringing.settings | _LAYOUT)
    lesson = Lesson(model, train, settings, min(model.window, LONGEST_PASSAGE))
    (parts,) = in_passes({entry: 1.0}, lesson)
    return parts
