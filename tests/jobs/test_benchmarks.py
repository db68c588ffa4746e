"""GLUE, SuperGLUE and `sentences`, frozen and tuned, against scikit-learn's and scipy's metrics."""

import json
import re
import shutil
import zipfile
from collections import defaultdict
from functools import partial
from statistics import mean

import jsonl
import pytest
import suite_samples
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef
from suite_samples import NLI, RTE

import regraft
from regraft import InputError
from regraft.cli.run_table import print_run
from regraft.tuning import fits

pytestmark = pytest.mark.slow

QUICK = {"layers": "last", "pairing": "joined", "quiet": True}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpora")
    suite_samples.glue(root / "glue_data")
    suite_samples.superglue(root / "superglue")
    return suite_samples.senteval(root)


@pytest.fixture(scope="module")
def probe(corpora, encoder_folder, tmp_path_factory):
    def run(suite, **options):
        usual = {"corpora": corpora, "encoder": encoder_folder("bert"), **QUICK}
        return regraft.probe(suite, out=tmp_path_factory.mktemp("run"), **usual | options)

    return run


@pytest.fixture(scope="module")
def glue(probe):
    return probe("glue", submit=True, pick="encoder")


@pytest.fixture(scope="module")
def superglue(probe):
    return probe("superglue", submit=True, pick="encoder", pairing=None)


def answers(run, event, split="test", system=0, seed=0):
    """The right answers and a system's, as the run's own files have them."""
    row = run.rows[run.results.scoreboard.systems[system].marks[event].rows[seed]]
    path = run.folder / row.predictions
    gold = [x["gold"] for x in jsonl.read(path.with_name("examples.jsonl")) if x["split"] == split]
    return gold, [x["predicted"] for x in jsonl.read(path) if x["split"] == split]


def close(scores):
    return pytest.approx([100 * score for score in scores], abs=0.011)


def test_glue_has_its_official_metrics_and_average(glue):
    def pearson(*both):
        return pearsonr(*both).statistic

    def spearman(*both):
        return spearmanr(*both).statistic

    paraphrase = [partial(f1_score, pos_label="1"), accuracy_score]
    official = {"cola": [matthews_corrcoef], "stsb": [pearson, spearman]}
    official |= {"mrpc": paraphrase, "qqp": paraphrase}
    official |= {name: [accuracy_score] for name in ("sst2", "mnli", "qnli", "rte", "wnli")}
    system, means = glue.results.scoreboard.systems[0], []
    for task, metrics in official.items():
        splits = ["matched", "mismatched"] if task == "mnli" else ["test"]
        scores = [metric(*answers(glue, task, split)) for split in splits for metric in metrics]
        assert system.marks[task].measures == close(scores), task
        means.append(mean(scores))
    total = system.totals["GLUE"]
    assert [total.partial_score] == close([mean(means)])
    assert total.interval[0] < total.partial_score < total.interval[1]
    gold, predicted = answers(glue, "ax", "ax")
    assert system.marks["ax"].measures == close([matthews_corrcoef(gold, predicted)])
    assert list(system.marks["ax"].phenomena) == ["Logic"]
    on_logic = matthews_corrcoef(gold[1::2], predicted[1::2])
    assert [system.marks["ax"].phenomena["Logic"]] == close([on_logic])


def test_superglue_has_its_official_metrics_and_average(superglue):
    system = superglue.results.scoreboard.systems[0]
    expected = {
        task: [accuracy_score(*answers(superglue, task))] for task in ("boolq", "rte", "wic", "wsc")
    }
    cb = answers(superglue, "cb")
    expected["cb"] = [f1_score(*cb, average="macro"), accuracy_score(*cb)]
    expected["copa"] = [
        mean(x in right for right, x in zip(*answers(superglue, "copa"), strict=True))
    ]
    gold, predicted = answers(superglue, "multirc")
    whole = mean(gold[at : at + 3] == predicted[at : at + 3] for at in range(0, len(gold), 3))
    expected["multirc"] = [f1_score(gold, predicted), whole]
    exact = mean(x in right for right, x in zip(*answers(superglue, "record"), strict=True))
    expected["record"] = [exact + (1 - exact) * 2 / 3, exact]  # York has 2/3 against New York.
    assert [system.totals["SuperGLUE"].partial_score] == close([mean(map(mean, expected.values()))])
    expected["ax-b"] = [matthews_corrcoef(*answers(superglue, "ax-b", "ax-b"))]
    gold, predicted = answers(superglue, "ax-g", "ax-g")
    expected["ax-g"] = [
        accuracy_score(predicted[::2], predicted[1::2]),
        accuracy_score(gold, predicted),
    ]
    assert {name: mark.measures for name, mark in system.marks.items()} == {
        name: close(scores) for name, scores in expected.items()
    }
    assert len(system.marks["ax-b"].phenomena) == 4


def test_a_dev_set_that_stands_in_for_the_test_set_decides_nothing(corpora, probe, tmp_path):
    shutil.copytree(corpora / "glue_data/RTE", tmp_path / "RTE")
    before = probe("glue", corpora=tmp_path, layers="all")
    dev = tmp_path / "RTE/dev.tsv"
    swapped = dev.read_text().replace("\tent", "\t?").replace("\tnot_", "\t")
    dev.write_text(swapped.replace("\t?", "\tnot_ent"))
    after = probe("glue", corpora=tmp_path, layers="all")
    assert [(x.dev, x.penalty) for x in before.rows] == [(x.dev, x.penalty) for x in after.rows]
    one, other = (run.results.scoreboard.systems[0].marks["rte"] for run in (before, after))
    assert one.rows == other.rows and one.score + other.score == pytest.approx(100, abs=0.02)


def test_glues_files_for_the_leaderboard(glue):
    binary = {"0", "1"}
    labels = dict.fromkeys(["CoLA", "SST-2", "MRPC", "QQP", "WNLI"], binary)
    labels |= dict.fromkeys(["MNLI-m", "MNLI-mm", "AX"], NLI) | {"QNLI": RTE, "RTE": RTE}
    with zipfile.ZipFile(glue.folder / "submission.zip") as archive:
        tables = {
            name[:-4]: archive.read(name).decode().splitlines() for name in archive.namelist()
        }
    assert tables.keys() == {*labels, "STS-B"} and not glue.results.submission.missing
    found = {}
    for name, (header, *rows) in tables.items():
        indices, found[name] = zip(*(row.split("\t") for row in rows), strict=True)
        assert header == "index\tprediction"
        assert list(map(int, indices)) == list(range(24 if name == "AX" else 7))
    assert all(0 <= float(each) <= 5 for each in found.pop("STS-B"))
    assert all(set(found[name]) <= set(known) for name, known in labels.items())
    assert list(found["AX"]) == answers(glue, "ax", "ax")[1]


def test_superglues_files_for_the_leaderboard(superglue, corpora):
    files = {path.stem: jsonl.read(path) for path in (superglue.folder / "submission").iterdir()}
    multirc = files.pop("MultiRC")
    labels = {"BoolQ": ["true", "false"], "WiC": ["true", "false"], "WSC": ["True", "False"]}
    labels |= {"CB": NLI, "COPA": [0, 1], "ReCoRD": ["New York", "York"]}
    labels |= dict.fromkeys(["RTE", "AX-b", "AX-g"], RTE)
    assert files.keys() == labels.keys()
    for name, records in files.items():
        first = 100 * (name == "ReCoRD")
        assert [x["idx"] - first for x in records] == list(range(24 if "AX" in name else 7))
        assert all(x.keys() == {"idx", "label"} and x["label"] in labels[name] for x in records)

    def numbers(records):
        asked = ((x["idx"], each) for x in records for each in x["passage"]["questions"])
        return [(at, each["idx"], x["idx"]) for at, each in asked for x in each["answers"]]

    assert numbers(multirc) == numbers(jsonl.read(corpora / "superglue/MultiRC/test.jsonl"))
    assert multirc[0]["passage"]["questions"][0]["answers"][0]["label"] in (0, 1)


def test_a_partial_score_is_marked_everywhere(probe, capsys):
    run = probe("glue", task=["sst2", "rte"], limit=20, submit=True)
    written = json.loads((run.folder / "results.json").read_text(encoding="utf-8"))
    assert [task["partial"] for task in written["tasks"]] == [["hidden", "sample"]] * 2
    assert all(max(task["sizes"].values()) == 20 for task in written["tasks"])
    assert all(x["totals"]["GLUE"]["score"] is None for x in written["scoreboard"]["systems"])
    assert len(written["partial"]) == 3 and len(written["submission"]["missing"]) == 9
    print_run(run)
    for text in (capsys.readouterr().out, run.report.read_text(encoding="utf-8")):
        assert "GLUE, partial (2 of 9)" in text and "GLUE score" not in text
        assert all(reason in text for reason in written["partial"])
        assert "It is incomplete" in text


OWN = """
average = "Desk"
[[tasks]]
name = "<b>films</b>"
data = "downstream/MR"
metrics = ["accuracy", "macro_f1"]
folds = 3
[[tasks]]
name = "rte"
data = "glue_data/RTE/train.tsv"
test = "glue_data/RTE/dev.tsv"
"""


def test_only_a_whole_suite_has_a_score(probe, tmp_path, encoder_folder, capsys):
    (suite := tmp_path / "own.toml").write_text(OWN)
    twins = [encoder_folder("bert"), f"untrained:{encoder_folder('bert')}"]
    run = probe(suite, limit=60, layers="all", encoder=twins)
    systems = run.results.scoreboard.systems
    assert run.results.partial == [] and run.results.tasks[0].folds == 3
    assert [each.method for each in systems] == ["probed", "probed", "baseline"]
    for system in systems:
        total, mark = system.totals["Desk"], system.marks["<b>films</b>"]
        assert total.score == pytest.approx(mean(x.score for x in system.marks.values()), abs=0.011)
        assert total.partial_score is None and mark.corrected and mark.measures[0] <= mark.dev
    assert any(x.marks["<b>films</b>"].measures[0] < x.marks["<b>films</b>"].dev for x in systems)
    print_run(run)
    assert "Desk score" in (text := capsys.readouterr().out) and "artial" not in text
    assert "<b>films" not in run.report.read_text(encoding="utf-8")
    assert probe(suite, task="rte").results.scoreboard.systems[0].totals["Desk"].score is None


def test_tuning_a_suite_resumes_and_shares_a_table_with_probing(
    corpora, probe, encoder_folder, tmp_path, monkeypatch
):
    chosen = {"corpora": corpora, "task": ["copa", "rte"], "limit": 20, "pairing": "joined"}
    tune = partial(regraft.tune, "superglue", encoder=encoder_folder("bert"), quiet=True, **chosen)
    tune = partial(tune, steps=2, seeds=2, pick="tuned", submit=True, save_models=True)
    trained, train = defaultdict(int), fits.train

    def killed_once(*arguments):
        trained[arguments[-1]] += 1
        if len(trained) == 3 and trained[arguments[-1]] == 1:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(fits, "train", killed_once)
    with pytest.raises(KeyboardInterrupt):
        tune(out=tmp_path / "run")
    run = tune(out=tmp_path / "run")
    assert list(trained.values()) == [1, 1, 2, 1] and not (tmp_path / "run.unfinished").exists()
    systems = run.results.scoreboard.systems
    assert [each.method for each in systems] == ["probed", "full", "baseline"]
    by_seed = [accuracy_score(*answers(run, "rte", system=1, seed=seed)) for seed in (0, 1)]
    assert systems[1].marks["rte"].measures == close([mean(by_seed)])
    for task in run.results.tasks:
        rows = [task.verdict.frozen, task.model.row, *task.verdict.contests[0].rows]
        assert {run.rows[row].task for row in rows} == {task.name}
    saved = regraft.predict(run.folder / "models/rte", corpora / "superglue/RTE/test.jsonl")
    submitted = jsonl.read(run.folder / "submission/RTE.jsonl")
    assert [each.label for each in saved] == [each["label"] for each in submitted]
    frozen = probe("superglue", encoder=f"untrained:{encoder_folder('bert')}", **chosen)
    page = regraft.report([run.folder, frozen.folder], out=tmp_path / "both.html").read_text(
        "utf-8"
    )
    assert page.count("SuperGLUE, partial (2 of 8)") == 1
    assert "full, 2 seeds" in page and "<span>untrained:bert</span>" in page


def test_sentences_has_an_average_for_each_use(probe, corpora):
    run = probe("sentences", pairing=None)
    board = run.results.scoreboard
    assert {each.name: each.tasks for each in board.averages} == {
        "transfer": ["mr", "sst2"],
        "similarity": ["stsb"],
        "retrieval": ["scifact"],
        "probing": ["odd-man-out"],
    }
    marks = board.systems[0].marks
    assert {run.rows[marks[name].rows[0]].method for name in ("stsb", "scifact")} == {"cosine"}
    assert marks["stsb"].measures == close([spearmanr(*answers(run, "stsb")).statistic])
    assert board.systems[0].totals["retrieval"].score == run.rows[marks["scifact"].rows[0]].test
    sizes = {task.name: task.sizes for task in run.results.tasks}
    assert sizes["sst2"] == sizes["stsb"] == sizes["odd-man-out"] == suite_samples.SIZES
    assert run.results.tasks[0].folds == 10
    assert run.results.tasks[-1].labels == ["C", "O"]
    missing = {each.task: each.reason for each in run.results.skipped}
    assert missing["word-content"].endswith(f"at {corpora / 'probing' / 'word_content.txt'}.")


def test_a_sample_of_similarity_and_retrieval_is_tuned(corpora, encoder_folder, tmp_path):
    chosen = {"corpora": corpora, "task": ["stsb", "scifact"], "limit": 20, "steps": 2}
    run = regraft.tune(
        "sentences", encoder=encoder_folder("bert"), out=tmp_path, quiet=True, **chosen
    )
    tuned = run.results.scoreboard.systems[1]
    assert tuned.method == "full" and list(tuned.totals) == ["similarity", "retrieval"]
    assert all(total.score is None for total in tuned.totals.values())
    assert any(re.match(r"documents +48 ", line) for line in run.results.tasks[1].description)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("glue", {"limit": 3}, "--limit is a whole number, 20 or more"),
        ("sentences", {"submit": True}, "has no leaderboard"),
        ([{"text": f"a b {n}", "label": n % 2} for n in range(20)], {"limit": 20}, "for a suite"),
    ],
)
def test_mistakes(corpora, data, options, message):
    for job in (regraft.probe, regraft.tune):
        with pytest.raises(InputError, match=message):
            job(data, corpora=corpora if isinstance(data, str) else None, quiet=True, **options)
