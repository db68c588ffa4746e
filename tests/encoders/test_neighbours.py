"""New masked models whose heads start by attending to nearby positions."""

import pytest
import tiny_text
import torch

from regraft.encoders.huggingface.families import LEARNED_POSITIONS


def attention(architecture, **shape):
    """The first layer's share for the position before in head 0, and the one after in head 1."""
    model = tiny_text.new_model(architecture, width=64, **shape).encoder.model
    if architecture != "xlm":
        model.set_attn_implementation("eager")
    ids = torch.randint(20, 60, (4, 24), generator=torch.Generator().manual_seed(0))
    shares = model(input_ids=ids, output_attentions=True).attentions[0]
    return shares[:, 0].diagonal(-1, 1, 2).mean(), shares[:, 1].diagonal(1, 1, 2).mean()


@pytest.mark.parametrize("architecture", LEARNED_POSITIONS)
def test_each_head_starts_on_its_own_neighbour(architecture):
    assert min(attention(architecture, neighbours=True)) > 0.6
    assert max(attention(architecture)) < 0.1
