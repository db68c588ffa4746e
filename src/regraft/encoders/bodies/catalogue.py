"""The bodies that come with regraft, by the names that flags and saved encoders use."""

from regraft.encoders.bodies.base import Body
from regraft.encoders.bodies.cells import Evolved, SplitTransformer
from regraft.encoders.bodies.lstms import BiLstm, Lstm, SplitLstm
from regraft.encoders.bodies.xl import TransformerXl
from regraft.encoders.decoder import DecoderKind

BODIES: dict[str, type[Body]] = {
    "lstm": Lstm,
    "bilstm": BiLstm,
    "split-lstm": SplitLstm,
    "split-transformer": SplitTransformer,
    "transformer-xl": TransformerXl,
    "evolved": Evolved,
}
DECODERS: dict[str, DecoderKind] = {
    "lstm": "recurrent",
    "bilstm": "recurrent",
    "split-lstm": "recurrent",
    "evolved": "evolved",
}
"""For an objective that writes. Any other body is given a transformer."""
