import pytest
import tiny
import torch
import transformers

from regraft.encoders.bodies.xl import TransformerXl
from regraft.encoders.shape import Shape

WIDTH, HEADS = 16, 2


def as_xlnet(body, memory):
    sizes = {"d_model": WIDTH, "n_layer": 2, "n_head": HEADS, "d_inner": 4 * WIDTH}
    config = transformers.XLNetConfig(
        vocab_size=1, ff_activation="relu", layer_norm_eps=1e-5, mem_len=memory, **sizes
    )
    model = transformers.XLNetModel(config).eval()
    for theirs, own in zip(model.layer, body.layers, strict=True):
        attention, relative = own.attention, theirs.rel_attn
        key, value = attention.key_value.weight.chunk(2)
        weights = {"q": attention.query.weight.T, "k": key.T, "v": value.T}
        weights |= {"r": attention.distance.weight.T, "o": attention.output.weight}
        for name, weight in (weights | {"r_w_bias": attention.u, "r_r_bias": attention.v}).items():
            getattr(relative, name).data = weight.unflatten(-1, (HEADS, -1))
        relative.layer_norm, theirs.ff.layer_norm = own.attention_norm, own.norm
        theirs.ff.layer_1, theirs.ff.layer_2 = own.up, own.down
    return model


@pytest.mark.parametrize("length", [3, 20])
def test_three_segments_equal_xlnets_content_stream_read_from_left_to_right(length):
    torch.manual_seed(0)
    body = tiny.unsettled(TransformerXl(Shape(width=WIDTH, heads=HEADS, memory=length))).eval()
    model, memory, mems = as_xlnet(body, length), None, None
    hidden = torch.ones(2, 5, 5).triu(1)
    for segment in torch.randn(3, 2, 5, WIDTH):
        expected = model(inputs_embeds=segment, mems=mems, perm_mask=hidden, use_mems=True)
        (found, memory), mems = body.carry(segment, memory), expected.mems
        torch.testing.assert_close(found, expected.last_hidden_state)
        torch.testing.assert_close(memory, [each.transpose(0, 1) for each in mems])


@pytest.mark.parametrize(("memory", "kept"), [(None, 8), (0, 0), (11, 11)])
def test_the_memory_is_a_window_long_unless_stated(memory, kept):
    body, found = TransformerXl(Shape(width=WIDTH, window=8, memory=memory)), None
    for segment in torch.randn(3, 2, 5, WIDTH):
        _, found = body.carry(segment, found)
    assert [each.shape for each in found] == [(2, kept, WIDTH)] * 2
