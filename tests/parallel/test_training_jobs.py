"""The commands that train, each in two processes beside one."""

import json
import shutil
from unittest import mock

import jsonl
import matching_samples
import pytest
import question_samples
import safetensors.torch
import tiny
import tiny_text
import torch
from crew import Crew

import regraft
from regraft import InputError

pytestmark = pytest.mark.slow

MODES = {"data": {}, "shard": {"shard": True}, "tensor": {"tensor_parallel": 2}}
SMALL = {"layers": 2, "width": 16, "window": 32, "vocabulary": 300, "batch_size": 8}


@pytest.fixture(scope="module")
def two():
    yield (crew := Crew(2))
    crew.disband()


def quickly(job, *given, **named):
    """With no dropout, which each process draws for itself, and no page."""
    unchanged = lambda inputs, *_, **__: inputs  # noqa: E731
    attend = torch.nn.functional.scaled_dot_product_attention
    with (
        mock.patch("regraft.reporting.page.write_report"),
        mock.patch("regraft.distilling.costs.REQUESTS", 3),
        mock.patch("torch.nn.functional.dropout", unchanged),
        mock.patch("regraft.encoders.bodies.dropout.Dropout.forward", lambda _, inputs: inputs),
        mock.patch(
            "torch.nn.functional.scaled_dot_product_attention",
            lambda *given, **named: attend(*given[:4], **named | {"dropout_p": 0.0}),
        ),
    ):
        return getattr(regraft, job)(*given, **named, quiet=True, precision="float32")


def losses(run):
    logs = sorted((run.folder / "logs").rglob("metrics.jsonl"))
    lines = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    return [line.get("loss", line.get("dev_loss")) for line in lines]


@pytest.fixture
def alike(two, tmp_path):
    """Runs a job in one process and in two, and gives both runs once their logs agree."""

    def run(job, mode, *given, **named):
        alone = quickly(job, *given, **named, out=tmp_path / "one")
        first, second = two(quickly, job, *given, **named, **MODES[mode], out=tmp_path / "two")
        assert first == second
        assert losses(alone)
        assert losses(first) == pytest.approx(losses(alone), rel=1e-3, abs=1e-4)
        assert not list(tmp_path.glob("*.unfinished")) + list(tmp_path.glob(".*"))
        files = [{p.relative_to(r.folder) for p in r.folder.rglob("*")} for r in (alone, first)]
        assert files[0] == files[1]
        return alone, first

    return run


def splits(kind):
    return {
        name: tiny.rows(kind, n, seed=n) for name, n in {"data": 41, "dev": 21, "test": 23}.items()
    }


@pytest.mark.parametrize(
    ("recipe", "mode"), [("bert", "data"), ("gpt2", "tensor"), ("t5", "shard")]
)
def test_pretrain_hands_over_an_ordinary_model(alike, recipe, mode, tmp_path):
    corpus = tiny_text.write_corpus(tmp_path / "notes.txt")
    alone, shared = alike("pretrain", mode, recipe, data=corpus, steps=12, **SMALL)
    assert shared.losses == pytest.approx(alone.losses, rel=1e-3)
    files = (
        safetensors.torch.load_file(run.model / "model.safetensors") for run in (alone, shared)
    )
    torch.testing.assert_close(*files, atol=5e-3, rtol=0)


@pytest.mark.parametrize(
    ("kind", "family", "strategy", "mode"),
    [
        ("class", "distilbert", "full", "tensor"),
        ("spans", "bert", "ulmfit", "shard"),
        ("pair", "bert", "lora", "shard"),
        ("class", "bert", "frozen", "shard"),
        ("class", "bert", "contrastive", "shard"),
    ],
)
def test_tune(alike, encoder_folder, kind, family, strategy, mode):
    how = {"strategy": strategy, "steps": 8, "batch_size": 7, "pick": "tuned"}
    alone, shared = alike("tune", mode, **splits(kind), encoder=encoder_folder(family), **how)
    assert [row.test for row in shared.rows] == [row.test for row in alone.rows]
    assert (
        regraft.evaluate(shared.folder, splits(kind)["test"], quiet=True).score == shared.saved.test
    )


def test_tune_by_folds_and_for_retrieval(alike, encoder_folder, tmp_path):
    how = {"encoder": encoder_folder("bert"), "steps": 2, "batch_size": 5, "pick": "tuned"}
    alike("tune", "data", tiny.rows("class", 40), **how)
    for name in ("one", "two"):
        shutil.rmtree(tmp_path / name)
    alike("tune", "shard", matching_samples.beir(tmp_path / "beir"), **how)


@pytest.mark.parametrize(
    ("model", "mode"), [("mqan", "shard"), ("t5", "tensor"), ("bert", "shard")]
)
def test_multitask(alike, encoder_folder, model, mode, tmp_path):
    suite = question_samples.suite(tmp_path, count=20, held=5)
    if model == "bert":
        for kind in ("class", "tags"):
            jsonl.write(tmp_path / f"{kind}.jsonl", tiny.rows(kind, 60))
        tasks = (f'[[tasks]]\nname = "{x}"\ndata = "{x}.jsonl"\n' for x in ("class", "tags"))
        suite.write_text("".join(tasks))
    how = {"steps": 6, "batch_size": 5, "order": "random", "single": model == "bert"}
    alone, shared = alike(
        "multitask", mode, suite, model=model if model == "mqan" else encoder_folder(model), **how
    )
    assert shared.scores == alone.scores


@pytest.mark.parametrize(("method", "mode"), [("outputs", "tensor"), ("tinybert", "shard")])
def test_distil(alike, encoder_folder, method, mode, tmp_path):
    teacher = regraft.probe(
        **splits("class"),
        encoder=encoder_folder("bert"),
        layers="last",
        pick="encoder",
        out=tmp_path / "teacher",
        quiet=True,
    )
    texts = [{"text": row["text"]} for row in tiny.rows("class", 30, 7)]
    how = {"method": method, "layers": 1, "steps": 3, "batch_size": 9, "unlabelled": texts}
    how |= (
        {"augment": 0, "width": 16}
        if method == "tinybert"
        else {"student": encoder_folder("roberta")}
    )
    alone, shared = alike("distil", mode, teacher.folder, **how)
    assert shared.saved.test == alone.saved.test


@pytest.mark.parametrize("job", ["pretrain", "tune", "multitask"])
def test_a_budget_gives_every_process_the_same_steps(two, job, encoder_folder, tmp_path):
    given = {
        "pretrain": {"recipe": "gpt2", "data": tiny_text.write_corpus(tmp_path / "a.txt"), **SMALL},
        "tune": {**splits("class"), "encoder": encoder_folder("bert"), "epochs": 1e4},
        "multitask": {"suite": question_samples.suite(tmp_path, count=20, held=4), "model": "s2s"},
    }[job]
    first, second = two(quickly, job, **given, budget=1, shard=True, out=tmp_path / "run")
    assert first == second
    assert losses(first)


def refusal(job, *given, **named):
    """Every process makes the same mistake, so none need be told by another."""
    with pytest.raises(InputError) as caught:
        quickly(job, *given, **named)
    return str(caught.value)


def test_a_split_that_cannot_be_made_is_refused_before_any_work(two, encoder_folder, tmp_path):
    text = {"data": tiny_text.write_corpus(tmp_path / "a.txt"), "out": tmp_path / "run"}
    task = {**splits("class"), "out": tmp_path / "run", "tensor_parallel": 2}
    assert "Give --processes 2" in refusal("pretrain", "bert", **text, tensor_parallel=2)
    for job, given, reason in [
        ("pretrain", {"recipe": "bert", "heads": 3, "width": 18, **text}, "the 3 heads"),
        ("pretrain", {"recipe": "lstm-lm", **text}, "use --shard"),
        ("tune", {"encoder": encoder_folder("llama"), **task}, "use --shard"),
        ("tune", {"encoder": encoder_folder("bert"), "strategy": "lora", **task}, "LoRA"),
    ]:
        assert all(reason in each for each in two(refusal, job, **given | {"tensor_parallel": 2}))
    assert [each.name for each in tmp_path.iterdir()] == ["a.txt"]
