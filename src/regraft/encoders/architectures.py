"""The architectures that can be pretrained, as data, and a new encoder of each."""

from dataclasses import dataclass

from regraft.core.errors import InputError, require_choice
from regraft.core.plugins import is_plugin, load_plugin
from regraft.encoders.base import Ability, Context, Encoder
from regraft.encoders.bodies.base import Body
from regraft.encoders.bodies.catalogue import BODIES, DECODERS
from regraft.encoders.bodies.trial import CONTEXTS
from regraft.encoders.built import build
from regraft.encoders.decoder import DecoderKind
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import Source
from regraft.encoders.table import untrained_table
from regraft.text.lexicon import Frame

TABLE = "table"


@dataclass(frozen=True)
class Architecture:
    name: str
    maker: str | type[Body]
    """A model type of transformers, `TABLE`, or a body."""
    contexts: tuple[Context, ...]
    """Those that it can be built with, the usual one first."""
    abilities: frozenset[Ability] = frozenset()
    decoder: DecoderKind = "transformer"
    """What it is given for an objective that writes, unless it has a decoder of its own."""
    frame: Frame = "both"
    """Unless it is causal, and so has no special tokens."""

    @property
    def spells(self) -> bool:
        return not isinstance(self.maker, str)

    @property
    def attends(self) -> bool:
        """Whether it has heads of attention."""
        return self.decoder != "recurrent"

    def check(self, shape: Shape) -> None:
        if self.attends and not shape.head_width and shape.width % shape.heads:
            raise InputError(f"--width {shape.width} cannot be split among --heads {shape.heads}.")

    def new(self, blueprint: Blueprint) -> Encoder:
        if not isinstance(self.maker, str):
            return build(self.maker, blueprint)
        if self.maker == TABLE:
            source, width = Source.new(blueprint.name, "table"), blueprint.shape.width
            return untrained_table(blueprint.pieces, width, source, blueprint.tokenizer)
        # transformers takes seconds to import.
        from regraft.encoders.huggingface.families import new_pretrained

        return new_pretrained(self.maker, blueprint)


def _of_body(name: str, body: type[Body]) -> Architecture:
    decoder = DECODERS.get(name, "transformer")
    return Architecture(name, body, (body.context,), frozenset(body.abilities), decoder)


ARCHITECTURES = {
    each.name: each
    for each in (
        *(Architecture(name, name, ("full",)) for name in ("bert", "roberta", "albert", "electra")),
        Architecture("xlnet", "xlnet", ("full",), frozenset({"streams"})),
        Architecture("xlm", "xlm", ("full", "causal"), frozenset({"languages"})),
        Architecture("transformer", "marian", ("full",), frame="end"),
        Architecture("t5", "t5", ("full",), frame="end"),
        Architecture("gpt", "openai-gpt", ("causal",)),
        Architecture("gpt2", "gpt2", ("causal",)),
        Architecture("ctrl", "ctrl", ("causal",)),
        *(_of_body(name, body) for name, body in BODIES.items()),
        Architecture("average", TABLE, ("none",), decoder="recurrent", frame="none"),
    )
}


def find_architecture(wanted: str | type[Body]) -> Architecture:
    if isinstance(wanted, str) and not is_plugin(wanted):
        require_choice("--architecture", wanted, ARCHITECTURES)
        return ARCHITECTURES[wanted]
    body = load_plugin(wanted, Body) if isinstance(wanted, str) else wanted  # type: ignore[type-abstract]
    if not issubclass(body, Body) or getattr(body, "context", "") not in CONTEXTS:
        raise InputError(
            f"{body.__name__} must be a regraft.Body whose `context` is causal, split or full."
        )
    return _of_body(body.__name__, body)
