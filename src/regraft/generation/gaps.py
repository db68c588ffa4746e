"""Predicting pieces from both of their sides, in each way that a model can."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from regraft.generation.voice import Voice
from regraft.models.language_heads import Centre
from regraft.text.feeds import by_length


class Gapped(NamedTuple):
    pieces: list[int]
    """No more than the voice's `capacity`."""
    gaps: Sequence[int]
    """The places to predict, rising. All are hidden at once, unless `one_pass` holds."""


def one_pass(voice: Voice) -> bool:
    """Whether a piece is predicted without being hidden, so that all can be at once."""
    return voice.skills.fills in ("centre-word", "both-ways")


@torch.no_grad()
def gap_logits(voice: Voice, texts: Sequence[Gapped]) -> Iterator[tuple[int, Tensor]]:
    """Each text's number, and the logits at its gaps, in no set order."""
    shapes = np.array([(1, len(text.pieces) + 2) for text in texts]).reshape(-1, 2)
    for group in by_length(shapes, voice.batch_positions):
        own = [texts[at] for at in group]
        ids, mask = voice.padded([voice.lexicon.frame([*voice.code, *t.pieces])[0] for t in own])
        wanted = torch.zeros_like(ids, dtype=torch.bool)
        for row, text in zip(wanted, own, strict=True):
            row[[len(voice.kept) + gap for gap in text.gaps]] = True
        logits = _logits(voice, ids, mask, wanted).split([len(text.gaps) for text in own])
        yield from zip(group.tolist(), logits, strict=True)


def _logits(voice: Voice, ids: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
    model, way = voice.model, voice.skills.fills
    if way == "masked":
        assert voice.lexicon.mask is not None
        return model.guess(voice.states(ids.masked_fill(wanted, voice.lexicon.mask), mask)[wanted])
    if way == "permutation":
        unseen = wanted[:, None].expand(-1, ids.shape[1], -1).float()
        queries = functional.one_hot(wanted.cumsum(1) * wanted)[..., 1:].float()
        states = voice.states(ids, mask, unseen=unseen, queries=queries.mT)
        return model.guess((queries @ states)[wanted])
    around = Centre.around(voice.states(ids, mask), mask)[wanted]
    if way == "centre-word":
        logits: Tensor = model.centre()(around)
        return logits
    # The sum of logits is the product of the two directions' probabilities.
    return torch.add(*map(model.pieces(), around.chunk(2, -1)))
