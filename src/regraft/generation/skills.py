"""What a model's training has fitted it for, and the reasons for what it cannot do."""

from dataclasses import dataclass
from typing import Literal

from regraft.core.errors import InputError
from regraft.core.wording import listed
from regraft.encoders.devices import seeded
from regraft.models.language import CENTRE, DECODER, PIECES, LanguageModel
from regraft.objectives.text.catalogue import usual_objective

Filling = Literal["masked", "permutation", "centre-word", "both-ways"]
_FILLINGS: dict[str, Filling] = {
    "masked": "masked",
    "masked-translation": "masked",
    "permutation": "permutation",
    "centre-word": "centre-word",
    "both-ways": "both-ways",
}


@dataclass(frozen=True, kw_only=True)
class Skills:
    continues: bool
    """It predicts a piece from those before it."""
    fills: Filling | None
    """How it predicts a piece from both of its sides."""
    answers: bool
    """Its decoder writes a text for a text."""
    fills_spans: bool
    """Its decoder writes what a sentinel stands for."""

    @property
    def described(self) -> str:
        """Completes "it ..."."""
        able = {
            "predicts the next piece": self.continues,
            "fills blanks": self.fills or self.fills_spans,
            "answers text with text": self.answers,
        }
        return " and ".join(filter(able.get, able))


def skills_of(model: LanguageModel, *, untrained: bool = False) -> Skills:
    """Makes the heads that they need, and refuses random ones unless the model is `untrained`."""
    name, taught = model.encoder.name, set(model.upbringing.objectives)
    if model.encoder.traits.context == "none":
        raise InputError(f"{name} is a table of vectors, and predicts no words.")
    taught = taught or {usual_objective(model)}
    spans = "span-corruption" in taught
    skills = Skills(
        continues=bool(taught & {"next-word", "both-ways"}),
        fills=next((way for objective, way in _FILLINGS.items() if objective in taught), None),
        # A published T5 has learned tasks beside its spans.
        answers="translation" in taught or (spans and model.upbringing.shape is None),
        fills_spans=spans,
    )
    way_out = "`regraft pretrain --from` with an --objective that predicts words trains one."
    if not skills.described:
        raise InputError(
            f"{name} learned by {listed(sorted(taught))}, which leaves no head that predicts "
            f"words. {way_out}"
        )
    heads = {
        PIECES: (model.pieces, skills.continues or skills.fills not in (None, "centre-word")),
        CENTRE: (model.centre, skills.fills == "centre-word"),
        DECODER: (model.decoder, skills.answers or spans),
    }
    with seeded(0):
        for head, (make, needed) in heads.items():
            if needed:
                make()
                if head in model.untrained and not untrained:
                    raise InputError(f"{name} came with no head that predicts words. {way_out}")
    if skills.fills == "masked" and model.lexicon.mask is None:
        raise InputError(f"{name} reads both ways and has no mask token, so it predicts no words.")
    return skills
