"""Words as they were written, from the spellings that corpora give them."""

import re
from sys import intern

_PENN = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_PENN |= {r"\/": "/", r"\*": "*"}
_PENN_ESCAPE = re.compile("|".join(map(re.escape, _PENN)))


def penn_word(word: str) -> str:
    return intern(_PENN_ESCAPE.sub(lambda found: _PENN[found[0]], word))


def meaning_bank_word(word: str) -> str:
    """The Parallel Meaning Bank has `New~York` as one token."""
    return word.replace("~", " ").strip() or word


def learner_word(word: str) -> str:
    return word.replace('\\"', '"')
