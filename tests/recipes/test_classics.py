"""The recipes' own sizes, beside those that the papers and their checkpoints have."""

import pytest
import tiny_text
import torch

from regraft.corpus.streams import Texts
from regraft.encoders.bodies.genome import with_genome
from regraft.encoders.shape import Blueprint, Shape
from regraft.models.language import LanguageModel, Upbringing
from regraft.objectives.text.settings import Lesson
from regraft.pretraining.plan import make_plan
from regraft.recipes.classics import SYSTEMS
from regraft.recipes.recipe import SMALL_SIZES


def planned(name, size):
    return make_plan(
        name, continued=None, size=size, architecture=None, objective=None, overrides={}
    )


def millions(name, size, with_heads):
    plan = planned(name, size)
    recipe, architecture = plan.recipe, plan.architecture
    shape = Shape.model_validate(recipe.model_dump())
    lexicon = tiny_text.lexicon(kind="spelled" if recipe.tokenizer == "spelled" else "words")
    blueprint = Blueprint(
        name=name,
        shape=with_genome(shape) if architecture.decoder == "evolved" else shape,
        context=plan.context(),
        tokenizer=lexicon.tokenizer,
        pieces=recipe.vocabulary,
    )
    with torch.device("meta"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(lexicon, "size", recipe.vocabulary)
        upbringing = Upbringing(shape=blueprint.shape, decoder=architecture.decoder)
        model = LanguageModel(architecture.new(blueprint), lexicon, upbringing)
        for entry in plan.entries if with_heads else ():
            for part in entry.parts:
                part(Lesson(model, Texts(streams=[]), recipe, recipe.window)).head(model)
    return sum(each.numel() for each in model.parameters()) / 1e6


ENCODERS = {  # In millions. The papers round loosely, and some count a pooler.
    "gpt": {"base": 117},
    "gpt2": {"base": 124, "medium": 355, "large": 774, "xl": 1558},  # As released.
    "megatron": {"355m": 355, "2.5b": 2500, "8.3b": 8300},
    "bert": {"base": 110, "large": 340},
    "structbert": {"base": 110, "large": 340},
    "roberta": {"base": 125, "large": 355},
    "electra": {"small": 14, "base": 110, "large": 335},
    "transformer-xl": {"base": 41, "large": 277},
    "xlnet": {"base": 117, "large": 360},  # As released.
    "xlm": {"xnli": 250, "english": 667},
    "ctrl": {"large": 1630},
    "elmo": {"original": 93.6},
    "elmo-transformer": {"original": 56},
}
WHOLE = {  # With their heads and decoders. The larger T5s and ALBERT are as released.
    "transformer": {"base": 65, "big": 213},
    "evolved-transformer": {"base": 64.1, "big": 221.7},
    "albert": {"base": 12, "large": 18, "xlarge": 60, "xxlarge": 223},
    "t5": {"small": 60, "base": 220, "large": 738, "3b": 2850, "11b": 11_300},
}


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [(name, *each) for name, sizes in (ENCODERS | WHOLE).items() for each in sizes.items()],
)
def test_the_papers_parameter_counts(name, size, expected):
    assert millions(name, size, name in WHOLE) == pytest.approx(expected, rel=0.03, abs=0.6)


def test_megatron_s_largest_shape():
    recipe = planned("megatron", "paper").recipe
    assert (recipe.layers, recipe.width, recipe.heads) == (72, 3072, 32)


@pytest.mark.parametrize("name", SYSTEMS)
def test_every_size_of_a_recipe_is_a_plan_and_the_small_ones_have_even_heads(name):
    sizes = (*SMALL_SIZES, *SYSTEMS[name].sizes, "paper")
    recipes = {size: planned(name, size).recipe for size in sizes}
    assert all(recipes[size].heads % 2 == 0 for size in SMALL_SIZES)
    assert recipes["tiny"] == planned(name, None).recipe
    assert recipes["paper"] == recipes[sizes[-2]]


def lstm(inputs, cells, outputs=None):
    """A layer's weights, in torch's own LSTM."""
    with torch.device("meta"):
        layer = torch.nn.LSTM(inputs, cells, proj_size=outputs or 0)
    return sum(each.numel() for each in layer.parameters()) / 1e6


def test_the_papers_that_state_shapes_and_no_counts():
    deeper = millions("elmo-4", "paper", False) - millions("elmo", "paper", False)
    assert deeper == pytest.approx(4 * lstm(512, 4096, 512), rel=0.01)
    for name, table, layers in (
        ("cove", 50_000 * 300, 2 * (lstm(300, 300) + lstm(600, 300))),
        ("lstm-lm", 30_000 * 400, lstm(400, 1150) + lstm(1150, 1150) + lstm(1150, 400)),
        # Word vectors are first widened to the LSTM's width.
        ("context2vec", 180_600 * 300, 2 * lstm(600, 600)),
        ("infersent", 102_048 * 300, 2 * lstm(2048, 2048)),
    ):
        assert millions(name, "paper", False) - table / 1e6 == pytest.approx(layers, rel=0.01)
