"""Words for an encoder that reads characters, and so has no vocabulary.

A word's id is its UTF-8 bytes read as one number, so windows and pooling treat it as any other
piece. A batch spells the ids out along a third axis.
"""

from collections.abc import Iterable

import numpy as np
import tokenizers

from regraft.core.types import Array

SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, FILLER = range(256, 261)
ALPHABET = 261
EMPTY_ID = 1
_BOUNDARY_IDS = {"<S>": 0, "</S>": 2}
_BOUNDARY_MARKS = {0: [SENTENCE_START], 2: [SENTENCE_END]}


def word_id(word: str, characters: int) -> int:
    """Of a long word, only the bytes that fit between its two marks count."""
    if word in _BOUNDARY_IDS:
        return _BOUNDARY_IDS[word]
    return int.from_bytes(b"\x01" + word.encode()[: characters - 2])


def spelled(ids: Iterable[int], characters: int) -> Array:
    """Of shape (words, characters)."""
    words = [_BOUNDARY_MARKS.get(each) or _bytes_of(each) for each in ids]
    rows = np.full((len(words), characters), FILLER, np.int64)
    for row, word in zip(rows, words, strict=True):
        row[: len(word) + 2] = [WORD_START, *word, WORD_END]
    return rows


def _bytes_of(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8)[1:]


def spelling_definition() -> str:
    """A `tokenizer.json` that only puts the boundaries around each text."""
    vocabulary = {**_BOUNDARY_IDS, "<word>": EMPTY_ID}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<word>"))
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="<S> $A </S>",
        pair="<S> $A </S> <S>:1 $B:1 </S>:1",
        special_tokens=list(_BOUNDARY_IDS.items()),
    )
    return str(backend.to_str())
