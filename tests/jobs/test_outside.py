"""Hugging Face classifiers, against transformers' own outputs."""

import json
import shutil

import pytest
import tiny
import torch
import transformers
from numpy.testing import assert_allclose

import regraft
from regraft import InputError

TEXTS = ["My parcel is late again", "ok", "the invoice, please?", "cafe\u0301 box " * 3]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.fixture
def made(encoder_folder, tmp_path):
    def made(labels, family="bert", head="Sequence", **settings):
        folder = tmp_path / f"model-{len(list(tmp_path.iterdir()))}"
        shutil.copytree(encoder_folder(family), folder)
        torch.manual_seed(0)
        model = getattr(transformers, f"AutoModelFor{head}Classification").from_pretrained(
            folder, id2label=dict(enumerate(labels)), initializer_range=1.0, **settings
        )
        (folder / "model.safetensors").unlink()  # Its weights may still be mapped from there.
        model.save_pretrained(folder)
        return folder, model.eval(), transformers.AutoTokenizer.from_pretrained(folder)

    return made


@torch.no_grad()
def logits(model, tokenizer, inputs, **how):
    each = ([item] if isinstance(item, str) else item for item in inputs)
    return torch.cat([model(**tokenizer(*e, return_tensors="pt", **how)).logits for e in each])


def scores(predictions):
    return [list(each.scores.values()) for each in predictions]


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "gpt2", "xlnet", "bart"])
def test_classes_of_texts_and_pairs(made, family):
    folder, model, tokenizer = made(["a", "b", "c"], family)
    predictor, pairs = regraft.load(folder), list(zip(TEXTS, TEXTS[::-1], strict=True))
    for inputs in (TEXTS, pairs):
        expected = logits(model, tokenizer, inputs).softmax(1)
        blank, *found = predictor.predict([None, *inputs])
        assert blank.blank
        assert_allclose(scores(found), expected, atol=2e-5)
        assert [each.label for each in found] == ["abc"[at] for at in expected.argmax(1)]


def test_a_model_that_gives_nan_is_named(made):
    folder, model, _ = made(["a", "b"])
    model.classifier.bias.data.fill_(torch.nan)
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder)
    with pytest.raises(InputError, match="gives NaN"):
        regraft.load(folder).predict(TEXTS)


def test_segments_are_given_if_the_tokenizer_gives_them(made):
    folder, model, _ = made(["a", "b"])
    names = ["input_ids", "token_type_ids", "attention_mask"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_input_names=names)
    tokenizer.save_pretrained(folder)
    expected = logits(model, tokenizer, [TEXTS[:2]]).softmax(1)
    assert_allclose(scores(regraft.load(folder).stream([TEXTS[:2]])), expected, atol=2e-5)


def test_numbers_and_several_labels(made):
    folder, model, tokenizer = made(["LABEL_0"])
    found = [each.value for each in regraft.load(folder).predict(TEXTS)]
    assert_allclose(found, logits(model, tokenizer, TEXTS)[:, 0], atol=1e-4)
    folder, model, tokenizer = made("abcd", problem_type="multi_label_classification")
    found, expected = regraft.load(folder).predict(TEXTS), logits(model, tokenizer, TEXTS).sigmoid()
    assert_allclose(scores(found), expected, atol=2e-5)
    assert found[0].labels == [n for n, p in zip("abcd", expected[0], strict=True) if p > 0.5]


def test_a_long_input_is_cut_as_transformers_cuts_it_and_that_is_said(made):
    folder, model, tokenizer = made(["a", "b"])
    for long in ("late box " * 400, ("late box " * 200, "the refund " * 150)):
        with pytest.warns(UserWarning, match="512 pieces"):
            found = regraft.load(folder).predict([long])
        expected = logits(model, tokenizer, [long], truncation=True, max_length=512)
        assert_allclose(scores(found), expected.softmax(1), atol=2e-5)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_word_has_the_tag_of_its_first_piece(made, family):
    folder, model, tokenizer = made(TAGS, family, "Token")
    words = ["My", "xyzzy", "parcel", ",", "Oslo", "is", "late"]
    pieces = tokenizer([f" {word}" for word in words], is_split_into_words=True)
    tags = model(torch.tensor([pieces.input_ids])).logits[0].argmax(1)
    expected = [TAGS[tags[pieces.word_to_tokens(at).start]] for at in range(len(words))]
    assert len(set(expected)) > 1
    split, raw, long = regraft.load(folder).predict(
        [words, "My xyzzy parcel, Oslo is late", words * 100]
    )
    assert (split.kind, split.labels, raw.labels) == ("spans", expected, expected)
    assert len(long.labels) == 700


def test_what_cannot_answer_is_refused(made, encoder_folder, tmp_path):
    with pytest.raises(InputError, match=r"no head.*regraft probe"):
        regraft.load(encoder_folder("bert"))
    with pytest.raises(InputError, match="gives 2 numbers"):
        regraft.load(made("ab", problem_type="regression")[0])
    headless = shutil.copytree(encoder_folder("bert"), tmp_path / "headless")
    config = json.loads((headless / "config.json").read_text())
    config["architectures"] = ["BertForSequenceClassification"]
    (headless / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="would be random"):
        regraft.load(headless)


def test_pickled_weights_need_consent(made):
    folder, model, _ = made("ab")
    expected = regraft.load(folder).predict(TEXTS)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").rename(folder / "gone")
    with pytest.raises(InputError, match="--allow-pickle"):
        regraft.load(folder)
    found = regraft.load(folder, allow_pickle=True).predict(TEXTS)
    assert_allclose(scores(found), scores(expected), atol=1e-5)


@pytest.fixture
def judged(made):
    """A model of two classes, texts that get both, and which class each gets."""
    texts = [row["text"] for row in tiny.rows("class", 40)]

    def judged(labels):
        folder, model, tokenizer = made(labels)
        gaps = logits(model, tokenizer, texts).diff()[:, 0]
        model.classifier.bias.data[1] -= gaps.sort().values[19:21].mean()
        model.save_pretrained(folder)
        return folder, texts, logits(model, tokenizer, texts).argmax(1).tolist()

    return judged


@pytest.mark.parametrize(
    ("ours", "theirs", "label_map"),
    [
        (["NEGATIVE", "POSITIVE"], ["neg", "pos"], None),
        (["POSITIVE", "NEGATIVE"], [1, 0], None),
        (["LABEL_0", "LABEL_1"], [0, 1], None),
        (["cat", "dog"], ["y", "x"], ["cat=y", "dog=x"]),
    ],
)
def test_evaluate_matches_labels_by_name_number_or_meaning(judged, ours, theirs, label_map):
    folder, texts, answers = judged(ours)
    rows = [
        {"review": text, "label": theirs[answer ^ (at < 30)]}  # Most are wrong, and stay so.
        for at, (text, answer) in enumerate(zip(texts, answers, strict=True))
    ]
    found = regraft.evaluate(folder, iter(rows), metric="accuracy", label_map=label_map, quiet=True)
    assert found.score == 25


def test_labels_that_could_match_either_way_are_asked_about(judged):
    folder, texts, answers = judged(["cat", "dog"])
    rows = [{"text": text, "label": "xy"[at]} for text, at in zip(texts, answers, strict=True)]
    with pytest.raises(InputError, match="--label-map cat=x"):
        regraft.evaluate(folder, rows, quiet=True)


def test_predict_finds_the_texts_of_a_table(made):
    folder, model, tokenizer = made("abc")
    pairs = list(zip(TEXTS, TEXTS[::-1], strict=True))
    rows = [{"id": at, "premise": a, "hypothesis": b} for at, (a, b) in enumerate(pairs)]
    expected = logits(model, tokenizer, pairs).softmax(1)
    assert_allclose(scores(regraft.predict(folder, rows)), expected, atol=2e-5)


@pytest.mark.parametrize("head", ["QuestionAnswering", "MultipleChoice"])
def test_a_head_that_is_not_run_is_named(encoder_folder, tmp_path, head):
    folder = shutil.copytree(encoder_folder("bert"), tmp_path / "model")
    getattr(transformers, f"AutoModelFor{head}").from_pretrained(folder).save_pretrained(folder)
    for job in (regraft.evaluate, regraft.predict):
        with pytest.raises(InputError, match=f"BertFor{head}, whose head regraft does not run"):
            job(folder, [{"text": "ok", "label": "a"}])
