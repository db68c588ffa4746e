"""Texts tokenised as transformers and sentence-transformers do it, to give their very outputs."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import tokenizers
from tokenizers import normalizers

from regraft.core.types import Input
from regraft.text.layouts import InputShape
from regraft.text.tokenizer import NO_ROW, Tokenized, Tokenizer, Window

NO_LIMIT = 10**9
"""A window to ask for, so as to get the longest that an encoder takes."""


class Prompted(Tokenizer):
    def __init__(
        self,
        tokenizer: Tokenizer,
        prompt: str = "",
        *,
        cuts: bool,
        longest: int | None = None,
        pools_prompt: bool = True,
        lower_case: bool = False,
    ) -> None:
        """With `cuts`, a text is taken as it is, joined to the prompt, and fills one window."""
        window = min(tokenizer.settings.window, longest or NO_LIMIT)
        definition = _lowering(tokenizer.definition) if lower_case else tokenizer.definition
        super().__init__(definition, replace(tokenizer.settings, prefix=prompt, window=window))
        self._cuts = cuts
        self._unpooled = 0 if pools_prompt or not prompt else self._prompt_positions()
        self.cut = 0
        """How many inputs have lost their ends."""

    @cached_property
    def fingerprint(self) -> str:
        parts = (self.settings, self._cuts, self._unpooled, self.definition)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def __call__(self, inputs: Sequence[Input], shape: InputShape) -> list[Tokenized]:
        if shape not in ("text", "pair"):
            return super().__call__(inputs, shape)
        found = self._in_one_window(inputs) if self._cuts else super().__call__(inputs, shape)
        if not self._unpooled:
            return found
        return [each._replace(windows=list(map(self._past_prompt, each.windows))) for each in found]

    def _in_one_window(self, inputs: Sequence[Input]) -> list[Tokenized]:
        prompt, window = self.settings.prefix, self.settings.window
        texts = [(prompt + each[0], each[1]) if each[1:] else prompt + each[0] for each in inputs]
        encodings = self.backend.encode_batch_fast(texts)
        if long := [number for number, each in enumerate(encodings) if len(each) > window]:
            self.cut += len(long)
            shortened = self._cutter.encode_batch_fast([texts[number] for number in long])
            for number, encoding in zip(long, shortened, strict=True):
                encodings[number] = encoding
        return list(map(self._tokenized, encodings))

    @cached_property
    def _cutter(self) -> tokenizers.Tokenizer:
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.enable_truncation(self.settings.window)
        return backend

    def _tokenized(self, encoding: tokenizers.Encoding) -> Tokenized:
        ids, segments = encoding.ids or [self._stand_in], encoding.type_ids or [0]
        marks = zip(ids, encoding.special_tokens_mask, strict=False)
        pieces = [piece for piece, special in marks if not special]
        return Tokenized(
            [Window.whole(ids, segments)], 1, pieces or [self._stand_in], int(not pieces)
        )

    def _prompt_positions(self) -> int:
        """With the special tokens before it."""
        if not self._cuts:
            return len(self._single.specials[0]) + len(self._prefix)
        ids = self.backend.encode(self.settings.prefix).ids
        added = self.backend.get_added_tokens_decoder()
        return len(ids) - bool(ids and ids[-1] in added and added[ids[-1]].special)

    def _past_prompt(self, window: Window) -> Window:
        skipped = min(self._unpooled, len(window.ids) - 1)
        return window._replace(
            rows=[NO_ROW] * skipped + window.rows[skipped:],
            firsts=[place == skipped for place in range(len(window.ids))],
        )


def _lowering(definition: str) -> str:
    backend = tokenizers.Tokenizer.from_str(definition)
    own = [] if backend.normalizer is None else [backend.normalizer]
    backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
    return str(backend.to_str())
