import json

import numpy as np
import pytest
import tiny
import torch

import regraft
from regraft import InputError
from regraft.core.questions import Question
from regraft.encoders.loading import Loading
from regraft.encoders.sources import locate
from regraft.multitasking.heads import Heads, require_heads
from regraft.multitasking.pupil import Asked
from regraft.shipping.measures import folder_size_mb
from regraft.tasks.questions.loading import load_questions

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")
KINDS = ["class", "multilabel", "number", "pair", "spans", "tags"]


def write_suite(folder, rows):
    for name, own in rows.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
    pair = 'text = ["text", "text2"]\n'
    tasks = (f'[[tasks]]\nname = "{x}"\ndata = "{x}.jsonl"\n{pair * (x == "pair")}' for x in rows)
    (folder / "own.toml").write_text("".join(tasks))
    return folder / "own.toml"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return write_suite(tmp_path_factory.mktemp("s"), {x: tiny.rows(x, 200) for x in KINDS})


@pytest.fixture(scope="module")
def tasks(suite):
    return {task.name: task for task in load_questions(suite).tasks}


@pytest.fixture(scope="module")
def run(suite, encoder_folder):
    how = {"steps": 420, "batch_size": 16, "rate": 3e-3, "quiet": True}
    return regraft.multitask(suite, model=encoder_folder("bert"), out=suite.parent / "run", **how)


@pytest.fixture(scope="module")
def pupil(run):
    return Heads.load(run.folder / "model", CPU)


def said(answers):
    return [each.answer for each in answers]


@pytest.mark.parametrize("name", KINDS)
def test_every_head_learns_and_answers_alike_once_saved(run, pupil, tasks, name):
    task, test = tasks[name], tasks[name].tests["test"]
    [row] = [x for x in run.results.rows if (x.task, x.method) == (name, "joint")]
    sitting = pupil.sit(task, test)
    assert row.test > 80 and sitting.tally.score == pytest.approx(row.test, abs=0.02)
    asked = pupil.ask([each._replace(choices=()) for each in test.rows], Asked())
    assert said(asked) == said(sitting.answers)


def test_the_encoder_is_stored_once_and_each_head_predicts(run, pupil, tasks):
    model = run.folder / "model"
    assert list(model.rglob("model.safetensors")) == [model / "encoder" / "model.safetensors"]
    assert folder_size_mb(model / "class") > folder_size_mb(model / "encoder")
    assert locate(str(run.folder)).folder == model / "encoder"
    for name in ("class", "number", "spans"):
        test = tasks[name].tests["test"]
        found = regraft.load(model / name).predict(test.examples.inputs)
        expected = said(pupil.sit(tasks[name], test).answers)
        if name == "number":
            assert [x.value for x in found] == pytest.approx(list(map(float, expected)), abs=0.01)
        elif name == "spans":
            assert ["; ".join(f"{s.text} -- {s.label}" for s in x.spans) for x in found] == expected
        else:
            assert [each.label for each in found] == expected


def test_a_head_is_asked_by_name_and_among_choices(pupil, tasks):
    row, pair = (tasks[name].dev for name in ("class", "pair"))
    question, context, (right,), labels = row.rows[0]
    others = tuple(each.upper() for each in labels if each != right)
    named, among, both = pupil.ask(
        [
            Question("Class", context),
            Question(question, context, choices=others),
            Question("pair", " -- ".join(pair.examples.inputs[0])),
        ],
        Asked(),
    )
    assert (named.answer, both.answer) == (right, pair.rows[0].answers[0])
    assert among.answer in others and sum(among.choices.values()) == pytest.approx(1)
    assert among.log_probability < named.log_probability < 0


@pytest.mark.parametrize(
    ("question", "problem"),
    [
        (Question("Is it sad?", "Rain."), "none for 'Is it sad.'. Give the name or the question"),
        (Question("pair", "Rain."), "reads a pair of texts"),
        (Question("spans", " "), "a context is blank"),
        (Question("class", "Rain.", choices=("sad", "glad")), "and not 'sad'"),
        (Question("number", "Rain.", choices=("1", "2")), "Leave out --choices"),
    ],
)
def test_what_no_head_can_answer_is_refused(pupil, question, problem):
    with pytest.raises(InputError, match=problem):
        pupil.ask([question], Asked())


def test_written_answers_are_refused_with_the_way_out():
    rows = [{"question": "Who?", "context": f"It is {n}.", "answer": str(n)} for n in range(30)]
    with pytest.raises(InputError, match=r"has written answers.*--model mqan"):
        require_heads(load_questions(rows).tasks)


def test_a_continued_model_keeps_the_heads_that_fit(run, pupil, tmp_path):
    renamed = [row | {"label": row["label"] + "!"} for row in tiny.rows("class", 60)]
    shifted = [row | {"label": 3 * row["label"] + 7} for row in tiny.rows("number", 60)]
    rows = {"class": renamed, "number": shifted, "spans": tiny.rows("spans", 60, seed=1)}
    tasks = load_questions(write_suite(tmp_path, rows)).tasks
    later = Heads.continued(run.folder / "model", tasks, Loading(device=CPU))
    warnings = [each for task in tasks for each in later.lesson(task).warnings]
    assert "class has other labels" in warnings[0] and "multilabel, pair, tags" in warnings[1]
    before, after = ([x.sit(task, task.dev).answers for task in tasks[1:]] for x in (pupil, later))
    assert np.array(said(after[0]), float) == pytest.approx(np.array(said(before[0]), float), 0.01)
    assert after[1] == before[1]
    assert set(later.rates(1e-3)) <= dict(later.model.named_parameters()).keys()
