"""XLNet's order and its two streams."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import tiny
import tiny_text
import torch
from tiny_text import marks, new_model, one_pass, sample

from regraft.objectives.text.passages import Passage


def test_a_sixth_of_the_pieces_are_targets_in_spans_and_the_input_is_left_alone():
    model = new_model("xlnet", window=256)
    taken = one_pass(model, "permutation", train=tiny_text.texts(model, 300), window=256)
    spans, pieces, rising = [], 0, []
    for passage, targets in marks(taken):
        wanted, order = targets["permutation"] >= 0, passage.more["order"]
        assert (passage.ids == passage.original).all()
        assert model.lexicon.ordinary[passage.ids[wanted]].all()
        assert sorted(order[wanted]) == list(range(1, wanted.sum() + 1))
        assert not order[~wanted].any()
        spans += [len(list(run)) for picked, run in groupby(wanted) if picked]
        pieces += passage.free.sum()
        rising += (np.diff(order[wanted]) > 0).tolist()
    assert sum(spans) / pieces == pytest.approx(1 / 6, abs=0.01)
    assert np.bincount(spans)[1:6] / len(spans) == pytest.approx([0.2] * 5, abs=0.05)
    assert np.mean(rising) == pytest.approx(0.5, abs=0.04)


@torch.no_grad()
def test_a_target_sees_the_context_and_earlier_targets_and_nothing_else():
    """As `York` sees `New`."""
    model = new_model("xlnet", layers=3)
    for weight in model.parameters():  # As it starts out, a far piece has next to no effect.
        weight.normal_(0, 0.3)
    taken = one_pass(tiny.unsettled(model), "permutation")
    (objective,), batch = taken.parts, sample(taken)
    order, wanted = batch.more["order"][0], batch.wanted("permutation")[0]
    assert wanted.sum() > 2

    def logits(ids):
        changed = replace(batch, ids=ids)
        return objective.logits(model, changed, objective.states(model, changed))[: wanted.sum()]

    before = logits(batch.ids)
    for place in range(batch.mask[0].sum()):
        ids = batch.ids.clone()
        ids[0, place] = model.lexicon.mask
        assert torch.equal((logits(ids) != before).any(1), order[wanted] > order[place])


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_target_always_has_something_to_attend_to(length):
    (objective,) = one_pass(new_model("xlnet"), "permutation").parts
    for seed in range(60):
        ids, everywhere = np.arange(20, 20 + length), np.ones(length, bool)
        passage = Passage(ids, ids.copy(), 0 * ids, everywhere, everywhere.copy())
        wanted = objective.mark(passage, np.random.default_rng(seed)) >= 0
        assert min(1, length - 1) <= wanted.sum() < length
