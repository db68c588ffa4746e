import pytest
import torch
from torch.nn import functional

from regraft.objectives.softmax import cross_entropy


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("shape", [(0, 5), (7, 3), (9, 50_000)])
def test_losses_and_gradients_are_torchs(shape, smoothing):
    torch.manual_seed(0)
    logits = (3 * torch.randn(shape)).requires_grad_()
    answers, weights = torch.randint(shape[1], shape[:1]), torch.rand(shape[0])
    ours = cross_entropy(logits, answers, smoothing)
    theirs = functional.cross_entropy(logits, answers, reduction="none", label_smoothing=smoothing)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x @ weights, logits) for x in (ours, theirs)))


def test_half_precision_logits_are_summed_in_full():
    logits = torch.linspace(-9, 9, 30_000).bfloat16()[None]
    expected = functional.cross_entropy(logits.float(), torch.tensor([5]), reduction="none")
    torch.testing.assert_close(cross_entropy(logits, torch.tensor([5])), expected)
