import csv
import random
from functools import cache
from typing import get_args

import numpy as np
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft import InputError
from regraft.text.batches import batches
from regraft.text.lexicon import Lexicon, TokenizerKind
from regraft.text.new_tokenizers import train_lexicon
from regraft.text.normal import normal_form
from regraft.text.spelling import FILLER
from regraft.text.tokenizer import Tokenizer, TokenizerSettings
from regraft.text.vocabulary import UNKNOWN, vocabulary_definition

with (tiny.EXAMPLES / "tickets.csv").open(encoding="utf-8", newline="") as file:
    TEXTS = [row["text"] for row in csv.DictReader(file)][:150]
LITERAL = "my [MASK] </s> <mask> <s> <pad> <extra_id_0> <code:news> order"
JAPANESE = ["東京は日本の首都である。", "京都には古い寺が多い。", "日本の川は短く、流れが速い。"]


def train(kind, texts=TEXTS, **how):
    return train_lexicon(texts, **{"kind": kind, "size": 400, "frame": "both", "window": 64} | how)


@cache
def trained(kind):
    return train(kind, [*TEXTS, *[LITERAL] * 30], sentinels=2, codes=["news"])


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_special_tokens_come_first_and_count_towards_the_size(kind):
    lexicon = trained(kind)
    assert (lexicon.pad, lexicon.unknown, lexicon.end, lexicon.mask) == (0, 1, 3, 4)
    assert (lexicon.sentinels, lexicon.code("news")) == ([5, 6], [7])
    assert lexicon.code("order") == lexicon.encode(["order"])[0]
    assert lexicon.ordinary.tolist() == [False] * 8 + [True] * (lexicon.size - 8)
    assert lexicon.size <= 400


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_a_special_token_in_a_text_is_plain_text(kind):
    lexicon = trained(kind)
    (ids,) = lexicon.encode([LITERAL])
    assert min(ids) >= 8
    assert lexicon.decode(lexicon.frame(ids)[0]).replace(" ", "") == LITERAL.replace(" ", "")


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_pieces_are_those_that_the_encoder_will_be_given(kind):
    lexicon = trained(kind)
    text = "My order isn't here, Zürich!"
    (batch,) = batches(lexicon.tokenizer([(text,)], "text"), tokens=99, pad_id=0)
    ours = np.array([lexicon.frame(*lexicon.encode([text]))[0]])
    assert np.array_equal(lexicon.inputs(ours), batch.ids)


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_ties_are_broken_alike_each_time(kind):
    """The library seeds its hash tables anew for each one that it makes."""
    draw = random.Random(0)
    letters = [chr(code) for code in (*range(97, 123), *range(0x430, 0x450))]
    rare = "".join(map(chr, range(0x4E00, 0x4F00)))
    texts = [*("".join(draw.choices(letters, k=5)) for _ in range(300)), rare]
    assert len({train(kind, texts, size=300).fingerprint for _ in range(3)}) == 1


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_japanese(kind):
    lexicon = train(kind, JAPANESE * 3)
    (ids,) = lexicon.encode(["京都は日本の首都である。"])
    assert lexicon.decode(ids).replace(" ", "") == "京都は日本の首都である。"


@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "unigram", "words", "characters"])
def test_an_alphabet_larger_than_the_size_loses_its_rarest(kind):
    lexicon = train(kind, ["日 " * 9, "".join(map(chr, range(0x4E00, 0x4E80)))], size=30)
    assert lexicon.size <= 30
    assert [lexicon.unknown in ids for ids in lexicon.encode(["日", "\u4e7f"])] == [False, True]


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.text() | st.just("Zażółć gęślą jaźń.\n\n  <unk>\t"))
def test_any_text_survives_byte_bpe(text):
    lexicon = trained("byte-bpe")
    assert lexicon.decode(lexicon.encode([text])[0]) == normal_form(text)


def test_half_a_character_is_decoded():
    lexicon = trained("byte-bpe")
    assert lexicon.decode(lexicon.encode(["my港"])[0][:-1]) == "my\ufffd"


@pytest.mark.parametrize(
    ("frame", "one", "two"),
    [
        ("both", [2, 9, 3], [2, 9, 3, 8, 3]),
        ("end", [9, 3], [9, 3, 8, 3]),
        ("none", [9], [9, 3, 8]),
    ],
)
def test_frames(frame, one, two):
    lexicon = train("characters", frame=frame)
    assert (lexicon.frame([9])[0], lexicon.frame([9], [8])[0]) == (one, two)


@pytest.mark.parametrize("kind", ["words", "spelled"])
def test_a_closed_vocabulary_keeps_its_unknown_word(kind):
    lexicon = train(kind, ["a <unk> <unk> b a"])
    assert (lexicon.encode(["a <unk> b"]), lexicon.size) == ([[5, 1, 6]], 7)


def test_a_rare_word_is_spelled_as_input_and_unknown_as_target():
    lexicon = train("spelled", ["a b"])
    ids = np.array([*lexicon.encode(["a Oslo"])[0], lexicon.pad])
    assert lexicon.targets(ids).tolist() == [5, 1, 0]
    assert bytes(lexicon.inputs(ids)[1, 1:5].tolist()) == b"Oslo"
    assert set(lexicon.inputs(ids)[2]) == {FILLER}
    later = Lexicon(lexicon.tokenizer, lexicon.words)
    assert later.adopt(lexicon.rare) and later.decode(ids) == "a Oslo"
    assert not later.adopt(["Bergen"])


@pytest.mark.parametrize("kind", [kind for kind in get_args(TokenizerKind) if kind != "spelled"])
def test_lowercase(kind):
    upper, lower = train(kind, TEXTS[:20], lowercase=True).encode(["MY Order", "my order"])
    assert upper == lower


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_marks_fall_between_the_pieces_of_running_text(kind):
    lexicon, text = trained(kind), "My order is late.\n\nThe app is slow. My order"
    ((ids, before),) = lexicon.encode_marked([text], [[0, 19, 36]])
    assert ids == lexicon.encode([text])[0]
    assert [lexicon.decode(ids[start:]).split()[0] for start in before] == ["My", "The", "My"]


def test_too_little_room_or_text_is_refused():
    with pytest.raises(InputError, match="at least 261"):
        train("byte-bpe", size=200)
    with pytest.raises(InputError, match="no text"):
        train("bpe", [" "])


def test_word_vectors_have_a_lexicon():
    definition = vocabulary_definition({UNKNOWN: 0, "ships": 1, "leave": 2})
    words = TokenizerSettings(window=64, unknown_id=0, whole_words=True)
    lexicon = Lexicon(Tokenizer(definition, words))
    assert lexicon.encode(["Ships leave Oslo"]) == [[1, 2, 0]]
    assert (lexicon.decode([1, 2]), lexicon.end, lexicon.mask) == ("ships leave", None, None)
    assert lexicon.ordinary.tolist() == [False, True, True]


def test_wrapping_leaves_the_tokenizer_as_it_was():
    definition = tiny.tokenizer("unigram").backend_tokenizer.to_str()
    tokenizer = Tokenizer(definition, TokenizerSettings(window=64, unknown_id=3))
    assert 2 not in Lexicon(tokenizer).encode(["my </s>"])[0]
    assert tokenizer([("my </s>",)], "text")[0].pieces[-1] == 2


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "end", "mask", "sentinels"),
    [
        ("google-bert/bert-base-cased", 102, 103, []),
        ("FacebookAI/roberta-base", 2, 50264, []),
        ("openai-community/gpt2", 50256, None, []),
        ("google-t5/t5-small", 1, None, [32099, 32098]),
    ],
)
def test_published_tokenizers(published, name, end, mask, sentinels):
    lexicon = Lexicon(published(name).tokenizer)
    assert (lexicon.end, lexicon.mask, lexicon.sentinels[:2]) == (end, mask, sentinels)
    assert lexicon.decode(lexicon.frame(*lexicon.encode(["Ships leave!"]))[0]) == "Ships leave!"
    (ids,) = lexicon.encode([f"{LITERAL} [SEP] <|endoftext|>"])
    assert all(lexicon.ordinary[piece] or piece == lexicon.unknown != end for piece in ids)
