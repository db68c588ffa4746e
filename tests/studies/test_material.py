"""What a study makes for its arms: samples of text, tasks with no labels, and equal lengths."""

from collections import Counter
from pathlib import Path

import jsonl
import pytest

from regraft import InputError
from regraft.studies.lengths import Pilot, evened
from regraft.studies.made_tasks import sentence_task
from regraft.studies.texts import count_words, sentences_of, text_of, write_sample


def numbered(folder, name, documents, first=0):
    """Each sentence says where it stands."""
    rows = [
        {"text": " ".join(f"Document {number} has sentence {n} here." for n in range(20))}
        for number in range(first, first + documents)
    ]
    return jsonl.write(folder / f"{name}.jsonl", rows)


def place(sentence):
    return tuple(int(word) for word in sentence.split() if word.isdigit())


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    numbered(folder, "train", 40)
    numbered(folder, "dev", 2, first=50)
    numbered(folder, "test", 12, first=100)
    return text_of([str(folder)], {})


def sample(text, path, words, context=True):
    write_sample(path, text, words, context=context)
    return [sentences_of(row["text"]) for row in jsonl.read(path)]


def test_a_larger_sample_holds_a_smaller_and_no_held_out_text(text, tmp_path):
    small, large = (sample(text, tmp_path / "x.jsonl", words) for words in (1200, 2400))
    assert (len(small), len(large), count_words(text)) == (10, 20, 4800)
    assert all(each in large for each in small)
    assert max(place(each[0])[0] for each in large) < 40
    with pytest.raises(InputError, match=r"4,801 words, and .* has 4,800"):
        sample(text, tmp_path / "x.jsonl", 4801)


def test_without_context_the_sentences_are_the_same_and_their_neighbours_strangers(text, tmp_path):
    kept, dealt = (sample(text, tmp_path / "x.jsonl", 2400, each) for each in (True, False))
    assert Counter(x for own in kept for x in own) == Counter(x for own in dealt for x in own)
    assert all(len({place(x)[0] for x in own}) == 1 for own in kept)
    assert all(len({place(x)[0] for x in own}) > 5 for own in dealt)


@pytest.mark.parametrize("made", ["next-sentence", "sentence-order"])
def test_pairs_of_sentences_are_what_their_labels_say_and_never_trained_on(text, made):
    examples = sentence_task(made, text).train
    for pair, label in zip(examples.inputs, examples.targets, strict=True):
        (document, first), (other, second) = map(place, pair)
        relation = {1: "next", -1: "swapped"}[second - first] if document == other else "elsewhere"
        assert (relation, min(document, other) >= 100) == (label, True)
    assert list(Counter(examples.targets).values()) == [60, 60]
    assert len({sentence for pair in examples.inputs for sentence in pair}) == 240


PILOTS = {
    "a": Pilot(Path(), tokens=100, operations=1e6, seconds=0.1, overhead=5, steps_in_epoch=9),
    "b": Pilot(Path(), tokens=50, operations=4e6, seconds=0.5, overhead=5, steps_in_epoch=9),
}


@pytest.mark.parametrize(
    ("equal", "steps"), [("steps", 200), ("tokens", 400), ("operations", 50), ("time", 40)]
)
def test_the_others_take_as_much_as_the_first(equal, steps):
    assert evened(PILOTS, equal, 200, None, 3) == {"a": 200, "b": steps}


def test_a_budget_is_spent_with_tokens_still_equal_and_only_shortens_given_steps():
    steps = evened(PILOTS, "tokens", None, 360, 3)
    assert steps == {"a": 100, "b": 200}
    assert 3 * sum(steps[x] * pilot.seconds + pilot.overhead for x, pilot in PILOTS.items()) == 360
    assert evened(PILOTS, "tokens", 10, 360, 3) == {"a": 10, "b": 20}
    assert evened(PILOTS, "tokens", 999, 360, 3) == steps
