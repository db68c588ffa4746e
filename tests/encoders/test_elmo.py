import json
import shutil
import sys

import h5py
import numpy as np
import pytest
import tiny
import torch

import regraft
from regraft import InputError
from regraft.encoders.recurrent import LstmLayer
from regraft.encoders.sources import encoders_in
from regraft.models.pooling import pooled_layers
from regraft.text.batches import pad

REFERENCES = {"elmo_tiny": "sentences.json", "elmo_tiny_noskip": "lm_embeddings_sentences.json"}
# The stored outputs are up to 1.14e-6 from a run in float64. The original tests have rtol=1e-5.
ROUNDING = {"atol": 1e-6, "rtol": 1e-6}


def batch_of(encoder, sentences):
    windows = [(each.windows[0], 0) for each in encoder.tokenizer(sentences, "words")]
    batch = pad(windows, encoder.tokenizer.settings.pad_id)
    return torch.from_numpy(batch.ids), torch.from_numpy(batch.mask)


def reference_batches(folder):
    """Three sentences at a time, with the top layer of each."""
    lists = json.loads((folder / REFERENCES[folder.name]).read_text(encoding="utf-8"))
    for number, sentences in enumerate(zip(*lists, strict=True)):
        expected = []
        for part in range(3):
            with h5py.File(folder / f"lm_embeddings_{part}.hdf5") as file:
                expected.append(np.concatenate(file[str(number)][...], -1))
        yield [tuple(sentence.split()) for sentence in sentences], expected


@pytest.mark.parametrize("name", REFERENCES)
def test_ten_batches_with_the_state_carried_match_the_original(name, shared, load):
    encoder, states, compared = load(shared / "weights" / name), {}, 0
    for sentences, expected in reference_batches(shared / "weights" / name):
        for row, (sentence, wanted) in enumerate(zip(sentences, expected, strict=True)):
            words = encoder.front(batch_of(encoder, [sentence])[0])
            forward, backward = encoder.body.stacks
            ahead, states[row, 0] = forward(words, states.get((row, 0)))
            back, states[row, 1] = backward(words.flip(1), states.get((row, 1)))
            found = torch.cat([ahead[-1], back[-1].flip(1)], -1)[0, 1:-1]
            np.testing.assert_allclose(found, wanted, **ROUNDING)
            compared += 1
    assert compared == 30


@pytest.mark.parametrize("name", REFERENCES)
def test_the_encoder_starts_afresh_each_time(name, shared, load):
    encoder = load(shared / "weights" / name)
    sentences, expected = next(reference_batches(shared / "weights" / name))
    for _ in range(2):
        found = pooled_layers(encoder, encoder.tokenizer(sentences, "words"), [("mean", 2)])
        np.testing.assert_allclose(found["mean", 2], np.concatenate(expected), **ROUNDING)


def test_layer_0_is_the_original_token_embedding_twice(shared, load):
    folder = shared / "weights" / "elmo_tiny"
    encoder = load(folder)
    words = tuple((folder / "vocab_test.txt").read_text(encoding="utf-8").split())
    found = pooled_layers(encoder, encoder.tokenizer([words], "words"), [("mean", 0)])
    with h5py.File(folder / "elmo_token_embeddings.hdf5") as file:
        expected = np.tile(file["embedding"][...], 2)
    np.testing.assert_allclose(found["mean", 0], expected, atol=1e-6, rtol=0)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_without_clipping_the_lstm_is_that_of_torch():
    own, theirs = LstmLayer(4, 9, 4), torch.nn.LSTM(4, 9, proj_size=4)
    names = {"weight_ih": own.from_input, "weight_hh": own.from_state, "weight_hr": own.projection}
    weights = {f"{name}_l0": module.weight for name, module in names.items()}
    theirs.load_state_dict(
        weights | {"bias_ih_l0": own.from_input.bias, "bias_hh_l0": torch.zeros(36)}
    )
    inputs = torch.randn(200, 7, 4)
    expected = theirs(inputs.transpose(0, 1))[0].transpose(0, 1)
    torch.testing.assert_close(own(inputs)[0], expected)


def test_cells_and_outputs_are_clipped():
    lstm = LstmLayer(4, 9, 4, cell_clip=0.5, projection_clip=0.125)
    _, state = lstm(100 * torch.randn(30, 5, 4))
    assert (state.cell.abs().max(), state.output.abs().max()) == (0.5, 0.125)


def test_words_are_spelled_in_bytes_and_long_ones_cut(encoder_folder, load):
    ids, _ = batch_of(load(encoder_folder("elmo")), [("é\0", "x" * 99)])
    assert ids[0, :3, :6].tolist() == [
        [258, 256, 259, 260, 260, 260],
        [258, 0xC3, 0xA9, 0, 259, 260],
        [258, *b"xxxxx"],
    ]
    assert ids[0, 2, -2:].tolist() == [ord("x"), 259]


def test_published_names_and_several_models_in_one_folder(tmp_path, load):
    folder = tiny.save_elmo(tmp_path / "elmo", stem="elmo_2x4096_512_2048cnn_2xhighway_")
    alone = load(folder).fingerprint
    tiny.save_elmo(folder, seed=1, stem="elmo_2x1024_128_2048cnn_1xhighway_")
    small, large = (load(name).fingerprint for name in encoders_in(str(folder)))
    assert small != large == alone
    with pytest.raises(InputError, match="Name one"):
        load(folder)


def test_only_the_original_weights_need_h5py(encoder_folder, load, tmp_path, monkeypatch):
    load(encoder_folder("elmo")).save(tmp_path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert load(tmp_path).traits.context == "split"
    with pytest.raises(InputError, match="'elmo' extra"):
        load(encoder_folder("elmo"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"dim": 24', '"dim": 25', "does not hold what its options describe"),
        ('"n_layers": 3', '"n_layers": 4', "does not hold what its options describe"),
        ('"n_highway": 1', '"n_highway": 0', "more than 0 highways"),
        ('"relu"', '"swish"', "'swish' for its activation"),
        ('"char_cnn"', '"words"', "lacks the field 'char_cnn'"),
    ],
)
def test_options_that_do_not_suit(old, new, message, encoder_folder, load, tmp_path):
    options = shutil.copytree(encoder_folder("elmo"), tmp_path / "elmo") / "options.json"
    options.write_text(options.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load(options.parent)


def test_weights_that_are_cut_off_or_missing(encoder_folder, load, tmp_path):
    weights = shutil.copytree(encoder_folder("elmo"), tmp_path / "elmo") / "weights.hdf5"
    weights.write_bytes(weights.read_bytes()[:9000])
    with pytest.raises(InputError, match="cannot be read as HDF5"):
        load(weights.parent)
    weights.unlink()
    with pytest.raises(InputError, match=r"weights\.hdf5: is missing"):
        load(weights.parent)
    with pytest.raises(InputError, match=r"weights\.hdf5: is missing"):
        regraft.download(str(weights.parent), out=tmp_path / "copies")
    assert load(f"untrained:{weights.parent}").traits.depth == tiny.DEPTH
