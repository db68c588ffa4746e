import numpy as np
import pytest
import tiny
import torch

from regraft import InputError
from regraft.encoders.anatomy import last_projections, projections, run_sample, tiers
from regraft.models.grid import Tensors
from regraft.models.model import Model
from regraft.objectives.base import Draw
from regraft.training.loop import Options, train
from regraft.tuning import strategies
from regraft.tuning.learner import Length

pytestmark = pytest.mark.slow

ROWS = np.arange(32)


def trained(learner, folder, steps=2):
    """The model, and its logits from before it was made plain again."""
    with learner.session(0) as session:
        train(session.model, session.stages(ROWS, Length(0, steps)), folder, Options())
        logits = session.logits(ROWS)
    return session.model, np.concatenate(logits)


def changed_layers(learner, model):
    original = learner.load()
    before, after = dict(original.named_parameters()), dict(model.encoder.named_parameters())
    return [
        any(not torch.equal(before[name], after[name]) for name in tier) for tier in tiers(original)
    ]


@pytest.mark.parametrize("strategy", ["full", "lora", "adapters"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_what_was_learned_is_in_the_saved_encoder(family, strategy, learner, load, tmp_path):
    learner = learner(strategy, family, rate=0.01)
    model, logits = trained(learner, tmp_path)
    inputs = learner.problem.corpus.inputs
    model.encoder.save(tmp_path / "saved")
    for encoder, same in ((load(tmp_path / "saved"), True), (learner.load(), False)):
        twin = Model(encoder, model.design)
        twin.heads.load_state_dict(model.heads.state_dict())
        assert np.allclose(np.concatenate(twin.logits(inputs)), logits, atol=1e-5) == same
    added = model.size()[0] - Model(learner.load(), model.design).size()[0]
    assert (added > 0) == (strategy == "adapters")


@pytest.mark.parametrize(
    ("strategy", "freeze", "changed"),
    [
        ("full", None, [True, True, True, True]),
        ("full", 0, [False, True, True, True]),
        ("full", 2, [False, False, False, True]),
        ("full", 3, [False] * 4),
        ("lora", None, [False, True, True, True]),
        ("lora", 1, [False, False, True, True]),
        ("adapters", None, [False] * 4),
        ("frozen", None, [False] * 4),
    ],
)
def test_which_layers_change(strategy, freeze, changed, learner, tmp_path):
    learner = learner(strategy, freeze=freeze)
    assert changed_layers(learner, trained(learner, tmp_path)[0]) == changed


@pytest.mark.parametrize("strategy", ["lora", "adapters"])
@pytest.mark.parametrize("recipe", ["elmo", "elmo-transformer", "context2vec", "cove"])
def test_added_weights_reach_both_directions(recipe, strategy, learner, pretrained, tmp_path):
    learner = learner(strategy, pretrained(recipe), rate=0.01)
    before, after = map(run_sample, (learner.load(), trained(learner, tmp_path)[0].encoder))
    for old, new in zip(before[1:], after[1:], strict=True):
        assert all(half.abs().max() > 1e-5 for half in (new - old).chunk(2, -1))


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_transformer_layer_has_one_adapter_at_its_end(family, load, encoder_folder):
    encoder = load(encoder_folder(family))
    for tier in tiers(encoder)[1:]:
        maps = list(projections(encoder, tier).items())
        assert last_projections(encoder, tier) == dict(maps[-1:])


def test_layers_are_found_without_their_names(load, encoder_folder):
    for number, tier in enumerate(tiers(load(encoder_folder("gpt2")))):
        places = ("wte", "wpe") if number == 0 else (f"h.{number - 1}.", *["ln_f"] * (number == 3))
        assert {place for name in tier for place in places if place in name} == set(places)
        assert all(any(place in name for place in places) for name in tier)


def test_shared_layers_cannot_be_frozen_one_by_one(learner):
    learner = learner("full", "albert", freeze=1)
    with pytest.raises(InputError, match="share their weights"):
        strategies.check_freeze(learner.load(), learner.settings)


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "t5"])
def test_training_only_the_pieces_in_use_changes_nothing(family, learner, tmp_path, monkeypatch):
    from contextlib import nullcontext

    learner = learner("full", family)
    assert len(learner.inputs.pieces) < 200
    shrunk, _ = trained(learner, tmp_path / "a", 4)
    monkeypatch.setattr(strategies, "only_pieces", lambda *_: nullcontext())
    whole, _ = trained(learner, tmp_path / "b", 4)
    unseen = [("Zebras quietly outvote 7 jurors",), *learner.problem.corpus.inputs]
    np.testing.assert_allclose(shrunk.logits(unseen), whole.logits(unseen), atol=1e-5)


def layers_of(stage):
    """Each moving part of BERT with its rate."""
    parts = {"heads": "head", "embeddings": 0, "layer.0": 1, "layer.1": 2, "layer.2": 3}
    return {
        part: rate
        for name, rate in stage.rates.items()
        for key, part in parts.items()
        if key in name
    }


def test_ulmfit_thaws_from_the_top_with_rates_that_fall_by_layer(learner):
    with learner("ulmfit", rate=0.01, layer_decay=2.6).session(0) as session:
        stages = session.stages(ROWS, Length(0, 100))
    assert [set(layers_of(each)) for each in stages] == [
        {"head", *range(lowest, 4)} for lowest in (4, 3, 2, 1, 0)
    ]
    assert [each.steps for each in stages] == [2, 2, 2, 2, 92]
    rates = layers_of(stages[-1])
    assert [rates[layer] for layer in (3, 2, 1, 0)] == pytest.approx(0.01 / 2.6 ** np.arange(4))
    shares = [each.schedule(step) for each in stages for step in range(each.steps)]
    assert (shares[0], np.argmax(shares)) == (1 / 32, 10)


def test_chain_thaw_takes_one_layer_at_a_time(learner):
    with learner("chain-thaw").session(0) as session:
        stages = session.stages(ROWS, Length(0, 100))
    parts = [{"head"}, {0}, {1}, {2}, {3}, {"head", 0, 1, 2, 3}]
    assert [set(layers_of(each)) for each in stages] == parts
    assert sum(each.steps for each in stages) == 100
    assert all(each.patience for each in stages)


@pytest.mark.parametrize(
    ("strategy", "kind"),
    [
        ("frozen", "class"),
        ("frozen", "pair"),
        ("frozen", "spans"),
        ("ulmfit", "class"),
        ("ulmfit", "pair"),
    ],
)
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_batch_mates_change_no_head(family, strategy, kind, learner):
    learner = learner(strategy, family, kind)
    model, inputs = Model(learner.load(), learner.design), learner.problem.corpus.inputs[:6]
    long = tuple(" ".join([text] * 9) for text in inputs[0])
    for together, item in zip(model.logits([*inputs, long]), inputs, strict=False):
        np.testing.assert_allclose(together, model.logits([item])[0], atol=1e-5)


def test_the_mix_starts_as_the_mean_of_the_layers(learner):
    learner = learner("frozen")
    model = Model(learner.load(), learner.design)
    feed = Tensors.of(model.feeder(model.feeder.tokenize([("my card is late",)])), "cpu")
    layers = [torch.nn.functional.layer_norm(each, (32,)) for each in model.encoder(*feed[:3])]
    torch.testing.assert_close(model.mixed(model.layers(feed)), torch.stack(layers).mean(0))


@pytest.mark.parametrize("kind", ["pair", "spans"])
@pytest.mark.parametrize("room", [10**9, 20_000])
def test_stored_layers_stand_for_the_encoder(kind, room, learner, tmp_path, monkeypatch):
    monkeypatch.setattr("regraft.objectives.inputs.MOST_STORED_BYTES", room)
    learner = learner("frozen", kind=kind)
    model, logits = trained(learner, tmp_path)
    exact = np.concatenate(model.logits(learner.problem.corpus.inputs))
    np.testing.assert_allclose(logits, exact, atol=1e-3)


def test_a_real_end_token_counts_where_it_is_also_the_padding(learner):
    def loss(text):
        rows = [{"text": text, "label": "post"}, *tiny.rows("class", 31)]
        made = learner("full", "gpt2", pooling="last", rows=rows)
        assert made.load().tokenizer([("<s>",)], "text")[0].pieces == [
            made.load().tokenizer.settings.pad_id
        ]
        with made.session(0) as session:
            objective = session.stages(ROWS, Length(0, 1))[0].mixture[0]
            alone, other, both = (
                float(objective.batch(np.array(each), Draw(0, 0)).sums(session.model)["main"])
                for each in ([0], [1], [0, 1])
            )
        assert both == pytest.approx(alone + other, abs=1e-5)
        return alone

    assert abs(loss("late<s>") - loss("late")) > 1e-3


def test_a_document_in_many_windows_trains_in_parts(learner, tmp_path, monkeypatch):
    rows = [{"text": "my parcel is late " * 700, "label": "post"}, *tiny.rows("class", 31)]
    learner, gradients = learner("full", rows=rows), []
    for most in (10**6, 1024):
        monkeypatch.setattr("regraft.models.model.MOST_POSITIONS", most)
        with learner.session(0) as session:
            objective = session.stages(ROWS, Length(0, 1))[0].mixture[0]
            assert objective.shapes[0, 0] > 4
            session.model.requires_grad_(True)
            objective.batch(np.array([0]), Draw(0, 0)).sums(session.model)["main"].backward()
            gradients.append(next(session.model.encoder.parameters()).grad)
    assert gradients[0].abs().max() > 0
    torch.testing.assert_close(*gradients)
