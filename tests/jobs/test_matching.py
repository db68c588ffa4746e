"""Similarity and retrieval, from files to a ranking, a saved model and its vectors."""

import json
import shutil
from functools import cache

import jsonl
import matching_samples as samples
import numpy as np
import pytest
import pytrec_eval
import tiny
import tiny_sentences
import torch
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import regraft
from regraft.models.matcher import Matcher
from regraft.objectives.base import Draw
from regraft.objectives.matching import AnsweredQueries
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.splits import Corpus

pytestmark = pytest.mark.slow

both_kinds = pytest.mark.parametrize("kind", ["similarity", "retrieval"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matching")
    (folder / "similarity").mkdir()
    for seed, (name, count) in enumerate({"train": 200, "dev": 60, "test": 60}.items()):
        jsonl.write(folder / "similarity" / f"{name}.jsonl", samples.pairs(count, seed))
    samples.beir(folder / "retrieval")
    return folder


@pytest.fixture(scope="module")
def encoders(encoder_folder, folder):
    @cache
    def made(name):
        if name == "dense":
            steps = [lambda: modules.Dense(tiny.WIDTH, 24), modules.Normalize]
            how = {"steps": steps, "prompts": tiny_sentences.PROMPTS}
            return tiny_sentences.save(encoder_folder("bert"), folder / name, **how)
        if name == "weighted":
            return tiny_sentences.save(encoder_folder("bert"), folder / name, "weightedmean")
        return encoder_folder(name)

    return made


@pytest.fixture(scope="module")
def run_of(folder, encoders, tmp_path_factory):
    @cache
    def run(kind, encoder="bert", job="probe", **how):
        how.setdefault("pick", "encoder" if job == "probe" else "tuned")
        how |= {"kind": kind, "encoder": encoders(encoder), "quiet": True}
        return getattr(regraft, job)(folder / kind, out=tmp_path_factory.mktemp("r") / "run", **how)

    return run


def held_out(folder, kind):
    return folder / kind / "test.jsonl" if kind == "similarity" else folder / kind


def judged_outside(folder, kind, encode):
    """By scipy or trec_eval. `encode` takes texts and the name of a prompt."""

    def unit(texts, prompt):
        return torch.nn.functional.normalize(torch.tensor(encode(texts, prompt))).numpy()

    if kind == "similarity":
        rows = jsonl.read(held_out(folder, kind))
        first, second = (unit([row[side] for row in rows], None) for side in ("first", "second"))
        return 100 * spearmanr((first * second).sum(1), [row["score"] for row in rows]).statistic
    qrels = samples.judgements(folder / kind / "qrels" / "test.tsv")
    corpus = jsonl.read(folder / kind / "corpus.jsonl")
    queries = [q for q in jsonl.read(folder / kind / "queries.jsonl") if q["_id"] in qrels]
    documents = unit([f"{each['title']} {each['text']}" for each in corpus], "document")
    cosines = unit([each["text"] for each in queries], "query") @ documents.T
    run = {
        query["_id"]: {each["_id"]: float(score) for each, score in zip(corpus, row, strict=True)}
        for query, row in zip(queries, cosines, strict=True)
    }
    found = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(run)
    return 100 * np.mean([each["ndcg_cut_10"] for each in found.values()])


def embedder(model, **how):
    return lambda texts, prompt: (
        regraft.embed(model, texts, prompt=prompt, quiet=True, **how).vectors
    )


def library(model):
    opened = SentenceTransformer(str(model), device="cpu")
    return lambda texts, prompt: opened.encode(texts, prompt_name=prompt)


def near(score):
    return pytest.approx(score, abs=0.02)


@both_kinds
def test_every_layer_is_ranked_as_embed_gives_it_beside_a_baseline(run_of, folder, encoders, kind):
    *layers, baseline = run_of(kind).rows
    assert [row.layer for row in layers] == list(range(tiny.DEPTH + 1))
    assert baseline.baseline
    assert baseline.interval[0] > run_of(kind).results.tasks[0].chance
    for row in layers[::2]:
        encode = embedder(encoders("bert"), layers=row.layer)
        assert row.test == near(judged_outside(folder, kind, encode))
        assert row.interval[0] < row.test < row.interval[1]


@both_kinds
@pytest.mark.parametrize("name", ["dense", "weighted"])
def test_a_sentence_model_scores_as_in_its_library(run_of, folder, encoders, kind, name):
    wanted = judged_outside(folder, kind, library(encoders(name)))
    own = run_of(kind, name).rows[-2]
    assert (own.pooling, own.test) == ("own head" if name == "dense" else None, near(wanted))
    alone = regraft.evaluate(encoders(name), held_out(folder, kind), kind=kind, quiet=True)
    assert alone.score == near(wanted)


@both_kinds
@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("bert", {"layers": 1, "window": 12, "pooling": "max", "prefix": "my "}),
        ("dense", {}),
        ("gpt2", {"layers": 2}),
        ("vectors", {}),
    ],
)
def test_a_moved_model_gives_the_winners_score_and_vectors(
    run_of, folder, kind, name, how, tmp_path
):
    run = run_of(kind, name, **how)
    model = shutil.copytree(run.model, tmp_path / "moved")
    assert regraft.evaluate(model, held_out(folder, kind), quiet=True).score == near(run.saved.test)
    assert judged_outside(folder, kind, embedder(model)) == near(run.saved.test)


@both_kinds
def test_tuning_gains_and_its_model_loads_in_the_library(run_of, folder, kind):
    run = run_of(kind, "dense", "tune", steps=100, rate=5e-3)
    assert run.saved.method == "full"
    assert run.saved.test > run.rows[run.results.tasks[0].verdict.frozen].test + 10
    assert regraft.evaluate(run.model, held_out(folder, kind), quiet=True).score == near(
        run.saved.test
    )
    assert judged_outside(folder, kind, library(run.model / "encoder")) == near(run.saved.test)


@pytest.mark.parametrize("strategy", ["lora", "adapters"])
def test_added_weights_are_trained_on_a_cut_encoder_and_saved(run_of, folder, strategy):
    run = run_of(
        "retrieval", job="tune", strategy=strategy, layers=1, window=12, steps=8, rate=0.05
    )
    assert run.saved.test != run.rows[1].test
    assert judged_outside(folder, "retrieval", embedder(run.model)) == near(run.saved.test)


@both_kinds
def test_other_runs_can_follow_from_one(run_of, folder, kind, tmp_path):
    first = run_of(kind, "dense")
    again = regraft.probe(folder / kind, like=first.folder, out=tmp_path / "a", pick="encoder")
    assert again.saved.test == first.saved.test
    tuned = regraft.tune(first.folder, steps=2, out=tmp_path / "b", quiet=True)
    assert tuned.rows[tuned.results.tasks[0].verdict.frozen].test == first.saved.test


def test_test_queries_decide_nothing(run_of, folder, encoders, tmp_path):
    data = shutil.copytree(folder / "retrieval", tmp_path / "other")
    (data / "qrels" / "test.tsv").write_text("test0\td1\t1\ntest1\td2\t1\n")
    run = regraft.probe(data, encoder=encoders("bert"), out=tmp_path / "run", quiet=True)
    usual = run_of("retrieval")
    assert [(r.dev, r.standing) for r in run.rows] == [(r.dev, r.standing) for r in usual.rows]


@pytest.mark.parametrize("pick", ["encoder", "best"])
def test_predict_searches_the_runs_documents_or_others(run_of, folder, pick, tmp_path):
    run = run_of("retrieval", pick=pick)
    assert run.saved.baseline == (pick == "best")
    queries = {q["_id"]: q["text"] for q in jsonl.read(folder / "retrieval" / "queries.jsonl")}
    kept = jsonl.read(run.folder / run.saved.predictions)[-1]["predicted"]
    found, blank = regraft.load(run.model).predict([queries["test29"], ""])
    assert [each.id for each in found.documents] == kept
    assert blank.to_dict() == {"documents": None, "blank": True}
    (tmp_path / "new.txt").write_text("driver box\nrefund card price\nlogin screen\n")
    (new,) = regraft.predict(run.model, ["refund card price"], documents=tmp_path / "new.txt")
    assert (new.documents[0].id, new.documents[0].text) == ("2", "refund card price")


def test_without_examples_a_run_holds_ids_and_no_text(run_of):
    run = run_of("retrieval", examples=False, layers=1)
    for file in [run.report, *run.folder.glob("*.json*"), *run.folder.glob("*/*.jsonl")]:
        assert b"invoice" not in file.read_bytes(), file
    assert regraft.load(run.model).predict(["refund"])[0].documents[0].text is None


def test_a_yes_or_no_is_scored_by_average_precision_and_predicted(encoders, tmp_path):
    rows = [row | {"score": "same" if row["score"] > 2 else "other"} for row in samples.pairs(150)]
    how = {"kind": "similarity", "encoder": encoders("vectors"), "pick": "encoder", "quiet": True}
    with pytest.raises(regraft.InputError, match="--positive"):
        regraft.probe(rows, out=tmp_path / "run", **how)
    run = regraft.probe(rows, positive="same", out=tmp_path / "run", **how)
    assert (run.results.tasks[0].metric, run.saved.corrected) == ("average_precision", True)
    assert regraft.evaluate(run.model, rows, quiet=True).score == near(run.saved.dev)
    same, other = regraft.load(run.model).predict([("late box", "box late"), ("card", "login")])
    assert (same.label, same.value, other.label) == (True, pytest.approx(1), False)


def test_two_columns_are_cross_validated_when_tuned(encoders, tmp_path):
    rows = [{"question": r["first"], "answer": r["second"]} for r in samples.pairs(60)]
    run = regraft.tune(rows, encoder=encoders("bert"), steps=2, pick="tuned", out=tmp_path / "run")
    assert (run.results.tasks[0].kind, run.saved.training.fits) == ("retrieval", 5)
    assert regraft.evaluate(run.model, rows, quiet=True).documents == 60


def test_a_model_is_compared_with_an_encoder_on_the_same_queries(run_of, folder, encoders):
    run = run_of("retrieval", pick="best")
    found = regraft.evaluate(run.model, folder / "retrieval", against=encoders("bert"), quiet=True)
    assert (found.score, found.against.score) == (near(run.saved.test), near(run.rows[-2].test))
    assert found.scores == pytest.approx({"ndcg@10": found.score, **run.saved.others})


@pytest.mark.parametrize(
    ("rows", "left"),
    [
        ([("a b", "one"), ("c", "ONE"), ("d", "two"), ("e", "A  b")], [2, 3, 4, 4]),
        ([("q", "x"), ("q", "y"), ("r", "x"), ("s", "y")], [1, 2, 3]),
    ],
    ids=["copies", "another right answer"],
)
def test_what_is_no_negative(rows, left):
    """With equal vectors, a query's loss is the log of how many candidates are left to it."""
    table = [{"query": query, "answer": answer} for query, answer in rows]
    corpus, queries = (
        Corpus(load_task(table, reading=Reading(kind="retrieval"))),
        np.arange(len(left)),
    )

    class Stand:
        shapes = np.ones((4, 2), int)

        def vectors(self, model, examples, frozen):
            return torch.ones(len(examples), 1, 3), None

        def with_gradients(self, texts, role):
            return torch.ones(len(texts), 3)

    batch = AnsweredQueries(Stand(), queries, corpus).batch(queries, Draw(0, 0))
    assert float(batch.sums(Stand())["main"]) == pytest.approx(np.log(left).sum())


@both_kinds
def test_what_does_not_apply_is_refused(run_of, kind, tmp_path):
    with pytest.raises(regraft.InputError, match="nothing is fitted"):
        run_of(kind, probe="mlp")
    with pytest.raises(regraft.InputError, match="full, lora, adapters"):
        run_of(kind, job="tune", strategy="ulmfit")
    with pytest.raises(regraft.InputError, match="regraft embed"):
        regraft.export(run_of(kind).model, out=tmp_path / "onnx")


def test_a_table_like_the_training_data_is_searched_and_written_back(encoders, tmp_path):
    rows = [{"question": r["first"], "answer": r["second"]} for r in samples.pairs(60)]
    run = regraft.probe(rows, encoder=encoders("vectors"), out=tmp_path / "run", quiet=True)
    new = tmp_path / "new.csv"
    new.write_text("Question,Answer\nwhere,driver box\nwhen,driver box\nhow much,card price\n")
    asked = [{"question": "card price"}, {"question": ""}]
    found, blank = jsonl.read(
        regraft.predict(run.model, asked, documents=new, out=tmp_path / "out.jsonl")
    )
    ranked = json.loads(found["predicted_documents"])
    assert [(each["id"], each["text"]) for each in ranked][:1] == [("4", "card price")]
    assert len({each["text"] for each in ranked}) == len(ranked)
    assert (found["predicted_id"], found["predicted"]) == ("4", "card price")
    assert (found["score"], blank["predicted"]) == (ranked[0]["score"], None)
    new.write_text("id,body\nb7,driver box\nb8,card price\n")
    assert regraft.load(run.model, documents=new).predict("driver box")[0].documents[0].id == "b7"
    new.write_text("id,body,summary\nb7,driver box,late\nb8,card price,dear\n")
    with pytest.raises(regraft.InputError, match="looked for in answer or text"):
        regraft.load(run.model, documents=new)


def test_evaluate_encodes_no_document_that_the_model_holds(run_of, folder, monkeypatch):
    run = run_of("retrieval")
    monkeypatch.delattr(Matcher, "blocks")
    assert regraft.evaluate(run.model, folder / "retrieval").score == near(run.saved.test)


def test_a_budget_pays_for_encoding_the_documents(folder, encoders, tmp_path, monkeypatch):
    monkeypatch.setattr("regraft.tuning.budget.seconds_per_step", lambda *_: 1.0)
    task = load_task(folder / "retrieval")
    # Each is encoded at four evaluations and at the end, for a third of what training costs.
    scoring = (5 * (len(task.dev) + len(task.documents)) + len(task.tests["test"])) / 3 / 16
    how = {"encoder": encoders("vectors"), "pick": "tuned", "out": tmp_path, "quiet": True}
    assert regraft.tune(folder / "retrieval", budget=scoring + 3.5, **how).saved.training.steps == 3
