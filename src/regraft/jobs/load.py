"""`regraft.load`: a saved model, ready to predict."""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from regraft.core import progress
from regraft.core.documents import saved_documents
from regraft.core.errors import InputError, about
from regraft.core.runs import MODEL, PRETRAINING, RESULTS
from regraft.core.types import MATCHING_KINDS, WORD_KINDS, StrPath
from regraft.data.sources import Data
from regraft.encoders.sources import Source, locate
from regraft.jobs.outside import Outside, TextsOrPairs, describe, is_classifier, outside_config
from regraft.runtime.baseline import BaselineModel
from regraft.runtime.exported import ExportedModel
from regraft.runtime.lexical import BM25, WordCosine
from regraft.runtime.manifest import MANIFEST, EncoderPart, Manifest, model_folder, read_manifest
from regraft.runtime.predictor import Predictor, Scorer
from regraft.tasks.documents import read_documents
from regraft.tasks.reading import Schema

if TYPE_CHECKING:
    from regraft.models.matcher import Matcher


def load(
    model: StrPath,
    *,
    documents: Data | None = None,
    device: str | None = None,
    allow_pickle: bool = False,
) -> Predictor:
    """Open a saved model, or a Hugging Face classifier, regressor or tagger.

    A saved model needs no network, and a baseline or an export needs no torch. A model for
    retrieval searches the documents of its run, or else these `documents`.
    """
    folder, manifest = find_model(model, allow_pickle=allow_pickle)
    if documents is not None or not isinstance(manifest, Outside):
        return load_predictor(folder, manifest, device, documents)
    scorer = manifest.scorer(device, warnings.warn)
    return (Predictor if manifest.kind in WORD_KINDS else TextsOrPairs)(manifest, scorer)


def find_model(model: StrPath, *, allow_pickle: bool = False) -> tuple[Path, Manifest]:
    """Its folder and what it is. No weights are read or fetched."""
    path = Path(model).expanduser()
    if _may_be_outside(path):
        try:
            config = outside_config(model)
        except InputError as error:
            if not path.exists():
                raise InputError(str(error), file=model) from error
        else:
            if is_classifier(config):
                return config.parent, describe(model, config, allow_pickle=allow_pickle)
            raise InputError(
                "has no head for classes, numbers or tags. Fit one to your labels with `regraft "
                "probe DATA -e` or `regraft tune DATA -e`.",
                file=model,
            )
    folder = model_folder(model)
    return folder, read_manifest(folder)


def saved_model(model: StrPath) -> tuple[Path, Manifest] | None:
    """As `find_model`, if regraft saved it."""
    try:
        folder = model_folder(model)
    except (InputError, OSError):
        return None
    return folder, read_manifest(folder)


def located(model: StrPath, allow_pickle: bool) -> Source:
    with about(model):
        return locate(str(model), allow_pickle=allow_pickle)


def _may_be_outside(path: Path) -> bool:
    """A mistyped `runs/tickets` is not asked for at huggingface.co."""
    if not path.exists():
        return len(path.parts) == 1 or not path.parent.is_dir()
    ours = (MANIFEST, PRETRAINING, RESULTS)
    written = any((folder / name).is_file() for folder in (path, path / MODEL) for name in ours)
    return (path / "config.json").is_file() and not written


def gives_labels(model: StrPath) -> bool:
    """Whether it is a fitted model or its run, and so no language model."""
    path = Path(model).expanduser()
    if _may_be_outside(path):
        try:
            return is_classifier(outside_config(model))
        except InputError:
            return False
    fitted = any((folder / MANIFEST).is_file() for folder in (path, path / MODEL))
    return fitted or ((path / RESULTS).is_file() and not (path / MODEL / PRETRAINING).is_file())


def load_predictor(
    folder: Path,
    manifest: Manifest,
    device: str | None,
    documents: Data | None,
    *,
    together: bool = False,
) -> Predictor:
    """With `together`, the processes of a job share the encoding of `documents`."""
    if documents is None:
        own = saved_documents(folder) if manifest.kind == "retrieval" else None
        return Predictor(manifest, load_scorer(folder, manifest, device), own)
    if manifest.kind != "retrieval":
        raise InputError(f"--documents is for retrieval, and this model's kind is {manifest.kind}.")
    searched, noticed = read_documents(documents, manifest.label[0])
    for message in noticed:
        progress.warn(message)
    if manifest.encoder is None:
        return Predictor(manifest, BM25.learn(searched.texts).logits, searched)
    matcher = _matcher(folder, manifest.encoder, device)
    matcher.remember(searched.texts)
    if together:
        from regraft.jobs.matching_together import document_blocks

        matcher.index = partial(iter, list(document_blocks(matcher, searched.texts)))
    return Predictor(manifest, matcher.logits, searched)


def _matcher(folder: Path, part: EncoderPart, device: str | None) -> "Matcher":
    from regraft.encoders.devices import choose_device
    from regraft.models.matcher import Matcher

    return Matcher.load(folder, part, choose_device(device))


def load_scorer(folder: Path, manifest: Manifest, device: str | None) -> Scorer:
    if isinstance(manifest, Outside):
        return manifest.scorer(device, progress.warn)
    if manifest.kind in MATCHING_KINDS:
        if manifest.encoder:
            return _matcher(folder, manifest.encoder, device).logits
        return (BM25 if manifest.kind == "retrieval" else WordCosine).load(folder).logits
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
        asking=manifest.asking,
    )
