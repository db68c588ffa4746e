"""The objectives of sentence encoders, against sentence-transformers' losses and brute force."""

import numpy as np
import pytest
import tiny_text
import torch
from sentence_transformers.sentence_transformer import losses as theirs
from tiny_text import DRAW, WINDOW, new_model
from torch.testing import assert_close

from regraft import InputError
from regraft.corpus.streams import Texts
from regraft.objectives import sentence_pairs
from regraft.objectives.sentence_vectors import SentenceVectors
from regraft.objectives.text.settings import Settings

EXAMPLES = np.arange(8)


def made(objective, data=None, architecture="bilstm", **settings):
    model, pairs = new_model(architecture), tiny_text.pairs(data, dev=data)
    vectors = SentenceVectors(model, model.sentence(settings.get("pooling")), pairs.texts, WINDOW)
    lesson = sentence_pairs.PairLesson(model, pairs, vectors, Settings(**settings))
    return objective(lesson, "train")


def columns(taken):
    return list(taken.lesson.vectors(taken.rows[EXAMPLES].T))


@pytest.mark.parametrize("pooling", ["mean", "max", "first", "last"])
@pytest.mark.parametrize("architecture", ["bert", "gpt2", "lstm", "bilstm", "average"])
def test_padding_and_batch_mates_do_not_change_a_vector(architecture, pooling):
    vectors = made(sentence_pairs.InBatch, None, architecture, pooling=pooling).lesson.vectors
    numbers = np.array([9, 3, 3, 0, 17, 5])
    assert len(set(vectors.lengths[numbers])) > 1
    alone = torch.cat([vectors(each[None]) for each in numbers])
    assert_close(vectors(numbers), alone, atol=1e-5, rtol=0)


def test_the_losses_are_sentence_transformers():
    taken = made(sentence_pairs.InBatch)
    loss = theirs.MultipleNegativesRankingLoss(None)
    expected = loss.compute_loss_from_embeddings(columns(taken), None)
    assert_close(taken.losses(EXAMPLES, DRAW).mean(), expected)

    taken = made(sentence_pairs.Triplet)
    loss = theirs.TripletLoss(None, triplet_margin=1)
    expected = loss.compute_loss_from_embeddings(columns(taken), None)
    assert_close(taken.losses(EXAMPLES, DRAW).mean(), expected)

    rows = [row | {"label": n % 21 / 4} for n, row in enumerate(tiny_text.labelled_pairs())]
    taken, wanted = made(sentence_pairs.Cosine, rows), torch.arange(8) / 20
    expected = theirs.CosineSimilarityLoss(None).compute_loss_from_embeddings(
        columns(taken), wanted
    )
    assert_close(taken.losses(EXAMPLES, DRAW).mean(), expected)


def test_a_repeated_sentence_is_no_negative():
    rows = [("My card was lost", "my parcel is late"), ("my  card was LOST", "the app crashes")] * 4
    for objective in (sentence_pairs.InBatch, sentence_pairs.Paraphrase, sentence_pairs.Triplet):
        assert not made(objective, rows).losses(EXAMPLES, DRAW).any()


def test_the_margin_is_over_the_nearest_other_text_of_the_batch():
    rows = [(row["premise"], row["hypothesis"]) for row in tiny_text.labelled_pairs()[::2]]
    taken = made(sentence_pairs.Paraphrase, rows, "average")
    vectors = taken.lesson.vectors(taken.rows[EXAMPLES, :2])

    def side(pair, own):
        cosines = torch.cosine_similarity(vectors[pair, own], vectors, -1)
        others = torch.cat([cosines[:pair], cosines[pair + 1 :]])
        return (0.4 - cosines[pair, 1 - own] + others.max()).clamp(min=0)

    expected = torch.stack([side(pair, 0) + side(pair, 1) for pair in EXAMPLES])
    assert_close(taken.losses(EXAMPLES, DRAW), expected)
    pooled = made(sentence_pairs.Paraphrase, rows, "average", pooled_batches=5)
    harder = pooled.losses(EXAMPLES, DRAW) - expected
    assert harder.min() > -1e-6
    assert harder.max() > 0.01


def test_no_triple_of_sentences_crosses_a_document():
    model = new_model("lstm")
    sentences = [[[20, 21], [22], [23, 24]], [[25]], [[26], [27]]]
    text = Texts(streams=[tiny_text.Stream.of(sentences)])
    taken, end = tiny_text.one_pass(model, "skip-thought", train=text), model.lexicon.end
    found = [
        (passage.ids.tolist(), *(each.tolist() for each in targets.values()))
        for passage, targets in tiny_text.marks(taken)
    ]
    assert found == [
        ([20, 21], [-1], [22, end]),
        ([22], [20, 21, end], [23, 24, end]),
        ([23, 24], [22, end], [-1]),
        ([26], [-1], [27, end]),
        ([27], [26, end], [-1]),
    ]
    assert model.heads["sentence-before"] is not model.heads["sentence-after"]
    with pytest.raises(InputError, match="no document has two sentences"):
        tiny_text.one_pass(model, "skip-thought", train=Texts(streams=[tiny_text.numbered([[3]])]))


def test_an_autoencoder_s_decoder_sees_one_vector():
    model = new_model("lstm")
    taken = tiny_text.one_pass(model, "autoencoder", pooling="last")
    batch = tiny_text.sample(taken)
    states = model.states(batch.ids, batch.mask, batch.segments)
    last = states[torch.arange(4), batch.mask.sum(1) - 1]
    assert_close(taken.parts[0].states(model, batch), last[:, None])
    for passage, targets in tiny_text.marks(taken):
        assert targets["autoencoder"].tolist() == [*passage.ids, model.lexicon.end]
