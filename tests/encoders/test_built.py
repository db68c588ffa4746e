"""What the wrapper gives every body, beyond what any encoder has."""

import copy
import json

import numpy as np
import pytest
import tiny
import torch

import regraft
from regraft import InputError
from regraft.encoders.adapters import Adapter
from regraft.encoders.anatomy import only_pieces, projections, run_sample, tiers
from regraft.encoders.bodies.catalogue import BODIES
from regraft.encoders.characters import ELMO_FILTERS, CharacterCnn, Spelling, filters_by_span
from regraft.encoders.lora import low_rank
from regraft.text.spelling import spelled, word_id

IDS = torch.randint(4, 900, (3, 12), generator=torch.Generator().manual_seed(0))
MASK = (torch.arange(12) < torch.tensor([[12], [5], [1]])).long()
ELMO = {"spelled": True, "width": 512, "filters": 2048, "highways": 2}


def top(encoder, ids=IDS):
    return encoder.states(ids, torch.ones_like(ids), 0 * ids)


def test_the_shared_suite_has_every_body():
    assert set(BODIES) <= set(tiny.BODIES)


@pytest.mark.parametrize(
    ("body", "sizes", "millions"),
    [
        ("split-lstm", {"layers": 2, "inner": 4096, **ELMO}, 93.6),
        ("split-lstm", {**ELMO, "layers": 2, "width": 128, "inner": 1024, "highways": 1}, 13.6),
        ("lstm", {"layers": 3, "width": 400, "inner": 1150, "pieces": 10_000}, 24),
        ("transformer-xl", {"layers": 12, "width": 512, "heads": 8, "pieces": 204}, 41),
        ("transformer-xl", {"layers": 24, "width": 1024, "inner": 3072, "pieces": 204}, 277),
    ],
)
def test_published_sizes(body, sizes, millions):
    with torch.device("meta"):
        encoder = tiny.new_body(body, **sizes)
    found = sum(each.numel() for each in encoder.parameters()) / 1e6
    assert round(found, 1 if millions % 1 else 0) == millions


@pytest.mark.parametrize("body", BODIES)
def test_every_weight_learns_in_mixed_precision(body):
    encoder = tiny.unsettled(tiny.new_body(body, dropout=0)).train().requires_grad_(True)
    direction, gradients = torch.randn(3, 12, tiny.WIDTH) * MASK[..., None], []
    for mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            states = encoder.states(IDS, MASK, IDS % 2)
        found = torch.autograd.grad((states * direction).sum(), list(encoder.parameters()))
        gradients.append([each.flatten() for each in found])
    for full, half in zip(*gradients, strict=True):
        assert torch.cosine_similarity(full, half, 0) > 0.95


@pytest.mark.parametrize("body", BODIES)
def test_dropout_follows_the_seed_and_stops_after_training(body):
    encoder, found = tiny.new_body(body).train(), []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        found.append(top(encoder))
    assert torch.equal(found[0], found[1]) and not torch.equal(found[0], found[2])
    assert torch.equal(top(encoder.eval()), top(encoder))


@pytest.mark.parametrize("body", BODIES)
def test_stored_in_half_precision(body, encoder_folder, load):
    half, full = (load(encoder_folder(body), dtype=each) for each in (torch.bfloat16, torch.float))
    torch.testing.assert_close(top(half).float(), top(full), atol=0.3, rtol=0.1)


@pytest.mark.parametrize("body", BODIES)
def test_each_weight_is_in_one_tier_and_a_cut_drops_the_higher_ones(body):
    encoder = tiny.new_body(body)
    found = tiers(encoder)
    assert all(found) and "front.embedding.weight" in found[0]
    for depth in range(tiny.DEPTH + 1):
        kept = dict(encoder.cut(depth).named_parameters())
        assert sorted(kept) == sorted(name for tier in found[: depth + 1] for name in tier)
        assert all(weight is encoder.get_parameter(name) for name, weight in kept.items())


@pytest.mark.parametrize("body", BODIES)
def test_lora_acts_and_is_merged(body):
    encoder = tiny.new_body(body)
    before = top(encoder)
    with low_rank(encoder, list(projections(encoder, tiers(encoder)[2])), 2):
        for name, weight in encoder.named_parameters():
            if "lora_B" in name:
                weight.data.normal_(0, 0.1)
        during = top(encoder)
    assert not torch.allclose(before, during, atol=1e-4)
    torch.testing.assert_close(top(encoder), during, atol=1e-4, rtol=0)


@pytest.mark.parametrize("body", BODIES)
def test_an_adapter_acts_and_is_cut_and_saved(body, load, tmp_path):
    encoder = tiny.new_body(body)
    before = run_sample(encoder)[2]
    name, width = list(projections(encoder, tiers(encoder)[2]).items())[-1]
    encoder.adapters.attach(encoder, {name: tiny.unsettled(Adapter(width, 2))})
    adapted = run_sample(encoder)[2]
    encoder.cut(2).save(tmp_path)
    assert not torch.allclose(before, adapted, atol=1e-4)
    torch.testing.assert_close(run_sample(load(tmp_path))[2], adapted)


def test_the_table_can_be_tied_factorised_and_shrunk():
    encoder = tiny.new_body("lstm", embedding=8)
    assert encoder.piece_table.weight.shape == (900, 8)
    assert encoder.piece_table.weight.std() == pytest.approx(8**-0.5, rel=0.05)
    assert encoder(IDS, MASK, 0 * IDS)[0].std() == pytest.approx(1, rel=0.2)
    expected = top(encoder)
    with only_pieces(encoder, np.unique(IDS)):
        assert len(encoder.piece_table.weight) <= IDS.numel()
        assert torch.equal(top(encoder), expected)
    assert tiny.new_body("lstm", spelled=True).piece_table is None


def test_segments_mark_the_second_text_but_not_the_input_embeddings():
    encoder, second = tiny.unsettled(tiny.new_body("evolved")), torch.ones_like(IDS)
    for each, differs in ((encoder.cut(0), True), (encoder.input_embeddings(), False)):
        assert torch.equal(each.states(IDS, MASK, second), top(each)) != differs


@pytest.mark.parametrize("body", ["lstm", "transformer-xl"])
@pytest.mark.parametrize("depth", [2, 3])
def test_carried_segments_equal_one_pass(body, depth):
    encoder = tiny.unsettled(tiny.new_body(body, inner=40)).cut(depth).requires_grad_(True)
    assert encoder.traits.abilities == {"memory"}
    expected, rows = top(encoder), torch.tensor([2, 2, 0])
    first, memory = encoder.carry(IDS[:, :5])
    second, memory = encoder.carry(IDS[:, 5:6], memory)
    assert not any(each.requires_grad for each in memory)
    third, _ = encoder.carry(IDS[rows, 6:], memory.select(rows))
    torch.testing.assert_close(torch.cat([first[rows], second[rows], third], 1), expected[rows])


def test_filters_keep_elmos_proportions():
    assert dict(filters_by_span(2048, 50)) == ELMO_FILTERS
    for total, characters in ((1, 50), (100, 50), (128, 4)):
        found = dict(filters_by_span(total, characters))
        assert sum(found.values()) == total and max(found) <= characters


def test_leaving_off_filler_changes_no_vector_and_no_gradient():
    spelling = Spelling(characters=30, filters=filters_by_span(64, 30), highways=0)
    quick, words = CharacterCnn(spelling, 64), ["a", "parcel", "", "a", "ok"]
    plain = copy.deepcopy(quick)
    ids = torch.from_numpy(spelled([word_id(word, 30) for word in words], 30))
    embedded = plain.embedding(ids).mT
    expected = torch.cat([each(embedded).amax(-1) for each in plain.convolutions], -1).relu()
    torch.testing.assert_close(found := quick(ids), expected)
    (found.sum() + expected.sum()).backward()
    for own, other in zip(quick.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(own.grad, other.grad)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"body": "lsmt"}, "Did you mean 'lstm'"), ({"depth": -1}, "damaged"), ({"front": 9}, "900")],
)
def test_a_damaged_folder(change, message, load, tmp_path):
    tiny.new_body("lstm").save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"plan": config["plan"] | change}))
    with pytest.raises(InputError, match=message):
        load(tmp_path)


@pytest.mark.parametrize("body", ["transformer-xl", "split-transformer", "evolved"])
def test_heads_must_divide_the_width(body):
    with pytest.raises(InputError, match="cannot be shared by 5 heads"):
        tiny.new_body(body, heads=5)


@pytest.mark.parametrize("body", BODIES)
def test_a_tuned_model_is_exported(body, tmp_path):
    tiny.new_body(body, layers=2, inner=40 if body == "lstm" else None).save(tmp_path / "encoder")
    rows, texts = tiny.rows("class", 30), ["ok", "the late parcel " * 9]
    options = {"steps": 2, "layers": 2, "out": tmp_path / "run", "quiet": True}
    model = regraft.tune(rows, dev=rows, test=rows, encoder=tmp_path / "encoder", **options).model
    regraft.export(model, out=tmp_path / "onnx", quiet=True)
    own, exported = (
        [list(each.scores.values()) for each in regraft.load(folder).predict(texts)]
        for folder in (model, tmp_path / "onnx")
    )
    np.testing.assert_allclose(exported, own, atol=1e-4)


def test_damaged_adapters_are_named(load, tmp_path):
    tiny.new_body("bilstm").save(tmp_path)
    (tmp_path / "adapters.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match=r"adapters\.safetensors: is damaged"):
        load(tmp_path)
