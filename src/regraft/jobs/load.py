"""`regraft.load`: a saved model, ready to predict."""

from pathlib import Path

from regraft.core.types import StrPath
from regraft.runtime.baseline import BaselineModel
from regraft.runtime.manifest import Manifest, model_folder, read_manifest
from regraft.runtime.predictor import Predictor, Scorer
from regraft.tasks.reading import Schema


def load(model: StrPath, *, device: str | None = None) -> Predictor:
    """Open a run folder's model. It needs no network, and a baseline needs no torch."""
    folder = model_folder(model)
    manifest = read_manifest(folder)
    return Predictor(manifest, load_scorer(folder, manifest, device))


def load_scorer(folder: Path, manifest: Manifest, device: str | None) -> Scorer:
    if manifest.encoder is None:
        return BaselineModel.load(folder, manifest).logits
    from regraft.encoders.devices import choose_device
    from regraft.models.model import Model

    return Model.load(folder, manifest.encoder, choose_device(device)).logits


def schema_of(manifest: Manifest) -> Schema:
    return Schema(
        kind=manifest.kind,
        metric=manifest.metric,
        text=manifest.text,
        label=manifest.label,
        labels=manifest.labels,
        positive=manifest.positive,
        word_rule=manifest.word_rule,
    )
