"""From a file to arms, and the mistakes that stop a study before it starts."""

import pytest

import regraft
from regraft.studies.checks import check_settings
from regraft.studies.design import Design
from regraft.studies.study_file import built_in_studies, find_study, read_study

TASK = '\n[[tasks]]\nname = "topics"\ndata = "topics.jsonl"\n'
PROBED = 'encoder = "vectors.txt"\n'
TRAINED = '[pretrain]\nrecipe = "gpt"\ndata = "notes.txt"\nsteps = 9\n'
WIDTHS = "[factors]\npretrain.width = [16, 32]\n"
METHODS = "[factors.x]\ntuned.tune = {}\nprobed.probe = {}\n"


@pytest.fixture
def design(written):
    return lambda text, changes=(), only=(): Design.of(
        read_study(written(text), dict(changes)), only
    )


def pairs(design):
    return {each.level: [(a.name, b.name) for a, b in each.pairs] for each in design.contrasts()}


def test_crossed_factors_are_compared_at_every_level_of_the_other(design):
    made = design(TRAINED + WIDTHS + 'pretrain.recipe = ["gpt", "elmo"]')
    assert pairs(made) == {
        "32": [("width 32, gpt", "width 16, gpt"), ("width 32, elmo", "width 16, elmo")],
        "elmo": [("width 16, elmo", "width 16, gpt"), ("width 32, elmo", "width 32, gpt")],
    }
    wanted = {"recipe": "elmo", "data": "notes.txt", "steps": 9, "width": 32}
    assert (made.arms[-1].setup.pretrain, made.equal) == (wanted, "tokens")


def test_uncrossed_factors_each_depart_from_the_base(design):
    made = design("crossed = false\n" + TRAINED + WIDTHS + "examples = [50, 20]")
    assert pairs(made) == {"32": [("width 32", "base")], "20": [("examples 20", "base")]}


def test_only_keeps_levels_and_its_first_is_the_reference(design):
    made = design(
        PROBED + "[factors]\nexamples = [10, 20, 30]", only=["examples=30", "examples=10"]
    )
    assert pairs(made) == {"10": [("examples 10", "examples 30")]}


def test_setting_a_jobs_key_gives_that_job_to_no_arm_that_lacks_it(design):
    levels = "[factors.x]\nplain = {}\nadapted.pretrain = { epochs = 2 }\ntuned.tune = {}"
    plain, adapted, tuned = design(PROBED + levels, {"pretrain.steps": 5, "tune.rate": 0.1}).arms
    assert (plain.job, plain.setup.pretrain, plain.judging) == ("probe", None, {})
    assert (adapted.setup.pretrain, tuned.judging) == ({"steps": 5}, {"rate": 0.1})


def test_uncrossed_the_level_that_departs_says_how_its_arm_is_judged(design):
    made = design("crossed = false\n" + PROBED + METHODS + "[factors]\ntune.rate = [1, 2]")
    assert [arm.job for arm in made.arms] == ["tune", "probe", "tune"]


def test_a_length_that_is_a_factor_is_not_evened_out(design):
    assert design(TRAINED + "[factors]\npretrain.steps = [5, 50]").equal == "nothing"


@pytest.mark.parametrize("name", built_in_studies())
def test_every_built_in_study_is_sound(name):
    file = read_study(find_study(name), {})
    made = Design.of(file)
    for arm in made.arms:
        check_settings(arm, [task["name"] for task in file.tasks])
    assert len({str(arm.settings()) for arm in made.arms}) == len({x.name for x in made.arms}) > 2
    assert len(built_in_studies()) == 7


def test_in_the_study_of_objectives_only_the_arm_so_named_has_a_head_start():
    """The recipe's own would reach some architectures and not others."""
    arms = Design.of(read_study(find_study("objective"), {})).arms
    ahead = [arm.name for arm in arms if arm.setup.pretrain.get("neighbours", True)]
    assert ahead == ["masked with a head start"]


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("seeds = ", {}, "not valid TOML"),
        ("sedes = 2", {}, "sedes is unknown here. Did you mean 'seeds'"),
        ("seeds = 0", {}, "seeds cannot be 0"),
        (PROBED + "[factors.x]\na = { rate = 1 }", {}, "as in pretrain.rate"),
        (PROBED + '[factors]\nexamples = ["few"]', {}, "examples cannot be 'few'"),
        (PROBED, {}, "nothing to vary"),
        ("[factors]\nexamples = [10, 20]", {}, "has no encoder"),
        (TRAINED + WIDTHS + "[factors.x]\na.pretrain.width = 8", {}, "both set pretrain.width"),
        (TRAINED + "[factors]\npretrain.widht = [8]", {}, "Did you mean 'width'"),
        (TRAINED + "seed = 3\n" + WIDTHS, {}, "pretrain.seed is the study's to decide"),
        (TRAINED + WIDTHS, {"settings": {"pretrain.steps": None}}, "has no length"),
        (
            TRAINED + "[factors]\npretrain.steps = [5, 50]",
            {"budget": "1m"},
            "levels set the length",
        ),
        (TRAINED + WIDTHS, {"budget": "soon"}, "not a length of time"),
        (TRAINED + WIDTHS, {"only": "width=64"}, "'64' is not one of 16, 32"),
        (TRAINED + WIDTHS, {"task": "topcs"}, "Did you mean 'topics'"),
        (TRAINED + WIDTHS, {"task": "topics", "test": "x.csv"}, "go with one labelled file"),
        (TRAINED + WIDTHS, {"input": "x.txt"}, "has no .inputs."),
        (TRAINED + WIDTHS, {"limit": 5}, "0 for all, or 20 or more"),
        (TRAINED.replace("notes", "absent") + WIDTHS, {}, r"no arm could be run.\n.*absent.txt"),
        (PROBED + '[factors]\ntune.strategy = [["full", "lora"]]', {}, "one strategy"),
        (PROBED + "[factors]\nexamples = [10, 20]", {"steps": 5}, "only probes"),
        (PROBED + "[factors]\ntune.strategy = [[]]", {}, "one strategy"),
        (TRAINED + WIDTHS, {"settings": {"probe.pooling": "maen"}}, "Did you mean 'mean'"),
        (TRAINED + WIDTHS, {"settings": {"probe.layers": "lst"}}, "'lst' is not understood"),
        (TRAINED + WIDTHS, {"settings": {"pretrain.width": 8}}, "factor width sets pretrain.width"),
        (TRAINED + "[factors]\npretrain.epochs = [1, 2]", {"steps": 5}, "factor epochs sets"),
        (PROBED + "[factors]\ntune.rate = [1, 2]", {"settings": {"tune.rate": 3}}, "no flag can"),
        (PROBED + METHODS + "[factors]\ntune.rate = [1, 2]", {}, "x has an arm probed, and rate"),
        ('encoder = "a/b/c"\n' + METHODS, {}, "tuned; probed: a/b/c: there is no such folder"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(written, tmp_path, text, given, message):
    with pytest.raises(regraft.InputError, match=message):
        regraft.study(written(text + TASK), **given, out=tmp_path / "out", quiet=True)
    assert not list(tmp_path.iterdir())


def test_a_built_in_study_says_what_it_lacks(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(regraft.InputError, match="Did you mean 'objective'"):
        regraft.study("objectives")
    with pytest.raises(regraft.InputError, match="Give a labelled file with --task"):
        regraft.study("data", quiet=True)
    with pytest.raises(regraft.InputError, match="give --input domain=PATH"):
        regraft.study("data", input=folder / "notes.txt", task=folder / "topics.jsonl", quiet=True)
