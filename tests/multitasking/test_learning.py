"""MQAN learns made-up tasks from the source that each needs."""

import pytest
import question_samples as samples

import regraft

pytestmark = pytest.mark.slow

HOW = {"batch_size": 24, "rate": 4e-3, "quiet": True}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return samples.suite(tmp_path_factory.mktemp("suite"), count=2000, held=60)


@pytest.fixture(scope="module")
def run(suite):
    return regraft.multitask(suite, model="mqan", steps=240, out=suite.parent / "run", **HOW)


@pytest.mark.parametrize("source", samples.TASKS)
def test_it_passes_and_its_switches_point_to_the_right_source(run, source):
    (row,) = (row for row in run.results.rows if (row.task, row.method) == (source, "joint"))
    assert row.test >= 95
    assert row.sources[source] > 0.9


def test_without_the_question_pointer_it_fails_on_new_label_words(suite):
    out = suite.parent / "ablated"
    run = regraft.multitask(suite, task="question", model="coattention", steps=100, out=out, **HOW)
    assert run.scores == {"question": 0}


def test_it_takes_new_label_words_in_either_order(run):
    questions = ["Is it Sad or happy?", "Is it happy or Sad?"]
    answers = regraft.ask(run.folder, question=questions, context="qwerty left")
    assert [each.answer for each in answers] == ["Sad", "happy"]


def test_choices_have_the_probabilities_of_the_answers(run):
    asked = {"question": "Which colour?", "context": "qwerty coal"}
    (free,) = regraft.ask(run.model, **asked)
    (closed,) = regraft.ask(run.model, **asked, choices=["white", "black", "red"])
    assert free.answer == closed.answer == "black"
    assert closed.log_probability == pytest.approx(free.log_probability, abs=1e-5)
    assert sum(closed.choices.values()) == pytest.approx(1)
    assert regraft.ask(run.model, **asked, choices=["white", "red"])[0].answer != "black"


def test_a_choice_that_cannot_be_written_is_pointed_out(run, capsys):
    regraft.ask(run.model, question="Is it teal?", context="coal", choices=["Teal", "red", "mauve"])
    assert "neither write nor copy 'mauve'," in capsys.readouterr().err


def test_evaluate_gives_the_runs_own_scores(run, suite):
    evaluation = regraft.evaluate(run.folder, suite, quiet=True)
    assert {name: each.score for name, each in evaluation.tasks.items()} == run.scores
    assert evaluation.score == run.results.totals[-1].test


def test_a_new_task_is_learned_sooner_from_it(run, tmp_path):
    rows = [row | {"question": "Who is the man?"} for row in samples.rows("context", 400, 9)]
    new = regraft.multitask(rows, from_=run.folder, steps=10, out=tmp_path / "run", quiet=True)
    scores = {row.method: row.test for row in new.results.rows}
    assert scores["joint"] > scores["fresh"] + 50
    assert "from a fresh start" in new.report.read_text(encoding="utf-8")
