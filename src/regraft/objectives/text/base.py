"""What an objective on running text is made of."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor, nn

from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.encoders.base import Context
from regraft.models.language import LanguageModel
from regraft.models.language_heads import Classes
from regraft.objectives.softmax import cross_entropy
from regraft.objectives.text.passages import NO_TARGET, Passage, Passages, packed
from regraft.objectives.text.settings import Lesson

Need = Literal["streams", "mask", "sentinels", "end", "parallel", "documents", "pairs"]
_ENCODER_INPUTS = ("languages", "positions")


@dataclass
class MarkedBatch:
    """Passages with their targets, padded on the right."""

    ids: Tensor
    original: Tensor
    mask: Tensor
    segments: Tensor
    targets: dict[str, Tensor]
    """By objective, with `NO_TARGET` where there is none."""
    more: dict[str, Tensor]

    @property
    def for_encoder(self) -> dict[str, Tensor]:
        return {name: self.more[name] for name in _ENCODER_INPUTS if name in self.more}

    def wanted(self, name: str) -> Tensor:
        return self.targets[name] != NO_TARGET

    def answers(self, name: str) -> Tensor:
        return self.targets[name][self.wanted(name)]


class TextObjective(ABC):
    """One term of a loss. A subclass has a `name` and a `mark`, and the rest is optional."""

    name: ClassVar[str]
    classes: ClassVar[int | None] = None
    """How many answers there are. With None, they are pieces."""
    contexts: ClassVar[tuple[Context, ...]] = ("causal", "split", "full")
    """Those of the encoders that it suits."""
    why: ClassVar[str] = "states other `contexts`"
    """Completes "NAME ...", in the message that refuses another encoder."""
    needs: ClassVar[tuple[Need, ...]] = ()
    shares: ClassVar[bool] = False
    """Whether it marks the same passages as the others that share, for one forward pass."""
    weight: ClassVar[float] = 1.0
    steady: ClassVar[bool] = True
    """Whether a lower loss means a better model, which is not so if the task keeps changing."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.settings = lesson, lesson.settings
        self.lexicon = lesson.model.lexicon

    @abstractmethod
    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        """Change `passage.ids` as need be, and give each position's answer, or -1 for none."""

    def passages(self, texts: Texts) -> Passages | None:
        """None leaves the layout to the others in its pass, or else to the `packing` setting."""
        return None

    def head(self, model: LanguageModel) -> nn.Module:
        if (classes := self.classes) is None:
            return model.pieces()
        return model.head(
            self.name, lambda: Classes(model.encoder.traits.width, classes, nn.Tanh())
        )

    def expect(self, model: LanguageModel, frequencies: Tensor) -> None:
        """Start a new head off at the frequencies of its pieces, which saves many steps."""
        if (bias := getattr(self.head(model), "bias", None)) is not None:
            bias.data[: len(frequencies)] = frequencies.log() - frequencies.log().mean()

    def states(self, model: LanguageModel, batch: MarkedBatch) -> Tensor:
        """The forward pass, which the first objective of a pass runs for all."""
        return model.states(batch.ids, batch.mask, batch.segments, **batch.for_encoder)

    def logits(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        """Of shape (targets, answers)."""
        head = model.guess if self.classes is None else self.head(model)
        return head(states[batch.wanted(self.name)])

    def losses(self, model: LanguageModel, batch: MarkedBatch, states: Tensor) -> Tensor:
        """One for each target."""
        smoothing = self.settings.smoothing if model.training and self.classes is None else 0.0
        return cross_entropy(self.logits(model, batch, states), batch.answers(self.name), smoothing)


def layout_for(objectives: list[TextObjective], texts: Texts) -> Passages:
    own = (each.passages(texts) for each in objectives)
    return next(filter(None, own), None) or packed(objectives[0].lesson, texts)
