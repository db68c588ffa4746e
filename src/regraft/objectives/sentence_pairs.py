"""Objectives on pairs of sentences, each of which is encoded alone."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.corpus.pairs import NO_TEXT, Pairs
from regraft.data.splits import Role
from regraft.models.language import LanguageModel
from regraft.models.language_heads import PairClassifier
from regraft.objectives import similarity
from regraft.objectives.base import Batch, Draw, Objective, Term
from regraft.objectives.sentence_vectors import SentenceVectors
from regraft.objectives.text.settings import Settings


@dataclass(frozen=True)
class PairLesson:
    model: LanguageModel
    pairs: Pairs
    vectors: SentenceVectors
    settings: Settings


class PairObjective(Objective):
    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]] = ("alike", "class", "number")
    """Of the pairs that it can learn from."""
    wants: ClassVar[str] = ""
    """Completes "NAME needs ...", for other pairs."""
    gathers = True

    def __init__(self, lesson: PairLesson, role: Role) -> None:
        self.lesson, self.role, self.pairs = lesson, role, lesson.pairs
        self.rows = self._rows()
        if not len(self.rows):
            raise InputError(f"has no like pairs in its {role} data.", file=self.pairs.name)
        lengths = (lesson.vectors.lengths[self.rows] * (self.rows != NO_TEXT)).sum(1)
        self.shapes = np.stack([np.ones_like(lengths), lengths], 1)

    def batch(self, examples: Array, draw: Draw) -> Batch:
        def sums(model: LanguageModel) -> dict[str, Tensor]:
            return {self.name: self.losses(examples % len(self.rows), draw).sum()}

        return Batch({self.name: Term(len(examples))}, sums)

    @abstractmethod
    def losses(self, examples: Array, draw: Draw) -> Tensor:
        """One for each pair."""

    @abstractmethod
    def trivial(self, examples: Array) -> Array:
        """The least that they could be if all texts had one vector."""

    def _rows(self) -> Array:
        return self.pairs.rows[self.role][:, :2]

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.lesson.model.encoder.device)


class Entailment(PairObjective):
    name, kinds, wants = "entailment", ("class",), "pairs that are labelled with classes"

    def __init__(self, lesson: PairLesson, role: Role) -> None:
        super().__init__(lesson, role)
        model, settings, classes = lesson.model, lesson.settings, tuple(self.pairs.classes)
        if model.upbringing.classes != classes:
            model.forget(self.name)
            model.upbringing = model.upbringing.model_copy(update={"classes": classes})
        shape = lesson.vectors.width, len(classes), settings.products, settings.hidden
        self._head: nn.Module = model.head(self.name, lambda: PairClassifier(*shape))

    def losses(self, examples: Array, draw: Draw) -> Tensor:
        logits = self._head(*self.lesson.vectors(self.rows[examples].T)).float()
        answers = self._tensor(self.pairs.targets[self.role][examples])
        return functional.cross_entropy(logits, answers, reduction="none")

    def trivial(self, examples: Array) -> Array:
        counts = np.bincount(self.pairs.targets["train"], minlength=len(self.pairs.classes)) + 0.5
        return np.asarray(-np.log(counts / counts.sum())[self.pairs.targets[self.role][examples]])


class Cosine(PairObjective):
    """Scores are scaled so that those of the training pairs run from 0 to 1."""

    name, kinds, wants = "cosine", ("number", "class"), "pairs with scores, or with yes and no"

    def __init__(self, lesson: PairLesson, role: Role) -> None:
        super().__init__(lesson, role)
        scores, learned = (self._scores(each) for each in (role, "train"))
        self._wanted = ((scores - learned.min()) / (np.ptp(learned) or 1)).astype(np.float32)
        self._mean = (learned.mean() - learned.min()) / (np.ptp(learned) or 1)

    def losses(self, examples: Array, draw: Draw) -> Tensor:
        first, second = self.lesson.vectors(self.rows[examples].T)
        return similarity.cosine_errors(first, second, self._tensor(self._wanted[examples]))

    def trivial(self, examples: Array) -> Array:
        return np.asarray((self._wanted[examples] - self._mean) ** 2)

    def _scores(self, role: Role) -> Array:
        pairs = self.pairs
        return pairs.targets[role] if pairs.kind == "number" else 1.0 * pairs.are_alike(role)


class Contrasting(PairObjective):
    """It draws like texts together, and sets them against others."""

    whole = True
    usual_margin: ClassVar[float] = 0.0

    @property
    def margin(self) -> float:
        return self.lesson.settings.margin or self.usual_margin

    def _rows(self) -> Array:
        return self.pairs.alike(self.role)

    @cached_property
    def _likeness(self) -> similarity.Likeness:
        return similarity.Likeness(self.pairs.keys[self.rows[:, :2]], len(self.pairs.texts))

    def no_negatives(self, rows: Array, candidates: Array) -> Array:
        """Copies of a pair's own texts, and the texts that any other pair says are like them."""
        keys = self.pairs.keys
        first, second = (self._likeness.between(keys[rows[:, n]], keys[candidates]) for n in (0, 1))
        return np.asarray(first | second)


class InBatch(Contrasting):
    name = "contrastive"

    def losses(self, examples: Array, draw: Draw) -> Tensor:
        rows, candidates = self.rows[examples], self._candidates(examples)
        vectors = self.lesson.vectors(np.append(rows[:, 0], candidates))
        excluded = self._tensor(self.no_negatives(rows, candidates))
        anchors, others = vectors[: len(rows)], vectors[len(rows) :]
        return similarity.in_batch_losses(anchors, others, excluded, self.lesson.settings.scale)

    def trivial(self, examples: Array) -> Array:
        negatives = ~self.no_negatives(self.rows[examples], self._candidates(examples))
        return np.asarray(np.log1p(negatives.sum(1)))

    def _candidates(self, examples: Array) -> Array:
        candidates = self.rows[examples, 1:].T.ravel()
        return np.asarray(candidates[candidates != NO_TEXT])


class Triplet(Contrasting):
    """A pair with no unlike text of its own takes another pair's second text."""

    name, usual_margin, whole = "triplet", 1.0, False

    def losses(self, examples: Array, draw: Draw) -> Tensor:
        rows = self.rows[examples]
        drawn = [draw.random(int(each)).integers(len(self.rows)) for each in examples]
        rows[:, 2] = np.where(rows[:, 2] == NO_TEXT, self.rows[drawn, 1], rows[:, 2])
        anchors, near, far = self.lesson.vectors(rows.T)
        usable = self._tensor(~self.no_negatives(rows, rows[:, 2]).diagonal())
        return usable * similarity.triplet_losses(anchors, near, far, self.margin)

    def trivial(self, examples: Array) -> Array:
        return np.full(len(examples), self.margin)


class Paraphrase(Contrasting):
    """Each side is set against the text that is now nearest to it, in a pool of batches."""

    name, usual_margin = "paraphrase", 0.4

    def losses(self, examples: Array, draw: Draw) -> Tensor:
        sides = self.rows[examples, :2].T
        hardest, found = self.hardest(examples, draw)
        vectors = self.lesson.vectors(np.concatenate([sides, hardest]))
        anchors, near, far = (
            each.flatten(0, 1) for each in (vectors[:2], vectors[:2].flip(0), vectors[2:])
        )
        losses = similarity.margin_losses(anchors, near, far, self.margin)
        return losses.view(2, -1).sum(0) * self._tensor(found)

    @torch.no_grad()
    def hardest(self, examples: Array, draw: Draw) -> tuple[Array, Array]:
        """Each side's negative, of shape (2, pairs), and whether the pool had any for a pair."""
        more = (self.lesson.settings.pooled_batches - 1) * len(examples)
        drawn = draw.random(int(examples.min())).integers(len(self.rows), size=more)
        pool = np.setdiff1d(self.rows[np.append(examples, drawn)], [NO_TEXT])
        rows, vectors = self.rows[examples], self.lesson.vectors(pool)
        sides = vectors[self._tensor(np.searchsorted(pool, rows[:, :2].T.ravel()))]
        excluded = self.no_negatives(rows, pool)
        cosines = similarity.cosines(sides, vectors).view(2, len(rows), -1)
        nearest = cosines.masked_fill(self._tensor(excluded), -torch.inf).argmax(2)
        return pool[nearest.cpu().numpy()], np.asarray(~excluded.all(1))

    def trivial(self, examples: Array) -> Array:
        return np.full(len(examples), 2 * self.margin)
