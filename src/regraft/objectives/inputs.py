"""A corpus's inputs as the vectors that a model's head reads, a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from regraft.core import progress
from regraft.core.sites import Marked, padded_sites
from regraft.core.types import Array, Input
from regraft.encoders.devices import batch_tokens
from regraft.encoders.onednn import at_full_speed
from regraft.models.grid import Tensors
from regraft.models.model import Model
from regraft.text.feeds import Feed, Feeder, by_length, shapes
from regraft.text.layouts import Layout, parts_in, rows_in, unpadded

MOST_STORED_BYTES = 3_000_000_000
_BLOCK = 2048


class Inputs(ABC):
    shapes: Array
    """For each example, how many windows it has and the length of the longest."""
    pieces: Array
    """Every piece that the encoder is to be run on."""

    def __init__(self, inputs: Sequence[Input], layout: Layout) -> None:
        self._inputs, self._layout = inputs, layout

    @abstractmethod
    def store(self, model: Model, title: str) -> None:
        """Get ready to give the vectors of a frozen encoder many times."""

    @abstractmethod
    def forget(self) -> None:
        """Undo `store`."""

    @abstractmethod
    def vectors(self, model: Model, examples: Array, *, frozen: bool) -> tuple[Tensor, Tensor]:
        """The grid of vectors, and which of its places are present."""

    def is_stored(self, examples: Array) -> bool:
        """Whether a frozen encoder need not run for them."""
        return False

    def sites(self, examples: Array, device: torch.device) -> Tensor | None:
        if not isinstance(self._inputs[0], Marked):
            return None
        sites = padded_sites([self._inputs[index] for index in examples])
        return torch.from_numpy(sites).to(device)

    @torch.no_grad()
    def logits(self, model: Model, examples: Array, *, frozen: bool) -> list[Array]:
        found: dict[int, Array] = {}
        device = model.encoder.device
        for group in by_length(self.shapes[examples], batch_tokens(device)):
            chosen = examples[group]
            with at_full_speed(model, int(self.shapes[chosen].prod(1).sum())):
                grid = self.vectors(model, chosen, frozen=frozen)
            logits = model.read(*grid, self.sites(chosen, device))
            asked = [self._inputs[index] for index in chosen]
            each = unpadded(logits.cpu().numpy(), asked, [rows_in(a, self._layout) for a in asked])
            found.update(zip(group.tolist(), each, strict=True))
        return [found[index] for index in range(len(examples))]


class EncodedInputs(Inputs):
    """Tokenised again for each batch, which is quick, so memory does not grow with the corpus."""

    def __init__(self, feeder: Feeder, inputs: Sequence[Input]) -> None:
        super().__init__(inputs, feeder.layout)
        self._feeder = feeder
        self._stored: dict[int, list[Tensor]] = {}
        blocks, pieces = [], {feeder.tokenizer.settings.pad_id}
        for start in range(0, len(inputs), _BLOCK):
            examples = feeder.tokenize(inputs[start : start + _BLOCK])
            blocks.append(shapes(examples))
            pieces.update(*(w.ids for each in examples for part in each for w in part.windows))
        self.shapes = np.concatenate(blocks)
        self.pieces = np.array(sorted(pieces))

    @torch.no_grad()
    def store(self, model: Model, title: str) -> None:
        """Run a frozen encoder once and keep its layers, for as many inputs as memory allows."""
        if self._stored:
            return
        layers = model.encoder.traits.depth + 1 if model.mix else 1
        sizes = self.shapes.prod(1) * (2 * layers * model.design.width)
        # The shortest first: a batch is of like lengths, and gains only if all of it is stored.
        groups = by_length(self.shapes, batch_tokens(model.encoder.device))[::-1]
        fitting = np.cumsum([sizes[group].sum() for group in groups]) <= MOST_STORED_BYTES
        groups = groups[: int(fitting.sum())]
        with progress.step(title, len(groups)) as done:
            for group in groups:
                feed = self._feed(group, model)
                grid, places = model.layers(feed).half().cpu(), feed.present.sum(1).tolist()
                rows = (row[:count].clone() for row, count in zip(grid, places, strict=True))
                for index in group.tolist():
                    parts = parts_in(self._inputs[index], self._layout)
                    self._stored[index] = list(islice(rows, parts))
                done(1)

    def forget(self) -> None:
        self._stored.clear()

    def is_stored(self, examples: Array) -> bool:
        return all(index in self._stored for index in examples.tolist())

    def vectors(self, model: Model, examples: Array, *, frozen: bool) -> tuple[Tensor, Tensor]:
        if frozen and self.is_stored(examples):
            rows = [row for index in examples.tolist() for row in self._stored[index]]
            layers = pad_sequence(rows, batch_first=True).to(model.encoder.device).float()
            places = torch.tensor([len(row) for row in rows])
            present = torch.arange(layers.shape[1]) < places[:, None]
            return model.mixed(layers), present.to(layers.device)
        if frozen:
            model.encoder.eval()
        feed = self._feed(examples, model)
        return model.mixed(model.layers(feed)), feed.present

    def feed(self, examples: Array) -> Feed:
        return self._feeder(self._feeder.tokenize([self._inputs[index] for index in examples]))

    def _feed(self, examples: Array, model: Model) -> Tensors:
        return Tensors.of(self.feed(examples), model.encoder.device)
