"""An encoder whose layers ONNX Runtime computes, in 8-bit integers."""

import hashlib
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime
import torch
from torch import Tensor, nn

from regraft.core.errors import InputError, reason
from regraft.encoders.base import Encoder
from regraft.runtime.manifest import GRAPH
from regraft.shipping.graph import as_onnx, save
from regraft.shipping.quantise import quantise
from regraft.text.batches import pad

_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
_SAMPLES = [("Ships leave Bergen at seven",), ("Do they?",), ("They do, most days",)]


class _Layers(nn.Module):
    """`quantise` knows an encoder's nodes by this attribute's name."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.encoder(ids, mask, segments))


class Quantised(Encoder):
    def __init__(self, exact: Encoder) -> None:
        """`exact` is on the CPU, in float32."""
        super().__init__()
        if exact.tokenizer.settings.characters:
            raise _unfit("it spells its words, as ELMo does.")
        self.name, self.revision, self.tokenizer = exact.name, exact.revision, exact.tokenizer
        self.exact, self.traits, self.batch_scale = exact, exact.traits, exact.batch_scale
        try:
            self._session = _session(exact)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # torch, transformers and ONNX each have their own.
            raise _unfit(reason(error)) from error
        self._taken = [each.name for each in self._session.get_inputs()]

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        given = dict(zip(_INPUTS, (ids, mask, segments), strict=True))
        try:
            layers = self._session.run(None, {name: given[name].numpy() for name in self._taken})
        except Exception as error:  # Its exceptions share no base class.
            raise _unfit(reason(error)) from error
        return list(map(torch.from_numpy, layers))

    def cut(self, depth: int) -> "Quantised":
        return self if depth == self.traits.depth else Quantised(self.exact.cut(depth))

    def input_embeddings(self) -> Encoder:
        return self.exact.input_embeddings()

    def save(self, folder: Path) -> None:
        self.exact.save(folder)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.exact.fingerprint} {self.precision}".encode()).hexdigest()

    def operations(self, positions: float) -> float:
        return self.exact.operations(positions)

    @property
    def precision(self) -> str:
        return "int8"


def _session(encoder: Encoder) -> onnxruntime.InferenceSession:
    windows = [(each.windows[0], 0) for each in encoder.tokenizer(_SAMPLES, "text")]
    inputs = dict(zip(_INPUTS, pad(windows, encoder.tokenizer.settings.pad_id), strict=False))
    outputs = [f"layer_{number}" for number in range(encoder.traits.depth + 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # Its errors also come as exceptions.
    with TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True) as name:
        graph = as_onnx(_Layers(encoder), inputs, outputs, scratch := Path(name))
        quantise(graph)
        save(graph, scratch)
        return onnxruntime.InferenceSession(
            str(scratch / GRAPH), options, providers=["CPUExecutionProvider"]
        )


def _unfit(cause: str) -> InputError:
    return InputError(f"ONNX Runtime cannot run it: {cause} Leave --int8 out.")
