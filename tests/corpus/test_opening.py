import gzip
import io
import json
import os
import tarfile
import textwrap
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft import InputError
from regraft.corpus.opening import open_text, read_documents, read_split
from regraft.corpus.passages import Findings
from regraft.corpus.reading import DOCUMENTS, TextReading
from regraft.data import limits

SHIP, GULL = "The ship left the quay at dawn.", "A gull followed it out to sea."
SCHIFF, MOEWE = "Das Schiff legte früh ab.", "Eine Möwe flog ihm nach."


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            raw = content if isinstance(content, bytes) else content.encode()
            (tmp_path / name).write_bytes(gzip.compress(raw) if name.endswith(".gz") else raw)
        return tmp_path / next(iter(files)) if len(files) == 1 else tmp_path

    return write


def read(data, **how):
    return list(read_documents(data, TextReading(**how)))


def texts(data, **how):
    return [document.text.strip() for document in read(data, **how)]


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def numbered(count, start="Line"):
    return "".join(f"{start} {number} tells of a ship.\n" for number in range(count))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"{SHIP}\n\n{GULL}\n"),
        ("a.txt.gz", f"\ufeff{SHIP}\r\n\r\n{GULL}"),
        ("a.txt", f"{SHIP}\r\r{GULL}".encode("utf-16")),
        ("wiki_00", f'<doc id="1">\n{SHIP}\n\n</doc>\n<doc id="2">\n{GULL}\n</doc>\n'),
        ("a.jsonl", lines({"id": 1, "text": SHIP}, {"id": 2, "text": GULL})),
        ("a.csv", f"label,text\nsea,{SHIP}\nbird,{GULL}\n"),
        ("a.txt", f"label,text\nsea,{SHIP}\nbird,{GULL}\n"),
        ("a.txt", f"__label__sea {SHIP}\n__label__bird {GULL}\n"),
    ],
)
def test_formats(write, name, content):
    assert texts(write({name: content})) == [SHIP, GULL]


def test_memory_and_standard_input(monkeypatch):
    piped = io.TextIOWrapper(io.BytesIO(gzip.compress(f"{SHIP}\n\n{GULL}".encode())))
    monkeypatch.setattr("sys.stdin", piped)
    frame = pd.DataFrame({"stars": [1, 2], "review": [SHIP, GULL]})
    for data in ([SHIP, GULL], iter([SHIP, GULL]), frame, frame.review, "-"):
        assert texts(data) == [SHIP, GULL]


def test_folders_and_archives_pass_over_what_is_not_text(write, tmp_path):
    files = {"c/a.txt": SHIP, "c/b.txt": GULL, "c/README.md": "No.", "c/p.png": b"\x89PNG\0\0\1"}
    folder = write(files) / "c"
    with tarfile.open(tmp_path / "c.tar.gz", "w:gz") as tar:
        tar.add(folder, "c")
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    for data in (folder, tmp_path / "c.tar.gz", tmp_path / "c.zip"):
        assert texts(data) == [SHIP, GULL]
        assert ["p.png: left out" in each for each in open_text(data).warnings] == [True]


def test_running_text_may_pass_the_limits_on_files_and_lines(write, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 100)
    assert texts(write({"a.txt": "word " * 3000})) == [("word " * 3000).strip()]


def test_a_treebank_gives_its_sentences_in_documents(write):
    def sentence(*words):
        rows = (f"{n}\t{w}\t_\tX\t_\t_\t0\tdep\t_\t_\n" for n, w in enumerate(words, 1))
        return "".join(rows) + "\n"

    first = f"# newdoc id = a\n# text = Go!\n{sentence('Go', '!')}{sentence('We', 'went')}"
    path = write({"a.conllu": f"{first}# newdoc id = b\n{sentence('It', 'rained')}"})
    assert texts(path) == ["Go!\nWe went", "It rained"]


def test_false_titles_open_no_document(write):
    article = (
        " = Ships = \n \n Key : G \n = Goals = \n Assists \n \n = = Sails = = \n \n Yes . \n \n"
    )
    assert len(read(write({"a.raw": " \n" + article * 2}))) == 2
    packed = " = Ships = \n Key : G \n = Goals ; A = \n = = Sails = = \n Yes . \n"
    assert len(read(write({"a.raw": packed * 2}))) == 2


def test_wrapped_lines_are_joined_and_verse_is_not(write):
    long = " ".join([SHIP, GULL] * 200)
    book = f"{textwrap.fill(long, 60)}\n\n{textwrap.fill(long, 60)}\n"
    assert texts(write({"a.txt": book}), documents="files") == [f"{long}\n\n{long}"]
    verse = (
        "The ship has left the quay, and all the gulls\nHave followed it to sea, as if they knew\n"
    )
    assert texts(write({"a.txt": verse * 9})) == [(verse * 9).strip()]


def test_lines_of_several_sentences_are_documents_and_single_ones_are_not(write):
    assert len(read(write({"a.txt": f"{SHIP} {GULL}\n" * 5}))) == 5
    assert len(read(write({"a.txt": f"{SHIP}\n" * 5}))) == 1
    assert len(read(write({"a.txt": f"{SHIP}\n" * 5}), documents="lines")) == 5


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.lists(
        st.sampled_from(
            ["\n", "\r\n", "\r", " ", SHIP, "港" * 1999, "a b " * 600, " = A = \n", "<doc>\n"]
        ),
        max_size=12,
    ),
    st.sampled_from([None, *DOCUMENTS]),
)
def test_documents_as_written_make_up_the_file(tmp_path_factory, parts, documents):
    path, content = tmp_path_factory.getbasetemp() / "any.txt", "".join([*parts, GULL])
    path.write_bytes(content.encode())
    found = read(path, documents=documents)
    assert "".join(document.written for document in found) == content
    assert all(document.text.strip() for document in found)


def test_tags_are_stripped_and_that_is_said(write):
    path = write({"ca01": "\tThe/at ship/nn left/vbd 1/2/cd ./.\n" * 3})
    assert texts(path) == ["\n".join(["The ship left 1/2 ."] * 3)]
    assert "word/TAG stripped" in open_text(path).describe()[-1]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (" \n", "is empty"),
        (bytes(range(256)), "not text"),
        (b"\1\0" * 20, "not text"),
        ("%PDF-1.4", "PDF"),
    ],
)
def test_what_is_no_text_is_refused_at_once(write, content, problem):
    with pytest.raises(InputError, match=rf"a\.txt.*{problem}"):
        open_text(write({"a.txt": content}))


@pytest.mark.parametrize("data", ["no.txt", ["no.txt"], ["corpus"], ["de=no.txt"]])
def test_a_missing_file_is_not_taken_for_a_text(data):
    with pytest.raises(InputError, match="no such file"):
        open_text(data)


def test_names_give_the_splits(write):
    folder = write({"wiki.train.raw": SHIP, "wiki.valid.raw": GULL, "wiki.test.raw": SCHIFF})
    for data in (folder, sorted(folder.iterdir())):
        text = open_text(data)
        found = [next(text.documents(role)).text for role in ("train", "dev", "test")]
        assert found == [SHIP, GULL, SCHIFF]
    assert next(open_text(folder, dev=[MOEWE]).documents("dev")).text == MOEWE
    (folder / "wiki.train.raw").unlink()
    with pytest.raises(InputError, match="no text for training"):
        open_text(folder)


def test_an_article_about_training_is_no_split(write):
    folder = write({"dog-training.txt": SHIP, "b.txt": SHIP, "c.txt": SHIP})
    assert "in 3 documents" in open_text(folder).describe()[0]


@pytest.mark.parametrize("names", ["train valid test", "tr va te", "Train eval holdout"])
def test_a_column_gives_the_splits(names):
    text = open_text({"text": [SHIP, GULL, SCHIFF], "split": names.split()})
    found = [[each.text for each in text.documents(role)] for role in ("train", "dev", "test")]
    assert found == [[SHIP], [GULL], [SCHIFF]]


@pytest.mark.parametrize("count", [30, 600, 20_000])
def test_dev_text_is_held_out_of_every_language(write, count):
    text = open_text(write({"a.en": numbered(count), "b.de": numbered(20, "Zeile")}))
    train, dev = (
        [line for each in text.documents(role) for line in each.text.splitlines()]
        for role in ("train", "dev")
    )
    assert sorted(train + dev) == sorted((numbered(count) + numbered(20, "Zeile")).splitlines())
    assert {each.language for each in text.documents("dev")} == {"en", "de"}
    wanted = min(max(0.02 * count, 95), 0.2 * count)
    assert 0.7 * wanted <= sum(line.startswith("Line") for line in dev) <= 1.6 * wanted
    assert not set(dev) & {line.strip() for line in text.sample(10**6)}


def test_a_sample_is_spread_bounded_and_balanced(write):
    text = open_text(write({"a.en": numbered(9000), "b.de": numbered(1000, "Ziel")}))
    sample = list(text.sample(20_000))
    english = [int(line.split()[1]) for line in sample if line.startswith("Line")]
    assert 18_000 < sum(map(len, sample)) <= 20_000
    assert len(english) / len(sample) == pytest.approx(0.75, abs=0.03)
    assert max(english) > 8900


@pytest.mark.parametrize(
    "files",
    [
        {"t.de": f"{SCHIFF}\nNur hier.\n{MOEWE}\n\n", "t.en.gz": f"{SHIP}\n\n{GULL}"},
        {"t.tsv": f"DE\tEN\n{SCHIFF}\t{SHIP}\nNur hier.\t\n{MOEWE}\t{GULL}\n"},
        {
            "t.jsonl": lines(
                *(
                    {"translation": {"de": de, "en": en}}
                    for de, en in ((SCHIFF, SHIP), ("Nur hier.", ""), (MOEWE, GULL))
                )
            )
        },
    ],
)
def test_parallel_text(write, files):
    data = write(files)
    found = [(each.text, each.translations) for each in read(data)]
    assert found == [(SHIP, {"de": SCHIFF}), (GULL, {"de": MOEWE})]
    text = open_text(data)
    assert (text.languages, text.is_parallel) == (("en", "de"), True)
    assert ["1 row left out: a side" in warning for warning in text.warnings] == [True]
    assert read(data, languages=["de", "en"])[0].translations == {"en": SHIP}
    assert not open_text(data, reading=TextReading(languages=["de"])).is_parallel
    with pytest.raises(InputError, match="fr"):
        open_text(data, reading=TextReading(languages=["en", "fr"])).describe()


def test_sides_with_no_language(write):
    table = write({"t.tsv": f"{SHIP}\t{SCHIFF}\n{GULL}\t{MOEWE}\n"})
    assert read(table)[0].translations == {"target": SCHIFF}
    assert read(table, text=[2, 1], languages=["de", "en"])[0].translations == {"en": SHIP}
    files = [write({"a.txt": f"One\rline.\n{GULL}\n"}), write({"b.txt": f"{SCHIFF}\n{MOEWE}\n"})]
    assert read(files, parallel=True)[1].translations == {"target": MOEWE}
    assert read([f"de={files[1]}", f"en={files[0]}"])[1].translations == {"de": MOEWE}


def test_files_of_unequal_length_are_not_parallel(write):
    folder = write({"t.en": numbered(3), "t.de": numbered(4)})
    assert not open_text(folder).is_parallel
    with pytest.raises(InputError, match=r"t\.en: has 3 lines and .*t\.de has 4"):
        open_text(folder, reading=TextReading(parallel=True))
    with pytest.raises(InputError, match="is not parallel text"):
        open_text(folder / "t.en", reading=TextReading(parallel=True)).describe()


def test_a_field_gives_the_language():
    rows = [{"text": SCHIFF, "lang": "de"}, {"text": SHIP, "lang": "EN"}]
    assert open_text(rows).languages == ("en", "de")
    assert texts(rows, languages=["de"]) == [SCHIFF]


@pytest.mark.parametrize(
    "files",
    [
        {"sea.txt": SHIP, "wing.txt.gz": GULL},
        {"sea/1.txt": SHIP, "wing/1.txt": GULL},
        {"a": SHIP, "b": GULL, "c": SCHIFF, "cats.txt": "a sea\nb wing\n"},
        {"a.csv": f"text,label\n{SHIP},sea\n{GULL},wing\n"},
        {"a.jsonl": lines({"text": SHIP, "genre": "sea"}, {"text": GULL, "genre": "wing"})},
    ],
)
def test_codes(write, files):
    data = write(files)
    assert [(d.code, d.text) for d in read(data, codes=True)] == [("sea", SHIP), ("wing", GULL)]
    assert open_text(data).codes == ()


def test_codes_by_name_and_too_many(write):
    path, coded = write({"a.txt": SHIP}), TextReading(codes=True, code="n")
    assert read(f"news={path}", codes=True)[0].code == "news"
    with pytest.raises(InputError, match="more than 500 control codes"):
        open_text({"text": [SHIP] * 501, "n": range(501)}, reading=coded).describe()


def test_identity_follows_the_input(write):
    before = open_text(write({"a.txt": SHIP})).identity
    assert before != open_text(write({"a.txt": GULL})).identity
    os.utime(again := write({"a.txt": SHIP}), (0, 0))
    assert before == open_text(again).identity
    assert open_text([SHIP]).identity == open_text([SHIP]).identity != open_text([GULL]).identity


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("wikitext2_raw", ["185,653 words in 51 ", "213,886 words in 60 ", "241,211 words in 60 "]),
        ("wikipedia_ja", ["in 8 documents"]),
        ("wikipedia_en", ["in 2,349 documents"]),
    ],
)
def test_published_counts(shared, name, counts):
    described = open_text(shared / "text" / name).describe()
    assert all(count in line for count, line in zip(counts, described, strict=False))


def test_wikitext_is_read_exactly(shared):
    path = shared / "text/wikitext2_raw/wiki.test.raw.gz"
    assert "".join(each.text for each in read(path)) == gzip.decompress(path.read_bytes()).decode()


def test_one_long_line_flows_in_short_passages(write):
    text = open_text(write({"a.txt": ("x" * 1100 + " ") * 100}), dev=[SHIP])
    assert max(len(passage.text) for passage in text.passages("train")) < 2100


def words_in(text, *roles):
    return {word for role in roles for each in text.documents(role) for word in each.text.split()}


def marked_files(folder, *names):
    """Each is the word `fileN`, many times over."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"file{number} " * 50)
    return [folder / name for name in names]


def test_held_out_text_is_not_trained_on_however_it_is_named(tmp_path, monkeypatch):
    names = ("notes/a.txt", "notes/b.txt", "notes/c.txt", "test.txt")
    a, b, c, test, *_ = marked_files(tmp_path, *names, "wiki/w.train.raw", "wiki/w.test.raw")
    monkeypatch.chdir(tmp_path)
    for text, held in (
        (open_text([a, b, c], test=c), "file2"),
        (open_text("notes", test=c), "file2"),
        (open_text([a, b, test]), "file3"),
        (open_text(["notes", "wiki"]), "file5"),
    ):
        assert words_in(text, "test") == {held}
        assert held not in words_in(text, "train", "dev") >= {"file0", "file1"}
    everything = open_text(["notes", "wiki"], reading=TextReading(splits=False))
    assert len(words_in(everything, "train", "dev")) == 5


@pytest.mark.parametrize("stem", ["clinical-trial", "blood-test"])
def test_an_ordinary_name_is_no_split_and_a_stray_table_is_passed_over(tmp_path, stem):
    marked_files(tmp_path, *(f"{stem}-{number}.txt" for number in range(4)), "visit.txt")
    (tmp_path / "sales.csv").write_text("label,count\n" + "1,2\n3,4\n" * 9)
    (tmp_path / "metadata.json").write_text('{"version": 3, "size": 12}')
    text = open_text(tmp_path)
    assert words_in(text, "train", "dev") == {f"file{number}" for number in range(5)}
    assert "metadata.json" in " ".join(text.warnings)


def test_one_split_of_a_table_is_read_alone():
    rows = [{"text": f"Words for {each}.", "split": each} for each in ("train", "dev", "test")]
    for roles in (["test", "dev"], ["train"]):
        found = read_split(rows, TextReading(), Findings(), roles)
        assert [each.text.strip() for each in found] == [f"Words for {roles[0]}."]


def test_every_file_that_is_left_out_is_named(write, tmp_path):
    write({"a.en": SHIP, "b.de": SCHIFF, "first.txt": GULL, "second.txt": MOEWE})
    text = open_text(tmp_path, reading=TextReading(languages=["en", "de"]))
    (warning,) = [each for each in text.warnings if "language is not named" in each]
    assert "first.txt" in warning and "second.txt" in warning
