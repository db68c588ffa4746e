"""An encoder of your own.

regraft pretrain gpt2 --data notes/ --architecture encoder.py:GatedConvolutions
"""

from torch import nn
from torch.nn import functional

import regraft

SPAN = 4


class GatedConvolutions(regraft.Body):
    """Each layer reads a piece and the three before it, and a gate decides what to add."""

    context = "causal"  # Checked before training, so a leak from later pieces is caught.

    def __init__(self, shape):
        super().__init__(shape)
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in range(shape.layers))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(shape.width, 2 * shape.width, SPAN) for _ in range(shape.layers)
        )

    def forward(self, vectors, mask):
        """From the pieces' vectors, (rows, positions, width), to a list of layers like them."""
        layers = []
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            padded = functional.pad(norm(vectors).mT, (SPAN - 1, 0))
            vectors = vectors + functional.glu(convolution(padded).mT)
            layers.append(vectors)
        return layers
