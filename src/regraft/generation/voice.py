"""A language model set to one control code or language, reading text as it did in training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.wording import listed
from regraft.encoders.devices import batch_tokens, multiplying_in
from regraft.encoders.loading import Loading
from regraft.encoders.memory import Memory, Remembered
from regraft.encoders.sources import Source
from regraft.generation.skills import Skills, skills_of
from regraft.models.language import PIECES, LanguageModel
from regraft.text.lexicon import Lexicon


@dataclass(frozen=True, eq=False)
class Voice:
    model: LanguageModel
    skills: Skills
    precision: torch.dtype = torch.float32
    """What the encoder multiplies in. The weights, and all states that it gives, are float32."""
    code: tuple[int, ...] = ()
    language: int | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def load(
        cls, source: Source, device: torch.device, precision: torch.dtype = torch.float32
    ) -> "Voice":
        with progress.step("loading the model"):
            model = LanguageModel.load(source, Loading(device=device))
            voice = cls(model, skills_of(model, untrained=source.untrained), precision)
        if precision != torch.float32 and PIECES in model.heads:
            _halve_output(model.pieces(), model.lexicon.size, precision)
        if source.altered and not model.upbringing.objectives:
            voice.warn(f"{source.name} may have been cut or tuned, which its head has not.")
        return voice

    @property
    def name(self) -> str:
        return self.model.encoder.name

    @property
    def lexicon(self) -> Lexicon:
        return self.model.lexicon

    @property
    def codes(self) -> tuple[str, ...]:
        """What `--code` chooses among: control codes, or else languages."""
        own, embeds = self.model.upbringing, "languages" in self.model.encoder.traits.abilities
        if own.codes or not own.languages[1:]:
            return own.codes
        return own.languages if embeds else own.languages[1:] * ("translation" in own.objectives)

    @property
    def needs_code(self) -> bool:
        own = self.model.upbringing
        return bool(own.codes and (own.settings.get("codes") or "translation" in own.objectives))

    def under(self, code: str | None) -> "Voice":
        """A model from elsewhere takes any text as its code."""
        own, known = self.model.upbringing, self.codes
        if code is None:
            if not self.needs_code:
                return self
            if known[1:]:
                raise InputError(f"{self.name} needs a --code: one of {listed(known, 30)}.")
            code = known[0]
        if known:
            require_choice("--code", code, known)
        elif own.shape is not None:
            raise InputError(f"{self.name} was trained with no control codes. Leave out --code.")
        if own.codes or not known:
            return replace(self, code=tuple(self.lexicon.code(code)))
        embeds = "languages" in self.model.encoder.traits.abilities
        return replace(self, language=own.languages.index(code)) if embeds else self

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
        progress.warn(message)

    @property
    def by_sentence(self) -> bool:
        """Whether it learned from one sentence at a time."""
        return self.model.upbringing.settings.get("packing") == "sentences"

    @property
    def remembers(self) -> bool:
        """Whether it reads on past its window. A code would fade from the memory."""
        return "memory" in self.model.encoder.traits.abilities and not self.code

    @cached_property
    def kept(self) -> list[int]:
        """What opens every window: any special tokens, and the code."""
        framed, _ = self.lexicon.frame([-1])
        return [*framed[: framed.index(-1)], *self.code]

    @property
    def start(self) -> list[int]:
        """What shows that a text begins, where `kept` does not."""
        end = self.lexicon.end
        return [] if end is None or len(self.kept) > len(self.code) else [end]

    def opened(self, prompt: list[int]) -> list[int]:
        return self.start + prompt if self.by_sentence or not prompt else prompt

    @property
    def reach(self) -> int:
        """The most text before a predicted piece. A window's last place never had a target."""
        return self._room(len(self.kept) + 1)

    @property
    def capacity(self) -> int:
        """The most text in one framed input."""
        return self._room(len(self.lexicon.frame(list(self.code))[0]))

    @property
    def batch_positions(self) -> int:
        return batch_tokens(self.model.encoder.device) * self.model.encoder.batch_scale

    def padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """The ids, and the mask."""
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.lexicon.pad)
        ids[mask] = np.concatenate(rows)
        device = self.model.encoder.device
        return torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device).long()

    def states(self, ids: Tensor, mask: Tensor, **more: Tensor) -> Tensor:
        if self.language is not None:
            more["languages"] = torch.full_like(ids, self.language)
        with self._multiplying():
            return self.model.states(ids, mask, torch.zeros_like(mask), **more).float()

    def carry(self, ids: Tensor, memory: Memory | None) -> tuple[Tensor, Memory]:
        """As `Encoder.carry`, which knows nothing of languages."""
        if self.language is not None:
            whole = ids if memory is None else torch.cat([*Remembered.of(memory), ids], 1)
            states = self.states(whole, torch.ones_like(whole))
            return states[:, -ids.shape[1] :], Remembered([whole])
        with self._multiplying():
            states, memory = self.model.encoder.carry(self.model.inputs(ids), memory)
        return states.float(), memory

    def next_logits(self, states: Tensor) -> Tensor:
        if self.model.encoder.traits.context == "split":
            states = states.chunk(2, -1)[0]
        logits: Tensor = self.model.pieces()(states)
        return logits

    def _room(self, taken: int) -> int:
        if (room := self.model.window - taken) < 1:
            raise InputError(f"--code fills {self.name}'s whole window. Give a shorter one.")
        return room

    def _multiplying(self) -> torch.autocast:
        return multiplying_in(self.precision, self.model.encoder.device)


def shared_start(first: Sequence[object], second: Sequence[object]) -> int:
    """For how many pieces or characters the two agree."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))


def _halve_output(head: nn.Module, pieces: int, precision: torch.dtype) -> None:
    """Multiply in half precision, but for the part that all logits share.

    GPT-2's logits lie near -100, where bfloat16 would round them to halves.
    """
    layers = [m for m in head.modules() if isinstance(m, nn.Linear) and m.out_features >= pieces]
    if not layers:
        return
    layer, mean = layers[-1], layers[-1].weight.mean(0)
    centred = (layer.weight - mean).to(precision)

    def forward(states: Tensor) -> Tensor:
        logits = nn.functional.linear(states.to(precision), centred) + (states @ mean)[..., None]
        return logits if layer.bias is None else logits.add_(layer.bias)

    vars(layer)["forward"] = forward
