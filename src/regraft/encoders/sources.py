"""From an encoder's name to a folder on this machine."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from regraft.core.errors import InputError, suggestion
from regraft.core.files import write_text

ORIGIN = "regraft-origin.json"
ORIGIN_FORMAT = 1
SAFE_WEIGHTS = ["model.safetensors", "model-*.safetensors"]
PICKLED_WEIGHTS = ["pytorch_model.bin", "pytorch_model-*.bin"]
_COMPANIONS = ["*.json", "*.txt", "*.model", "README.md", "LICENSE*", "adapters.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*"]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w./-]+)?")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_PREFIXES = {  # What a model card asks for, where the model's files do not say.
    r"(^|/|--)(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?$": "query: ",
    r"(^|/|--)(nomic-embed-text|modernbert-embed)": "classification: ",
}


@dataclass(frozen=True, kw_only=True)
class Source:
    name: str
    base: str
    """The model that it stems from: itself, unless regraft copied, cut or tuned it."""
    folder: Path
    revision: str | None
    licence: str | None
    """As the base's model card states it."""
    prefix: str

    def weights(self) -> list[Path]:
        return _matching(self.folder, SAFE_WEIGHTS) or _matching(self.folder, PICKLED_WEIGHTS)

    def files(self) -> list[Path]:
        """The weights and all that goes with them, without the copies for other runtimes."""
        described = _matching(self.folder, [*_COMPANIONS, "[0-9]_*/*.json"])
        return [*self.weights(), *(path for path in described if path.is_file())]

    def write_origin(self, folder: Path) -> None:
        """Keep, in a copy of the model, what only its name and its hub page knew."""
        origin = {
            "name": self.base,
            "revision": self.revision,
            "licence": self.licence,
            "prefix": self.prefix,
        }
        write_text(folder / ORIGIN, json.dumps({"format": ORIGIN_FORMAT, **origin}, indent=2))


def locate(name: str, *, allow_pickle: bool = False) -> Source:
    """Find a local folder, a run or model that regraft wrote, or a hub name (`name@revision`)."""
    path = Path(name).expanduser()
    if path.is_dir():
        folder = _encoder_in(path)
        if folder is None:
            raise InputError("the folder holds no encoder: it has no config.json.")
        revision = None
    elif path.exists() or not _HUB_NAME.fullmatch(name):
        raise InputError(
            f"there is no such folder, and it is not a Hugging Face model name.{_near(path)}"
        )
    else:
        folder = _download(name, SAFE_WEIGHTS)
        if allow_pickle and not _matching(folder, SAFE_WEIGHTS):
            folder = _download(name, PICKLED_WEIGHTS)
        revision = folder.name
    origin = read_json(folder / ORIGIN)
    source = Source(
        name=name,
        base=origin.get("name", name),
        folder=folder,
        revision=origin.get("revision", revision),
        licence=origin.get("licence") or _stated_licence(folder / "README.md"),
        prefix=origin["prefix"] if "prefix" in origin else _usual_prefix(name, folder),
    )
    if not _matching(folder, SAFE_WEIGHTS) and not (allow_pickle and source.weights()):
        raise InputError(
            "it has no safetensors weights. Pickled ones (pytorch_model.bin) can run code when "
            "read; if it has those and you trust its author, add --allow-pickle."
        )
    return source


def encoders_in(name: str) -> list[str]:
    """A folder of encoders, as `regraft download` writes, stands for each of them."""
    path = Path(name).expanduser()
    if not path.is_dir() or _encoder_in(path):
        return [name]
    return [str(each) for each in sorted(path.glob("[!.]*")) if _encoder_in(each)] or [name]


def _encoder_in(path: Path) -> Path | None:
    inside = (path, path / "encoder", path / "model" / "encoder")
    return next((each for each in inside if (each / "config.json").is_file()), None)


def _near(path: Path) -> str:
    siblings = [each for each in path.parent.glob("*") if (each / "config.json").is_file()]
    return suggestion(str(path), map(str, siblings))


def read_json(path: Path) -> dict[str, Any]:
    """The object in a model's optional settings file."""
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (ValueError, TypeError) as error:
        raise InputError(f"is not a JSON object ({error}).", file=path) from error


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _usual_prefix(name: str, folder: Path) -> str:
    settings = read_json(folder / "config_sentence_transformers.json")
    if prompt := settings.get("prompts", {}).get(settings.get("default_prompt_name")):
        return str(prompt)
    bare = Path(name.partition("@")[0]).as_posix().lower()
    return next((prefix for rule, prefix in _PREFIXES.items() if re.search(rule, bare)), "")


def _stated_licence(card: Path) -> str | None:
    """A card that cannot be read states none: that is no reason to refuse the model."""
    try:
        found = _FRONT_MATTER.match(card.read_text(encoding="utf-8-sig", errors="replace"))
        fields = yaml.safe_load(found[1]) if found else None
    except (OSError, ValueError, yaml.YAMLError):
        return None
    if not isinstance(fields, dict):
        return None
    stated = fields.get("license")
    if stated in (None, "other"):  # The hub's word for a licence that is not on its list.
        stated = fields.get("license_name") or stated
    names = stated if isinstance(stated, list) else [stated]
    return ", ".join(name for name in names if isinstance(name, str) and name != "unknown") or None


def _download(name: str, weights: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    options: dict[str, Any] = {
        "revision": revision or None,
        "allow_patterns": _COMPANIONS + weights,
        "ignore_patterns": _OTHER_RUNTIMES,
    }
    with _quiet_hub():
        try:
            return Path(str(snapshot_download(repository, **options)))
        except Exception as error:  # The hub's client lets its transport's errors through.
            raise InputError(_why_unavailable(error) + _near(Path(name))) from error


def _why_unavailable(error: BaseException) -> str:
    kinds, cause = set(), error
    while True:
        kinds.add(type(cause).__name__)
        kinds.add(str(getattr(getattr(cause, "response", None), "status_code", "")))
        if cause.__cause__ is None:
            break
        cause = cause.__cause__
    if "GatedRepoError" in kinds:
        return "it is gated. Accept its terms on huggingface.co, then run `hf auth login`."
    if "RevisionNotFoundError" in kinds:
        return "huggingface.co has no such revision of it."
    if kinds & {"RepositoryNotFoundError", "HFValidationError", "401", "403", "404"}:
        return (
            "there is no such folder, and huggingface.co gives no model of that name. Check the "
            "spelling; for a private model, run `hf auth login`."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"it could not be downloaded: {error.strerror}."
    return (
        "it is not on this machine, and huggingface.co cannot be reached. Run `regraft download` "
        "on a machine with a network, and pass the folder that it writes."
    )


@contextmanager
def _quiet_hub() -> Iterator[None]:
    from huggingface_hub import utils

    logger = logging.getLogger("huggingface_hub")
    level, had_bars = logger.level, not utils.are_progress_bars_disabled()  # type: ignore[attr-defined]
    logger.setLevel(logging.CRITICAL)
    if had_bars:
        utils.disable_progress_bars()  # type: ignore[attr-defined]
    try:
        yield
    finally:
        logger.setLevel(level)
        if had_bars:
            utils.enable_progress_bars()  # type: ignore[attr-defined]
