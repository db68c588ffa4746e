"""Losses that draw the vectors of like texts together. Each gives one for each pair."""

import torch
from torch import Tensor
from torch.nn import functional

SCALE = 20.0


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """Of every row of one with every row of the other, in float32 whatever the precision."""
    with torch.autocast(first.device.type, enabled=False):
        return functional.normalize(first.float()) @ functional.normalize(second.float()).T


def cosine_errors(first: Tensor, second: Tensor, wanted: Tensor) -> Tensor:
    return (functional.cosine_similarity(first.float(), second.float()) - wanted) ** 2


def no_negatives(pairs: Tensor, candidates: Tensor) -> Tensor:
    """Which candidates are a pair's first text, or a partner that any of `pairs` gives it.

    Texts are numbered, with one number for all the copies of a text. `pairs` is (pairs, 2), and
    the result is (pairs, candidates).
    """
    links = torch.cat([pairs, pairs.flip(1)])
    linked = (pairs[:, :1] == links[:, 0]).float() @ (links[:, 1:] == candidates).float()
    return (linked > 0) | (pairs[:, :1] == candidates)


def in_batch_losses(
    anchors: Tensor, candidates: Tensor, excluded: Tensor, scale: float = SCALE
) -> Tensor:
    """Anchor i picks candidate i among those not `excluded`. Any further ones are negatives."""
    own = torch.eye(*excluded.shape, dtype=torch.bool, device=excluded.device)
    logits = (scale * cosines(anchors, candidates)).masked_fill(excluded & ~own, -torch.inf)
    return -logits.log_softmax(1).diagonal()


def triplet_losses(anchors: Tensor, near: Tensor, far: Tensor, margin: float) -> Tensor:
    """By Euclidean distance, as in SBERT."""
    anchors, near, far = (each.float() for each in (anchors, near, far))
    return functional.triplet_margin_loss(anchors, near, far, margin, reduction="none")


def margin_losses(anchors: Tensor, near: Tensor, far: Tensor, margin: float) -> Tensor:
    """By cosine, as in Wieting et al."""
    close, distant = (functional.cosine_similarity(anchors.float(), e.float()) for e in (near, far))
    return functional.relu(margin - close + distant)
