import pytest
import tiny
import torch
from torch import nn

from regraft.encoders import onednn
from regraft.models.pooling import pooled_layers

TEXTS = [("My parcel is late again, and the driver never rang.",), ("ok",), ("the card " * 40,)]

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def reroute(monkeypatch):
    """From its call on, matrices of any size go through oneDNN. It gives a list of those calls."""

    def start():
        calls, linear = [], onednn._linear
        monkeypatch.setattr(onednn, "mkl_is_slow", lambda: True)
        monkeypatch.setattr(onednn, "SMALLEST_MATRIX", 0)
        monkeypatch.setattr(onednn, "_linear", lambda *_: calls.append(1) or linear(*_))
        return calls

    return start


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "evolved", "transformer-xl"])
def test_the_vectors_are_those_of_plain_torch(family, encoder_folder, load, reroute):
    encoder = load(encoder_folder(family))
    inputs, view = encoder.tokenizer(TEXTS, "text"), ("mean", encoder.traits.depth)
    plain = pooled_layers(encoder, inputs, [view])[view]
    calls = reroute()
    torch.testing.assert_close(pooled_layers(encoder, inputs, [view])[view], plain)
    assert calls


@torch.no_grad()
def test_what_it_cannot_do_is_left_to_torch(reroute):
    layer, rows, calls = nn.Linear(8, 8), torch.randn(100, 8), reroute()
    with onednn.at_full_speed(layer, 100):
        summed = torch.addmm(rows, rows, layer.weight)
        layer(rows[:3])
    with torch.autocast("cpu", torch.bfloat16), onednn.at_full_speed(layer, 100):
        assert layer(rows).dtype == torch.bfloat16
    torch.testing.assert_close(summed, rows + rows @ layer.weight)
    assert not calls
