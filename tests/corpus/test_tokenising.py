import tracemalloc
from functools import cache
from itertools import pairwise
from typing import get_args

import numpy as np
import pytest

from regraft import InputError
from regraft.corpus import cutting, tokenising
from regraft.corpus.opening import open_text
from regraft.corpus.reading import TextReading
from regraft.corpus.tokenising import tokenise
from regraft.text.lexicon import Lexicon, TokenizerKind
from regraft.text.new_tokenizers import train_lexicon

SHIP, GULL = "The ship left the quay at dawn.", "A gull followed it out to Ålesund."


@cache
def trained(kind):
    return train_lexicon([f"{SHIP} {GULL}\n"], kind=kind, size=300, frame="both", window=64)


def documents(stream):
    return [stream.ids[a:b].tolist() for a, b in pairwise(stream.sentences[stream.documents])]


def sentences(stream, lexicon):
    return [lexicon.decode(stream.ids[a:b]).strip() for a, b in pairwise(stream.sentences)]


@pytest.mark.parametrize("kind", get_args(TokenizerKind))
def test_pieces_are_those_of_the_whole_document(kind, tmp_path):
    """The long one is cut into passages and blocks on the way."""
    texts = [f" {SHIP}  {GULL}\n\n{SHIP}\n", " ".join([SHIP, GULL] * 300), GULL]
    lexicon = trained(kind)
    with tokenise(open_text(texts, dev=[SHIP]), lexicon, tmp_path / "t") as tokenised:
        (stream,) = tokenised.train.streams
        assert documents(stream) == lexicon.encode(texts)
        assert sentences(stream, lexicon) == [SHIP, GULL, SHIP, *[SHIP, GULL] * 300, GULL]
        assert stream.documents.tolist() == [0, 3, 603, 604]
        assert (tokenised.train.words, tokenised.dev.words) == (7 * 604, 7)
        assert (tokenised.test, tokenised.unknown_rate) == (None, 0)


def test_a_line_with_no_spaces_survives_being_cut(tmp_path):
    (tmp_path / "a.txt").write_text(content := "東京は首都である。" * 2000, encoding="utf-8")
    lexicon = trained("byte-bpe")
    with tokenise(open_text(tmp_path / "a.txt", dev=[SHIP]), lexicon, tmp_path / "t") as tokenised:
        assert sentences(tokenised.train.streams[0], lexicon) == ["東京は首都である。"] * 2000
        assert lexicon.decode(tokenised.train.streams[0].ids) == content


def test_what_gives_no_pieces_is_no_sentence_or_document(tmp_path):
    text = open_text(["\u200b", f"\u200b\n{SHIP}\n\u200b", GULL], dev=[SHIP])
    with tokenise(text, trained("wordpiece"), tmp_path / "t") as tokenised:
        (stream,) = tokenised.train.streams
        assert sentences(stream, trained("wordpiece")) == [SHIP, GULL]
        assert stream.documents.tolist() == [0, 1, 2]


def test_parallel_streams_stay_side_by_side(tmp_path):
    english = [f"{SHIP} {GULL}", SHIP, GULL]
    rows = {"de": [GULL, "\u200b", SHIP], "en": english, "fr": [SHIP, SHIP, SHIP]}
    lexicon = trained("wordpiece")
    with tokenise(open_text(rows, dev=rows), lexicon, tmp_path / "t") as tokenised:
        (source, german), (same, french) = tokenised.train.parallel
        assert tokenised.train.streams[0] is source is same
        assert [each.language for each in (source, german, french)] == ["en", "de", "fr"]
        assert sentences(source, lexicon) == [english[0], GULL]
        assert sentences(german, lexicon) == [GULL, SHIP]
        assert source.documents.tolist() == [0, 1, 2]


def test_each_code_has_a_stream_in_each_split(tmp_path):
    rows = {"text": [SHIP, GULL] * 10, "label": ["sea", "bird"] * 10}
    text, lexicon = open_text(rows, reading=TextReading(codes=True)), trained("words")
    with tokenise(text, lexicon, tmp_path / "t") as tokenised:
        for split in (tokenised.train, tokenised.dev):
            found = [(each.code, set(sentences(each, lexicon))) for each in split.streams]
            assert found == [("bird", {GULL}), ("sea", {SHIP})]


def test_the_folder_is_reused_with_its_rare_words(tmp_path, monkeypatch):
    def read(texts):
        lexicon = Lexicon(trained("spelled").tokenizer, trained("spelled").words)
        with tokenise(open_text(texts, dev=[SHIP]), lexicon, tmp_path / "t") as tokenised:
            return sentences(tokenised.train.streams[0], lexicon), tokenised.unknown_rate

    assert read(["The ship left Oslo."]) == (["The ship left Oslo."], 0.2)
    with monkeypatch.context() as patch:
        patch.delattr(tokenising, "_write")
        assert read(["The ship left Oslo."]) == (["The ship left Oslo."], 0.2)
    assert read(["The ship left Bergen."])[0] == ["The ship left Bergen."]


def test_a_slice_outlives_the_block(tmp_path):
    with tokenise(open_text([SHIP], dev=[GULL]), trained("words"), tmp_path / "t") as tokenised:
        kept = tokenised.train.streams[0].ids[:]
    assert tokenised.train.pieces == 0
    assert np.array_equal(kept, trained("words").encode([SHIP])[0])


def test_too_little_text_is_refused_and_leaves_nothing(tmp_path):
    with (
        pytest.raises(InputError, match="too little"),
        tokenise(open_text([SHIP]), trained("words"), tmp_path / "t"),
    ):
        pass
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_one_long_line(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "_BATCH_CHARACTERS", 10_000)
    monkeypatch.setattr("regraft.data.streams._CHUNK_BYTES", 10_000)

    def peak(copies):
        (path := tmp_path / f"{copies}.txt").write_text(f"{SHIP} " * copies)
        tracemalloc.start()
        with tokenise(open_text(path), trained("words"), tmp_path / str(copies)):
            most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5000) > 0.8 * peak(15_000)
