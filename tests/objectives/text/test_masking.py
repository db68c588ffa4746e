"""BERT, RoBERTa, StructBERT and ELECTRA."""

from collections import Counter

import numpy as np
import pytest
import tiny_text
import torch
from tiny_text import marks, new_model, one_pass, sample

from regraft.corpus.streams import Stream, Texts
from regraft.objectives.base import Draw


def much_text(model, count=250):
    return tiny_text.texts(model, count)


def fates(model, taken, name):
    counts = Counter()
    for epoch in range(4):
        for passage, targets in marks(taken, Draw(0, epoch)):
            wanted = targets[name] >= 0
            ordinary = model.lexicon.ordinary[passage.original]
            assert wanted.sum() == max(1, round(0.15 * ordinary.sum())) or not ordinary.any()
            assert ordinary[wanted].all()
            assert (targets[name][wanted] == passage.original[wanted]).all()
            assert (passage.ids[~wanted] == passage.original[~wanted]).all()
            masked, kept = passage.ids == model.lexicon.mask, passage.ids == passage.original
            assert model.lexicon.ordinary[passage.ids[wanted & ~masked]].all()
            counts.update(np.select([masked, kept], ["masked", "kept"], "random")[wanted].tolist())
    return {fate: count / counts.total() for fate, count in counts.items()}


def test_the_picked_pieces_are_ordinary_and_their_three_shares_are_bert_s():
    model = new_model("bilstm")
    found = fates(model, one_pass(model, "masked", train=much_text(model)), "masked")
    assert found == pytest.approx({"masked": 0.8, "random": 0.1, "kept": 0.1}, abs=0.015)


def test_electra_masks_85_percent_and_keeps_the_rest():
    model = new_model("bilstm")
    found = fates(model, one_pass(model, "replaced-token", train=much_text(model)), "generator")
    assert found == pytest.approx({"masked": 0.85, "kept": 0.15}, abs=0.015)


def test_the_masked_example_of_the_docstring():
    model = new_model("bilstm")
    the, card, was, late = model.lexicon.encode(["the card was late"])[0]
    taken = one_pass(model, "masked", train=Texts(streams=[Stream.of([[[the, card, was, late]]])]))
    found = (taken.mark(0, Draw(0, epoch)) for epoch in range(30))
    seen = [(each.ids[1:5].tolist(), targets["masked"][1:5].tolist()) for each, targets in found]
    assert ([the, model.lexicon.mask, was, late], [-1, card, -1, -1]) in seen


def test_padding_is_never_a_target_and_the_loss_is_on_the_picked_alone():
    model = new_model("bert")
    taken = one_pass(model, "masked", "next-sentence")
    batch = sample(taken)
    assert (batch.mask == 0).any()
    assert not batch.wanted("masked")[batch.mask == 0].any()
    assert len(taken.losses(model, batch)["masked"]) == batch.wanted("masked").sum()
    assert batch.wanted("next-sentence").nonzero()[:, 1].tolist() == [0] * 4


def masks(taken, *draw):
    return [passage.ids.tolist() for passage, _ in marks(taken, Draw(*draw))]


def test_two_passes_mask_differently_and_a_rerun_repeats_both():
    run, rerun = (one_pass(new_model("bilstm"), "masked") for _ in range(2))
    assert masks(run, 0, 0) == masks(rerun, 0, 0) != masks(run, 0, 1) == masks(rerun, 0, 1)
    assert masks(run, 0, 0) != masks(run, 1, 0)


def test_bert_s_ten_maskings_come_round_again():
    taken = one_pass(new_model("bilstm"), "masked", "next-sentence", maskings=10)
    assert masks(taken, 0, 3) == masks(taken, 0, 13) != masks(taken, 0, 4)


def test_writing_the_trigrams_back_restores_the_order_and_none_overlaps_a_mask():
    model = new_model("bilstm", window=256)
    names = ("shuffled-trigrams", "sentence-neighbour", "masked")
    taken = one_pass(model, *names, train=much_text(model), window=256)
    shuffled = moved = 0
    for passage, targets in marks(taken):
        trigrams, masked = targets["shuffled-trigrams"], targets["masked"]
        places = np.flatnonzero(trigrams >= 0).reshape(-1, 3)
        assert (np.diff(places) == 1).all()
        assert (masked[places] < 0).all()
        assert (np.sort(passage.ids[places]) == np.sort(trigrams[places])).all()
        restored = np.where(trigrams >= 0, trigrams, np.where(masked >= 0, masked, passage.ids))
        assert (restored == passage.original).all()
        clear = model.lexicon.ordinary[passage.original] & (masked < 0)
        count = (clear[:-2] & clear[1:-1] & clear[2:]).sum()
        assert len(places) == min(count, max(1, round(0.05 * count)))
        shuffled += len(places)
        moved += (passage.ids[places] != trigrams[places]).any(1).sum()
    assert moved / shuffled == pytest.approx(5 / 6, abs=0.1)


@pytest.mark.parametrize("architecture", ["electra", "bilstm"])
def test_the_binary_loss_sends_no_gradient_to_the_generator_s_own_layers(architecture):
    model = new_model(architecture)
    taken = one_pass(model, "replaced-token")
    assert taken.weights == {"generator": 1, "replaced-token": 50}
    losses = taken.losses(model.requires_grad_(), sample(taken))
    table = model.encoder.piece_table.weight
    generator = [each for each in model.heads["generator"].parameters() if each is not table]
    encoder = [each for each in model.encoder.parameters() if each is not table]

    def reaches(name, weights):
        found = torch.autograd.grad(losses[name].sum(), [table, *weights], allow_unused=True)
        return [each is not None for each in found]

    assert reaches("replaced-token", generator) == [True] + [False] * len(generator)
    assert reaches("generator", encoder) == [True] + [False] * len(encoder)


@torch.no_grad()
def test_replacements_are_sampled_and_one_that_equals_the_original_is_original(monkeypatch):
    model = new_model("bilstm")
    taken = one_pass(model, "replaced-token", train=much_text(model))
    the, card = model.lexicon.encode(["the card"])[0]
    generator = model.heads["generator"]
    generator.pieces.norm.weight.zero_()
    generator.bias.fill_(-50)[[the, card]] = torch.tensor([0.7, 0.3]).log()
    read, states = [], model.states
    monkeypatch.setattr(model, "states", lambda ids, *more: read.append(ids) or states(ids, *more))
    batch = taken.marked(np.arange(len(taken.shapes)), Draw(0, 0))
    taken.losses(model, batch)
    (ids,), picked, labels = read, batch.wanted("generator"), batch.targets["replaced-token"]
    assert (ids[picked] == the).float().mean() == pytest.approx(0.7, abs=0.04)
    assert set(ids[picked].tolist()) == {the, card}
    assert torch.equal(ids[~picked], batch.original[~picked])
    assert torch.equal(labels >= 0, batch.mask == 1)
    assert torch.equal(labels == 1, ids != batch.original)
    assert (labels[picked] == 0).any()


def test_electra_gives_the_same_losses_on_a_batch_that_it_has_seen():
    model = new_model("electra")
    taken = one_pass(model, "replaced-token")
    batch = sample(taken)
    assert tiny_text.mean_losses(model, taken, batch) == tiny_text.mean_losses(model, taken, batch)
