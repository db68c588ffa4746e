"""The `contrastive` strategy: its pairs, its loss, and whole runs."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch

import regraft
from regraft import InputError
from regraft.objectives import alike
from regraft.objectives.base import Draw
from regraft.training import loop

pytestmark = pytest.mark.slow

LABELS = np.array([0, 1, 0, 2, 0, 1, 3, 2])


class Table:
    """Inputs whose vectors are given, of such different lengths that a step is regrouped."""

    shapes = np.array([[1, 40 * (1 + row % 5)] for row in range(16)])
    rows = torch.randn(16, 5, generator=torch.Generator().manual_seed(0))

    def vectors(self, model, examples, *, frozen):
        return self.rows[examples][:, None], None


@pytest.fixture
def objective():
    return alike.Alike(Table(), 2 * np.arange(8), LABELS)


def test_a_partner_is_another_example_of_the_label_if_there_is_one(objective):
    drawn = [{objective.partner(row, Draw(0, epoch)) for epoch in range(30)} for row in range(8)]
    assert drawn == [{2, 4}, {5}, {0, 4}, {7}, {0, 2}, {1}, {6}, {3}]


def test_only_texts_of_other_labels_are_negatives(objective):
    anchors, draw = [0, 1, 2, 6], Draw(3, 1)
    partners = [objective.partner(row, draw) for row in anchors]

    def odds(one, other):
        cosine = torch.cosine_similarity(Table.rows[2 * one], Table.rows[2 * other], dim=0)
        return math.exp(alike.SCALE * cosine)

    expected = 0
    for one, other in zip(anchors + partners, partners + anchors, strict=True):
        rest = sum(odds(one, each) for each in anchors + partners if LABELS[each] != LABELS[one])
        expected += math.log(1 + rest / odds(one, other))
    batch = objective.batch(np.array(anchors), draw)
    model = SimpleNamespace(encoder=SimpleNamespace(device=torch.device("cpu")))
    assert batch.terms["alike"].targets == 8
    assert float(batch.sums(model)["alike"]) == pytest.approx(expected, rel=1e-4)


@pytest.fixture
def tune(encoder_folder, tmp_path):
    def run(data, out="run", **options):
        usual = {"encoder": encoder_folder("bert"), "strategy": "contrastive", "pick": "tuned"}
        return regraft.tune(data, out=tmp_path / out, quiet=True, **usual | options)

    return run


def test_the_saved_model_has_learned_and_gives_the_reported_score(tune):
    test = tiny.rows("class", 90, seed=1)
    run = tune(tiny.rows("class", 24), test=test, steps=30, rate=3e-3)
    frozen = run.rows[run.results.tasks[0].verdict.frozen]
    assert (run.saved.method, run.saved.training.fits) == ("contrastive", 5)
    assert run.saved.test > frozen.test + 5
    assert regraft.evaluate(run.model, test).score == pytest.approx(run.saved.test, abs=0.01)


def test_a_stopped_run_ends_as_an_unbroken_one(tune, monkeypatch):
    data, options = tiny.rows("class", 24), {"dev": tiny.rows("class", 30, seed=1), "steps": 8}
    unbroken, save = tune(data, "unbroken", **options), loop._Loop._save

    def stop(self):
        save(self)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(loop._Loop, "_save", stop)
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                tune(data, **options)
    texts = [row["text"] for row in data]
    resumed = tune(data, **options)
    assert regraft.load(resumed.model).predict(texts) == regraft.load(unbroken.model).predict(texts)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("number", {}, "one class each"),
        ("class", {"auxiliary": 0.5}, "no --auxiliary"),
        ("pair", {"pairing": "apart"}, "--pairing joined"),
    ],
)
def test_what_it_cannot_do_is_refused(tune, kind, options, message):
    with pytest.raises(InputError, match=message):
        tune(tiny.rows(kind, 30), **options)
