"""What a release stored must open whole in every later one."""

import json
import shutil
from pathlib import Path

import jsonl
import pytest
import safetensors.torch
import torch
from formats import storing

import regraft
from regraft.core.results import FORMAT

STORED = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(autouse=True, params=STORED, ids=lambda folder: folder.name)
def _in_a_copy(request, tmp_path, monkeypatch):
    copy = shutil.copytree(request.param, tmp_path / "stored", copy_function=shutil.copy)
    monkeypatch.chdir(copy)


def is_within(stored, opened):
    if isinstance(stored, dict):
        return all(key in opened and is_within(each, opened[key]) for key, each in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(opened) and all(map(is_within, stored, opened))
    return stored == opened


def test_the_present_format_is_among_them():
    assert STORED[-1].name == f"format-{FORMAT}"


@pytest.mark.parametrize("run", ["pretrained", "probed", "tuned"])
def test_a_run_opens_with_every_field_and_draws_its_report(run):
    stored = json.loads(Path(run, "results.json").read_text(encoding="utf-8"))
    opened = regraft.open_run(run)
    assert is_within(stored, opened.results.model_dump(mode="json"))
    assert list(opened.to_pandas()["test"]) == [row["test"] for row in stored["rows"]]
    assert stored["invocation"].split()[1] in regraft.report(run).read_text(encoding="utf-8")


@pytest.mark.parametrize("run", ["probed", "tuned"])
def test_a_model_gives_the_answers_that_it_gave(run):
    stored = jsonl.read(Path(f"{run}.answers.jsonl"))
    for then, now in zip(stored, storing.answers(run), strict=True):
        assert now == {"label": then["label"], "scores": pytest.approx(then["scores"], abs=1e-3)}


@pytest.mark.parametrize(
    ("job", "stopped", "unbroken"),
    [(storing.pretrain, "pretraining", "pretrained"), (storing.tune, "tuning", "tuned")],
)
def test_a_checkpoint_is_carried_on_to_the_weights_of_an_unbroken_run(job, stopped, unbroken):
    with storing.counting_steps() as steps:
        resumed = job(stopped)
    assert len(steps) == storing.STEPS - storing.STOPPED_AT
    files = sorted(Path(unbroken, "model").rglob("*.safetensors"))
    assert files
    for file in files:
        ours = resumed.folder / file.relative_to(unbroken)
        weights = map(safetensors.torch.load_file, (ours, file))
        torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
