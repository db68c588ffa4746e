"""Encoder and decoder cells as genes: the search space of the Evolved Transformer (So et al. 2019).

A cell is a list of blocks. State 0 is the cell's input, and state n the output of its nth block.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from regraft.core.errors import InputError, reason, suggestion
from regraft.core.records import Record, read_record
from regraft.encoders.shape import Shape

FORMAT = 1
ENCODER_BLOCKS, DECODER_BLOCKS = 6, 8
FEED_FORWARD = 4.0

Layer = Literal[
    "linear",
    "convolution-3",
    "convolution-5",
    "separable-3",
    "separable-5",
    "separable-7",
    "separable-9",
    "separable-11",
    "attention",
    "attention-half-heads",
    "attention-double-heads",
    "cross-attention",
    "gated",
    "identity",
    "dead",
]
Activation = Literal["none", "relu", "leaky-relu", "swish"]
Combiner = Literal["add", "concatenate", "multiply"]
"""The narrower branch is padded: with zeros to add, and with ones to multiply."""


class Gene(Record):
    model_config = ConfigDict(extra="forbid")


class Branch(Gene):
    input: NonNegativeInt
    """The state that it reads."""
    norm: bool = False
    layer: Layer
    width: float = Field(default=1.0, gt=0, le=10)
    """Of its output, in `shape.width`s. 4 stands for `shape.inner`. The identity ignores it."""
    activation: Activation = "none"


class Block(Gene):
    left: Branch
    right: Branch
    combiner: Combiner = "add"

    @property
    def live(self) -> list[Branch]:
        return [branch for branch in (self.left, self.right) if branch.layer != "dead"]


class Genome(Gene):
    format: Literal[1] = 1
    encoder: tuple[Block, ...] = Field(min_length=ENCODER_BLOCKS, max_length=ENCODER_BLOCKS)
    decoder: tuple[Block, ...] = Field(min_length=DECODER_BLOCKS, max_length=DECODER_BLOCKS)
    encoder_cells: PositiveInt
    decoder_cells: PositiveInt

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        for half, blocks in (("encoder", self.encoder), ("decoder", self.decoder)):
            for number, block in enumerate(blocks, 1):
                if not block.live:
                    raise ValueError(f"both branches of {half} block {number} are dead")
                if max(block.left.input, block.right.input) >= number:
                    raise ValueError(f"{half} block {number} can read states 0 to {number - 1}")
            crosses = any(each.layer == "cross-attention" for one in blocks for each in one.live)
            if crosses != (half == "decoder"):
                raise ValueError("the decoder must have cross-attention, and the encoder none")
        return self

    def decoder_depth(self, layers: int) -> int:
        """How many decoder cells go with that many encoder cells, in this genome's proportion."""
        return max(1, int(layers * self.decoder_cells / self.encoder_cells + 0.5))


def _normed(state: int, layer: Layer, width: float = 1, activation: Activation = "none") -> Branch:
    return Branch(input=state, norm=True, layer=layer, width=width, activation=activation)


def _residual(branch: Branch, state: int | None = None) -> Block:
    skipped = branch.input if state is None else state
    return Block(left=branch, right=Branch(input=skipped, layer="identity"))


def _feed_forward(state: int, activation: Activation = "relu", norm: bool = False) -> list[Block]:
    up = _normed(state, "linear", FEED_FORWARD, activation)
    down = Branch(input=state + 1, norm=norm, layer="linear")
    return [Block(left=up, right=Branch(input=state, layer="dead")), _residual(down, state)]


def encoder_layer(state: int = 0) -> list[Block]:
    """One pre-norm Transformer layer that starts from that state."""
    return [_residual(_normed(state, "attention")), *_feed_forward(state + 1)]


def decoder_layer(state: int = 0) -> list[Block]:
    attending = (_normed(state, "attention"), _normed(state + 1, "cross-attention"))
    return [*map(_residual, attending), *_feed_forward(state + 2)]


TRANSFORMER = Genome(  # A cell holds two layers.
    encoder=(*encoder_layer(), *encoder_layer(3)),
    decoder=(*decoder_layer(), *decoder_layer(4)),
    encoder_cells=3,
    decoder_cells=3,
)
EVOLVED = Genome(
    encoder=(
        _residual(_normed(0, "gated")),
        Block(left=_normed(1, "linear", 4, "relu"), right=_normed(1, "convolution-3", 0.5, "relu")),
        _residual(_normed(2, "separable-9", 0.5), 1),
        *encoder_layer(3),
    ),
    decoder=(
        _residual(_normed(0, "attention-double-heads")),
        _residual(_normed(0, "cross-attention"), 1),
        Block(left=_normed(2, "separable-11", 2, "relu"), right=_normed(2, "separable-7", 0.5)),
        _residual(_normed(3, "separable-7"), 2),
        _residual(_normed(4, "attention")),
        _residual(_normed(5, "cross-attention")),
        *_feed_forward(6, "swish", norm=True),
    ),
    encoder_cells=3,
    decoder_cells=4,
)
GENOMES = {"transformer": TRANSFORMER, "evolved": EVOLVED}


def genome_of(shape: Shape) -> Genome:
    """`shape.genome` is a name, a file, or the JSON that such a file would hold."""
    name = shape.genome or "evolved"
    if name in GENOMES:
        return GENOMES[name]
    if name.startswith('{"'):
        try:
            return Genome.model_validate_json(name)
        except ValueError as error:
            raise InputError(f"the genome is damaged: {reason(error)}") from error
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(
            f"the genome {name!r} is neither a file nor one of {', '.join(GENOMES)}."
            + suggestion(name, GENOMES)
        )
    return read_record(path, Genome, FORMAT)


def with_genome(shape: Shape) -> Shape:
    """A shape fit to be saved: it holds its genome, and needs no file."""
    return shape.model_copy(update={"genome": genome_of(shape).model_dump_json()})
