import bz2
import csv
import gzip
import io
import lzma
import sys

import pytest
from data.samples import CSV, ROWS, delimited, load, rows_of, save, warned
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft.core.errors import InputError
from regraft.data.formats import read_text
from regraft.data.streams import stream_of
from regraft.data.table import Hints

TABLE = [("text", "label"), *ROWS]
SAVED = {
    "plain": CSV,
    "semicolons": delimited(TABLE, ";"),
    "pipes": delimited(TABLE, "|"),
    "tabs, quoted": delimited(TABLE, "\t"),
    "tabs, bare": "".join(f"{text}\t{label}\n" for text, label in TABLE),
    "all quoted": delimited(TABLE, quoting=csv.QUOTE_ALL),
    "single quotes": delimited(TABLE, quoting=csv.QUOTE_ALL, quotechar="'"),
    "backslashes": delimited(TABLE, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "space after commas": delimited(TABLE, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "byte order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 without a mark": CSV.encode("utf-16-be"),
    "utf-32": CSV.encode("utf-32"),
    "windows-1252": CSV.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "no header": delimited(ROWS),
    "title": f"Tickets of March\n\n{CSV}",
    "padded title": f"Tickets of March,\n,\n{CSV}",
    "declared separator": "sep=;\n" + delimited(TABLE, ";"),
    "blank rows": CSV.replace("bug\n", "bug\n\n,\n  \n"),
    "header again": CSV.replace("bug\n", "bug\ntext,label\n", 1),
    "untidy header": CSV.replace("text,label", " Text ,LABEL"),
    "foreign header": CSV.replace("text,label", "Nachricht,Thema"),
    "index column": delimited([("", *TABLE[0]), *((n, *row) for n, row in enumerate(ROWS))]),
    "row names": delimited([TABLE[0], *((n, *row) for n, row in enumerate(ROWS, 1))]),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "unquoted comma": CSV.replace('"The parcel', "The parcel").replace('why."', "why."),
    "spaces round labels": CSV.replace(",bug", ", bug "),
}


@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way, name):
    assert rows_of(load(save(tmp_path / name, SAVED[way])).train) == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    assert rows_of(load("-").train) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Przesyłka nie dotarła, proszę o zwrot pieniędzy za zamówioną książkę"),
        ("cp1251", "Посылка так и не пришла, верните пожалуйста деньги за заказ"),
        ("cp1252", "Le colis n’est pas arrivé, où dois-je écrire pour être remboursé"),
        ("cp1253", "Το δέμα δεν έφτασε ποτέ και θέλω τα χρήματά μου πίσω"),
        ("cp1254", "Siparişim hâlâ gelmedi, ödediğim parayı geri almak için ne yapmalıyım"),
        ("cp932", "注文した荷物がまだ届いていません。返金をお願いします"),
        ("gb18030", "我的包裹一直没有送到，请把钱退给我，谢谢你们"),
    ],
)
def test_code_pages_are_recognised_and_named(tmp_path, encoding, text):
    rows = [(f"{text} {number}", "ab"[number % 2]) for number in range(10)]
    task = load(save(tmp_path / "t.csv", delimited([TABLE[0], *rows]).encode(encoding)))
    assert rows_of(task.train) == rows
    assert warned(task, "--encoding")


def test_a_stray_byte_in_utf8_spoils_no_other_row(tmp_path):
    task = load(save(tmp_path / "t.csv", CSV.encode().replace("é".encode(), b"\xe9")))
    assert rows_of(task.train) == ROWS
    assert warned(task, "Windows-1252", "line 3")


def test_a_wrong_encoding_names_the_line(tmp_path):
    with pytest.raises(InputError, match=r"line 3.*--encoding"):
        load(save(tmp_path / "t.csv", CSV), encoding="ascii")


def test_quotes_in_bare_tsv_swallow_no_rows(tmp_path):
    rows = [('"It opens here', "a"), *ROWS, ('and closes here"', "a"), ('"Whole"', "a")]
    path = save(tmp_path / "t.tsv", "".join(f"{t}\t{label}\n" for t, label in [TABLE[0], *rows]))
    assert rows_of(load(path).train) == rows
    assert rows_of(load(path, quoting=True).train)[-1] == ("Whole", "a")


def test_the_quoting_rule_goes_by_the_whole_file(tmp_path):
    rows = [*ROWS[3:] * 1000, ('Line one\nand "two"', "bug")]
    path = save(tmp_path / "t.tsv", delimited([TABLE[0], *rows], "\t") + "  \n")
    assert rows_of(load(path).train) == rows


@pytest.mark.parametrize("separator", ",\t")
def test_documents_longer_than_the_sniffed_opening(tmp_path, separator):
    rows = [(f"Dear all, part {n}; see below.\n" * 9000, "ab"[n % 2]) for n in range(3)]
    path = save(tmp_path / "t.txt", delimited([TABLE[0], *rows], separator))
    assert rows_of(load(path).train) == rows


def test_a_label_spelled_like_a_header_is_no_header(tmp_path):
    rows = [("Is it open on Sundays?", "question"), *ROWS * 9, ("Is it far from here?", "question")]
    assert rows_of(load(save(tmp_path / "t.csv", delimited(rows))).train) == rows


def test_the_questions_of_a_form_are_a_header(tmp_path):
    header = ("What went wrong with your order, in your own words?", "Who should handle it?")
    task = load(save(tmp_path / "t.csv", delimited([header, *ROWS * 5])))
    assert task.label == header[1:]


def test_even_rows_around_a_blank_line_are_not_conll(tmp_path):
    rows = [(f"message number {n}", "ab"[n % 2]) for n in range(40)]
    path = save(tmp_path / "t.csv", delimited([*rows[:20], (), *rows[20:]]))
    assert rows_of(load(path).train) == rows


def test_a_stray_quote_in_csv_is_kept_and_noted(tmp_path):
    task = load(save(tmp_path / "t.csv", CSV.replace("I was", '"I was')))
    assert rows_of(task.train) == [ROWS[0], (f'"{ROWS[1][0]}', "billing"), *ROWS[2:]]
    assert warned(task, "stray quote", "line 3")


def test_lines_count_the_breaks_inside_cells(tmp_path):
    task = load(save(tmp_path / "t.csv", 'text,label\n"one\ntwo",a\nthree,\nfour,b\n'))
    assert task.train.lines == [2, 5]
    assert task.train.left_out == {"no label": [4]}


def test_a_shifted_row_is_left_out_not_mislabelled(tmp_path):
    task = load(save(tmp_path / "t.csv", CSV + "It cost 1,500 in all,billing\n"))
    assert rows_of(task.train) == ROWS
    assert warned(task, "more cells than columns", "line 10")


def test_overrides_settle_the_format(tmp_path):
    path = save(tmp_path / "t.dat", "text~label\none two~a\nthree four~b\n")
    task = load(path, separator="~", header=False, text=1, label=2)
    assert task.train.targets == ["label", "a", "b"]


CELLS = st.text(
    st.sampled_from("ab ,;|\t\"'\\\n\r#é中") | st.characters(codec="utf-8", min_codepoint=32),
    max_size=12,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS, st.sampled_from(["NA", "007", "b c"])), min_size=1),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_random_tables_in_random_dialects(rows, separator, quoting, line_end, encoding, pack):
    rows = [[str(number), *row] for number, row in enumerate(rows)]
    header = ["id", "text", "note", "label"]
    # Written with CRLF, so that a cell with either character is quoted.
    lines = [
        delimited([r], separator, quoting=quoting, lineterminator="\r\n") for r in [header, *rows]
    ]
    content = "".join(line[:-2] + line_end for line in lines)
    table = read_text(stream_of(pack(content.encode(encoding)), "t.csv"), Hints())
    assert [cells for _, cells in table.rows] == rows
    assert table.columns == header


def test_a_space_after_every_comma_but_those_before_a_quote(tmp_path):
    content = 'label, text\na, It came late\nb,"Charged twice, again"\n'
    task = load(save(tmp_path / "t.csv", content))
    assert task.train.inputs == [("It came late",), ("Charged twice, again",)]
