import random

import pytest
from torchmetrics.functional.text import squad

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


def theirs(given, accepted):
    target = {"id": "0", "answers": {"text": accepted}}
    return squad({"id": "0", "prediction_text": given}, target)


def test_scores_equal_those_of_torchmetrics():
    chance = random.Random(0)

    def text():
        return " ".join(chance.choices(PARTS, k=chance.randint(0, 4)))

    for _ in range(1000):
        given, accepted = text(), [text() for _ in range(chance.randint(0, 3))]
        # SQuAD 2.0 drops the answers that come to nothing, and with none left wants an empty one.
        kept = [each for each in accepted if not theirs("", [each])["exact_match"]] or [""]
        expected = theirs(given, kept)
        assert 100 * exact_match(given, accepted) == expected["exact_match"]
        assert 100 * token_f1(given, accepted) == pytest.approx(float(expected["f1"]), abs=1e-3)
