import gzip
import io
import zipfile

import numpy as np
import pytest
import torch

from regraft import InputError
from regraft.encoders import word_vectors
from regraft.encoders.sources import encoders_in
from regraft.encoders.vector_files import read_vectors
from regraft.models.pooling import pooled_layers

WORDS = ["the", "Paris", "paris", "naïve", "7", "#", '"']
TABLE = np.arange(21, dtype="<f4").reshape(7, 3) / 4 - 2
HEADER = b"7 3\n"


def text(words=WORDS, end="\n"):
    rows = zip(words, np.resize(TABLE, (len(words), 3)), strict=True)
    return "".join(" ".join([word, *map(str, row)]) + end for word, row in rows).encode()


def binary(end=b"\n"):
    rows = zip(WORDS, TABLE, strict=True)
    return HEADER + b"".join(word.encode() + b" " + row.tobytes() + end for word, row in rows)


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, text())
    return content.getvalue()


FORMS = {
    "glove": text(),
    "word2vec": HEADER + text(),
    "fasttext": HEADER + text(end=" \n"),
    "windows": b"\xef\xbb\xbf7 3\r\n" + text(end="\r\n") + b"\r\n",
    "tabs": text().replace(b" ", b"\t").rstrip(),
    "binary": binary(),
    "binary with no line ends": binary(b""),
    "gzip": gzip.compress(binary()),
    "zip": zipped("a.txt", "__MACOSX/._a.txt", "README"),
}


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "vectors").write_bytes(content)
        return tmp_path / "vectors"

    return write


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_table(form, write):
    ids, table, warnings = read_vectors(write(FORMS[form]))
    assert (list(ids)[1:], warnings) == (WORDS, [])
    np.testing.assert_array_equal(table[1:], TABLE)


def test_a_binary_file_longer_than_one_read(write):
    table = np.random.default_rng(0).normal(size=(3000, 200)).astype("<f4")
    entries = (b"w%d %b\n" % (number, row.tobytes()) for number, row in enumerate(table))
    found = read_vectors(write(b"3000 200\n" + b"".join(entries)))
    np.testing.assert_array_equal(found.table[1:], table)


def test_words_may_hold_spaces(write):
    words = ["Route 66", ". . .", "at name@domain.com", "\u00a0", "a\u2028b", "the"]
    assert list(read_vectors(write(text(words))).ids)[1:] == words


def test_what_is_left_out_is_told(write):
    ids, table, warnings = read_vectors(write(b"2 2\na 1 2\nb 3 4\na 5 6\n\xc3 7 8\n 9 9\n"))
    assert table[[ids["a"], ids["b"]]].tolist() == [[1, 2], [3, 4]]
    assert warnings == [
        "words that repeat an earlier one are left out: 1, the first at line 4.",
        "words that are blank or not UTF-8 are left out: 2, the first at line 5.",
        "its header states 2 vectors, and it holds 5. All are read.",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text() + b"cat 1 2\n", "line 8: has 2 numbers after its word, where 3"),
        (text() + b"cat 0.5 1 2 3\n", "line 8: has 4 numbers"),
        (HEADER + text() + b"cat 1 2,5 3\n", "line 9: has '2,5' where a number"),
        (text() + b"cat 1 nan 3\n", "line 8: has a NaN"),
        (text() + b"cat 1 1e60 3\n", "line 8: has a NaN or infinite"),
        (b"7 4\n" + text(), "line 2: has 3 numbers after its word, where 4"),
        (b"7 2\n" + text(), "line 2: has 3 numbers after its word, where 2"),
        (binary()[:-5], "cut off in entry 7"),
        (gzip.compress(text())[:-9], "cut off or damaged"),
        (zipped("a.txt")[:-9], "cannot be unpacked"),
        (zipped("50d.txt", "100d.txt"), r"2 files \(50d.txt, 100d.txt\)"),
        (text().decode().encode("utf-16"), "UTF-16"),
        (text(end="\r"), "CR alone"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"Give its \.vec"),
        (b"text,label\nhello there,greeting\n", "not a file of word vectors"),
        (b"", "not a file of word vectors"),
        (HEADER, "holds no vectors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_place_and_cause(content, message, write):
    with pytest.raises(InputError, match=message) as caught:
        read_vectors(path := write(content))
    assert caught.value.file == str(path)


def test_a_missing_file_is_not_sought_on_the_hub(load):
    with pytest.raises(InputError, match="no such file"):
        load("glove.6B.50d.txt")


def pieces(encoder, item, shape, words):
    return [["?", *words][number] for number in encoder.tokenizer([item], shape)[0].pieces]


def test_given_words_are_looked_up_whole(write, load):
    words = ["Paris", "paris", "don't", "u.s.", "New York", "San_Diego", "well", "-", "known", "é"]
    given = ("Paris", "PARIS", "Don’t", "U.S.", "New York", "San Diego", "well-known", "e\u0301")
    found = pieces(load(write(text(words))), given, "words", words)
    assert found == [*words[:6], "?", "é"]


def test_raw_text_is_split_as_far_as_the_list_needs(write, load):
    words = ["do", "n't", "it's", "u.s.", "well", "-", "known", "e-mail", ",", "."]
    raw = ("Don't e-mail, it's well-known U.S. well-trodden.",)
    found = pieces(load(write(text(words))), raw, "text", words)
    assert " ".join(found) == "do n't e-mail , it's well - known u.s. ? ."


def test_unknown_words_share_one_vector(write, load):
    path, found = write(text()), []
    for encoder in (load(path), load(path, seed=1)):
        tokenized = encoder.tokenizer([("the", "plum", "pear")], "words")
        assert tokenized[0].pieces.count(encoder.tokenizer.settings.unknown_id) == 2
        found.append(pooled_layers(encoder, tokenized, [("mean", 0)])["mean", 0])
    known, plum, pear = found[0]
    assert known.tolist() == TABLE[0].tolist()
    assert plum.any() and torch.equal(plum, pear) and torch.equal(*found)


def test_a_large_file_is_parsed_once_until_it_changes(write, load, monkeypatch, empty_cache):
    parsed = []
    monkeypatch.setattr(word_vectors, "SMALLEST_CACHED_BYTES", 0)
    monkeypatch.setattr(
        word_vectors, "read_vectors", lambda path: parsed.append(path) or read_vectors(path)
    )
    path = write(text())
    first, second = load(path), load(path)
    assert len(parsed) == 1 and first.fingerprint == second.fingerprint
    assert torch.equal(first.table.weight, second.table.weight)
    assert load(write(text().replace(b"-2.0", b"-2.25"))).fingerprint != first.fingerprint


def test_published_files(shared):
    sample, headed = map(read_vectors, sorted((shared / "weights" / "glove").iterdir()))
    assert (sample.table.shape, sample.warnings) == ((101, 100), [])
    assert sample.table[sample.ids["the"], 0] == pytest.approx(-0.038194)
    assert headed.table.shape == (4198, 50)
    assert headed.warnings == ["its header states 4,196 vectors, and it holds 4,197. All are read."]
    assert len(encoders_in(str(shared / "weights" / "glove"))) == 2
