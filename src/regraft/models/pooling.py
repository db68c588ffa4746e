"""From an encoder's positions to one vector per text or word."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from regraft.core.progress import Advance
from regraft.encoders.base import Encoder
from regraft.encoders.devices import batch_tokens
from regraft.encoders.onednn import at_full_speed
from regraft.text.batches import Bags, Pooling, batches
from regraft.text.tokenizer import Tokenized


class _Pool:
    """Gathers a row's positions, which may come in several windows and batches."""

    def __init__(self, rows: int, width: int, pooling: Pooling) -> None:
        self.maximum = pooling == "max"
        self.vectors = torch.full((rows, width), -torch.inf if self.maximum else 0.0)
        self.counts = np.zeros(rows, np.float32)

    def add(self, layer: Tensor, bags: Bags) -> None:
        if not len(bags.rows):
            return
        flat = layer.flatten(0, 1).float()
        if flat.device.type == "mps":  # Older releases of torch have no embedding_bag there.
            flat = flat.cpu()
        positions, starts = (torch.from_numpy(part).to(flat.device) for part in bags[:2])
        pooled = embedding_bag(positions, flat, starts, mode="max" if self.maximum else "sum").cpu()
        rows = torch.from_numpy(bags.rows)
        if self.maximum:
            self.vectors.scatter_reduce_(0, rows[:, None].expand_as(pooled), pooled, "amax")
        else:
            self.vectors.index_add_(0, rows, pooled)
            np.add.at(self.counts, bags.rows, np.diff(bags.starts, append=len(bags.positions)))

    def result(self) -> Tensor:
        if self.maximum:
            return self.vectors
        return self.vectors.div_(torch.from_numpy(self.counts)[:, None])


@torch.inference_mode()
def pooled_layers(
    encoder: Encoder,
    inputs: Sequence[Tokenized],
    wanted: Sequence[tuple[Pooling, int]],
    advance: Advance | None = None,
) -> dict[tuple[Pooling, int], Tensor]:
    """Each wanted (pooling, layer) as float32 rows on the CPU, in input order, in one pass.

    For a text in several windows, `first` and `last` are averaged over the windows. A GPU that
    runs out of memory starts again with smaller batches.
    """
    tokens = batch_tokens(encoder.device) * encoder.batch_scale
    while True:
        try:
            return _pooled(encoder, inputs, wanted, advance, tokens)
        except torch.OutOfMemoryError:
            if tokens <= min(encoder.tokenizer.settings.window, batch_tokens(encoder.device)):
                raise
            tokens //= 4


def _pooled(
    encoder: Encoder,
    inputs: Sequence[Tokenized],
    wanted: Sequence[tuple[Pooling, int]],
    advance: Advance | None,
    tokens: int,
) -> dict[tuple[Pooling, int], Tensor]:
    rows = sum(item.rows for item in inputs)
    device, pad_id = encoder.device, encoder.tokenizer.settings.pad_id
    pools: dict[tuple[Pooling, int], _Pool] = {}
    for batch in batches(inputs, tokens=tokens, pad_id=pad_id):
        arrays = (batch.ids, batch.mask, batch.segments)
        with at_full_speed(encoder, batch.ids.size):
            layers = encoder(*(torch.from_numpy(array).to(device) for array in arrays))
        bags = {pooling: batch.bags(pooling) for pooling in {pooling for pooling, _ in wanted}}
        for pooling, layer in wanted:
            if (pooling, layer) not in pools:
                pools[pooling, layer] = _Pool(rows, layers[layer].shape[-1], pooling)
            pools[pooling, layer].add(layers[layer], bags[pooling])
        if advance:
            advance(int(batch.mask.sum()))
    return {key: pool.result() for key, pool in pools.items()}


def compared(grid: Tensor) -> Tensor:
    """The `pair_features` of each two vectors in turn, as a grid of one place."""
    sides = grid.reshape(-1, 2, grid.shape[2])
    return pair_features(sides[:, 0], sides[:, 1])[:, None]


def pair_features(first: Tensor, second: Tensor) -> Tensor:
    """[u; v; |u - v|; u * v; cosine] for the unit vectors u and v of a pair encoded apart."""
    u, v = (torch.nn.functional.normalize(side.float(), dim=1) for side in (first, second))
    product = u * v
    return torch.cat([u, v, (u - v).abs(), product, product.sum(1, keepdim=True)], dim=1)
