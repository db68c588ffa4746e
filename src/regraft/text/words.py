"""Raw text to words, by the same rule in training and in prediction."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from regraft.core.types import WordRule

if TYPE_CHECKING:
    import regex

_CLITICS = ("n't", "'s", "'re", "'ve", "'ll", "'d", "'m")
_SPELLED_CLITICS = frozenset(
    form(clitic.replace("'", mark))
    for clitic in _CLITICS
    for mark in "'’"
    for form in (str.lower, str.upper)
)

# Scripts written without spaces go character by character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_MARKS = r"[\p{M}\u00ad\u200c\u200d]*+"
_LETTER = rf"(?:[\p{{L}}--[{UNSPACED}]]{_MARKS})"
_ALPHANUMERIC = rf"(?:[[\p{{L}}\p{{N}}_]--[{UNSPACED}]]{_MARKS})"
_OTHER = r"(?![\s\p{Cc}\p{Cf}])\X"
_ADDRESS = (
    r"(?:https?://|www\.)[!#-;=?-~]*[a-z0-9/]"
    r"|[a-z0-9][a-z0-9._+-]{0,63}@[a-z0-9-]+(?:\.[a-z0-9-]+)+"
)
_INITIALS = rf"(?:\p{{Latin}}\.){{2,}}(?!{_ALPHANUMERIC})"
_WITHIN_NUMBER = r"(?<=\d)[.,:/](?=\d)"
_RUN = r"\.{2,}|-{2,}|[!?]{2,}"
_CLITIC = rf"(?:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_ALPHANUMERIC})"

_PATTERNS: dict[WordRule, str] = {
    "plain": rf"{_ADDRESS}|{_INITIALS}"
    rf"|[@#]?{_ALPHANUMERIC}+(?:(?:['’-]|{_WITHIN_NUMBER}){_ALPHANUMERIC}+)*|{_RUN}|{_OTHER}",
    "clitics": rf"{_ADDRESS}|{_INITIALS}|(?<=[\p{{L}}\p{{N}}\p{{M}}.]){_CLITIC}"
    rf"|[@#]?{_ALPHANUMERIC}(?:(?!{_CLITIC})(?:['’-]|{_WITHIN_NUMBER})?{_ALPHANUMERIC})*"
    rf"|{_RUN}|{_OTHER}",
    "fine": rf"{_LETTER}+|(?:\p{{N}}{_MARKS})+|{_OTHER}",
}


def split_words(text: str, rule: WordRule) -> list[tuple[int, int]]:
    """Where each word starts and ends, in characters. Only spaces and controls are left out."""
    return [word.span() for word in _compiled(rule).finditer(text)]


def words_in(text: str, rule: WordRule) -> list[str]:
    return [text[start:end] for start, end in split_words(text, rule)]


def rule_of(sentences: Iterable[Iterable[str]]) -> WordRule:
    """The rule that splits raw text most like these sentences were split."""
    apart = any(not _SPELLED_CLITICS.isdisjoint(words) for words in sentences)
    return "clitics" if apart else "plain"


@cache
def _compiled(rule: WordRule) -> "regex.Pattern[str]":
    import regex

    return regex.compile(_PATTERNS[rule], regex.V1 | regex.IGNORECASE)
