"""How often each piece is an objective's answer: the trivial predictor, and a head's first bias."""

import numpy as np
import torch

from regraft.core.types import Array
from regraft.models.language import LanguageModel
from regraft.objectives.base import Draw
from regraft.objectives.text.passes import TextPass

SAMPLED_POSITIONS = 400_000
_PULLS = 10.0 ** np.arange(2, 9)


def answer_frequencies(taken: TextPass) -> dict[str, Array]:
    """Counted on a sample of the training passages, for each part whose answers are pieces."""
    parts = [part for part in taken.parts if part.classes is None]
    if not parts:
        return {}
    corpus = parts[0].lesson.counts + 0.5
    counts = {part.name: np.zeros(len(corpus)) for part in parts}
    stride = 1 + int(taken.shapes[:, 1].sum(dtype=np.int64)) // SAMPLED_POSITIONS
    for example in range(0, len(taken.shapes), stride):
        _, targets = taken.mark(example, Draw(0, 0))
        for name, found in counts.items():
            np.add.at(found, targets[name][targets[name] >= 0], 1)
    return {name: _smoothed(found, corpus / corpus.sum()) for name, found in counts.items()}


def _smoothed(counts: Array, corpus: Array) -> Array:
    """Pulled towards the whole corpus's shares, as far as best predicts each answer left out."""
    seen, total = counts > 0, counts.sum()

    def left_out(pull: float) -> float:
        shares = (counts[seen] - 1 + pull * corpus[seen]) / (total - 1 + pull)
        return float(counts[seen] @ np.log(shares))

    pull = max(_PULLS, key=left_out)
    return np.asarray((counts + pull * corpus) / (total + pull))


def equip(model: LanguageModel, taken: TextPass) -> dict[str, Array]:
    """Give the model the heads of a pass. Returns `answer_frequencies`."""
    frequencies = answer_frequencies(taken)
    for part in taken.parts:
        head = part.head(model)
        is_new = any(model.heads[name] is head for name in model.untrained)
        if is_new and part.name in frequencies:
            part.expect(model, torch.from_numpy(frequencies[part.name]))
    return frequencies
