from itertools import pairwise

import pytest

from regraft.corpus.sentences import sentence_starts


@pytest.mark.parametrize(
    "marked",
    [
        'Mr. J. Holm paid $3.50, e.g. On Monday. |"Why?" she asked. |"No!" |He left.',
        "It grew 3 @.@ 5 % ( see No. 5 ) . |It fell .",
        "the ship left . |a gull followed .",
        "Es war am 17. Dezember, z. B. Abends. |Über Nacht fror es.",
        "東京は首都である。|「行こう。」と言った！|京都へ",
        "यह है। |वह है।",
        "A heading\n\n|Then a line that was\nbroken.",
    ],
)
def test_sentences(marked):
    text = marked.replace("|", "")
    starts = [*sentence_starts(text), len(text)]
    assert [text[start:end] for start, end in pairwise(starts)] == marked.split("|")
