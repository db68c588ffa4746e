"""What a call asks for: recipes from files, overrides, and the mistakes that are caught at once."""

import shutil
from pathlib import Path

import jsonl
import pytest
import tiny

from regraft import InputError
from regraft.models.language import Upbringing
from regraft.pretraining.plan import make_plan

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def planned(recipe=None, continued=None, size=None, architecture=None, objective=None, **fields):
    chosen = {"size": size, "architecture": architecture, "objective": objective}
    return make_plan(recipe, continued=continued, overrides=fields, **chosen)


def weights(plan):
    return {entry.name: weight for entry, weight in plan.entries.items()}


@pytest.fixture
def recipe_file(tmp_path):
    def write(content):
        (tmp_path / "mine.toml").write_text(content, encoding="utf-8")
        return tmp_path / "mine.toml"

    return write


def test_flags_override_a_file_which_overrides_its_recipe(recipe_file):
    file = recipe_file(
        'recipe = "bert"\nsize = "mini"\nlayers = 3\nwidth = 64\nepochs = 2\n'
        "[objectives]\nmasked = 1\nsentence-order = 0.5\n"
    )
    plan = planned(file, width=32)
    recipe = plan.recipe
    assert (recipe.width, recipe.layers, recipe.heads, recipe.maskings) == (32, 3, 4, 10)
    assert (plan.title, recipe.epochs, recipe.steps) == ("mine", 2, None)
    assert weights(plan) == {"masked": 1, "sentence-order": 0.5}
    later = planned(file, steps=7, objective="masked:2")
    assert (later.recipe.epochs, later.recipe.steps, weights(later)) == (None, 7, {"masked": 2})


def test_the_files_that_a_recipe_names_are_found_beside_it(recipe_file, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "code")
    jsonl.write(tmp_path / "topics.jsonl", tiny.rows("class", 60))
    first = planned(recipe_file('[objectives]\n"code/objective.py" = 2\n"topics.jsonl" = 3'))
    assert weights(first) == {"misplaced": 2}
    assert [(task.name, weight) for task, weight in first.tasks] == [("topics", 3)]
    file = recipe_file('recipe = "gpt"\narchitecture = "code/encoder.py:GatedConvolutions"')
    assert planned(file).architecture.name == "GatedConvolutions"


def test_a_labelled_file_is_recorded_by_its_whole_path():
    path = tiny.EXAMPLES / "tickets.csv"
    assert planned("bert", objective=path).recipe.objectives == {str(path): 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("layers = ", "is not valid TOML"),
        ("layer = 2", "no field 'layer'.*'layers'"),
        ("layers = 0", "layers cannot be 0"),
        ('objectives = ["masked"]', "objectives cannot be"),
        ('recipe = "brt"', "bert"),
        ('size = "huge"', "tiny"),
        ("size = [1]", "tiny"),
        ("steps = 2\nepochs = 2", "Give one"),
        ("[objectives]\nmaskd = 1", "masked"),
        ('architecture = "lsmt"', "lstm"),
    ],
)
def test_a_mistake_in_a_recipe_file_names_the_file(content, message, recipe_file):
    with pytest.raises(InputError, match=rf"(?s)mine\.toml: .*{message}"):
        planned(recipe_file(content))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({}, "name a recipe"),
        ({"recipe": "absent.toml"}, "cannot be read"),
        ({"recipe": "robreta"}, "roberta"),
        ({"recipe": "bert", "size": "xl"}, "large"),
        ({"recipe": "bert", "architecture": "lsmt"}, "lstm"),
        ({"recipe": "bert", "objective": "maskd"}, "masked"),
        ({"recipe": "bert", "objective": "masked:0"}, "above 0"),
        ({"recipe": "bert", "objective": "masked:nan"}, "above 0"),
        ({"recipe": "bert", "objective": ["masked", "masked:2"]}, "twice"),
        ({"recipe": "bert", "objectives": {}}, "nothing to learn"),
        ({"recipe": "bert", "objective": int}, "regraft.TextObjective"),
        ({"recipe": "bert", "heads": 3}, "cannot be split"),
        ({"recipe": "bert", "tokenizer": "spelled"}, "split-lstm"),
        ({"recipe": "bert", "tokenizer": "wordpeice"}, "Did you mean 'wordpiece'"),
        ({"recipe": "bert", "mask_rate": 2}, "mask_rate cannot be 2"),
        ({"recipe": "bert", "steps": 2, "epochs": 1}, "Give one"),
        ({"recipe": "xlm", "objective": ["masked", "next-word"]}, "beside the other objectives"),
        ({"continued": Upbringing(), "layers": 2}, "layers cannot be set"),
        ({"continued": Upbringing(), "size": "tiny"}, "size cannot be set"),
        ({"continued": Upbringing(), "architecture": "bert"}, "architecture cannot be set"),
    ],
)
def test_a_mistake_in_the_call(call, message):
    with pytest.raises(InputError, match=message):
        planned(**call)


def test_a_continued_model_keeps_its_objectives_but_runs_no_file_that_it_names():
    objectives = {"masked": 2.0, str(EXAMPLES / "objective.py"): 1.0}
    upbringing = Upbringing(objectives=objectives, settings={"mask_rate": 0.4})
    plan = planned(continued=upbringing)
    assert (weights(plan), plan.recipe.mask_rate) == ({"masked": 2}, 0.4)
    assert list(weights(planned("bert", upbringing))) == ["masked", "next-sentence"]
