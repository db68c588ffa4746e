"""What must hold for any encoder, proved for each family."""

import pytest
import tiny
import torch
import transformers

from regraft.models.pooling import pooled_layers
from regraft.text.batches import POOLINGS

TEXT = "My parcel is late again, and the driver never rang."
NARROW = 12
CONTEXTS = {  # A slash stands for a projection.
    **{family: "causal" if family in tiny.CAUSAL else "full" for family in tiny.FAMILIES},
    **tiny.BODIES,
    "vectors": "none",
    "elmo": "split",
    "embeddings:bert": "none",
    "embeddings:t5": "none",
    "embeddings:elmo": "none",
    "embeddings:bilstm": "none",
    "untrained:evolved": "full",
    "untrained:bert": "full",
    "untrained:gpt2": "causal",
    "untrained:t5": "full",
    "untrained:vectors": "none",
    "untrained:elmo": "split",
    "gpt2/": "causal",
    "vectors/": "none",
    "elmo/": "split",
}


@pytest.fixture(scope="module", params=CONTEXTS)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def encoder(case, encoder_folder, load):
    variant, colon, family = case.rstrip("/").rpartition(":")
    return load(f"{variant}{colon}{encoder_folder(family)}", width=NARROW if "/" in case else None)


def layers_of(encoder):
    return range(encoder.traits.depth + 1)


def vectors(encoder, inputs, shape="text", views=None):
    views = views or [(pooling, layer) for pooling in POOLINGS for layer in layers_of(encoder)]
    return pooled_layers(encoder, encoder.tokenizer(inputs, shape), views)


def test_traits(encoder, case):
    assert encoder.traits.context == CONTEXTS[case]
    assert encoder.traits.depth == (0 if CONTEXTS[case] == "none" else tiny.DEPTH)
    assert encoder.traits.width == (NARROW if "/" in case else tiny.WIDTH)
    assert not any(each.requires_grad for each in encoder.parameters())


def test_a_changed_word_reaches_only_where_the_context_says(encoder, case):
    inputs = [("the", "box", word, "is", "late") for word in ("card", "price")]
    found = vectors(encoder, inputs, "words")
    # For the word before and the word after, whether each half of its vector moves.
    expected = {
        "none": [[False, False], [False, False]],
        "causal": [[False, False], [True, True]],
        "split": [[False, True], [True, False]],
        "full": [[True, True], [True, True]],
    }
    for layer in layers_of(encoder)[1:] or [0]:
        first, second = found["mean", layer].view(2, 5, 2, -1)
        moved = (first - second).abs().amax(-1) > 1e-6
        apart = (case, layer) == ("bilstm", 1)  # Its directions first meet in layer 2.
        assert moved[[1, 3]].tolist() == expected["split" if apart else encoder.traits.context]
        assert moved[2].all()


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_layers_are_those_of_transformers(family, encoder_folder, load):
    encoder = load(encoder_folder(family))
    model = transformers.AutoModel.from_pretrained(encoder_folder(family))
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    ids = transformers.AutoTokenizer.from_pretrained(encoder_folder(family))(TEXT).input_ids
    with torch.no_grad():
        layers = model(input_ids=torch.tensor([ids]), output_hidden_states=True).hidden_states
    found = vectors(encoder, [(TEXT,)])
    for number, (layer,) in enumerate(layers):
        expected = {
            "mean": layer.mean(0),
            "first": layer[0],
            "last": layer[-1],
            "max": layer.amax(0),
        }
        for pooling, vector in expected.items():
            torch.testing.assert_close(found[pooling, number][0], vector, atol=1e-4, rtol=0)


def test_padding_and_batch_mates_change_nothing(encoder):
    alone = vectors(encoder, [("ok",)])
    together = vectors(encoder, [("the late parcel " * 67,), ("ok",)])
    for view in alone:
        torch.testing.assert_close(together[view][1], alone[view][0], atol=1e-4, rtol=0)


def test_cut_saved_and_loaded_gives_the_same_vectors(encoder, load, tmp_path):
    inputs = [(TEXT,), ("ok",)]
    expected = vectors(encoder, inputs)
    for depth in layers_of(encoder):
        encoder.cut(depth).save(tmp_path / str(depth))
        again, view = load(tmp_path / str(depth)), ("mean", depth)
        assert again.traits.depth == depth
        torch.testing.assert_close(vectors(again, inputs)[view], expected[view], atol=1e-5, rtol=0)


def test_a_cut_does_only_the_work_of_its_layers(encoder):
    costs = [encoder.cut(depth).operations(10) for depth in layers_of(encoder)]
    assert costs[0] > 0
    if encoder.traits.depth:
        assert costs[3] - costs[2] == costs[2] - costs[1] > 0


def test_a_cut_can_be_cut_again(encoder):
    higher, lower = (min(depth, encoder.traits.depth) for depth in (2, 1))
    view = ("mean", lower)
    twice = vectors(encoder.cut(higher).cut(lower), [(TEXT,)], views=[view])[view]
    torch.testing.assert_close(twice, vectors(encoder, [(TEXT,)])[view])


def test_words_without_pieces_keep_their_place(encoder):
    found = vectors(encoder, [("pay", "\u200b", "\u00ad", "\u0007", "Oslo")], "words")["first", 0]
    changed = vectors(encoder, [("pay", "\u200b", "\u00ad", "\u0007", "the")], "words")["first", 0]
    assert found.shape == (5, encoder.traits.width)
    assert found.isfinite().all()
    assert [torch.allclose(*pair) for pair in zip(found, changed, strict=True)] == [True] * 4 + [
        False
    ]


def test_a_text_past_the_window_is_read_to_its_end(encoder):
    text, view = "the " * (encoder.tokenizer.settings.window + 400), ("mean", 0)
    found = vectors(encoder, [(text + "parcel",), (text + "invoice",)], views=[view])
    assert not torch.equal(*found[view])
