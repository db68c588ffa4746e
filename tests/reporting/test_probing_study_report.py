"""The probing study as it is shown, from results whose every number is chosen here."""

import re

import pytest

import regraft
from regraft.cli.run_table import print_run
from regraft.core.records import write_record
from regraft.core.results import Results
from regraft.core.runs import Run
from regraft.reporting.capacity import diagnoses_of
from regraft.reporting.card import write_card
from regraft.reporting.findings import findings_of
from regraft.reporting.probing_study import ProbingStudy
from regraft.reporting.verdict import Outcome

MARKUP = "<script>document.title='ran'</script><img src=x>$\\frac{$ &amp; [red]\x1b[2J"
PAPER = {"system": "BERT base", "score": 90.25, "source": "A paper", "encoders": ["org/bert"]}
SETTINGS = {"strategy": "linear", "layers": 3, "freeze": None, "crf": False, "epochs": 1}
SETTINGS |= {"batch_size": 8, "rate": 1e-3, "layer_decay": 1, "rank": None, "schedule": "flat"}
TRAINING = {"settings": SETTINGS | {"patience": 3}, "head": "linear", "seed": 0, "steps": 9}
TRAINING |= {"precision": "float32", "chosen_step": 9, "fits": 1, "seconds": 1, "curve": []}
TRAINING |= {"trained_parameters": 9, "mix": [], "collapsed": False, "logs": []}
MIX = TRAINING | {"mix": [0.1, 0.2, 0.45, 0.25]}


def row(encoder, layer, dev, test=None, *, method="linear", reach=0.5, **more):
    test = dev if test is None else test
    return (
        {"encoder": encoder, "layer": layer, "method": method, "baseline": layer is None}
        | {"dev": dev, "dev_interval": (dev - reach, dev + reach), "tests": {"test": test}}
        | {"test": test, "interval": (test - reach, test + reach), "predictions": ""}
        | {"tied": False, "standing": "worse", "gap": (0, 1), "parameters": 1, "size_mb": 1}
        | {"operations": 1, "latency_ms": 1, **more}
    )


def sample(dev, test, *, refitted=False):
    return {"examples": 9, "targets": 30_012, "dev": dev, "test": test, "refitted": refitted}


def results_of(tasks, *, task=None, encoder=None, **more):
    """`tasks` gives each task's rows."""
    rows, records, picks = [], [], {}
    for name, own in tasks.items():
        best = len(rows) + max(range(len(own)), key=lambda index: own[index]["dev"])
        rows += [each | {"task": name} for each in own]
        picks[name] = {"best": best, "lean": best}
        model = {"folder": None, "pick": "best", "row": best, "fitted_on": 9, "refit": False}
        records.append(
            {"name": name, "kind": "tags", "metric": "accuracy", "warnings": ["Said by all."]}
            | {"text": [], "label": [], "labels": [], "positive": None, "description": []}
            | {"scheme": "holdout", "folds": 1, "sizes": {"dev": 9, "test": 9}, "tolerance": 1}
            | {"model": model | {"note": ""}, "chance": 5, "breakdown": {"split": "test"}}
            | {"overlap": None, "corpus": {"title": "Bank", "published": [PAPER] * (name == "pos")}}
            | (task or {})
        )
    tokenizing = {"pieces_per_word": 1, "characters_per_piece": 4, "unknown_rate": 0}
    encoders = [
        {"name": name, "base": f"{name}@v2", "licence": None, "revision": None, "pooling": []}
        | {"precision": "float32", "prefix": "", "window": 9, "context": "full", "encoded": 0}
        | {"depth": 0 if name == "glove" else 3}
        | {"tokenizing": tokenizing | {"stand_ins": 0, "long_inputs": 0}}
        | (encoder or {})
        for name in dict.fromkeys(each["encoder"] for each in rows if not each["baseline"])
    ]
    return Results.model_validate(
        {"command": "probe", "invocation": "regraft probe mine", "options": {}, "seed": 0}
        | {"created": "2026-01-01T00:00:00", "versions": {"regraft": "1"}, "device": "cpu"}
        | {"threads": 1, "suite": "mine", "tasks": records, "encoders": encoders, "failures": []}
        | {"rows": rows, "picks": picks, "seconds": {"total": 1}, **more}
    )


def study_tasks(name="org/bert"):
    """On pos, dev data chooses layer 2, though layer 3 does better on test data."""
    return {
        "pos": [
            row(name, 0, 70, 71, sampled=sample(70, 71)),
            row(name, 1, 80, 81, sampled=sample(80, 81)),
            row(name, 2, 92, 91, sampled=sample(86, 84, refitted=True)),
            row(name, 3, 85, 87, sampled=sample(85, 87)),
            row(name, "mix", 91, 93, training=MIX),
            row(f"untrained:{name}", 0, 60),
            row("glove", 0, 72),
            row("most frequent tag", None, 75, 76, method="lexicon"),
            row("majority label", None, 20, method="majority"),
        ],
        "ner": [
            *(row(name, layer, score) for layer, score in enumerate([50, 50.2, 50.4, 50.1])),
            row(name, "mix", 49, training=MIX),
            row(f"untrained:{name}", 0, 40),
            row("glove", 0, 55),
            row("majority label", None, 10, method="majority"),
        ],
    }


@pytest.fixture
def saved(tmp_path):
    def saved(results, name="run"):
        (tmp_path / name).mkdir()
        write_record(tmp_path / name / "results.json", results)
        return Run(tmp_path / name, results)

    return saved


def cells(page, selector):
    rows = page.locator(selector).all()
    return [[" ".join(x.split()) for x in r.locator("th, td").all_inner_texts()] for r in rows]


@pytest.mark.browser
def test_a_suites_page(opened, saved):
    run = saved(results_of(study_tasks(), skipped=[{"task": "ccg", "reason": "Get CCGbank."}]))
    page = opened(regraft.report(run.folder), viewport={"width": 390, "height": 800})
    assert cells(page, ".study tbody tr")[0] == [
        "pos accuracy",
        "91.0 L2 90.5 to 91.5",
        "90.25 ours +0.8",
        "93.0 92.5 to 93.5",
        "60.0 L0 59.5 to 60.5",
        "72.0 71.5 to 72.5",
        "76.0 most frequent tag",
    ]
    assert cells(page, ".study tfoot tr") == [
        ["Mean of 2", "70.7", "", "71.0", "50.0", "63.5", "43.0"]
    ]
    assert cells(page, ".scores tbody tr") == [
        ["pos", "71.0", "81.0", "84.0", "87.0", "30,012"],
        ["ner", "50.0", "50.2", "50.4", "50.1", "all"],
    ]
    assert page.locator(".scores .chosen").all_inner_texts() == ["84.0", "50.4"]
    for once in ("Said by all.", "regraft probe mine", "Get CCGbank."):
        assert page.text_content("body").count(once) == 1
    page.click(".study >> text=ner")
    assert page.locator("details.task[open]").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_findings():
    study = ProbingStudy([results_of(study_tasks(), options={"project": 64})])
    assert {each.topic: each.sentences for each in findings_of(study)} == {
        "Overall": [
            "The best on dev data is bert, with a mean test score of 70.7 over 2 tasks.",
            "It is 27.7 points above the best baseline on average: ahead on both tasks.",
        ],
        "Published": [
            "bert is 0.8 points above BERT base of A paper on pos.",
            "This run was projected to width 64, and the paper's was not.",
        ],
        "Context": [
            "The best contextual layer of bert is 6.7 points above its layer 0 on average: "
            "ahead on pos; too close to call on ner.",
            "bert is 7.2 points above the static glove on average: ahead on pos; behind on ner.",
        ],
        "Pretraining": [
            "bert is 20.7 points above its untrained twin on average: ahead on both tasks."
        ],
        "Layers": [
            "The best layer of bert is in the middle third (2) for 2 tasks. "
            "The median is layer 2, and the top one is best for none."
        ],
        "Mix": [
            "The mix of bert is 0.3 points above its best layer on average: "
            "ahead on pos; behind on ner."
        ],
    }


def test_runs_stand_side_by_side_only_on_the_same_data():
    first, second = ({"pos": [row(name, 1, 80)], "ner": [row(name, 1, 60)]} for name in "ab")
    runs = [results_of(first | {"ccg": [row("a", 1, 10)]}), results_of(second)]
    study = ProbingStudy(runs)
    assert [(each.title, each.scores) for each in study.means] == [
        ("Mean of 3", [50, None]),
        ("Mean of the 2 shared", [70, 70]),
    ]
    other = results_of({"pos": [row("a", 1, 30)]}, task={"corpus": {"title": "Another"}})
    study = ProbingStudy([runs[0], other, runs[0].model_copy()])
    assert [line.name for line in study.lines] == ["pos", "ner", "ccg", "pos (2)"]
    assert [(each.name, len(each.rows)) for each in study.columns] == [("a", 4), ("a in run 3", 3)]


@pytest.mark.parametrize(
    ("scores", "reach", "wanted"),
    [
        # The first four are the paper's NER, errors, conjuncts and great-grandparents.
        ((82.85, 87.19, 88.08), 0.5, "closes 83% of the gap to the LSTM: the linear probe lacked"),
        ((29.37, 47.45, 48.90), 0.5, "the linear probe lacked capacity"),
        ((38.72, 55.09, 78.21), 0.5, "23.1 points above the MLP: the vectors lack information"),
        ((67.50, 78.80, 84.96), 0.5, "the vectors lack information"),
        ((80, 86, 85), 0.5, "The MLP matches the LSTM"),
        ((95, 95.3, 94), 0.5, "linearly available"),
        ((95, 95.3, 60), 0.5, "it trained badly"),
        ((95, 95.3, 94), 4, "too wide to tell whether a larger probe"),
        ((80, 84, 88), 4, "too wide to tell whether that probe lacked capacity"),
        ((80, 86, None), 0.5, "lacked capacity. Add --probe lstm"),
        ((80, 80, None), 0.5, "did not lack capacity"),
        ((80, None, 86), 0.5, "Add --probe mlp"),
        ((None, 80, 86), 0.5, "the vectors lack information"),
        ((None, 80, 81), 4, "too wide to tell them apart"),
    ],
)
def test_the_capacity_diagnosis(scores, reach, wanted):
    probes = zip(("linear", "mlp", "lstm"), scores, strict=True)
    rows = [row("a", 1, score, 50, method=name, reach=reach) for name, score in probes if score]
    results = results_of({"ner": rows})
    (found,) = diagnoses_of(Outcome(results, results.tasks[0]))
    assert wanted in found.sentence


def test_a_refit_is_not_diagnosed_against_a_fit_on_the_sample():
    rows = [
        row("a", 1, 80, sampled=sample(80, 80)),
        row("a", 1, 90, method="mlp", sampled=sample(80.2, 80, refitted=True)),
    ]
    results = results_of({"ner": rows})
    (found,) = diagnoses_of(Outcome(results, results.tasks[0]))
    assert "linear 80.0 and MLP 80.2 on dev. The MLP adds little" in found.sentence


def test_a_suite_on_the_terminal(saved, capsys):
    print_run(saved(results_of(study_tasks(), skipped=[{"task": "ccg", "reason": "Get it."}])))
    printed = capsys.readouterr().out
    assert re.search(
        r"pos\s+91.0 \(2\)\s+90.25 \(\+0.8\)\s+93.0\s+60.0 \(0\)\s+72.0\s+76.0", printed
    )
    assert "Skipped ccg: Get it." in printed
    assert "Use it" not in printed


def diagnosed(name, **more):
    checks = {"control": {"metric": "accuracy", "real": 80, "control": 55.5, "selectivity": 24.5}}
    checks["code"] = {"targets": 4000, "kbits": 3.21, "compression": 4.56}
    rows = [
        row(name, 0, 70, **checks),
        row(name, 1, 80, **checks),
        row(name, 1, 90, method="mlp", training=TRAINING, **checks),
        row(name, "mix", 85, method="mlp", training=MIX, **checks),
    ]
    perplexity = {"task": name, "vocabulary": 9, "targets": 9, "directions": 1, "unigram": 300}
    encoder = {"perplexity": perplexity | {"layers": {0: 150, 1: 120}}}
    tasks = more.pop("tasks", ["pos"])
    return results_of(dict.fromkeys(tasks, rows), encoder=encoder, **more)


def test_one_tasks_diagnostics_on_the_terminal(saved, capsys):
    print_run(saved(diagnosed("gpt", suite=None)))
    printed = capsys.readouterr().out
    for part in (
        "The best is gpt (MLP) at layer 1",
        "the linear probe lacked capacity",
        "Selectivity of gpt (linear) at layer 1: 24.5",
        "Compression by gpt (MLP) at layer 1: 4.56",
        "120.0 at layer 1, its lowest, against 300.0",
    ):
        assert part in printed


@pytest.mark.browser
def test_a_users_text_stays_text_in_a_suite(opened, saved, capsys):
    published = [PAPER | {"system": MARKUP, "source": MARKUP, "encoders": [MARKUP]}]
    corpus = dict.fromkeys(["title", "credit", "stands_in_for", "note"], MARKUP)
    breakdown = {"split": "test", "confusions": [{"gold": MARKUP, "predicted": "a", "count": 1}]}
    breakdown["classes"] = [{"label": MARKUP, "support": 1, "precision": 0, "recall": 0, "f1": 0}]
    task = {"corpus": corpus | {"published": published}, "breakdown": breakdown}
    skipped = [{"task": f"{MARKUP}!", "reason": MARKUP}]
    run = saved(diagnosed(MARKUP, tasks=[MARKUP], suite=MARKUP, task=task, skipped=skipped))
    page = opened(regraft.report(run.folder))
    assert page.locator("script, img").count() == 0
    for place in ("h1", ".study", ".scores", ".corpora", ".systems", ".matrix", ".task > summary"):
        assert MARKUP in page.text_content(place)
    print_run(run)
    assert "\x1b" not in capsys.readouterr().out


def test_the_card_of_a_pair_probe_on_a_mix(tmp_path):
    rows = [row("a", "mix", 85, method="lstm", training=MIX)]
    results = results_of({"arcs": rows}, task={"kind": "wordpair"})
    write_card(tmp_path, results, results.tasks[0])
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    for part in (
        '"pairs": [[2, 1]]',
        "positions from 1",
        "An LSTM with a linear head on the frozen encoder",
        "10.0%, 20.0%, 45.0%, 25.0%",
        "its own answers, dealt out at random, score 5.0",
    ):
        assert part in card
