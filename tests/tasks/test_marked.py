"""Sparse labels, word numbers and word pairs, from a user's own table."""

import pytest

from regraft.core.errors import InputError
from regraft.jobs.inspect import inspect
from regraft.tasks.loading import load_for_model, load_task
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.unlabelled import read_bursts

WORDS = ["Ada", "left", "Lund"]
PAIRS = Schema(kind="wordpair", metric="accuracy", text=("words",), label=("y",), labels=("a", "b"))


def read(data, kind, **options):
    task = load_task(data, reading=Reading.of(kind=kind, **options))
    return task.train.inputs[0].sites.tolist(), task.train.targets[0]


@pytest.mark.parametrize("senses", [["a", "_", "b"], ["a", None, "b"], ["a", " ", "b"], "a _ b"])
@pytest.mark.parametrize("words", [WORDS, " ".join(WORDS)])
def test_a_gap_is_a_word_without_a_label(words, senses):
    assert read([{"text": words, "sense": senses}], "sparse") == ([[0], [2]], ("a", "b"))


def test_the_column_with_gaps_is_taken(tmp_path):
    path = tmp_path / "events.conll"
    path.write_text("Ada NNP _\nleft VBD 0\nLund NNP -1.5\n\nBo NNP _\nran VBD 3\n")
    assert read(path, "wordnumber") == ([[1], [2]], (0.0, -1.5))
    assert read(path, "sparse")[1] == ("0", "-1.5")
    found = inspect(path, dev=path, kind="wordnumber")
    assert (found.targets, found.splits["dev"].targets) == (3, 3)
    assert found.values == {"min": -1.5, "median": 0.0, "max": 3.0}


@pytest.mark.parametrize(
    "cells",
    [
        {"links": [[1, 2, "a"], [3, 2, "b"]]},
        {"pairs": [[1, 2, "a"], [3, 2, "b"]]},
        {"links": '[["1", "2", "a"], [3.0, 2, "b"]]'},
        {"pairs": [[1, 2], [3, 2]], "labels": ["a", "b"]},
        {"pairs": "[(1, 2), (3, 2)]", "labels": "a b"},
    ],
)
def test_pairs_count_from_one(cells):
    rows = [{"words": WORDS, **cells}]
    assert read(rows, "wordpair") == ([[0, 1], [2, 1]], ("a", "b"))
    assert load_for_model(rows, trained=PAIRS).train.targets == [("a", "b")]
    [item] = next(read_bursts(rows, trained=PAIRS))
    assert (item, item.sites.tolist()) == (tuple(WORDS), [[0, 1], [2, 1]])


@pytest.mark.parametrize("position", [0, 4, "x", 1.5, None])
def test_a_position_outside_the_sentence_is_an_error(position):
    rows = [{"words": WORDS, "y": [[1, 2, "a"]]}, {"words": WORDS, "y": [[position, 2, "b"]]}]
    with pytest.raises(InputError, match=r"row 2: .*counted from 1"):
        read(rows, "wordpair")


def test_rows_without_answers_are_counted():
    answers = [[1, None, 2], ["_"] * 3, [1], [1, "many", 2], None]
    task = load_task(
        [{"words": WORDS, "y": y} for y in answers], reading=Reading(kind="wordnumber")
    )
    assert task.train.left_out == {
        "nothing to label": [2],
        "the words and the labels differ in number": [3],
        "a word's label is not a number": [4],
        "no label": [5],
    }


def test_copies_conflict_only_at_a_pair_that_both_label():
    def conflict(*pairs):
        rows = [{"words": WORDS, "y": [pair]} for pair in pairs]
        return any("copies" in warning for warning in inspect(rows, kind="wordpair").warnings)

    assert not conflict([1, 2, "a"], [3, 2, "b"])
    assert conflict([1, 2, "a"], [1, 2, "b"])


def test_a_table_without_pairs_is_told_how_to_give_them():
    with pytest.raises(InputError, match=r"\[first, second, label\]"):
        read([{"words": WORDS, "y": "a"}], "wordpair")
    with pytest.raises(InputError, match=r'"pairs": \[\[1, 2\]\]'):
        list(read_bursts([{"words": WORDS}], trained=PAIRS))


def test_every_row_to_label_gives_an_item():
    rows = [{"words": WORDS, "pairs": [[1, 2]]}, {"words": WORDS, "pairs": []}, {"words": None}]
    items = next(read_bursts(rows, trained=PAIRS))
    assert [item.sites.shape for item in items] == [(1, 2), (0, 2), (0, 2)]
