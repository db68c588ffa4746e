from typing import get_args

import pytest
import tiny
import torch
from torch import nn

from regraft.encoders.bodies.decoders import new_decoder
from regraft.encoders.decoder import DecoderKind
from regraft.encoders.shape import Shape

PIECES, SOURCE_WIDTH = 11, 10
MASK = (torch.arange(6) < torch.tensor([[6], [2], [4]])).long()
pytestmark = pytest.mark.parametrize("kind", get_args(DecoderKind))


def made(kind, table=None, **sizes):
    torch.manual_seed(0)
    shape = Shape(**{"width": 8} | sizes)
    decoder = new_decoder(
        kind, shape=shape, source_width=SOURCE_WIDTH, pieces=PIECES, start_id=1, table=table
    )
    inputs = torch.randn(3, 6, SOURCE_WIDTH), torch.randint(PIECES, (3, 14))
    return tiny.unsettled(decoder).eval(), *inputs


def test_step_by_step_with_rows_reordered_equals_one_pass(kind):
    decoder, source, ids = made(kind)
    rows, memory = torch.arange(3), decoder.begin(source, MASK)
    expected, _ = decoder(ids, memory)
    for place in range(14):
        logits, memory = decoder(ids[rows, place : place + 1], memory)
        torch.testing.assert_close(logits[:, 0], expected[rows, place])
        if place == 4:
            rows = torch.tensor([2, 1, 1, 0])
            memory = memory.select(rows)


def test_it_reads_the_source_and_not_its_padding(kind):
    decoder, source, ids = made(kind)
    decoder(ids, decoder.begin(source.requires_grad_(), MASK))[0].square().sum().backward()
    assert torch.equal((source.grad != 0).any(-1), MASK.bool())


def test_only_wanted_places_are_scored(kind):
    decoder, source, ids = made(kind)
    memory, wanted = decoder.begin(source, MASK), ids > 5
    torch.testing.assert_close(decoder(ids, memory, wanted)[0], decoder(ids, memory)[0][wanted])


@pytest.mark.parametrize(
    ("size", "embedding", "shared"),
    [((11, 8), None, True), ((11, 4), 4, True), ((11, 4), None, False), ((12, 8), None, False)],
)
def test_a_table_is_shared_if_it_fits(kind, size, embedding, shared):
    table = nn.Embedding(*size)
    decoder, source, ids = made(kind, table, embedding=embedding)
    assert any(each is table.weight for each in decoder.parameters()) == shared
    assert decoder(ids, decoder.begin(source, MASK))[0].shape == (3, 14, *decoder.bias.shape)


def test_it_learns_to_copy_its_source_in_mixed_precision(kind):
    decoder, codes = made(kind, layers=1, width=16, dropout=0)[0].train(), torch.eye(SOURCE_WIDTH)
    optimizer, answers = torch.optim.Adam(decoder.parameters(), 0.02), torch.arange(4)[:, None]
    for _ in range(30):
        with torch.autocast("cpu", torch.bfloat16):
            memory = decoder.begin(codes[answers], answers >= 0)
            logits, _ = decoder(torch.full((4, 1), decoder.start_id), memory)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits.float().mT, answers).backward()
        optimizer.step()
    assert torch.equal(logits.argmax(-1), answers)
