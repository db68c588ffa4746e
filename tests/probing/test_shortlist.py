import pytest
import tiny

from regraft.probing import shortlist
from regraft.tasks.loading import load_task

FOREIGN = [
    "Mein Paket ist leider immer noch nicht angekommen.",
    "Me han cobrado dos veces el mismo pedido.",
    "L'application se ferme dès que j'ouvre le panier.",
    "注文した商品がまだ届いていません。",
]


@pytest.fixture(scope="module")
def tickets():
    return load_task(tiny.EXAMPLES / "tickets.csv").train.inputs


def test_english_gets_no_multilingual_encoder(tickets):
    assert shortlist.default_encoders(tickets, word_level=False) == list(shortlist.FOR_TEXTS)


def test_three_percent_of_other_languages_bring_one(tickets):
    mixed = tickets + [(text,) for text in FOREIGN * 3]
    assert shortlist.MULTILINGUAL_FOR_TEXTS in shortlist.default_encoders(mixed, word_level=False)
    assert shortlist.MULTILINGUAL_FOR_WORDS in shortlist.default_encoders(mixed, word_level=True)
