import json
import shlex
import shutil
import signal
import subprocess
import sys

import jsonl
import numpy as np
import pytest
import tiny

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.metrics.spans import split_tag
from regraft.probing import lineup
from regraft.training.stepping import Stepper

pytestmark = pytest.mark.slow


def noisy(kind, count, seed):
    """One example in five has the label of another, so that no score is a round 100."""
    rows = tiny.rows(kind, count, seed)
    for row, other in zip(rows[::5], rows[1::5], strict=True):
        row["label"] = row["label"][::-1] if "tokens" in row else other["label"]
    return rows


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.safetensors")}


def trained(run):
    return [row for row in run.rows if row.training]


@pytest.fixture
def tune(encoder_folder, tmp_path, monkeypatch):
    """Tunes on 160 rows of a kind, with a dev and a test file, unless told otherwise."""
    monkeypatch.chdir(tmp_path)

    def run(kind="class", family="bert", **options):
        train, dev, test = (
            jsonl.write(tmp_path / f"{name}.jsonl", noisy(kind, count, seed))
            for seed, (name, count) in enumerate([("train", 160), ("dev", 60), ("test", 60)])
        )
        usual = {"data": train, "dev": dev, "test": test, "steps": 8, "quiet": True}
        return regraft.tune(**usual | {"encoder": encoder_folder(family)} | options)

    return run


@pytest.mark.parametrize(
    ("kind", "strategy"),
    [
        ("class", "full"),
        ("class", "chain-thaw"),
        ("multilabel", "ulmfit"),
        ("number", "lora"),
        ("pair", "frozen"),
        ("tags", "frozen"),
        ("spans", "adapters"),
    ],
)
def test_it_learns_and_the_moved_model_gives_the_reported_answers(kind, strategy, tune, tmp_path):
    rate = None if strategy == "frozen" else 0.005
    steps = 200 if strategy in ("ulmfit", "adapters") else 80
    run = tune(kind, strategy=strategy, steps=steps, rate=rate, pick="tuned")
    assert run.saved.method == strategy
    assert run.saved.test > run.results.tasks[0].chance + 15
    assert any(row.method == "linear" for row in run.rows)
    model = shutil.move(run.model, tmp_path / "moved")
    assert regraft.evaluate(model, "test.jsonl").score == pytest.approx(run.saved.test, abs=0.02)
    stored = [
        each for each in jsonl.read(run.folder / run.saved.predictions) if each["split"] == "test"
    ]
    for prediction, entry in zip(regraft.predict(model, "test.jsonl"), stored, strict=True):
        if kind == "number":
            assert prediction.value == pytest.approx(entry["predicted"], abs=1e-3)
        else:
            assert (prediction.label or prediction.labels) == entry["predicted"]
        if kind == "class":
            assert prediction.scores[prediction.label] == pytest.approx(
                entry["confidence"], abs=1e-4
            )
    assert strategy in (model / "README.md").read_text(encoding="utf-8")
    assert len(jsonl.read(run.folder / run.saved.training.logs[0] / "metrics.jsonl")) > 40
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["train"]


def test_a_new_offline_process_gives_the_same_probabilities(tune, tmp_path, monkeypatch):
    run = tune(strategy="lora", layers=2, prefix="query: ", pick="tuned")
    here = regraft.load(run.model).predict(["Well,it's fine!", "query: Well,it's fine!"])
    assert (run.saved.layer, here[0]) == (2, here[1])
    assert max(row.layer or 0 for row in run.rows) == 2
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [sys.executable, "-m", "regraft", "predict", shutil.move(run.model, tmp_path / "m")]
    done = subprocess.run(command, input=b"Well,it's fine!\n", capture_output=True, check=True)
    assert json.loads(done.stdout)["scores"] == pytest.approx(here[0].scores, abs=1e-5)


def test_the_verdict_across_seeds_and_its_report(tune):
    run = tune(strategy=["full", "adapters"], seeds=2, steps=2, rate=1e-7)
    verdict = run.results.tasks[0].verdict
    assert [(row.method, row.training.seed) for row in trained(run)] == [
        ("full", 0),
        ("full", 1),
        ("adapters", 0),
        ("adapters", 1),
    ]
    probe = run.rows[verdict.frozen]
    assert probe.dev == max(row.dev for row in run.rows if row.method == "linear")
    for contest in verdict.contests:
        mean = np.mean([run.rows[index].dev for index in contest.rows])
        assert contest.gain == pytest.approx(mean - probe.dev, abs=0.02)
        assert contest.gain < 0
    assert (run.saved, run.results.tasks[0].model.pick) == (probe, "frozen")
    page = run.report.read_text(encoding="utf-8")
    assert "the mean of 2 seeds" in page
    assert "Dev score against training time" in page


def test_a_collapse_is_said(tune):
    rows = [
        row | {"text": f"same {'⁂' * (n % 9 + 1)}"} for n, row in enumerate(tiny.rows("class", 160))
    ]
    run = tune(data=rows, dev=rows[:60], test=rows[:60], metric="accuracy")
    assert trained(run)[0].training.collapsed
    assert any("full collapsed" in each for each in run.results.tasks[0].warnings)
    assert "collapsed to one answer" in run.report.read_text(encoding="utf-8")


def test_few_rows_are_cross_validated_and_no_fold_chooses_its_weights(tune):
    run = tune("spans", dev=None, test=None, steps=12, pick="tuned")
    training = run.saved.training
    assert (training.fits, training.chosen_step, run.saved.corrected) == (5, 12, True)
    assert run.results.tasks[0].model.fitted_on == 160
    assert len(list((run.folder / "logs").iterdir())) == 6
    assert sorted(each["example"] for each in jsonl.read(run.folder / run.saved.predictions)) == [
        *range(160)
    ]


def test_test_labels_choose_nothing(tune):
    first = tune(pick="tuned")
    other = tune(pick="tuned", test=[row | {"label": "app"} for row in noisy("class", 50, 7)])
    assert [row.dev for row in first.rows] == [row.dev for row in other.rows]
    for ours, theirs in zip(
        *(regraft.predict(each.model, "dev.jsonl") for each in (first, other)), strict=True
    ):
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-5)


def test_a_barely_trained_crf_gives_only_valid_sequences(tune):
    entities = tiny.EXAMPLES / "entities.conll"
    run = tune(data=entities, dev=entities, test=entities, steps=1, pick="tuned")
    assert run.saved.training.settings.crf
    for prediction in regraft.predict(run.model, entities):
        tags = [split_tag(tag) for tag in ["O", *prediction.labels]]
        assert all(role != "I" or kind == tags[n][1] for n, (role, kind) in enumerate(tags[1:]))


@pytest.mark.parametrize("strategy", ["full", "frozen"])
def test_a_parser(strategy, tune, tmp_path):
    def treebank(name, count, seed):
        """Each word hangs from the sentence's `crash`."""
        blocks = []
        for number, row in enumerate(tiny.rows("class", count, seed)):
            words = [word for word in row["text"].split() if word != "crash"]
            words.insert(root := number % len(words), "crash")
            arcs = [
                (0, "root")
                if word == "crash"
                else (root + 1, "det" if word in tiny.FILLER else "obj")
                for word in words
            ]
            blocks += [
                f"{n}\t{word}\t_\t_\t_\t_\t{head}\t{relation}\t_\t_\n"
                for n, (word, (head, relation)) in enumerate(zip(words, arcs, strict=True), 1)
            ] + ["\n"]
        (tmp_path / name).write_text("".join(blocks))
        return name

    data, dev, test = (treebank(f"{seed}.conllu", 60, seed) for seed in range(3))
    run = tune(
        data=data,
        dev=dev,
        test=test,
        strategy=strategy,
        steps=40,
        pick="tuned",
        label=["head", "deprel"],
    )
    assert [row.method for row in run.rows] == ["linear", strategy]
    assert run.saved.test > 80
    assert regraft.evaluate(run.model, test).score == pytest.approx(run.saved.test, abs=0.01)
    parsed = regraft.predict(run.model, test, out="parsed.conllu")
    assert regraft.evaluate(run.model, parsed).score == 100
    with pytest.raises(InputError, match="regraft tune"):
        regraft.probe(data, kind="tree")


@pytest.mark.parametrize(
    ("asked", "stop"),
    [
        ({"strategy": "ulmfit", "family": "gpt2", "layers": 2}, 14),
        ({"strategy": "ulmfit", "family": "gpt2", "layers": 2, "auxiliary": 0.5}, 19),
        ({"strategy": "lora"}, 19),
        ({"strategy": "frozen"}, 19),
    ],
)
def test_after_ctrl_c_the_same_call_ends_with_the_same_weights(
    asked, stop, tune, tmp_path, monkeypatch
):
    options = {"kind": "spans", "steps": 12, "seeds": 2, "pick": "tuned", **asked}
    whole = tune(out="whole", **options)
    take, calls = Stepper.take, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == stop:
            signal.raise_signal(signal.SIGINT)
        return take(*arguments)

    monkeypatch.setattr(Stepper, "take", counted)
    with pytest.raises(KeyboardInterrupt):
        tune(out="parts", **options)
    assert not (tmp_path / "parts").exists()
    parts = tune(out="parts", **options)
    assert len(calls) == 24
    assert files(parts.model) == files(whole.model)
    for ours, theirs in zip(trained(parts), trained(whole), strict=True):
        assert jsonl.read(parts.folder / ours.predictions) == jsonl.read(
            whole.folder / theirs.predictions
        )
    assert not (tmp_path / "parts.unfinished").exists()


def test_a_budget_becomes_a_step_count_once(tune, monkeypatch):
    speeds, take = iter([1.0, 0.01]), Stepper.take
    monkeypatch.setattr("regraft.tuning.budget.seconds_per_step", lambda *_: next(speeds))
    monkeypatch.setattr(Stepper, "take", lambda *_: signal.raise_signal(signal.SIGINT) or take(*_))
    with pytest.raises(KeyboardInterrupt):
        tune(steps=None, budget="20s")
    monkeypatch.setattr(Stepper, "take", take)
    run = tune(steps=None, budget="20s")
    assert trained(run)[0].training.steps == 12  # The other 7.5 seconds are for scoring.
    assert any("--budget allows 12 of the" in each for each in run.results.tasks[0].warnings)
    assert "--budget cut its training to 12 steps" in run.report.read_text(encoding="utf-8")


def test_a_budget_pays_for_the_language_model_too(tune, monkeypatch):
    def speed(model, stage, options):
        return 3.0 if stage.name == "language model" else 1.0

    monkeypatch.setattr("regraft.tuning.budget.seconds_per_step", speed)
    run = tune(family="gpt2", steps=None, epochs=2, lm_epochs=2, budget="47s")
    (row,) = trained(run)
    # Scoring takes 7.5 seconds for the task, and 18.75 for the language model.
    assert (row.training.modelling.steps, row.training.steps) == (5, 5)


def test_ulmfit_models_the_text_first_and_like_repeats_it(tune):
    run = tune(family="gpt2", strategy="ulmfit", steps=14, auxiliary=0.5, pick="tuned")
    training, modelling = run.saved.training, run.saved.training.modelling
    assert (modelling.objective, modelling.steps, training.steps) == ("next-word", 4, 10)
    assert training.curve[0].seconds >= modelling.seconds > 0
    log = jsonl.read(run.folder / training.logs[0] / "language-model" / "metrics.jsonl")
    assert log[-1]["dev_loss"] == pytest.approx(modelling.curve[-1].dev_loss, abs=1e-4)
    page = run.report.read_text(encoding="utf-8")
    assert "Loss as a language model" in page
    assert f">{modelling.before:.2f}<" in page
    again = tune(encoder=None, steps=None, like=run.folder, pick="tuned")
    assert files(again.model) == files(run.model)
    plain = tune(encoder=None, like=run.folder, lm_epochs=0, auxiliary=0, pick="tuned").saved
    assert (plain.training.modelling, plain.training.steps) == (None, 8)
    assert (plain.parameters, plain.operations) == (run.saved.parameters, run.saved.operations)


def test_each_fold_has_its_own_stage_and_a_new_head_is_announced(tune):
    run = tune(family="gpt2", dev=None, test=None, layers=2, lm_epochs=0.2, steps=5, pick="tuned")
    assert (run.saved.training.modelling.steps, run.saved.training.steps) == (2, 3)
    assert len(list(run.folder.glob("logs/*/language-model/metrics.jsonl"))) == 6
    assert any("cut at layer 2, so it has no head" in w for w in run.results.tasks[0].warnings)


def test_word_vectors_skip_the_stage(tune):
    run = tune(family="vectors", strategy="ulmfit")
    (row,) = trained(run)
    assert (row.training.modelling, row.training.steps) == (None, 8)
    assert any("skips its language-model stage" in w for w in run.results.tasks[0].warnings)


def test_from_takes_a_pretraining_run(tune):
    texts = [row["text"] for row in tiny.rows("class", 200)]
    sizes = {"width": 32, "vocabulary": 300, "steps": 2}
    earlier = regraft.pretrain("lstm-lm", data=texts, quiet=True, **sizes)
    (row,) = trained(tune(encoder=None, from_=earlier.folder, strategy="ulmfit"))
    assert (row.encoder, row.training.modelling.new_head) == (str(earlier.folder), False)


def test_divergence_stops_the_run(tune, tmp_path):
    with pytest.raises(InputError, match=r"not finite.*lower --rate"):
        tune(rate=1e30)
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["train.unfinished"]


def test_carrying_on_from_a_probe_run_needs_only_its_folder(tune, encoder_folder, tmp_path):
    data = jsonl.write(tmp_path / "big.jsonl", noisy("class", 2000, 0))
    encoders = [encoder_folder("bert"), encoder_folder("gpt2")]
    probed = regraft.probe(data, encoder=encoders, seed=5, window=32, quiet=True)
    data.unlink()
    run = regraft.tune(probed.folder, steps=2, quiet=True)
    examples = "predictions/examples.jsonl"
    assert jsonl.read(run.folder / examples) == jsonl.read(probed.folder / examples)
    best = max((row for row in probed.rows if not row.baseline), key=lambda row: row.dev)
    assert run.rows[run.results.tasks[0].verdict.frozen].dev == best.dev
    assert {each.encoder for each in run.results.tasks[0].verdict.trials} == set(map(str, encoders))
    assert {(each.window, each.encoded) for each in run.results.encoders} == {(32, 0)}
    with pytest.raises(InputError, match="--metric does not apply"):
        regraft.tune(probed.folder, metric="accuracy")


@pytest.mark.parametrize(
    ("rows", "strategy", "in_trial"),
    [(160, "full", 3), (160, "ulmfit", 4 + 2), (40, "full", 2 * 3)],
)
def test_a_trial_chooses_the_encoder_which_ends_as_if_tuned_alone(
    rows, strategy, in_trial, encoder_folder, tmp_path, monkeypatch
):
    data, dev, test = (
        jsonl.write(tmp_path / f"{seed}.jsonl", noisy("class", rows, seed)) for seed in range(3)
    )
    encoders = [encoder_folder("bert"), encoder_folder("gpt2")]
    held = {"test": test} | ({"dev": dev} if rows > 100 else {})
    probed = regraft.probe(data, **held, encoder=encoders, out=tmp_path / "probed", quiet=True)
    options = {"strategy": strategy, "steps": 12, "pick": "tuned", "quiet": True}
    options |= {"lm_epochs": 0.4} if strategy == "ulmfit" else {}
    take, calls = Stepper.take, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == in_trial + 1:
            signal.raise_signal(signal.SIGINT)
        return take(*arguments)

    monkeypatch.setattr(Stepper, "take", counted)
    with pytest.raises(KeyboardInterrupt):
        regraft.tune(probed.folder, out=tmp_path / "chosen", **options)
    run = regraft.tune(probed.folder, out=tmp_path / "chosen", **options)
    steps, (leader, second) = len(calls), run.results.tasks[0].verdict.trials
    assert (leader.dev, -leader.dev_loss) >= (second.dev, -second.dev_loss)
    assert [row.encoder for row in trained(run)] == [leader.encoder]
    assert 4 * second.step == second.steps
    assert "was tuned only for a trial" in run.report.read_text(encoding="utf-8")
    alone = regraft.tune(probed.folder, encoder=leader.encoder, out=tmp_path / "alone", **options)
    assert steps == len(calls) - steps + in_trial
    assert files(run.model) == files(alone.model)
    assert not alone.results.tasks[0].verdict.trials
    assert not list(tmp_path.glob("*.unfinished"))


def test_a_second_choice_that_the_settings_do_not_suit_is_passed_over(
    tune, encoder_folder, monkeypatch
):
    encoders = [str(encoder_folder(family)) for family in ("bert", "albert")]
    monkeypatch.setattr(lineup, "default_encoders", lambda *_, **__: encoders)
    monkeypatch.setattr("regraft.jobs.tune._worth_tuning", lambda *_, **__: encoders)
    run = tune(encoder=None, freeze=1, steps=2)
    assert [row.encoder for row in trained(run)] == encoders[:1]
    assert any("share their weights" in each for each in run.results.tasks[0].warnings)


def test_no_examples_leaves_no_text_to_carry_on_from(tune):
    run = tune(examples=False)
    text = jsonl.read(run.folder.parents[1] / "dev.jsonl")[0]["text"].encode()
    assert not any(text in path.read_bytes() for path in run.folder.rglob("*.*"))
    with pytest.raises(InputError, match="holds no texts"):
        regraft.tune(run.folder)


def test_like_repeats_the_winner_and_from_starts_at_it(tune, tmp_path):
    first = tune(
        strategy="adapters",
        rank=4,
        layers=2,
        freeze=1,
        pooling="first",
        metric="accuracy",
        pick="tuned",
    )
    again = tune(encoder=None, steps=None, like=first.folder, pick="tuned")
    assert again.saved.training.settings == first.saved.training.settings
    assert files(again.model) == files(first.model)
    with pytest.raises(InputError, match="regraft tune --like"):
        regraft.probe("train.jsonl", like=first.folder)
    onward = tune("spans", encoder=None, from_=first.folder, rate=1e-12, pick="tuned")
    assert regraft.load(onward.model).kind == "spans"
    from safetensors.numpy import load_file

    before, after = (
        load_file(each.model / "encoder/adapters.safetensors") for each in (first, onward)
    )
    assert any(weight.any() for name, weight in before.items() if "up" in name)
    for name, weight in before.items():
        np.testing.assert_allclose(after[name], weight, atol=1e-8)


def test_like_hands_over_the_probe_when_the_same_settings_fail(tune):
    again = tune(encoder=None, steps=None, like=tune(pick="tuned", rate=5.0).folder)
    assert again.saved.method == "linear"
    assert any("--like did badly" in each for each in again.results.tasks[0].warnings)


def test_examples_that_a_model_has_met_are_not_taken_for_new(tune, tmp_path):
    first = tune(pick="tuned")
    onward = regraft.probe("train.jsonl", encoder=first.folder, layers=1, quiet=True)
    assert any("so its scores are too high" in each for each in onward.results.tasks[0].warnings)
    (warning,) = regraft.evaluate(first.folder, "train.jsonl", quiet=True).warnings
    assert "says nothing about new text" in warning
    regraft.export(first.folder, out="small", int8=True, data="train.jsonl", quiet=True)
    assert json.loads((tmp_path / "small" / "regraft.json").read_text())["score"] is None


def test_a_run_finds_its_local_encoder_from_another_folder(tune, tmp_path, monkeypatch):
    tiny.save_encoder("bert", tmp_path / "local")
    first = tune(encoder="local").folder.resolve()
    monkeypatch.chdir(first)
    again = regraft.tune(first, steps=1, out=tmp_path / "again", quiet=True)
    assert again.rows[0].encoder == str((tmp_path / "local").resolve())


def test_like_a_frozen_winner_tunes_nothing(tune):
    first = tune(pick="frozen", pooling="max")
    options = {"dev": "dev.jsonl", "like": first.folder, "quiet": True}
    for job in (regraft.tune, regraft.probe):
        (row,) = [each for each in job("train.jsonl", **options).rows if not each.baseline]
        assert (row.layer, row.pooling, row.dev) == (first.saved.layer, "max", first.saved.dev)


def test_the_stated_command_repeats_the_run(tune, capsys):
    run = tune("tags", strategy=["full", "lora"], crf=True, rate=0.002, pick="tuned", seed=3)
    main([*shlex.split(run.results.invocation)[1:], "--out", "again"])
    assert files(run.folder.parents[1] / "again" / "model") == files(run.model)
    assert "gain (95%)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "ulmfitt"}, "Did you mean 'ulmfit'"),
        ({"epochs": 2}, "both set the length"),
        ({"steps": 0}, "--steps is a whole number, 1 or more"),
        ({"batch_size": 2.5}, "--batch-size is a whole number"),
        ({"rate": float("nan")}, "--rate is a number above 0"),
        ({"budget": "10"}, "such as 90s"),
        ({"crf": True}, "--crf is for tags and spans"),
        ({"rank": 4}, "--rank is for"),
        ({"freeze": 1, "strategy": "frozen"}, "--freeze is for"),
        ({"freeze": 9}, "past the top"),
        ({"lm_epochs": -1}, "--lm-epochs is a number, 0 or more"),
        ({"lm_epochs": 1}, "takes 10 steps, and --steps 8 leaves none"),
        ({"auxiliary": 0.5, "strategy": "frozen"}, "--auxiliary is for"),
        ({"auxiliary": 0.5}, "has no mask token"),
        ({"auxiliary": 0.5, "family": "vectors"}, "is no language model. Leave out --auxiliary"),
        ({"auxiliary": 0.5, "family": "gpt2", "freeze": 3}, "--freeze 3 holds every layer"),
        ({"from_": "absent"}, "is not a folder"),
    ],
)
def test_mistakes_in_the_call(tune, options, message):
    with pytest.raises(InputError, match=message):
        tune(**options)
