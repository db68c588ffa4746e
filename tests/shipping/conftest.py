from itertools import count

import pytest
import tiny
import torch

from regraft.models.model import Model
from regraft.runtime.head import Decision
from regraft.runtime.manifest import Design, Manifest, Score
from regraft.shipping import measures


@pytest.fixture(autouse=True)
def _few_requests(monkeypatch):
    monkeypatch.setattr(measures, "MOST_REQUESTS", 2)


@pytest.fixture
def saved(encoder_folder, load, tmp_path):
    """Saves a model whose head is random, and returns its folder."""
    numbers = count()

    def save(family="bert", kind="class", *, decision=None, depth=None, encoder=None, **design):
        encoder = encoder or load(encoder_folder(family), window=128)
        encoder = encoder if depth is None else encoder.cut(depth)
        labels = {"number": (), "spans": ("B-X", "I-X", "O")}.get(kind, tuple(tiny.TOPICS))
        layout = "words" if kind in ("tags", "spans", "tree") else "text"
        design = {"pooling": "mean", "layout": layout} | design
        torch.manual_seed(0)
        model = Model(encoder, Design(width=tiny.WIDTH, outputs=len(labels) or 1, **design))
        for name, weight in model.named_parameters():
            if not name.startswith("encoder."):
                weight.data.normal_(std=0.3 if weight.numel() < 1000 else 0.05)
        manifest = Manifest(
            regraft="0",
            kind=kind,
            metric="pearson" if kind == "number" else "accuracy",
            text=("text", "text2") if design["layout"] in ("joined", "apart") else ("text",),
            label=("label",),
            positive=None,
            labels=labels,
            label_values={},
            word_rule="plain",
            method="linear",
            encoder=model.part(),
            decision=Decision(kind=kind, **(decision or {})),
            score=Score(value=99, interval=(98, 100), note="Its own."),
        )
        folder = tmp_path / f"saved-{next(numbers)}"
        model.save(folder, manifest)
        return folder

    return save
