"""Reading scored pairs, queries with answers, and BEIR's layout."""

import shutil

import jsonl
import matching_samples as samples
import pytest

import regraft
from regraft.core.documents import ITSELF
from regraft.tasks.loading import load_task, load_to_score
from regraft.tasks.reading import Reading
from regraft.tasks.retrieval import with_fewer_documents

FAQ = """question,answer
Where is my parcel now?,Track it under your orders.
Has it been sent yet?,Track it under your orders.
Can I pay for it later?,"We take cards, and nothing else."
where is my parcel now? ,Ask the driver who has it.
Is there anybody there?,
"""


@pytest.fixture
def beir(tmp_path):
    return samples.beir(tmp_path / "set", 20, [("train", 10), ("dev", 6), ("test", 8)])


def relevant_texts(task, examples):
    texts = dict(zip(task.documents.ids, task.documents.texts, strict=True))
    return [[texts[name] for name in target] for target in examples.targets]


def test_rows_of_one_query_merge_and_equal_answers_are_one_document(tmp_path):
    (tmp_path / "faq.csv").write_text(FAQ)
    (tmp_path / "new.csv").write_text("answer,question\nWe open at nine.,When can I call you?\n")
    task = load_task(tmp_path / "faq.csv", test=tmp_path / "new.csv")
    assert (task.kind, task.metric, len(task.documents)) == ("retrieval", "ndcg@10", 4)
    assert task.train.targets == [("faq.csv:2", "faq.csv:5"), ("faq.csv:2",), ("faq.csv:4",)]
    assert relevant_texts(task, task.tests["test"]) == [["We open at nine."]]
    assert task.train.left_out == {"no label": [6]}


@pytest.mark.parametrize("flags", [{}, {"text": [1, 2]}, {"text": 1}, {"label": 2}])
def test_unnamed_columns_are_the_query_and_then_its_answer(tmp_path, flags):
    rows = samples.pairs(30)
    (file := tmp_path / "a.tsv").write_text("".join(f"{r['first']}\t{r['second']}\n" for r in rows))
    task = load_task(file, reading=Reading.of(kind="retrieval", **flags))
    assert task.train.inputs == [(row["first"],) for row in rows]
    assert relevant_texts(task, task.train) == [[row["second"]] for row in rows]


def test_rows_that_are_labelled_as_wrong_are_not_taken_for_answers():
    rows = [row | {"score": row["score"] > 2} for row in samples.pairs(30)]
    with pytest.raises(regraft.InputError, match="says that some are not"):
        regraft.inspect(rows, kind="retrieval")


@pytest.mark.parametrize(
    "names", [("query", "answer"), ("Question", "Response"), ("query", "passage")]
)
def test_usual_names_say_retrieval_unless_the_answers_are_classes(names):
    rows = samples.pairs(30)
    wordy = [dict(zip(names, (row["first"], row["second"]), strict=True)) for row in rows]
    assert regraft.inspect(wordy).kind == "retrieval"
    short = [{"query": row["first"], "answer": "yes" if row["score"] > 2 else "no"} for row in rows]
    assert regraft.inspect(short).kind == "class"


def test_unlabelled_pairs_are_not_taken_for_retrieval():
    rows = [{"sentence1": row["first"], "sentence2": row["second"]} for row in samples.pairs(30)]
    with pytest.raises(regraft.InputError, match="no column looks like a label"):
        regraft.inspect(rows)


@pytest.mark.parametrize("spelled", [("no", "yes"), (False, True), (0, 1)])
def test_a_yes_or_no_is_one_or_zero_in_every_split(spelled):
    alike = [row["score"] > 2 for row in samples.pairs(40)]
    rows = [row | {"score": spelled[row["score"] > 2]} for row in samples.pairs(40)]
    renamed = [dict(zip(("first", "second", "same"), row.values(), strict=True)) for row in rows]
    task = load_task(rows, test=renamed, reading=Reading(kind="similarity"))
    assert task.metric == "average_precision"
    assert task.train.targets == task.tests["test"].targets == alike


def test_average_precision_is_refused_for_scores():
    with pytest.raises(regraft.InputError, match="Use one of spearman, pearson,"):
        regraft.inspect(samples.pairs(30), kind="similarity", metric="average_precision")


@pytest.mark.parametrize("packed", [False, True])
def test_beir_is_read_with_its_grades_and_titles(beir, packed):
    data = shutil.make_archive(beir, "zip", beir.parent, beir.name) if packed else beir
    task, first = load_task(data), jsonl.read(beir / "corpus.jsonl")[0]
    for name, part in {"train": task.train, "dev": task.dev, **task.tests}.items():
        wanted = samples.judgements(beir / "qrels" / f"{name}.tsv")
        assert dict(zip(part.ids, part.grades, strict=True)) == wanted
    assert task.documents.texts[task.documents.ids.index("d0")] == "{title} {text}".format(**first)
    assert (task.name, regraft.inspect(data).documents.count) == ("set", 20)


def test_with_only_test_queries_half_choose_but_all_are_evaluated(beir):
    for name in ("train", "dev"):
        (beir / "qrels" / f"{name}.tsv").unlink()
    task = load_task(beir)
    assert (len(task.train), len(task.tests["test"])) == (4, 4)
    assert set(task.train.ids).isdisjoint(task.tests["test"].ids)
    assert len(load_to_score(beir, Reading()).train) == 8


def test_one_file_of_judgements_can_be_scored(beir):
    assert len(load_to_score(beir / "qrels" / "dev.tsv", Reading()).train) == 6


@pytest.mark.parametrize("line", ["{}\t{}\t{}\r\n", "{} 0 {} {}\n", "{},{},{}\n"])
def test_judgements_that_cannot_be_used_are_named_by_line(beir, tmp_path, line):
    rows = [("test0", "d1", 2), ("test0", "lost", 1), ("test1", "d1", 0), ("nobody", "d1", 1)]
    (tmp_path / "own.txt").write_bytes("".join(line.format(*row) for row in rows).encode())
    task = load_task(beir, test=tmp_path / "own.txt")
    test = task.tests["test"]
    assert test.grades == [{"d1": 2, "lost": 1}]
    assert sorted(test.left_out.values()) == [[3], [4]]
    assert any("not in the corpus" in each and "line 2" in each for each in task.warnings)


def test_a_document_is_passed_over_only_if_it_is_the_query(beir):
    queries = {each["_id"]: each["text"] for each in jsonl.read(beir / "queries.jsonl")}
    more = [{"_id": "test0", "text": queries["test0"]}, {"_id": "test1", "text": "another text"}]
    jsonl.write(beir / "corpus.jsonl", [*jsonl.read(beir / "corpus.jsonl"), *more])
    first, second, *_ = load_task(beir).tests["test"].grades
    assert (first["test0"], "test1" in second) == (ITSELF, False)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("corpus.jsonl", '{"_id": 1, "text": "a"}\n{"_id": "1", "text": "b"}', "line 2.*twice"),
        ("queries.jsonl", '{"text": "a"}', "line 1.*needs an _id"),
        ("qrels/dev.tsv", "dev0\td1\t1\ndev1\td1\t0.5\n", "dev.tsv, line 2.*whole number"),
        ("qrels/dev.tsv", "d1\tdev0\t1\nd2\tdev0\t1\n", "no judgement joins"),
        ("queries.jsonl", None, "no queries.jsonl"),
    ],
)
def test_a_broken_file_is_named(beir, file, content, message):
    (beir / file).unlink() if content is None else (beir / file).write_text(content)
    with pytest.raises(regraft.InputError, match=message):
        regraft.inspect(beir)


def test_flags_for_tables_are_refused(beir):
    with pytest.raises(regraft.InputError, match="--slice does not apply"):
        regraft.inspect(beir, slice="title")
    with pytest.raises(regraft.InputError, match="--separator does not apply"):
        regraft.inspect(beir, separator=";")


def test_encoding_holds_for_every_file(beir):
    before = load_task(beir).train.inputs[0]
    text = (beir / "queries.jsonl").read_text().replace(before[0], "да")
    (beir / "queries.jsonl").write_text(text, encoding="koi8-r")
    assert load_task(beir, reading=Reading.of(encoding="koi8-r")).train.inputs[0] == ("да",)


def test_fewer_documents_keep_every_judged_one(tmp_path):
    task = load_task(samples.beir(tmp_path / "set", 200, [("train", 1), ("test", 1)]))
    judged = {*task.train.targets[0], *task.tests["test"].targets[0]}
    kept = with_fewer_documents(task, len(judged) + 5, 0).documents
    assert judged < set(kept.ids)
    assert len(kept) == len(judged) + 5


def test_scifact_has_its_published_counts(shared):
    found = regraft.inspect(shared / "sentences" / "scifact")
    assert (found.examples, found.splits["test"].examples) == (809, 300)
    assert (found.documents.count, found.documents.judgements) == (5183, 919)


@pytest.mark.parametrize(
    "content",
    [
        "query-id\tcorpus-id\tscore\ndev0\td1\t1\n\ndev1\td2\t2\n  \ndev1\td3\t1\n",
        "Score,note,corpus_id,query_id\n1,seen,d1,dev0\n2,,d2,dev1\n1,seen,d3,dev1\n",
        "dev0 0 d1 1\n\ndev1 0 d2 2\ndev1 0 d3 1\n",
    ],
    ids=["blank lines", "named columns", "TREC"],
)
def test_judgements_as_people_save_them(beir, tmp_path, content):
    (tmp_path / "judged.txt").write_text(content)
    dev = load_task(beir, dev=tmp_path / "judged.txt").dev
    assert (dev.ids, dev.grades) == (["dev0", "dev1"], [{"d1": 1}, {"d2": 2, "d3": 1}])
