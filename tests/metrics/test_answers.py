import random

import pytest
from transformers.data.metrics import squad_metrics

from regraft.metrics.answers import exact_match, token_f1

PARTS = [
    "The",
    "a",
    "an",
    "cat",
    "Cat",
    "cats",
    "1,000",
    "U.S.",
    "the-end",
    "é",
    "—",
    ".",
    "",
    "\n",
]


def test_scores_equal_those_of_the_official_scorer():
    chance = random.Random(0)

    def text():
        return " ".join(chance.choices(PARTS, k=chance.randint(0, 4)))

    for _ in range(2000):
        given, accepted = text(), [text() for _ in range(chance.randint(0, 3))]
        example = type("Example", (), {"qas_id": 0, "answers": [{"text": a} for a in accepted]})
        exact, f1 = squad_metrics.get_raw_scores([example], {0: given})
        assert exact_match(given, accepted) == exact[0]
        assert token_f1(given, accepted) == pytest.approx(f1[0])
