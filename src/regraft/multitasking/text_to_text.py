"""A pretrained model that answers text with text, such as T5, as a pupil."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from regraft.core.errors import InputError
from regraft.core.questions import Answer, Window
from regraft.encoders.loading import Loading
from regraft.encoders.sources import Source
from regraft.generation.decoding import Decoding
from regraft.generation.search import Request, search
from regraft.generation.steps import Answering
from regraft.models.language import DECODER, LanguageModel
from regraft.models.mqan.words import padded
from regraft.multitasking.windows import Spans
from regraft.multitasking.writer import Read, Writer
from regraft.objectives.softmax import cross_entropy

PROMPT = "question: {} context: {}"
USUAL_WINDOW = 512
# T5's weights are many times the size of BART's, and so is the rate that suits it.
_LARGE_WEIGHTS_RATE, _SMALL_WEIGHTS_RATE = 5e-4, 5e-5
_SPARE = 4  # A window's first word may take more pieces than it did in the whole text.
_ESCAPE = re.compile(r"&#(\d{1,7});")


class TextToText(Writer):
    """A character that its tokenizer lacks, as T5's does `<` and `č`, is spelled `&#60;`."""

    model: LanguageModel

    def __init__(self, model: LanguageModel, window: int | None) -> None:
        super().__init__(min(window or USUAL_WINDOW, model.window))
        self.model, self.longest = model, model.window
        self._decoder, self._lexicon = model.decoder(), model.lexicon
        self.frame = len(self._lexicon.frame(*self._lexicon.encode([PROMPT]))[0]) + _SPARE
        large = next(model.encoder.parameters()).std() > 1
        self.rate = _LARGE_WEIGHTS_RATE if large else _SMALL_WEIGHTS_RATE
        self._escapes: dict[int, str] = {}

    @classmethod
    def load(cls, source: Source, loading: Loading, window: int | None = None) -> Self:
        model = LanguageModel.load(source, loading)
        if not (model.companions.has_decoder or model.came_with(DECODER)):
            raise InputError(f"{source.name} has no decoder, so it cannot write an answer.")
        if window and window > model.window:
            raise InputError(f"--window {window} is more than the {model.window} that it can read.")
        return cls(model, window)

    def spelled(self, text: str) -> str:
        text = _ESCAPE.sub(r"&#38;#\1;", super().spelled(text))
        new = [each for each in set(text) if ord(each) not in self._escapes]
        for character, pieces in zip(new, self._lexicon.encode(new) if new else [], strict=True):
            lost = self._lexicon.unknown in pieces and not character.isspace()
            self._escapes[ord(character)] = f"&#{ord(character)};" if lost else character
        return text.translate(self._escapes)

    def spans(self, texts: Sequence[str]) -> list[Spans]:
        return list(self._lexicon.offsets(texts))

    def read(self, windows: Sequence[Window]) -> Read:
        texts = [PROMPT.format(each.question, each.context) for each in windows]
        rows = [self._lexicon.frame(pieces)[0] for pieces in self._lexicon.encode(texts)]
        ids = padded(rows).to(self.model.encoder.device)
        mask = (ids >= 0).long()
        ids = ids.masked_fill(ids < 0, self._lexicon.pad)
        return _Read(self.model, self.model.states(ids, mask, torch.zeros_like(mask)), mask)

    def save(self, folder: Path) -> None:
        self.model.save(folder)


class _Read(Read):
    def __init__(self, model: LanguageModel, states: Tensor, mask: Tensor) -> None:
        self._decoder, self._lexicon = model.decoder(), model.lexicon
        self._states, self._mask = states, mask
        assert model.lexicon.end is not None
        self._end = model.lexicon.end

    def losses(self, answers: Sequence[str], rows: Sequence[int] | None = None) -> Tensor:
        own = slice(None) if rows is None else list(rows)
        pieces = [[*each, self._end] for each in self._lexicon.encode(answers)]
        wanted = padded(pieces).to(self._mask.device)
        real, start = wanted >= 0, self._decoder.start_id
        before = torch.nn.functional.pad(wanted[:, :-1].clamp(min=0), (1, 0), value=start)
        memory = self._decoder.begin(self._states[own], self._mask[own])
        each = cross_entropy(self._decoder(before, memory, real)[0], wanted[real])
        return each.new_zeros(real.shape).masked_scatter(real, each).sum(1)

    def write(self, limits: Sequence[int], decoding: Decoding) -> list[Answer]:
        steps = Answering(self._decoder, self._states, self._mask, self._lexicon.size)
        found = search(steps, [Request(limit) for limit in limits], decoding, [self._end])
        return [
            Answer(
                answer=unspelled(self._lexicon.decode(best.pieces)).strip(),
                log_probability=best.log_probability,
                finished=best.ended,
            )
            for best, *_ in found
        ]


def unspelled(text: str) -> str:
    return _ESCAPE.sub(_character, text)


def _character(escape: re.Match[str]) -> str:
    code = int(escape[1])
    return chr(code) if 32 <= code < 0xD800 or 0xE000 <= code < 0x110000 else escape[0]
