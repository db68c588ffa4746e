import re
from functools import partial

import asked_samples
import pytest
import tiny

import regraft
from regraft import InputError
from regraft.cli.run_table import print_run
from regraft.probing import features, forecast, outlook, race
from regraft.probing.forecast import Forecast
from regraft.probing.scan import Scan
from regraft.probing.timekeeping import Timekeeper

pytestmark = pytest.mark.slow


def split(kind, train=600):
    sizes = {"data": train, "dev": 200, "test": 100}
    rows = getattr(asked_samples, kind, partial(tiny.rows, kind))
    return {name: rows(count, at) for at, (name, count) in enumerate(sizes.items())}


@pytest.fixture
def probe(encoder_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(race, "FIRST_EXAMPLES", range(60, 61))
    encoders = [encoder_folder("bert"), encoder_folder("gpt2")]
    return lambda **options: regraft.probe(**{"encoder": encoders, "quiet": True} | options)


def race_of(run):
    return run.results.tasks[0].race


def places(entries):
    return {(each.encoder, each.layer) for each in entries if each.layer is not None}


@pytest.mark.parametrize("kind", ["pair", "number", "multilabel", "spans", "answers"])
def test_finalists_are_fitted_just_as_a_full_scan_fits_them(probe, kind):
    raced, full = (probe(**split(kind, 300), race=race) for race in (True, False))
    scores = {(row.encoder, row.layer, row.pooling, row.pairing): row.dev for row in full.rows}
    for row in raced.rows:
        assert row.dev == pytest.approx(scores[row.encoder, row.layer, row.pooling, row.pairing])
    runners = race_of(raced).runners
    assert len(runners) == sum(not row.baseline for row in full.rows)
    assert places(each for each in runners if not each.left) == places(raced.rows)
    assert len(raced.rows) < len(full.rows)
    best, fully = (max(row.dev for row in run.rows if not row.baseline) for run in (raced, full))
    assert best > fully - 2
    assert (raced.results.tasks[0].model.fitted_on, race_of(full)) == (300, None)
    assert [each.name for each in raced.results.encoders] == [e.name for e in full.results.encoders]


@pytest.mark.usefixtures("empty_cache")
def test_no_pass_goes_deeper_or_reads_more_than_the_race_needs(probe, monkeypatch):
    passes, pooled = [], features.pooled_layers

    def watched(encoder, inputs, *more):
        passes.append((encoder.name, encoder.traits.depth, len(inputs)))
        return pooled(encoder, inputs, *more)

    monkeypatch.setattr(features, "pooled_layers", watched)
    run = probe(**split("class", 1200), race=True)
    finalists = places(run.rows)
    for encoder in run.results.encoders:
        own = [(depth, count) for name, depth, count in passes if name == encoder.name]
        assert encoder.encoded == sum(count for _, count in own)
        if layers := [layer for name, layer in finalists if name == encoder.name]:
            assert own[-1][0] == max(layers)
        else:
            assert encoder.encoded <= 600 + 200


def test_test_data_has_no_part_in_the_race(probe):
    data = split("class", 200)
    other = [row | {"label": data["test"][0]["label"]} for row in tiny.rows("class", 100, 9)]
    first, second = (probe(**data | {"test": test}, race=True) for test in (data["test"], other))
    assert race_of(first).runners == race_of(second).runners


def test_it_is_the_default_for_several_encoders_on_a_large_file(probe, encoder_folder, monkeypatch):
    from regraft.jobs import racing

    data = split("class", 300)
    data["layers"] = 0
    assert race_of(probe(**data)) is None
    monkeypatch.setattr(racing, "LARGE_EXAMPLES", 300)
    assert race_of(probe(**data))
    assert race_of(probe(**data, encoder=encoder_folder("bert"))) is None
    assert race_of(probe(**data, code_length=True)) is None


def test_a_small_file_races_across_folds_and_says_what_is_not_corrected(probe, capsys):
    run = probe(data=tiny.rows("class", 300), race=True)
    assert all(each.dev == each.examples for each in race_of(run).rounds)
    print_run(run)
    said = " ".join(capsys.readouterr().out.split())
    assert "among the finalists alone" in said
    assert "on samples" in said


def test_the_report_marks_samples_and_says_whether_labels_would_help(probe):
    run = probe(**split("class"), race=True)
    page = run.report.read_text(encoding="utf-8")
    assert "These scores are from samples." in page
    assert "Who left when" in page and "This ranks the encoders frozen." in page
    assert re.search(r"from 300 examples to 600, .* gains", page)
    row = next(row for row in run.rows if row.growth)
    assert row.growth.examples == [37, 75, 150, 300, 600]
    assert row.growth.dev[0] < row.growth.dev[-1] == row.dev


@pytest.mark.parametrize("estimator", ["logme", "hscore"])
def test_an_estimator_chooses_on_training_data_alone(probe, estimator):
    data = split("class", 200)
    run = probe(**data, estimator=estimator)
    runners = race_of(run).runners
    assert places(run.rows) == places([max(runners, key=lambda each: each.scores)])
    other = probe(**data | {"dev": tiny.rows("class", 50, 7)}, estimator=estimator)
    assert race_of(other).runners == runners


def test_an_encoder_that_fails_in_the_final_gives_way_to_the_others(probe, monkeypatch):
    scan, failed = Scan.probe, []

    def failing(self, *arguments):
        if not failed:
            failed.append(self._name)
            raise InputError("it broke.")
        scan(self, *arguments)

    monkeypatch.setattr(Scan, "probe", failing)
    run = probe(**split("class"), race=True)
    assert [each.encoder for each in run.results.failures] == failed
    assert places(run.rows)
    assert failed[0] not in {row.encoder for row in run.rows}


@pytest.fixture
def ten_seconds_a_layer(monkeypatch):
    """For all 900 examples. Nothing else takes any time."""
    monkeypatch.setattr(Timekeeper, "_spent", lambda _: 5.0)
    monkeypatch.setattr(Forecast, "fitting", lambda *_: 0.0)
    monkeypatch.setattr(Forecast, "encoding", lambda _, __, layer, count: 10 * layer * count / 900)


@pytest.mark.usefixtures("ten_seconds_a_layer")
def test_a_budget_rules_out_what_could_not_be_finished(probe):
    run = probe(**split("class"), budget="25s")
    late = [each for each in race_of(run).runners if each.left == "no time"]
    assert {each.layer for each in late} >= {2, 3}
    assert all(each.needs > 25 for each in late)
    assert max(layer for _, layer in places(run.rows)) <= 1
    assert run.results.tasks[0].model.fitted_on == 600
    page = run.report.read_text(encoding="utf-8")
    assert "--budget left no time" in page and "that --budget had time for" in page
    assert f"{sum(bool(each.scores) for each in race_of(run).runners)} candidates from" in page
    assert "3 not tried" in page


def test_a_race_that_the_budget_ends_early_says_so(probe, monkeypatch):
    monkeypatch.setattr(Timekeeper, "allows_round", lambda _, ranked, *a, **k: not ranked[0].scores)
    run = probe(**split("class"), budget="1h")
    assert (len(race_of(run).rounds), race_of(run).cut_short) == (1, True)
    assert "--budget ended the race" in run.report.read_text(encoding="utf-8")


@pytest.mark.usefixtures("ten_seconds_a_layer")
def test_a_budget_that_nothing_fits_still_gives_the_cheapest(probe):
    run = probe(**split("class"), budget=0.001)
    assert [layer for _, layer in places(run.rows)] == [0]
    assert "over the budget" in run.report.read_text(encoding="utf-8")


def test_a_long_run_first_says_what_it_will_take(probe, capsys, monkeypatch):
    probe(**split("class", 200), layers=0, quiet=False)
    assert "should take" not in capsys.readouterr().err
    monkeypatch.setattr(outlook, "_FEWEST_PRODUCTS", 0)
    monkeypatch.setattr(forecast, "_product_rate", lambda *_: 1e5)
    probe(**split("class", 200), layers=0, quiet=False)
    before = capsys.readouterr().err.partition(": probing")[0]
    assert re.search(r"should take about [\d.]+ min, with .*B of memory and .*B of disk", before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"race": True, "probe": "mlp"}, "--race does not go with --probe"),
        ({"budget": "1m", "layers": "all,mix"}, "--budget does not go with --layers mix"),
        ({"budget": "1m", "race": False}, "--budget needs the race"),
        ({"estimator": "logme", "race": True}, "--estimator logme replaces the race"),
        ({"estimator": "log-me"}, "logme"),
        ({"budget": "soon"}, "not a length of time"),
    ],
)
def test_what_cannot_be_raced_is_refused(probe, options, message):
    with pytest.raises(InputError, match=message):
        probe(data=tiny.rows("class", 50), **options)


def test_tuning_tries_the_encoder_that_lasted_longest_beside_the_winner(probe, encoder_folder):
    encoders = [encoder_folder(family) for family in ("bert", "gpt2", "roberta")]
    raced = probe(**split("class"), encoder=encoders, race=True, tolerance=5)
    (winner,) = {row.encoder for row in raced.rows if not row.baseline}
    others = [each for each in race_of(raced).runners if each.encoder != winner]
    second = max(others, key=lambda each: (len(each.scores), each.scores[-1]))
    trials = regraft.tune(raced.folder, steps=4, quiet=True).results.tasks[0].verdict.trials
    assert {each.encoder for each in trials} == {winner, second.encoder}
