import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft.text.words import rule_of, split_words


@pytest.mark.parametrize(
    ("rule", "text", "words"),
    [
        ("plain", "Well,it's 5mg!", "Well , it's 5mg !"),
        ("clitics", "Well,it's 5mg!", "Well , it 's 5mg !"),
        ("fine", "Well,it's 5mg!", "Well , it ' s 5 mg !"),
        ("clitics", "I can't, DON’T O'Neil's", "I ca n't , DO N’T O'Neil 's"),
        ("plain", "(U.S. e-mail: $1,200.50...)", "( U.S. e-mail : $ 1,200.50 ... )"),
        (
            "plain",
            "@ada:a@example.org,https://example.org/a.",
            "@ada : a@example.org , https://example.org/a .",
        ),
        ("fine", "cafe\u0301s हिन्दी।", "cafe\u0301s हिन्दी ।"),
        ("plain", "我在Oslo住。", "我 在 Oslo 住 。"),
        ("fine", "ok👩\u200d💻\u200b\x07no", "ok 👩\u200d💻 no"),
    ],
)
def test_rules(rule, text, words):
    assert [text[start:end] for start, end in split_words(text, rule)] == words.split(" ")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text(), st.sampled_from(["plain", "clitics", "fine"]))
def test_words_are_in_order_and_lose_no_letter(text, rule):
    offsets = split_words(text, rule)
    edges = [edge for word in offsets for edge in word]
    assert edges == sorted(edges)
    kept = "".join(text[start:end] for start, end in offsets)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


def test_the_rule_follows_the_corpus():
    assert rule_of([("It", "'s")]) == "clitics"
    assert rule_of([("It's",)]) == "plain"
