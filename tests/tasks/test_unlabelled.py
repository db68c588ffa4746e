import csv
import gzip
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice

import pytest
from data.samples import save
from python_calamine import CalamineWorkbook

from regraft.core.errors import InputError
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.unlabelled import read_bursts
from regraft.tasks.write_back import write_table

TEXTS = Schema(kind="class", metric="accuracy", text=("body",), label=("topic",), labels=("a", "b"))
PAIRS = replace(TEXTS, text=("q", "a"))
TAGGER = replace(TEXTS, kind="spans", text=("1",), label=("2",), labels=("O", "B-X"))


def read_inputs(data, **options):
    return chain.from_iterable(read_bursts(data, **options))


@pytest.mark.parametrize(
    ("trained", "name", "content", "inputs"),
    [
        (TEXTS, "t.txt", 'Well, no\n\n"Yes, do\n', ["Well, no", "", '"Yes, do']),
        (TEXTS, "t.txt", "1 box\n1 lid\n1 pan\n1 cup", ["1 box", "1 lid", "1 pan", "1 cup"]),
        (TEXTS, "t.txt", "id\tbody\n1\tHi\n", ["Hi"]),
        (TEXTS, "t.txt", '{"body": "Hi"}\n{"id": 2}\n', ["Hi", ""]),
        (TEXTS, "t.txt", "", []),
        (TEXTS, "t.csv", "topic,body\n,Hi\n,\na,Bye\n", ["Hi", "", "Bye"]),
        (TEXTS, "t.csv", 'body\nWell, no\n\n"A\nB"\n', ["Well, no", "", "A\nB"]),
        (TEXTS, "t.csv", "Well, no\nYes\nOh, fine\n", ["Well, no", "Yes", "Oh, fine"]),
        (
            TEXTS,
            "t.csv",
            "id,message\n1,Where is my box\n2,It is late\n",
            ["Where is my box", "It is late"],
        ),
        (TEXTS, "t.csv", "body,topic\n", []),
        (PAIRS, "t.tsv", "a\tq\nYes\tWhy\n\t\n", [("Why", "Yes"), ""]),
        (
            TAGGER,
            "t.txt",
            "Ada left\n\nBo came\nLund won\n",
            ["Ada left", "", "Bo came", "Lund won"],
        ),
        (TAGGER, "t.txt", "Ada B-X\nleft O\n\nGo O\n", [("Ada", "left"), ("Go",)]),
        (TAGGER, "t.txt", "Ada\nleft\n\nGo\non\n", [("Ada", "left"), ("Go", "on")]),
        (TAGGER, "t.jsonl", '{"tokens": ["Ada", "left"]}\n{"tokens": []}', [("Ada", "left"), ""]),
        (TAGGER, "t.txt", '{"tokens": ["Ada", "left"]}\n', [("Ada", "left")]),
        (TAGGER, "t.csv", "id,text\n1,Ada left\n", ["Ada left"]),
    ],
)
def test_one_input_for_each_example(tmp_path, trained, name, content, inputs):
    assert list(read_inputs(save(tmp_path / name, content), trained=trained)) == inputs


def test_texts_in_memory_and_in_a_folder(tmp_path):
    assert list(read_inputs(["Hi", None, "Bye"], trained=TEXTS)) == ["Hi", "", "Bye"]
    save(tmp_path / "1.txt", "Hi\nthere")
    save(tmp_path / "2.txt", "Bye")
    assert list(read_inputs(tmp_path, trained=TEXTS)) == ["Hi\nthere", "Bye"]


def test_the_flag_overrides_the_trained_column():
    data = [{"body": "Hi", "title": "Bye"}]
    assert list(read_inputs(data, trained=TEXTS, reading=Reading.of(text="title"))) == ["Bye"]


def test_a_pair_model_refuses_single_texts(tmp_path):
    with pytest.raises(InputError, match="--text q, a"):
        list(read_inputs(save(tmp_path / "t.txt", "Only one text\n"), trained=PAIRS))


def test_standard_input_is_not_read_to_its_end_first(monkeypatch):
    pipe = io.BytesIO(b"One more line\n" * 200_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    inputs = read_inputs("-", trained=TEXTS)
    assert list(islice(inputs, 2)) == ["One more line"] * 2
    assert pipe.tell() < 500_000
    assert sum(text == "One more line" for text in inputs) == 199_998


@pytest.mark.parametrize(
    ("trained", "writes", "expected"),
    [
        (TEXTS, ["Hi\n", "A\n\nB\nCaf", "é\n"], [["Hi"], ["A", "", "B"], ["Café"]]),
        (TEXTS, ["id,body\r\n1,Hi\r\n", '2,"A\nB"\r\n'], [["Hi"], ["A\nB"]]),
        (TEXTS, ['{"body": "Hi"}\n', '{"body": "Bye"}\n'], [["Hi"], ["Bye"]]),
        (TEXTS, ["id,body\n" + "1,Hi\n" * 600, "2,Bye\n"], [["Hi"] * 600, ["Bye"]]),
        (TEXTS, ['{"body": "Hi"}\n' * 3, '{"body": "Bye"}\n'], [["Hi"] * 3, ["Bye"]]),
        (PAIRS, ["q\ta\nWhy\tYes\n", "How\tNo\n"], [[("Why", "Yes")], [("How", "No")]]),
        (TAGGER, ["Ada B-X\nleft O\n\n", "Go O\n\n"], [[("Ada", "left")], [("Go",)]]),
    ],
)
def test_a_slow_pipe_gives_its_lines_as_they_come(monkeypatch, trained, writes, expected):
    reading, writing = os.pipe()
    stdin, pipe = os.fdopen(reading), os.fdopen(writing, "wb", 0)
    with stdin, ThreadPoolExecutor(1) as pool, pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        bursts = map(list, read_bursts("-", trained=trained))
        for write, burst in zip(writes, expected, strict=True):
            pipe.write(write.encode())
            assert pool.submit(next, bursts).result(timeout=20) == burst
        pipe.close()
        assert list(bursts) == []


def test_packed_standard_input(monkeypatch):
    packed = io.BytesIO(gzip.compress(b"Hi\n" * 100_000))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(packed))
    assert list(read_inputs("-", trained=TEXTS)) == ["Hi"] * 100_000


def test_python_exits_cleanly_while_the_pipe_is_still_open():
    code = "from regraft.data.streams import open_stream; open_stream(None, streaming=True)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, bufsize=0) as child:
        child.stdin.write(b"Hi\n")
        assert child.wait(timeout=60) == 0


def read_back(path):
    if path.suffix == ".xlsx":
        return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    if path.suffix in (".csv", ".tsv"):
        content = io.StringIO(path.read_text("utf-8-sig"))
        return list(csv.reader(content, delimiter="," if path.suffix == ".csv" else "\t"))
    if path.suffix == ".parquet":
        records = pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()
    else:
        records = list(map(json.loads, path.read_text("utf-8").splitlines()))
    return [list(records[0]), *(list(record.values()) for record in records)]


@pytest.mark.parametrize(
    ("suffix", "rows"),
    [
        (".csv", [["'=1+2", "-5", "a", "0.5"], ["", "007", "", ""]]),
        (".tsv", [["'=1+2", "-5", "a", "0.5"], ["", "007", "", ""]]),
        (".xlsx", [["=1+2", "-5", "a", 0.5], ["", "007", "", ""]]),
        (".jsonl", [["=1+2", "-5", "a", 0.5], ["", "007", None, None]]),
        (".parquet", [["=1+2", "-5", "a", 0.5], ["", "007", None, None]]),
    ],
)
def test_the_table_comes_back_with_new_columns(tmp_path, suffix, rows):
    if suffix == ".parquet":
        pytest.importorskip("pyarrow")
    data = save(tmp_path / "t.csv", "body,label\n=1+2,-5\n\n,007\n")
    out = tmp_path / f"out{suffix}"
    write_table(data, out, iter([{"label": "a", "score": 0.5}, {}]), trained=TEXTS)
    assert read_back(out) == [["body", "label", "label_2", "score"], *rows]


def test_nested_fields_come_back_nested(tmp_path):
    record = {"post": {"body": "Hi"}, "seen": [1, 2]}
    write_table([record], tmp_path / "out.jsonl", [{"label": "a"}], trained=TEXTS)
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {**record, "label": "a"}


def test_the_input_is_never_overwritten_and_a_failure_leaves_nothing(tmp_path):
    data = save(tmp_path / "t.csv", "body\nHi\n")
    with pytest.raises(InputError, match="the input itself"):
        write_table(data, tmp_path / "." / "t.csv", [{}], trained=TEXTS)
    with pytest.raises(InputError, match="does not fit Excel"):
        write_table(data, tmp_path / "out.xlsx", [{"label": "a" * 40_000}], trained=TEXTS)
    assert list(tmp_path.iterdir()) == [data]
