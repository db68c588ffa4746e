import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys

import jsonl
import numpy as np
import pandas as pd
import pytest
import tiny

import regraft
from regraft import InputError
from regraft.probing import probers

pytestmark = pytest.mark.slow

KINDS = ["class", "multilabel", "number", "pair", "tags", "spans"]


def scores(run):
    return [(row.dev, row.test, row.interval, row.standing, row.penalty) for row in run.rows]


@pytest.fixture
def probe(encoder_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(data, family="bert", **options):
        return regraft.probe(data, **{"encoder": encoder_folder(family), "quiet": True} | options)

    return run


@pytest.fixture
def no_baseline_wins(monkeypatch):
    """Words give these answers away, so TF-IDF would be the model under test."""
    from regraft.probing import comparison

    fit = comparison.fit_baselines
    monkeypatch.setattr(comparison, "fit_baselines", lambda problem: fit(problem)[:1])


def noisy(kind, count, seed):
    """One example in five has the label of another, so that no score is a round 100."""
    rows = tiny.rows(kind, count, seed)
    for row, other in zip(rows[::5], rows[1::5], strict=True):
        row["label"] = row["label"][::-1] if "tokens" in row else other["label"]
    return rows


def check_saved_model(probe, kind, tmp_path, **options):
    train, dev, test = (
        jsonl.write(tmp_path / f"{name}.jsonl", noisy(kind, count, seed))
        for seed, (name, count) in enumerate([("train", 300), ("dev", 100), ("test", 100)])
    )
    run = probe(train, dev=dev, test=test, **options)
    assert run.results.tasks[0].kind == kind.replace("pair", "class")
    assert run.best.test > max(row.test for row in run.rows if row.method == "majority") + 10
    assert regraft.evaluate(run.model, test).score == pytest.approx(run.best.test, abs=0.1)
    stored = [
        each for each in jsonl.read(run.folder / run.best.predictions) if each["split"] == "test"
    ]
    for prediction, entry in zip(regraft.predict(run.model, test), stored, strict=True):
        if kind == "number":
            assert prediction.value == pytest.approx(entry["predicted"], abs=0.1)
        else:
            assert entry["predicted"] in (prediction.label, prediction.labels)
    return run


@pytest.mark.usefixtures("no_baseline_wins")
@pytest.mark.parametrize("kind", KINDS)
def test_the_saved_encoder_model_gives_the_reported_score(probe, kind, tmp_path):
    run = check_saved_model(probe, kind, tmp_path, family="gpt2" if kind == "tags" else "bert")
    assert not run.best.baseline
    assert run.best.pooling == ("last" if kind == "tags" else "mean")
    pairings = {row.pairing for row in run.rows if not row.baseline}
    assert pairings == ({"joined", "apart"} if kind == "pair" else {None})


@pytest.mark.usefixtures("no_baseline_wins")
@pytest.mark.parametrize("pairing", ["joined", "apart"])
def test_both_pairings_can_be_saved(probe, pairing, tmp_path):
    run = check_saved_model(probe, "pair", tmp_path, pairing=pairing, layers=1, prefix="query: ")
    assert (run.best.pairing, run.results.encoders[0].prefix) == (pairing, "query: ")


@pytest.mark.parametrize("kind", KINDS)
def test_a_baseline_that_wins_is_the_model_handed_over(probe, kind, tmp_path, monkeypatch):
    from regraft.probing import features

    monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(features, "compact", lambda vectors: np.zeros(vectors.shape, np.float16))
    run = check_saved_model(probe, kind, tmp_path, layers=0)
    assert run.best.baseline
    assert "No encoder beat" in run.report.read_text(encoding="utf-8")


def test_the_run_folder(probe):
    run = probe(pd.DataFrame(noisy("class", 100, 0)), seed=3)
    results = json.loads((run.folder / "results.json").read_text(encoding="utf-8"))
    assert {path.name for path in run.folder.iterdir()} == {
        "results.json",
        "report.html",
        "predictions",
        "data.json.gz",
        "model",
    }
    assert (results["format"], results["command"], results["seed"]) == (1, "probe", 3)
    assert results["versions"]["regraft"] == regraft.__version__
    assert {"total", "extract", "fit"} <= results["seconds"].keys()
    assert [row["layer"] for row in results["rows"]] == [0, 1, 2, 3, None, None]
    sizes = [row["parameters"] for row in results["rows"][:4]]
    assert sizes == sorted(set(sizes))
    for row in results["rows"]:
        assert row["interval"][0] <= row["test"] <= row["interval"][1]
        assert row["latency_ms"] > 0
        assert len(jsonl.read(run.folder / row["predictions"])) == 100
    assert run.best.dev == max(row.dev for row in run.rows)
    assert run.best.corrected
    assert run.best.test <= run.best.dev
    assert run.results.tasks[0].model.refit


def test_test_labels_decide_nothing(probe):
    train, test = noisy("class", 200, 0), tiny.rows("class", 60, 1)
    wrong = [row | {"label": other["label"]} for row, other in zip(test, test[::-1], strict=True)]
    first, second = probe(train, test=[test]), probe(train, test=[wrong])
    assert [(row.dev, row.penalty, row.standing) for row in first.rows] == [
        (row.dev, row.penalty, row.standing) for row in second.rows
    ]
    assert first.results.picks == second.results.picks
    assert (first.model / "head.safetensors").read_bytes() == (
        second.model / "head.safetensors"
    ).read_bytes()
    assert first.best.test > second.best.test + 20


def test_the_printed_command_repeats_the_run_in_another_process(probe, tmp_path):
    data = jsonl.write(tmp_path / "my data.jsonl", noisy("multilabel", 150, 0))
    run = probe(
        data, layers="1-2", pooling=["max", "last"], metric="micro_f1", seed=5, examples=False
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "REGRAFT_CACHE": str(tmp_path / "cold")}
    command = [sys.executable, "-m", *shlex.split(run.results.invocation), "--out", "again"]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    from regraft.core.runs import open_labelled_run

    assert scores(open_labelled_run("again")) == scores(run)
    assert open_labelled_run("again").results.picks == run.results.picks


@pytest.mark.usefixtures("no_baseline_wins")
def test_lean_is_the_cheapest_tied_row_and_can_be_saved(probe):
    run = probe(noisy("class", 200, 0), layers="1-3", tolerance=20, pick="lean")
    assert [row.tied for row in run.rows] == [True, True, True, False]
    assert run.lean.layer == 1
    assert json.loads((run.model / "encoder" / "config.json").read_text())["num_hidden_layers"] == 1


def test_little_data_is_never_a_tie(probe):
    run = probe(tiny.rows("class", 60))
    assert [row for row in run.rows if row.tied] == [run.best]
    assert "undecided" in {row.standing for row in run.rows}


@pytest.mark.parametrize("kind", ["class", "multilabel"])
@pytest.mark.parametrize("baseline", [False, True])
def test_refit_learns_a_label_that_only_the_test_set_has(probe, kind, baseline, request):
    if not baseline:
        request.getfixturevalue("no_baseline_wins")
    label = "zoo" if kind == "class" else ["zoo"]
    extra = [{"text": f"zebra zebra giraffe {word}", "label": label} for word in tiny.FILLER]
    run = probe(tiny.rows(kind, 150), test=[tiny.rows(kind, 30, 1) + extra], refit=True, layers=1)
    (prediction,) = regraft.load(run.model).predict(["zebra zebra giraffe"])
    assert max(prediction.scores, key=prediction.scores.get) == "zoo"
    assert (
        "Fitted on all 192 examples. Its score belongs to the earlier fit on 150"
        in run.results.tasks[0].model.note
    )


def test_labels_absent_from_training_count_as_errors(probe):
    train = [row for row in tiny.rows("class", 150) if row["label"] != "app"]
    test = tiny.rows("class", 200, 1)
    test = [
        row
        for name, n in (("money", 4), ("post", 4), ("app", 2))
        for row in [r for r in test if r["label"] == name][:n]
    ]
    run = probe(train, test=[test], metric="accuracy")
    assert max(row.test for row in run.rows) == 80
    assert any("app" in warning for warning in run.results.tasks[0].warnings)


def test_overlap_is_reported_with_the_clean_score(probe):
    train = tiny.rows("class", 150)
    copies = [train[0], train[1], train[2] | {"text": "  " + train[2]["text"].upper()}]
    clean = [row | {"label": "post"} for row in tiny.rows("class", 7, 1)]
    run = probe(train, test=[copies + clean], metric="accuracy")
    overlap = run.results.tasks[0].overlap
    assert (overlap.copies, overlap.clean_examples) == (3, 7)
    assert overlap.clean_score == regraft.evaluate(run.model, clean).score != run.best.test


def test_tiny_classes_are_kept(probe):
    labels = ["a"] * 40 + ["b"] * 40 + ["c", "c", "d"]
    run = probe(
        {"text": [f"{label} parcel {n}" for n, label in enumerate(labels)], "label": labels}
    )
    assert regraft.load(run.model).labels == ["a", "b", "c", "d"]


@pytest.mark.usefixtures("no_baseline_wins")
def test_a_sentence_of_700_words_has_all_its_entities_scored(probe):
    words = ["invoice" if index % 70 == 69 else "the" for index in range(700)]
    test = [{"tokens": words, "label": ["O" if word == "the" else "B-THING" for word in words]}]
    run = probe(tiny.rows("spans", 100), test=[test], layers=1)
    assert run.results.tasks[0].breakdown.classes[0].support == 10
    assert run.results.encoders[0].tokenizing.long_inputs == 1
    assert any("overlapping windows: 1" in warning for warning in run.results.tasks[0].warnings)
    assert len(regraft.load(run.model).predict([words])[0].labels) == 700


def test_a_failing_candidate_does_not_stop_the_others(probe, encoder_folder, tmp_path):
    broken = shutil.copytree(encoder_folder("gpt2"), tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut off")
    run = probe(tiny.rows("class", 50), encoder=[broken, "./absent", encoder_folder("t5")])
    assert [failure.encoder for failure in run.results.failures] == ["./absent", str(broken)]
    assert len(run.results.encoders) == 1
    with pytest.raises(InputError, match="no encoder could be used"):
        probe(tiny.rows("class", 50), encoder=broken, out="none")
    assert not (tmp_path / "none").exists()


def test_a_tokenizer_that_spells_letter_by_letter_is_noticed(probe, encoder_folder, tmp_path):
    folder = shutil.copytree(encoder_folder("gpt2"), tmp_path / "letters")
    definition = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    definition["model"]["merges"] = []
    (folder / "tokenizer.json").write_text(json.dumps(definition), encoding="utf-8")
    run = probe(tiny.rows("class", 50), encoder=[folder, encoder_folder("gpt2")], layers=0)
    (warning,) = [each for each in run.results.tasks[0].warnings if "very finely" in each]
    assert warning.startswith(str(folder))


def test_no_examples_keeps_texts_out_of_the_folder(probe):
    rows = [row | {"text": f"{row['text']} confidentialword"} for row in noisy("class", 100, 0)]
    rows.append(rows[0] | {"label": "post" if rows[0]["label"] != "post" else "app"})

    def leaks(run):
        files = (path for path in run.folder.rglob("*") if path.is_file())
        return {path.name for path in files if b"confidentialword" in path.read_bytes()}

    assert leaks(probe(rows)) == {"results.json", "report.html", "examples.jsonl"}
    assert leaks(probe(rows, examples=False)) == set()


def test_a_finished_run_is_never_overwritten(probe):
    first, second = probe(tiny.rows("class", 50)), probe(tiny.rows("class", 50))
    assert second.folder.name == f"{first.folder.name}-2"
    with pytest.raises(InputError, match="not overwritten"):
        probe(tiny.rows("class", 50), out=first.folder)


@pytest.mark.usefixtures("empty_cache")
def test_a_stopped_run_resumes_to_the_same_result(probe, monkeypatch, tmp_path):
    rows, fit, calls = noisy("class", 100, 0), probers.fit_candidate, []

    def stopping_once(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(probers, "fit_candidate", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        probe(rows, out="run")
    assert not (tmp_path / "run").exists()
    resumed = probe(rows, out="run")
    assert (len(calls), resumed.results.encoders[0].encoded) == (5, 0)
    assert scores(resumed) == scores(probe(rows))


@pytest.mark.usefixtures("empty_cache")
def test_two_runs_at_once_under_a_tight_limit(probe, encoder_folder, tmp_path):
    from regraft.core.runs import open_labelled_run

    # The same words under other labels: the runs share features, and neither finds its fits made.
    files = {
        out: jsonl.write(tmp_path / f"{out}.jsonl", noisy(kind, 300, 0))
        for out, kind in (("a", "spans"), ("b", "tags"))
    }
    command = [sys.executable, "-m", "regraft", "probe", "-e", encoder_folder("bert")]
    options = {"env": os.environ | {"REGRAFT_CACHE_LIMIT": "300kB"}, "text": True}
    runs = [
        subprocess.Popen([*command, data, "--out", out], stderr=subprocess.PIPE, **options)
        for out, data in files.items()
    ]
    for run in runs:
        assert "groups of layers" in run.communicate()[1]
        assert run.returncode == 0
    for out, data in files.items():
        assert scores(open_labelled_run(out)) == scores(probe(data))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "3-1"}, "--layers '3-1' is not understood"),
        ({"layers": 9}, "its layers are 0 to 3"),
        ({"pooling": "maen"}, "Did you mean 'mean'"),
        ({"pairing": "apart"}, "is for pairs"),
        ({"tolerance": float("nan")}, "--tolerance"),
        ({"precision": "int8"}, "--precision"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_mistakes_in_the_call(probe, options, message):
    with pytest.raises(InputError, match=message):
        probe(tiny.rows("class", 50), **options)


@pytest.mark.hub
def test_the_sample_tickets_with_a_published_encoder(probe, published):
    name = published("sentence-transformers/all-MiniLM-L6-v2").name
    run = probe(tiny.EXAMPLES / "tickets.csv", encoder=name)
    assert run.best.interval[0] > max(row.interval[1] for row in run.rows if row.baseline)
    assert len(run.results.encoders[0].revision) == 40
    assert regraft.load(run.model).predict(["The app crashes on start."])[0].label == "bug"


@pytest.mark.hub
def test_part_of_speech_on_a_real_treebank(probe, published, shared, tmp_path):
    name, folder = published("distilbert/distilbert-base-uncased").name, shared / "words" / "ud_ewt"

    def part(split, first, every):
        text = gzip.decompress((folder / f"en_ewt-ud-{split}.conllu.gz").read_bytes())
        path = tmp_path / f"{split}-{first}.conllu"
        path.write_bytes(b"\n\n".join(text.split(b"\n\n")[first::every]))
        return path

    held = {"dev": part("dev", 1, 16), "test": (test := part("test", 0, 8))}
    run = probe(part("dev", 0, 4), **held, label="upos", encoder=name, layers=2)
    assert run.best.test > 90 > max(row.test for row in run.rows if row.baseline)
    assert regraft.evaluate(run.model, test).score == pytest.approx(run.best.test, abs=0.1)


@pytest.mark.usefixtures("no_baseline_wins", "empty_cache")
@pytest.mark.parametrize("kind", ["multilabel", "spans"])
def test_rounding_in_the_cache_does_not_reach_the_reported_score(
    probe, kind, tmp_path, monkeypatch
):
    from regraft.probing import candidates, features

    monkeypatch.setattr(features, "compact", lambda vectors: (vectors * 4).round().numpy() / 4)
    monkeypatch.setattr(candidates, "CLOSE_MARGIN", np.inf)
    monkeypatch.setattr(candidates, "MOST_CLOSE_CALLS", 100)
    check_saved_model(probe, kind, tmp_path, layers=2)


def test_probabilities_stay_calibrated_when_classes_are_weighted(probe):
    rows = tiny.rows("class", 900)
    for index, row in enumerate(rows):
        row["label"] = "rare" if row["label"] == "post" and index % 4 == 0 else "common"
    run = probe(rows, layers=0, metric="f1")
    assert run.best.weighting == "balanced"
    answers = [each for each in regraft.predict(run.model, rows) if each.label == "rare"]
    assert np.mean([each.scores["rare"] for each in answers]) == pytest.approx(0.25, abs=0.08)


def test_a_large_offset_costs_a_number_no_precision(probe):
    rows = tiny.rows("number", 100)
    plain = probe(rows, layers=1)
    far = probe([row | {"label": row["label"] + 1.7e9} for row in rows], layers=1)
    assert [row.dev for row in far.rows] == pytest.approx([row.dev for row in plain.rows], abs=0.02)
    assert [row.dev for row in far.rows if row.method == "majority"] == [0]
    near, moved = (
        regraft.load(run.model).predict(["parcel late"])[0].value for run in (plain, far)
    )
    assert moved - near == pytest.approx(1.7e9, abs=0.01)


def test_groups_widen_the_interval_when_they_differ(probe):
    rows = tiny.rows("class", 480)
    for index, row in enumerate(rows):
        row["author"] = f"author {index % 12}"
        row["label"] = "post" if index % 12 < 3 else row["label"]
    options = {"layers": 0, "metric": "accuracy", "label": "label"}
    widths = [
        np.ptp(probe(rows, group=group, **options).best.dev_interval) for group in (None, "author")
    ]
    assert widths[1] > 2 * widths[0]


def test_labels_that_mean_nothing_are_called_so(probe):
    rows = [row | {"label": "ab"[index % 2]} for index, row in enumerate(tiny.rows("class", 200))]
    run = probe(rows)
    assert run.results.tasks[0].chance == pytest.approx(50, abs=4)
    assert "not shown to beat guessing" in run.report.read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_baseline_wins")
def test_weights_that_change_during_the_run_are_not_handed_over(probe, tmp_path, monkeypatch):
    from regraft.probing import write_up

    folder, rank = tiny.save_encoder("bert", tmp_path / "live"), write_up.rank

    def retrained(*arguments, **options):
        tiny.save_encoder("bert", folder, seed=1)
        return rank(*arguments, **options)

    monkeypatch.setattr(write_up, "rank", retrained)
    with pytest.raises(InputError, match="changed during the run"):
        probe(tiny.rows("class", 50), encoder=folder, layers=1)


def test_a_folder_of_encoders_and_a_near_miss(probe, encoder_folder, tmp_path):
    for family in ("bert", "gpt2"):
        shutil.copytree(encoder_folder(family), tmp_path / "models" / family)
    run = probe(tiny.rows("class", 50), encoder=["models", "./models/gpt"], layers=0)
    assert len(run.results.encoders) == 2
    assert "gpt2'?" in run.results.failures[0].reason


def test_test_files_named_like_the_other_splits(probe, tmp_path):
    tests = [
        jsonl.write(tmp_path / f"{name}.jsonl", tiny.rows("class", 20, 1))
        for name in ("dev", "train")
    ]
    sizes = probe(tiny.rows("class", 50), test=tests, layers=0).results.tasks[0].sizes
    assert sizes == {"train": 50, "dev": 50, "dev (test)": 20, "train (test)": 20}
