"""What a sentence model puts on its encoder: pooling, dense layers and normalisation."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn

from regraft.core.errors import InputError, reason
from regraft.encoders.sentence_design import (
    Dense,
    LayerNorm,
    SentenceDesign,
    SentencePooling,
    Step,
)
from regraft.encoders.sentence_files import read_design, weights_in, write_design
from regraft.encoders.sources import Source, stated_prompts
from regraft.text.prompted import Prompted
from regraft.text.tokenizer import Tokenizer


class SentenceHead(nn.Module):
    def __init__(self, design: SentenceDesign) -> None:
        """With new weights."""
        super().__init__()
        self.design = design
        self.steps = nn.Sequential(*map(_module, design.steps))

    @classmethod
    def plain(cls, source: Source, width: int, pooling: SentencePooling = "mean") -> Self:
        """One pooling and nothing more, after the prefix that the encoder usually takes."""
        prompts = dict.fromkeys(("query", "document"), source.prefix)
        prompts |= stated_prompts(source.base, source.folder)[0]
        design = SentenceDesign(width=width, poolings=(pooling,), prompts=prompts)
        return cls(design.with_default(source.prefix))

    @classmethod
    def of(cls, source: Source, width: int, *, top: bool = True) -> Self:
        """The head that came with an encoder, or else a plain one.

        Its layers that have weights are left out unless it reads the `top` layer, as trained.
        """
        if not source.sentences:
            return cls.plain(source, width)
        design, folders = read_design(source)
        if not top or source.untrained or design.width != width:
            return cls(design.unweighted().model_copy(update={"width": width}))
        head = cls(design)
        for module, folder in zip(head.steps, folders, strict=True):
            if module.state_dict():
                _load_weights(module, folder, allow_pickle=source.allow_pickle)
        return head

    def save(self, folder: Path) -> None:
        """Beside a saved encoder, which makes the folder a sentence-transformers model."""
        for module, own in zip(self.steps, write_design(folder, self.design), strict=True):
            if weights := {name: each.cpu() for name, each in module.state_dict().items()}:
                (own / "model.safetensors").write_bytes(safetensors.torch.save(weights))

    @property
    def width(self) -> int:
        """Of the finished vectors."""
        design = self.design
        widths = [step.outputs for step in design.steps if isinstance(step, Dense)]
        width = widths[-1] if widths else design.width * len(design.poolings)
        return min(width, design.dimensions or width)

    def tokenizer(
        self, own: Tokenizer, prompt: str, *, whole: bool = False, longest: int | None = None
    ) -> Prompted:
        """The encoder's `own`, as this model uses it. `whole` overrules its cutting of texts."""
        design = self.design
        return Prompted(
            own,
            prompt,
            cuts=design.cuts and not whole,
            longest=None if whole else longest or design.longest,
            pools_prompt=design.pools_prompt,
            lower_case=design.lower_case,
        )

    def forward(self, states: Tensor, counted: Tensor) -> Tensor:
        """For training: (texts, positions, width), padded on the right, to (texts, width).

        `counted` marks the positions to pool: `Padded.pooled("mean")`.
        """
        pooled = [_pooled(states.float(), counted.bool(), each) for each in self.design.poolings]
        return self.finish(torch.cat(pooled, 1))

    def finish(self, pooled: Tensor) -> Tensor:
        """All that comes after pooling."""
        vectors: Tensor = self.steps(pooled)
        return vectors[:, : self.design.dimensions]


def _pooled(states: Tensor, counted: Tensor, pooling: SentencePooling) -> Tensor:
    if pooling == "max":
        return states.masked_fill(~counted[..., None], -torch.inf).amax(1)
    so_far, count = counted.cumsum(1), counted.sum(1, keepdim=True)
    weights = counted.float()
    if pooling == "weighted":
        weights = weights * torch.arange(1, counted.shape[1] + 1, device=counted.device)
    elif pooling in ("first", "last"):
        weights = weights * (so_far == (1 if pooling == "first" else count))
    total = weights.sum(1, keepdim=True)
    return (weights[..., None] * states).sum(1) / (total.sqrt() if pooling == "root" else total)


# Weights are named as sentence-transformers names them.
class _Dense(nn.Module):
    def __init__(self, step: Dense) -> None:
        super().__init__()
        self.linear = nn.Linear(step.inputs, step.outputs, step.bias)
        self.activation_function = getattr(nn, step.activation)()
        self.residual: nn.Module | None = None
        if step.residual:
            same = step.inputs == step.outputs
            self.residual = nn.Identity() if same else nn.Linear(step.inputs, step.outputs, False)

    def forward(self, vectors: Tensor) -> Tensor:
        found: Tensor = self.activation_function(self.linear(vectors))
        return found if self.residual is None else found + self.residual(vectors)


class _Unit(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


def _module(step: Step) -> nn.Module:
    if isinstance(step, LayerNorm):
        named = nn.Sequential()
        named.add_module("norm", nn.LayerNorm(step.width))
        return named
    return _Dense(step) if isinstance(step, Dense) else _Unit()


def _load_weights(module: nn.Module, folder: Path, *, allow_pickle: bool) -> None:
    path = weights_in(folder)
    if path is None or (path.suffix != ".safetensors" and not allow_pickle):
        raise InputError(
            "has no safetensors weights. If it has pickled ones and you trust their author, add "
            "--allow-pickle.",
            file=folder,
        )
    try:
        if path.suffix == ".safetensors":
            module.load_state_dict(safetensors.torch.load(path.read_bytes()))
        else:
            module.load_state_dict(torch.load(path, "cpu", weights_only=True))
    except (RuntimeError, EOFError, UnpicklingError, safetensors.SafetensorError) as error:
        raise InputError(
            f"cannot be loaded: {reason(error)} Copy the folder again.", file=path
        ) from error
