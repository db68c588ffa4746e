import json
import re
import signal
import time

import pytest
import question_samples as samples
import safetensors.torch
import tiny
import torch

import regraft
from regraft.cli import main
from regraft.core.runs import open_run
from regraft.models.mqan.design import ABLATIONS
from regraft.multitasking import allowance, session
from regraft.multitasking.course import Course
from regraft.multitasking.plan import Plan
from regraft.multitasking.pointing import Pointer
from regraft.reporting.multitask import Transcript
from regraft.tasks.questions.loading import load_questions
from regraft.training.loop import Options
from regraft.training.stepping import Stepper

CPU = torch.device("cpu")


@pytest.fixture
def suite(tmp_path):
    return samples.suite(tmp_path, count=20, held=4, context="hard = true")


def train(suite, out="run", **how):
    how = {"model": "s2s", "steps": 6, "batch_size": 4, "quiet": True} | how
    return regraft.multitask(suite, out=suite.parent / out, **how)


def weights(run):
    return safetensors.torch.load_file(run.model / "model.safetensors")


@pytest.mark.parametrize(
    ("how", "steps"),
    [
        ({}, [4, 4, 4]),
        ({"oversample": {"question": 2}}, [3, 6, 3]),
        ({"order": "anti-curriculum", "first_share": 0.5}, [8, 2, 2]),
        ({"order": "curriculum", "first_share": 0.5}, [2, 5, 5]),
        ({"first": "vocabulary", "first_share": 0.25}, [3, 3, 6]),
    ],
)
def test_each_order_gives_the_tasks_their_turns(suite, how, steps):
    assert [task.steps for task in train(suite, steps=12, **how).results.tasks] == steps


def test_evaluate_says_how_many_questions_were_trained_on(suite):
    run, new = train(suite), samples.rows("context", 5, 7)
    old = [row | {"context": row["context"].upper()} for row in samples.rows("context", 3)]
    for model in (run.folder, run.model):
        assert "on 3 of the 8 examples" in regraft.evaluate(model, old + new).warnings[-1]
    assert not any("fitted" in each for each in regraft.evaluate(run.folder, new).warnings)


def test_single_models_are_compared_and_can_decide_who_starts(suite):
    run = train(suite, measure_difficulty=True, steps=9)
    results = run.results
    assert [(arm.method, arm.steps) for arm in results.arms] == [*[("single", 3)] * 3, ("joint", 9)]
    (first,) = (task for task in results.tasks if task.first)
    assert first.converged == max(task.converged for task in results.tasks)
    assert [total.method for total in results.totals] == ["trivial", "joint", "single"]
    assert all((run.folder / row.predictions).is_file() for row in results.rows)
    assert open_run(run.folder) == run
    gaps = [row.behind for row in results.rows if row.method == "single"]
    gain, low, high = map(float, re.findall(r"[-+][\d.]+", Transcript(results).table()[1][-1][-1]))
    assert sum(gap[0] for gap in gaps) - 0.1 <= low <= gain <= high <= sum(g[1] for g in gaps) + 0.1
    assert "Trained alone" in regraft.report(run.folder).read_text(encoding="utf-8")


def test_an_auxiliary_task_has_no_say_in_the_checkpoint(tmp_path):
    run = train(samples.suite(tmp_path, count=20, held=4, vocabulary="auxiliary = true"))
    assert Transcript(run.results).table()[1][-1][0] == "sum of targets"
    for point in run.results.arms[-1].curve:
        assert point.dev_loss == pytest.approx(point.terms["context"] + point.terms["question"])


def test_a_stopped_run_carries_on_to_the_same_weights(suite, monkeypatch):
    how = {"order": "anti-curriculum", "single": True, "steps": 9}
    whole, take, calls = train(suite, "whole", **how), Stepper.take, []

    def stopping(*arguments):
        calls.append(None)
        if len(calls) == 14:
            signal.raise_signal(signal.SIGINT)
        return take(*arguments)

    monkeypatch.setattr(Stepper, "take", stopping)
    with pytest.raises(KeyboardInterrupt):
        train(suite, **how)
    resumed = train(suite, **how)
    assert len(calls) == 18
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)
    assert not (suite.parent / "run.unfinished").exists()


def test_a_budget_too_small_to_score_everything_marks_the_sample(tmp_path):
    suite = samples.suite(tmp_path, count=20, held=80)
    (task,) = train(suite, task="context", budget=0.01, steps=None).results.tasks
    assert (task.partial, task.sizes["test"]) == (["sample"], 16)


def test_training_ends_when_its_time_is_spent(suite, monkeypatch):
    allowed = allowance.Allowance(steps=30, evaluations=5, watched={"context": 2}, seconds=1e-6)
    monkeypatch.setattr(session, "within", lambda *args, **keywords: allowed)
    (task,) = train(suite, task="context", budget=60, steps=None).results.tasks
    assert task.steps == 6


def test_a_budget_holds_when_answers_are_dear(tmp_path, monkeypatch):
    monkeypatch.setattr(Course, "seconds_per_step", lambda course: [2.0] * 3)
    monkeypatch.setattr(allowance, "_seconds_each", lambda course, task, size: 1.0)
    tasks = load_questions(samples.suite(tmp_path, count=20, held=100)).tasks
    course = Course(Pointer.new(ABLATIONS["s2s"], tasks, CPU), tasks, Plan(), Options())
    deadline = time.perf_counter() + 900
    found = allowance.within(course, tasks, deadline=deadline, models=1, most_steps=None)
    answers = found.evaluations * sum(found.watched.values()) + 2 * sum(found.scored.values())
    assert 450 < 2 * found.steps <= 900 - answers


def test_a_budget_shorter_than_one_round_leaves_no_first_phase(suite):
    tasks = load_questions(suite).tasks
    plan = Plan(order="anti-curriculum", oversample={task.name: 2 for task in tasks})
    course = Course(Pointer.new(ABLATIONS["s2s"], tasks, CPU), tasks, plan, Options())
    assert course.order(3, plan.starters(tasks)).tolist() == [0, 0, 1]


def test_frozen_vectors_and_a_frozen_encoder_go_with_the_model(suite, encoder_folder, load):
    vectors = tiny.save_vectors(suite.parent / "vectors.txt")
    run = train(suite, model="mqan", vectors=vectors, encoder=encoder_folder("bert"))
    assert weights(run)["words.vectors"][1].equal(load(vectors).table.weight[1])
    vectors.unlink()
    line = json.loads((run.folder / run.results.rows[1].predictions).read_text().splitlines()[0])
    (answer,) = regraft.ask(run.folder, samples.rows("context", 1, seed=1), quiet=True)
    assert answer.log_probability == pytest.approx(line["log_probability"], abs=1e-4)
    assert load(run.folder).traits.context == "none"


def test_users_text_stays_text(tmp_path):
    rows = [row | {"question": "<script>?"} for row in samples.rows("vocabulary", 60)]
    run = regraft.multitask(rows, model="s2s", steps=2, out=tmp_path / "run", quiet=True)
    page = run.report.read_text(encoding="utf-8")
    assert "&lt;script&gt;?" in page
    assert "<script" not in page


def test_the_commands_train_and_answer_in_order(suite, capsys):
    run = str(suite.parent / "run")
    main(
        ["multitask", str(suite), "--model", "mqan", "--steps", "3", "--window", "16", "--out", run]
    )
    assert "--question context --context TEXT" in capsys.readouterr().out
    asked = ["-q", "Which colour?", "-c", "coal " * 40, "--long", "best"]
    main(["ask", run, *asked, "--choices", "red,black", "--json"])
    answer = json.loads(capsys.readouterr().out)
    assert set(answer["choices"]) == {"red", "black"}
    assert answer["windows"] > 3
    main(["ask", run, str(suite.parent / "context-test.jsonl")])
    assert len(capsys.readouterr().out.splitlines()) == 4
    main(["evaluate", run, str(suite), "--against", run])
    assert "undecided" in capsys.readouterr().out
    with pytest.raises(regraft.InputError, match="regraft ask"):
        regraft.load(run)
    with pytest.raises(regraft.InputError, match="regraft ask"):
        regraft.generate(run, "Why?")


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"oversample": {"contxt": 2}}, "Did you mean 'context'"),
        ({"oversample": {"context": 0}}, "--oversample is a whole number"),
        ({"order": "joint", "temperature": 2}, "--temperature is for --order random"),
        ({"order": "curriculum", "task": ["question", "vocabulary"]}, "--measure-difficulty"),
        ({"single": True, "task": "context"}, "needs several tasks"),
        ({"steps": 2}, "less than one round"),
        ({"from_": "."}, "Leave out --model"),
        ({"from_": ".", "model": None}, "is not a model that `regraft multitask` wrote"),
        ({"model": "./t5", "vectors": "x.txt"}, "--vectors is for --model mqan"),
    ],
)
def test_a_mistake_is_named_before_any_training(suite, how, message):
    with pytest.raises(regraft.InputError, match=message):
        train(suite, **how)
    assert not list(suite.parent.glob("run*"))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"question": "Why?"}, "give --question and --context"),
        ({"question": ["a", "b"], "context": ["a", "b", "c"]}, "2 questions and 3 contexts"),
        ({"question": "a", "context": "b", "choices": ["yes", "yes"]}, "two or more different"),
    ],
)
def test_a_mistake_in_asking(how, message):
    with pytest.raises(regraft.InputError, match=message):
        regraft.ask("./absent", **how)
