from collections import Counter

import numpy as np
import pytest

from regraft import InputError
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.task import Examples, Task


def examples(count, texts=None, labels=None, **more):
    return Examples(
        source="made.csv",
        inputs=[(text,) for text in texts or map(str, range(count))],
        targets=labels or ["aaaaaabbbc"[index % 10] for index in range(count)],
        lines=list(range(count)),
        **more,
    )


def split(train, seed=0, **more):
    task = Task(
        name="t", kind="class", metric="accuracy", text=("x",), label=("y",), train=train, **more
    )
    return make_splits(Corpus(task), seed)


def parts(splits):
    if len(splits.folds) > 1:
        return [fold.held for fold in splits.folds]
    return [splits.train, splits.dev, *splits.tests.values()]


@pytest.mark.parametrize("count", [300, 3000])
def test_parts_hold_each_example_once_in_the_same_proportions(count):
    train = examples(count)
    made = parts(split(train))
    assert sorted(np.concatenate(made)) == list(range(count))
    for part in made:
        counts = Counter(train.targets[index] for index in part)
        assert [counts[x] for x in "abc"] == pytest.approx(
            len(part) * np.array([0.6, 0.3, 0.1]), abs=1
        )


@pytest.mark.parametrize(
    ("count", "given", "scheme", "sizes"),
    [
        (1999, "", "cross-validation", {"train": 1999, "dev": 1999}),
        (2000, "", "holdout", {"train": 1400, "dev": 300, "test": 300}),
        (2000, "test", "holdout", {"train": 1700, "dev": 300, "test": 20}),
        (2000, "dev", "holdout", {"train": 1700, "dev": 10, "test": 300}),
        (100, "test", "cross-validation-and-test", {"train": 100, "dev": 100, "test": 20}),
        (100, "dev", "dev-only", {"train": 100, "dev": 10}),
        (100, "dev test", "holdout", {"train": 100, "dev": 10, "test": 20}),
    ],
)
def test_only_the_missing_splits_are_made(count, given, scheme, sizes):
    dev = examples(10) if "dev" in given else None
    splits = split(
        examples(count), dev=dev, tests={"test": examples(20)} if "test" in given else {}
    )
    assert (splits.scheme, splits.sizes()) == (scheme, sizes)
    assert all(not set(fold.fit) & set(fold.held) for fold in splits.folds)


@pytest.mark.parametrize("count", [300, 3000])
def test_copies_stay_together_whatever_their_case_spacing_or_label(count):
    texts = [
        ["text {}", "TEXT  {} ", "Text {}"][index % 3].format(index // 3) for index in range(count)
    ]
    made = parts(split(examples(count, texts)))
    assert sum(len(set(part // 3)) for part in made) == count // 3


def test_groups_stay_together_and_a_copy_joins_two():
    texts = [*map(str, range(299)), "0"]
    made = parts(split(examples(300, texts, groups=[str(index // 10) for index in range(300)])))
    assert sum(len(set(part // 10)) for part in made) == 30
    assert all((0 in part) == (299 in part) for part in made)


def test_time_holds_out_the_newest_even_in_a_small_file():
    splits = split(examples(100, times=[float(-index) for index in range(100)]))
    assert splits.tests["test"].tolist() == list(range(15))
    assert splits.dev.tolist() == list(range(15, 30))


def test_a_class_of_one_or_two_goes_to_training():
    labels = ["a", "b"] * 1000 + ["two", "two", "one"]
    assert {2000, 2001, 2002} <= set(split(examples(2003, labels=labels)).train)


def test_the_seed_decides():
    first, again, other = (split(examples(300), seed).dev.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_too_few_to_split():
    with pytest.raises(InputError, match=r"made\.csv: its 4 examples"):
        split(examples(4, labels=list("abab")))
