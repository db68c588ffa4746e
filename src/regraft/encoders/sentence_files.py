"""A `SentenceDesign` in the files of sentence-transformers, which lie beside an encoder's own."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from regraft.core import progress
from regraft.core.errors import InputError, reason
from regraft.core.files import write_text
from regraft.encoders.sentence_design import (
    Dense,
    LayerNorm,
    Normalize,
    SentenceDesign,
    SentencePooling,
    Step,
)
from regraft.encoders.sources import (
    DEPTH_FIELD,
    MODULES,
    PROMPTS,
    Source,
    read_json,
    stated_prompts,
)
from regraft.text.batches import POOLINGS, Pooling

_READING = "sentence_bert_config.json"
_POOLINGS: dict[SentencePooling, tuple[str, str]] = {  # Their name, and their older flag.
    "first": ("cls", "pooling_mode_cls_token"),
    "max": ("max", "pooling_mode_max_tokens"),
    "mean": ("mean", "pooling_mode_mean_tokens"),
    "root": ("mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"),
    "weighted": ("weightedmean", "pooling_mode_weightedmean_tokens"),
    "last": ("lasttoken", "pooling_mode_lasttoken"),
}
_UNFOLLOWED = (  # Settings that would change the vectors.
    *("processing_kwargs", "query_length", "document_length", "query_expansion"),
    *("config_args", "config_kwargs", "tokenizer_name_or_path"),
)
_STEP_FOLDER = re.compile(r"\d+_\w+")


class Stored(NamedTuple):
    design: SentenceDesign
    folders: list[Path]
    """That of each step, which holds its weights if it has any."""


def read_design(source: Source) -> Stored:
    """Of a source that has `sentences`."""
    path = source.folder / MODULES
    try:
        return _read(source, json.loads(path.read_text(encoding="utf-8")))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"or a file that it lists is damaged: {reason(error)} Copy the folder again.", file=path
        ) from error


def stated_poolings(source: Source) -> list[Pooling]:
    """Those of a sentence model that a probe can read, or else the mean."""
    stated: tuple[SentencePooling, ...] = ()
    if source.sentences:
        with suppress(InputError):  # `carry_design` says so, if the encoder is ever saved.
            stated = read_design(source).design.poolings
    return [each for each in POOLINGS if each in stated] or ["mean"]


def write_design(folder: Path, design: SentenceDesign) -> list[Path]:
    """Replace any that is there. Gives each step's folder, for its weights."""
    for old in folder.glob("*_*/"):
        if re.fullmatch(r"\d+_(Pooling|Dense|LayerNorm|Normalize)", old.name):
            shutil.rmtree(old)
    modules = [("Pooling", _pooling_settings(design))]
    modules += [(type(step).__name__, _step_settings(step)) for step in design.steps]
    listed = [("Transformer", "")]
    for number, (kind, settings) in enumerate(modules, 1):
        listed.append((kind, name := f"{number}_{kind}"))
        (folder / name).mkdir(parents=True)
        if settings:
            _write(folder / name / "config.json", settings)
    # These are the oldest names, which every release reads.
    entries = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (kind, path) in enumerate(listed)
    ]
    _write(folder / MODULES, entries)
    reading = {"max_seq_length": design.longest, "do_lower_case": design.lower_case}
    _write(folder / _READING, reading)
    about = {
        "prompts": design.prompts,
        "default_prompt_name": design.default_prompt,
        "similarity_fn_name": design.similarity,
    }
    _write(
        folder / PROMPTS, about | ({"truncate_dim": kept} if (kept := design.dimensions) else {})
    )
    return [folder / name for _, name in listed[2:]]


def carry_design(source: Source, folder: Path, prefix: str) -> None:
    """Give the encoder that has just been saved in `folder` the head that it came with."""
    if not source.sentences:
        return
    try:
        design, theirs = read_design(source)
    except InputError as error:
        progress.warn(f"{source.name}: its sentence head is not saved with it. {error}")
        return
    if source.untrained or _cut_at(folder) != _cut_at(source.folder):
        design, theirs = design.unweighted(), []
    for ours, step in zip(write_design(folder, design.with_default(prefix)), theirs, strict=False):
        if weights := weights_in(step):
            shutil.copyfile(weights, ours / weights.name)


def weights_in(step: Path) -> Path | None:
    files = (step / "model.safetensors", step / "pytorch_model.bin")
    return next(filter(Path.is_file, files), None)


def _cut_at(folder: Path) -> int | None:
    config = read_json(folder / "config.json")
    depth: int | None = config.get(DEPTH_FIELD, config.get("plan", {}).get("depth"))
    return depth


def _read(source: Source, entries: list[dict[str, Any]]) -> Stored:
    folder = source.folder
    modules = [(_kind(each["type"]), each["path"]) for each in entries]
    modules = [(kind, path) for kind, path in modules if kind != "Dropout"]
    if [kind for kind, _ in modules[:2]] != ["Transformer", "Pooling"]:
        raise _unsupported(
            f"the modules {', '.join(kind for kind, _ in modules)}", folder / MODULES
        )
    if odd := [path for _, path in modules[1:] if not _STEP_FOLDER.fullmatch(path)]:
        raise _unsupported(f"a module in the folder {odd[0]!r}", folder / MODULES)
    pooling, about = read_json(folder / modules[1][1] / "config.json"), read_json(folder / PROMPTS)
    reading = _reading_settings(folder)
    prompts, default = stated_prompts(source.base, folder)
    design = SentenceDesign(
        width=pooling.get("embedding_dimension") or pooling["word_embedding_dimension"],
        poolings=_poolings(pooling),
        steps=tuple(_step(kind, folder / path / "config.json") for kind, path in modules[2:]),
        dimensions=about.get("truncate_dim"),
        similarity=about.get("similarity_fn_name") or "cosine",
        prompts=prompts,
        default_prompt=default,
        pools_prompt=pooling.get("include_prompt", True),
        lower_case=bool(reading.get("do_lower_case")),
        cuts=source.kind == "transformers",
        longest=reading.get("max_seq_length"),
    )
    return Stored(design, [folder / path for _, path in modules[2:]])


def _kind(name: str) -> str:
    """The library has moved its classes about. An author's own keeps its whole name."""
    return name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name


def _reading_settings(folder: Path) -> dict[str, Any]:
    path = min(folder.glob("sentence_*_config.json"), default=folder / _READING)
    path = folder / _READING if (folder / _READING).is_file() else path
    settings = read_json(path)
    if named := [name for name in _UNFOLLOWED if settings.get(name)]:
        raise _unsupported(f"the setting {named[0]}", path)
    if "message" in settings.get("modality_config", ()):
        raise _unsupported("a chat template", path)
    if (task := settings.get("transformer_task", "feature-extraction")) != "feature-extraction":
        raise _unsupported(f"the task {task}", path)
    return settings


def _poolings(settings: dict[str, Any]) -> tuple[SentencePooling, ...]:
    if stated := settings.get("pooling_mode"):
        ours = {name: pooling for pooling, (name, _) in _POOLINGS.items()}
        return tuple(ours[name] for name in ([stated] if isinstance(stated, str) else stated))
    flagged = tuple(pooling for pooling, (_, flag) in _POOLINGS.items() if settings.get(flag))
    return flagged or ("mean",)


def _pooling_settings(design: SentenceDesign) -> dict[str, Any]:
    modes: dict[str, Any] = {flag: each in design.poolings for each, (_, flag) in _POOLINGS.items()}
    if _poolings(modes) != design.poolings:  # Flags cannot say in which order they are joined.
        modes = {"pooling_mode": [_POOLINGS[each][0] for each in design.poolings]}
    return {
        "word_embedding_dimension": design.width,
        **modes,
        "include_prompt": design.pools_prompt,
    }


def _step(kind: str, path: Path) -> Step:
    settings = read_json(path)
    for end in ("module_input_name", "module_output_name"):
        if settings.get(end) not in (None, "sentence_embedding"):
            raise _unsupported(f"a {kind} of {settings[end]}", path)
    if kind == "Normalize":
        return Normalize()
    if kind == "LayerNorm":
        return LayerNorm(width=settings["dimension"])
    if kind != "Dense":
        raise _unsupported(f"the module {kind}", path.parent.parent / MODULES)
    stated = settings.get("activation_function", "torch.nn.Tanh")
    name = stated.rpartition(".")[2]
    if not stated.startswith("torch.nn.") or name not in [
        *nn.modules.activation.__all__,
        "Identity",
    ]:
        raise _unsupported(f"the activation {stated}", path)
    return Dense(
        inputs=settings["in_features"],
        outputs=settings["out_features"],
        bias=settings.get("bias", True),
        activation=name,
        residual=settings.get("use_residual", False),
    )


def _step_settings(step: Step) -> dict[str, Any]:
    if not isinstance(step, Dense):
        return {"dimension": step.width} if isinstance(step, LayerNorm) else {}
    return {
        "in_features": step.inputs,
        "out_features": step.outputs,
        "bias": step.bias,
        "activation_function": f"{getattr(nn, step.activation).__module__}.{step.activation}",
        **({"use_residual": True} if step.residual else {}),
    }


def _unsupported(what: str, path: Path) -> InputError:
    return InputError(
        f"asks for {what}, which regraft does not run. --pooling mean gives the encoder's own "
        "vectors, without the model's head.",
        file=path,
    )


def _write(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
