import itertools
import math
from collections import Counter

import pytest
import torch
import transformers

from regraft import InputError
from regraft.generation.decoding import Decoding, penalised
from regraft.generation.search import Request, search

LOGITS = 3 * torch.randn(16, 50, generator=torch.Generator().manual_seed(0))


class Chain:
    """No network at all: the next piece depends on the last."""

    def __init__(self, table, starts):
        self.table, self.starts, self.rows = table, starts, []

    def first(self):
        return self.table[self.starts]

    def after(self, pieces, rows):
        self.rows.append(len(pieces))
        return self.table[pieces]


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"),
    [(1.0, 5, 1.0), (1.0, 99, 0.9), (0.7, 10, 0.6), (2.0, 1, 1.0), (1.0, 50, 1e-6)],
)
def test_filters_are_transformers(temperature, top_k, top_p):
    expected = LOGITS
    for warper in (
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k),
        transformers.TopPLogitsWarper(top_p),
    ):
        expected = warper(None, expected)
    found = Decoding(temperature=temperature, top_k=top_k, top_p=top_p).filtered(LOGITS)
    assert torch.equal(found.isfinite(), expected.isfinite())
    torch.testing.assert_close(found.softmax(1), expected.softmax(1))


def test_the_penalty_is_transformers_and_raises_no_logit():
    ids = torch.tensor([[3, 3, 7, 9, 3, 20]]).expand(16, -1)
    seen = torch.zeros(16, 50, dtype=torch.bool).scatter(1, ids, True)
    found = penalised(LOGITS, seen, 1.2)
    assert torch.equal(found, transformers.RepetitionPenaltyLogitsProcessor(1.2)(ids, LOGITS))
    assert torch.equal(found < LOGITS, seen)
    assert torch.equal(penalised(LOGITS, seen, 1.0), LOGITS)


def test_samples_follow_the_filtered_probabilities():
    table = torch.tensor([[0.1, 0.4, 0.2, 0.3]]).log()
    requests = [Request(1, number=number) for number in range(3000)]
    found = search(Chain(table, [0] * 3000), requests, Decoding(top_k=3), ())
    counts = Counter(best.pieces[0] for (best,) in found)
    assert counts[0] == 0
    assert [counts[piece] / 3000 for piece in (1, 2, 3)] == pytest.approx(
        [4 / 9, 2 / 9, 3 / 9], 0.1
    )
    assert found[0][0].log_probability == pytest.approx(float(table[0, found[0][0].pieces[0]]))


def test_a_beam_wide_enough_finds_what_brute_force_does():
    table = LOGITS[:4, :4].log_softmax(1)
    logs = table.numpy()
    texts = [
        (*body, last)
        for length in range(4)
        for body in itertools.product((1, 2, 3), repeat=length)
        for last in ((0, 1, 2, 3) if length == 3 else (0,))
    ]
    scores = {text: sum(logs[pair] for pair in itertools.pairwise((2, *text))) for text in texts}
    decoding = Decoding(beams=len(texts), length_penalty=0)
    (found,) = search(Chain(table, [2]), [Request(4)], decoding, {0})
    assert {each.pieces: each.score for each in found} == pytest.approx(scores, abs=1e-4)
    assert [each.score for each in found] == pytest.approx(sorted(scores.values())[::-1], abs=1e-4)
    assert [each.ended for each in found] == [each.pieces[-1] == 0 for each in found]


def test_given_pieces_are_read_and_rows_leave_as_they_end():
    counting_down = torch.eye(6).roll(-1, 1).log()
    steps = Chain(counting_down, [1, 5, 1])
    found = search(steps, [Request(9), Request(2), Request(9, given=[0, 3])], Decoding(), {0})
    assert [best.pieces for (best,) in found] == [(0,), (4, 3), (2, 1, 0)]
    assert steps.rows == [2, 1, 1, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"top_p": 0},
        {"top_p": 1.5},
        {"temperature": -1},
        {"temperature": math.nan},
        {"penalty": 0},
        {"beams": 2, "top_k": 5},
    ],
)
def test_senseless_settings_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options)).replace('_', '-')}"):
        Decoding(**options)
