import enum
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
import tiny
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import regraft
from regraft import Classifier, Embedder, InputError
from regraft.estimators.labels import labels_of
from regraft.estimators.table import dev_rows
from regraft.probing import features

pytestmark = [pytest.mark.filterwarnings("ignore:No layer beat"), pytest.mark.slow]

FRAME = pd.DataFrame(tiny.rows("class", 60))
TEXTS, TOPICS = FRAME["text"].tolist(), FRAME["label"].tolist()
Team = enum.Enum("Team", list(tiny.TOPICS))


@pytest.fixture(scope="module", autouse=True)
def _no_report():
    """Drawing one takes half of a tiny run."""
    with mock.patch("regraft.reporting.page.write_report"):
        yield


@pytest.fixture(scope="module")
def bert(encoder_folder):
    return encoder_folder("bert")


@pytest.mark.parametrize("estimator", [Classifier(), Embedder()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [  # The others feed it numbers.
        "do_not_raise_errors_in_init_or_set_params",
        "estimator_cloneable",
        "estimator_repr",
        "estimator_tags_renamed",
        "estimators_unfitted",
        "get_params_invariance",
        "mixin_order",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "set_params",
        "valid_tag_types",
    ],
)
def test_scikit_learns_checks(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


def test_a_fitted_estimator_needs_no_folder(bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "encoder")
    classifier = Classifier(folder, layers=[0, 1]).fit(FRAME[["text"]], FRAME["label"])
    embedder = Embedder(folder, layer=1, cache=False).fit(TEXTS)
    shutil.rmtree(folder)
    joblib.dump(classifier, tmp_path / "dump")
    probabilities = joblib.load(tmp_path / "dump").predict_proba(TEXTS)
    np.testing.assert_array_equal(probabilities, classifier.predict_proba(np.array(TEXTS)))
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert classifier.classes_[probabilities.argmax(1)].tolist() == TOPICS
    copy = pickle.loads(pickle.dumps(embedder))
    np.testing.assert_array_equal(copy.transform(TEXTS), embedder.transform(TEXTS))

    saved = classifier.save(tmp_path / "model")
    assert regraft.evaluate(saved, FRAME).score == 100
    assert (saved / "README.md").is_file()
    with pytest.raises(InputError, match="not overwritten"):
        classifier.save(saved)
    with pytest.raises(NotFittedError):
        clone(classifier).save(tmp_path / "other")


@pytest.mark.parametrize(
    "labels", [(-1, 0, 10), (True, False, False), ("a", " a", ""), ("[1, 2]", "NA", 1), tuple(Team)]
)
def test_labels_come_back_as_given_and_no_row_is_dropped(bert, labels):
    texts = [*TEXTS, "", " ", None, np.nan, 404]
    y = [labels[list(tiny.TOPICS).index(topic)] for topic in TOPICS] + [labels[0]] * 5
    classifier = Classifier(bert, layers=0).fit(texts, y)
    assert classifier.results_.tasks[0].model.fitted_on == len(texts)
    answers = classifier.predict(texts).tolist()
    assert set(map(repr, answers)) == set(map(repr, labels))
    assert np.mean([got == wanted for got, wanted in zip(answers, y, strict=True)]) > 0.9


def test_several_labels_a_row(bert):
    rows = tiny.rows("multilabel", 90)
    y = np.array([[name in row["label"] for name in ("post", "never", "app")] for row in rows], int)
    texts = [row["text"] for row in rows]
    classifier = Classifier(bert, layers=0).fit(texts, y)
    assert not y.any(1).all()
    assert classifier.results_.tasks[0].model.fitted_on == 90
    answers, probabilities = classifier.predict(texts), classifier.predict_proba(texts)
    assert (answers.shape, answers.dtype, probabilities.shape) == (y.shape, y.dtype, y.shape)
    assert (answers == y).mean() > 0.9
    assert not probabilities[:, 1].any()


def test_pairs(bert):
    frame = pd.DataFrame(tiny.rows("pair", 60))
    pairs = frame[["text", "text2"]]
    classifier = Classifier(bert, layers=0).fit(pairs, frame["label"])
    assert classifier.score(list(pairs.itertuples(index=False)), frame["label"]) > 0.9
    with pytest.raises(InputError, match="has the columns"):
        classifier.predict(frame[["text2", "text"]])
    with pytest.raises(InputError, match="fitted on pairs"):
        classifier.predict(TEXTS)
    for pairing, width in (("apart", 4 * tiny.WIDTH + 1), ("joined", tiny.WIDTH)):
        embedder = Embedder(bert, pairing=pairing).fit(pairs)
        stored = embedder.transform(pairs)
        assert stored.shape == (60, width) == (60, len(embedder.get_feature_names_out()))
        exact = embedder.set_params(cache=False).transform(pairs)
        np.testing.assert_allclose(stored, exact, atol=5e-3)


def test_the_encoder_is_kept_when_a_baseline_wins(bert, tmp_path):
    unknown_to_it = [
        text.translate({code: code + 975 for code in range(97, 123)}) for text in TEXTS
    ]
    with pytest.warns(UserWarning, match="No layer beat the TF-IDF baseline"):
        classifier = Classifier(bert, layers=1).fit(unknown_to_it, TOPICS)
    assert (classifier.encoder_, classifier.layer_) == (str(bert), 1)
    assert (classifier.save(tmp_path / "model") / "encoder").is_dir()


@pytest.mark.parametrize("large_from", [2000, 50])
def test_tuning_trains_once_on_all_but_the_dev_rows(bert, large_from, monkeypatch):
    for module in ("tasks.splits", "estimators.classifier"):
        monkeypatch.setattr(f"regraft.{module}.ENOUGH_FOR_HOLDOUT", large_from)
    classifier = Classifier(bert, strategy="full", layers=1, epochs=0.5, batch_size=64, rate=1e-3)
    results = classifier.fit(TEXTS, TOPICS).results_
    saved = results.tasks[0].model
    assert (saved.fitted_on, results.rows[saved.row].training.fits) == (54, 1)
    assert pickle.loads(pickle.dumps(classifier)).predict_proba(TEXTS).shape == (60, 3)


def test_dev_rows_are_stratified_and_spare_a_labels_only_row():
    _, marks = labels_of([0] * 80 + [1] * 19 + [2])
    for seed in range(5):
        assert marks[dev_rows(marks, 0.1, seed)].sum(0).tolist() == [8, 2, 0]


def test_cross_validation_encodes_each_text_once(bert, empty_cache, monkeypatch):
    encoded, pool = [], features.pooled_layers
    monkeypatch.setattr(
        features, "pooled_layers", lambda *given: encoded.extend(given[1]) or pool(*given)
    )
    columns = make_column_transformer(
        (Embedder(bert, layer=1), "text"), ("passthrough", ["number"])
    )
    pipeline, frame = make_pipeline(columns, LogisticRegression()), FRAME.assign(number=1)
    cross_val_score(pipeline, frame, TOPICS, cv=3, error_score="raise")
    assert len(encoded) == len(set(TEXTS))
    names = columns.set_output(transform="pandas").fit_transform(frame).columns
    assert (names[0], len(names)) == ("embedder__embedder0", tiny.WIDTH + 1)


def test_a_grid_search(bert):
    search = GridSearchCV(Classifier(bert), {"layers": [0]}, cv=2, error_score="raise")
    assert search.fit(FRAME["text"], FRAME["label"]).best_score_ > 0.6


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("one text", TOPICS, "X is a str"),
        (np.ones((60, 1)), TOPICS, "no text"),
        (FRAME.assign(third=""), TOPICS, r"shape \(60, 3\)"),
        ([("a", "b"), "c"], [0, 1], r"X\[0\] holds a tuple"),
        (TEXTS, TOPICS[1:], "y has 59"),
        (TEXTS, [*TOPICS[1:], None], r"y\[59\] is missing"),
        (TEXTS, np.linspace(0, 1, 60), "continuous"),
        (TEXTS, ["a"] * 60, "one class"),
        (TEXTS[:2], [["a"], ["a", "b"]], "MultiLabelBinarizer"),
        (TEXTS, np.full((60, 2), 2), "only 0 and 1"),
    ],
)
def test_mistakes(bert, X, y, message):
    with pytest.raises(InputError, match=message):
        Classifier(bert).fit(X, y)


def test_a_layer_that_is_not_there(bert):
    with pytest.raises(InputError, match="layer is 0 to 3"):
        Embedder(bert, layer=4).fit(TEXTS)


def test_without_the_extra():
    script = """
import sys, regraft
assert not {"torch", "sklearn"} & sys.modules.keys() and "Classifier" in dir(regraft)
del sys.modules["regraft"]
sys.modules["sklearn"] = None
import regraft
assert not {"Classifier", "Embedder"} & {*dir(regraft), *regraft.__all__}
regraft.Embedder
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert re.match("ImportError: .*'sklearn' extra", done.stderr.splitlines()[-1])


def test_the_manuals_example(bert, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "sklearn.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    shutil.copytree(tiny.EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(code.replace('"sentence-transformers/all-MiniLM-L6-v2"', repr(str(bert))), {})
    assert (tmp_path / "ticket-model" / "regraft.json").is_file()
