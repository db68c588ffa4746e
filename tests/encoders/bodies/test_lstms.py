import pytest
import tiny
import torch
from torch import nn

from regraft.encoders.bodies.dropout import Dropout, LockedDropout
from regraft.encoders.bodies.lstms import BiLstm, Lstm, SplitLstm
from regraft.encoders.recurrent import LstmLayer
from regraft.encoders.shape import Shape

LENGTHS = torch.tensor([7, 3, 1])
MASK = torch.arange(7) < LENGTHS[:, None]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def for_torch(layer, suffix="l0"):
    bias = layer.from_input.bias
    weights = {"weight_ih": layer.from_input.weight, "weight_hh": layer.from_state.weight}
    weights |= {"bias_ih": bias, "bias_hh": torch.zeros_like(bias)}
    return {f"{name}_{suffix}": each for name, each in weights.items()}


def test_step_by_step_equals_the_fused_kernel():
    layer, inputs = LstmLayer(5, 8), torch.randn(3, 7, 5)
    _, state = layer(inputs)
    fused = layer(inputs, state)
    layer.from_state.register_forward_hook(lambda *_: calls.append(1))
    calls = []
    torch.testing.assert_close(layer(inputs, state), fused)
    assert len(calls) == 7


def test_the_bilstm_is_that_of_torch_on_packed_rows():
    body, vectors = BiLstm(Shape(width=6)).eval(), torch.randn(3, 7, 6)
    theirs, weights = nn.LSTM(6, 6, 2, batch_first=True, bidirectional=True), {}
    for number in range(2):
        weights |= for_torch(body.ahead[number], f"l{number}")
        weights |= for_torch(body.back[number], f"l{number}_reverse")
    theirs.load_state_dict(weights)
    packed = nn.utils.rnn.pack_padded_sequence(vectors, LENGTHS, batch_first=True)
    expected, _ = nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)
    torch.testing.assert_close(body(vectors, MASK)[-1][MASK], expected[MASK])


def test_the_awd_lstm_is_wide_inside_and_shown_at_one_width():
    body, below = Lstm(Shape(layers=3, width=4, inner=10)).eval(), torch.randn(3, 7, 4)
    found, expected = body(below, MASK), []
    for layer, sizes in zip(body.stack.layers, [(4, 10), (10, 10), (10, 4)], strict=True):
        theirs = nn.LSTM(*sizes, batch_first=True)
        theirs.load_state_dict(for_torch(layer))
        expected.append(below := theirs(below)[0])
    torch.testing.assert_close(found[2], expected[2])
    torch.testing.assert_close(found[0][..., 1], expected[0][..., [1, 5, 9]].sum(-1))


def test_a_wide_layer_is_cut_and_saved_as_it_is(load, tmp_path):
    encoder, ids = tiny.new_body("lstm", inner=50), torch.tensor([[5, 6, 7]])
    encoder.cut(2).save(tmp_path)
    inputs = (ids, ids > 0, 0 * ids)
    torch.testing.assert_close(load(tmp_path)(*inputs), encoder(*inputs)[:3])


def test_context2vec_cannot_see_the_centre_word():
    body, vectors = SplitLstm(Shape(layers=1, width=4)).eval(), torch.randn(1, 7, 4)
    (layer,) = body(vectors.requires_grad_(), MASK[:1])
    (layer[0, 2, :4].sum() + layer[0, 4, 4:].sum()).backward()
    assert (vectors.grad[0] != 0).any(-1).tolist() == [True] * 3 + [False] + [True] * 3


def test_projected_cells_are_clipped_and_later_layers_skip():
    body = SplitLstm(Shape(width=4, inner=64)).eval().requires_grad_(False)
    for weight in body.parameters():
        weight.mul_(100)
    first, second = body(torch.randn(3, 7, 4), MASK)
    assert (first.abs().max(), second.abs().max()) == (3, 6)


def test_a_dropped_connection_stays_dropped_for_the_pass():
    layer = LstmLayer(8, 32, weight_dropout=0.25)
    layer(torch.randn(3, 7, 8))[0].sum().backward()
    assert (layer.from_state.weight.grad == 0).float().mean() == pytest.approx(0.25, abs=0.03)


def test_a_dropped_piece_is_dropped_wherever_it_stands():
    encoder, ids = tiny.new_body("lstm", layers=1, dropout=0.8).train(), torch.arange(900)
    ids = ids.repeat(2).view(-1, 4)
    dropped = (encoder(ids, ids >= 0, 0 * ids)[0] == 0).all(-1).view(2, 900)
    assert torch.equal(*dropped) and dropped.float().mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("kind", [Dropout, LockedDropout])
@pytest.mark.parametrize("rate", [0.1, 0.7])
def test_dropout_has_its_rate_and_keeps_the_mean(kind, rate):
    found = kind(rate)(torch.ones(401, 3, 101))
    assert (found == 0).float().mean() == pytest.approx(rate, abs=0.01)
    assert found.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-4)
    assert torch.equal(found[:, 0], found[:, 1]) == (kind is LockedDropout)
