import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft.core.types import Array
from regraft.metrics.spans import spans_of
from regraft.runtime.chains import FORBIDDEN, Chains
from regraft.tasks.schemes import constrained
from regraft.tasks.targets import Gold, labels_in

SCHEMES = {  # A sample with every role, and the grammar of a span of type X.
    "IO": ("I-X I-X O I-X", "(I-X )+"),
    "IOB1": ("I-X I-X B-X O I-X", "I-X ([IB]-X )*"),
    "IOB2": ("B-X I-X B-X O", "B-X (I-X )*"),
    "BIOES": ("B-X I-X E-X O S-X", "S-X |B-X (I-X )*E-X "),
    "BMES": ("B-X M-X E-X S-X", "S-X |B-X (M-X )*E-X "),
    "BILOU": ("B-X I-X L-X O U-X", "U-X |B-X (I-X )*L-X "),
}


def gold_of(sentences: Sequence[str]) -> Gold:
    targets = [tuple(sentence.split()) for sentence in sentences]
    return Gold.of("spans", targets, sorted(labels_in("spans", targets)))


def is_allowed(allowed: Array, path: Sequence[int]) -> bool:
    return all(allowed[a, b] for a, b in pairwise([-1, *path, -1]))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_path_is_allowed_exactly_when_the_scheme_has_it(scheme: str) -> None:
    sample, span = SCHEMES[scheme]
    gold = gold_of([sample, sample.replace("X", "Y")])
    allowed, values = constrained(gold)
    assert (values == gold.values).all()
    grammar = re.compile(f"(O |{span}|{span.replace('X', 'Y')})+")

    def is_valid(path: Sequence[int]) -> bool:
        return bool(grammar.fullmatch("".join(f"{gold.labels[tag]} " for tag in path)))

    for path in np.ndindex(*[gold.known] * 3):
        assert is_allowed(allowed, path) == is_valid(path)
    random = np.random.default_rng(0)
    for length in range(1, 15):
        emissions = 50 * random.normal(size=(length, gold.known))
        assert is_valid(Chains([emissions], np.where(allowed, 0, FORBIDDEN)).best().tolist())


@pytest.mark.parametrize(
    ("usual", "stray", "mended"),
    [
        ("B-X I-X", "O I-X I-X", "O B-X I-X"),
        ("B-X I-X", "O I-Y I-Y", "O I-Y I-Y"),
        ("B-X I-X", "B-X E-X S-X", "B-X I-X B-X"),
        ("I-X B-X", "O B-X I-X", "O I-X I-X"),
        ("S-X B-X E-X", "B-X I-X O I-X", "B-X E-X O S-X"),
    ],
)
def test_stray_tags_are_mended(usual: str, stray: str, mended: str) -> None:
    gold = gold_of([usual] * 3 + [stray])
    assert gold.targets(constrained(gold)[1])[-1] == tuple(mended.split())


TAGS = ["O", "X", *(f"{role}-{name}" for role in "BIESLU" for name in "XY")]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.lists(st.sampled_from(TAGS), min_size=1, max_size=6), min_size=1, max_size=4))
def test_any_tags_keep_their_spans_and_leave_a_path(sentences: list[list[str]]) -> None:
    gold = gold_of([" ".join(tags) for tags in sentences])
    allowed, values = constrained(gold)
    mended: list[Any] = gold.targets(values)
    assert list(map(spans_of, mended)) == list(map(spans_of, sentences))
    assert all(is_allowed(allowed, [gold.labels.index(tag) for tag in tags]) for tags in mended)
    for length in range(1, 5):
        chains = Chains([np.zeros((length, gold.known))], np.where(allowed, 0, FORBIDDEN))
        assert is_allowed(allowed, chains.best().tolist())


def test_plain_tags_may_come_in_any_order() -> None:
    allowed, _ = constrained(Gold.of("tags", [("B-X", "I-X")], ["B-X", "I-X"]))
    assert allowed.shape == (3, 3)
    assert allowed.all()
