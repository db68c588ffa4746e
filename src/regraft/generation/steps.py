"""The two ways in which a model takes a step: on from its own text, or in answer to another."""

import math
from typing import cast

import torch
from torch import Tensor

from regraft.encoders.decoder import Decoder
from regraft.encoders.memory import Memory
from regraft.generation.voice import Voice


class Continuing:
    """`text` is (rows, positions), unpadded.

    A full window drops its oldest quarter and is read again, after the control code. Where it
    starts depends on the text's length alone, so that batch mates change nothing.
    """

    def __init__(self, voice: Voice, text: Tensor) -> None:
        self._voice, self._text = voice, text
        self._memory: Memory | None = None

    def first(self) -> Tensor:
        text = self._text[:, self._window_start(self._text.shape[1]) :]
        kept = text.new_tensor(self._voice.kept).expand(len(text), -1)
        self._memory = None
        return self._read(torch.cat([kept, text], 1))

    def after(self, pieces: Tensor, rows: Tensor | None) -> Tensor:
        before = self._text if rows is None else self._text[rows]
        self._text, length = torch.cat([before, pieces[:, None]], 1), before.shape[1]
        if self._window_start(length + 1) != self._window_start(length):
            return self.first()
        if rows is not None and self._memory is not None:
            self._memory = self._memory.select(rows)
        return self._read(pieces[:, None])

    def _window_start(self, length: int) -> int:
        if self._voice.remembers or length <= (reach := self._voice.reach):
            return 0
        hop = max(1, reach // 4)
        return hop * math.ceil((length - reach) / hop)

    def _read(self, ids: Tensor) -> Tensor:
        for segment in ids.split(self._voice.model.window, 1):
            states, self._memory = self._voice.carry(segment, self._memory)
        return self._voice.next_logits(states[:, -1])[:, : self._voice.lexicon.size]


class Answering:
    """`source` and `mask` are as for `Decoder.begin`. Logits past `size` are of no piece."""

    def __init__(self, decoder: Decoder, source: Tensor, mask: Tensor, size: int) -> None:
        self._decoder, self._size = decoder, size
        self._memory = decoder.begin(source, mask)
        self._start = torch.full((len(source),), decoder.start_id, device=source.device)

    def first(self) -> Tensor:
        return self.after(self._start, None)

    def after(self, pieces: Tensor, rows: Tensor | None) -> Tensor:
        memory = self._memory if rows is None else self._memory.select(rows)
        logits, self._memory = self._decoder(pieces[:, None], memory)
        return cast(Tensor, logits[:, -1, : self._size])
