"""Whole runs of the recipes for sentence encoders."""

import numpy as np
import pytest
import tiny_sentences
import tiny_text
import torch
from numpy.testing import assert_allclose
from tiny_sentences import TEXTS

import regraft
from regraft import InputError
from regraft.objectives.sentence_vectors import SentenceVectors

pytestmark = pytest.mark.slow

MINUTE = {"layers": 1, "width": 16, "window": 32, "vocabulary": 300, "batch_size": 16}
NLI = tiny_text.labelled_pairs(600)
LIKE = [(row["premise"], row["hypothesis"]) for row in NLI[::2]]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("recipe", "more"),
    [
        ("paraphrase", {"objective": "contrastive"}),
        ("infersent", {}),
        ("sbert", {"objective": ["triplet", "masked:0.1"]}),
        ("sbert", {"objective": "cosine", "architecture": "split-lstm", "tokenizer": "spelled"}),
    ],
)
def test_it_learns_and_embed_gives_the_vectors_that_were_trained(recipe, more):
    run = regraft.pretrain(recipe, data=NLI, steps=120, rate=0.01, quiet=True, **MINUTE, **more)
    *_, trivial, trained = run.results.rows
    assert trained.dev < 0.9 * trivial.dev
    model = tiny_text.load_model(run.model)
    with torch.no_grad():
        trained = SentenceVectors(model, model.sentence(), TEXTS[:2], 32)(np.arange(2))
    assert model.sentence().design.poolings == ("max" if recipe == "infersent" else "mean",)
    assert_allclose(regraft.embed(run.folder, TEXTS[:2], quiet=True).vectors, trained, atol=1e-5)


@pytest.mark.parametrize("dense", [False, True])
def test_a_trained_sbert_loads_in_sentence_transformers(encoder_folder, tmp_path, dense):
    start = encoder_folder("bert")
    if dense:
        tiny_sentences.save_dense(start, start := tmp_path / "dense")
    run = regraft.pretrain("sbert", from_=start, data=LIKE, steps=3, rate=0.01, quiet=True)
    assert list(run.losses) == ["contrastive"]
    ours, before = (regraft.embed(each, TEXTS, quiet=True).vectors for each in (run.folder, start))
    assert_allclose(ours, tiny_sentences.encode(run.model), atol=1e-5)
    assert ours.shape == before.shape
    assert np.abs(ours - before).max() > 0.01


def test_word_vectors_are_continued(tmp_path):
    words = sorted({word for pair in LIKE for text in pair for word in text.split()})
    table = np.random.default_rng(0).normal(size=(len(words), 8))
    lines = (f"{word} {' '.join(map(str, row))}" for word, row in zip(words, table, strict=True))
    (file := tmp_path / "glove.txt").write_text("\n".join(lines))
    run = regraft.pretrain("paraphrase", from_=file, data=LIKE, steps=30, rate=0.05, quiet=True)
    _, before, trained = run.results.rows
    assert trained.dev < before.dev
    assert regraft.embed(run.folder, TEXTS, quiet=True).vectors.shape == (len(TEXTS), 8)


def test_pairs_that_do_not_suit_are_refused_before_training():
    with pytest.raises(InputError, match=r"labelled with classes.*--objective contrastive"):
        regraft.pretrain("infersent", data=LIKE, quiet=True)
    with pytest.raises(InputError, match="objectives on pairs"):
        regraft.pretrain("bert", data=NLI, label="label", quiet=True)


def test_a_classifier_of_pairs_is_kept_only_for_the_same_classes():
    first = regraft.pretrain("infersent", data=NLI, steps=2, quiet=True, **MINUTE)
    renamed = [row | {"label": row["label"][::-1]} for row in NLI]
    for data, new in ((NLI, []), (renamed, ["entailment"])):
        again = regraft.pretrain(from_=first.folder, data=data, steps=2, quiet=True)
        assert again.results.origin.new_heads == new
    with pytest.raises(InputError, match="name another --objective"):
        regraft.pretrain(from_=first.folder, data=[first for first, _ in LIKE], quiet=True)
