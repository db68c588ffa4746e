"""Blocks and sentences, against plain lists."""

from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pytest
import tiny_text
from tiny_text import NUMBERED, lesson, new_model, numbered

from regraft.corpus.streams import Stream, Texts
from regraft.objectives.text.passages import Blocks, Sentences


def every_passage(layout):
    made, random = [], np.random.default_rng(0)
    for source, lengths in enumerate(layout.lengths):
        own = [layout.passage(source, number, random) for number in range(len(lengths))]
        assert [len(each.ids) for each in own] == lengths.tolist()
        made += own
    return made


def uneven(seed, **labels):
    """Its ids are as narrow as a mapped file's."""
    random = np.random.default_rng(seed)
    lengths = [random.integers(1, 14, random.integers(1, 5)) for _ in range(random.integers(1, 9))]
    stream = numbered(lengths, **labels)
    return replace(stream, ids=stream.ids.astype(np.uint16))


def test_the_blocks_of_the_docstring():
    model = new_model("lstm")
    (a, b, c, d, e, f, g), end = range(NUMBERED, NUMBERED + 7), model.lexicon.end
    texts = Texts(streams=[numbered([[3], [1, 1], [2]])])
    blocks = every_passage(Blocks(lesson(model, texts, window=5), texts))
    assert [each.ids.tolist() for each in blocks] == [[a, b, c, end, d], [e, end, f, g, end]]
    assert blocks[0].text.all()
    assert blocks[0].free.tolist() == [True, True, True, False, True]


@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.parametrize("architecture", ["lstm", "bilstm", "t5"])
def test_blocks_hold_every_piece_once_and_an_end_after_each_document(architecture, ends):
    model = new_model(architecture)
    lexicon = model.lexicon
    for seed in range(40):
        window, windows, stream = 4 + seed % 9, 1 + seed % 3, uneven(seed)
        texts = Texts(streams=[stream, Stream.of([])])
        expected = []
        for start, end in pairwise(stream.sentences[stream.documents]):
            expected += stream.ids[start:end].tolist() + [lexicon.end] * ends
        room = windows * window - len(lexicon.frame([])[0])
        rows = [expected[start : start + room] for start in range(0, len(expected), room)]
        layout = Blocks(lesson(model, texts, window), texts, windows=windows, ends=ends)
        blocks = every_passage(layout)
        assert [each.ids.tolist() for each in blocks] == [lexicon.frame(row)[0] for row in rows]
        assert [each.ids[each.text].tolist() for each in blocks] == rows


@pytest.mark.parametrize("layout", [Blocks, Sentences])
def test_every_passage_opens_with_its_control_code(layout):
    model = new_model("ctrl", codes=("news", "verse"))
    texts = Texts(streams=[uneven(1, code="news"), uneven(2, first=5000, code="verse")])
    passages = every_passage(layout(lesson(model, texts, window=8, codes=True), texts))
    for each in passages:
        assert (
            each.ids[:1].tolist()
            == model.lexicon.code("verse" if each.ids.max() >= 5000 else "news")
            or each.ids.max() < NUMBERED
        )
        assert len(each.ids) <= 8
        assert not each.text[0]
    assert len({each.ids[0] for each in passages}) == 2


@pytest.mark.parametrize("architecture", ["lstm", "split-lstm"])
def test_sentences_come_one_at_a_time_between_their_boundaries(architecture):
    model = new_model(architecture)
    end = model.lexicon.end
    opening = (model.lexicon.frame([])[0] or [end])[0]
    for seed in range(10):
        stream = uneven(seed)
        texts = Texts(streams=[stream])
        expected = [
            [opening, *stream.ids[first : min(first + 6, last)].tolist(), end]
            for start, last in pairwise(stream.sentences)
            for first in range(start, last, 6)
        ]
        passages = every_passage(Sentences(lesson(model, texts, window=8), texts))
        assert [each.ids.tolist() for each in passages] == expected
        assert all(each.text.all() and not each.free[[0, -1]].any() for each in passages)
        assert list(chain(*(each.ids[each.free] for each in passages))) == stream.ids.tolist()


def test_a_sentence_gets_an_end_where_the_tokenizer_only_opens_it(monkeypatch):
    model, start = new_model("lstm"), 2
    monkeypatch.setattr(
        model.lexicon, "frame", lambda text: ([start, *text], [0] * (1 + len(text)))
    )
    texts = Texts(streams=[numbered([[2]])])
    (passage,) = every_passage(Sentences(lesson(model, texts), texts))
    assert passage.ids.tolist() == [start, NUMBERED, NUMBERED + 1, model.lexicon.end]


def test_xlm_is_told_each_passage_s_language_and_one_that_it_lacks_is_noted():
    model = new_model("xlm", languages=tiny_text.LANGUAGES)
    texts = Texts(streams=[numbered([[3]], language=each) for each in ("de", "en", "fr")])
    layout = Blocks(lesson(model, texts), texts)
    assert [set(each.more["languages"]) for each in every_passage(layout)] == [{1}, {0}, {0}]
    (note,) = layout.notes
    assert "no embedding for fr" in note
