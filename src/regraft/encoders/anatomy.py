"""Which weights make which layer of an encoder, found by running it and not by their names."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.autograd.graph import Node

from regraft.core.types import Array
from regraft.encoders import surgery
from regraft.encoders.base import Encoder
from regraft.text.batches import pad


def _sample_ids(encoder: Encoder) -> Tensor:
    window = encoder.tokenizer([("the cat sat on the old mat",)], "text")[0].windows[0]
    ids = pad([(window, 0)], encoder.tokenizer.settings.pad_id).ids
    return torch.from_numpy(ids).to(encoder.device)


def run_sample(encoder: Encoder) -> list[Tensor]:
    ids = _sample_ids(encoder)
    mask = ids.new_ones(ids.shape[:2])
    layers: list[Tensor] = encoder(ids, mask, torch.zeros_like(mask))
    return layers


def tiers(encoder: Encoder) -> list[list[str]]:
    """For each layer from the embeddings up, the weights that no lower layer depends on.

    Where layers share their weights, as ALBERT's do, the higher ones are empty.
    """
    names = {weight: name for name, weight in encoder.named_parameters()}
    with torch.enable_grad():
        layers = run_sample(encoder.requires_grad_(True))
    encoder.requires_grad_(False)
    found: list[list[str]] = []
    seen: set[Node] = set()
    for layer in layers:
        reached = {getattr(node, "variable", None) for node in _behind(layer, seen)}
        found.append([name for weight, name in names.items() if weight in reached])
    return found


def _behind(output: Tensor, seen: set[Node]) -> list[Node]:
    """The operations and weights that feed the one that made `output`, new to `seen`."""
    found, nodes = [], [output.grad_fn] if output.grad_fn else []
    while nodes:
        for node, _ in nodes.pop().next_functions:
            if node is not None and node not in seen:
                seen.add(node)
                found.append(node)
                nodes.append(node)
    return found


def projections(encoder: Encoder, tier: list[str]) -> dict[str, int]:
    """The linear maps that hold a tier's weights, in the order of use, with their output sizes."""
    with torch.no_grad():
        return {name: output.shape[-1] for name, output in _mapped(encoder, tier).items()}


def last_projections(encoder: Encoder, tier: list[str]) -> dict[str, int]:
    """Those whose output no other reads: one for each direction, or for each parallel branch."""
    with torch.enable_grad():
        outputs = _mapped(encoder.requires_grad_(True), tier)
    encoder.requires_grad_(False)
    read: set[Node] = set()
    for output in outputs.values():
        _behind(output, read)
    return {name: each.shape[-1] for name, each in outputs.items() if each.grad_fn not in read}


def _mapped(encoder: Encoder, tier: list[str]) -> dict[str, Tensor]:
    """Each linear map's output, and the last of them where it is used several times."""
    calls, _ = surgery.calls(encoder, lambda: run_sample(encoder))
    return {
        name: output
        for name, module, output in calls
        if f"{name}.weight" in tier
        and (isinstance(module, nn.Linear) or type(module).__name__ == "Conv1D")
    }


@contextmanager
def only_pieces(encoder: Encoder, pieces: Array) -> Iterator[None]:
    """Shrink the embedding table to these pieces for a while, then put their rows back.

    The others would get no gradient, yet can be most of what an optimizer steps through.
    """
    table = _piece_table(encoder)
    if table is None:
        yield
        return
    whole, padding = table.weight, table.padding_idx
    rows = torch.from_numpy(pieces).to(whole.device)
    row_of = torch.zeros(len(whole), dtype=torch.long, device=whole.device)
    row_of[rows] = torch.arange(len(rows), device=whole.device)
    table.weight = nn.Parameter(whole[rows], requires_grad=False)
    table.padding_idx = int(row_of[padding]) if padding in pieces else None
    hook = table.register_forward_pre_hook(lambda _, inputs: (row_of[inputs[0]], *inputs[1:]))
    try:
        yield
    finally:
        hook.remove()
        whole.data[rows] = table.weight.data
        table.weight, table.padding_idx = whole, padding


def _piece_table(encoder: Encoder) -> nn.Embedding | None:
    if encoder.tokenizer.settings.characters:
        return None
    ids = sorted(_sample_ids(encoder)[0].tolist())
    tables: list[nn.Embedding] = []

    def watch(module: nn.Embedding, inputs: tuple[Tensor, ...]) -> None:
        if inputs and isinstance(inputs[0], Tensor) and sorted(inputs[0].flatten().tolist()) == ids:
            tables.append(module)

    embeddings = [module for module in encoder.modules() if isinstance(module, nn.Embedding)]
    hooks = [module.register_forward_pre_hook(watch) for module in embeddings]
    with torch.no_grad():
        run_sample(encoder)
    for hook in hooks:
        hook.remove()
    return tables[0] if len(tables) == 1 else None
