"""What must hold for any encoder, proved for each family."""

import pytest
import tiny
import torch
import transformers

from regraft.models.pooling import pooled_layers
from regraft.text.batches import POOLINGS

TEXT = "My parcel is late again, and the driver never rang."
VIEWS = [(pooling, layer) for pooling in POOLINGS for layer in range(tiny.DEPTH + 1)]


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def encoder(family, encoder_folder, load):
    return load(encoder_folder(family))


def vectors(encoder, inputs, shape="text", views=VIEWS):
    return pooled_layers(encoder, encoder.tokenizer(inputs, shape), views)


def test_traits(encoder, family):
    assert encoder.traits.depth == tiny.DEPTH
    assert encoder.traits.width == tiny.WIDTH
    assert encoder.traits.context == ("causal" if family in tiny.CAUSAL else "full")


def test_layers_are_those_of_transformers(encoder, family, encoder_folder):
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
    for view in VIEWS:
        torch.testing.assert_close(together[view][1], alone[view][0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("depth", range(tiny.DEPTH + 1))
def test_cut_saved_and_loaded_gives_the_same_vectors(encoder, depth, load, tmp_path):
    inputs, view = [(TEXT,), ("ok",)], ("mean", depth)
    encoder.cut(depth).save(tmp_path)
    again = load(tmp_path)
    assert again.traits.depth == depth
    expected = vectors(encoder, inputs)[view]
    torch.testing.assert_close(
        vectors(again, inputs, views=[view])[view], expected, atol=1e-5, rtol=0
    )


def test_a_cut_does_only_the_work_of_its_layers(encoder):
    one, two, three = (encoder.cut(depth).operations(10) for depth in (1, 2, 3))
    assert three - two == two - one > 0


def test_a_cut_can_be_cut_again(encoder):
    view = ("mean", 1)
    twice = vectors(encoder.cut(2).cut(1), [(TEXT,)], views=[view])[view]
    torch.testing.assert_close(twice, vectors(encoder, [(TEXT,)])[view])


def test_words_without_pieces_keep_their_place(encoder):
    found = vectors(encoder, [("pay", "\u200b", "\u00ad", "\u0007", "Oslo")], "words")["first", 0]
    changed = vectors(encoder, [("pay", "\u200b", "\u00ad", "\u0007", "the")], "words")["first", 0]
    assert found.shape == (5, tiny.WIDTH)
    assert found.isfinite().all()
    assert [torch.allclose(*pair) for pair in zip(found, changed, strict=True)] == [True] * 4 + [
        False
    ]


def test_a_text_past_the_window_is_read_to_its_end(encoder):
    text = "the " * 2500
    found = vectors(encoder, [(text + "parcel",), (text + "invoice",)], views=[("mean", 1)])
    assert not torch.equal(*found["mean", 1])
