"""A saved model in use."""

import csv
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading

import pandas as pd
import pytest
import tiny

import regraft
from regraft import InputError
from regraft.probing import comparison

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fitted(encoder_folder, tmp_path_factory):
    def fit(rows, family="roberta"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(comparison, "fit_baselines", lambda problem: [])
            out = tmp_path_factory.mktemp("run")
            return regraft.probe(
                rows, encoder=encoder_folder(family), layers=2, out=out, quiet=True
            )

    return fit


@pytest.fixture(scope="module")
def run(fitted):
    return fitted(tiny.rows("class", 150))


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.model, tmp_path / "moved here")


def test_moved_and_loaded_offline_in_a_new_process(run, copy, tmp_path):
    texts = ["Well,it's fine!", "", "parcel driver late"]
    done = subprocess.run(
        [sys.executable, "-m", "regraft", "predict", copy],
        input="\n".join(texts),
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")},
        capture_output=True,
        text=True,
        check=True,
    )
    first, blank, last = map(json.loads, done.stdout.splitlines())
    assert first["scores"] == pytest.approx(
        regraft.load(run.folder).predict(texts)[0].scores, abs=1e-5
    )
    assert sum(first["scores"].values()) == pytest.approx(1, abs=1e-5)
    assert (blank, last["label"]) == ({"label": None, "blank": True}, "post")
    assert "Warning" not in done.stderr


def test_a_baseline_predicts_without_torch(encoder_folder, tmp_path):
    run = regraft.probe(
        tiny.rows("class", 150), encoder=encoder_folder("bert"), layers=3, out=tmp_path / "run"
    )
    script = (
        "import regraft, sys; (answer,) = regraft.load(sys.argv[1]).predict(['parcel late']);"
        "print(answer.label, 'torch' in sys.modules)"
    )
    assert run.best.baseline
    assert (
        subprocess.check_output([sys.executable, "-c", script, run.model], text=True)
        == "post False\n"
    )


def test_an_endless_stream(run):
    predictions = regraft.load(run.model).stream(
        itertools.cycle(["parcel driver late", "invoice card price"])
    )
    assert [each.label for each in itertools.islice(predictions, 30)] == ["post", "money"] * 15


def test_a_pandas_column_with_gaps(run):
    for dtype in (object, "string"):
        predictions = regraft.load(run.model).predict(
            pd.Series(["box", None, " ", float("nan")], dtype=dtype)
        )
        assert [each.blank for each in predictions] == [False, True, True, True]


@pytest.mark.parametrize(
    "texts", [[("a", "b")], [7], [{"text": "a"}], pd.DataFrame({"text": ["a"]})]
)
def test_input_of_the_wrong_shape(run, texts):
    with pytest.raises(InputError):
        regraft.load(run.model).predict(texts)


def test_labels_come_back_with_their_type(fitted):
    run = fitted([row | {"label": row["label"] == "post"} for row in tiny.rows("class", 100)])
    assert regraft.load(run.model).predict(["parcel driver late"])[0].label is True


def test_spans_have_character_offsets(fitted):
    model = regraft.load(fitted(tiny.rows("spans", 200), family="bert").model)
    text = "my  invoice is not the\tparcel"
    raw, split = model.predict([text, text.split()])
    assert raw.words == split.words == text.split()
    assert [(span.start, span.end, span.text) for span in raw.spans] == [
        (4, 11, "invoice"),
        (23, 29, "parcel"),
    ]
    assert [(span.start, span.end) for span in split.spans] == [(3, 10), (22, 28)]


def test_the_table_is_written_back(run, tmp_path):
    (tmp_path / "new.csv").write_text("id,text\n1,parcel driver late\n2,\n3,invoice card price\n")
    table = regraft.predict(run.model, tmp_path / "new.csv", out=tmp_path / "out.csv")
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["id"], row["predicted"]) for row in csv.DictReader(file)]
    assert rows == [("1", "post"), ("2", ""), ("3", "money")]


def test_slices_add_up(run):
    rows = [
        row | {"source": "ab"[index % 2]} for index, row in enumerate(tiny.rows("class", 40, 1))
    ]
    rows[0]["label"] = "never seen"
    result = regraft.evaluate(run.model, rows, metric="accuracy", slice="source")
    assert [(each.value, each.examples) for each in result.slices] == [("a", 20), ("b", 20)]
    assert sum(each.score for each in result.slices) / 2 == result.score < 100


def test_a_changed_tokenizer_is_noticed(copy):
    path = copy / "encoder" / "tokenizer.json"
    definition = json.loads(path.read_text(encoding="utf-8"))
    definition["model"]["merges"] = []
    path.write_text(json.dumps(definition), encoding="utf-8")
    with pytest.raises(InputError, match="no longer splits text"):
        regraft.load(copy)


@pytest.mark.parametrize(
    "name",
    ["regraft.json", "head.safetensors", "encoder/model.safetensors", "encoder/tokenizer.json"],
)
def test_a_cut_off_file(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(InputError, match="moved here"):
        regraft.load(copy)


def test_a_newer_format(copy):
    (copy / "regraft.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade regraft"):
        regraft.load(copy)


def test_a_run_is_accepted_as_an_encoder(run, load):
    assert load(run.folder).traits.depth == load(run.model).traits.depth == 2


def test_a_model_holds_only_its_card_safetensors_and_json(run):
    files = {path for path in run.model.rglob("*") if path.is_file()} - {run.model / "README.md"}
    assert {path.suffix for path in files} == {".json", ".safetensors"}


@pytest.mark.hub
def test_a_downloaded_folder_is_the_same_encoder(published, load, tmp_path):
    original = published("intfloat/e5-small-v2")
    folders = regraft.download(original.name, out=tmp_path)
    assert regraft.download(original.name, out=tmp_path) == folders
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))
    copy = load(folders[original.name].rename(tmp_path / "any name"))
    assert (copy.fingerprint, copy.revision) == (original.fingerprint, original.revision)


def test_whoever_can_read_the_manifest_can_read_the_weights(run):
    assert len({path.stat().st_mode for path in run.model.rglob("*") if path.is_file()}) == 1


def test_each_line_of_a_live_pipe_is_answered_before_the_next(run):
    command = [sys.executable, "-m", "regraft", "predict", run.model]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        for text, label in [("parcel driver late", "post"), ("invoice card price", "money")] * 2:
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["label"] == label
        watchdog.cancel()
