"""Suites, and the public corpora of the built-in one read to their published counts."""

from collections import Counter
from dataclasses import replace

import pytest
from corpus_samples import CONLLU, PENN

from regraft.core.errors import InputError
from regraft.jobs.inspect import inspect
from regraft.tasks import suites
from regraft.tasks.limiting import limited
from regraft.tasks.rules.catalogue import RULES
from regraft.tasks.suite_tasks import joined_examples
from regraft.tasks.suites import is_suite, load_suite
from regraft.tasks.task import Examples, Task

TWO_TASKS = """
[[tasks]]
name = "arcs"
data = "mine.conllu"
task = "syntax-arc"

[[tasks]]
name = "relations"
data = "mine.conllu"
label = "deprel"
metric = "macro_f1"
"""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def test_a_folder_of_the_same_name_is_not_the_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert is_suite("probing") and is_suite(tmp_path / "mine.toml")
    assert not is_suite("tickets.csv") and not is_suite([{"text": "probing"}])
    (tmp_path / "probing").mkdir()
    assert not is_suite("probing") and is_suite("probing", corpora=".")


def test_files_are_found_beside_the_suite_or_in_the_data_folder(tmp_path):
    suite = write(tmp_path / "own.toml", TWO_TASKS + '[[tasks]]\nname = "x"\ndata = "lost.csv"')
    write(tmp_path / "data/mine.conllu", CONLLU)
    with pytest.raises(InputError, match=r"--data.*mine\.conllu"):
        load_suite(suite)
    found = load_suite(suite, corpora=tmp_path / "data")
    assert [(task.name, task.kind, task.metric) for task in found.tasks] == [
        ("arcs", "wordpair", "accuracy"),
        ("relations", "tags", "macro_f1"),
    ]
    assert found.name == "own" and "lost.csv" in found.skipped[0].reason
    write(tmp_path / "mine.conllu", CONLLU)
    assert len(load_suite(suite, only=["arcs"]).tasks) == 1
    with pytest.raises(InputError, match="Did you mean 'arcs'"):
        load_suite(suite, only=["arc"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label =", "lable =", r"tasks\.2\.lable is unknown here. Did you mean 'label'"),
        ("[[tasks]]", "[[task]]", "Did you mean 'tasks'"),
        ('name = "arcs"', "", r"tasks\.1\.name is missing"),
        ('"deprel"', "1.5", r"tasks\.2\.label has the wrong type"),
        ('"macro_f1"', '"macro"', "in task 'relations', metric 'macro' is not one of"),
        ('"syntax-arc"', '"syntax"', "in task 'arcs', task 'syntax' is not one of"),
        ('"relations"', '"arcs"', "taken"),
        ('data = "mine.conllu"', "", "the key data"),
        ('"arcs"', "arcs", "not valid TOML.*line 3"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"own\.toml: .*{message}"):
        load_suite(write(tmp_path / "own.toml", TWO_TASKS.replace(old, new)))


def test_the_papers_corpus_comes_before_its_stand_in(tmp_path):
    write(tmp_path / "words/gum_const/train.ptb", PENN)
    only = ["great-grandparent", "ner"]
    suite = load_suite("probing", corpora=tmp_path, only=only)
    corpus = suite.tasks[0].corpus
    assert (corpus.stands_in_for, corpus.published) == ("Penn Treebank (WSJ)", [])
    assert str(tmp_path / "wnut17") in suite.skipped[0].reason
    write(tmp_path / "ptb/train.mrg", PENN)
    corpus = load_suite("probing", corpora=tmp_path, only=only).tasks[0].corpus
    assert corpus.stands_in_for is None
    assert {one.probe: one.score for one in corpus.published}["lstm"] == 84.96


def test_a_file_is_parsed_once_for_all_its_tasks(tmp_path, monkeypatch):
    write(tmp_path / "ud_ewt/train.conllu", CONLLU)
    write(tmp_path / "ud_ewt/dev.conllu", CONLLU)
    opened, real = [], suites.open_table
    monkeypatch.setattr(suites, "open_table", lambda *both: opened.append(both) or real(*both))
    suite = load_suite("probing", corpora=tmp_path)
    assert (len(suite.tasks), len(opened)) == (7, 2)
    assert len({task.train.inputs[0] for task in suite.tasks}) == 1
    assert {task.name for task in suite.tasks} | {one.task for one in suite.skipped} == set(RULES)


def test_factuality_has_the_predicates_of_rudinger_et_al(shared):
    [task] = load_suite("probing", corpora=shared, only=["factuality"]).tasks
    parts = (task.train, task.dev, task.tests["test"])
    assert [sum(map(len, part.targets)) for part in parts] == [22108, 2642, 2539]
    assert f"of {22279 + 2660 + 2561:,} predicates" in task.warnings[0]
    [bert] = [one for one in task.corpus.published if "bert-base-cased" in one.encoders]
    assert bert.score == 75.11


@pytest.mark.parametrize(
    ("file", "task", "counts"),
    [
        # The paper's 79.61 and 87.94 are 363 and 401 of these 456.
        ("streusle_4.0/streusle.ud_test.conllulex.gz", "ps-role", {"targets": 456}),
        ("ud_ewt/en_ewt-ud-dev.conllu.gz", "syntax-label", {"targets": 25147 - 2001}),
        ("gum_const/gum-dev.ptb.gz", "parent", {"examples": 1575, "words": 28119}),
        ("pmb/dev.conll.gz", "ccg", {"examples": 1174, "words": 7368}),
        ("meantime/train.conll.gz", "factuality", {"targets": 1012}),
        ("multiged/fm-dev.m2.gz", "ged", {"examples": 2503, "words": 39446}),
        ("multiged/en_realec_dev.tsv.gz", "ged", {"examples": 4067, "words": 88008}),
        ("sdp_sample/dm.wsj.sdp.gz", "xpos", {"examples": 89, "words": 1968}),
        ("ontogum/ontogum-dev.conll.gz", "coreference", {"examples": 30, "words": 28119}),
        ("gum_dep/en_gum-ud-dev.conllu.gz", "coreference", {"examples": 30, "words": 28119}),
        ("litbank/litbank-dev.conll.gz", "coreference", {"examples": 10, "words": 20438}),
    ],
)
def test_published_counts(shared, file, task, counts):
    found = inspect(shared / "words" / file, task=task)
    assert {name: getattr(found, name) for name in counts} == counts


def test_supersense_targets_are_the_published_ones_less_the_multiword(shared):
    path = shared / "words/streusle/streusle.ud_dev.conllulex.gz"
    every = inspect(path, kind="sparse", label="ss").labels
    assert sum(count for label, count in every.items() if label.startswith("p.")) == 462
    assert inspect(path, task="ps-role").targets == 433


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('metrics = ["acuracy"]', "Did you mean 'accuracy'"),
        ("test.news = []", "needs a file"),
        ("folds = 1", "folds has the wrong value"),
        ('trim.deprel = "("', "no regular expression"),
        ('submit = [{ file = "../x.tsv", data = "x" }]', "must be a plain name"),
        ('diagnostics = [{ name = "arcs", data = "x", metrics = ["f1"] }]', "its own name"),
        ('metrics = ["pearson"]', "task relations: metrics 'pearson' is not one of"),
    ],
)
def test_mistakes_in_how_a_task_is_scored(tmp_path, more, message):
    write(tmp_path / "mine.conllu", CONLLU)
    with pytest.raises(InputError, match=message):
        load_suite(write(tmp_path / "own.toml", TWO_TASKS + more))


def test_a_sample_keeps_classes_sets_and_splits():
    def examples(name, labels, sets=None):
        texts = [(f"{name} {number}",) for number in range(len(labels))]
        return Examples(
            source=name, inputs=texts, targets=labels, lines=[0] * len(texts), sets=sets
        )

    train = examples("train", ["a"] * 2400 + ["b"] * 600 + ["rare"] * 5)
    test = examples("test", ["a", "b", "b"] * 40, [str(number // 3) for number in range(120)])
    task = Task(name="", kind="class", metric="accuracy", text=(), label=(), train=train)
    assert limited(task, 3005, 0) is task
    cut = limited(replace(task, tests={"test": test}), 50, 0)
    assert Counter(cut.train.targets) == {"a": 39, "b": 10, "rare": 1}
    assert Counter(cut.dev.targets) == {"a": 40, "b": 10}
    assert list(Counter(cut.tests["test"].sets).values()) == [3] * 16
    cut = limited(task, 50, 0)
    assert len({*cut.train.inputs, *cut.dev.inputs, *cut.tests["test"].inputs}) == 150
    assert cut == limited(task, 50, 0) != limited(task, 50, 1)


@pytest.mark.parametrize(
    ("suite", "task", "sizes", "partial"),
    [
        ("glue", "cola", [8551, 1043], ("hidden",)),
        ("glue", "mrpc", [3668, 408], ("hidden",)),
        ("glue", "mnli", [8999, 1000, 1000], ("hidden", "stand-in")),
        ("superglue", "wsc", [554, 104], ("hidden",)),
        ("superglue", "boolq", [32, 3270], ("hidden", "stand-in")),
        ("sentences", "stsb", [5749, 1379], ()),
        ("sentences", "scifact", [809, 300], ()),
        ("sentences", "trec", [5452, 500], ()),
    ],
)
def test_the_public_copies_of_the_benchmarks(shared, suite, task, sizes, partial):
    found = load_suite(suite, corpora=shared, only=[task])
    [read] = found.tasks
    assert list(map(len, [read.train, *read.tests.values()])) == sizes
    assert found.terms[task].partial == partial
    assert read.kind != "class" or len(set(read.train.targets)) <= 6


def test_joined_test_files_keep_their_sets_apart_and_their_unit():
    part = Examples(
        source="a",
        inputs=[("x",), ("y",)],
        targets=["0", "1"],
        lines=[1, 2],
        unit="row",
        sets=["1", "1"],
    )
    joined = joined_examples([part, replace(part, source="b")])
    assert sorted(Counter(joined.sets).values()) == [2, 2]
    assert joined.unit == "row"


def test_a_mistyped_column_to_trim_gets_the_nearest(tmp_path):
    write(tmp_path / "mine.conllu", CONLLU)
    with pytest.raises(InputError, match="Did you mean 'deprel'"):
        load_suite(write(tmp_path / "own.toml", TWO_TASKS + 'trim.deprell = ":.*"'))
