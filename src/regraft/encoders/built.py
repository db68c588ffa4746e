"""Any body as an encoder, behind a table of pieces or a network that reads their characters."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from regraft.core import plugins
from regraft.core.files import atomic_file
from regraft.core.records import Record
from regraft.encoders import surgery
from regraft.encoders.base import Traits
from regraft.encoders.bodies.attention import Attending
from regraft.encoders.bodies.base import Body
from regraft.encoders.bodies.catalogue import BODIES
from regraft.encoders.bodies.cells import Evolved
from regraft.encoders.bodies.genome import with_genome
from regraft.encoders.bodies.pieces import Pieces
from regraft.encoders.bodies.trial import agrees_below, check_body
from regraft.encoders.characters import CharacterCnn, Spelling, filters_by_span
from regraft.encoders.memory import Memory, Remembered
from regraft.encoders.native import Native
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import KIND_FIELD, Source
from regraft.text.tokenizer import Tokenizer

CODE = "body.py"
_NAMES = {body: name for name, body in BODIES.items()}
_FRONT_ALONE: dict[str, Any] = {"body": None, "options": {}, "depth": 0}


class Plan(Record):
    """All that it takes to build an encoder again, but for the code of a user's own body."""

    body: str | None
    """A name in the catalogue, or `body.py:Name`. None after a cut to layer 0."""
    options: dict[str, Any] = {}  # noqa: RUF012
    shape: Shape
    depth: NonNegativeInt
    """Below `shape.layers` where the body could not be cut short."""
    directions: PositiveInt
    front: PositiveInt | Spelling
    """How many pieces there are, or how a word's characters are read."""
    segments: bool = False


class Built(Native):
    def __init__(
        self,
        body: Body | None,
        plan: Plan,
        source: Source,
        tokenizer: Tokenizer,
        code: plugins.Code | None = None,
    ) -> None:
        """`code` is the file that defines a user's own body."""
        super().__init__(source, tokenizer)
        shape, self.plan = plan.shape, plan
        self.front = (
            CharacterCnn(plan.front, shape.width)
            if isinstance(plan.front, Spelling)
            else Pieces(plan.front, shape)
        )
        # Only the second text of a pair is marked, so a model that never met one ignores it.
        self.segment_embedding = nn.Parameter(torch.zeros(shape.width)) if plan.segments else None
        self.body, self._code = body, code
        self.traits = Traits(context="none", depth=0, width=plan.directions * shape.width)
        if self.body is not None:
            self.batch_scale = self.body.batch_scale
            self.traits = Traits(
                context=self.body.context,
                depth=plan.depth,
                width=self.traits.width,
                abilities=frozenset(self.body.abilities),
            )
        self.eval().requires_grad_(False)

    @property
    def piece_table(self) -> nn.Embedding | None:
        """Its rows have a length of about 1, so an output layer can share them."""
        return self.front.embedding if isinstance(self.front, Pieces) else None

    @property
    def config(self) -> dict[str, Any]:
        code = {"code": self._code.digest} if self._code else {}
        return {KIND_FIELD: "built", "plan": self.plan.model_dump(), **code}

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        vectors = self._vectors(ids)
        if self.segment_embedding is not None:
            vectors = vectors + (segments > 0)[:, :, None] * self.segment_embedding
        above = [] if self.body is None else self.body(vectors, mask.bool())[: self.plan.depth]
        copies = self.plan.directions
        return [torch.cat([vectors] * copies, -1) if copies > 1 else vectors, *above]

    def carry(self, ids: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
        whole = self.plan.depth == self.plan.shape.layers
        if self.body is None or "memory" not in self.traits.abilities or not whole:
            return super().carry(ids, memory)
        before = None if memory is None else Remembered.of(memory)
        states, kept = self.body.carry(self._vectors(ids), before)
        return states, Remembered(each.detach() for each in kept)

    def cut(self, depth: int) -> "Built":
        if depth == self.traits.depth:
            return self
        if (body := self.body) is None or depth == 0:
            return self._sharing(None, **_FRONT_ALONE)
        shape, options = self.plan.shape.model_copy(update={"layers": depth}), body.options_below()

        def shorter() -> Built:
            with torch.device("meta"):
                lower = type(body)(shape, **options)
            return self._sharing(lower, options=options, shape=shape, depth=depth)

        if self._code and not agrees_below(body, lambda: shorter().body, shape):
            return self._sharing(body, depth=depth)  # Slower than a true cut, but never wrong.
        return shorter()

    def input_embeddings(self) -> "Built":
        return self._sharing(None, **_FRONT_ALONE, segments=False)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self._code:
            with atomic_file(folder / CODE) as partial:
                partial.write_bytes(self._code.content)

    def operations(self, positions: float) -> float:
        front, width = self.plan.front, self.plan.shape.width
        slides = front.characters if isinstance(front, Spelling) else 1
        products = sum(
            weight.numel() * (slides if name.startswith("front.conv") else 1)
            for name, weight in self.named_parameters()
            if weight.dim() > 1 and "embed" not in name
        )
        attentions = sum(isinstance(module, Attending) for module in self.modules())
        return positions * (width + products + 2 * positions * width * attentions)

    def _vectors(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.front(ids)
        rate = self.body.piece_dropout if self.body is not None and self.training else 0
        if rate and isinstance(self.plan.front, int):
            kept = torch.rand(self.plan.front, device=ids.device) >= rate
            return vectors * kept[ids][:, :, None] / (1 - rate)
        return vectors

    def _sharing(self, body: Body | None, /, **changes: Any) -> "Built":
        plan, code = self.plan.model_copy(update=changes), None if body is None else self._code
        with torch.device("meta"):
            twin = Built(body, plan, self._source, self.tokenizer, code)
        surgery.share_weights(self, twin)
        if body is self.body:  # The adapters' hooks came with it.
            twin.adapters = self.adapters
        else:
            twin.adapters.attach(twin, self.adapters)
        return twin


def build(body: type[Body], blueprint: Blueprint) -> Built:
    """With random weights, frozen. Its context is the body's, whatever the blueprint says."""
    shape, name = blueprint.shape, blueprint.name
    front: int | Spelling = blueprint.pieces
    if characters := blueprint.tokenizer.settings.characters:
        filters = filters_by_span(shape.filters, characters)
        front = Spelling(characters=characters, filters=filters, highways=shape.highways)
    if code := own_code(body):
        check_body(body, shape, code.path)
        plugins.trust(code)
    plan = Plan(
        body=_NAMES.get(body, f"{CODE}:{body.__name__}"),
        shape=with_genome(shape) if issubclass(body, Evolved) else shape,
        depth=shape.layers,
        directions=body.directions(),
        front=front,
        segments=body.context == "full",
    )
    source = Source.new(name, "built", blueprint.tokenizer.settings.prefix)
    return Built(new_body(body, plan, code), plan, source, blueprint.tokenizer, code)


def own_code(body: type[Body] | None) -> plugins.Code | None:
    return None if body is None or body in _NAMES else plugins.code_of(body)


def new_body(body: type[Body], plan: Plan, code: plugins.Code | None) -> Body:
    with plugins.blamed(code.path, f"{body.__name__} failed") if code else nullcontext():
        return body(plan.shape, **plan.options)
