"""GPT, CTRL, XLM's causal form, Transformer-XL, ELMo and context2vec."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import tiny_text
import torch
from tiny_text import NUMBERED, WINDOW, marks, new_model, numbered, one_pass, sample

from regraft.corpus.streams import Stream, Texts
from regraft.encoders.architectures import ARCHITECTURES
from regraft.objectives.base import Draw
from regraft.objectives.text.passes import TextPass

CAUSAL = [name for name, each in ARCHITECTURES.items() if "causal" in each.contexts]
SPLIT = [name for name, each in ARCHITECTURES.items() if "split" in each.contexts]


def logits_by_position(model, taken, batch, part=0):
    """For the first row."""
    objective = taken.parts[part]
    logits = objective.logits(model, batch, taken.parts[0].states(model, batch))
    places = batch.wanted(objective.name)[0].nonzero()[:, 0].tolist()
    return dict(zip(places, logits, strict=False))


@torch.no_grad()
def moved_by(place, model, taken, part=0):
    """The positions whose logits depend on the piece at `place`, and those that have any."""
    batch = sample(taken)
    ids = batch.ids.clone()
    ids[0, place] = model.lexicon.size - 1 - int(ids[0, place] == model.lexicon.size - 1)
    before, after = (
        logits_by_position(model, taken, each, part) for each in (batch, replace(batch, ids=ids))
    )
    return {at for at in before if not torch.equal(before[at], after[at])}, set(before)


def test_the_targets_of_the_docstrings():
    a, b, c = range(NUMBERED, NUMBERED + 3)
    texts = Texts(streams=[numbered([[3]])])
    model = new_model("lstm", window=8)
    parts = dict.fromkeys(one_pass(model, "next-word", window=3).parts, 1.0)
    assert marks(TextPass(parts, texts))[0][1]["next-word"].tolist() == [b, c, -1]
    model = new_model("split-lstm")
    start, end = model.lexicon.frame([])[0]
    parts = dict.fromkeys(one_pass(model, "both-ways", packing="sentences").parts, 1.0)
    ((_, targets),) = marks(TextPass(parts, texts))
    assert targets["next-word"].tolist() == [a, b, c, end, -1]
    assert targets["previous-word"].tolist() == [-1, start, a, b, c]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("architecture", CAUSAL)
def test_later_pieces_never_change_earlier_logits(architecture, training):
    model = new_model(architecture, "causal", dropout=0.0)
    taken = one_pass(model, "next-word")
    moved, _ = moved_by(9, model.train(training), taken)
    assert min(moved) == 9
    assert 10 in moved


def test_the_control_code_is_read_and_never_predicted():
    model = new_model("ctrl", codes=("news",))
    texts = Texts(streams=[tiny_text.stream(model, tiny_text.documents(), code="news")])
    taken, (code,) = (
        one_pass(model, "next-word", train=texts, codes=True),
        model.lexicon.code("news"),
    )
    found = marks(taken)
    assert {passage.ids[0] for passage, _ in found} == {code}
    answers = np.concatenate([targets["next-word"] for _, targets in found])
    assert (
        answers[model.lexicon.ordinary[answers] & (answers >= 0)].tolist()
        == texts.streams[0].ids.tolist()
    )
    assert code not in answers


def test_real_end_tokens_count_when_the_pad_token_is_the_end_token(monkeypatch):
    model = new_model("gpt2")
    end = model.lexicon.end
    texts = Texts(streams=[Stream.of([[[20, 21, 22]], [[23] * 31]])])
    taken = one_pass(model, "next-word", train=texts)
    usual = tiny_text.mean_losses(model, taken, taken.marked(np.arange(2), Draw(0, 0)))
    monkeypatch.setattr(model.lexicon, "pad", end)
    batch = taken.marked(np.arange(2), Draw(0, 0))
    assert (batch.ids == end).sum() == 2 + 28
    assert (batch.answers("next-word") == end).sum() == 2
    assert tiny_text.mean_losses(model, taken, batch) == pytest.approx(usual)


@torch.no_grad()
@pytest.mark.parametrize("architecture", ["transformer-xl", "lstm"])
def test_with_a_full_memory_a_run_of_segments_equals_one_pass(architecture):
    model = new_model(architecture, memory=3 * WINDOW)
    taken = one_pass(model, "next-word", segments=3)
    batch = sample(taken)
    assert batch.ids.shape[1] == 3 * WINDOW
    real, whole = batch.mask == 1, model.states(batch.ids, batch.mask, batch.segments)
    torch.testing.assert_close(taken.parts[0].states(model, batch)[real], whole[real])


def test_transformer_xl_reaches_a_segment_back_for_each_layer_and_sends_no_gradient_there():
    model = tiny.unsettled(new_model("transformer-xl", layers=1))
    taken = one_pass(model, "next-word", segments=3)
    moved, _ = moved_by(WINDOW - 1, model, taken)
    assert moved == set(range(WINDOW - 1, 2 * WINDOW))
    batch, table = sample(taken), model.encoder.piece_table.weight.requires_grad_()
    batch.ids[:, :WINDOW] = model.lexicon.mask
    states = taken.parts[0].states(model, batch)
    (gradient,) = torch.autograd.grad(states[:, WINDOW:, 0].sum(), table)
    assert gradient.any()
    assert not gradient[model.lexicon.mask].any()


def test_an_encoder_with_no_memory_reads_one_window_whatever_the_segments():
    assert one_pass(new_model("gpt2"), "next-word", segments=3).shapes[:, 1].max() == WINDOW


@pytest.mark.parametrize("kind", ["words", "spelled"])
@pytest.mark.parametrize("architecture", SPLIT)
def test_neither_direction_sees_its_target_and_both_share_one_softmax(architecture, kind):
    model = new_model(architecture, kind=kind)
    taken = one_pass(model, "both-ways", packing="sentences")
    forward, backward = (moved_by(4, model, taken, part)[0] for part in (0, 1))
    assert (min(forward), max(backward)) == (4, 4)
    assert {5, 3} <= forward | backward
    assert list(model.heads) == ["pieces"]
    assert taken.weights == {"next-word": 1, "previous-word": 1}


def test_a_rare_word_is_spelled_in_full_and_predicted_as_unknown():
    model = new_model("split-lstm", kind="spelled")
    texts = Texts(streams=[Stream.of([model.lexicon.encode(["the zebra", "the okapi"])])])
    taken = one_pass(model, "both-ways", train=texts, packing="sentences")
    batch = taken.marked(np.arange(2), Draw(0, 0))
    assert batch.targets["next-word"][:, 1].tolist() == [model.lexicon.unknown] * 2
    zebra, okapi = model.states(batch.ids, batch.mask, batch.segments)[:, 2]
    assert not torch.allclose(zebra, okapi)


@pytest.mark.parametrize("architecture", SPLIT)
def test_a_centre_word_s_vector_ignores_that_word_alone(architecture):
    model = new_model(architecture)
    moved, scored = moved_by(4, model, one_pass(model, "centre-word", packing="sentences"))
    assert scored - moved == {4}


def test_ten_negatives_are_drawn_by_count_to_the_power_of_three_quarters():
    model = new_model("split-lstm")
    texts = Texts(streams=[Stream.of([[[20] * 16 + [21]] * 200])])
    taken = one_pass(model, "centre-word", train=texts, packing="sentences")
    drawn = np.concatenate([passage.more["negatives"] for passage, _ in marks(taken)])
    assert drawn.shape[1] == 10
    assert (drawn == 20).sum() / (drawn == 21).sum() == pytest.approx(8, rel=0.06)


@pytest.mark.parametrize("earlier", [None, [21] * 9 + [20]])
def test_training_against_negatives_learns_the_true_shares(earlier):
    """Also for a head that first learned from other text, against other noise."""
    model = new_model("split-lstm", dropout=0.0)
    for words in filter(None, (earlier, [20] * 6 + [21] * 3 + [22])):
        texts = Texts(streams=[Stream.of([[[word] for word in words * 40]])])
        taken = one_pass(model, "centre-word", train=texts, packing="sentences")
        model.untrained.clear()
    batch, centre = taken.marked(np.arange(400), Draw(0, 0)), model.centre()
    states = taken.parts[0].states(model, batch)
    optimizer = torch.optim.LBFGS(
        [centre.embedding.weight], max_iter=40, line_search_fn="strong_wolfe"
    )

    def loss():
        optimizer.zero_grad()
        (mean := taken.parts[0].losses(model.train(), batch, states).mean()).backward()
        return mean

    optimizer.step(loss)
    shares = taken.parts[0].logits(model, batch, states)[0].softmax(0)[20:23]
    assert shares.tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
