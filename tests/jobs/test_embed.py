import io
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tiny
import tiny_sentences as theirs
import torch
import transformers
from numpy.testing import assert_allclose
from tiny_sentences import TEXTS

import regraft
from regraft import InputError
from regraft.jobs import embed as job
from regraft.jobs.embed import embed
from regraft.models.grid import Tensors
from regraft.models.model import Model
from regraft.models.vectoriser import Vectoriser
from regraft.runtime.head import Decision
from regraft.runtime.manifest import Design, Manifest

pytestmark = pytest.mark.slow

PLAIN = ["My parcel is late again", "ok", "the invoice, please"]


@pytest.fixture(scope="module")
def bert(encoder_folder):
    return encoder_folder("bert")


@pytest.fixture(scope="module")
def dense(bert, tmp_path_factory):
    return theirs.save_dense(bert, tmp_path_factory.mktemp("dense"))


def same(found, expected):
    assert_allclose(found, expected, atol=2e-5)


@torch.no_grad()
def states(folder, text, **how):
    """(layers, positions, width) by transformers, and the pieces."""
    pieces = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt", **how)
    model = transformers.AutoModel.from_pretrained(folder)
    return torch.cat(model(pieces.input_ids, output_hidden_states=True).hidden_states), pieces


def test_a_file_in_chunks_equals_the_library(dense, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(job, "CHUNK_VECTORS", 3)
    pd.DataFrame({"id": range(len(TEXTS)), "body": TEXTS}).to_csv(tmp_path / "x.csv", index=False)
    result = embed(dense, tmp_path / "x.csv", out=tmp_path / "new" / "x.npy", prompt="query")
    assert result.files == list((tmp_path / "new").iterdir())
    assert (result.texts, result.cut, result.prompt) == (len(TEXTS), 1, "query: ")
    assert "cut at 24 pieces" in capsys.readouterr().err
    assert any("blank" in warning for warning in result.warnings)
    saved = np.load(result.files[0])
    assert saved.dtype == np.float32
    same(saved, theirs.encode(dense, prompt_name="query"))


def test_texts_in_memory_and_from_a_pipe(dense, monkeypatch):
    expected = theirs.encode(dense, PLAIN)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(PLAIN).encode())))
    for data in (PLAIN, iter(PLAIN), np.array(PLAIN), pd.Series(PLAIN), {"text": PLAIN}, "-"):
        same(embed(dense, data).vectors, expected)
    assert embed(dense, []).vectors.shape == (0, 12)
    same(embed(dense, PLAIN, prefix="box").vectors, theirs.encode(dense, PLAIN, prompt="box"))


def test_a_window_reads_past_the_cut(dense):
    texts = ["box " * 40 + end for end in ("late", "refund")]
    cut, whole = embed(dense, texts), embed(dense, texts, window=24)
    assert (cut.cut, whole.cut) == (2, 0)
    same(*cut.vectors)
    assert np.abs(whole.vectors[0] - whole.vectors[1]).max() > 1e-4


def test_layers_and_mixes_are_those_of_transformers(bert, dense):
    layers = torch.stack([states(bert, text)[0].mean(1) for text in PLAIN], 1)
    for asked, expected in [
        (None, layers[-1]),
        (1, layers[1]),
        ("0,last", layers[[0, -1]].mean(0)),
        ("2-last", layers[2:].mean(0)),
        ("mix", torch.nn.functional.layer_norm(layers, [tiny.WIDTH]).mean(0)),
    ]:
        same(embed(bert, PLAIN, layers=asked).vectors, expected)
    same(embed(dense, PLAIN, pooling="mean").vectors, layers[-1])
    first = states(bert, PLAIN[0])[0][2, 0]
    same(embed(dense, PLAIN, layers=2).vectors[0], first / first.norm())


def test_a_saved_models_mix_is_the_one_it_learned(bert, load, tmp_path):
    design = Design(pooling="mean", layout="text", mix=True, width=tiny.WIDTH, outputs=1)
    model, cpu = Model(load(bert), design), torch.device("cpu")
    model.mix.load_state_dict({"logits": torch.tensor([1, -1, 2, 0]), "scale": torch.tensor(3)})
    manifest = Manifest(
        regraft=regraft.__version__,
        kind="number",
        metric="pearson",
        text=["text"],
        label=["label"],
        positive=None,
        labels=[],
        label_values={},
        word_rule="plain",
        method="mix",
        encoder=model.part(),
        decision=Decision(kind="number"),
    )
    model.save(tmp_path, manifest)
    feed = Tensors.of(model.feeder(model.feeder.tokenize([(text,) for text in PLAIN])), cpu)
    expected = model.mixed(model.layers(feed))[:, 0].detach()
    same(embed(tmp_path, PLAIN, layers="mix").vectors, expected)


def test_words_come_with_their_offsets(bert, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_VECTORS", 4)
    texts, out = ["My  xyzzy, late!", "", "ok box"], tmp_path / "w.npy"
    result = embed(bert, texts, words=True, layers=2, out=out)
    offsets = np.load(tmp_path / "w.offsets.npy")
    words = [texts[text][start:end] for text, start, end in offsets]
    assert words == ["My", "xyzzy", ",", "late", "!", "ok", "box"]
    layers, pieces = states(bert, words[:5], is_split_into_words=True)
    expected = [layers[2, slice(*pieces.word_to_tokens(word))].mean(0) for word in range(5)]
    same(result.vectors[:5], np.stack(expected))
    (tmp_path / "w.conll").write_text("My O\nxyzzy B-X\n, O\nlate O\n! O\n\nok O\nbox O\n")
    for split in ([words[:5], words[5:]], tmp_path / "w.conll"):
        given = embed(bert, split, words=True, layers=2)
        same(given.vectors, result.vectors)
        assert given.offsets[-2:].tolist() == [[1, 0, 2], [1, 3, 6]]
    del result
    embed(bert, texts, out=out)
    assert not (tmp_path / "w.offsets.npy").exists()


@pytest.mark.parametrize("family", ["gpt2", "t5", "vectors", "elmo", "split-lstm", "evolved"])
def test_every_kind_of_encoder(encoder_folder, family):
    folder, long = encoder_folder(family), "the box " * 600
    together = embed(folder, [PLAIN[0], long, PLAIN[1]], layers="all")
    assert (together.vectors.shape, together.cut) == ((3, tiny.WIDTH), 0)
    assert_allclose(together.vectors[2], embed(folder, ["ok"], layers="all").vectors[0], atol=1e-4)
    assert embed(folder, ["pay the box", ""], words=True).vectors.shape == (3, tiny.WIDTH)


@pytest.mark.parametrize("family", ["dense", "gpt2", "vectors", "bilstm"])
def test_int8_is_near_and_says_how_near(encoder_folder, dense, family):
    folder = dense if family == "dense" else encoder_folder(family)
    exact, near = (embed(folder, TEXTS, int8=int8) for int8 in (False, True))
    cosines = torch.cosine_similarity(*(torch.tensor(each.vectors) for each in (exact, near)))
    assert 0.995 < near.int8_cosine == pytest.approx(float(cosines.min()), abs=1e-5)
    assert not np.array_equal(exact.vectors, near.vectors)
    assert near.cut == exact.cut


def test_memory_does_not_grow_with_the_file(encoder_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_VECTORS", 200)
    monkeypatch.setattr(Vectoriser, "__call__", lambda _, inputs, shape: np.ones((len(inputs), 32)))
    peaks = []
    for count in (10, 6000, 18000):
        (tmp_path / "x.txt").write_text("".join(f"{'box' * 60}{n}\n" for n in range(count)))
        tracemalloc.start()
        result = embed(encoder_folder("vectors"), tmp_path / "x.txt", out=tmp_path / f"{count}.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.vectors.shape == (count, tiny.WIDTH)
    assert peaks[2] - peaks[1] < 500_000  # The further texts take 2.8 MB, and their vectors 1.5.


def test_an_interruption_leaves_the_old_file(bert, tmp_path, monkeypatch):
    def texts():
        yield from ["ok"] * 12_000
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "CHUNK_VECTORS", 500)
    monkeypatch.setattr(Vectoriser, "__call__", lambda _, inputs, shape: np.ones((len(inputs), 32)))
    (tmp_path / "x.npy").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        embed(bert, texts(), out=tmp_path / "x.npy", words=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"layers": 4}, "no layer 4. Give --layers from 0 to 3"),
        ({"layers": "5-last"}, "no layer 5"),
        ({"layers": "1,mix"}, "Give it alone"),
        ({"pooling": "cls"}, "--pooling"),
        ({"prompt": "title"}, "query, document.*--prefix"),
        ({"prompt": "query", "prefix": "a"}, "Give it or --prefix"),
        ({"out": "x.csv"}, "X.npy"),
        ({"int8": True, "device": "cuda"}, "on the CPU"),
        ({"text": ["a", "b"]}, "one column"),
        ({"data": "absent.txt"}, "no such file"),
        ({"data": {"a": PLAIN[:1], "b": ["the box was very late"]}}, "Name it with --text"),
    ],
)
def test_mistakes(bert, how, message):
    with pytest.raises(InputError, match=message):
        embed(bert, **{"data": PLAIN} | how)


def test_int8_is_refused_for_elmo(encoder_folder):
    with pytest.raises(InputError, match="Leave --int8 out"):
        embed(encoder_folder("elmo"), PLAIN, int8=True)


@pytest.mark.parametrize(
    ("stated", "layers", "read"),
    [
        ("max", None, ["max"]),
        ("lasttoken", "last", ["last"]),
        ("cls", None, ["first", "mean"]),
        ("weightedmean", "last", ["mean"]),
    ],
)
def test_a_probe_reads_the_pooling_that_a_sentence_model_states(
    bert, tmp_path, stated, layers, read
):
    model = theirs.save(bert, tmp_path / "model", stated)
    rows = [{"text": f"{PLAIN[n % 2]} {n}", "label": "ab"[n % 2]} for n in range(20)]
    run = regraft.probe(rows, encoder=model, layers=layers, out=tmp_path / "run", quiet=True)
    assert run.results.encoders[0].pooling == read
    assert {row.pooling for row in run.rows if not row.baseline} == set(read)
    if stated != "weightedmean":
        found = regraft.Embedder(model, cache=False).fit_transform(PLAIN)
        same(found, theirs.encode(model, PLAIN))
