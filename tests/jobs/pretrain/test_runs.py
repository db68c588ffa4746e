"""Whole runs of `pretrain`, on minute models."""

import gzip
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import tiny_text
import torch
from jobs.pretrain.minute import losses, weights

import regraft
from regraft import InputError
from regraft.core.runs import open_run
from regraft.recipes.classics import SYSTEMS

pytestmark = pytest.mark.slow

TRANSLATING = ("transformer", "evolved-transformer", "cove")

ON_PAIRS = ("paraphrase", "infersent", "sbert")


def test_the_run_folder(bert_run):
    results = bert_run.results
    assert open_run(bert_run.folder) == bert_run
    assert [each.name for each in bert_run.folder.parent.iterdir()] == ["run"]
    assert list(bert_run.losses) == ["masked", "next-sentence"]
    assert [point.step for point in results.training.curve] == [10, 20]
    assert " --test DATA " in results.invocation
    for row in results.rows:
        lines = map(json.loads, (bert_run.folder / row.predictions).read_text().splitlines())
        table = np.array([(x["loss"], x["targets"]) for x in lines if x["split"] == "test"])
        assert np.divide(*table.sum(0)) == pytest.approx(row.test, abs=1e-3)
        assert row.interval[0] <= row.test <= row.interval[1]


def test_a_finished_run_is_not_overwritten(bert_run, pretrain, steps):
    before = (bert_run.folder / "results.json").read_bytes()
    with pytest.raises(InputError, match="not overwritten"):
        pretrain("bert", out=bert_run.folder)
    assert (steps.taken, (bert_run.folder / "results.json").read_bytes()) == (0, before)
    first, second = pretrain("lstm-lm"), pretrain("lstm-lm", seed=1)
    assert sorted(each.name for each in Path("runs").iterdir()) == [
        "lstm-lm-notes",
        "lstm-lm-notes-2",
    ]
    assert first.losses != second.losses


def test_the_settings_of_a_run_are_a_recipe_that_repeats_it(bert_run, corpus):
    settings = dict(bert_run.results.settings)
    tables = [settings, settings.pop("objectives")]
    lines = ["".join(f"{key} = {json.dumps(each[key])}\n" for key in each) for each in tables]
    Path("again.toml").write_text("[objectives]\n".join(lines))
    again = regraft.pretrain("again.toml", data=corpus)
    assert again.folder.name == "again-notes"
    torch.testing.assert_close(weights(again.model), weights(bert_run.model), rtol=0, atol=0)


@pytest.fixture(scope="module")
def wikitext(shared, tmp_path_factory):
    """The head of each file, as it is written. Tokenising is most of the cost of a short run."""
    folder = tmp_path_factory.mktemp("text") / "wikitext2_raw"
    folder.mkdir()
    for path in (shared / "text" / folder.name).iterdir():
        with gzip.open(path) as file:
            head = b"".join(islice(file, 180 if "train" in path.name else 8))
        (folder / path.name).write_bytes(gzip.compress(head))
    return folder


@pytest.mark.parametrize("recipe", [name for name in SYSTEMS if name not in TRANSLATING + ON_PAIRS])
def test_a_monolingual_recipe_runs_on_wikitext_with_no_flags(recipe, wikitext):
    run = regraft.pretrain(recipe, data=wikitext, steps=1)
    assert "documents under = titles =" in " ".join(run.results.description)
    assert {"dev", "test"} == set(run.results.tasks[0].targets)
    assert all(0 < loss < 12 for loss in run.losses.values())


@pytest.mark.parametrize("recipe", [*TRANSLATING, "xlm"])
def test_a_recipe_for_parallel_text_runs_and_is_continued(recipe, pretrain, parallel):
    run = pretrain(recipe, data=parallel)
    assert any(name.endswith("translation") for name in run.losses)
    again = pretrain(from_=run.folder, data=parallel)
    assert losses(again, "before") == pytest.approx(run.losses, abs=2e-4)


SENTENCES = [sentence for each in tiny_text.documents(60) for sentence in each]


@pytest.mark.parametrize(
    ("recipe", "text", "message"),
    [
        ("gpt2", "", "is empty"),
        ("gpt2", " \n\n\t\n", "is empty"),
        ("gpt2", "Hello.", "too little"),
        ("elmo", "\n\n".join(SENTENCES[:6]), "too little"),
        ("albert", "\n\n".join(SENTENCES), "hardly any document has two"),
        ("bert", "\n".join(SENTENCES), "is all one"),
        ("structbert", " ".join(SENTENCES), "is all one"),
        ("transformer", "\n".join(SENTENCES), "not parallel text"),
    ],
    ids=range(8),
)
def test_text_that_will_not_do_is_refused_before_training(recipe, text, message, pretrain, steps):
    Path("text.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        pretrain(recipe, data="text.txt", out="run")
    assert steps.taken == 0
    assert [each.name for each in Path().iterdir()] == ["text.txt"]


def test_held_out_text_with_nothing_to_score_is_refused_before_training(pretrain, steps):
    with pytest.raises(InputError, match=r"dev text.*sentence-order"):
        pretrain("albert", dev=SENTENCES[:20])
    assert steps.taken == 0


@pytest.mark.parametrize("recipe", ["structbert", "electra", "xlnet", "t5", "context2vec"])
def test_mixed_precision_gives_nearly_the_same_losses(recipe, pretrain):
    half, full = (pretrain(recipe, precision=each) for each in ("bfloat16", "float32"))
    assert half.results.training.precision == "bfloat16"
    assert half.losses == pytest.approx(full.losses, rel=0.02)


def test_xlm_leaves_translation_out_where_there_is_none_unless_it_is_asked_for(pretrain, capsys):
    assert list(pretrain("xlm").losses) == ["masked"]
    assert "masked-translation is left out" in capsys.readouterr().err
    with pytest.raises(InputError, match="not parallel text"):
        pretrain("xlm", objective=["masked", "masked-translation"])


def test_too_high_a_rate_is_named_as_the_cause(pretrain, bert_run):
    for run in (pretrain("gpt2", rate=50, steps=12), pretrain(from_=bert_run.folder, rate=0.5)):
        page = run.report.read_text(encoding="utf-8")
        assert "Try a lower --rate" in page
        assert "Latency" not in page


def test_a_field_that_nothing_uses_is_warned_of(pretrain):
    run = pretrain("roberta", settings={"shared": "none", "span": 5, "mask_rate": 0.3})
    assert "nothing in this run uses shared, span." in run.results.warnings
