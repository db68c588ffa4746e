"""Any body as an encoder, behind a table of pieces or a network that reads their characters."""

from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveInt, ValidationError
from torch import Tensor, nn

from regraft.core import plugins
from regraft.core.errors import InputError, require_choice
from regraft.core.files import atomic_file
from regraft.core.records import Record
from regraft.encoders import surgery
from regraft.encoders.base import Traits
from regraft.encoders.bodies.attention import Attending
from regraft.encoders.bodies.base import Body
from regraft.encoders.bodies.catalogue import BODIES
from regraft.encoders.bodies.genome import with_genome
from regraft.encoders.bodies.pieces import Pieces
from regraft.encoders.bodies.trial import agrees_below, check_body
from regraft.encoders.characters import CharacterCnn, Spelling, filters_by_span
from regraft.encoders.memory import Memory, Remembered
from regraft.encoders.native import Native, saved_config, saved_tokenizer, saved_weights
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import KIND_FIELD, Source
from regraft.text.tokenizer import Tokenizer

CODE = "body.py"
_NAMES = {body: name for name, body in BODIES.items()}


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
        self, body: type[Body] | None, plan: Plan, source: Source, tokenizer: Tokenizer
    ) -> None:
        super().__init__(source, tokenizer)
        shape, self.plan = plan.shape, plan
        self.front = (
            CharacterCnn(plan.front, shape.width)
            if isinstance(plan.front, Spelling)
            else Pieces(plan.front, shape)
        )
        # Only the second text of a pair is marked, so a model that never met one ignores it.
        self.segment_embedding = nn.Parameter(torch.zeros(shape.width)) if plan.segments else None
        self._code = plugins.code_of(body) if body and body not in _NAMES else None
        self.body = body(shape, **plan.options) if body else None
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
        if self.body is None or depth == 0:
            return self._sharing(body=None, options={}, depth=0)
        shape = self.plan.shape.model_copy(update={"layers": depth})
        changes = {"options": self.body.options_below(), "shape": shape, "depth": depth}
        if self._code and not agrees_below(self.body, lambda: self._sharing(**changes).body, shape):
            return self._sharing(depth=depth)  # Slower than a true cut, but never wrong.
        return self._sharing(**changes)

    def input_embeddings(self) -> "Built":
        return self._sharing(body=None, options={}, depth=0, segments=False)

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

    def _sharing(self, **changes: Any) -> "Built":
        plan = self.plan.model_copy(update=changes)
        body = type(self.body) if self.body is not None and plan.body else None
        with torch.device("meta"):
            twin = Built(body, plan, self._source, self.tokenizer)
        if twin.body is not None and plan.shape == self.plan.shape:
            twin.body = self.body
        surgery.share_weights(self, twin)
        for name, adapter in self.adapters.items():
            if twin.body is self.body and twin.body is not None:  # Its hooks came with it.
                twin.adapters[name] = adapter
            else:
                twin.adapters.attach(twin, {name: adapter})
        return twin


def build(body: type[Body], blueprint: Blueprint) -> Built:
    """With random weights, frozen. Its context is the body's, whatever the blueprint says."""
    shape, name = blueprint.shape, blueprint.name
    front: int | Spelling = blueprint.pieces
    if characters := blueprint.tokenizer.settings.characters:
        filters = filters_by_span(shape.filters, characters)
        front = Spelling(characters=characters, filters=filters, highways=shape.highways)
    if body not in _NAMES:
        code = plugins.code_of(body)
        check_body(body, shape, code.path)
        plugins.trust(code)
    plan = Plan(
        body=_NAMES.get(body, f"{CODE}:{body.__name__}"),
        shape=with_genome(shape) if issubclass(body, BODIES["evolved"]) else shape,
        depth=shape.layers,
        directions=body.directions(),
        front=front,
        segments=body.context == "full",
    )
    prefix = blueprint.tokenizer.settings.prefix
    source = Source(
        name=name,
        base=name,
        folder=Path(),
        revision=None,
        licence=None,
        prefix=prefix,
        kind="built",
    )
    return Built(body, plan, source, blueprint.tokenizer)


def load_built(source: Source, tokenizer: Tokenizer | None, window: int | None = None) -> Built:
    folder = source.folder
    try:
        plan = Plan.model_validate(saved_config(folder).get("plan"))
    except ValidationError as error:
        raise InputError(
            f"is damaged: {error.errors()[0]['msg']}. Copy the folder again.",
            file=folder / "config.json",
        ) from error
    body = _named_body(plan.body, folder) if plan.body else None
    if body and body not in _NAMES and window and window > plan.shape.window:
        raise InputError(
            f"--window {window} is more than the {plan.shape.window} positions that "
            f"{body.__name__} was built for. Lower it."
        )
    tokenizer = tokenizer or saved_tokenizer(folder)
    if source.untrained:
        return Built(body, plan, source, tokenizer)
    # In the mapped file they are unaligned, which changes the last bit of some products.
    weights = {name: weight.clone() for name, weight in saved_weights(folder).items()}
    encoder = filled(body, plan, source, tokenizer, weights)
    encoder.adapters.load(encoder, folder)
    return encoder


def filled(
    body: type[Body] | None,
    plan: Plan,
    source: Source,
    tokenizer: Tokenizer,
    weights: dict[str, Tensor],
) -> Built:
    known = body is None or body in _NAMES  # A user's may tie weights, or hold unsaved tensors.
    with torch.device("meta" if known else "cpu"):
        encoder = Built(body, plan, source, tokenizer)
    wanted, found = (
        {name: tuple(weight.shape) for name, weight in each.items()}
        for each in (encoder.state_dict(), weights)
    )
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise InputError(
                f"does not hold what its options describe: {name} is {found.get(name, 'absent')} "
                f"and should be {wanted.get(name, 'absent')}. Use the options that came with it.",
                file=source.weights()[0],
            )
    encoder.load_state_dict(weights, assign=known)
    return encoder


def _named_body(name: str, folder: Path) -> type[Body]:
    if name.startswith(f"{CODE}:"):
        return plugins.load_trusted(folder / CODE, name.removeprefix(f"{CODE}:"), Body)  # type: ignore[type-abstract]
    require_choice(f"{folder / 'config.json'}: the body", name, BODIES)
    return BODIES[name]
