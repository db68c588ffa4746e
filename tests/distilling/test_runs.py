import json
import random

import numpy as np
import pytest
import tiny

import regraft
from regraft.cli import main
from regraft.reporting.distillation import DistilledOutcome
from regraft.training.stepping import Stepper
from regraft.tuning.plan import cut_rate

pytestmark = pytest.mark.slow


def texts(count, seed=7):
    return [{"text": row["text"]} for row in tiny.rows("class", count, seed)]


def by_method(run):
    return {row.method: row for row in run.rows}


def record(run):
    return run.results.tasks[0].distillation


def test_a_student_with_another_tokenizer_learns_from_the_teacher_alone(
    distil, teacher, encoder_folder, splits, tmp_path
):
    options = {"student": encoder_folder("roberta"), "layers": 1, "unlabelled": texts(100)}
    run = distil(teacher("class"), **options, label_weight=0, steps=40, rate=3e-3)
    rows, test = by_method(run), splits("class")["test"]
    assert list(rows) == ["teacher", "distilled", "alone", "cut"]
    assert run.saved is rows["distilled"]
    assert rows["teacher"].test == teacher("class").saved.test
    assert rows["distilled"].test > 80
    assert rows["distilled"].parameters == rows["alone"].parameters < rows["teacher"].parameters
    assert record(run).kept == pytest.approx(100 * run.saved.test / rows["teacher"].test, abs=0.02)
    assert regraft.evaluate(run.folder, test, quiet=True).score == run.saved.test
    regraft.export(run.folder, out=tmp_path / "onnx", quiet=True)
    assert regraft.evaluate(tmp_path / "onnx", test, quiet=True).score == run.saved.test
    assert "Score against latency" in regraft.report(run.folder).read_text(encoding="utf-8")
    assert record(distil(teacher("class"), **options, compare=False)).asked == 0
    with pytest.raises(regraft.InputError, match="as an encoder"):
        regraft.tune(run.folder)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("spans", "outputs"),
        ("multilabel", "distilbert"),
        ("number", "outputs"),
        ("pair", "tinybert"),
    ],
)
def test_each_kind_of_teacher_gives_a_student_that_scores_as_reported(
    kind, method, distil, teacher, encoder_folder, splits
):
    options = {"student": encoder_folder("gpt2"), "layers": 1} if method == "outputs" else {}
    if method == "tinybert":
        options = {"unlabelled": tiny.rows(kind, 20, seed=5), "augment": 1}
    run = distil(teacher(kind), method=method, compare=False, **options)
    score = regraft.evaluate(run.folder, splits(kind)["test"], quiet=True).score
    assert score == pytest.approx(run.saved.test, abs=0.02)
    assert run.rows[0].test == pytest.approx(teacher(kind).saved.test, abs=0.02)
    if method == "tinybert":
        assert (record(run).general.texts, record(run).augmented) == (20, 80)
        log = (run.folder / run.saved.training.logs[0] / "metrics.jsonl").read_text()
        stages = [json.loads(line)["stage"] for line in log.splitlines() if "epoch" in line]
        assert stages == ["layers", "layers", "predictions", "predictions"]


def test_a_cross_validated_teacher_keeps_its_out_of_fold_score(distil, encoder_folder, tmp_path):
    chance = random.Random(0)
    noise = [row | {"label": chance.choice("ab")} for row in tiny.rows("class", 30)]
    encoder = encoder_folder("bert")
    fitted = regraft.probe(noise, encoder=encoder, pick="encoder", out=tmp_path / "t", quiet=True)
    run = distil(fitted, data=noise, student=encoder, layers=1, steps=1, compare=False)
    assert run.rows[0].dev == fitted.saved.dev
    assert run.saved.training.fits == 5


def test_a_hugging_face_tagger_teaches_with_labels_or_with_none(
    distil, with_head, encoder_folder, splits, tmp_path
):
    names = dict(enumerate(["O", "B-ITEM", "I-ITEM"]))
    tagger = with_head("bert", "AutoModelForTokenClassification", id2label=names)
    options = {"student": encoder_folder("roberta"), "layers": 1}
    data, renamed = splits("spans"), {"ITEM": "THING"}
    (tmp_path / "more.txt").write_text("\n".join(row["text"] for row in texts(60)))
    files = [data.pop("data"), tmp_path / "more.txt"]
    run = distil(tagger, data=files, **data, **options, label_map=renamed, compare=False)
    wanted = regraft.evaluate(tagger, data["test"], label_map=renamed, quiet=True)
    assert run.rows[0].test == wanted.score
    assert (record(run).labelled, record(run).unlabelled) == (True, 60)
    run = distil(tagger, data=tmp_path / "more.txt", **options)
    assert list(by_method(run)) == ["teacher", "distilled", "cut"]
    assert (run.rows[0].test, record(run).labelled) == (100, False)
    assert regraft.load(run.folder).labels == list(names.values())


def test_a_student_of_vectors_lands_in_its_teachers_space(distil, encoder_folder, tmp_path):
    big, small = encoder_folder("bert"), encoder_folder("roberta")
    run = distil(big, data=texts(200), student=small, layers=1, steps=30, rate=3e-3)
    rows = by_method(run)
    assert rows["teacher"].test == 100
    assert rows["distilled"].dev > rows["alone"].dev
    ours, theirs = (
        regraft.embed(each, texts(20, seed=1), quiet=True).vectors for each in (run.folder, big)
    )
    assert ((ours * theirs).sum(1) / np.linalg.norm(theirs, axis=1)).min() > 0.9


def test_a_student_that_copies_its_teacher_gives_its_vectors(distil, encoder_folder):
    folder = encoder_folder("bert")
    run = distil(folder, data=texts(60), student=folder, steps=1, rate=1e-9, compare=False)
    assert run.saved.training.curve[0].loss == pytest.approx(0, abs=0.05)  # But for dropout.
    assert run.saved.test == 100
    assert "no cheaper" in run.results.tasks[0].warnings[0]


def test_a_model_of_similarity_teaches_word_vectors(distil, encoder_folder, tmp_path):
    def pairs(count):
        rows = tiny.rows("pair", count, seed=count)
        return [row | {"label": len(row["text"]) / len(row["text2"])} for row in rows]

    data = {"data": pairs(20), "dev": pairs(10), "test": pairs(11), "kind": "similarity"}
    options = {"encoder": encoder_folder("bert"), "layers": "last", "pick": "encoder"}
    fitted = regraft.probe(**data, **options, out=tmp_path / "t", quiet=True)
    run = distil(fitted, student=encoder_folder("vectors"), augment=1, steps=2)
    assert run.rows[0].test == fitted.saved.test
    assert regraft.evaluate(run.folder, data["test"], quiet=True).score == run.saved.test


def test_retrieval_is_scored_on_its_own_queries(distil, encoder_folder):
    def rows(count, seed):
        made = tiny.rows("class", count, seed)
        return [{"query": row["text"], "answer": f"{row['text']} {row['label']}"} for row in made]

    data = {"data": rows(30, 0), "dev": rows(12, 1), "test": rows(12, 2)}
    small = encoder_folder("roberta")
    run = distil(encoder_folder("bert"), **data, kind="retrieval", student=small, layers=1, steps=2)
    assert record(run).labelled
    assert len(regraft.load(run.folder).predict(["card"])[0].documents) == 10


@pytest.mark.parametrize("method", ["distilbert", "tinybert"])
def test_the_general_stage_lowers_its_losses_and_gives_an_encoder(method, distil, masked, load):
    run = distil(masked, data=texts(100), method=method, steps=12, rate=3e-3)
    general = record(run).general
    assert sum(general.curve[-1].terms.values()) < sum(general.before.values())
    assert list(by_method(run)) == ["teacher", "distilled", "alone", "cut"]
    assert "The general stage" in regraft.report(run.folder).read_text(encoding="utf-8")
    traits = load(run.folder).traits
    assert (traits.depth, traits.width) == (1, tiny.WIDTH if method == "distilbert" else 12)


def test_a_causal_teacher_gets_a_causal_tinybert(distil, encoder_folder, load):
    run = distil(encoder_folder("gpt2"), data=texts(50), method="tinybert", steps=2, compare=False)
    assert load(run.folder).traits.context == "causal"


def test_a_stopped_run_ends_as_an_unbroken_one(distil, teacher, monkeypatch, tmp_path):
    options = {"method": "tinybert", "unlabelled": texts(20), "augment": 0, "compare": False}
    whole = distil(teacher("class"), **options)
    monkeypatch.setattr("regraft.training.loop.SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr("regraft.training.loop.CHECKPOINT_SHARE", 1e9)
    take, taken = Stepper.take, []

    def stopping(*arguments):
        taken.append(1)
        if len(taken) in (3, 7):
            raise KeyboardInterrupt
        return take(*arguments)

    monkeypatch.setattr(Stepper, "take", stopping)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            distil(teacher("class"), **options, out=tmp_path / "again")
    resumed = distil(teacher("class"), **options, out=tmp_path / "again")
    assert len(taken) == 8 + 2
    for name in ("encoder/model.safetensors", "head.safetensors"):
        assert (resumed.model / name).read_bytes() == (whole.model / name).read_bytes()


def test_a_budget_shortens_training(distil, teacher, monkeypatch):
    monkeypatch.setattr("regraft.training.loop.TRIAL_SECONDS", 0.01)
    options = {"method": "tinybert", "unlabelled": texts(20), "augment": 0, "compare": False}
    run = distil(teacher("class"), **options, steps=100_000, budget=0.2)
    assert max(record(run).general.steps, run.saved.training.steps) < 1000
    assert any("--budget allows" in each for each in run.results.tasks[0].warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "tinybert", "heads": 4}, "2 heads against the student's 4.*--method outputs"),
        ({"method": "tinybert", "width": 15}, "such as 16"),
        ({"method": "tinybert", "student": "roberta"}, "another tokenizer.*--method outputs"),
        ({"method": "tinybert", "layers": 4}, "4 layers cannot follow"),
        ({"method": "distilbert"}, "no head for those. Use --method tinybert"),
        ({"method": "tinybret"}, "Did you mean 'tinybert'"),
        ({"student": "bert", "layers": 9}, "past the top"),
        ({"student": "bert", "label_weight": 0.3}, "teacher with a head"),
        ({"student": "bert", "data": texts(5)}, "at least 40"),
        ({"student": "bert", "temperature": 3}, "gives none"),
        ({"width": 8}, "only --method tinybert"),
        ({"kind": "class"}, "has no head.*regraft probe"),
        ({"data": None}, "--data"),
    ],
)
def test_what_cannot_work_is_refused_with_the_way_out(options, message, distil, encoder_folder):
    named = {"student": encoder_folder(options["student"])} if "student" in options else {}
    with pytest.raises(regraft.InputError, match=message):
        distil(encoder_folder("bert"), **{"data": texts(50)} | options | named)


def test_a_cut_model_learns_faster_with_a_teacher_and_without(
    distil, teacher, encoder_folder, monkeypatch
):
    assert [cut_rate(1e-4, kept, 12) for kept in (12, 4, 1, 0)] == [1e-4, 3e-4, 6e-4, 6e-4]
    assert (cut_rate(4e-4, 1, 6), cut_rate(2e-3, 1, 6)) == (1e-3, 2e-3)
    monkeypatch.setattr("regraft.tuning.plan.usual_rate", lambda width: 1e-4)
    run = distil(teacher("class"), student=encoder_folder("roberta"), layers=1, steps=1)
    rows = by_method(run)
    assert {row.training.settings.rate for row in run.rows[1:]} == {3e-4}

    def verdict(**devs):
        changed = [row.model_copy(update={"dev": devs[method]}) for method, row in rows.items()]
        leads = {
            method: lead.model_copy(update={"finding": "undecided"})
            for method, lead in record(run).leads.items()
        }
        found = record(run).model_copy(update={"leads": leads})
        task = run.results.tasks[0].model_copy(update={"distillation": found})
        results = run.results.model_copy(update={"rows": changed, "tasks": [task]})
        return " ".join(DistilledOutcome(results, task).verdict())

    weak = verdict(teacher=70, distilled=71, alone=75, cut=60)
    assert "little to teach" in weak and "--unlabelled" not in weak
    assert "the student with no teacher did better (75.0 against 71.0)" in weak
    assert "--layers 1 --rate 0.0003" in weak
    strong = verdict(teacher=90, distilled=80, alone=79, cut=60)
    assert "--unlabelled" in strong and "did better" not in strong
    assert strong.count("not shown to differ") == 1


def test_with_no_labelled_file_the_flags_are_for_the_plain_text_and_the_score(
    distil, teacher, encoder_folder
):
    inbox = [row | {"note": f"call number {n % 5} back"} for n, row in enumerate(texts(30))]
    options = {"student": encoder_folder("roberta"), "layers": 1, "steps": 1, "compare": False}
    run = distil(teacher("class"), unlabelled=inbox, text="note", metric="matthews", **options)
    assert (record(run).unlabelled, run.results.tasks[0].metric) == (5, "matthews")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "topic"}, "--label is for a --data file with labels"),
        ({"metric": "spearman"}, "does not suit"),
        ({"metric": "f1", "positive": "no such class"}, "--positive"),
        ({"unlabelled": "empty.txt"}, "empty has no text"),
        ({"unlabelled": texts(5), "text": ["text", "other"]}, "reads one text"),
    ],
)
def test_what_a_run_would_not_use_is_refused(options, message, distil, teacher, tmp_path):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(regraft.InputError, match=message):
        distil(teacher("class"), **options)


def test_the_command_prints_the_comparison(distil, teacher, capsys):
    main(["distil", str(teacher("class").folder), "--method", "distilbert", "--steps", "2"])
    printed = capsys.readouterr().out
    assert "student with no teacher" in printed
    assert "times as fast" in printed
    assert ("Use it: regraft predict" in printed) != ("The student collapsed" in printed)
