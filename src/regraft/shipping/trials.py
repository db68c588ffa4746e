"""What `export --int8` would make of a model: foreseen from its weights, or tried."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from regraft.core.errors import InputError, reason
from regraft.encoders.anatomy import tiers
from regraft.encoders.recurrent import LstmLayer
from regraft.models.matcher import Matcher
from regraft.models.model import Model
from regraft.probing.reach import Trial
from regraft.runtime.exported import ExportedModel
from regraft.shipping.examples import input_of
from regraft.shipping.measures import folder_size_mb

_ANOTHER_SHAPE = ["A", "trace", "can", "fix", "the", "length", "that", "it", "was", "shown"]
_FLOAT = torch.float32.itemsize
_UNQUANTISED = (nn.Embedding, nn.RNNBase, LstmLayer)  # The vocabulary aside.


class Int8Exporter:
    def takes(self, model: Model) -> bool:
        return not (isinstance(model, Matcher) or model.encoder.tokenizer.settings.characters)

    def size_mb(self, model: Model) -> float:
        """As `quantise` stores the weights that are used. The graph's nodes add a little."""
        encoder = model.encoder
        tables = [each for each in encoder.modules() if isinstance(each, nn.Embedding)]
        largest = max(tables, key=lambda each: each.num_embeddings, default=None)
        pieces: Tensor | None = getattr(encoder.piece_table or largest, "weight", None)
        unquantised = (each for each in encoder.modules() if isinstance(each, _UNQUANTISED))
        floats = {weight for module in unquantised for weight in module.parameters()}

        def stored(weight: Tensor) -> int:
            if weight is pieces:
                return weight.numel() + _FLOAT * len(weight)
            if weight.dim() == 2 and weight not in floats:
                return weight.numel() + _FLOAT * min(weight.shape)
            return _FLOAT * weight.numel()

        size = sum(stored(encoder.get_parameter(name)) for tier in tiers(encoder) for name in tier)
        size += _FLOAT * sum(weight.numel() for weight in model.heads.parameters())
        return (size + len(encoder.tokenizer.definition.encode())) / 1e6

    @contextmanager
    def trial(self, model: Model) -> Iterator[Trial]:
        """Of a model in float32. It is run on as many threads as torch is, as `export` times it."""
        from regraft.shipping.graph import trace  # Only these need the extra.
        from regraft.shipping.onnx_folder import write_files
        from regraft.shipping.quantise import quantise

        with TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            try:
                with TemporaryDirectory(dir=folder) as scratch:
                    quantise(graph := trace(model, Path(scratch)))
                write_files(graph, model.encoder.tokenizer, folder)
                del graph
                exported = ExportedModel(folder, model.part(), torch.get_num_threads())
                exported.logits([input_of(model.feeder, _ANOTHER_SHAPE)])
            except (OSError, MemoryError):
                raise
            except Exception as error:  # torch, transformers and ONNX each have their own.
                raise InputError(f"it cannot be written as ONNX: {reason(error)}") from error
            yield Trial(exported.logits, folder_size_mb(folder))
