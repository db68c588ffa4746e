import pytest
import tiny
import torch

from regraft.encoders import products
from regraft.encoders import rough as roughing
from regraft.encoders.products import Int8Linear, Products, weight_levels
from regraft.encoders.rough import on_offer, rough, trial
from regraft.models.pooling import pooled_layers

TEXTS = [("My parcel is late again, and the driver never rang.",), ("ok",), ("the card " * 40,)]
needs_int8 = pytest.mark.skipif(not weight_levels(), reason="this CPU has no quick int8")
PRECISIONS = [pytest.param("int8", marks=needs_int8), "bfloat16"]


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(roughing, "LEAST_OPERATIONS", 0)


@pytest.fixture(scope="module")
def bert(encoder_folder, load):
    return load(encoder_folder("bert"))


def top(encoder, texts=TEXTS, layer=None):
    view = ("mean", encoder.traits.depth if layer is None else layer)
    return pooled_layers(encoder, encoder.tokenizer(texts, "text"), [view])[view]


def error(found, exact):
    return float((found - exact).norm() / exact.norm())


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("family", [*tiny.FAMILIES, "evolved", "transformer-xl"])
def test_vectors_are_near_and_the_exact_encoder_is_untouched(
    family, precision, encoder_folder, load
):
    encoder = load(encoder_folder(family))
    exact = top(encoder)
    quicker, _ = trial(encoder, precision)
    assert 1e-6 < error(top(quicker), exact) < 0.05
    assert torch.equal(top(encoder), exact)
    assert (quicker.precision, encoder.precision) == (precision, "float32")


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_cut_gives_the_same_rough_vectors(bert, precision):
    quicker, _ = trial(bert, precision)
    cut = quicker.cut(1)
    assert (cut.traits.depth, cut.precision) == (1, precision)
    assert torch.equal(top(cut), top(quicker, layer=1))


@needs_int8
def test_each_precision_has_its_own_fingerprint(bert):
    forms = [bert, *(trial(bert, each)[0] for each in ("int8", "int8", "bfloat16"))]
    prints = [each.fingerprint for each in forms]
    assert prints[1] == prints[2]
    assert len(set(prints)) == 3


@needs_int8
def test_int8_depends_on_neither_batch_mates_nor_earlier_texts(bert):
    (first, _), (second, _) = trial(bert, "int8"), trial(bert, "int8")
    together, alone = top(first)[0], top(second, TEXTS[:1])[0]
    assert error(together, alone) < error(alone, top(bert)[0]) / 5


@needs_int8
@pytest.mark.parametrize("levels", [64, weight_levels()])
@pytest.mark.parametrize("count", [1, 64, 70])
def test_int8_bears_a_huge_dimension_and_rows_of_any_size(levels, count, monkeypatch):
    monkeypatch.setattr(products, "weight_levels", lambda: levels)
    torch.manual_seed(0)
    linear, rows = torch.nn.Linear(96, 40).requires_grad_(False), torch.randn(100 + count, 96)
    rows[:, 7] += 300
    sample, rows = rows[:100], rows[100:]
    rows[1:2] *= 1e4
    exact = linear(rows)
    with Products(Int8Linear, torch.float32):
        linear(sample)
        found = linear(rows)
    # Plain rounding would take steps of 2.4, and lose every other dimension.
    assert (found - exact)[0].abs().max() < 0.05
    assert error(found, exact) < 0.02


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_projection_is_kept(precision, encoder_folder, load):
    encoder = load(encoder_folder("bert"), width=12)
    assert 0 < error(top(trial(encoder, precision)[0]), top(encoder)) < 0.05


@pytest.mark.usefixtures("any_size")
def test_the_first_precision_on_offer_is_taken(bert):
    assert rough(bert).precision == [*on_offer(bert.device), "float32"][0]


@pytest.mark.usefixtures("any_size")
def test_a_precision_that_overflows_is_passed_over(encoder_folder, load, monkeypatch):
    """As on a GPU, with T5."""
    monkeypatch.setattr(roughing, "on_offer", lambda device: ["float16", "bfloat16"])
    encoder = load(encoder_folder("bert"))
    assert rough(encoder).precision == "float16"
    encoder.stack.encoder.layer[0].intermediate.dense.weight.mul_(1e7)
    assert rough(encoder).precision == "bfloat16"


@pytest.mark.usefixtures("any_size")
def test_states_that_rounding_would_blur_stay_exact(encoder_folder, load, monkeypatch):
    encoder = load(encoder_folder("gpt2"))
    encoder.stack.wpe.weight.add_(100)
    monkeypatch.setattr(roughing, "on_offer", lambda device: ["bfloat16", "mixed bfloat16"])
    assert rough(encoder).precision == "mixed bfloat16"
    monkeypatch.setattr(roughing, "on_offer", lambda device: ["bfloat16"])
    assert rough(encoder) is encoder


def test_a_tiny_model_stays_exact(bert):
    assert rough(bert) is bert


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("family", "dtype"),
    [("vectors", torch.float32), ("lstm", torch.float32), ("bert", torch.bfloat16)],
)
def test_others_with_nothing_to_gain_stay_as_they_are(family, dtype, encoder_folder, load):
    encoder = load(encoder_folder(family), dtype=dtype)
    assert rough(encoder) is encoder
