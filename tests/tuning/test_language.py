from collections import Counter

import numpy as np
import pytest
import tiny
import torch
import transformers

from regraft.encoders.anatomy import tiers
from regraft.encoders.sources import locate
from regraft.models.model import Model
from regraft.objectives.base import Draw
from regraft.objectives.text.passes import TextPass
from regraft.training.loop import Options, train
from regraft.training.stages import epoch
from regraft.tuning.fits import Fit
from regraft.tuning.language import Syllabus
from regraft.tuning.learner import Length

pytestmark = pytest.mark.slow

FIT, HELD = np.arange(24), np.arange(24, 32)


def fit(learner, bench, language=3, task=2, dev=HELD):
    return Fit(
        learner=learner,
        bench=bench,
        title="",
        options=Options(),
        length=Length(language, task),
        examples=FIT,
        dev=dev,
        tests=[],
        whole=True,
    )


def weights(module):
    return {name: weight.clone() for name, weight in module.named_parameters()}


def moved(before, module):
    return {name for name, now in module.named_parameters() if not torch.equal(before[name], now)}


def passages_read(monkeypatch):
    """Fills with the text of each passage that is trained on."""
    read, marked = [], TextPass.marked

    def watched(taken, examples, draw):
        batch, model = marked(taken, examples, draw), taken.parts[0].lesson.model
        if torch.is_grad_enabled():
            for ids, mask in zip(batch.original, batch.mask, strict=True):
                pieces = model.lexicon.decode(ids[mask > 0])  # The tiny tokenizer has no decoder.
                read.append(pieces.replace(" ", "").replace("Ġ", " ").strip())
        return batch

    monkeypatch.setattr(TextPass, "marked", watched)
    return read


@pytest.mark.parametrize(
    ("recipe", "objective", "new_head", "when_cut"),
    [
        ("gpt2", "next-word", False, "next-word"),
        ("lstm-lm", "next-word", False, "next-word"),
        ("transformer-xl", "next-word", False, "next-word"),
        ("elmo", "both-ways", False, "both-ways"),
        ("context2vec", "centre-word", False, "both-ways"),
        ("t5", "span-corruption", False, "masked"),
        ("xlnet", "permutation", False, "permutation"),
        ("xlm", "masked", False, "masked"),
        ("electra", "replaced-token", False, "masked"),
        ("transformer", "masked", True, "masked"),
        ("evolved-transformer", "masked", True, "masked"),
        ("cove", "masked", True, "masked"),
    ],
)
def test_each_kind_of_encoder_learns_its_text_and_sheds_its_heads(
    recipe, objective, new_head, when_cut, learner, pretrained, tmp_path
):
    made = learner("ulmfit", pretrained(recipe), lm_epochs=1, auxiliary=0.5, rate=0.003)
    assert (made.syllabus.entry.name, made.syllabus.new_head) == (objective, new_head)
    done = fit(made, tmp_path, language=8, dev=FIT)
    (summary, (logits,)), (model, _) = done.run(), done.model()
    assert summary.modelled.history.curve[-1].dev_loss < summary.modelled.before
    plain = Model(made.load(), made.design)
    assert model.state_dict().keys() == plain.state_dict().keys()
    assert summary.trained_parameters <= plain.size()[0]
    inputs = [made.problem.corpus.inputs[index] for index in FIT]
    np.testing.assert_allclose(model.logits(inputs), logits.each, atol=1e-4)
    cut = Syllabus.of(made.load().cut(1), locate(str(pretrained(recipe))), cut=True)
    assert (cut.entry.name, cut.new_head) == (when_cut, True)


def test_the_auxiliary_loss_is_that_of_transformers_times_its_weight(learner, encoder_folder):
    made = learner("full", "gpt2", auxiliary=0.5)
    with made.session(0, FIT) as session:
        (stage,) = session.stages(FIT, Length(0, 1))
        batch = stage.mixture[0].batch(FIT, Draw(0, 0))
        ours, lexicon = batch.sums(session.model)["next-word"], session.tutor.model.lexicon
    theirs = transformers.AutoModelForCausalLM.from_pretrained(encoder_folder("gpt2"))
    texts = lexicon.encode([made.problem.corpus.inputs[index][0] for index in FIT])
    rows = [torch.tensor([[lexicon.end, *text, lexicon.end]]) for text in texts]
    with torch.no_grad():
        total = sum(theirs(ids, labels=ids).loss * (ids.shape[1] - 1) for ids in rows)
    assert float(ours) == pytest.approx(float(total), rel=1e-5)
    assert batch.terms == {"main": (24, 1), "next-word": (sum(map(len, texts)) + 24, 0.5)}


@pytest.mark.parametrize("kind", ["class", "pair", "spans"])
def test_an_epoch_of_either_stage_reads_each_training_text_once_and_no_other(
    kind, learner, tmp_path, monkeypatch
):
    made = learner("ulmfit", "gpt2", kind, lm_epochs=1, auxiliary=0.5, batch_size=8)
    inputs, read = [made.problem.corpus.inputs[index] for index in FIT], passages_read(monkeypatch)
    texts = map(" ".join, inputs) if kind == "spans" else (t for item in inputs for t in item)
    fit(made, tmp_path, language=3, task=3).run()
    assert Counter(read) == Counter(2 * list(texts))


def test_a_text_longer_than_the_window_is_read_whole(learner, monkeypatch):
    long = " ".join(f"parcel {number}" for number in range(400))
    rows = [{"text": long, "label": "post"}, *tiny.rows("class", 31)]
    made, read = learner("full", "gpt2", rows=rows, lm_epochs=1), passages_read(monkeypatch)
    with made.session(0, FIT) as session:
        for step in epoch(session.language_stages(2)[0], 0, 0):
            step.objective.batch(step.examples, Draw(0, 0))
    assert len(read) > 26
    wanted = "".join(row["text"] for row in rows[:24])
    assert Counter("".join(read).replace(" ", "")) == Counter(wanted.replace(" ", ""))


def test_the_words_that_elmo_predicts_are_those_of_the_training_texts(learner):
    rows = [*tiny.rows("class", 24), *[{"text": "zebra zebra", "label": "app"}] * 8]
    with learner("ulmfit", "elmo", rows=rows, lm_epochs=1).session(0, FIT) as session:
        words = session.tutor.model.lexicon.words
    assert '"parcel"' in words
    assert "zebra" not in words


def test_the_stage_has_falling_rates_and_a_slanted_triangle_of_its_own(learner):
    made = learner("ulmfit", "gpt2", lm_epochs=1, rate=0.01, layer_decay=2.6)
    with made.session(0, FIT) as session:
        (stage,), layers = session.language_stages(50), tiers(session.model.encoder)
    rates = [{stage.rates[f"encoder.{name}"] for name in tier} for tier in layers]
    assert rates == [{0.01 / 2.6**depth} for depth in (3, 2, 1, 0)]
    shares = [stage.schedule(step) for step in range(50)]
    assert (shares[0], np.argmax(shares), stage.patience) == (1 / 32, 5, None)


@pytest.mark.parametrize("asked", [{"lm_epochs": 1}, {"auxiliary": 0.5}])
def test_a_cut_encoder_holds_still_while_its_new_head_settles(asked, learner, tmp_path):
    with learner("full", "gpt2", cut=2, **asked).session(0, FIT) as session:
        model, before = session.model, weights(session.model)
        first, last = (
            session.stages(FIT, Length(0, 20))
            if "auxiliary" in asked
            else session.language_stages(6)
        )
        train(model, [first], tmp_path / "first", Options())
        assert "heads.language.heads.pieces.bias" in moved(before, model)
        assert not any(name.startswith("encoder.") for name in moved(before, model))
    assert first.steps == 2
    assert "encoder.stack.wte.weight" in last.rates


def test_an_encoder_that_was_saved_cut_needs_a_new_head(load, encoder_folder, tmp_path):
    load(encoder_folder("gpt2")).cut(2).save(tmp_path)
    assert Syllabus.of(load(tmp_path), locate(str(tmp_path)), cut=False).new_head


@pytest.mark.parametrize(
    ("strategy", "freeze", "changed"),
    [
        ("full", None, [True, True, True]),
        ("full", 1, [False, False, True]),
        ("lora", None, [False, True, True]),
        ("adapters", None, [False, False, False]),
    ],
)
@pytest.mark.parametrize("recipe", ["gpt2", "t5"])
def test_a_tied_head_moves_only_what_the_strategy_moves(
    recipe, strategy, freeze, changed, learner, pretrained, tmp_path
):
    made = learner(strategy, pretrained(recipe), freeze=freeze, lm_epochs=1, auxiliary=1)
    original = made.load()
    with made.session(0, FIT) as session:
        before = weights(session.model)
        train(session.model, session.language_stages(2), tmp_path, Options())
        names = moved(before, session.model)
    assert any(name.startswith("encoder.") for name in names)
    assert any("decoder" in name for name in names) == ((recipe, strategy) == ("t5", "full"))
    after = weights(session.model.encoder)
    assert [bool(moved(after, original) & set(tier)) for tier in tiers(original)] == changed


def test_dev_text_has_no_say_in_the_stage(learner, tmp_path):
    def after_the_stage(held, bench):
        rows = [*tiny.rows("class", 24), *[{"text": held, "label": "app"}] * 8]
        made = learner("full", "gpt2", rows=rows, lm_epochs=1, rate=0.05, patience=1)
        return fit(made, bench, language=12, task=1)

    near = after_the_stage("my parcel is late", tmp_path / "near")
    far = after_the_stage("Zqx 77 ###", tmp_path / "far")
    curve = far.run()[0].modelled.history.curve
    assert curve[-1].step == 12
    assert curve[-1].dev_loss > curve[0].dev_loss
    assert not moved(weights(near.model()[0]), far.model()[0])
