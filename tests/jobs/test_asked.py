"""Options, answers and marks, from a file to a model that predicts, is scored and is exported."""

import gzip
import json
from functools import cache

import asked_samples
import jsonl
import numpy as np
import pytest

import regraft

pytestmark = pytest.mark.slow

KINDS = {
    "choice": (asked_samples.choices, {}),
    "answer": (asked_samples.answers, {}),
    "marks": (asked_samples.marks, {"mark": ["head", "tail"]}),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asked")

    @cache
    def write(kind):
        sizes = {"data": 160, "dev": 40, "test": 40}
        return {
            name: jsonl.write(folder / f"{kind}-{name}.jsonl", KINDS[kind][0](count, seed))
            for seed, (name, count) in enumerate(sizes.items())
        }

    return write


@pytest.fixture(scope="module")
def run_of(files, encoder_folder, tmp_path_factory):
    @cache
    def run(kind, job="probe", **how):
        how = {"encoder": encoder_folder("bert"), **KINDS[kind][1], **files(kind), **how}
        how.setdefault("pick", "encoder" if job == "probe" else "tuned")
        return getattr(regraft, job)(out=tmp_path_factory.mktemp("run") / "run", quiet=True, **how)

    return run


def scored_again(run, files, kind):
    return regraft.evaluate(run.model, files(kind)["test"], quiet=True).score


@every_kind
def test_a_probe_learns_and_its_saved_model_scores_the_same(run_of, files, kind):
    run = run_of(kind)
    assert run.saved.test >= 90
    assert scored_again(run, files, kind) == run.saved.test
    assert any(row.baseline for row in run.rows)


@every_kind
def test_a_trained_probe_on_a_mix_does_too(run_of, files, kind):
    run = run_of(kind, layers="mix", probe="mlp" if kind == "answer" else "linear")
    assert run.saved.test >= 85
    assert scored_again(run, files, kind) == run.saved.test


@every_kind
@pytest.mark.parametrize("strategy", ["full", "frozen"])
def test_tuning_learns_and_its_saved_model_scores_the_same(run_of, files, kind, strategy):
    run = run_of(kind, "tune", strategy=strategy, steps=50, layers=1, rate=4e-3)
    assert run.saved.method == strategy
    assert run.saved.test >= 85
    assert scored_again(run, files, kind) == run.saved.test


@every_kind
def test_cross_validation_and_a_refit_need_no_splits(run_of, files, kind):
    run = run_of(kind, dev=None, test=(), layers=1, refit=True, pick="best")
    assert run.saved.corrected
    assert scored_again(run, files, kind) >= 85


@pytest.mark.parametrize("kind", ["choice", "answer"])
def test_the_solver_finds_the_optimum_that_autograd_does(kind):
    import torch

    from regraft.probing.designs import design_of
    from regraft.probing.solver import PointingSolver

    random, outputs, penalty = np.random.default_rng(0), 1 + (kind == "answer"), 2.0
    matrix = random.normal(size=(400, 6)).astype(np.float32)
    matrix = (matrix - matrix.mean(0)) / matrix.std(0)
    noisy = (matrix[:, :outputs] + random.normal(size=(400, outputs))).reshape(100, 4, outputs)
    shares = (noisy == noisy.max(1, keepdims=True)).astype(np.float32)
    design = design_of(matrix, np.arange(400))
    solver = PointingSolver(design, kind, shares.reshape(400, -1), np.arange(400) // 4)
    weight = torch.zeros(6, outputs, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight], max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        logits = (torch.tensor(matrix) @ weight).reshape(100, 4, outputs)
        total = torch.nn.functional.cross_entropy(logits, torch.tensor(shares), reduction="sum")
        (total := total + penalty / 2 * weight.square().sum()).backward()
        return total

    optimizer.step(loss)
    assert solver.fit(penalty).weight == pytest.approx(weight.detach().numpy(), abs=0.05)


def test_an_option_is_named_as_the_training_data_named_it(run_of):
    request = {"text": "is this it?", "options": ["parcel", "box", "refund"]}
    (found,) = regraft.load(run_of("choice").model).predict([request])
    assert (found.label, found.answer) == ("C", "refund")
    assert sum(found.scores.values()) == pytest.approx(1)


def test_an_answer_has_its_offsets_or_is_empty(run_of):
    passages = ["my is (refund) please today.", "my is (parcel) please today."]
    requests = [{"question": "which?", "passage": each} for each in passages]
    found, none = regraft.load(run_of("answer").model).predict(requests)
    assert (found.answer, found.start, found.end) == ("refund", 7, 13)
    assert (none.answer, none.start) == ("", None)


def test_marks_decide_the_label_of_one_and_the_same_text(run_of):
    marks = [["refund", "parcel"], [[14, 20], [4, 10]]]
    requests = [{"text": "the refund my parcel", "marks": each} for each in marks]
    found = regraft.load(run_of("marks").model).predict(requests)
    assert [each.label for each in found] == ["ahead", "back"]


@every_kind
def test_a_file_without_labels_is_labelled_in_order(run_of, kind, tmp_path):
    rows = KINDS[kind][0](30, 7)
    column = list(rows[0])[-1]
    bare = [{name: cell for name, cell in row.items() if name != column} for row in rows]
    file = jsonl.write(tmp_path / "new.jsonl", bare)
    written = regraft.predict(run_of(kind).model, file, out=tmp_path / "labelled.jsonl")
    given = [json.loads(line)["predicted"] for line in written.read_text().splitlines()]
    wanted = ["".join(row[column]["text"]) if kind == "answer" else row[column] for row in rows]
    assert np.mean(np.array(given) == wanted) >= 0.85


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("choice", {"pairing": "joined", "layers": 1}),
        ("choice", {"pairing": "apart", "layers": 1}),
        ("answer", {}),
        ("marks", {}),
    ],
)
def test_an_export_gives_the_same_answers(run_of, files, kind, how, tmp_path):
    run = run_of(kind, **how)
    export = regraft.export(run.folder, out=tmp_path / "onnx", quiet=True)
    assert export.exported.score == run.saved.test
    assert regraft.evaluate(export.folder, files(kind)["test"], quiet=True).score == run.saved.test
    with pytest.raises(regraft.InputError, match="transformers has no model for"):
        regraft.export(run.folder, out=tmp_path / "other", format="transformers", quiet=True)


@every_kind
def test_a_run_without_examples_holds_no_text_and_still_exports(run_of, kind, tmp_path):
    run = run_of(kind, examples=False, layers=1)
    for file in [run.report, *run.folder.glob("*.json*"), *run.folder.glob("predictions/*")]:
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert not [word for word in asked_samples.FIRST[:2] if word.encode() in content], file
    assert regraft.export(run.folder, out=tmp_path / "onnx", quiet=True).difference < 1e-4


@every_kind
def test_the_example_on_the_card_runs(run_of, kind):
    model = run_of(kind).model
    code = (model / "README.md").read_text().partition("```python")[2].partition("```")[0]
    scope = {}
    exec(code.replace("MODEL", model.as_posix()).replace("model.pre", "found = model.pre"), scope)
    assert not scope["found"][0].blank


def test_a_run_on_squad_s_layout_knows_questions_by_number_and_id(encoder_folder, tmp_path):
    rows = asked_samples.answers(60, 0)
    paragraphs = [
        {"context": row["context"], "qas": [row | {"id": f"q{n}", "answers": [{"text": answer}]}]}
        for n, row in enumerate(rows)
        for answer in [(row["context"].split() * 5)[n % 5]]
    ]
    (data := tmp_path / "squad.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    run = regraft.probe(data, encoder=encoder_folder("bert"), layers=0, out=tmp_path / "run")
    scored = jsonl.read(run.folder / "predictions" / "examples.jsonl")
    assert {each["id"]: each["line"] for each in scored} == {f"q{n}": n + 1 for n in range(60)}
    assert '<th class="number">Question</th>' in run.report.read_text(encoding="utf-8")
