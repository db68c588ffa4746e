"""Which examples meet in a step, and how their terms are named and weighted."""

from collections import Counter

import numpy as np
import pytest
import torch

from regraft.objectives.base import Batch, Draw, Objective, Term
from regraft.objectives.together import Member, Together


class Recorded(Objective):
    def __init__(self, count, name="loss"):
        lengths = np.random.default_rng(count).integers(3, 30, count)
        self.shapes, self.name, self.seen = np.stack([np.ones(count, int), lengths], 1), name, []

    def batch(self, examples, draw):
        self.seen += examples.tolist()
        terms = {self.name: Term(len(examples), 2.0)}
        return Batch(terms, lambda model: {self.name: torch.tensor(model * len(examples))})


def joined(*counts):
    members = [Recorded(count, f"term {number}") for number, count in enumerate(counts)]
    return Together([Member(each, 1) for each in members]), *members


@pytest.mark.parametrize(("many", "few"), [(11, 5), (12, 4), (7, 7), (9, 1), (100, 99), (1, 1)])
def test_each_example_is_seen_and_a_repeat_has_a_number_of_its_own(many, few):
    together, lead, other = joined(many, few)
    together.batch(np.arange(many), Draw(0, 0))
    assert lead.seen == list(range(many))
    assert len(set(other.seen)) == many
    assert set(range(few)) <= set(other.seen)
    assert set(Counter(each % few for each in other.seen).values()) <= {
        many // few,
        -(-many // few),
    }
    lengths = other.shapes[np.array(other.seen) % few, 1]
    assert together.shapes[:, 1].tolist() == (lead.shapes[:, 1] + lengths).tolist()
    assert (np.diff(lengths[np.argsort(lead.shapes[:, 1], kind="stable")]) >= 0).all()


def test_an_epoch_is_the_largest_member_s_wherever_it_stands():
    together, small, large = joined(4, 11)
    together.batch(np.arange(len(together.shapes)), Draw(0, 0))
    assert large.seen == list(range(11))
    assert {each % 4 for each in small.seen} == set(range(4))


def test_who_meets_whom_does_not_depend_on_the_batches():
    found = []
    for batches in ([np.arange(11)], np.array_split(np.arange(11)[::-1], 4)):
        together, lead, other = joined(11, 5)
        for examples in batches:
            together.batch(examples, Draw(0, 3))
        found.append(dict(zip(lead.seen, other.seen, strict=True)))
    assert found[0] == found[1]


def test_a_number_past_the_last_counts_round_again_with_new_draws_for_all():
    together, lead, other = joined(11, 5)
    together.batch(np.arange(33), Draw(0, 0))
    for each in (lead, other):
        assert len(set(each.seen)) == 33
        laps = np.reshape(each.seen, (3, 11)) % len(each.shapes)
        assert (laps == laps[0]).all()


def test_each_member_reads_its_own_model_and_has_its_own_weight_and_name():
    together = Together([Member(Recorded(5), 10), Member(Recorded(3), 100, 0.25, "tags")])
    batch = together.batch(np.arange(4), Draw(0, 0))
    assert batch.terms == {"loss": Term(4, 2.0), "tags": Term(4, 0.5)}
    assert batch.sums(None) == {"loss": 40, "tags": 400}
