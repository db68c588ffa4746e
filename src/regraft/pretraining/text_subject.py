"""Objectives on running text that share a pass, with their losses on held-out passages."""

from collections.abc import Mapping

import numpy as np

from regraft.core import sharing
from regraft.core.errors import InputError
from regraft.core.types import Array
from regraft.corpus.streams import Texts
from regraft.encoders.devices import batch_tokens
from regraft.objectives.base import Draw
from regraft.objectives.text.base import TextObjective
from regraft.objectives.text.frequencies import equip
from regraft.objectives.text.passes import TextPass
from regraft.objectives.together import Member
from regraft.pretraining.subjects import Facts, Losses, Subject
from regraft.text.feeds import by_length

_SEARCHED = 2000  # Passages of dev text, for a first target.


class TextSubject(Subject):
    held: Mapping[str, TextPass]

    def __init__(self, parts: Mapping[TextObjective, float], held: Mapping[str, Texts]) -> None:
        lesson = next(iter(parts)).lesson
        self._model, taken = lesson.model, TextPass(parts, lesson.train)
        self.member, self.notes = Member(taken, lesson.model), taken.passages.notes
        self.held = {split: TextPass(parts, texts) for split, texts in held.items()}
        if "dev" in held:
            _require_targets(self.held["dev"])
        self._frequencies = equip(lesson.model, taken)
        self.terms = {
            part.name: Facts(
                "classes" if part.classes else "pieces", weight * part.weight, part.steady
            )
            for part, weight in parts.items()
        }

    def _losses(self, split: str, examples: Array, draw: Draw) -> dict[str, Losses]:
        taken = self.held[split]

        def scored(group: Array) -> dict[str, list[Array]]:
            batch, own = taken.marked(examples[group], draw), {}
            for name, losses in taken.losses(self._model, batch).items():
                each = (batch.wanted(name).nonzero()[:, 0], losses.float(), batch.answers(name))
                rows, *rest = (tensor.cpu().numpy() for tensor in each)
                own[name] = [group[rows], *rest]
            return own

        groups = by_length(taken.shapes[examples], batch_tokens(self._model.encoder.device))
        batches = sharing.mapped(scored, groups)
        found = {name: [each[name] for each in batches if name in each] for name in self.terms}
        return {
            name: self._by_example(name, examples, *map(np.concatenate, zip(*parts, strict=True)))
            for name, parts in found.items()
            if parts
        }

    def _by_example(
        self, name: str, examples: Array, rows: Array, losses: Array, answers: Array
    ) -> Losses:
        shares = self._frequencies.get(name, np.bincount(answers) / len(answers))
        each = (None, losses, -np.log(shares[answers]))
        return Losses(examples, *(np.bincount(rows, values, len(examples)) for values in each))


def _require_targets(dev: TextPass) -> None:
    lacking = list(dev.weights)
    for example in range(0, len(dev.shapes), 1 + len(dev.shapes) // _SEARCHED):
        _, targets = dev.mark(example, Draw(0, 0))
        if not (lacking := [name for name in lacking if not (targets[name] >= 0).any()]):
            return
    raise InputError(
        f"the dev text has nothing to score {lacking[0]} on. Give --dev more text, laid out as "
        "the training text is."
    )
