import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers

from regraft import InputError
from regraft.encoders.devices import choose_device
from regraft.models.pooling import pooled_layers


@pytest.fixture
def folder(encoder_folder, tmp_path):
    return shutil.copytree(encoder_folder("bert"), tmp_path / "copy")


def test_roberta_with_no_stated_limit_has_a_window_of_512(encoder_folder, load):
    encoder = load(encoder_folder("roberta"))
    (item,) = encoder.tokenizer([("plum " * 900,)], "text")
    assert encoder.tokenizer.settings.window == 512
    assert {len(window.ids) for window in item.windows} == {512}
    assert pooled_layers(encoder, [item], [("mean", 3)])["mean", 3].isfinite().all()


def test_a_window_can_be_narrowed_but_not_widened_past_the_positions(folder, load):
    assert load(folder, window=64).tokenizer.settings.window == 64
    assert load(folder, window=9000).tokenizer.settings.window == 512


def test_pickled_weights_are_read_only_on_request(folder, load):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="--allow-pickle"):
        load(folder)
    assert load(folder, allow_pickle=True).traits.depth == 3


def test_a_models_own_code_is_not_run(folder, load):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="author's own code"):
        load(folder)
    assert not (folder / "ran").exists()


def test_weights_that_would_be_left_random_are_refused(folder, load):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 4}))
    with pytest.raises(InputError, match="left random"):
        load(folder)


def test_missing_tokenizer_files_are_refused(folder, load):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        load(folder)


def test_an_image_model_is_refused(folder, load):
    transformers.ViTConfig().save_pretrained(folder)
    with pytest.raises(InputError, match="not a text model"):
        load(folder)


def test_half_precision_is_near_full(folder, load):
    full, half = load(folder), load(folder, dtype=torch.bfloat16)
    inputs, view = full.tokenizer([("my parcel is late",)], "text"), ("mean", 2)
    assert half.precision == "bfloat16"
    assert half.fingerprint != full.fingerprint
    found, expected = (pooled_layers(each.cut(2), inputs, [view])[view] for each in (half, full))
    torch.testing.assert_close(found, expected, atol=0.05, rtol=0)


def test_the_fingerprint_follows_content_and_not_the_path(folder, encoder_folder, load):
    original = load(encoder_folder("bert")).fingerprint
    assert load(folder).fingerprint == original
    assert load(folder, prefix="query: ").fingerprint != original
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    weights["embeddings.LayerNorm.bias"][0] += 1
    safetensors.torch.save_file(weights, folder / "changed", {"format": "pt"})
    (folder / "changed").replace(folder / "model.safetensors")
    assert load(folder).fingerprint != original


def test_e5_keeps_its_prefix_in_a_copy_under_another_name(folder, load, tmp_path):
    e5 = load(folder.rename(tmp_path / "e5-small-v2"))
    e5.cut(1).save(tmp_path / "renamed")
    assert e5.tokenizer.settings.prefix == "query: "
    assert load(tmp_path / "renamed").tokenizer.settings.prefix == "query: "
    assert load(tmp_path / "renamed", prefix="").tokenizer.settings.prefix == ""


def test_a_device_that_is_not_there():
    with pytest.raises(InputError, match="--device 'cuda:99'"):
        choose_device("cuda:99")


@pytest.mark.skipif(choose_device(None).type == "cpu", reason="there is no GPU")
def test_an_accelerator_gives_the_vectors_of_the_cpu(folder, load):
    encoder, views = load(folder), [("mean", 2), ("max", 2)]
    inputs = encoder.tokenizer([("my parcel is late",), ("ok",)], "text")
    expected = pooled_layers(encoder, inputs, views)
    found = pooled_layers(encoder.to(choose_device(None)).cut(2), inputs, views)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
