"""Input embeddings, untrained twins and projections."""

import shutil

import pytest
import tiny
import torch
import transformers

import regraft
from regraft import InputError
from regraft.encoders import sources
from regraft.encoders.sources import encoders_in, locate
from regraft.models.pooling import pooled_layers

KINDS = ["bert", "elmo", "vectors"]


def top(encoder):
    view, words = ("mean", encoder.traits.depth), ("my", "parcel", "is", "late")
    return pooled_layers(encoder, encoder.tokenizer([words], "words"), [view])[view]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_embeddings_are_the_piece_table_alone(family, encoder_folder, load):
    table = transformers.AutoModel.from_pretrained(encoder_folder(family)).get_input_embeddings()
    ids = torch.tensor([[9, 7, 9]])
    (layer,) = load(f"embeddings:{encoder_folder(family)}")(ids, ids > 0, 0 * ids)
    assert torch.equal(layer, table.weight[ids])


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "elmo", "vectors"])
def test_a_twin_has_the_shapes_and_none_of_the_weights(family, encoder_folder, load):
    original = load(encoder_folder(family))
    twin = load(f"untrained:{encoder_folder(family)}", seed=7)
    assert twin.traits == original.traits
    for new, old in zip(twin.parameters(), original.parameters(), strict=True):
        assert new.shape == old.shape and not torch.equal(new, old)


@pytest.mark.parametrize("family", KINDS)
@pytest.mark.parametrize(("variant", "width"), [("untrained:", None), ("", 8)])
def test_the_seed_alone_decides(family, variant, width, encoder_folder, load):
    name = f"{variant}{encoder_folder(family)}"
    state = torch.get_rng_state()
    first, other = load(name, width=width), load(name, width=width, seed=1)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(3)
    again, plain = load(name, width=width), load(encoder_folder(family))
    assert torch.equal(top(first), top(again)) and not torch.equal(top(first), top(other))
    assert first.fingerprint == again.fingerprint
    assert len({first.fingerprint, other.fingerprint, plain.fingerprint}) == 3


def test_a_twin_asks_the_hub_for_no_weights(encoder_folder, load, tmp_path, monkeypatch):
    bare = shutil.ignore_patterns("*.safetensors")
    folder, asked = shutil.copytree(encoder_folder("bert"), tmp_path / "abc123", ignore=bare), []
    monkeypatch.setattr(sources, "_download", lambda *request: asked.append(request) or folder)
    twin = load("untrained:some/model@v1")
    assert asked == [("some/model@v1", [])]
    assert (twin.name, twin.revision) == ("untrained:some/model@v1", "abc123")
    assert twin.fingerprint


@pytest.mark.parametrize("family", KINDS)
@pytest.mark.parametrize("variant", ["", "untrained:", "embeddings:", "untrained:embeddings:"])
def test_what_it_is_survives_download_and_save(family, variant, encoder_folder, load, tmp_path):
    name = f"{variant}{encoder_folder(family)}"
    (copy,) = regraft.download(name, out=tmp_path / "copies").values()
    assert encoders_in(str(tmp_path / "copies")) == [str(copy)]
    assert encoders_in(f"untrained:{tmp_path / 'copies'}") == [f"untrained:{copy}"]
    load(copy).save(tmp_path / "saved")
    for each, seed in ((copy, 0), (tmp_path / "saved", 5)):
        assert locate(str(each)).base == locate(name).base == name
        assert torch.equal(top(load(each, seed=seed)), top(load(name)))


@pytest.mark.parametrize("family", KINDS)
def test_half_precision(family, encoder_folder, load):
    name = f"untrained:{encoder_folder(family)}"
    half, full = load(name, dtype=torch.bfloat16, width=8), load(name, width=8)
    assert half.precision == "bfloat16" and half.fingerprint != full.fingerprint
    torch.testing.assert_close(top(half), top(full), atol=0.1, rtol=0)


@pytest.mark.parametrize("family", KINDS)
def test_a_projection_is_orthogonal_even_when_made_twice(family, encoder_folder, load, tmp_path):
    plain = top(load(encoder_folder(family)))
    load(encoder_folder(family), width=16).save(tmp_path)
    for encoder, width in ((load(tmp_path), 16), (load(tmp_path, width=6), 6)):
        (matrix,) = encoder.matrices.values()
        torch.testing.assert_close(matrix.T @ matrix, torch.eye(width))
        torch.testing.assert_close(top(encoder), plain @ matrix)


def test_layers_of_unlike_widths_are_each_projected(load, tmp_path):
    shape = {"hidden_size": 32, "word_embed_proj_dim": 16, "ffn_dim": 8, "num_attention_heads": 2}
    config = transformers.OPTConfig(vocab_size=900, num_hidden_layers=2, **shape)
    transformers.OPTModel(config).save_pretrained(tmp_path)
    tiny.tokenizer("gpt2").save_pretrained(tmp_path)
    ids = torch.tensor([[9, 7]])
    assert {layer.shape[-1] for layer in load(tmp_path, width=8)(ids, ids > 0, 0 * ids)} == {8}


def test_a_narrower_encoder_is_left_alone(encoder_folder, load):
    encoder = load(encoder_folder("elmo"), width=301)
    assert encoder.fingerprint == load(encoder_folder("elmo")).fingerprint


@pytest.mark.parametrize(("width", "message"), [(0, "1 or more"), (7, "even width")])
def test_impossible_widths(width, message, encoder_folder, load):
    with pytest.raises(InputError, match=message):
        load(encoder_folder("elmo"), width=width)
