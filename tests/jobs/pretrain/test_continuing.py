"""`pretrain --from`."""

from pathlib import Path

import pytest
import tiny_text
import transformers
from jobs.pretrain.minute import losses, published, weights

from regraft import InputError
from regraft.training.stepping import Stepper

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("family", "head", "objective"),
    [
        ("bert", "ForMaskedLM", "masked"),
        ("distilbert", "ForMaskedLM", "masked"),
        ("modernbert", "ForMaskedLM", "masked"),
        ("gpt2", "ForCausalLM", "next-word"),
        ("llama", "ForCausalLM", "next-word"),
        ("xlnet", "ForCausalLM", "permutation"),
        ("t5", "ForSeq2SeqLM", "span-corruption"),
        ("bart", "ForSeq2SeqLM", "span-corruption"),
    ],
)
def test_a_published_model_is_continued_with_its_own_head(family, head, objective, pretrain):
    kind = published(family, head)
    run = pretrain(from_=family, steps=4, rate=3e-3)
    assert run.results.origin.new_heads == []
    assert run.losses[objective] < losses(run, "before")[objective]
    _, report = kind.from_pretrained(run.model, output_loading_info=True)
    assert not report["missing_keys"]
    before, after = weights(Path(family)), weights(run.model)
    assert 0 < max((after[key] - before[key]).abs().max() for key in before) < 0.02


def test_a_missing_head_is_announced_and_trained_first(pretrain, capsys, monkeypatch):
    published("bert", "")
    moving, begin = [], Stepper.begin
    monkeypatch.setattr(
        Stepper, "begin", lambda own, stage: moving.append(stage.rates) or begin(own, stage)
    )
    run = pretrain(from_="bert", steps=10)
    assert "came without its head" in capsys.readouterr().err
    assert run.results.origin.new_heads == ["pieces"]
    assert [{name.partition(".")[0] for name in each} for each in moving] == [
        {"heads"},
        {"heads", "encoder"},
    ]
    _, report = transformers.BertForMaskedLM.from_pretrained(run.model, output_loading_info=True)
    assert not report["missing_keys"]


def test_a_published_sentence_head_is_used_by_the_recipe_that_has_it(pretrain):
    published("bert", "ForPreTraining")
    run = pretrain("bert", from_="bert")
    assert (list(run.losses), run.results.origin.new_heads) == (["masked", "next-sentence"], [])


@pytest.mark.parametrize("recipe", ["bert", "albert", "electra", "ctrl", "elmo", "context2vec"])
def test_a_run_of_our_own_is_continued_from_where_it_ended(recipe, pretrain):
    first = pretrain(recipe, settings={"shared": "attention"}, layers=2)
    second = pretrain(from_=first.folder)
    assert losses(second, "before") == pytest.approx(first.losses, abs=2e-4)
    assert second.results.origin.new_heads == []
    assert second.results.parameters == first.results.parameters


@pytest.mark.parametrize("family", ["elmo", "lstm"])
def test_an_encoder_that_is_not_transformers_is_continued(family, pretrain, encoder_folder):
    run = pretrain(from_=encoder_folder(family))
    assert run.results.origin.new_heads == ["pieces"]
    assert pretrain(from_=run.folder).results.origin.new_heads == []


@pytest.mark.parametrize(
    ("family", "given", "message"),
    [
        ("gpt2", {"objective": "masked"}, "reads only one"),
        ("bert", {}, "needs a mask token"),
        ("bert", {"window": 600}, "at most 512"),
        ("vectors", {}, "in their context"),
    ],
)
def test_what_a_model_cannot_learn_is_refused_before_tokenising(
    family, given, message, pretrain, encoder_folder, capsys
):
    with pytest.raises(InputError, match=message):
        pretrain(from_=encoder_folder(family), **given)
    assert "to train on" not in capsys.readouterr().err


def test_a_model_that_was_cut_is_continued_under_a_new_head(pretrain, load):
    published("bert", "ForMaskedLM")
    load("bert").cut(1).save(Path("cut"))
    run = pretrain(from_="cut")
    assert (run.results.origin.new_heads, run.results.rows[-1].layer) == (["pieces"], 1)
    again = pretrain(from_=run.folder)
    assert losses(again, "before") == pytest.approx(run.losses, abs=2e-4)


def test_a_translator_is_continued_in_its_own_direction_unless_told(pretrain, parallel):
    run = pretrain("transformer", data=parallel, language=["de", "en"])
    for asked, learned in ((None, "de to en"), (["en", "de"], "en to de")):
        again = pretrain(from_=run.folder, data=parallel, language=asked)
        assert learned in " ".join(again.results.description)
        assert " to ".join(tiny_text.load_model(again.model).upbringing.languages) == learned
