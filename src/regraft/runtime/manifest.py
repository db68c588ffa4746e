"""`regraft.json`: everything about a saved model but its weights."""

from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy

from regraft.core.errors import InputError
from regraft.core.records import Record, read_record, write_record
from regraft.core.results import Interval
from regraft.core.types import Array, Kind, LabelValue, StrPath, WordRule
from regraft.runtime.head import Decision
from regraft.runtime.terms import Baseline
from regraft.text.batches import Pooling
from regraft.text.tokenizer import Layout, TokenizerSettings

FORMAT = 1
MANIFEST = "regraft.json"
WEIGHTS = "head.safetensors"
ENCODER = "encoder"


class EncoderPart(Record):
    name: str
    revision: str | None
    layer: int
    pooling: Pooling
    layout: Layout
    precision: str
    tokenizer: TokenizerSettings
    sample_ids: list[int]


class Score(Record):
    value: float
    interval: Interval
    note: str
    """Which fit, on which examples, the score belongs to."""


class Manifest(Record):
    format: int = FORMAT
    regraft: str
    kind: Kind
    metric: str
    text: tuple[str, ...]
    label: tuple[str, ...]
    positive: str | None
    labels: tuple[str, ...]
    label_values: dict[str, LabelValue]
    word_rule: WordRule
    method: Literal["linear"] | Baseline
    encoder: EncoderPart | None
    decision: Decision
    score: Score | None = None


def model_folder(path: StrPath) -> Path:
    """The model in `path`, which may be the model's folder or its run's."""
    path = Path(path).expanduser()
    for folder in (path, path / "model"):
        if (folder / MANIFEST).is_file():
            return folder
    cause = f"holds no {MANIFEST}" if path.is_dir() else "is not a folder"
    raise InputError(f"{cause}. Give a run folder that regraft wrote, or its model/.", file=path)


def read_manifest(folder: Path) -> Manifest:
    return read_record(folder / MANIFEST, Manifest, FORMAT)


def read_weights(folder: Path) -> dict[str, Array]:
    try:
        return safetensors.numpy.load((folder / WEIGHTS).read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(
            "is missing or damaged. Copy the model's folder again.", file=folder / WEIGHTS
        ) from error


def write_model(folder: Path, manifest: Manifest, weights: dict[str, Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays))
    write_record(folder / MANIFEST, manifest)
