"""The probes of Liu et al. 2019, from a linear map to a BiLSTM under an MLP."""

import torch
from torch import Tensor, nn

from regraft.models.grid import at_sites
from regraft.models.heads import BiLSTM, Readout
from regraft.models.pooling import compared
from regraft.runtime.manifest import Design

MLP_WIDTH = 1024
LSTM_WIDTH = 200  # About as many weights as the MLP, so the two differ in context alone.
BILSTM_WIDTH = 512


class _LSTM(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(width, LSTM_WIDTH, batch_first=True)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        states: Tensor = self.ahead(vectors)[0]
        return states


class Probe(Readout):
    centre: Tensor
    spread: Tensor

    def __init__(self, design: Design) -> None:
        readers: list[nn.Module] = []
        width = design.width
        if design.head == "lstm":
            readers, width = [_LSTM(width)], LSTM_WIDTH
        elif design.head == "bilstm":
            readers = [BiLSTM(each, BILSTM_WIDTH, 0.0) for each in (width, 2 * BILSTM_WIDTH)]
            width = 2 * BILSTM_WIDTH
        apart, deep = design.two_sided, design.head in ("mlp", "bilstm")
        width = 4 * width + 1 if apart else 3 * width if design.links else width
        super().__init__(MLP_WIDTH if deep else width, design.outputs, 0.0)
        self.readers, self._apart = nn.ModuleList(readers), apart
        self.hidden = nn.Sequential(*([nn.Linear(width, MLP_WIDTH), nn.ReLU()] if deep else []))

        self.register_buffer("centre", torch.zeros(design.width))
        self.register_buffer("spread", torch.ones(design.width))

    def standardise(self, sample: Tensor) -> None:
        """As the solver does, so that probes differ in capacity and not in conditioning."""
        spread = sample.std(0, correction=0)
        self.centre.copy_(sample.mean(0))
        self.spread.copy_(spread.clamp(min=max(1e-6, 0.1 * float(spread.mean()))))

    def features(self, vectors: Tensor, present: Tensor) -> Tensor:
        vectors = (vectors - self.centre) / self.spread
        if self._apart:
            return compared(vectors)
        for reader in self.readers:
            vectors = reader(vectors, present)
        return vectors

    def forward(self, vectors: Tensor, present: Tensor, sites: Tensor | None = None) -> Tensor:
        features = self.hidden(at_sites(self.features(vectors, present), sites))
        return nn.functional.linear(features, self.weight, self.bias)
