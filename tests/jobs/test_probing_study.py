"""Marked words and pairs, suites, larger probes and the controls, on a made-up treebank."""

import json
import random

import numpy as np
import pytest
import torch
from tree_samples import ADJECTIVES, NOUNS, VERBS, sentence, write_treebank

import regraft
from regraft import InputError
from regraft.models.model import Model
from regraft.probing import probers
from regraft.runtime.manifest import read_manifest
from regraft.tuning import probes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    return write_treebank(tmp_path_factory.mktemp("corpora") / "bank")


@pytest.fixture
def probe(encoder_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(probes, "MOST_EPOCHS", 4)
    monkeypatch.setattr(probes, "RATE", 1e-2)

    def run(data, family="bert", **options):
        return regraft.probe(data, **{"encoder": encoder_folder(family), "quiet": True} | options)

    return run


def nouns(count, seed, answer):
    """Only nouns have an answer."""
    chance = random.Random(seed)
    rows = [sentence(chance) for _ in range(count)]
    return [
        {
            "words": [word for word, *_ in row],
            "label": [answer(word) if tag == "NOUN" else None for word, tag, *_ in row],
        }
        for row in rows
    ]


def splits(answer):
    return {"dev": nouns(30, 1, answer), "test": nouns(30, 2, answer)}


def size(word):
    return "long" if len(word) > 5 else "short"


@pytest.mark.parametrize(
    ("kind", "answer", "field"), [("sparse", size, "labels"), ("wordnumber", len, "values")]
)
def test_only_marked_words_are_fitted_and_scored(probe, kind, answer, field, tmp_path):
    held = splits(answer)
    run = probe(nouns(100, 0, answer), kind=kind, layers=0, pick="encoder", **held)
    assert run.saved.test > 97
    assert next(row for row in run.rows if row.method == "lexicon").test > 99
    assert regraft.evaluate(run.model, held["test"], quiet=True).score == run.saved.test
    written = (run.folder / run.saved.predictions).read_text().splitlines()
    assert {len(json.loads(line)["predicted"]) for line in written} == {2}
    exported = regraft.export(run.folder, out=tmp_path / "onnx", quiet=True)
    assert exported.exported.score == pytest.approx(run.saved.test, abs=0.02)
    (found,) = regraft.load(run.model).predict(["the card lost the invoice"])
    wanted = [answer("card"), answer("invoice")]
    assert getattr(found, field)[1::3] == (
        wanted if kind == "sparse" else pytest.approx(wanted, abs=0.6)
    )


def test_a_pair_probe_is_logistic_regression_on_both_words_and_their_product(
    probe, treebank, load, encoder_folder
):
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    from regraft.models.pooling import pooled_layers
    from regraft.tasks.loading import load_task
    from regraft.tasks.reading import Reading

    run = probe(treebank, task="syntax-arc", layers=2, pick="encoder")
    task, encoder = (
        load_task(treebank, reading=Reading.of(task="syntax-arc")),
        load(encoder_folder("bert")),
    )

    def table(examples):
        rows = []
        for item in examples.inputs:
            (vectors,) = pooled_layers(
                encoder, encoder.tokenizer([item], "words"), [("mean", 2)]
            ).values()
            x, y = vectors.numpy()[item.sites.T]
            rows.append(np.hstack([x, y, x * y]))
        return np.concatenate(rows), np.concatenate(examples.targets)

    (train, labels), (test, gold) = table(task.train), table(task.tests["test"])
    scaler = StandardScaler().fit(train)
    # A softmax over two classes shares the penalty between two weight vectors.
    peer = LogisticRegression(C=2 / run.saved.penalty, max_iter=2000)
    wanted = peer.fit(scaler.transform(train), labels).predict(scaler.transform(test))
    found = np.concatenate(
        [each.labels for each in regraft.predict(run.model, treebank / "test.conllu")]
    )
    assert np.mean(found == wanted) > 0.97
    assert 100 * np.mean(found == gold) == pytest.approx(run.saved.test, abs=0.01)


@pytest.mark.parametrize(
    ("name", "layers", "task"),
    [
        ("linear", "mix", "pos"),
        ("mlp", 1, "syntax-label"),
        ("lstm", "mix", "syntax-arc"),
        ("bilstm", 0, "pos"),
    ],
)
def test_every_probe_can_be_handed_over(probe, treebank, name, layers, task, tmp_path, monkeypatch):
    monkeypatch.setattr("regraft.models.probes.BILSTM_WIDTH", 16)
    run = probe(treebank, task=task, probe=name, layers=layers, pick="encoder")
    row, majority = run.saved, next(row for row in run.rows if row.method == "majority")
    assert (row.method, row.layer) == (name, layers)
    assert row.test > majority.test + 15
    assert sum(row.training.mix) == pytest.approx(float(layers == "mix"), abs=1e-3)
    assert (run.folder / row.training.logs[0] / "metrics.jsonl").is_file()
    assert not list(tmp_path.rglob("*.unfinished"))
    assert regraft.evaluate(run.model, treebank / "test.conllu", quiet=True).score == row.test
    exported = regraft.export(run.folder, out=tmp_path / "onnx", quiet=True)
    assert exported.exported.score == row.test
    again = probe(treebank, encoder=None, like=run.folder) if name == "mlp" else run
    assert (again.rows[0].method, again.rows[0].dev) == (name, row.dev)


def test_a_probes_mix_starts_as_the_plain_mean_of_the_layers(probe, treebank):
    from regraft.models.grid import Tensors
    from regraft.models.pooling import pooled_layers

    folder = probe(treebank, task="pos", layers="mix", pick="encoder").model
    trained = Model.load(folder, read_manifest(folder).encoder, torch.device("cpu"))
    model, words = Model(trained.encoder, trained.design), ("the", "overcharged", "card")
    feed = Tensors.of(model.feeder(model.feeder.tokenize([words])), torch.device("cpu"))
    tokenized = model.encoder.tokenizer([words], "words")
    layers = pooled_layers(model.encoder, tokenized, [("mean", layer) for layer in range(4)])
    mean = torch.stack(list(layers.values())).mean(0)
    assert torch.allclose(model.mixed(model.layers(feed))[0], mean, atol=1e-5)


def test_a_pair_model_says_how_to_ask_it(probe, treebank):
    model = regraft.load(probe(treebank, task="syntax-label", layers=0, pick="encoder").model)
    words = ["the", "late", "card", "lost"]
    asked, unasked = model.predict(
        [{"words": words, "pairs": pairs} for pairs in ([(1, 3), (2, 3)], [])]
    )
    assert asked.to_dict() == {"words": words, "pairs": [[1, 3], [2, 3]], "labels": ["det", "amod"]}
    assert unasked.labels == []
    with pytest.raises(InputError, match="labels pairs of words"):
        model.predict(["the late card"])
    with pytest.raises(InputError, match="outside its words, 1 to 4"):
        model.predict([{"words": words, "pairs": [(0, 3)]}])


@pytest.mark.parametrize("strategy", ["full", "frozen"])
def test_pairs_and_word_numbers_can_be_tuned(probe, treebank, encoder_folder, strategy):
    options = {"strategy": strategy, "steps": 40, "rate": 3e-3, "pick": "tuned", "quiet": True}
    run = regraft.tune(probe(treebank, task="syntax-label", layers=1).folder, **options)
    assert run.saved.test > 70
    assert regraft.evaluate(run.model, treebank / "test.conllu", quiet=True).score == run.saved.test
    options |= splits(len) | {"encoder": encoder_folder("bert"), "kind": "wordnumber"}
    assert regraft.tune(nouns(100, 0, len), **options).saved.test > 60


@pytest.fixture
def suite(treebank, tmp_path):
    entries = [f'[[tasks]]\nname = "{name}"\ntask = "{name}"\ndata = "bank"' for name in TASKS]
    entries.append('[[tasks]]\nname = "absent"\ndata = "nowhere.csv"')
    (tmp_path / "mine.toml").write_text("\n".join(entries))
    return {"data": tmp_path / "mine.toml", "corpora": treebank.parent}


TASKS = ["pos", "syntax-arc", "syntax-label"]


def scores(run, task):
    return [(row.layer, row.dev, row.test, row.standing) for row in run.rows if row.task == task]


@pytest.mark.usefixtures("empty_cache")
def test_a_suite_reads_its_sentences_once_and_equals_its_tasks_alone(probe, suite, treebank):
    run = probe(**suite)
    results = run.results
    sentences = {
        tuple(line.split("\t")[1] for line in block.splitlines())
        for file in treebank.iterdir()
        for block in file.read_text().strip().split("\n\n")
    }
    assert results.encoders[0].encoded == len(sentences)
    assert [each.task for each in results.skipped] == ["absent"]
    assert not list(run.folder.rglob("*.safetensors"))
    with pytest.raises(InputError, match="--save-models"):
        print(run.model)
    for task in results.tasks:
        best = run.rows[results.picks[task.name].best]
        assert (best.task, best.standing) == (task.name, "best")
        assert run.rows[task.model.row] is best
        assert (run.folder / best.predictions).with_name("examples.jsonl").is_file()
    assert scores(run, "syntax-arc") == scores(probe(treebank, task="syntax-arc"), "syntax-arc")


def test_several_tasks_of_one_treebank_with_their_models(probe, treebank):
    run = probe(treebank, task=TASKS[:2], layers=1, save_models=True, pick="encoder")
    for task in run.results.tasks:
        found = regraft.evaluate(
            run.folder / "models" / task.name, treebank / "test.conllu", quiet=True
        )
        assert found.score == run.rows[task.model.row].test


@pytest.mark.usefixtures("empty_cache")
def test_a_stopped_suite_repeats_no_fit(probe, suite, monkeypatch):
    fit, calls = probers.fit_candidate, []

    def stopping_once(*arguments):
        calls.append(None)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(probers, "fit_candidate", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        probe(**suite)
    assert probe(**suite).results.encoders[0].encoded == 0
    assert len(calls) == 3 * 4 + 1


def test_layers_are_compared_on_a_sample_and_the_best_is_refitted(probe, treebank):
    rows = [row for row in probe(treebank, task="syntax-arc", sample=300).rows if not row.baseline]
    (best,) = (row for row in rows if row.sampled.refitted)
    assert best.sampled.dev == max(row.sampled.dev for row in rows)
    assert best.dev > best.sampled.dev
    assert all(300 <= row.sampled.targets < 320 for row in rows)
    assert all(row.test == row.sampled.test for row in rows if row is not best)


@pytest.mark.usefixtures("empty_cache")
def test_a_stored_refit_serves_only_its_own_penalty(probe, treebank, monkeypatch):
    clean = scores(probe(treebank, task="syntax-arc", sample=900), "syntax-arc")
    monkeypatch.setattr(probers.Solving, "forget", lambda self: None)
    probe(treebank, task="syntax-arc", sample=20)
    assert scores(probe(treebank, task="syntax-arc", sample=900), "syntax-arc") == clean


def test_every_diagnosis_is_on_the_same_sample(probe, treebank, one_hot, encoder_folder):
    options = {"encoder": [encoder_folder("bert"), one_hot], "sample": 300, "code_length": True}
    run = probe(treebank, task="pos", layers="0,1", **options)
    assert len({row.code.targets for row in run.rows if not row.baseline}) == 1


def test_a_control_keeps_the_tasks_metric(probe, one_hot):
    def rare(word):
        return "yes" if word in NOUNS[:2] else "no"

    options = {"encoder": one_hot, "kind": "sparse", "metric": "f1", "control": True}
    row = probe(nouns(100, 0, rare), **options, **splits(rare)).rows[0]
    assert (row.control.metric, row.control.real) == ("f1", row.test)


@pytest.fixture
def one_hot(tmp_path):
    words = ["the", *NOUNS, *VERBS, *ADJECTIVES]
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, np.eye(16), strict=True)]
    (tmp_path / "one-hot.txt").write_text("\n".join(lines))
    return tmp_path / "one-hot.txt"


def test_knowing_the_word_solves_the_control_task(probe, treebank, one_hot):
    row = probe(treebank, task="pos", encoder=one_hot, control=True).rows[0]
    assert (row.control.real, row.control.control, row.control.selectivity) == (100, 100, 0)


def test_the_control_for_arcs_attaches_each_type_in_one_way(treebank):
    from regraft.tasks.controls import control_of
    from regraft.tasks.loading import load_task
    from regraft.tasks.reading import Reading
    from regraft.tasks.splits import Corpus

    corpus = Corpus(load_task(treebank, reading=Reading.of(task="syntax-arc")))
    control, ways = control_of(corpus, corpus.parts[0], 0), {}
    for words, labels in zip(control.inputs, control.targets, strict=True):
        assert set(labels[0::2]) == {corpus.task.positive} != set(labels[1::2])
        for (child, head), (_, other) in zip(words.sites[0::2], words.sites[1::2], strict=True):
            places = {"self": child, "first": 0, "last": len(words) - 1}
            fitting = {way for way, place in places.items() if place == head}
            ways[words[child]] = ways.get(words[child], fitting) & fitting
            assert other in set(places.values()) - {head}
    assert all(ways.values())
    assert set().union(*ways.values()) == {"self", "first", "last"}


@pytest.mark.parametrize("name", ["linear", "mlp"])
def test_the_online_code_compresses_real_labels_and_not_random_ones(probe, one_hot, name):
    def compression(answer):
        options = {"encoder": one_hot, "kind": "sparse", "code_length": True, "probe": name}
        code = probe(nouns(200, 0, answer), **options, **splits(answer)).rows[0].code
        assert code.targets == 400
        assert code.compression == pytest.approx(400 / (1000 * code.kbits), rel=0.03)
        return code.compression

    coin = random.Random(0)
    assert compression(size) > 4
    assert 0.8 < compression(lambda word: coin.choice("ab")) < 1.02


def test_perplexity_of_word_identity_is_the_bigram_models(probe, treebank, one_hot):
    from collections import Counter
    from itertools import pairwise

    def bigrams(split):
        blocks = (treebank / f"{split}.conllu").read_text().strip().split("\n\n")
        sentences = [[line.split("\t")[1] for line in block.splitlines()] for block in blocks]
        return [pair for words in sentences for pair in pairwise([*words, None])]

    pairs, words = Counter(bigrams("train")), Counter(first for first, _ in bigrams("train"))
    logs = [np.log((pairs[pair] + 0.1) / (words[pair[0]] + 1.7)) for pair in bigrams("test")]
    found = probe(treebank, task="pos", encoder=one_hot, perplexity=True).results.encoders[0]
    assert found.perplexity.layers[0] == pytest.approx(np.exp(-np.mean(logs)), rel=0.1)
    assert found.perplexity.unigram > 1.5 * found.perplexity.layers[0]


@pytest.mark.parametrize(("family", "directions"), [("gpt2", 1), ("elmo", 2)])
def test_no_layer_sees_the_word_that_it_predicts(probe, family, directions):
    chance = random.Random(0)
    rows = [{"words": chance.choices(NOUNS, k=12), "tags": ["A", "B"] * 6} for _ in range(260)]
    run = probe(rows[:200], family, dev=rows[200:230], test=rows[230:], perplexity=True)
    found = run.results.encoders[0].perplexity
    assert (found.directions, list(found.layers)) == (directions, [0, 1, 2, 3])
    assert min(found.layers.values()) > 0.9 * len(NOUNS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perplexity": True}, "has seen the words that it would predict"),
        ({"probe": "mlp", "refit": True}, "--refit is for linear probes"),
        ({"probe": "svm"}, "--probe 'svm' is not one of"),
        ({"corpora": "."}, "DATA is no suite"),
        ({"sample": -1}, "--sample is a whole number"),
    ],
)
def test_mistakes(probe, treebank, options, message):
    with pytest.raises(InputError, match=message):
        probe(treebank, task="pos", **options)


def test_texts_take_an_mlp_on_a_mix_but_nothing_that_needs_words(probe):
    import tiny

    held = {"dev": tiny.rows("pair", 40, 1), "test": tiny.rows("pair", 40, 2)}
    run = probe(tiny.rows("pair", 80), probe="mlp", layers="mix", pick="encoder", **held)
    assert [row.pairing for row in run.rows[:2]] == ["joined", "apart"]
    assert regraft.evaluate(run.model, held["test"], quiet=True).score == run.saved.test
    for options in ({"probe": "lstm"}, {"control": True}):
        with pytest.raises(InputError, match="is for word labels"):
            probe(tiny.rows("class", 50), **options)
