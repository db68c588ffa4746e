"""Whole studies, of models that take a moment to train."""

import json
import shutil

import asked_samples
import jsonl
import matching_samples
import numpy as np
import pytest
import tiny
from scipy import stats
from sklearn.metrics import f1_score

import regraft
from regraft.cli import main
from regraft.core.runs import open_run
from regraft.core.studies import Measure
from regraft.metrics.spreads import Spread
from regraft.reporting.study_arms import Arms
from regraft.reporting.study_effects import Effects
from regraft.reporting.study_layers import Layers
from regraft.studies.calls import Caller
from regraft.studies.design import Design
from regraft.studies.effects import Scoresheet
from regraft.studies.study_file import Setup, StudyFile

pytestmark = pytest.mark.slow

TASK = '\n[[tasks]]\nname = "topics"\ndata = "topics.jsonl"\n'
PRETRAIN = """
[pretrain]
recipe = "lstm-lm"
data = "notes.txt"
layers = 1
width = 16
window = 16
batch_size = 4
steps = 4
"""
PLANTED = f"""
equal = "steps"
{PRETRAIN}
[factors.text]
notes = {{}}
copy = {{}}
nudged.pretrain.weight_decay = 0.011  # Trained apart, to no purpose.
nonsense.pretrain.data = "nonsense.txt"  # Its vocabulary has none of the task's words.
impossible.pretrain.objective = "masked"
{TASK}"""
EXAMPLES = f'encoder = "vectors.txt"\nseeds = 2\n[factors]\nexamples = ["all", 6]\n{TASK}'


def stamps(study):
    return {path: path.stat().st_mtime_ns for path in study.folder.glob("runs/*/results.json")}


@pytest.fixture(scope="module")
def planted(folder):
    (path := folder / "planted.toml").write_text(PLANTED, encoding="utf-8")
    return regraft.study(path, out=folder / "planted", quiet=True)


def effect(study, level):
    return next(each for each in study.effects if each.level == level)


def test_identical_arms_show_no_difference(planted):
    for level in ("copy", "nudged"):
        found = effect(planted, level)
        assert found.interval[0] < 0 < found.interval[1]
        assert Effects(planted.results).finding(found).startswith("no measurable difference")
    notes, copy, nudged, *_ = (arm.pretrained for arm in planted.results.arms)
    assert (effect(planted, "copy").points, copy.runs) == (0, notes.runs)
    assert set(nudged.runs).isdisjoint(notes.runs)


def test_a_planted_effect_is_found(planted):
    found = effect(planted, "nonsense")
    assert (found.finding, found.seeds, found.interval[1] < -10) == ("worse", 3, True)
    assert Effects(planted.results).headline() == "1 of 3 comparisons shows a difference."


def test_the_effect_is_that_of_the_layers_which_dev_data_chose(planted):
    def scores(arm):
        row = next(row for row in planted.results.rows if row.encoder == arm)
        for run in (open_run(planted.folder / name) for name in row.runs):
            best = max((row for row in run.rows if not row.baseline), key=lambda row: row.dev)
            gold = jsonl.read(run.folder / "predictions" / "topics" / "examples.jsonl")
            pairs = zip(gold, jsonl.read(run.folder / best.predictions), strict=True)
            tested = [(a["gold"], b["predicted"]) for a, b in pairs if a["split"] == "test"]
            lines.add(tuple(each["line"] for each in gold))
            yield 100 * f1_score(*zip(*tested, strict=True), average="macro")

    lines = set()
    ours, theirs, found = (
        list(scores("nonsense")),
        list(scores("notes")),
        effect(planted, "nonsense"),
    )
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    assert found.points == pytest.approx(np.mean(ours) - np.mean(theirs), abs=0.01)
    assert found.seed_margin == pytest.approx((high - low) / 2, abs=0.01)
    assert found.interval[0] < low < high < found.interval[1]
    assert len(lines) == 1  # Every arm and seed had the same dev and test examples.


def test_an_arm_that_fails_stops_no_other(planted):
    (failure,) = planted.results.failures
    assert (failure.arm, failure.seeds) == ("impossible", [0, 1, 2])
    assert "masked does not suit" in failure.reason
    assert failure.reason in planted.report.read_text(encoding="utf-8")


def test_the_report_says_what_differed_and_what_did_not(planted):
    arms = Arms(planted.results)
    assert arms.differences()[0] == ["arm", "pretrain.data", "pretrain.weight_decay"]
    assert "steps (4)" in arms.equality()[0]
    assert "width (16) and each task's training, dev and test" in arms.equality()[0]
    assert "pretrain.width = 16" in arms.same()


def test_weights_that_were_kept_from_early_on_are_remarked_on(planted):
    first, *others = planted.results.arms
    assert first.pretrained.chosen_steps == [4, 4, 4]
    early = first.pretrained.model_copy(update={"chosen_steps": [4, 1, 2]})
    arms = [first.model_copy(update={"pretrained": early}), *others]
    said = Arms(planted.results.model_copy(update={"arms": arms})).equality()
    assert "at step 1 to 2" in said[-1]
    assert said[:-1] == Arms(planted.results).equality()


def test_pretraining_on_the_file_that_is_tested_on_is_warned_of(written, folder, tmp_path, capsys):
    levels = '[factors.x]\nelsewhere = {}\nown.pretrain.data = "$own"\n'
    inputs = '[inputs.own]\ndefault = "topics.jsonl"\n'
    path = written(f'seeds = 1\nequal = "steps"\n{inputs}{PRETRAIN}{levels}{TASK}')
    main(["study", str(path), "--limit", "20", "--out", str(tmp_path), "--quiet"])
    study, printed = open_run(tmp_path), " ".join(capsys.readouterr().out.split())
    warning, idle, beaten = study.results.warnings
    assert "a baseline with no encoder did better on dev data: " in beaten
    assert "a baseline with no encoder" in study._repr_html_()
    assert idle.endswith("than a trivial predictor: elsewhere at next-word; own at next-word.")
    assert f"from {folder / 'topics.jsonl'}, which is pretrained on by own. " in warning
    assert "which is pretrained on by own." in printed
    page = study.report.read_text(encoding="utf-8")
    for wanted in (warning, f"$own = {folder / 'topics.jsonl'}", "more than 20 examples is cut"):
        assert wanted in page


def test_finished_runs_are_not_repeated_wherever_the_files_have_moved(planted, folder, tmp_path):
    for name in ("notes.txt", "nonsense.txt", "topics.jsonl", "planted.toml"):
        shutil.copy(folder / name, tmp_path)
    before = stamps(planted)
    again = regraft.study(tmp_path / "planted.toml", out=planted.folder, quiet=True)
    assert (stamps(again), again.results.effects) == (before, planted.results.effects)
    assert len(before) == 18
    assert not (planted.folder / "earlier").exists()


def test_tokens_are_held_equal_when_steps_differ_in_size(written, tmp_path, capsys):
    path = written(f"seeds = 1\n{PRETRAIN}[factors]\npretrain.batch_size = [4, 2]\n{TASK}")
    main(["study", str(path), "--dry-run", "--out", str(tmp_path / "out"), "--quiet"])
    assert "To do: 4 runs under 1 seed, with equal tokens" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
    study = regraft.study(path, out=tmp_path / "out", quiet=True)
    first, second = (arm.pretrained for arm in study.results.arms)
    assert (first.steps, second.steps) == (4, 8)
    assert second.tokens == pytest.approx(first.tokens, rel=0.02)
    assert "one seed" in Effects(study.results).cautions()[0]
    cost = regraft.study(path, out=study.folder, seeds=2, dry_run=True, quiet=True)
    assert [(x.runs, x.finished, x.steps, x.tokens) for x in cost.arms] == [
        (2, 2, each.steps, pytest.approx(each.tokens, abs=1)) for each in (first, second)
    ]


def test_a_stopped_study_carries_on_and_a_failed_run_is_tried_again(written, tmp_path, monkeypatch):
    judged, fates = Caller.judged, [None, MemoryError("full"), KeyboardInterrupt()]

    def fated(*arguments):
        if fates and (fate := fates.pop(0)):
            raise fate
        return judged(*arguments)

    monkeypatch.setattr(Caller, "judged", fated)
    with pytest.raises(KeyboardInterrupt):
        regraft.study(written(EXAMPLES), out=tmp_path, quiet=True)
    (first,) = tmp_path.glob("runs/*/results.json")
    made = first.stat().st_mtime_ns
    study = regraft.study(written(EXAMPLES), out=tmp_path, quiet=True)
    assert (stamps(study)[first], len(stamps(study)), study.results.failures) == (made, 3, [])
    assert [arm.random for arm in study.results.arms] == [False, True]
    assert [row.examples for row in study.results.rows] == [180, 6]
    assert Arms(study.results).equality()[1] == "Not equal: labelled examples (6 to 180)."


def test_an_interval_ends_where_the_scores_do():
    """Two seeds that disagree give a margin of 254 points."""
    design = Design.of(StudyFile(encoder="x", factors={"x": {"a": Setup(), "b": Setup()}}))
    sheet = Scoresheet(design, [], [])
    sheet.measures = [Measure(name="task", kind="task")]
    for arm, scores in zip(design.arms, [(50, 50), (40, 80)], strict=True):
        draws = {seed: np.full(9, score) for seed, score in enumerate(scores)}
        sheet.spreads[arm] = {("task", None): Spread(draws, 0)}
    (found,) = sheet.effects(1)
    assert (found.points, found.interval, round(found.seed_margin)) == (10, (-100, 100), 254)


def test_changed_data_makes_new_runs_and_the_old_results_are_kept(folder, tmp_path):
    data, given = tmp_path / "own.jsonl", {"encoder": folder / "vectors.txt", "quiet": True}
    (path := tmp_path / "x.toml").write_text(
        "[factors]\nprobe.pooling = ['mean']", encoding="utf-8"
    )
    old, new = (
        regraft.study(path, task=jsonl.write(data, rows), **given, out=tmp_path / "out")
        for rows in (tiny.rows("class", 60), tiny.rows("class", 60, seed=1))
    )
    assert old.results.runs.isdisjoint(new.results.runs)
    assert open_run(new.folder / "earlier" / "1").results == old.results
    assert "nothing to compare" in regraft.report(new.folder / "earlier" / "1").read_text("utf-8")
    (new.folder / "results.json").write_text("{", encoding="utf-8")
    regraft.study(path, task=data, **given, out=new.folder)
    assert (new.folder / "earlier" / "2" / "results.json").read_text(encoding="utf-8") == "{"
    with pytest.raises(regraft.InputError, match="is not overwritten"):
        regraft.study(path, task=data, **given, out=folder)


def test_answers_of_every_kind_are_scored_again_as_their_runs_scored_them(
    written, folder, tmp_path
):
    """The study refuses a run whose score it cannot repeat."""
    topics = list(tiny.TOPICS)
    tasks = {kind: tiny.rows(kind, 50) for kind in ("multilabel", "number", "pair", "spans")}
    tasks["numbered"] = [x | {"label": topics.index(x["label"])} for x in tiny.rows("class", 50)]
    tasks |= {"choice": asked_samples.choices(50), "answer": asked_samples.answers(50)}
    text = 'encoder = "vectors.txt"\n[factors.x]\nonly = {}\n'
    for name, rows in tasks.items():
        jsonl.write(folder / f"{name}.jsonl", rows)
        text += f'[[tasks]]\nname = "{name}"\ndata = "{name}.jsonl"\n'
    text += f'[[tasks]]\nname = "search"\ndata = "{matching_samples.beir(folder / "beir").name}"\n'
    results = regraft.study(written(text), out=tmp_path, quiet=True).results
    assert (results.failures, [row.task for row in results.rows]) == ([], [*tasks, "search"])
    assert len({task.kind for task in results.tasks}) == 7
    (path := tmp_path / results.rows[1].predictions).write_text(
        jsonl.text(row | {"predicted": 1} for row in jsonl.read(path)), encoding="utf-8"
    )
    (failure,) = regraft.study(written(text), out=tmp_path, quiet=True).results.failures
    assert (failure.tasks, "its results say" in failure.reason) == (["number"], True)


def test_a_pairing_that_a_task_cannot_have_is_left_out(written, folder, tmp_path):
    jsonl.write(
        folder / "alike.jsonl", [x | {"label": n % 5} for n, x in enumerate(tiny.rows("pair", 50))]
    )
    task = '[[tasks]]\nname = "alike"\ndata = "alike.jsonl"\nkind = "similarity"\n'
    path = written(f'encoder = "vectors.txt"\n[factors]\nprobe.pairing = ["joined"]\n{task}')
    results = regraft.study(path, out=tmp_path, quiet=True).results
    assert [row.method for row in results.rows] == ["cosine"]
    assert "labelled examples" not in Arms(results).table()[0]


def test_the_languages_study_runs_on_a_users_files(folder, encoder_folder, tmp_path, capsys):
    """Each language spells more of its words backward."""
    command = ["study", "languages", "-e", str(encoder_folder("bilstm")), "--seeds", "1"]
    for count, name in enumerate(["en", "de", "fi", "ru", "zh"]):
        rows = tiny.rows("class", 30, seed=1)
        for row in rows:
            words = row["text"].split()
            row["text"] = " ".join([*(x[::-1] for x in words[: 2 * count]), *words[2 * count :]])
        command += ["--test", f"{name}={jsonl.write(tmp_path / f'{name}.jsonl', rows)}"]
    command += ["--task", str(folder / "topics.jsonl"), "--limit", "90", "--steps", "2", "--quiet"]
    command += [f"--only=method={level}" for level in ("probed", "freeze 3")]
    main([*command, "--out", str(out := tmp_path / "out")])
    assert "freeze 3 against probed" in capsys.readouterr().out
    results = open_run(out).results
    probed, tuned, language = results.rows
    assert (tuned.method, tuned.steps, language.task) == ("full", 2, "language")
    assert results.warnings[0].endswith("collapsed to one answer: freeze 3 at topics.")
    assert ">zh</text>" in Layers(Effects(results)).sharing_plot().svg
    assert probed.tests["en"] > probed.tests["zh"] + 20
    assert {x.layer for x in results.scores if x.measure == "language"} == {None, 0, 1, 2, 3}
    sharing = results.sharing[0]
    assert sharing.types["en"] == 100 > sharing.types["zh"]
    wanted = stats.pearsonr(list(sharing.types.values())[1:], list(probed.tests.values())[1:])
    assert sharing.correlation == pytest.approx(wanted.statistic, abs=0.01)
    assert sharing.interval == pytest.approx(wanted.confidence_interval(), abs=0.01)
    assert json.loads((out / "results.json").read_text(encoding="utf-8"))["format"] == 1


def test_a_budget_sets_the_length_of_continuing_an_encoder(planted, written, tmp_path):
    """Too short for its pilot's pace to matter: it gives the one step that is the least."""
    start = planted.folder / planted.results.arms[0].pretrained.runs[0]
    levels = '[factors.x]\nplain = {}\nadapted.pretrain = { data = "notes.txt", batch_size = 2 }'
    path = written(f"seeds = 1\n{levels}{TASK}")
    study = regraft.study(path, encoder=start, budget=1e-6, out=tmp_path, quiet=True)
    plain, adapted = study.results.arms
    assert (plain.pretrained, plain.random, adapted.pretrained.steps) == (None, False, 1)
    assert open_run(tmp_path / adapted.pretrained.runs[0]).results.origin.name == str(start)


def test_a_study_that_only_tunes_shares_its_budget(written, encoder_folder, tmp_path):
    path = written(f'seeds = 1\n[factors]\ntune.strategy = ["full", "frozen"]{TASK}')
    given = {"encoder": encoder_folder("lstm"), "limit": 20, "out": tmp_path, "quiet": True}
    study = regraft.study(path, budget=0.02, **given)
    for row, strategy in zip(study.results.rows, ["full", "frozen"], strict=True):
        assert (row.method, row.steps) == (strategy, 1)
        assert "--budget 0.01 " in open_run(tmp_path / row.runs[0]).results.invocation
