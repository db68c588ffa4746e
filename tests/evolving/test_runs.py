"""`regraft search` from the text to the run folder."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import jsonl
import numpy as np
import pytest
import tiny_text
import torch
from evolving.minute import MINUTE, unlucky_transformer
from jobs.pretrain.minute import weights

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.core.runs import open_run
from regraft.encoders.bodies.genome import EVOLVED, TRANSFORMER, genome_of
from regraft.evolving import session
from regraft.evolving.request import Request, parse_sizes
from regraft.evolving.space import at_depth
from regraft.evolving.track import Nursery
from regraft.jobs.report import report
from regraft.reporting import page
from regraft.training import loop
from regraft.training.stepping import Stepper

pytestmark = pytest.mark.slow

TIMES = {"seconds", "finished", "latency_ms"}
BRIEF = {"children": 1, "steps": 1, "hurdles": 0}


@pytest.fixture
def search(translations, monkeypatch):
    """It draws no report, which would take longer than the rest."""
    monkeypatch.setattr(page, "write_report", lambda *_: None)
    with unlucky_transformer():
        yield lambda **given: regraft.search(**{"data": translations, **MINUTE, **given})


@pytest.fixture
def steps(monkeypatch):
    """Counts them. The process dies in place of each of the `fatal` ones."""
    count, take = SimpleNamespace(taken=0, fatal=set()), Stepper.take

    def counted(*arguments):
        if count.taken in count.fatal:
            count.fatal.remove(count.taken)
            raise SystemExit
        count.taken += 1
        return take(*arguments)

    monkeypatch.setattr(Stepper, "take", counted)
    return count


def timeless(records):
    return [each.model_dump(exclude=TIMES) for each in records]


def spoil(monkeypatch, how, when):
    """Changes a new model's weights if `when(number, genome, seed)`, counting from 0."""
    grow, grown = Nursery.grow, []

    def spoiled(nursery, genome, seed):
        model = grow(nursery, genome, seed)
        if when(len(grown), genome, seed):
            model.decoder().norm.weight.data.fill_(how)
        grown.append(genome)
        return model

    monkeypatch.setattr(Nursery, "grow", spoiled)


def test_a_child_at_or_below_a_hurdle_gets_no_more_steps(searched):
    results = searched.results
    (hurdle,) = results.hurdles
    later = results.children[hurdle.after + 1 :]
    assert all(len(child.fitness) == 1 for child in results.children[1 : hurdle.after + 1])
    assert [len(c.fitness) for c in later] == [1 + (c.fitness[0] > hurdle.fitness) for c in later]
    assert {len(child.fitness) for child in later} == {1, 2}


def test_a_search_killed_again_and_again_ends_as_an_unbroken_one(
    searched, search, steps, monkeypatch
):
    taken, in_full = searched.results.steps
    assert taken < in_full == 6 * 6
    # Within a child, at a rung that it has cleared or not, and within the check.
    steps.fatal = {6 + 4, 6 + 3 * 3 + 3, 6 + taken + 8}
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SHARE", np.inf)
    for _ in range(3):
        with pytest.raises(SystemExit):
            search(out="broken")
        assert not Path("broken").exists()
    resumed = search(out="broken")
    assert steps.taken == 6 + taken + 3 * 2 * 6  # None was taken twice, and none went uncounted.
    for part in ("children", "hurdles", "rows"):
        assert timeless(getattr(resumed.results, part)) == timeless(getattr(searched.results, part))
    torch.testing.assert_close(weights(resumed.model), weights(searched.model), rtol=0, atol=0)
    assert resumed.results.seconds["total"] > resumed.results.children[-1].finished
    assert not Path("broken.unfinished").exists()


def test_pretrain_takes_the_winner_and_trains_the_very_model_of_the_check(searched, translations):
    results = searched.results
    assert results.winner and results.genome != results.start
    again = regraft.pretrain(searched.recipe, data=translations, steps=6, seed=results.seeds[0])
    torch.testing.assert_close(weights(again.model), weights(searched.model), rtol=0, atol=0)
    assert again.results.parameters == results.row("winner").parameters


def test_the_genome_serves_another_shape_and_the_model_is_one_like_any_other(
    searched, translations, load
):
    shape = {"layers": 2, "width": 12, "vocabulary": 200, "steps": 1, "batch_size": 2}
    settings = {"genome": str(searched.genome)}
    run = regraft.pretrain("evolved-transformer", data=translations, settings=settings, **shape)
    for folder in (run.folder, searched.folder):
        assert genome_of(load(folder).plan.shape) == searched.results.genome
    assert isinstance(regraft.generate(searched.folder, "The parcel.", length=3).text, str)


def test_the_verdict_rests_on_seeds_and_text_that_chose_nothing(search, monkeypatch):
    tracks = []

    class Watched(session.Track):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            tracks.append(self)

    monkeypatch.setattr(session, "Track", Watched)
    run = search(**BRIEF, seed=4)
    choosing, checking = (set(sample.examples) for sample in tracks[0].samples)
    assert choosing and choosing.isdisjoint(checking)
    assert (run.results.checked_on, run.results.seeds) == ("dev", [5, 6])
    lines = jsonl.read(run.folder / "predictions" / "transformer.jsonl")
    assert {line["example"] for line in lines} == checking


def test_a_lead_that_was_luck_is_not_reported_as_the_gain(searched):
    results = searched.results
    assert results.children[results.winner].fitness[-1] - results.children[0].fitness[-1] > 0.8
    assert abs(results.row("winner").gain) < 0.3


def test_rows_follow_from_the_predictions(searched):
    def by_seed(role):
        lines = jsonl.read(searched.folder / searched.results.row(role).predictions)
        return np.sum([each["losses"] for each in lines], 0) / sum(e["targets"] for e in lines)

    winner = searched.results.row("winner")
    assert winner.losses == pytest.approx(by_seed("winner"), abs=1e-4)
    gains = by_seed("transformer") - by_seed("winner")
    assert winner.gain == pytest.approx(gains.mean(), abs=1e-4)
    assert winner.gain_interval[0] < gains.min() < gains.max() < winner.gain_interval[1]
    assert open_run(searched.folder) == searched
    assert len(jsonl.read(searched.folder / "genomes.jsonl")) == 7


def test_test_text_changes_the_check_and_nothing_that_is_chosen(search, tmp_path):
    dev, *tests = (tiny_text.write_parallel(tmp_path / f"{n}", 3, seed=n) for n in (1, 2, 3))
    one, other = (search(dev=dev, test=each, **BRIEF).results for each in tests)
    assert one.checked_on == "test"
    assert timeless(one.children) == timeless(other.children)
    assert [row.dev for row in one.rows] == [row.dev for row in other.rows]
    assert one.rows[0].test != other.rows[0].test


@pytest.mark.parametrize("how", [np.nan, 1e4])
def test_a_child_that_diverges_costs_only_itself(how, search, monkeypatch):
    spoil(monkeypatch, how, lambda number, genome, seed: number == 2)
    results = search(children=4, steps=2).results
    assert [child.failure for child in results.children] == [None, None, "diverged", None, None]
    assert results.hurdles[0].fitness > -1.5 * results.trivial
    assert results.winner != 2


@pytest.mark.parametrize("seeds", [{1}, {1, 2}])
def test_a_winner_that_diverges_under_a_new_seed_is_not_recommended(seeds, search, monkeypatch):
    rivals = [at_depth(each, 1).expressed() for each in (TRANSFORMER, EVOLVED)]
    spoil(monkeypatch, np.nan, lambda _, genome, seed: seed in seeds and genome not in rivals)
    run = search(**BRIEF)
    assert run.finding == "unstable"
    assert "Keep the Transformer" in report(run.folder).read_text(encoding="utf-8")
    assert run.model.is_dir() == (seeds == {1})


def test_a_transformer_that_diverges_leaves_nothing_behind(search, monkeypatch):
    spoil(monkeypatch, np.nan, lambda *_: True)
    with pytest.raises(InputError, match="Transformer itself diverged"):
        search(out="run")
    assert not list(Path().iterdir())


def test_when_no_child_is_fitter_it_says_so_and_hands_over_the_transformer(search, monkeypatch):
    spoil(monkeypatch, np.nan, lambda number, genome, seed: number and not seed)
    run = search(**BRIEF)
    assert (run.finding, run.results.genome) == ("nothing", run.results.start)
    assert [row.method for row in run.results.rows] == ["evolved", "transformer"]
    assert "found nothing fitter" in report(run.folder).read_text(encoding="utf-8")
    assert "found nothing fitter" in (run.model / "README.md").read_text(encoding="utf-8")
    assert any("1 of 1 training failed" in each for each in run.results.warnings)


@pytest.mark.parametrize(("objective", "halves"), [(None, 2), ("masked", 1)])
def test_plain_text_from_the_command_line(objective, halves, capsys):
    text = tiny_text.write_corpus(Path("notes.txt"))
    flags = "--children 1 --steps 2 --hurdles 0 --seeds 2 --width 8 --vocabulary 200 --window 16"
    flags += " --batch-size 2 --set dropout=0.2"
    flags += f" --random --objective {objective}" if objective else ""
    main(["search", "--data", str(text), *flags.split()])
    results = json.loads(Path("runs/search-notes/results.json").read_text(encoding="utf-8"))
    assert results["tasks"][0]["name"] == (objective or "span-corruption")
    assert len(results["rules"]["halves"]) == halves
    assert results["settings"]["dropout"] == 0.2
    assert set(flags.split()) <= set(shlex.split(results["invocation"]))
    assert "regraft pretrain runs/search-notes/recipe.toml" in capsys.readouterr().out


def test_translations_that_do_not_line_up_are_not_passed_over_in_silence(search):
    folder = tiny_text.write_parallel(Path("sides"), 40)
    lines = (folder / "train.de").read_text(encoding="utf-8").splitlines()
    (short := Path("short.de")).write_text("\n".join(lines[:-3]), encoding="utf-8")
    run = search(data=[folder / "train.en", short], **BRIEF)
    assert any("is not parallel" in warning for warning in run.results.warnings)


def test_a_budget_sets_the_steps_once(search, steps, monkeypatch, capsys):
    for seconds in (0.1, 0.001):
        monkeypatch.setattr(Nursery, "seconds_per_step", lambda *_, each=seconds: each)
        steps.fatal = {0}
        with pytest.raises(SystemExit):
            search(steps=None, children=None)
        assert "up to 90 steps" in capsys.readouterr().err


def request(**given):
    usual = {"objective": None, "size": None, "overrides": {}, "sizes": None, "budget": None}
    usual |= {"children": 1, "hurdles": 3, "population": 2, "mutation_rate": 0.025, "seeds": 2}
    return Request(**usual | given, random=False)


@pytest.mark.parametrize("sizes", ["50k-70k", "5M-7m", "0.2M - 300,000"])
def test_a_range_of_sizes_sets_the_width(sizes):
    plan, space = request(sizes=parse_sizes(sizes)).settle(parallel=True)
    least, most = space.sizes
    assert space.size(space.start) == pytest.approx((least + most) / 2, rel=0.1)
    assert plan.recipe.width == space.shape.width


@pytest.mark.parametrize(("count", "rungs"), [(200, [50, 100, 150, 200]), (10, [3, 6, 9, 10])])
def test_rungs_are_evenly_spaced_and_end_at_the_steps_asked_for(count, rungs):
    assert request().rules(request().settle(parallel=True)[1], count).rungs == rungs


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": None}, "--data"),
        ({"data": "absent.txt"}, "absent.txt"),
        ({"budget": "soon"}, "--budget"),
        ({"children": 0}, "--children"),
        ({"seeds": 1}, "--seeds .* 2 or more"),
        ({"population": 1}, "--population"),
        ({"hurdles": 6}, "--steps 6 leaves no room"),
        ({"mutation_rate": 2.5}, "--mutation-rate"),
        ({"objective": "next-word"}, "not one of translation"),
        ({"size": "mikro"}, "Did you mean 'micro'"),
        ({"heads": 3}, "cannot be split"),
        ({"parameters": "7M"}, "not a range"),
        ({"parameters": (9, 3)}, "not a range"),
        ({"parameters": (10, 20)}, "starts from the Transformer, whose cells have 3,"),
        ({"settings": {"genome": "evolved"}}, "genome cannot be set"),
        ({"settings": {"dropuot": 0}}, "'dropout'"),
        ({"data": ["One text.", "And another."], "objective": "translation"}, "parallel|column"),
        ({"data": ["Too little to hold out."] * 4}, "too little held-out text"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing_behind(given, message, search):
    with pytest.raises(InputError, match=message):
        search(out="run", **given)
    assert not list(Path().iterdir())


def test_a_finished_run_is_not_overwritten(searched, search):
    with pytest.raises(InputError, match="not overwritten"):
        search(out=searched.folder)
