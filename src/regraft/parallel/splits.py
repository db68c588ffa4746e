"""Which pairs of matrices a layer can be split at, by the names that transformers gives them."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from torch import Tensor, nn

from regraft.core.errors import InputError


class Pair(NamedTuple):
    """Its parts are named as from the module that holds them all."""

    columns: tuple[str, ...]
    row: str
    heads: str | None = None
    sizes: tuple[str, ...] = ()
    """Other numbers that the module reshapes by."""
    fused: int = 1
    """How many matrices lie side by side in each of `columns`."""


_LIKE_BERT = ("Bert", "Roberta", "XLMRoberta", "Camembert", "Electra")
_QKV = ("self.query", "self.key", "self.value")
PAIRS = {
    **{f"{n}Attention": Pair(_QKV, "output.dense", "self.num_attention_heads") for n in _LIKE_BERT},
    **{f"{name}Layer": Pair(("intermediate.dense",), "output.dense") for name in _LIKE_BERT},
    "DistilBertSelfAttention": Pair(("q_lin", "k_lin", "v_lin"), "out_lin", "n_heads"),
    "FFN": Pair(("lin1",), "lin2"),
    "AlbertAttention": Pair(("query", "key", "value"), "dense", "num_attention_heads"),
    "AlbertLayer": Pair(("ffn",), "ffn_output"),
    "GPT2Attention": Pair(("c_attn",), "c_proj", "num_heads", ("split_size",), fused=3),
    "GPT2MLP": Pair(("c_fc",), "c_proj"),
    "T5Attention": Pair(("q", "k", "v"), "o", "n_heads", ("inner_dim",)),
    "T5DenseActDense": Pair(("wi",), "wo"),
    "T5DenseGatedActDense": Pair(("wi_0", "wi_1"), "wo"),
}
FAMILIES = "BERT, RoBERTa, ELECTRA, DistilBERT, ALBERT, GPT-2 and T5"


def pairs_in(model: nn.Module) -> Iterator[tuple[nn.Module, Pair]]:
    return ((each, PAIRS[n]) for each in model.modules() if (n := type(each).__name__) in PAIRS)


def check_split_heads(heads: int, ways: int) -> None:
    if heads % ways:
        fitting = [str(count) for count in range(2, heads + 1) if heads % count == 0]
        raise InputError(
            f"--tensor-parallel {ways} does not divide the {heads} heads of attention. Use "
            f"{', '.join([*fitting, 'or --shard']) if fitting else '--shard'}."
        )


def check_split(model: nn.Module, ways: int) -> None:
    if ways == 1:
        return
    if not (pairs := list(pairs_in(model))):
        raise InputError(f"--tensor-parallel splits {FAMILIES}. For this model, use --shard.")
    for holder, pair in pairs:
        maps = [holder.get_submodule(name) for name in (*pair.columns, pair.row)]
        if any(type(each).__name__ not in ("Linear", "Conv1D") for each in maps):
            raise InputError("--tensor-parallel cannot split LoRA or adapters. Use --shard.")
        if pair.heads:
            check_split_heads(attrgetter(pair.heads)(holder), ways)
        elif (width := matrix_of(maps[-1]).shape[1 - output_axis(maps[-1])]) % ways:
            raise InputError(
                f"--tensor-parallel {ways} does not divide the feed-forward width of {width}."
            )


def matrix_of(layer: nn.Module) -> Tensor:
    return layer.get_parameter("weight")


def output_axis(layer: nn.Module) -> int:
    """GPT-2's `Conv1D` holds its matrix the other way round."""
    return 0 if isinstance(layer, nn.Linear) else 1
