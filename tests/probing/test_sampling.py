from itertools import pairwise

import numpy as np
import pytest
import tiny

from regraft.probing.sampling import Samples, alone
from regraft.tasks.loading import load_task
from regraft.tasks.splits import Corpus, make_splits


def with_a_rare_label(kind, count):
    rows = tiny.rows(kind, count)
    for row in rows[:: count // 6]:
        row["label"] = "rare" if kind == "class" else ["RARE", *row["label"][1:]]
    return rows


@pytest.mark.parametrize("kind", ["class", "multilabel", "tags"])
def test_samples_double_within_each_other_and_all_have_every_label(kind):
    corpus = Corpus(load_task(with_a_rare_label(kind, 2400)))
    splits = make_splits(corpus, 0)
    samples = Samples(splits, corpus.gold, 0)
    parts = [samples.of(size, dev=size) for size in samples.halves(20)]
    assert [len(each.train) for each in parts[-2:]] == [len(splits.train) >> by for by in (2, 1)]
    for smaller, larger in pairwise([*parts, splits]):
        assert set(smaller.train) < set(larger.train)
        assert set(smaller.dev) <= set(larger.dev)
    values = corpus.gold.take(parts[0].train).values
    found = np.flatnonzero(values.any(0)) if kind == "multilabel" else np.unique(values)
    assert len(found) == corpus.gold.known


@pytest.mark.parametrize(
    "given", [{}, {"dev": tiny.rows("spans", 90, 1), "test": tiny.rows("spans", 50, 2)}]
)
def test_a_sample_alone_has_the_same_examples_in_the_same_folds(given):
    corpus = Corpus(load_task(tiny.rows("spans", 200), **given))
    sample = Samples(make_splits(corpus, 0), corpus.gold, 0).of(60, dev=60)
    smaller, renumbered = alone(corpus, sample)
    assert len(smaller.inputs) == (120 if given else 60)
    for before, after in zip(sample.folds, renumbered.folds, strict=True):
        for old, new in zip(before, after, strict=True):
            assert [corpus.inputs[at] for at in old] == [smaller.inputs[at] for at in new]
            assert (corpus.gold.take(old).values == smaller.gold.take(new).values).all()
