"""XLNet's objective: some pieces are predicted last, in a random order, from all before them."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from regraft.core.types import Array
from regraft.models.language import LanguageModel
from regraft.objectives.text.base import MarkedBatch, TextObjective
from regraft.objectives.text.passages import NO_TARGET, Passage

ONE_IN = 6
LONGEST_SPAN = 5


class Permutation(TextObjective):
    """With the targets `New` then `York`, `York` sees `New`, and no other piece sees either."""

    name = "permutation"
    contexts = ("full",)
    why = "needs XLNet's two streams"
    needs = ("streams",)

    def mark(self, passage: Passage, random: np.random.Generator) -> Array:
        """Each span of n targets lies somewhere in a stretch of 6n pieces."""
        picked, start = np.zeros(len(passage.ids), bool), 0
        while start < len(picked):
            length = int(random.integers(1, LONGEST_SPAN + 1))
            first = start + int(random.integers((ONE_IN - 1) * length + 1))
            picked[first : first + length] = True
            start += ONE_IN * length
        picked &= passage.free
        if not picked.any() and passage.free.any():
            picked[random.choice(np.flatnonzero(passage.free))] = True
        # With nothing to attend to, a query would spread its attention over its own piece too.
        picked[0] &= not picked.all()
        passage.more["order"] = np.zeros_like(passage.ids)
        passage.more["order"][picked] = 1 + random.permutation(picked.sum())
        return np.where(picked, passage.ids, NO_TARGET)

    def states(self, model: LanguageModel, batch: MarkedBatch) -> Tensor:
        order, wanted = batch.more["order"], batch.wanted(self.name)
        unseen = wanted[:, None] & (order[:, None] >= order[:, :, None])
        most = max(1, int(order.max()))
        queries = functional.one_hot(order, most + 1)[..., 1:].float()
        answers = model.states(
            batch.ids, batch.mask, batch.segments, unseen=unseen.float(), queries=queries.mT
        )
        return queries @ answers
