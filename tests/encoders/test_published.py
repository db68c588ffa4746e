"""Published models, whose tokenizers have quirks that no tiny stand-in has."""

import pytest
import torch
import transformers

from regraft.models.pooling import pooled_layers

pytestmark = [pytest.mark.hub, pytest.mark.slow]

MODELS = {  # Depth, width, window, context.
    "google-bert/bert-base-cased": (12, 768, 512, "full"),
    "FacebookAI/roberta-base": (12, 768, 512, "full"),
    "FacebookAI/xlm-roberta-base": (12, 768, 512, "full"),
    "distilbert/distilbert-base-uncased": (6, 768, 512, "full"),
    "albert/albert-base-v2": (12, 768, 512, "full"),
    "answerdotai/ModernBERT-base": (22, 768, 2048, "full"),
    "openai-community/gpt2": (12, 768, 1024, "causal"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (30, 576, 2048, "causal"),
    "google-t5/t5-small": (6, 512, 512, "full"),
    "sentence-transformers/all-MiniLM-L6-v2": (6, 384, 512, "full"),
    "intfloat/e5-small-v2": (12, 384, 512, "full"),
}


@pytest.fixture(scope="module", params=MODELS)
def encoder(request, published):
    return published(request.param)


def ids(encoder, item, shape):
    return encoder.tokenizer([item], shape)[0].windows[0].ids


def test_traits(encoder):
    traits, window = encoder.traits, encoder.tokenizer.settings.window
    assert (traits.depth, traits.width, window, traits.context) == MODELS[encoder.name]


def test_ids_are_those_of_transformers(encoder):
    theirs = transformers.AutoTokenizer.from_pretrained(encoder.name)
    prefix = "query: " if "e5" in encoder.name else ""
    text = "Well,it's fine! Déjà vu."
    assert ids(encoder, (text,), "text") == theirs(prefix + text).input_ids
    words = ids(encoder, ("Ships", "leave", "Bergen"), "words")
    assert words == theirs(prefix + " Ships leave Bergen").input_ids
    if encoder.traits.context == "full":
        assert ids(encoder, (text, "Is it?"), "pair") == theirs(prefix + text, "Is it?").input_ids


def test_a_saved_cut_gives_the_same_words_the_same_vectors(encoder, load, tmp_path):
    words, view = [("pay", "\u200b", "\u00ad", "\u0007", "Oslo")], ("last", 2)
    encoder.cut(2).save(tmp_path)
    again = load(tmp_path)
    expected, found = (
        pooled_layers(each, each.tokenizer(words, "words"), [view])[view]
        for each in (encoder, again)
    )
    assert again.tokenizer.sample_ids() == encoder.tokenizer.sample_ids()
    assert expected.shape[0] == 5
    torch.testing.assert_close(found, expected)
