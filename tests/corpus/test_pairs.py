"""Reading pairs of sentences, with and without labels."""

import csv
import json

import pytest
from tiny_text import labelled_pairs, pairs

from regraft import InputError
from regraft.corpus.pairs import NO_TEXT

LIKE = [
    (f"Where is parcel number {n}, please?", f"Track the delivery {n} for me") for n in range(40)
]


def texts(found, rows):
    return [tuple(found.texts[at] for at in row if at != NO_TEXT) for row in rows]


def everything(found):
    return sorted(each for role in found.rows for each in texts(found, found.alike(role)))


def write(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def test_every_layout_gives_the_same_pairs(tmp_path):
    (aligned := tmp_path / "aligned").mkdir()
    for suffix, side in zip(("src", "tgt"), zip(*LIKE, strict=True), strict=True):
        (aligned / f"train.{suffix}").write_text("\r\n".join(side))
    lines = tmp_path / "pairs.jsonl"
    lines.write_text("\n".join(json.dumps({"positive": b, "anchor": a}) for a, b in LIKE))
    numbered = [("id", "question", "answer"), *((n, *pair) for n, pair in enumerate(LIKE))]
    for data in (
        LIKE,
        aligned,
        sorted(aligned.iterdir()),
        lines,
        [{"answer": b, "question": a} for a, b in LIKE],
        write(tmp_path / "bare.tsv", LIKE, delimiter="\t"),
        write(tmp_path / "numbered.csv", numbered),
    ):
        found = pairs(data)
        assert (found.kind, everything(found)) == ("alike", sorted(LIKE))


def test_triplets_keep_their_unlike_text():
    rows = [{"query": a, "pos": b, "neg": f"No, not {a}"} for a, b in LIKE]
    assert everything(pairs(rows)) == sorted(tuple(row.values()) for row in rows)


def test_entailments_are_alike_and_their_contradictions_come_third():
    rows = labelled_pairs()
    found = pairs(rows, dev=rows)
    expected = [
        (yes["premise"], yes["hypothesis"], no["hypothesis"])
        for yes, no in zip(rows[::2], rows[1::2], strict=True)
    ]
    assert texts(found, found.alike("train")) == expected


def test_the_pairs_of_one_first_text_are_held_out_together():
    found = pairs(labelled_pairs(200))
    assert len(found.rows["train"]) + len(found.rows["dev"]) == 200
    assert len(found.rows["dev"]) >= 10
    assert not set(found.rows["train"][:, 0]) & set(found.rows["dev"][:, 0])


def test_scores_and_unnamed_classes_need_to_be_told_what_is_alike():
    scored = [{"a": a, "b": b, "score": n / 8} for n, (a, b) in enumerate(LIKE)]
    classed = [{"a": a, "b": b, "label": "xyz"[n % 3]} for n, (a, b) in enumerate(LIKE)]
    for rows in (scored, classed):
        with pytest.raises(InputError, match=r"--positive.*--label none"):
            pairs(rows).alike("train")
        assert everything(pairs(rows, label="none")) == sorted(LIKE)
    assert everything(pairs(scored, dev=scored, positive="4")) == sorted(2 * LIKE[32:])
    assert everything(pairs(classed, positive="y")) == sorted(LIKE[1::3])
    with pytest.raises(InputError, match="not among its labels: x, y"):
        pairs(classed, positive="w")


def test_a_blank_text_is_reported_with_its_line(tmp_path):
    found = pairs(write(tmp_path / "a.csv", [("text1", "text2"), *LIKE, ("Only one", "")]))
    assert everything(found) == sorted(LIKE)
    assert "a text is blank (line 42)" in found.warnings[0]


def test_what_holds_no_pairs_is_refused(tmp_path):
    with pytest.raises(InputError, match="one text to a row"):
        pairs([{"text": first} for first, _ in LIKE])
    with pytest.raises(InputError, match="3 pairs to train on"):
        pairs(LIKE[:3])
    with pytest.raises(InputError, match="absent"):
        pairs(tmp_path / "absent.csv")


def test_held_out_pairs_are_not_trained_on_however_they_are_named(tmp_path):
    rows = [
        {"q": a, "a": b, "split": "test" if n < 10 else "train"} for n, (a, b) in enumerate(LIKE)
    ]
    train, test = write(tmp_path / "train.csv", LIKE[10:]), write(tmp_path / "test.csv", LIKE[:10])
    for found in map(pairs, (rows, [train, test], tmp_path)):
        assert texts(found, found.rows["test"]) == LIKE[:10]
        assert everything(found) == sorted(LIKE)
    both = pairs([*LIKE, *(pair[::-1] for pair in LIKE)])
    assert not set(both.rows["train"][:, 0]) & set(both.rows["dev"][:, 1])


def test_texts_with_labels_are_no_pairs():
    with pytest.raises(InputError, match="one text to a row"):
        pairs([{"text": first, "topic": "ab"[n % 2]} for n, (first, _) in enumerate(LIKE)])
    rows = [{"question": a, "answer": b, "topic": "xyz"[n % 3]} for n, (a, b) in enumerate(LIKE)]
    assert pairs(rows).classes == ["x", "y", "z"]
