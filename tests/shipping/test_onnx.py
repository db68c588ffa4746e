import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tiny
import torch

import regraft
from regraft import InputError
from regraft.encoders.adapters import Adapter
from regraft.jobs.load import load_scorer
from regraft.runtime import exported
from regraft.runtime.manifest import read_manifest
from regraft.shipping import graph, onnx_folder
from regraft.shipping.quantise import integer_columns

pytestmark = pytest.mark.slow

TEXTS = ["late", "Well,it's fine!", "my parcel was late " * 90, "x" * 50 + "-y" * 200, "card"]


def export(model, **how):
    return regraft.export(model, out=f"{model}-out", quiet=True, **how)


def logits(folder, inputs):
    return load_scorer(folder, read_manifest(folder), "cpu")(inputs)


def assert_same_answers(model, **how):
    result, layout = export(model, **how), read_manifest(model).encoder.design.layout
    shaped = {"text": lambda text: (text,), "words": lambda text: tuple(text.split()[:150])}
    inputs = list(map(shaped.get(layout, lambda text: (text, "and the box")), TEXTS))
    for wanted, found in zip(logits(model, inputs), logits(result.folder, inputs), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=1e-5)
    return result


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_family_cut_short(saved, family, capfd):
    model = saved(family, layout="joined", depth=1)
    capfd.readouterr()
    assert export(model).difference < 1e-5
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("kind", "design"),
    [
        ("class", {"pooling": "mean"}),
        ("number", {"pooling": "last"}),
        ("class", {"pooling": "max"}),
        ("class", {"pooling": "first", "layout": "apart", "mix": True}),
        ("class", {"head": "concatenated", "family": "gpt2"}),
        ("class", {"head": "attentive", "layout": "apart", "mix": True}),
        ("tags", {"pooling": "mean"}),
        ("tags", {"pooling": "last", "mix": True}),
        ("spans", {"pooling": "first", "head": "recurrent"}),
        ("tree", {"head": "recurrent-biaffine"}),
    ],
)
def test_every_head_with_inputs_in_several_windows(saved, kind, design, monkeypatch):
    monkeypatch.setattr(exported, "MOST_POSITIONS", 256)
    assert_same_answers(saved(kind=kind, depth=1, **design))


def test_several_labels_in_batches_of_1_and_5_at_lengths_3_and_120(saved):
    model = saved(kind="multilabel", depth=1, decision={"cuts": (0.1, -0.2, 0.3)})
    original, copy = regraft.load(model), regraft.load(export(model).folder)
    for batch in ([1], [118], [1] * 5, [118] * 5, [118, 1, 1, 118, 1]):
        texts = ["parcel " * words for words in batch]
        for wanted, found in zip(original.predict(texts), copy.predict(texts), strict=True):
            assert found.scores == pytest.approx(wanted.scores, abs=1e-4)
            assert found.labels == wanted.labels


def test_a_plain_classifier_takes_only_the_standard_inputs(saved):
    file = export(saved("distilbert", depth=1)).folder / "model.onnx"
    onnx.checker.check_model(file)
    session = onnxruntime.InferenceSession(file)
    shapes = {each.name: each.shape for each in [*session.get_inputs(), *session.get_outputs()]}
    both = ["batch", "length"]
    assert shapes == {"input_ids": both, "attention_mask": both, "logits": ["batch", 3]}


def test_adapters_are_in_the_graph(saved, encoder_folder, load):
    encoder, adapter = load(encoder_folder("bert"), window=128).cut(1), Adapter(tiny.WIDTH, 4)
    torch.nn.init.normal_(adapter.up.weight)
    encoder.adapters.attach(encoder, {"stack.encoder.layer.0.output.dense": adapter})
    model = saved(encoder=encoder)
    assert (model / "encoder" / "adapters.safetensors").is_file()
    assert_same_answers(model)


def test_half_precision_is_widened_and_loses_its_score(saved, encoder_folder, load):
    encoder = load(encoder_folder("bert"), window=128, dtype=torch.bfloat16)
    result = export(saved(encoder=encoder, depth=1))
    assert "widened to float32" in " ".join(result.notes)
    assert read_manifest(result.folder).score is None


@pytest.mark.parametrize("design", [{}, {"mix": True}])
def test_the_manuals_example_with_a_prefix_that_is_applied_once(
    saved, encoder_folder, load, design, tmp_path, monkeypatch
):
    encoder = load(encoder_folder("roberta"), window=128, prefix="query: ")
    model = saved(encoder=encoder, depth=1, decision={"cuts": (0, 9, 0), "scale": 0.5}, **design)
    monkeypatch.chdir(tmp_path)
    regraft.export(model, out="tickets-onnx", quiet=True)
    manual = (Path(__file__).parents[2] / "docs" / "shipping.md").read_text(encoding="utf-8")
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    names = runpy.run_path("example.py")
    prefixed = [f"query: {text}" for text in names["texts"]]
    for folder, texts in [
        (model, names["texts"]),
        ("tickets-onnx", names["texts"]),
        ("tickets-onnx", prefixed),
    ]:
        answers = regraft.load(folder).predict(texts)
        assert [each.label for each in answers] == names["labels"]
        scores = [list(each.scores.values()) for each in answers]
        np.testing.assert_allclose(scores, names["probabilities"], atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "albert", "gpt2"])
def test_int8_is_close_and_does_not_depend_on_the_batch(saved, family):
    model = saved(family, depth=2 if family == "albert" else 1)
    result = export(model, int8=True)
    inputs = [(text,) for text in TEXTS]
    together = np.concatenate(logits(result.folder, inputs))
    np.testing.assert_allclose(together, np.concatenate(logits(model, inputs)), atol=0.1)
    np.testing.assert_allclose(together[:1], logits(result.folder, inputs[:1])[0], atol=1e-5)
    weights = onnx.load(result.folder / "model.onnx").graph.initializer
    matrices = [each for each in weights if len(each.dims) == 2 and min(each.dims) > 3]
    floats = [each for each in matrices if each.data_type == onnx.TensorProto.FLOAT]
    assert [each.name for each in floats if not re.search("position|wpe", each.name)] == []
    assert "not measured" in result.warnings[0]
    assert read_manifest(result.folder).score is None


def test_neighbouring_int8_weights_cannot_saturate_16_bits():
    matrix = np.random.default_rng(0).normal(size=(65, 500)).astype(np.float32)
    matrix[:, 0] = 0
    integers, scales = integer_columns(matrix)
    assert np.abs(integers[:-1:2].astype(int) + integers[1::2]).max() * 255 < 2**15
    assert (np.abs(integers * scales - matrix) <= 0.501 * scales).all()


def test_large_weights_go_beside_the_graph(saved, monkeypatch, tmp_path):
    monkeypatch.setattr(graph, "LARGEST_FILE", 1000)
    model = saved(depth=1)
    moved = shutil.move(export(model, int8=True).folder, tmp_path / "moved")
    names = {"model.onnx", "model.onnx.data", "regraft.json", "tokenizer.json"}
    assert {path.name for path in moved.iterdir()} == names
    assert len({path.stat().st_mode for path in moved.iterdir()}) == 1
    np.testing.assert_allclose(logits(moved, [("late",)]), logits(model, [("late",)]), atol=0.1)


def test_a_graph_that_ignores_padding_fails_and_leaves_nothing(saved, monkeypatch, tmp_path):
    model = saved(depth=1)
    monkeypatch.setattr(graph, "_counted", lambda places, pooling: places > -9)
    with pytest.raises(InputError, match=r"failed its check.*differ"):
        export(model)
    assert list(tmp_path.iterdir()) == [model]


def test_an_encoder_that_cannot_be_traced_is_refused(saved, monkeypatch):
    monkeypatch.setattr(onnx_folder, "trace", lambda *_: 1 / 0)
    with pytest.raises(InputError, match="cannot be written as ONNX: ZeroDivisionError"):
        export(saved(depth=0))
