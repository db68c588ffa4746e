"""`--max-latency` and `--max-size`, against real exports. Times are stood in for."""

import json
import re
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jsonl
import matching_samples
import numpy as np
import onnx
import pytest
import tiny

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.core.limits import Limits
from regraft.encoders.huggingface.pretrained import Pretrained
from regraft.jobs.limits import limits_in
from regraft.models.model import Model
from regraft.probing import reach
from regraft.reporting.limits import limit_notes
from regraft.reporting.page import write_report
from regraft.runtime.baseline import BaselineModel
from regraft.runtime.manifest import Design
from regraft.shipping import measures
from regraft.shipping.graph import trace
from regraft.shipping.quantise import quantise
from regraft.shipping.trials import Int8Exporter

pytestmark = pytest.mark.slow

SPLITS = {"data": 60, "dev": 20, "test": 20}
DATA = {name: tiny.rows("class", count, seed=count) for name, count in SPLITS.items()}
QUICK = {"steps": 2, "quiet": True}


def pretended(predictors, requests):
    """A millisecond, and one more for each layer. Four times that before it is exported."""
    haste = 4 if isinstance(getattr(predictors[0]._scorer, "__self__", None), Model) else 1
    return [haste * (1 + each._manifest.encoder.layer) for each in predictors]


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reach, "quiet_latencies", pretended)
    monkeypatch.setattr("regraft.probing.limits.quiet_latencies", lambda *_: [0.1])  # Baselines.
    monkeypatch.setattr(measures, "MOST_REQUESTS", 2)
    monkeypatch.setattr("regraft.metrics.bootstrap.DRAWS", 20)
    monkeypatch.setattr("regraft.distilling.costs.REQUESTS", 2)
    monkeypatch.setattr("regraft.probing.candidates.REQUESTS", 1)
    monkeypatch.setattr("regraft.reporting.page.write_report", lambda *_: None)


@pytest.fixture
def untraced(monkeypatch):
    """For the tests that are not about exports, which take most of the time."""

    def trial(self, model):
        return nullcontext(reach.Trial(None, self.size_mb(model)))

    monkeypatch.setattr(Int8Exporter, "trial", trial)


@pytest.fixture(scope="module")
def bert(encoder_folder):
    return str(encoder_folder("bert"))


def layers(run):
    return sorted({row.layer for row in run.rows if row.method == "linear"})


def notes(run):
    return " ".join(note.text for note in limit_notes(run.results))


@pytest.mark.parametrize(
    ("latency", "size", "expected"),
    [
        ("5", "50", (5, 50)),
        ("5ms", "50MB", (5, 50)),
        ("0.01s", "1GB", (10, 1000)),
        (" 2.5 MS", "500 kB", (2.5, 0.5)),
        (5, 0.5, (5, 0.5)),
        ("none", "1MiB", (None, 1.048576)),
    ],
)
def test_limits_are_read_in_their_units(latency, size, expected):
    limits = limits_in({"max_latency": latency, "max_size": size})
    assert (limits.max_latency_ms, limits.max_size_mb) == expected


@pytest.mark.parametrize("job", [regraft.probe, regraft.tune, regraft.distil])
@pytest.mark.parametrize("bad", ["fast", "5 parsecs", "0", "-3", "", -1, float("nan"), True, [5]])
def test_a_bad_limit_is_refused_before_any_file_is_opened(job, bad):
    with pytest.raises(InputError, match=r"--max-latency .* such as 5, 5ms or 0\.01s"):
        job("absent.csv", max_latency=bad)
    with pytest.raises(InputError, match=r"--max-size .* such as 50, 50MB or 1GB"):
        job("absent.csv", max_size=bad)


def test_a_size_limit_falls_where_the_real_export_does(bert):
    whole = regraft.probe(**DATA, encoder=bert, layers=2, pick="encoder", quiet=True)
    real = regraft.export(whole.folder, out="int8", int8=True, quiet=True).exported.size_mb
    assert whole.results.limits is None
    for share, expected in ((1.0, [0, 1, 2]), (0.95, [0, 1])):
        run = regraft.probe(**DATA, encoder=bert, max_size=share * real, quiet=True)
        assert layers(run) == expected
    assert "layers 2 to 3 of bert (at layer 2, it would take" in notes(run)


@pytest.mark.parametrize("family", ["albert", "gpt2", "lstm", "vectors"])
def test_the_weights_foretell_those_of_the_graph(family, encoder_folder, load, tmp_path):
    encoder = load(encoder_folder(family))
    model = Model(encoder, Design(pooling="mean", layout="text", width=tiny.WIDTH, outputs=3))
    quantise(graph := trace(model, tmp_path))
    stored = sum(onnx.numpy_helper.to_array(each).nbytes for each in graph.graph.initializer)
    foreseen = 1e6 * Int8Exporter().size_mb(model) - len(encoder.tokenizer.definition.encode())
    assert foreseen == pytest.approx(stored, rel=0.03)


def test_a_probe_stops_at_the_deepest_layer_and_says_so(bert, capsys, monkeypatch, empty_cache):
    monkeypatch.setattr("regraft.reporting.page.write_report", write_report)
    monkeypatch.setattr(BaselineModel, "size", lambda self: (1, 9e6))
    monkeypatch.setattr("regraft.probing.scan.latencies", lambda _, models: [9.0] * len(models))
    files = [str(jsonl.write(Path(f"{name}.jsonl"), rows)) for name, rows in DATA.items()]
    depths, forward = set(), Pretrained.forward

    def watched(self, ids, mask, segments):
        layers = forward(self, ids, mask, segments)
        depths.update([len(layers) - 1] * (len(ids) > 10))
        return layers

    monkeypatch.setattr(Pretrained, "forward", watched)
    flags = [
        "--max-latency",
        "0.0025s",
        "--max-size",
        "1MB",
        "--precision",
        "bfloat16",
        "--out",
        "run",
    ]
    main(["probe", files[0], "--dev", files[1], "--test", files[2], "-e", bert, *flags])
    results = json.loads(Path("run/results.json").read_text(encoding="utf-8"))
    assert [row["layer"] or row["method"] for row in results["rows"]] == ["linear", 1, "majority"]
    assert depths == {1}
    limits = results["limits"]
    assert limits["limits"] == {"max_latency_ms": 2.5, "max_size_mb": 1}
    assert [each["latency_ms"] for each in limits["encoders"][0]["layers"]] == [1, 2, 3, 4]
    assert [each["name"] for each in limits["baselines"]] == ["TF-IDF"]
    page = Path("run/report.html").read_text(encoding="utf-8")
    for said in (capsys.readouterr().out, page):
        assert "layers 2 to 3 of bert (at layer 2, it would take 3 ms a request and" in said
        assert "the TF-IDF baseline (" in said
        assert re.search("only after .*regraft export --int8", said)
    assert "only after `regraft export" in Path("run/model/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("again", "kept"), [(1.0, True), (900.0, False)])
def test_a_slow_baseline_is_timed_again_before_it_goes(again, kept, encoder_folder, monkeypatch):
    monkeypatch.setattr("regraft.probing.baselines.latencies", lambda *_: [900.0])
    monkeypatch.setattr("regraft.probing.limits.quiet_latencies", lambda *_: [again])
    run = regraft.probe(**DATA, encoder=encoder_folder("vectors"), max_latency=500, quiet=True)
    assert [row.latency_ms for row in run.rows if row.method == "tfidf"] == [again] * kept


def test_a_loose_limit_makes_no_export(bert, monkeypatch):
    monkeypatch.setattr(Int8Exporter, "trial", None)
    run = regraft.probe(**DATA, encoder=bert, max_latency="60s", max_size="1GB", quiet=True)
    assert layers(run) == [0, 1, 2, 3]
    assert "as it is" in notes(run)
    assert "Nothing was ruled out" in notes(run)


def test_an_encoder_with_no_layer_left_is_left_out(bert, untraced, encoder_folder):
    vectors = encoder_folder("vectors")
    run = regraft.probe(**DATA, encoder=[bert, vectors], max_size=0.05, quiet=True)
    assert [each.name for each in run.results.encoders] == [str(vectors)]
    (failure,) = run.results.failures
    assert failure.encoder == bert
    assert "no layer of it meets --max-size 0.05MB. Even layer 0 would take" in failure.reason


def test_a_baseline_is_the_answer_when_it_alone_fits(bert, untraced):
    run = regraft.probe(**DATA, encoder=bert, max_size=0.05, quiet=True)
    assert (run.saved.encoder, run.results.encoders) == ("TF-IDF", [])
    write_report(run.report, [run.results])
    assert "The best is the TF-IDF baseline" in run.report.read_text(encoding="utf-8")
    with pytest.raises(InputError, match=r"no encoder meets .* is \S*bert at layer 0, which takes"):
        regraft.tune(run.folder, **QUICK)


def test_when_nothing_fits_the_cheapest_is_named(bert, untraced):
    with pytest.raises(InputError, match="cheapest on offer is the TF-IDF baseline, which takes"):
        regraft.probe(**DATA, encoder=bert, max_size="0.1kB", quiet=True)
    with pytest.raises(InputError, match=r"at layer 3, it would take 4 ms .* give --layers 1"):
        regraft.probe(**DATA, encoder=bert, layers="last", max_latency=2, quiet=True)
    assert not Path("runs").exists() or not list(Path("runs").iterdir())


def test_what_has_no_export_is_held_to_the_limits_as_it_is_saved(bert, monkeypatch):
    pairs = {name: matching_samples.pairs(count, count) for name, count in SPLITS.items()}
    run = regraft.tune(**pairs, kind="similarity", encoder=bert, max_latency=9, **QUICK)
    assert {row.layer for row in run.rows if not row.baseline} == {0, 1}
    assert "it would take 12 ms a request as it is saved" in notes(run)
    monkeypatch.setattr("regraft.shipping.graph.trace", mock.Mock(side_effect=RuntimeError))
    assert layers(regraft.probe(**DATA, encoder=bert, max_latency=9, quiet=True)) == [0, 1]


@pytest.mark.parametrize(
    "true_ms",
    [lambda d: 0.3 + d, lambda d: 0.3 + d**0.8, lambda d: 8 + d / 2, lambda d: 1 + max(2, d)],
    ids=["straight", "bent", "mostly tokenising", "a second layer that seems free"],
)
def test_the_search_ends_on_the_true_edge_after_few_exports(true_ms, monkeypatch):
    model = SimpleNamespace(encoder=SimpleNamespace(name="deep"), logits=None)
    exporter = SimpleNamespace(
        takes=bool, size_mb=lambda _: 1, trial=lambda _: nullcontext(reach.Trial(None, 1))
    )
    monkeypatch.setattr(reach, "typical_requests", lambda problem: [])
    monkeypatch.setattr(reach._Search, "_latencies", lambda _, at, __: list(map(true_ms, at)))
    trials = []
    for limit in np.geomspace(0.2, 60, 25):
        found = reach.reach_of(lambda _: model, 24, None, Limits(max_latency_ms=limit), exporter)
        assert found.deepest == max((d for d in range(25) if true_ms(d) <= limit), default=None)
        trials.append(len(found.tried))
    assert max(trials) <= 6
    assert np.mean(trials) <= 3


def test_tune_cuts_for_the_limit_and_sequels_keep_it(bert, untraced, monkeypatch):
    monkeypatch.setattr("regraft.tuning.plan.usual_rate", lambda width: 1e-4)
    tune = partial(regraft.tune, pick="tuned", **QUICK)
    probed = regraft.probe(**DATA, encoder=bert, max_latency="2ms", pick="encoder", quiet=True)
    with monkeypatch.context() as patch:
        patch.setattr("regraft.probing.limits.reach_of", None)  # The run has measured it.
        tuned = tune(probed.folder)
    assert (tuned.saved.layer, tuned.saved.training.settings.rate) == (1, 3e-4)
    tighter = tune(**DATA, like=tuned.folder, max_latency=1, rate=5e-5)
    assert (tighter.saved.layer, tighter.saved.training.settings.rate) == (0, 5e-5)
    liked = regraft.probe(**DATA, like=probed.folder, quiet=True)
    assert liked.results.limits.limits.max_latency_ms == 2
    lifted = tune(probed.folder, max_latency="none")
    assert (lifted.saved.layer, lifted.saved.training.settings.rate) == (3, 1e-4)
    assert lifted.results.limits is None


def test_a_strategy_is_cut_for_what_it_adds(bert, untraced):
    options = {"strategy": ["full", "adapters"], "rank": 2048, "max_size": 0.48}
    run = regraft.tune(**DATA, encoder=bert, **options, **QUICK)
    assert {row.method: row.layer for row in run.rows if row.training} == {"full": 3, "adapters": 2}
    assert "layer 3 of bert with adapters" in notes(run)


def test_distil_cuts_or_refuses_its_student(bert, untraced):
    teacher = regraft.probe(**DATA, encoder=bert, layers="last", pick="encoder", quiet=True).folder
    distil = partial(regraft.distil, teacher, student=bert, compare=False, **QUICK)
    run = distil(max_latency=3)
    assert run.saved.layer == 2
    assert "layer 3 of bert" in notes(run)
    with pytest.raises(InputError, match=r"3 layers misses --max-latency 3ms.* Give --layers 2"):
        distil(max_latency=3, layers=3)
    with pytest.raises(InputError, match=r"The cheapest, cut at layer 1, takes 0\.\d+ MB"):
        distil(max_size=0.01)
