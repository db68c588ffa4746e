from collections.abc import Sequence

import numpy as np
import pytest
import torch
from torch import Tensor

from regraft.core.arcs import pack_arcs
from regraft.models.biaffine import IMPOSSIBLE, Biaffine
from regraft.models.crf import CRF
from regraft.runtime.head import Decision

LENGTHS = (5, 1, 3)


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


def mask(lengths: Sequence[int] = LENGTHS) -> Tensor:
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def randomise(module: torch.nn.Module, spread: float = 1.0) -> None:
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=spread)


def test_the_crf_equals_pytorch_crf() -> None:
    oracle = pytest.importorskip("torchcrf").CRF(4, batch_first=True)
    crf = CRF(torch.ones(5, 5, dtype=torch.bool))
    randomise(crf)
    table = crf.transitions.detach()
    oracle.transitions.data = table[:-1, :-1]
    oracle.start_transitions.data, oracle.end_transitions.data = table[-1, :-1], table[:-1, -1]
    emissions, tags = torch.randn(3, 5, 4, requires_grad=True), torch.randint(4, (3, 5))
    ours, theirs = crf.loss(emissions, tags, mask()), -oracle(emissions, tags, mask())
    torch.testing.assert_close(ours, theirs)
    gradients = torch.autograd.grad(ours, [emissions, crf.transitions])
    expected = torch.autograd.grad(theirs, [emissions, oracle.transitions])
    torch.testing.assert_close((gradients[0], gradients[1][:-1, :-1]), expected)


@pytest.mark.parametrize("spread", [1, 300])
def test_a_constrained_crf_has_the_loss_of_its_decision(spread: int) -> None:
    allowed = torch.ones(5, 5, dtype=torch.bool)
    allowed[[0, 4, 1], [2, 2, 4]] = allowed[:, 3] = False
    crf = CRF(allowed)
    randomise(crf)
    emissions = (spread * torch.randn(3, 5, 4)).bfloat16().requires_grad_()
    tags = torch.tensor([[0, 1, 2, 2, 0], [0, -100, -100, -100, -100], [1, 2, 2, 9, 9]])
    with torch.autocast("cpu"):
        loss = crf.loss(emissions, tags, mask())
    outputs = [
        each[:n].detach().float().numpy() for each, n in zip(emissions, LENGTHS, strict=True)
    ]
    expected = Decision(kind="spans", transitions=crf.table()).loss(outputs, tags[mask()].numpy())
    assert loss.item() / sum(LENGTHS) == pytest.approx(expected, rel=1e-5)
    gradients = torch.autograd.grad(loss, [emissions, crf.transitions])
    assert all(each.isfinite().all() for each in gradients)


@pytest.mark.parametrize("linear", [False, True])
def test_biaffine_logits_ignore_padding_and_match_the_loss(linear: bool) -> None:
    head = Biaffine(8, 3, linear=linear).eval()
    randomise(head, 0.2)
    vectors, relations = torch.randn(3, 5, 8), torch.randint(3, (3, 5))
    heads = torch.tensor([[2, 0, 2, 5, 2], [0, -100, -100, -100, -100], [3, 3, 0, 9, 9]])
    logits = head(vectors, mask()).detach()
    assert logits.shape == (3, 5, 6, 3)
    torch.testing.assert_close(logits[2:, :3, :4], head(vectors[2:, :3], mask([3])))
    assert (logits[2, :, 4:] == IMPOSSIBLE).all()
    assert (logits[0, range(5), range(1, 6)] == IMPOSSIBLE).all()
    outputs = [each[:n, : n + 1].numpy() for each, n in zip(logits, LENGTHS, strict=True)]
    arcs = pack_arcs(heads[mask()].numpy(), relations[mask()].numpy())
    loss = head.loss(vectors, mask(), heads, relations).item() / sum(LENGTHS)
    assert loss == pytest.approx(Decision(kind="tree").loss(outputs, arcs), rel=1e-4)


def test_biaffine_learns_a_tree() -> None:
    head, vectors, present = Biaffine(32, 3), torch.randn(1, 5, 32), mask([5])
    heads, relations = np.array([[2, 0, 2, 5, 2]]), np.array([[0, 1, 2, 0, 2]])
    optimizer = torch.optim.AdamW(head.parameters(), 2e-3)
    for _ in range(30):
        optimizer.zero_grad()
        loss = head.loss(vectors, present, torch.tensor(heads), torch.tensor(relations))
        torch.autograd.backward(loss)
        optimizer.step()
    found = Decision(kind="tree").values(list(head.eval()(vectors, present).detach().numpy()))
    assert found.tolist() == pack_arcs(heads, relations)[0].tolist()
