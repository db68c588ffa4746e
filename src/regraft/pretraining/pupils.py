"""The model that is to be trained: a new one with a new tokenizer, or one to continue."""

import torch

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.wording import listed
from regraft.corpus.running import RunningText
from regraft.encoders.base import Encoder
from regraft.encoders.bodies.genome import with_genome
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import Source
from regraft.models.language import LanguageModel, Upbringing
from regraft.objectives.text.catalogue import OBJECTIVES, usual_objective
from regraft.pretraining.plan import Plan
from regraft.text.new_tokenizers import train_lexicon
from regraft.tuning.plan import usual_rate

SAMPLED_CHARACTERS = 50_000_000
SENTINELS = 100
CONTINUED_WINDOW = 256
CONTINUED_EPOCHS = 3


def new_model(plan: Plan, text: RunningText, device: torch.device) -> LanguageModel:
    assert plan.architecture
    recipe, context, codes = plan.recipe, plan.context(), _codes(plan, text)
    shape = Shape.model_validate(recipe.model_dump())
    if plan.architecture.decoder == "evolved":
        shape = with_genome(shape)
    spans = recipe.window * recipe.mask_rate / recipe.span
    with progress.step("training the tokenizer"):
        lexicon = train_lexicon(
            text.sample(SAMPLED_CHARACTERS),
            kind=recipe.tokenizer,
            size=recipe.vocabulary,
            frame="none" if context == "causal" else plan.architecture.frame,
            window=recipe.window,
            lowercase=recipe.lowercase,
            sentinels=min(SENTINELS, 1 + round(2 * spans)) if plan.needs("sentinels") else 0,
            codes=codes,
        )
    blueprint = Blueprint(
        name=plan.title,
        shape=shape,
        context=context,
        tokenizer=lexicon.tokenizer,
        pieces=lexicon.size,
        languages=tuple(text.languages),
    )
    upbringing = Upbringing(
        shape=shape, decoder=plan.architecture.decoder, languages=blueprint.languages, codes=codes
    )
    return LanguageModel(plan.architecture.new(blueprint).to(device), lexicon, upbringing)


def continuing(
    plan: Plan, encoder: Encoder, source: Source, text: RunningText
) -> tuple[LanguageModel, Plan]:
    """With the plan's gaps filled in to suit the model."""
    model = LanguageModel.around(encoder, source, lambda: text.sample(SAMPLED_CHARACTERS))
    if not (plan.entries or plan.tasks):
        plan = plan.learning({OBJECTIVES[usual_objective(model)]: 1.0})
    recipe, old = plan.recipe, model.upbringing
    asked = "window" in recipe.model_fields_set
    if asked and recipe.window > model.window:
        raise InputError(f"--window is at most {model.window} for {source.name}.")
    for entry in plan.entries:
        entry.check(model)
    if old.shape:
        model.companions.share_layers(old.shape.shared)
    codes = tuple(dict.fromkeys(old.codes + _codes(plan, text)))
    model.upbringing = old.model_copy(
        update={"codes": codes, "languages": _languages(model, plan, tuple(text.languages))}
    )
    epochs = 1 if plan.needs("pairs") else CONTINUED_EPOCHS
    return model, plan.changed(
        window=recipe.window if asked else min(model.window, CONTINUED_WINDOW),
        rate=recipe.rate or float(f"{usual_rate(encoder.traits.width):.2g}"),
        epochs=recipe.epochs or (None if recipe.steps else epochs),
    )


def _languages(model: LanguageModel, plan: Plan, new: tuple[str, ...]) -> tuple[str, ...]:
    """A translator's are those that it last learned, unless they number its embeddings."""
    old = model.upbringing.languages
    if not old or OBJECTIVES["translation"] not in plan.entries or new == old:
        return old or new
    if "languages" in model.encoder.traits.abilities and len(old) > 1:
        raise InputError(f"the model's languages are {listed(old)}, in that order. Give those.")
    progress.say(f"It will translate from {new[0]} to {listed(new[1:])}.")
    return new


def _codes(plan: Plan, text: RunningText) -> tuple[str, ...]:
    translates = OBJECTIVES["translation"] in plan.entries
    if translates and len(text.languages) > 2:
        return tuple(text.languages[1:])
    return tuple(text.codes) if plan.recipe.codes else ()
