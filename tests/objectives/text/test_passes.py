"""Every objective as the training loop takes it."""

from collections import Counter

import numpy as np
import pytest
import tiny_text
import torch
import toys
from tiny_text import DRAW, LANGUAGES, lesson, marks, new_model, numbered, one_pass, passes

from regraft import InputError
from regraft.corpus.streams import Stream, Texts
from regraft.objectives.text.base import TextObjective
from regraft.objectives.text.catalogue import OBJECTIVES, usual_objective
from regraft.objectives.text.frequencies import answer_frequencies, equip
from regraft.objectives.text.passes import TextPass
from regraft.training.stages import Step

LEARNERS = {
    "autoencoder": "lstm",
    "skip-thought": "bert",
    "next-word": "gpt2",
    "both-ways": "split-lstm",
    "centre-word": "split-transformer",
    "masked": "roberta",
    "shuffled-trigrams": "bilstm",
    "replaced-token": "electra",
    "permutation": "xlnet",
    "next-sentence": "bert",
    "sentence-order": "albert",
    "sentence-neighbour": "lstm",
    "span-corruption": "t5",
    "translation": "transformer",
    "masked-translation": "xlm",
}

ON_TEXT = [name for name, each in OBJECTIVES.items() if each.parts]


def learner(objective):
    return new_model(LEARNERS[objective], languages=LANGUAGES, dropout=0.0)


def step(model, taken, examples, positions=None):
    """The loss and the gradients, at a rate of zero."""
    stepper = toys.stepper(model, positions)
    stepper.begin(toys.stage(model, [taken], 1, clip=np.inf))
    loss = stepper.take(Step(taken, np.array(examples)), DRAW, 0.0).loss
    weights = model.named_parameters()
    return loss, {name: each.grad.clone() for name, each in weights if each.grad is not None}


@pytest.mark.parametrize("objective", ON_TEXT)
def test_one_batch_and_one_example_at_a_time_give_the_same_loss_and_gradients(objective):
    model = learner(objective)
    taken = one_pass(model, objective, packing="sentences")
    assert len(set(taken.shapes[:6, 1])) > 1
    whole, accumulated = (step(model, taken, range(6), positions) for positions in (None, 1))
    assert whole[0] == pytest.approx(accumulated[0], rel=1e-5)
    torch.testing.assert_close(whole[1], accumulated[1], atol=1e-4, rtol=1e-3)
    assert any(name.startswith("encoder.") and each.any() for name, each in whole[1].items())


@pytest.mark.parametrize("objective", ON_TEXT)
def test_the_count_that_comes_first_is_that_of_the_losses(objective):
    model = learner(objective)
    taken = one_pass(model, objective)
    terms = taken.batch(np.arange(3), DRAW).terms
    losses = taken.losses(model, taken.marked(np.arange(3), DRAW))
    assert {name: (term.targets,) for name, term in terms.items()} == {
        name: each.shape for name, each in losses.items()
    }


def one_word_lines(model):
    words = np.random.default_rng(0).integers(20, 60, 200)
    words[::7] = model.lexicon.unknown
    return Texts(streams=[Stream.of([[[word]] for word in words])])


@torch.no_grad()
def test_masked_words_on_200_one_word_lines_at_batch_1():
    model = new_model("bert", layers=1)
    taken = one_pass(model, "masked", train=one_word_lines(model), packing="sentences")
    batches = [taken.batch(np.array([line]), DRAW) for line in range(200)]
    assert [each.terms["masked"].targets for each in batches] == [min(1, n % 7) for n in range(200)]
    assert all(total.isfinite() for each in batches for total in each.sums(model.train()).values())


@pytest.mark.parametrize(
    "objective",
    [
        name
        for name, each in OBJECTIVES.items()
        if each.parts and "parallel" not in each.needs
        if not any("sentence" in part.name for part in each.parts)
    ],
)
def test_a_line_of_one_word_known_or_not_has_a_finite_loss(objective):
    model = learner(objective)
    taken = one_pass(model, objective, train=one_word_lines(model), packing="sentences")
    assert all(np.isfinite(step(model, taken, lines)[0]) for lines in ([0], [1], [0, 1]))


def two_languages(power):
    texts = Texts(
        streams=[
            numbered([[30] * 400], first=10_000, language="en"),
            numbered([[30] * 15], first=30_000, language="sw"),
            numbered([[30] * 10], first=40_000, language="sw"),
        ]
    )
    taught = lesson(new_model("bilstm"), texts, packing="sentences", language_power=power)
    return {OBJECTIVES["masked"].parts[0](taught): 1.0}, texts


@pytest.mark.parametrize(("power", "passages"), [(1, 25), (0.5, 100), (0, 400)])
def test_languages_are_drawn_by_their_share_to_a_power(power, passages):
    found = [each for each, _ in marks(TextPass(*two_languages(power)))]
    seen = Counter(each.original[1] for each in found)
    assert len(seen) == 425
    assert {count for piece, count in seen.items() if piece < 30_000} == {1}
    assert {count for piece, count in seen.items() if piece >= 30_000} == {passages // 25}
    assert len({tuple(each.ids) for each in found}) > 0.99 * len(found)


def test_held_out_text_is_scored_once_whatever_its_languages():
    parts, texts = two_languages(0.5)
    assert len(TextPass(parts, Texts(streams=texts.streams)).shapes) == 425


def test_a_number_past_the_last_is_the_same_text_with_other_masks():
    taken = one_pass(new_model("bilstm"), "masked")
    (first, _), (again, _) = (taken.mark(each, DRAW) for each in (2, 2 + len(taken.shapes)))
    assert first.original.tolist() == again.original.tolist()
    assert first.ids.tolist() != again.ids.tolist()


def test_objectives_share_a_pass_where_they_can_and_masks_come_first():
    names = ("next-sentence", "shuffled-trigrams", "translation", "sentence-order", "masked")
    model = new_model("bilstm")
    made = passes(model, *names, train=tiny_text.parallel_texts(model))
    assert [list(each.weights) for each in made] == [
        ["masked", "next-sentence", "shuffled-trigrams"],
        ["translation"],
        ["sentence-order"],
    ]


@pytest.mark.parametrize("architecture", ["lstm", "split-lstm"])
def test_an_encoder_that_reads_one_way_relates_sentences_at_their_end(architecture):
    batch = tiny_text.sample(one_pass(new_model(architecture), "sentence-order"))
    assert (
        batch.wanted("sentence-order").nonzero()[:, 1].tolist() == (batch.mask.sum(1) - 1).tolist()
    )


@pytest.mark.parametrize(
    ("architecture", "objective", "why"),
    [
        ("bert", "next-word", "sees the word that is to be predicted"),
        ("split-lstm", "next-word", "both-ways"),
        ("bilstm", "both-ways", "separate forward and backward"),
        ("bilstm", "centre-word", "separate forward and backward"),
        ("gpt2", "masked", "reads only one"),
        ("lstm", "replaced-token", "reads only one"),
        ("bert", "permutation", "two streams"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused_with_the_reason(architecture, objective, why):
    with pytest.raises(InputError, match=why):
        OBJECTIVES[objective].check(new_model(architecture))


@pytest.mark.parametrize(
    "objective", ["next-word", "both-ways", "masked", "permutation", "span-corruption"]
)
def test_the_usual_objective(objective):
    assert usual_objective(learner(objective)) == objective


@pytest.mark.parametrize(
    ("classes", "mark", "message"),
    [
        (None, lambda ids: ids / 2, "a whole number a position"),
        (None, lambda ids: ids[1:], "a whole number a position"),
        (None, lambda ids: ids + 5000, "98 pieces, and marked a 50"),
        (None, lambda ids: ids.size.size, r"test_passes.py, line \d+: .* mine failed: Attr"),
        (2, lambda ids: 0 * ids + 2, "2 classes, and marked a 2"),
    ],
)
def test_a_user_s_objective_that_marks_nonsense_is_told_so(classes, mark, message):
    fields = {"name": "mine", "classes": classes, "mark": lambda _, passage, __: mark(passage.ids)}
    taught = lesson(new_model("bilstm"))
    with pytest.raises(InputError, match=message.replace("98", str(taught.model.lexicon.size))):
        equip(
            taught.model,
            taken := TextPass({type("Mine", (TextObjective,), fields)(taught): 1}, taught.train),
        )
        taken.batch(np.arange(1), DRAW)


def test_the_trivial_predictor_has_the_answers_own_frequencies():
    model = new_model("t5")
    taken = one_pass(model, "span-corruption", train=tiny_text.texts(model, 200))
    (shares,) = answer_frequencies(taken).values()
    answers = np.concatenate([targets["span-corruption"] for _, targets in marks(taken)])
    assert shares.sum() == pytest.approx(1)
    assert shares.min() > 0
    assert shares == pytest.approx(
        np.bincount(answers, minlength=len(shares)) / len(answers), abs=0.01
    )


@pytest.mark.parametrize("objective", ["masked", "permutation", "both-ways", "translation"])
def test_a_new_head_starts_at_those_frequencies_and_a_trained_one_is_left_alone(objective):
    model = learner(objective)
    taken = one_pass(model, objective)
    bias = taken.parts[-1].head(model).bias
    expected = answer_frequencies(taken)[taken.parts[-1].name]
    assert bias.detach().flatten().softmax(0).numpy() == pytest.approx(expected, rel=1e-4)
    model.untrained.clear()
    bias.data.zero_()
    equip(model, taken)
    assert not bias.any()
