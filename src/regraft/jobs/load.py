"""`regraft.load`: a saved model, ready to predict."""

from pathlib import Path

from regraft.core.errors import InputError
from regraft.core.runs import MODEL, PRETRAINING, RESULTS
from regraft.core.types import StrPath
from regraft.runtime.baseline import BaselineModel
from regraft.runtime.exported import ExportedModel
from regraft.runtime.manifest import MANIFEST, Manifest, model_folder, read_manifest
from regraft.runtime.predictor import Predictor, Scorer
from regraft.tasks.reading import Schema


def load(model: StrPath, *, device: str | None = None) -> Predictor:
    """Open a saved model. It needs no network, and a baseline or an export needs no torch."""
    folder = model_folder(model)
    manifest = read_manifest(folder)
    return Predictor(manifest, load_scorer(folder, manifest, device))


def gives_labels(model: StrPath) -> bool:
    """Whether it is a fitted model or its run, and so no language model."""
    path = Path(model).expanduser()
    fitted = any((folder / MANIFEST).is_file() for folder in (path, path / MODEL))
    return fitted or ((path / RESULTS).is_file() and not (path / MODEL / PRETRAINING).is_file())


def load_scorer(folder: Path, manifest: Manifest, device: str | None) -> Scorer:
    if manifest.encoder is None:
        return BaselineModel.load(folder, manifest).logits
    if manifest.exported:
        if device not in (None, "auto", "cpu"):
            raise InputError(
                f"is an export, which regraft runs on the CPU. Leave --device {device} out, or "
                "give the model that it was made from.",
                file=folder,
            )
        return ExportedModel(folder, manifest.encoder).logits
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
        derived=manifest.derived,
    )
