"""The command, on models that a run wrote."""

import json
import shutil
import subprocess
import sys

import jsonl
import pytest
import tiny
import yaml

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.probing import comparison
from regraft.runtime.manifest import read_manifest
from regraft.shipping import quantise

TEST = tiny.rows("class", 80, seed=1)


@pytest.fixture(scope="module")
def fitted(encoder_folder, tmp_path_factory):
    def fit(rows, **how):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(comparison, "fit_baselines", lambda problem: [])
            out = tmp_path_factory.mktemp("run")
            encoder = encoder_folder("bert")
            return regraft.probe(rows, encoder=encoder, layers=1, out=out, quiet=True, **how)

    return fit


@pytest.fixture(scope="module")
def run(fitted):
    return fitted(tiny.rows("class", 90), test=TEST)


@pytest.fixture(scope="module")
def plain(run, tmp_path_factory):
    return regraft.export(run.folder, out=tmp_path_factory.mktemp("plain"), quiet=True)


def front_matter(folder):
    return yaml.safe_load((folder / "README.md").read_text(encoding="utf-8").split("---\n")[1])


def test_a_plain_export_scores_what_the_run_reported(run, plain):
    assert plain.original.score == plain.exported.score == run.best.test
    assert (plain.examples, plain.change, plain.warnings) == (80, None, [])
    assert "<p>The score is macro F1, on 80 " in plain._repr_html_()
    assert 0 < plain.exported.median_ms <= plain.exported.p95_ms
    assert read_manifest(plain.folder).score == read_manifest(run.model).score


def test_an_export_predicts_and_evaluates_without_torch(run, plain, tmp_path):
    jsonl.write(tmp_path / "test.jsonl", TEST)
    script = """if True:
        import sys, regraft
        model, data = sys.argv[1:]
        print(regraft.load(model).predict(["parcel driver late"])[0].label)
        print(len(list(regraft.predict(model, data))), regraft.evaluate(model, data).score)
        print({"torch", "transformers", "onnx"} & set(sys.modules))"""
    command = [sys.executable, "-c", script, plain.folder, tmp_path / "test.jsonl"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["post", "80", str(run.best.test), "set()"]


def test_a_real_drop_is_a_warning_and_is_the_score_that_is_kept(run, tmp_path, monkeypatch):
    exact = quantise._rounded
    monkeypatch.setattr(quantise, "_rounded", lambda matrix, largest: exact(matrix, 999 * largest))
    source = shutil.copytree(run.folder, tmp_path / "run")
    fields = {"library_name": "regraft", "model-index": [{"name": "a", "results": [99]}], "z": 1}
    (source / "model" / "README.md").write_text(f"---\n{yaml.safe_dump(fields)}---\n# A card\n")
    result = regraft.export(source, out=tmp_path / "out", int8=True, quiet=True)
    assert result.change[1] < 0
    assert "points lower. Export without --int8" in result.warnings[0]
    kept = read_manifest(result.folder).score.value
    assert kept == result.exported.score == regraft.evaluate(result.folder, TEST, quiet=True).score
    assert front_matter(result.folder) == {"library_name": "onnx", "z": 1}
    assert "# A card\n\n## This export" in (result.folder / "README.md").read_text()


def test_examples_that_the_model_saw_give_it_no_score(fitted, tmp_path):
    rows = [row | {"label": len(row["label"])} for row in tiny.rows("class", 60)]
    run = fitted(rows, kind="class")
    result = regraft.export(run.folder, out=tmp_path, int8=True, quiet=True)
    assert result.original.score > 80
    assert "both scores are too high" in result.notes[0]
    assert read_manifest(tmp_path).score is None


def test_a_moved_model_is_scored_only_on_data_that_is_given(run, tmp_path, capsys):
    model = str(shutil.copytree(run.model, tmp_path / "model"))
    main(["export", model, "--out", str(tmp_path / "a"), "--threads", "1"])
    assert "No score was measured" in capsys.readouterr().out
    data = tmp_path / "[bold]new.jsonl"
    jsonl.write(data, TEST)
    main(["export", model, "--out", str(tmp_path / "b"), "--int8", "--data", str(data), "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["source"] == "examples of [bold]new.jsonl"
    assert printed["change"][0] < 0 < printed["change"][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "onxx"}, "Did you mean 'onnx'"),
        ({"format": "transformers", "int8": True}, "--int8 is for ONNX"),
        ({"threads": 0}, "1 or more"),
        ({"label": "topic"}, "columns of --data"),
    ],
)
def test_mistakes(run, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        regraft.export(run.folder, out=tmp_path, **options)


def test_nothing_is_written_over_or_into_a_model(run, plain, tmp_path):
    with pytest.raises(InputError, match="is not overwritten"):
        regraft.export(run.folder, out=plain.folder)
    with pytest.raises(InputError, match="inside the model's own folder"):
        regraft.export(run.folder, out=run.model / "onnx")
    with pytest.raises(InputError, match="an export already"):
        regraft.export(plain.folder, out=tmp_path)


def test_a_baseline_is_refused(run, tmp_path):
    manifest = read_manifest(run.model).model_copy(update={"encoder": None, "method": "tfidf"})
    (tmp_path / "regraft.json").write_text(manifest.model_dump_json())
    with pytest.raises(InputError, match=r"tfidf baseline.*regraft.load runs it"):
        regraft.export(tmp_path, out=tmp_path / "out")


def test_without_the_extra(run, plain, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="needs the 'onnx' extra"):
        regraft.export(run.folder, out=tmp_path)
    with pytest.raises(InputError, match="needs the 'onnx' extra"):
        regraft.load(plain.folder)


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json"])
def test_a_damaged_file_is_named(plain, name, tmp_path):
    copy = shutil.copytree(plain.folder, tmp_path / "copy")
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(InputError, match=f"{name}: cannot be loaded"):
        regraft.load(copy)
