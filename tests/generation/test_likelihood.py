import copy
import shutil

import numpy as np
import pytest
import tiny_text
import torch
from torch.nn import functional

from regraft.encoders.sources import locate
from regraft.generation.blanks import fillings
from regraft.generation.likelihood import last_word, losses, pseudo_losses
from regraft.generation.voice import Voice
from regraft.objectives.text.passages import NO_TARGET

WINDOW = tiny_text.WINDOW
CAUSAL = ("gpt2", "next-word")
TEXTS = [np.random.default_rng(n).integers(20, 60, n).tolist() for n in (5, 75, WINDOW - 1, 1, 40)]
SENTENCE = tiny_text.documents()[0][0]


def test_one_window_gives_transformers_loss(voice, theirs):
    ours = voice(*CAUSAL)
    ids = torch.tensor([[ours.lexicon.end, *TEXTS[2]]])
    expected = theirs("CausalLM", *CAUSAL)(ids, labels=ids).loss
    assert losses(ours, TEXTS, 16)[2].mean() == pytest.approx(float(expected), abs=1e-4)


@pytest.mark.parametrize("stride", [1, 7, WINDOW])
@pytest.mark.parametrize("how", [{}, {"codes": ("news", "verse")}], ids=str)
def test_every_piece_is_scored_once_with_the_context_that_the_stride_leaves(
    voice, theirs, stride, how
):
    ours, model = voice(*CAUSAL, **how), theirs("CausalLM", *CAUSAL, **how)
    ours = ours.under("verse" if how else None)
    size = WINDOW - len(ours.code)
    found = losses(ours, TEXTS, stride)
    assert list(map(len, found)) == list(map(len, TEXTS))
    ids = [ours.lexicon.end, *TEXTS[1]]
    ends = [*range(size, len(ids), min(stride, size - 1)), len(ids)]
    for at in range(1, len(ids), 3):
        start = next(end for end in ends if end > at) - size
        logits = model(torch.tensor([[*ours.code, *ids[start:at]]])).logits[0, -1]
        assert found[1][at - 1] == pytest.approx(-float(logits.log_softmax(0)[ids[at]]), abs=1e-3)


@pytest.mark.parametrize(
    ("architecture", "how"), [("lstm", {}), ("transformer-xl", {"memory": 99})]
)
@torch.no_grad()
def test_a_full_memory_equals_one_pass(voice, architecture, how):
    ours = voice(architecture, "next-word", **how)
    for text, found in zip(TEXTS, losses(ours, TEXTS, None), strict=True):
        ids, mask = ours.padded([[ours.lexicon.end, *text[:-1]]])
        logits = ours.model.guess(ours.model.states(ids, mask, 0 * mask)[0])
        expected = functional.cross_entropy(logits, torch.tensor(text), reduction="none")
        np.testing.assert_allclose(found, expected, atol=1e-3)


@torch.no_grad()
def test_a_split_model_has_the_forward_loss_that_it_trains_on(voice):
    ours = voice("split-lstm", "both-ways", kind="spelled", packing="sentences")
    taken = tiny_text.one_pass(ours.model, "both-ways", packing="sentences")
    batch = taken.marked(np.array([0]), tiny_text.DRAW)
    (found,) = losses(ours, [batch.ids[0, 1:].tolist()], WINDOW)
    np.testing.assert_allclose(found, taken.losses(ours.model, batch)["next-word"], atol=1e-4)


def test_half_precision_survives_logits_far_from_zero(saved, theirs, tmp_path):
    model = copy.deepcopy(theirs("CausalLM", *CAUSAL))
    model.transformer.wte.weight.add_(1)  # The norms take it out of the input, but not the output.
    model.transformer.ln_f.bias.sub_(6)
    model.save_pretrained(shutil.copytree(saved(*CAUSAL), tmp_path / "far"))
    assert model(torch.tensor(TEXTS[:1])).logits.mean() < -64
    exact, half = (
        losses(Voice.load(locate(str(tmp_path / "far")), torch.device("cpu"), each), TEXTS, 16)[1]
        for each in (torch.float32, torch.bfloat16)
    )
    assert 0 < np.abs(exact - half).mean() < 0.05


def test_pseudo_losses_are_transformers_loss_with_one_mask_at_a_time(voice, theirs):
    ours, model = voice("bert", "masked"), theirs("MaskedLM", "bert", "masked")
    found = pseudo_losses(ours, TEXTS)
    assert list(map(len, found)) == list(map(len, TEXTS))
    assert all((each > 0).all() for each in found)
    # The long text's first and last pieces are in its first and last windows.
    cases = [(0, at, TEXTS[0], at) for at in range(5)]
    cases += [(1, 2, TEXTS[1][:30], 2), (1, 74, TEXTS[1][-30:], 29)]
    for number, at, pieces, place in cases:
        ids = torch.tensor([ours.lexicon.frame(pieces)[0]])
        hidden = torch.arange(ids.shape[1]) == place + 1
        labels = ids.masked_fill(~hidden, -100)
        loss = model(ids.masked_fill(hidden, ours.lexicon.mask), labels=labels).loss
        assert found[number][at] == pytest.approx(float(loss), abs=1e-3)


@torch.no_grad()
def test_context2vec_has_the_loss_that_it_is_judged_by_in_training(voice):
    ours = voice("split-lstm", "centre-word", packing="sentences")
    taken = tiny_text.one_pass(ours.model, "centre-word", packing="sentences")
    batch = taken.marked(np.array([0]), tiny_text.DRAW)
    assert (batch.targets["centre-word"][0, 1:-1] != NO_TARGET).all()
    (found,) = pseudo_losses(ours, [batch.ids[0, 1:-1].tolist()])
    np.testing.assert_allclose(found, taken.losses(ours.model, batch)["centre-word"], atol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "objective", "how"),
    [
        ("roberta", "masked", {"kind": "byte-bpe"}),
        ("albert", "masked", {"kind": "bpe"}),
        ("bert", "masked", {"kind": "characters", "window": 64}),
        ("xlnet", "permutation", {}),
        ("split-lstm", "centre-word", {}),
        ("split-transformer", "both-ways", {"kind": "spelled"}),
    ],
)
def test_a_blank_gets_the_probability_that_the_piece_has_in_its_place(
    voice, architecture, objective, how
):
    """The piece is there for the one and not for the other, so this shows that none leaks."""
    ours = voice(architecture, objective, **how)
    before, after = "the", ", the."
    words = sorted(" ".join(tiny_text.documents()[0]).split(), key=len)[::-1]
    word = (
        "a" if "window" in how else min(words, key=lambda w: len(ours.lexicon.encode([f" {w}"])[0]))
    )
    (pieces, shorter) = ours.lexicon.encode([f"{before} {word}{after}", f"{before} {word}"])
    loss = pseudo_losses(ours, [pieces, TEXTS[0]])[0][len(shorter) - 1]
    found = fillings(ours, [f"{before} ___{after}", "a <mask> b [MASK] c d e"], 1000)
    shares = {each.text: each.probability for each in found[0].blanks[0]}
    merged = how.get("kind") in ("byte-bpe", "bpe")  # With and without a space before it.
    rest = sum(
        np.exp(-pseudo_losses(ours, [[*shorter[:-1], piece, *pieces[len(shorter) :]]])[0])[
            len(shorter) - 1
        ]
        for piece in range(ours.lexicon.size * merged)
        if piece != shorter[-1] and ours.lexicon.decode([piece]).strip() == word
    )
    assert shares[word] == pytest.approx(np.exp(-loss) + rest, rel=1e-3)
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    assert not {"<mask>", "<unk>", "<extra_id_0>"} & shares.keys()
    first, second = (each[0].text for each in found[1].blanks)
    assert found[1].text == f"a {first} b {second} c d e"


def test_t5_fills_a_second_blank_after_the_first(voice, theirs):
    ours, model = voice("t5", "span-corruption"), theirs("Seq2SeqLM", "t5", "span-corruption")
    lexicon, (first, second) = ours.lexicon, ours.lexicon.sentinels[:2]
    (found,) = fillings(ours, ["the ___ the ___"], 2, length=1)
    (the,), *spans = lexicon.encode(["the", *(each[0].text for each in found.blanks)])
    assert list(map(len, spans)) == [1, 1]
    labels = torch.tensor([[first, *spans[0], second, *spans[1]]])
    logits = model(torch.tensor([[the, first, the, second, lexicon.end]]), labels=labels).logits
    expected = logits[0].softmax(1)[[1, 3], labels[0, [1, 3]]]
    assert [each[0].probability for each in found.blanks] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("space", [" ", " \n", "\n"])
def test_the_last_word_follows_any_white_space(voice, space):
    ours = voice(*CAUSAL, kind="byte-bpe")
    for text in (SENTENCE, SENTENCE * 20):
        ids, targets = last_word(ours, f"{text}{space}Zanzibar\n")
        assert ours.lexicon.decode(ids[-targets:]) == " " * (space == " ") + "Zanzibar"
        assert targets < len(ids) <= WINDOW
