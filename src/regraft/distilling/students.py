"""The student as it starts, and whether it can follow its teacher in the way that was asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from regraft.core import progress
from regraft.core.errors import InputError, about
from regraft.core.types import Input
from regraft.distilling.plan import DISTILBERT, OUTPUTS, TINYBERT, Plan
from regraft.distilling.teachers import Teacher, Vectors
from regraft.encoders.base import Encoder
from regraft.encoders.devices import seeded
from regraft.encoders.huggingface.pretrained import Pretrained
from regraft.encoders.huggingface.students import narrowed, show_attention, thinned
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.native import weights_digest
from regraft.encoders.shape import Shape
from regraft.encoders.sources import Source, locate
from regraft.objectives.imitation import with_scores
from regraft.probing.shortlist import FOR_TEXTS, FOREIGN_ENOUGH, MULTILINGUAL_FOR_TEXTS
from regraft.reporting.names import short_names
from regraft.text.language import foreign_share

POSITIONS = 32  # Of the input at which costs are compared.
_TINYBERT_WIDTH, _TINYBERT_INNER = 312 / 768, 1200 / 312
_WAY_OUT = "--method outputs works with any student"


@dataclass(frozen=True, kw_only=True)
class Student:
    source: Source
    start: Callable[[], Encoder]
    identity: tuple[object, ...]
    new: bool = False
    """Whether its weights start at random."""
    cut_from: int | None = None
    """The depth of the published model, if it is cut."""
    learned: Mapping[str, Mapping[str, Tensor]] = field(default_factory=dict)
    """From a general stage: the weights of its `encoder`, and of any `bridge`."""

    def load(self) -> Encoder:
        """A copy of its own, to train."""
        encoder = self.start()
        encoder.load_state_dict(self.learned.get("encoder", {}), strict=False)
        return encoder

    def equals(self, other: "Student") -> bool:
        """Whether the two start with the same weights, and read alike."""
        ours, theirs = self.sample, other.sample
        alike = ours.tokenizer.fingerprint == theirs.tokenizer.fingerprint
        return alike and weights_digest(ours) == weights_digest(theirs)

    @cached_property
    def sample(self) -> Encoder:
        """One to look at, and never to train."""
        return self.start()


def find_student(teacher: Teacher, plan: Plan, loading: Loading, texts: Sequence[Input]) -> Student:
    if plan.method != OUTPUTS and not isinstance(teacher.encoder, Pretrained):
        raise InputError(
            f"--method {plan.method} follows the layers of one of transformers' own models, and "
            f"{teacher.name} is none. {_WAY_OUT}, and any teacher."
        )
    if plan.student or plan.method == OUTPUTS:
        student = _published(teacher, plan, loading, texts)
    else:
        student = _made(teacher, plan, loading.seed)
    if plan.method != OUTPUTS:
        _check_pairing(teacher, student.sample, plan.method)
    return student


def every_other(kept: int, depth: int) -> list[int]:
    """Blocks spread from the first to the last: 6 of 12 are DistilBERT's 0, 2, 4, 7, 9, 11."""
    return [int(block) for block in np.linspace(0, depth - 1, kept).round()]


def depth_costing(encoder: Encoder, operations: float) -> float:
    """The depth at which it would take so many."""
    return encoder.traits.depth * operations / encoder.operations(POSITIONS)


def attention_heads(encoder: Encoder) -> int | None:
    """Found by running it. None unless each block has one table of scores for each head."""
    if not isinstance(encoder, Pretrained):
        return None
    show_attention(encoder)
    ids = torch.tensor([encoder.tokenizer.sample_ids()[:6]], device=encoder.device)
    with torch.no_grad():
        layers, scores = with_scores(encoder, ids, torch.ones_like(ids), torch.zeros_like(ids))
    shapes = {each.shape for each in scores}
    if len(scores) != len(layers) - 1 or len(shapes) != 1 or scores[0].shape[2:] != (6, 6):
        return None
    return scores[0].shape[1]


def _published(teacher: Teacher, plan: Plan, loading: Loading, texts: Sequence[Input]) -> Student:
    name = plan.student
    if name is None:
        foreign = foreign_share([" ".join(item) for item in texts]) >= FOREIGN_ENOUGH
        name = MULTILINGUAL_FOR_TEXTS if foreign else FOR_TEXTS[0]
    with about(name):
        source = locate(name, allow_pickle=plan.allow_pickle)
        if plan.method != OUTPUTS:  # Both read the very same windows.
            theirs = teacher.encoder.tokenizer.settings
            loading = replace(loading, prefix=theirs.prefix, window=theirs.window)
        elif isinstance(teacher, Vectors):
            loading = replace(loading, window=teacher.loading.window)
        whole = load_encoder(source, loading)
    top = whole.traits.depth
    if plan.layers and plan.layers > top:
        raise InputError(f"--layers {plan.layers} is past the top of {name}, layer {top}.")
    depth = plan.layers or top
    if plan.student is None and plan.layers is None:
        affordable = depth_costing(whole, teacher.encoder.operations(POSITIONS) / 2)
        depth = min(top, max(1, int(affordable)))
        progress.say(f"The student is {name} to layer {depth}. --student and --layers choose.")
    return Student(
        source=source,
        start=lambda: load_encoder(source, loading).cut(depth),
        identity=(whole.fingerprint, depth),
        cut_from=top if depth < top else None,
    )


def _made(teacher: Teacher, plan: Plan, seed: int) -> Student:
    encoder = teacher.encoder
    assert isinstance(encoder, Pretrained)
    top = encoder.traits.depth
    depth = plan.layers or max(1, top // (2 if plan.method == DISTILBERT else 3))
    if not 1 <= depth <= top:
        raise InputError(f"a student of {depth} layers cannot follow {teacher.name}'s {top}.")
    name = f"{plan.method} of {short_names([teacher.name])[teacher.name].replace('/', ' ')}"
    make = partial(thinned, encoder, every_other(depth, top), name)
    shape = None
    if plan.method == TINYBERT:
        shape = _narrow_shape(teacher, plan, depth)
        make = partial(narrowed, encoder, shape, name)

    def start() -> Pretrained:
        with seeded(seed):
            return make()

    identity = (encoder.fingerprint, plan.method, depth, shape, seed)
    return Student(source=start().source, start=start, identity=identity, new=shape is not None)


def _narrow_shape(teacher: Teacher, plan: Plan, depth: int) -> Shape:
    """By default in the proportions of TinyBERT to BERT-base."""
    heads = plan.heads or _teachers_heads(teacher)
    width = plan.width or heads * max(
        1, round(_TINYBERT_WIDTH * teacher.encoder.traits.width / heads)
    )
    if width % heads:
        raise InputError(
            f"--width {width} cannot be split among {heads} attention heads. Give a multiple, "
            f"such as {heads * max(1, round(width / heads))}."
        )
    return Shape(layers=depth, width=width, heads=heads, inner=round(_TINYBERT_INNER * width))


def _teachers_heads(teacher: Teacher) -> int:
    if (heads := attention_heads(teacher.encoder)) is None:
        raise InputError(
            f"{teacher.name} has no plain attention scores for --method tinybert to match. Use "
            "--method distilbert or --method outputs."
        )
    return heads


def _check_pairing(teacher: Teacher, student: Encoder, method: str) -> None:
    ours, theirs = student.tokenizer, teacher.encoder.tokenizer
    alike = ours.backend.get_vocab() == theirs.backend.get_vocab()
    if not alike or ours.sample_ids() != theirs.sample_ids():
        raise InputError(
            f"--method {method} compares them piece by piece, and {student.name} has another "
            f"tokenizer than {teacher.name}. Leave out --student; or {_WAY_OUT}."
        )
    if student.traits.context != teacher.encoder.traits.context:
        raise InputError(
            f"{student.name} and {teacher.name} do not read in the same directions, so their "
            f"layers cannot be alike. Leave out --student; or {_WAY_OUT}."
        )
    widths = student.traits.width, teacher.encoder.traits.width
    if method == DISTILBERT and widths[0] != widths[1]:
        raise InputError(
            f"--method distilbert takes the cosine of their top layers, and {student.name} is "
            f"{widths[0]} wide against {widths[1]}. Use --method tinybert; or {_WAY_OUT}."
        )
    if method != TINYBERT:
        return
    own, heads = attention_heads(student), _teachers_heads(teacher)
    if own != heads:
        raise InputError(
            f"--method tinybert matches attention head by head, and {teacher.name} has {heads} "
            f"heads against the student's {own or 'none'}. Leave out --heads and --student, or "
            f"name a student with {heads}; or {_WAY_OUT}."
        )
