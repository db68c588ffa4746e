"""New, untrained encoders of the architectures that transformers has."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tokenizers
import torch
import transformers

from regraft.encoders.base import Traits
from regraft.encoders.huggingface.checkpoints import encoder_family, untrained_model
from regraft.encoders.huggingface.neighbours import attend_to_neighbours
from regraft.encoders.huggingface.pretrained import Pretrained, quiet
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import Source
from regraft.text.lexicon import Lexicon

Fields = dict[str, Any]
ALBERT_EMBEDDING = 128
LEARNED_POSITIONS = ("bert", "roberta", "albert", "electra", "xlm")
_TANH_GELU = "gelu_pytorch_tanh"  # GPT-2's `gelu_new`, in one kernel.
_ALBERT_PARTS = {
    "attention": ("attention",),
    "feed-forward": ("ffn", "ffn_output", "full_layer_layer_norm"),
}


def _inner(shape: Shape) -> int:
    return shape.inner or 4 * shape.width


def _bert(shape: Shape, plan: Blueprint) -> Fields:
    return {
        "hidden_size": shape.width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "intermediate_size": _inner(shape),
        "max_position_embeddings": shape.window,
        "hidden_dropout_prob": shape.dropout,
        "attention_probs_dropout_prob": shape.dropout,
    }


def _roberta(shape: Shape, plan: Blueprint) -> Fields:
    positions = shape.window + plan.tokenizer.settings.pad_id + 1
    return _bert(shape, plan) | {"max_position_embeddings": positions, "type_vocab_size": 1}


def _albert(shape: Shape, plan: Blueprint) -> Fields:
    return _bert(shape, plan) | {
        "embedding_size": shape.embedding or min(ALBERT_EMBEDDING, shape.width),
        "num_hidden_groups": 1 if shape.shared == "both" else shape.layers,
        "hidden_act": _TANH_GELU,
        "classifier_dropout_prob": shape.dropout,
    }


def _electra(shape: Shape, plan: Blueprint) -> Fields:
    return _bert(shape, plan) | {"embedding_size": shape.embedding or shape.width}


def _gpt(shape: Shape, plan: Blueprint) -> Fields:
    return {
        "n_embd": shape.width,
        "n_layer": shape.layers,
        "n_head": shape.heads,
        "n_positions": shape.window,
        **dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), shape.dropout),
    }


def _gpt2(shape: Shape, plan: Blueprint) -> Fields:
    return _gpt(shape, plan) | {"n_inner": _inner(shape), "activation_function": _TANH_GELU}


def _ctrl(shape: Shape, plan: Blueprint) -> Fields:
    return _gpt(shape, plan) | {"dff": _inner(shape)}


def _xlnet(shape: Shape, plan: Blueprint) -> Fields:
    return {
        "d_model": shape.width,
        "n_layer": shape.layers,
        "n_head": shape.heads,
        "d_inner": _inner(shape),
        "dropout": shape.dropout,
        "mem_len": None,
    }


def _xlm(shape: Shape, plan: Blueprint) -> Fields:
    return {
        "emb_dim": shape.width,
        "n_layers": shape.layers,
        "n_heads": shape.heads,
        "max_position_embeddings": shape.window,
        "dropout": shape.dropout,
        "attention_dropout": shape.dropout,
        "embed_init_std": min(0.02, shape.width**-0.5),
        "causal": plan.context == "causal",
        "pad_index": plan.tokenizer.settings.pad_id,
        "n_langs": max(1, len(plan.languages)),
        "lang2id": {language: number for number, language in enumerate(plan.languages)},
    }


def _t5(shape: Shape, plan: Blueprint) -> Fields:
    return {
        "d_model": shape.width,
        "num_layers": shape.layers,
        "num_heads": shape.heads,
        "d_kv": shape.head_width or shape.width // shape.heads,
        "d_ff": _inner(shape),
        "dropout_rate": shape.dropout,
        "decoder_start_token_id": plan.tokenizer.settings.pad_id,
    }


def _marian(shape: Shape, plan: Blueprint) -> Fields:
    each = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": _inner(shape)}
    return {
        **{f"{half}_{name}": each[name] for half in ("encoder", "decoder") for name in each},
        "d_model": shape.width,
        "max_position_embeddings": shape.window,
        "dropout": shape.dropout,
        "activation_function": "relu",
        "scale_embedding": True,
        "init_std": shape.width**-0.5,
        "decoder_start_token_id": plan.tokenizer.settings.end_id,
        "forced_eos_token_id": None,
    }


FAMILIES: dict[str, Callable[[Shape, Blueprint], Fields]] = {
    "bert": _bert,
    "roberta": _roberta,
    "albert": _albert,
    "electra": _electra,
    "openai-gpt": _gpt,
    "gpt2": _gpt2,
    "ctrl": _ctrl,
    "xlnet": _xlnet,
    "xlm": _xlm,
    "t5": _t5,
    "marian": _marian,
}


def new_pretrained(family: str, plan: Blueprint) -> Pretrained:
    settings, shape = plan.tokenizer.settings, plan.shape
    with quiet():
        stated = transformers.AutoConfig.for_model(
            family,
            vocab_size=plan.pieces,
            pad_token_id=settings.pad_id,
            bos_token_id=settings.end_id,
            eos_token_id=settings.end_id,
            **FAMILIES[family](shape, plan),
        )
        model = untrained_model(*encoder_family(stated), torch.float32)
        if shape.neighbours and family in LEARNED_POSITIONS and plan.context == "full":
            attend_to_neighbours(model, heads=shape.heads, window=shape.window)
        original = _their_tokenizer(plan, segments=getattr(stated, "type_vocab_size", 0) > 1)
    source = replace(Source.new(plan.name, "transformers"), variants=("untrained",))
    encoder = Pretrained(model, source, plan.tokenizer, original, stated)
    encoder.traits = Traits(
        context=plan.context, depth=shape.layers, width=shape.width, abilities=encoder.abilities
    )
    share_parts(encoder, shape.shared)
    return encoder


def share_parts(encoder: Pretrained, shared: str) -> None:
    """Give all of an ALBERT's layers the first one's attention, or its feed-forward."""
    if encoder.stated.model_type == "albert":
        first, *others = (
            each.albert_layers[0] for each in encoder.model.encoder.albert_layer_groups
        )
        for layer in others:
            for part in _ALBERT_PARTS.get(shared, ()):
                setattr(layer, part, getattr(first, part))


def _their_tokenizer(plan: Blueprint, *, segments: bool) -> Any:
    backend = tokenizers.Tokenizer.from_str(plan.tokenizer.definition)
    lexicon = Lexicon(plan.tokenizer)
    roles = {"pad": lexicon.pad, "unk": lexicon.unknown, "eos": lexicon.end, "mask": lexicon.mask}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=plan.shape.window,
        model_input_names=["input_ids", *["token_type_ids"] * segments, "attention_mask"],
        **{
            f"{role}_token": backend.id_to_token(piece)
            for role, piece in roles.items()
            if piece is not None
        },
    )
