"""Piece ids to vectors, through a table that an output layer can share."""

from torch import Tensor, nn

from regraft.encoders.shape import Shape


class Pieces(nn.Module):
    """Rows have a length of about 1, as logits want. They are scaled to units of that size."""

    def __init__(self, pieces: int, shape: Shape, table: nn.Embedding | None = None) -> None:
        super().__init__()
        if table is None:
            table = nn.Embedding(pieces, shape.embedding or shape.width)
            nn.init.normal_(table.weight, std=table.embedding_dim**-0.5)
        self.embedding = table
        self.widen = between(table.embedding_dim, shape.width)

    def forward(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.widen(self.embedding(ids) * self.embedding.embedding_dim**0.5)
        return vectors


def between(inputs: int, outputs: int) -> nn.Module:
    """A linear map that keeps the size of the units, if the two widths differ."""
    if inputs == outputs:
        return nn.Identity()
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(linear.weight, std=inputs**-0.5)
    return linear
