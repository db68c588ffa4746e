import pytest
import tiny
from hypothesis import example, given, settings
from hypothesis import strategies as st

from regraft import InputError
from regraft.text.batches import batches
from regraft.text.tokenizer import NO_ROW, Tokenizer, TokenizerSettings
from regraft.text.windows import slide, slide_pair

seeded = settings(derandomize=True, deadline=None, database=None)


def make(sort, window=512, prefix=""):
    definition = tiny.tokenizer(sort).backend_tokenizer.to_str()
    return Tokenizer(
        definition, TokenizerSettings(window=window, prefix=prefix, unknown_id=3, end_id=2)
    )


def test_windows_by_hand():
    assert slide(10, 4) == [(0, 4, 0, 3), (3, 7, 3, 6), (6, 10, 6, 10)]


@seeded
@given(st.integers(1, 400), st.integers(2, 60))
def test_every_piece_is_owned_by_one_window_that_reads_it(length, capacity):
    windows = slide(length, capacity)
    assert [i for each in windows for i in range(each.own_start, each.own_end)] == list(
        range(length)
    )
    for start, end, own_start, own_end in windows:
        assert start <= own_start <= own_end <= end <= start + capacity


@seeded
@given(st.integers(1, 300), st.integers(1, 300), st.integers(4, 64))
@example(first=40, second=200, capacity=64 - 3)
def test_every_piece_of_a_pair_is_in_some_window(first, second, capacity):
    windows = slide_pair(first, second, capacity)
    for side, length in enumerate((first, second)):
        seen = {i for pair in windows for i in range(pair[side].start, pair[side].end)}
        assert seen == set(range(length))
    assert all(a.end - a.start + b.end - b.start <= capacity for a, b in windows)


@pytest.mark.parametrize("sort", ["roberta", "gpt2", "wordpiece", "unigram"])
def test_words_get_the_ids_of_running_text(sort):
    (item,) = make(sort)([("Ships", "leave", "Bergen")], "words")
    assert item.windows[0].ids == tiny.tokenizer(sort)(" Ships leave Bergen").input_ids


@pytest.mark.parametrize("sort", ["roberta", "wordpiece"])
def test_a_pair_is_laid_out_as_transformers_does(sort):
    (window,) = make(sort)([("my parcel", "is late")], "pair")[0].windows
    theirs = tiny.tokenizer(sort)("my parcel", "is late", return_token_type_ids=True)
    assert (window.ids, window.segments) == (theirs.input_ids, theirs.token_type_ids)


def test_a_pair_is_separated_where_the_tokenizer_would_run_it_together():
    theirs = tiny.tokenizer("gpt2")
    (window,) = make("gpt2")([("my", "box")], "pair")[0].windows
    assert window.ids == [*theirs("my").input_ids, 2, *theirs("box").input_ids]


def test_a_word_with_no_pieces_gets_a_stand_in_and_is_counted():
    (item,) = make("wordpiece")([("pay", "\u200b", "\u00ad", "\u0007", "Oslo")], "words")
    assert (item.rows, item.stand_ins) == (5, 3)


@pytest.mark.parametrize("sort", ["roberta", "wordpiece"])
@pytest.mark.parametrize("text", ["my parcel", "query: my parcel"])
def test_a_prefix_is_put_once(sort, text):
    (item,) = make(sort, prefix="query: ")([(text,)], "text")
    assert item.windows[0].ids == tiny.tokenizer(sort)("query: my parcel").input_ids


def test_a_prefix_opens_every_window_and_gets_no_word_label():
    prefix = tiny.tokenizer("wordpiece")("query:", add_special_tokens=False).input_ids
    (item,) = make("wordpiece", window=24, prefix="query: ")([("the",) * 50], "words")
    assert len(item.windows) > 2
    for window in item.windows:
        assert window.ids[1 : 1 + len(prefix)] == prefix
        assert set(window.rows[: 1 + len(prefix)]) == {NO_ROW}


@pytest.mark.parametrize("pooling", ["first", "last"])
def test_each_of_700_words_is_pooled_from_one_position(pooling):
    inputs = make("roberta")([("unforeseeable", "box") * 350], "words")
    rows = [
        row for batch in batches(inputs, tokens=600, pad_id=1) for row in batch.bags(pooling).rows
    ]
    assert sorted(rows) == list(range(700))


def test_accents_and_broken_surrogates():
    composed, decomposed, broken = make("gpt2")(
        [("café",), ("cafe\u0301",), ("caf\ud83d",)], "text"
    )
    assert composed == decomposed
    assert broken.pieces == tiny.tokenizer("gpt2")("caf?").input_ids


def test_a_prefix_that_fills_the_window():
    with pytest.raises(InputError, match="no room"):
        make("wordpiece", window=8, prefix="the parcel is late again")
