"""A model as one ONNX graph, whose inputs are what a tokenizer gives."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from regraft.core.types import Array
from regraft.models.biaffine import Biaffine
from regraft.models.grid import Tensors
from regraft.models.model import MAIN, Model
from regraft.runtime.exported import averages, graph_inputs
from regraft.runtime.manifest import GRAPH
from regraft.shipping.examples import input_of
from regraft.text.tokenizer import NO_ROW

OPSET = 18
LARGEST_FILE = 2_000_000_000  # A protocol buffer ends at 2 GiB.
_AXES = {"pairs": ["examples", "pair_count"]}
_BY_WORD = ("words", "passage")


class _Averaging(nn.Module):
    """Logits for each window of a text, or for each position: see `exported.averages`."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        design, states = self.model.design, self.model.encoder(ids, mask, segments)[-1]
        if design.layout != "words":
            weights = _counted(mask - 1, design.pooling).float()[:, None]
            states = (weights @ states / weights.sum(2, keepdim=True))[:, 0]
        logits: Tensor = self.model.heads[MAIN](states, mask)
        return logits


class _Placing(nn.Module):
    """Any model. It works out the grid that `Feeder` would, from inputs that are easier to make."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        ids: Tensor,
        mask: Tensor,
        segments: Tensor,
        texts: Tensor,
        words: Tensor | None = None,
        pairs: Tensor | None = None,
    ) -> Tensor:
        owned = texts == torch.arange(texts.max() + 1)[:, None]  # type: ignore[call-overload]
        if self.model.feeder.grain == "piece":
            lengths = owned.long() * mask.sum(1)
            before = ((lengths.cumsum(1) - lengths) * owned.long()).sum(0)
            places, counted = before[:, None] + mask.cumsum(1) - 1, mask > 0
        else:
            places = mask - 1 if words is None else words
            counted = _counted(places, self.model.design.pooling)
        places = places.masked_fill(~counted, NO_ROW)
        counts = (owned.long() * (places.amax(1) + 1)).amax(1)
        present = torch.arange(counts.max()) < counts[:, None]
        slots = (texts[:, None] * counts.max() + places).masked_fill(~counted, NO_ROW)
        logits: Tensor = self.model(Tensors(ids, mask, segments, slots, present, pairs))
        return logits if self.model.design.layout in _BY_WORD else logits[:, 0]


def _counted(places: Tensor, pooling: str) -> Tensor:
    """The positions that are pooled. With `first`, places -1 0 0 1 -1 give 0 1 0 1 0."""
    counted = places > NO_ROW
    if pooling == "first":
        return counted & (places != pad(places[:, :-1], (1, 0), value=NO_ROW))
    if pooling == "last":
        return counted & (places != pad(places[:, 1:], (0, 1), value=NO_ROW))
    return counted


def trace(model: Model, scratch: Path) -> onnx.ModelProto:
    """The graph, with its weights in memory. `scratch` is an empty folder to work in."""
    design = model.design
    texts = ["Ships leave Bergen at seven", "Do they?", "They do, most days"]
    sample = [input_of(model.feeder, text.split()) for text in texts]
    feed = model.feeder(model.feeder.tokenize(sample))
    if design.links:
        feed = feed._replace(pairs=np.tile([0, 1], (len(sample), 4, 1)))
    module = _Averaging(model) if averages(design) else _Placing(model)
    graph = as_onnx(module, graph_inputs(feed, design), ["logits"], scratch)
    _name_output_axes(graph, model)
    return graph


def as_onnx(
    module: nn.Module, inputs: dict[str, Array], outputs: list[str], scratch: Path
) -> onnx.ModelProto:
    axes = {
        name: dict(enumerate(_AXES.get(name, ["batch", "length"])[: array.ndim]))
        for name, array in inputs.items()
    }
    file = scratch / "traced.onnx"
    # The tracing exporter is quick, and needs no onnxscript. It can fix a shape without saying
    # so, which is what the check on other shapes is for.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            str(file),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load(file)


def save(graph: onnx.ModelProto, folder: Path) -> None:
    size = sum(len(weight.raw_data) for weight in graph.graph.initializer)
    apart = size > LARGEST_FILE
    onnx.save(graph, folder / GRAPH, save_as_external_data=apart, location=f"{GRAPH}.data")
    if apart:  # It is written for its owner alone.
        shutil.copymode(folder / GRAPH, folder / f"{GRAPH}.data")


def _name_output_axes(graph: onnx.ModelProto, model: Model) -> None:
    design, output = model.design, graph.graph.output[0]
    axes: list[str | int] = ["batch", "length"] if averages(design) else ["examples", "words"]
    if design.layout not in _BY_WORD:
        axes.pop()
    elif design.links:
        axes[-1] = _AXES["pairs"][1]
    trees = isinstance(model.heads[MAIN], Biaffine)
    axes += ["heads", "relations"] if trees else [design.outputs]
    output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, axes))
