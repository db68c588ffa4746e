"""Smaller transformers made from a larger one, and the attention scores that they are to match."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from regraft.encoders.huggingface.checkpoints import untrained_model
from regraft.encoders.huggingface.families import new_pretrained
from regraft.encoders.huggingface.pretrained import Pretrained, choose_attention, keep_blocks, quiet
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import DEPTH_FIELD

_SOFTMAXES = (torch.softmax, nn.functional.softmax, Tensor.softmax)


def thinned(teacher: Pretrained, kept: Sequence[int], name: str) -> Pretrained:
    """With copies of the teacher's embeddings, and of the blocks that are `kept`, from 0."""
    model, config = teacher.model, copy.deepcopy(teacher.model.config)
    blocks = config.num_hidden_layers
    keep_blocks(config, kept)
    if hasattr(config, DEPTH_FIELD):
        setattr(config, DEPTH_FIELD, len(kept))
    with quiet():
        student = untrained_model(type(model), config, torch.float32)
    stacks = [
        f"{path}."
        for path, module in model.named_modules()
        if isinstance(module, nn.ModuleList)
        and len(module) == blocks
        and not any(map(str.isdecimal, path.split(".")))
    ]

    def teachers(own: str) -> str:
        for stack in filter(own.startswith, stacks):
            block, _, rest = own.removeprefix(stack).partition(".")
            return f"{stack}{kept[int(block)]}.{rest}"
        return own

    weights = model.state_dict()
    student.load_state_dict({own: weights[teachers(own)] for own in student.state_dict()})
    return teacher.like(student.to(teacher.device), name)


def narrowed(teacher: Pretrained, shape: Shape, name: str) -> Pretrained:
    """A new BERT, or for a causal teacher a new GPT-2, that reads the teacher's pieces."""
    context, tokenizer = teacher.traits.context, teacher.tokenizer
    blueprint = Blueprint(
        name=name,
        shape=shape.model_copy(update={"window": tokenizer.settings.window}),
        context=context,
        tokenizer=tokenizer,
        pieces=teacher.piece_table.num_embeddings,
    )
    student = new_pretrained("gpt2" if context == "causal" else "bert", blueprint)
    student.source = replace(
        student.source, licence=teacher.source.licence, prefix=tokenizer.settings.prefix
    )
    return student.to(teacher.device)


def show_attention(encoder: Pretrained) -> None:
    """From now on it forms its attention scores, which fused kernels never do."""
    vars(encoder.model)["usual_attention"] = "eager"
    choose_attention(encoder.model, training=False)


class AttentionScores(TorchFunctionMode):
    """Keeps what goes into each softmax over (windows, heads, positions, positions).

    transformers gives only what comes out, from which a row's level cannot be recovered.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers: list[Tensor] = []

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in _SOFTMAXES and args and args[0].dim() == 4:
            self.layers.append(args[0])
        return func(*args, **kwargs or {})
