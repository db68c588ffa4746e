"""Whole words to their places in a list of words."""

import json
from collections.abc import Callable, Mapping

from regraft.core.types import WordRule
from regraft.text.words import words_in

UNKNOWN, UNKNOWN_ID = "[unknown word]", 0

Find = Callable[[str], int | None]


def look_up(word: str, find: Find) -> int:
    """As written, else in lower case; then the same as such lists write apostrophes and spaces."""
    for form in (word, word.replace("’", "'").replace(" ", "_")):
        if (found := find(form)) is not None or (found := find(form.lower())) is not None:
            return found
    return UNKNOWN_ID


def look_up_text(text: str, find: Find) -> list[int]:
    """Lists differ on `don't` and `well-known`, so a word is split only if it is missing."""
    return [found for word in words_in(text, "plain") for found in _whole_or_parts(word, find)]


def _whole_or_parts(word: str, find: Find) -> list[int]:
    if (whole := look_up(word, find)) != UNKNOWN_ID:
        return [whole]
    rules: tuple[WordRule, ...] = ("clitics", "fine")
    for rule in rules:
        parts = [look_up(part, find) for part in words_in(word, rule)]
        if UNKNOWN_ID not in parts:
            return parts
    return [UNKNOWN_ID]


def vocabulary_definition(ids: Mapping[str, int]) -> str:
    """A `tokenizer.json` for these words, of which `UNKNOWN` is one."""
    definition = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "unk_token": UNKNOWN, "vocab": ids},
    }
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
