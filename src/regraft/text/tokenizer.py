"""Texts, pairs and words to windows of piece ids. Needs `tokenizers` and nothing heavier."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import tokenizers

from regraft.core.errors import InputError
from regraft.core.inputs import Focused
from regraft.core.types import Input
from regraft.text.layouts import InputShape
from regraft.text.normal import normal_form
from regraft.text.places import NO_ANSWER, Cut, cut_at_marks, cut_passage
from regraft.text.places import NO_ROW as NO_ROW
from regraft.text.spelling import word_id
from regraft.text.vocabulary import look_up, look_up_text
from regraft.text.windows import Stretch, slide, slide_pair
from regraft.text.words import words_in

SMALLEST_CAPACITY = 4


class Window(NamedTuple):
    """One input to the encoder, with one entry per position in each list."""

    ids: list[int]
    segments: list[int]
    rows: list[int]
    """Which of the input's vectors the position is pooled into, or `NO_ROW`."""
    firsts: list[bool]
    lasts: list[bool]
    characters: int | None = None
    """To how many characters a batch spells out each id, for an encoder that reads them."""

    @classmethod
    def whole(cls, ids: list[int], segments: list[int], characters: int | None = None) -> "Window":
        """With every position pooled into one vector."""
        inner = [False] * (len(ids) - 1)
        return cls(ids, segments, [0] * len(ids), [True, *inner], [*inner, True], characters)


class Tokenized(NamedTuple):
    windows: list[Window]
    rows: int
    """How many vectors the input gives: one per word or mark, or one in all."""
    pieces: list[int]
    """The input's own pieces, with no special token, prefix or overlap."""
    stand_ins: int


class _Placed(NamedTuple):
    """A text's pieces, each with its row, and whether it is that row's first and its last."""

    pieces: list[int]
    rows: list[int]
    firsts: list[bool]
    lasts: list[bool]

    @classmethod
    def of(cls, pieces: list[int], rows: list[int]) -> "_Placed":
        firsts, lasts = (
            [row not in (other, NO_ROW) for row, other in zip(rows, beside, strict=True)]
            for beside in ([NO_ROW, *rows[:-1]], [*rows[1:], NO_ROW])
        )
        return cls(pieces, rows, firsts, lasts)


class _Template(NamedTuple):
    """The special tokens around the texts, each with its segment, and each text's segment."""

    specials: list[list[tuple[int, int]]]
    segments: list[int]

    def fill(self, *texts: list[int]) -> tuple[list[int], list[int]]:
        tokens = list(self.specials[0])
        for text, segment, after in zip(texts, self.segments, self.specials[1:], strict=True):
            tokens += [(piece, segment) for piece in text] + after
        return [piece for piece, _ in tokens], [segment for _, segment in tokens]

    @property
    def length(self) -> int:
        return sum(map(len, self.specials))


@dataclass(frozen=True, kw_only=True)
class TokenizerSettings:
    window: int
    """The most positions in one input, special tokens included."""
    prefix: str = ""
    pad_id: int = 0
    unknown_id: int | None = None
    end_id: int | None = None
    # The fingerprint, which reads the repr, has these two from the definition and the encoder.
    whole_words: bool = field(default=False, repr=False)
    """A piece is a word, which regraft finds and looks up itself."""
    characters: int | None = field(default=None, repr=False)
    """Whole words are spelled in this many characters, and not looked up."""


class Tokenizer:
    def __init__(self, definition: str, settings: TokenizerSettings) -> None:
        """`definition` is the content of a `tokenizer.json`."""
        self.definition = definition
        self.settings = settings
        self.backend = tokenizers.Tokenizer.from_str(definition)
        self.backend.no_truncation()
        self.backend.no_padding()
        self._single, self._pair = self._template("a"), self._template("a", "b")
        if not self._pair.specials[1] and settings.end_id is not None:
            self._pair.specials[1].append((settings.end_id, 0))  # GPT-2 would run the two together.
        stand_ins = (settings.unknown_id, settings.end_id, settings.pad_id)
        self._stand_in = next(piece for piece in stand_ins if piece is not None)
        # Byte-level BPE spells the space into the next piece; the others add or ignore it.
        the, cat, both = self._pieces(["the", "cat", "the cat"])
        self.space = "" if the + cat == both else " "
        self._prefix = self._pieces([settings.prefix.rstrip(" ")])[0] if settings.prefix else []
        if self._capacity(self._pair) < SMALLEST_CAPACITY:
            raise InputError(
                f"a window of {settings.window} leaves no room for text beside the special "
                "tokens and the prefix. Raise --window or shorten --prefix."
            )

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.settings}{self.definition}".encode()).hexdigest()

    def __call__(self, inputs: Sequence[Input], shape: InputShape) -> list[Tokenized]:
        if shape == "words":
            words = list(dict.fromkeys(chain.from_iterable(inputs)))
            spelling = dict(zip(words, self._word_pieces(words), strict=True))
            return [self._words([spelling[word] for word in item]) for item in inputs]
        if shape == "passage":
            return [self._passage(item) for item in inputs]
        if focused := [item for item in inputs if isinstance(item, Focused)]:
            return [self._focused(item) for item in focused]
        firsts = self._pieces([self._after_prefix(item[0]) for item in inputs])
        if shape == "text":
            return [self._text(pieces) for pieces in firsts]
        seconds = self._pieces([item[1] for item in inputs])
        return [self._joined(*pair) for pair in zip(firsts, seconds, strict=True)]

    def frame(self, *texts: list[int]) -> tuple[list[int], list[int]]:
        """The ids and segments of one text's pieces, or a pair's, among the special tokens."""
        return (self._single if len(texts) == 1 else self._pair).fill(*texts)

    def sample_ids(self) -> list[int]:
        """The ids of fixed inputs, which a saved model keeps to notice a changed tokenizer."""
        text = "Ships leave Bergen at 7:45, naïvely unhurried. 港"
        samples = [
            *self([(text,)], "text"),
            *self([(text, "Do they?")], "pair"),
            *self([tuple(text.split())], "words"),
        ]
        return [piece for sample in samples for window in sample.windows for piece in window.ids]

    def _pieces(self, texts: list[str]) -> list[list[int]]:
        normal = [normal_form(text) for text in texts]
        if self.settings.characters:
            return [list(map(self._word_id, words_in(text, "clitics"))) for text in normal]
        if self.settings.whole_words:
            return [look_up_text(text, self.backend.token_to_id) for text in normal]
        encodings = self.backend.encode_batch_fast(normal, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def _word_pieces(self, words: list[str]) -> list[list[int]]:
        if self.settings.whole_words:
            return [[self._word_id(normal_form(word))] if word else [] for word in words]
        return self._pieces([self.space + word for word in words])

    def _word_id(self, word: str) -> int:
        if self.settings.characters:
            return word_id(word, self.settings.characters)
        return look_up(word, self.backend.token_to_id)

    def _template(self, *texts: str) -> _Template:
        """Read the layout off a sample, as each tokenizer states it in a way of its own."""
        lengths = [len(pieces) for pieces in self._pieces(list(texts))]
        if not all(lengths):
            raise InputError("its tokenizer turns plain letters into no pieces at all.")
        sample = self.backend.encode(texts[0], texts[1] if texts[1:] else None)
        template = _Template([[]], [])
        position = 0
        while position < len(sample.ids):
            if sample.special_tokens_mask[position]:
                template.specials[-1].append((sample.ids[position], sample.type_ids[position]))
                position += 1
            else:
                template.segments.append(sample.type_ids[position])
                template.specials.append([])
                position += lengths.pop(0)
        return template

    def _capacity(self, template: _Template) -> int:
        return self.settings.window - template.length - len(self._prefix)

    def _after_prefix(self, text: str) -> str:
        prefix = self.settings.prefix
        if not prefix:
            return text
        return (self.space if prefix.endswith(" ") else "") + text.removeprefix(prefix)

    def _text(self, pieces: list[int]) -> Tokenized:
        lost = not pieces
        pieces = pieces or [self._stand_in]
        stretches = slide(len(pieces), self._capacity(self._single))
        windows = [self._whole(self._single, pieces[part.start : part.end]) for part in stretches]
        return Tokenized(windows, 1, pieces, int(lost))

    def _joined(self, first: list[int], second: list[int]) -> Tokenized:
        lost = (not first) + (not second)
        first, second = first or [self._stand_in], second or [self._stand_in]
        windows = [
            self._whole(self._pair, first[left.start : left.end], second[right.start : right.end])
            for left, right in slide_pair(len(first), len(second), self._capacity(self._pair))
        ]
        return Tokenized(windows, 1, first + second, lost)

    def _whole(self, template: _Template, first: list[int], *others: list[int]) -> Window:
        ids, segments = template.fill(self._prefix + first, *others)
        return Window.whole(ids, segments, self.settings.characters)

    def _words(self, spellings: list[list[int]]) -> Tokenized:
        pieces: list[int] = []
        rows: list[int] = []
        for row, spelling in enumerate(spellings):
            pieces += spelling or [self._stand_in]
            rows += [row] * (len(spelling) or 1)
        windows = self._windows([_Placed.of(pieces, rows)]) if pieces else []
        return Tokenized(windows, len(spellings), pieces, sum(not each for each in spellings))

    def _passage(self, item: Input) -> Tokenized:
        cut = cut_passage(item)
        tokenized = self._chunked(cut, 1 + len(cut[1]))
        for window in tokenized.windows:
            window.rows[0], window.firsts[0], window.lasts[0] = NO_ANSWER, True, True
        return tokenized

    def _focused(self, item: Focused) -> Tokenized:
        readings = [self._chunked(cut, len(item.marks)) for cut in cut_at_marks(item)]
        return readings[0]._replace(windows=[w for each in readings for w in each.windows])

    def _chunked(self, cut: Cut, count: int) -> Tokenized:
        texts, lost = [], 0
        for number, chunks in enumerate(cut):
            chunks = [chunk for chunk in chunks if chunk.text or chunk.row != NO_ROW]
            written = [self.space * chunk.spaced + chunk.text for chunk in chunks]
            if written and not number:
                written[0] = self._after_prefix(written[0])
            pieces: list[int] = []
            rows: list[int] = []
            for chunk, spelling in zip(chunks, self._pieces(written), strict=True):
                if not spelling and chunk.row != NO_ROW:
                    spelling, lost = [self._stand_in], lost + 1
                pieces += spelling
                rows += [chunk.row] * len(spelling)
            texts.append(_Placed.of(pieces or [self._stand_in], rows or [NO_ROW]))
            lost += not pieces
        pieces = [piece for text in texts for piece in text.pieces]
        return Tokenized(self._windows(texts), count, pieces, lost)

    def _windows(self, texts: list[_Placed]) -> list[Window]:
        """A piece counts for its row only in the windows that own it."""
        template = self._pair if texts[1:] else self._single
        lengths, capacity = [len(text.pieces) for text in texts], self._capacity(template)
        spread: Sequence[Sequence[Stretch]] = (
            slide_pair(lengths[0], lengths[1], capacity)
            if texts[1:]
            else [[each] for each in slide(lengths[0], capacity)]
        )
        windows = []
        for stretches in spread:
            parts = list(zip(texts, stretches, template.specials[1:], strict=True))
            first, *others = (text.pieces[part.start : part.end] for text, part, _ in parts)
            ids, segments = template.fill(self._prefix + first, *others)
            rows, firsts, lasts = [NO_ROW] * len(ids), [False] * len(ids), [False] * len(ids)
            lead = len(template.specials[0]) + len(self._prefix)
            for text, (start, end, own_start, own_end), after in parts:
                owned = slice(own_start, own_end)
                here = slice(lead + own_start - start, lead + own_end - start)
                rows[here] = text.rows[owned]
                firsts[here], lasts[here] = text.firsts[owned], text.lasts[owned]
                lead += end - start + len(after)
            windows.append(Window(ids, segments, rows, firsts, lasts, self.settings.characters))
        return windows
