import json
import shutil
import sys

import jsonl
import pandas as pd
import pytest
import xlsxwriter
from data.samples import CSV, RECORDS, ROWS, load, rows_of, save, warned

from regraft.core.errors import InputError

COLUMNS = {"text": [text for text, _ in ROWS], "label": [label for _, label in ROWS]}
FRAME = pd.DataFrame(RECORDS)
JSON = {
    "lines": jsonl.text(RECORDS),
    "list": json.dumps(RECORDS, indent=2),
    "indented records": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "under a key": json.dumps({"version": 1, "data": RECORDS}),
    "lists": json.dumps(ROWS),
    "dict of lists": json.dumps(COLUMNS),
    "nested": jsonl.text({"post": {"text": t}, "gold": {"label": label}} for t, label in ROWS),
    **{orient: FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("name", ["t.json", "t.txt"])
@pytest.mark.parametrize("shape", JSON)
def test_json(tmp_path, shape, name):
    assert rows_of(load(save(tmp_path / name, JSON[shape])).train) == ROWS


def test_a_path_reaches_into_lists(tmp_path):
    records = [
        {"turns": [{"say": t}], "votes": [{"for": label}, {"for": "x"}]} for t, label in ROWS
    ]
    path = save(tmp_path / "t.jsonl", jsonl.text(records))
    assert rows_of(load(path, text="turns.1.say", label="votes.1.for").train) == ROWS
    assert load(path, text="turns.1.say", label="votes.for").train.targets[0] == ("delivery", "x")


def test_a_field_may_first_appear_late(tmp_path):
    records = [{"text": f"not labelled {n}"} for n in range(1500)] + RECORDS
    assert rows_of(load(save(tmp_path / "t.jsonl", jsonl.text(records))).train) == ROWS


def test_bad_json_names_its_line(tmp_path):
    with pytest.raises(InputError, match="line 9: is not valid JSON"):
        load(save(tmp_path / "t.jsonl", jsonl.text(RECORDS) + '{"text": "cut'))


def test_fasttext(tmp_path):
    lines = "".join(f"__label__{label} {text}\n" for text, label in ROWS)
    assert rows_of(load(save(tmp_path / "one.txt", lines)).train) == ROWS
    task = load(
        save(tmp_path / "several.txt", lines + "Late and dear __label__bug __label__billing")
    )
    assert rows_of(task.train)[-1] == ("Late and dear", ("billing", "bug"))


def test_a_code_then_the_text(tmp_path):
    path = save(tmp_path / "t.txt", "".join(f"{n % 2} {t}\n" for n, (t, _) in enumerate(ROWS)))
    assert rows_of(load(path).train)[:2] == [(ROWS[0][0], "0"), (ROWS[1][0], "1")]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_excel(tmp_path):
    table = [["Tickets"], [], ["text", "label"], *ROWS]
    task = load(workbook(tmp_path / "t.xlsx", About=[["Made in March"]], Data=table))
    assert rows_of(task.train) == ROWS
    assert task.train.lines[0] == 4
    assert warned(task, "sheet Data", "--sheet")


def test_excel_sheets_of_like_size_need_the_flag(tmp_path):
    numbered = [["text", "label"], *((text, n % 2) for n, (text, _) in enumerate(ROWS))]
    path = workbook(tmp_path / "t.xlsx", Old=ROWS, New=numbered)
    with pytest.raises(InputError, match=r"Old.*--sheet"):
        load(path)
    assert load(path, sheet="new").label_values == {"0": 0, "1": 1}
    assert rows_of(load(path, sheet="1").train) == ROWS
    with pytest.raises(InputError, match="Did you mean 'Old'"):
        load(path, sheet="Olde")


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.to_parquet(tmp_path / "t.parquet")
    assert rows_of(load(tmp_path / "t.parquet").train) == ROWS


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"pip install .*\[parquet\]"):
        load(save(tmp_path / "t.parquet", b"PAR1\0"))


@pytest.mark.parametrize("data", [FRAME, pd.DataFrame(ROWS), RECORDS, COLUMNS, ROWS, iter(RECORDS)])
def test_in_memory(data):
    assert rows_of(load(data).train) == ROWS


def test_polars():
    frame = pytest.importorskip("polars").DataFrame(COLUMNS)
    assert rows_of(load(frame).train) == rows_of(load(frame.lazy()).train) == ROWS


def test_missing_values_of_a_frame_are_no_labels():
    frame = FRAME.assign(label=pd.array([1, 0, None, 1, 0, 1, 0, 1], dtype="Int64"))
    task = load(frame, test=[frame.astype({"label": float}), RECORDS])
    assert task.train.left_out == {"no label": [3]}
    assert task.label_values == {"1": 1, "0": 0}
    assert [test.targets[0] for test in task.tests.values()] == ["1", "delivery"]


@pytest.fixture
def dataset():
    datasets = pytest.importorskip("datasets")
    train = datasets.Dataset.from_dict(COLUMNS).class_encode_column("label")
    hidden = train.map(lambda row: {"label": -1})
    return datasets.DatasetDict(train=train, validation=train.select(range(3)), test=hidden)


def test_datasets_keep_their_class_names(tmp_path, dataset):
    dataset.save_to_disk(tmp_path / "saved")
    dataset["train"].to_parquet(tmp_path / "t.parquet")
    for data in (dataset["train"], tmp_path / "saved/train", tmp_path / "t.parquet"):
        assert rows_of(load(data).train) == ROWS
    for data in (dataset, tmp_path / "saved"):
        task = load(data)
        assert (rows_of(task.train), rows_of(task.dev), task.tests) == (ROWS, ROWS[:3], {})
        assert warned(task, "test has no labels")


def test_a_hub_name(monkeypatch, dataset):
    monkeypatch.setattr(
        "datasets.load_dataset", lambda *name: {("shop/tickets", "en"): dataset}[name]
    )
    assert rows_of(load("shop/tickets:en").train) == ROWS
    with pytest.raises(InputError, match="is no file"):
        load("shop/other")


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_a_folder_per_class(tmp_path, archive):
    folder = tmp_path / "tickets"
    for number, (text, label) in enumerate(ROWS):
        save(folder / label / f"{number}.txt", text)
    save(folder / "README.md", "About these files")
    save(folder / "bug/.DS_Store", b"\0\1")
    data = shutil.make_archive(folder, archive, tmp_path, "tickets") if archive else folder
    assert sorted(rows_of(load(data).train)) == sorted(ROWS)


def test_a_file_per_class(tmp_path):
    for name in ("billing", "bug", "delivery"):
        save(tmp_path / f"mail.{name}.txt", "\n".join(t for t, label in ROWS if label == name))
    assert sorted(rows_of(load(tmp_path).train)) == sorted(ROWS)


def test_line_aligned_files(tmp_path):
    for split in ("train", "val"):
        save(tmp_path / f"{split}_text.txt", "\n".join(COLUMNS["text"]))
        save(tmp_path / f"{split}_labels.txt", "\n".join(COLUMNS["label"]) + "\n\n")
    task = load(tmp_path)
    assert rows_of(task.train) == rows_of(task.dev) == ROWS
    assert rows_of(load(tmp_path / "val_labels.txt").train) == ROWS
    save(tmp_path / "val_text.txt", "\n".join(COLUMNS["text"][1:]))
    with pytest.raises(InputError, match=r"line 8: val_text\.txt ends here"):
        load(tmp_path)


def test_line_aligned_words_and_tags(tmp_path):
    save(tmp_path / "seq.in", "fly to Oslo\nleave New York today\n")
    save(tmp_path / "seq.out", "O O B-CITY\nO B-CITY I-CITY O\n")
    task = load(tmp_path)
    assert (task.kind, task.train.inputs[0]) == ("spans", ("fly", "to", "Oslo"))


def test_a_folder_of_splits(tmp_path):
    for name in ("train.csv", "valid.csv", "test_mail.csv", "test_chat.csv", "contest.csv"):
        save(tmp_path / "shop" / name, CSV)
    task = load(tmp_path / "shop")
    assert (task.name, list(task.tests)) == ("shop", ["test_chat", "test_mail"])
    assert task.dev.source.endswith("valid.csv")
    assert list(load(tmp_path / "shop", test=RECORDS).tests) == ["test"]


def test_an_unclear_folder_is_refused(tmp_path):
    for name in ("train_a.csv", "train_b.csv"):
        save(tmp_path / name, CSV)
    with pytest.raises(InputError, match=r"unclear.*train_a"):
        load(tmp_path)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    save(tmp_path / "tickets.csv", CSV)
    with pytest.raises(InputError, match=r"Did you mean 'tickets\.csv'"):
        load(tmp_path / "ticket.csv")


def test_a_file_beside_the_splits_is_not_passed_over_in_silence(tmp_path):
    for name in ("train.csv", "unseen.csv", "notes.txt"):
        save(tmp_path / name, CSV)
    assert warned(load(tmp_path), "not used beside it: unseen.csv.", "--test")
