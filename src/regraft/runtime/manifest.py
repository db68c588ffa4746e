"""`regraft.json`: everything about a saved model but its weights."""

from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy

from regraft.core.asking import NOTHING_ASKED, Asking
from regraft.core.errors import InputError
from regraft.core.multitask import MULTITASK
from regraft.core.records import Record, read_record, write_record
from regraft.core.results import Interval
from regraft.core.runs import MODEL, PRETRAINING, RESULTS
from regraft.core.types import Array, Kind, LabelValue, Probe, StrPath, WordRule
from regraft.runtime.head import Decision
from regraft.text.batches import Pooling
from regraft.text.feeds import Feeder, Grain
from regraft.text.layouts import Layout
from regraft.text.tokenizer import Tokenizer, TokenizerSettings

FORMAT = 1
MANIFEST = "regraft.json"
WEIGHTS = "head.safetensors"
ENCODER = "encoder"
GRAPH = "model.onnx"


HeadKind = Literal[
    Probe,
    "concatenated",
    "recurrent",
    "attentive",
    "bilinear",
    "biaffine",
    "recurrent-biaffine",
    "cosine",
]


class Design(Record):
    """What stands on the encoder."""

    pooling: Pooling
    layout: Layout
    links: bool = False
    """Whether it answers for pairs of words."""
    marks: tuple[int, ...] = ()
    """If it reads the vectors of marked stretches, which text each is in."""
    mix: bool = False
    head: HeadKind = "linear"
    probe: bool = False
    """As Liu et al. 2019 train theirs: no norm under the mix, no dropout and no weight decay."""
    own_head: bool = False
    """Under a cosine, as are the next two: whether the encoder's own pooling is used."""
    prompts: tuple[str, str] = ("", "")
    """What comes before a query or either text of a pair, and before a document."""
    cuts: bool = False
    """Whether a long text loses its end, as in sentence-transformers."""
    width: int
    outputs: int

    @property
    def reads_pieces(self) -> bool:
        """Whether the head does its own pooling."""
        return self.head in ("concatenated", "attentive")

    @property
    def by_word(self) -> bool:
        """Whether an input gives a vector for each word or mark, and not one in all."""
        return self.layout in ("words", "passage") or bool(self.marks)

    @property
    def two_sided(self) -> bool:
        """Whether the head compares two vectors: of texts that are encoded apart, or of marks."""
        return self.layout == "apart" or len(self.marks) == 2

    def feeder(self, tokenizer: Tokenizer) -> Feeder:
        grain: Grain = "word" if self.by_word else "text"
        if self.reads_pieces:
            grain = "piece"
        return Feeder(
            tokenizer=tokenizer,
            layout=self.layout,
            pooling=self.pooling,
            grain=grain,
            links=self.links,
            marks=self.marks,
        )


class EncoderPart(Record):
    name: str
    revision: str | None
    layer: int
    design: Design
    precision: str
    tokenizer: TokenizerSettings
    sample_ids: list[int]

    def check_tokenizer(self, tokenizer: Tokenizer, file: Path) -> None:
        if tokenizer.sample_ids() != self.sample_ids:
            raise InputError(
                "no longer splits text as it did when the model was fitted. Restore the file, or "
                "the release of the tokenizers library that the run's results.json names.",
                file=file,
            )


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
    derived: str | None = None
    """The linguistic task by whose rule a file gives this model's examples."""
    asking: Asking = NOTHING_ASKED
    method: str
    """A probe, a tuning strategy, or a baseline."""
    encoder: EncoderPart | None
    decision: Decision
    score: Score | None = None
    exported: bool = False
    """The weights are in an ONNX graph."""


def model_folder(path: StrPath) -> Path:
    """The model in `path`, which may be the model's folder or its run's."""
    path = Path(path).expanduser()
    for folder in (path, path / MODEL):
        if (folder / MANIFEST).is_file():
            return folder
        if (folder / MULTITASK).is_file():
            raise InputError(
                "is a multitask model. Put questions to it with `regraft ask`.", file=path
            )
        if (folder / PRETRAINING).is_file():
            raise InputError(
                "is a pretrained encoder, with no labels to give. Fit it to yours with `regraft "
                "probe DATA -e` or `regraft tune DATA -e`, or try `regraft generate`.",
                file=path,
            )
    if (path / RESULTS).is_file():
        raise InputError(
            "is the run of a suite or a study, which has no one model. Give a folder inside it, "
            "such as those in models/ that --save-models writes.",
            file=path,
        )
    cause = f"holds no {MANIFEST}" if path.is_dir() else "is not a folder"
    raise InputError(f"{cause}. Give a run folder that regraft wrote, or its model/.", file=path)


def encoder_folder(folder: Path) -> Path:
    """A model's own, or the one that the heads of a multitask model share."""
    shared = folder.resolve().parent
    is_head = not (folder / ENCODER).exists() and (shared / MULTITASK).is_file()
    return (shared if is_head else folder) / ENCODER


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
    arrays = {name: np.require(array, requirements="C") for name, array in weights.items()}
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays))
    write_record(folder / MANIFEST, manifest)
