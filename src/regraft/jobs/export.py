"""`regraft export`: a saved model as a folder that runs without regraft."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from regraft.core import progress
from regraft.core.errors import InputError, require_choice, require_whole_number
from regraft.core.extras import import_extra
from regraft.core.files import atomic_folder
from regraft.core.runs import run_folder
from regraft.core.types import MATCHING_KINDS, StrPath
from regraft.data.sources import Data
from regraft.jobs.load import schema_of
from regraft.runtime.manifest import EncoderPart, Manifest, model_folder, read_manifest
from regraft.shipping.examples import Labelled, of_run
from regraft.shipping.result import Export
from regraft.tasks.loading import load_for_model
from regraft.tasks.reading import ColumnRef, Reading
from regraft.tasks.seen import run_of, seen_by

FORMATS = ("onnx", "transformers")
MOST_SEEN = 0.1  # Even a proper test set holds a few copies of training examples.


def export(
    model: StrPath,
    *,
    out: StrPath,
    int8: bool = False,
    format: str = "onnx",
    threads: int | None = None,
    data: Data | None = None,
    text: ColumnRef | Sequence[ColumnRef] | None = None,
    label: ColumnRef | Sequence[ColumnRef] | None = None,
    quiet: bool = False,
) -> Export:
    """Write one ONNX graph, or a transformers folder, and check it against the original.

    It is scored on `data`, or else on the examples that the model's run held out.
    """
    require_choice("--format", format, FORMATS)
    if int8 and format != "onnx":
        raise InputError(f"--int8 is for ONNX. Leave it out, or leave --format {format} out.")
    if threads is not None:
        require_whole_number("--threads", threads, 1)
    if data is None and (text, label) != (None, None):
        raise InputError("--text and --label name the columns of --data. Give that too.")
    source = model_folder(model)
    manifest = read_manifest(source)
    part, folder = _encoder_of(manifest, source), run_folder(out, "export")
    if folder.resolve().is_relative_to(source.resolve()):
        raise InputError("is inside the model's own folder. Give another --out.", file=folder)
    for module in ("onnx", "onnxruntime") if format == "onnx" else ():
        import_extra(module, "onnx", "regraft export")
    with progress.showing(not quiet):
        if data is None:
            labelled = of_run(source, manifest)
        else:
            labelled = _read(data, source, manifest, Reading.of(text=text, label=label))
        from regraft.shipping.shipment import Shipment  # Mistakes show before torch loads.

        shipment = Shipment(source, manifest, part, labelled, format=format, int8=int8)
        with atomic_folder(folder) as draft:
            result = shipment.write(draft, folder, threads)
        for warning in result.warnings:
            progress.warn(warning)
    return result


def _encoder_of(manifest: Manifest, source: Path) -> EncoderPart:
    if manifest.exported:
        raise InputError("is an export already. Give the model that it was made from.", file=source)
    if manifest.encoder and manifest.kind in MATCHING_KINDS:
        raise InputError(
            f"is a model for {manifest.kind}, which has no head to export: it compares vectors. "
            "Its encoder/ folder gives those, to `regraft embed` (with --int8 if need be) and to "
            "sentence-transformers.",
            file=source,
        )
    if manifest.encoder is None:
        raise InputError(
            f"is the {manifest.method} baseline, which has no encoder to export. Ship this folder "
            "as it is: regraft.load runs it without importing torch. For a graph, export a model "
            "from `regraft tune`, or from `regraft probe --pick encoder`.",
            file=source,
        )
    return manifest.encoder


def _read(data: Data, model: Path, manifest: Manifest, reading: Reading) -> Labelled:
    task = load_for_model(data, trained=schema_of(manifest), reading=reading)
    for warning in task.warnings:
        progress.warn(warning)
    name = Path(data).name if isinstance(data, str | PathLike) and data != "-" else "the given data"
    seen = seen_by(run_of(model), task.train.inputs, word_level=task.word_level)
    return Labelled(task, manifest.labels, f"examples of {name}", seen.mean() < MOST_SEEN)
