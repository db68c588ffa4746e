import json

import pytest
import transformers

import regraft
from regraft import InputError

TEXTS = ["Well,it's fine!", "my parcel was late and the driver lost the box"]


def export(model):
    return regraft.export(model, out=f"{model}-out", format="transformers", quiet=True)


@pytest.mark.parametrize(
    ("family", "kind", "design"),
    [
        ("bert", "class", {"pooling": "first", "depth": 2, "decision": {"scale": 0.7}}),
        ("bert", "multilabel", {"pooling": "mean", "depth": 1}),
        ("roberta", "class", {"pooling": "mean"}),
        ("distilbert", "number", {"pooling": "mean", "decision": {"origin": 20.0}}),
        ("modernbert", "class", {"pooling": "mean"}),
        ("xlnet", "class", {"pooling": "last"}),
        ("gpt2", "class", {"pooling": "last"}),
    ],
)
def test_the_pipeline_gives_regrafts_probabilities(saved, family, kind, design):
    model = saved(family, kind, **design)
    pipeline = transformers.pipeline("text-classification", str(export(model).folder))
    answers = pipeline(TEXTS, top_k=None, batch_size=2)
    for wanted, found in zip(regraft.load(model).predict(TEXTS), answers, strict=True):
        scores = {each["label"]: each["score"] for each in found}
        assert scores == pytest.approx(wanted.scores or {"label": wanted.value}, abs=1e-5)


def test_pairs(saved):
    assert export(saved(layout="joined", depth=1)).difference < 1e-5


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_word_labels(saved, family):
    model, text = saved(family, "tags", pooling="first"), "Parcels were unaccountably late today"
    pipeline = transformers.pipeline("token-classification", str(export(model).folder))
    found = {each["end"]: each["entity"] for each in pipeline(text)}
    starts = [0, *(index + 1 for index, letter in enumerate(text) if letter == " ")]
    firsts = [next(tag for end, tag in found.items() if end > start) for start in starts]
    assert firsts == regraft.load(model).predict([text])[0].labels


def test_thresholds_are_stated_as_probabilities(saved):
    result = export(saved(kind="multilabel", depth=1, decision={"cuts": (0, 1, -1)}))
    stated = json.loads((result.folder / "config.json").read_text())["regraft_thresholds"]
    assert stated == pytest.approx({"money": 0.5, "post": 0.731, "app": 0.269}, abs=1e-3)
    assert "does not apply the model's thresholds" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("family", "kind", "design", "way_out"),
    [
        ("bert", "class", {"pooling": "max"}, "with --pooling first."),
        ("albert", "class", {}, "with --pooling first."),
        ("gpt2", "class", {}, "with --pooling last."),
        ("gpt2", "class", {"pooling": "last", "depth": 1}, "with --layers last."),
        ("bert", "class", {"layout": "apart", "mix": True}, "--strategy full --pairing joined."),
        ("bert", "spans", {"decision": {"transitions": ((0,),)}}, "--no-crf --pooling first."),
        ("bert", "tree", {"head": "biaffine"}, "trees. Leave --format out to get ONNX."),
        ("llama", "class", {"pooling": "last"}, "to get ONNX."),
        ("t5", "class", {}, "to get ONNX."),
    ],
)
def test_what_cannot_be_exact_is_refused(saved, family, kind, design, way_out, tmp_path):
    model = saved(family, kind, **design)
    with pytest.raises(InputError) as refusal:
        export(model)
    assert str(refusal.value).endswith(way_out)
    assert list(tmp_path.iterdir()) == [model]


def test_a_prefix_is_refused(saved, encoder_folder, load):
    with pytest.raises(InputError, match='--prefix ""'):
        export(saved(encoder=load(encoder_folder("bert"), prefix="query: ")))
