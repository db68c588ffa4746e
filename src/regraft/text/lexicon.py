"""A tokenizer as a language model needs it: running text to pieces, and pieces back to text."""

import hashlib
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Literal

import numpy as np
import tokenizers

from regraft.core.types import Array
from regraft.text import specials
from regraft.text.normal import normal_form
from regraft.text.spelling import FILLER, spelled, word_id
from regraft.text.tokenizer import Tokenizer
from regraft.text.vocabulary import look_up_text
from regraft.text.words import words_in

TokenizerKind = Literal["bpe", "byte-bpe", "wordpiece", "unigram", "words", "characters", "spelled"]
Frame = Literal["both", "end", "none"]
"""The special tokens around a text: `<s> A </s> B </s>`, `A </s> B </s>`, or none."""

_SENTENCE_MARKS = {specials.START: "<S>", specials.END: "</S>"}


def words_to_spell(text: str) -> list[str]:
    """As a spelling tokenizer splits them, but for `<unk>`, which stays whole."""
    parts = [words_in(part, "clitics") for part in text.split(specials.UNKNOWN)]
    return [word for part in parts for word in (specials.UNKNOWN, *part)][1:]


class Lexicon:
    """Special tokens are known by their usual spellings. In a user's text those are plain text."""

    tokenizer: Tokenizer
    words: str | None
    size: int
    """How many pieces can be predicted."""
    pad: int
    """In a vocabulary with no padding token, such as GPT-2's, this is an ordinary piece."""
    unknown: int | None
    end: int | None
    """Ends a document, and a decoder's answer."""
    mask: int | None
    sentinels: list[int]
    """T5's `<extra_id_0>`, `<extra_id_1>` and so on."""
    ordinary: Array
    """For each id below `size`, whether it is a piece of text and no special token."""
    rare: list[str]
    """The spelled words that have the ids from `size` on, in the order that they were met."""

    def __init__(self, tokenizer: Tokenizer, words: str | None = None) -> None:
        """An encoder that spells its input has no vocabulary: `words` is the one to predict."""
        settings = tokenizer.settings
        if bool(settings.characters) != (words is not None):
            raise ValueError("A tokenizer that spells needs a list of words, and no other does.")
        self.tokenizer, self.words, self.rare = tokenizer, words, []
        self._backend = tokenizers.Tokenizer.from_str(words) if words else tokenizer.backend
        vocabulary: dict[str, int] = self._backend.get_vocab()
        self._word_ids = vocabulary if words else {}
        self.size = max(vocabulary.values()) + 1
        added = self._backend.get_added_tokens_decoder()
        self._added: dict[str, int] = {token.content: piece for piece, token in added.items()}
        self.mask = self._first_of(specials.MASKS)
        self.sentinels = specials.sentinels_among(self._added)
        if words:
            self.pad, self.unknown = vocabulary[specials.PAD], vocabulary[specials.UNKNOWN]
            self.end = vocabulary[specials.END]
        else:
            self.pad, self.unknown = settings.pad_id, settings.unknown_id
            self.end = self._closing() if settings.end_id is None else settings.end_id
        shown = {self.unknown, self.mask, *self.sentinels} - {self.end}
        flagged = [piece for piece, token in added.items() if token.special]
        known = {*shown, *flagged, *self.frame([], [])[0], self.end}
        self._specials = {piece for piece in known if piece is not None}
        self._silent = self._specials - shown
        self.ordinary = np.zeros(self.size, bool)
        self.ordinary[list(set(vocabulary.values()) - self._specials)] = True

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.tokenizer.fingerprint}{self.words}".encode()).hexdigest()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """With no special tokens. A spelled word that is not in `words` has an id past `size`."""
        normal = [normal_form(text) for text in texts]
        if self.words:
            return [list(map(self._word_id, words_to_spell(text))) for text in normal]
        if self.tokenizer.settings.whole_words:
            return [look_up_text(text, self._backend.token_to_id) for text in normal]
        return [encoding.ids for encoding in self._plain.encode_batch_fast(normal)]

    def offsets(self, texts: Sequence[str]) -> list[list[tuple[int, int]]]:
        """Where each piece starts and ends, in texts that are in normal form."""
        return [encoding.offsets for encoding in self._plain.encode_batch(list(texts))]

    def encode_marked(
        self, texts: Sequence[str], marks: Sequence[Sequence[int]]
    ) -> list[tuple[list[int], list[int]]]:
        """Each text's pieces, and how many of them come before each of its marked characters.

        The texts are in normal form, and the marks rise and are at the starts of words.
        """
        if self.tokenizer.settings.whole_words:
            return list(map(self._encode_apart, texts, marks))
        if not any(chain.from_iterable(marks)):
            return [(ids, list(own)) for ids, own in zip(self.encode(texts), marks, strict=True)]
        found = []
        for encoding, own in zip(self._plain.encode_batch(list(texts)), marks, strict=True):
            offsets = encoding.offsets
            before = [mark and bisect_right(offsets, mark, key=itemgetter(1)) for mark in own]
            found.append((encoding.ids, before))
        return found

    def decode(self, ids: Sequence[int]) -> str:
        """Of the special tokens only the unknown, the mask and sentinels are written.

        Half a character comes out as U+FFFD.
        """
        kept = [piece for piece in map(int, ids) if piece not in self._silent]
        if self.words:
            return str(self._backend.decoder.decode(list(map(self._word, kept))))
        return str(self._backend.decode(kept, skip_special_tokens=False))

    def code(self, name: str) -> list[int]:
        """A control code: its own token if there is one, and else its name as text."""
        own = self._added.get(specials.code_token(name))
        return self.encode([name])[0] if own is None else [own]

    def frame(self, *texts: list[int]) -> tuple[list[int], list[int]]:
        """The ids and segments of one text's pieces, or a pair's, among the special tokens."""
        if not self.words:
            return self.tokenizer.frame(*texts)
        start, end = self._added[specials.START], self._added[specials.END]
        framed = [[start, *text, end] for text in texts]
        segments = [segment for segment, text in enumerate(framed) for _ in text]
        return list(chain.from_iterable(framed)), segments

    def inputs(self, ids: Array) -> Array:
        """As the encoder reads them: the same, or spelled out along one more axis."""
        characters = self.tokenizer.settings.characters
        if not characters:
            return ids
        distinct, places = np.unique(ids, return_inverse=True)
        words = [_SENTENCE_MARKS.get(word, word) for word in map(self._word, distinct.tolist())]
        rows = spelled([word_id(word, characters) for word in words], characters)
        rows[distinct == self.pad] = FILLER
        return rows[places.reshape(ids.shape)]

    def targets(self, ids: Array) -> Array:
        """As a head predicts them: those past `size` are unknown."""
        return np.where(ids < self.size, ids, self.unknown or 0) if self.words else ids

    def adopt(self, rare: Sequence[str]) -> bool:
        """Number rare words as an earlier lexicon did, unless their ids are already given out."""
        if any(ours != theirs for ours, theirs in zip(self.rare, rare, strict=False)):
            return False
        for word in rare[len(self.rare) :]:
            self._word_id(word)
        return True

    @cached_property
    def _plain(self) -> tokenizers.Tokenizer:
        return specials.blind_to(self._specials, self.tokenizer.definition)

    def _first_of(self, spellings: Sequence[str]) -> int | None:
        return next((self._added[each] for each in spellings if each in self._added), None)

    def _closing(self) -> int | None:
        framed, _ = self.tokenizer.frame([-1])
        return next(iter(framed[framed.index(-1) + 1 :]), self._first_of(specials.ENDS))

    def _encode_apart(self, text: str, marks: Sequence[int]) -> tuple[list[int], list[int]]:
        parts = self.encode([text[start:end] for start, end in pairwise([0, *marks, len(text)])])
        return list(chain.from_iterable(parts)), list(accumulate(map(len, parts[:-1])))

    def _word_id(self, word: str) -> int:
        if word not in self._word_ids:
            self._word_ids[word] = self.size + len(self.rare)
            self.rare.append(word)
        return self._word_ids[word]

    def _word(self, piece: int) -> str:
        if piece >= self.size:
            return self.rare[piece - self.size]
        return str(self._backend.id_to_token(piece))
