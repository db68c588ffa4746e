"""From an encoder's name to its files on this machine."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError, suggestion
from regraft.core.files import write_text
from regraft.core.pretraining import Origin
from regraft.encoders import hub
from regraft.encoders.model_cards import card_prompts, stated_licence
from regraft.encoders.vector_files import holds_vectors

ORIGIN = "regraft-origin.json"
ORIGIN_FORMAT = 1
PROJECTION = "projection.safetensors"
MODULES, PROMPTS = "modules.json", "config_sentence_transformers.json"
KIND_FIELD = "regraft_encoder"  # In the config.json of an encoder that is not transformers'.
DEPTH_FIELD = "regraft_depth"  # In that of one of transformers' that was cut.
VARIANTS = ("untrained", "embeddings")
SAFE_WEIGHTS = ["model.safetensors", "model-*.safetensors"]
PICKLED_WEIGHTS = ["pytorch_model.bin", "pytorch_model-*.bin"]
_ADDED_WEIGHTS = ["adapters.safetensors", "heads.safetensors", PROJECTION]
_COMPANIONS = ["*.json", "*.txt", "*.model", "README.md", "LICENSE*", "body.py", *_ADDED_WEIGHTS]
_HDF5 = (".hdf5", ".h5")
_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".zip", *_HDF5)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w./-]+)?")


@dataclass(frozen=True, kw_only=True)
class Source:
    name: str
    base: str
    """The model that it stems from: itself, unless regraft copied, cut or tuned it.

    That of an untrained twin or of input embeddings starts with `untrained:` or `embeddings:`.
    """
    folder: Path
    revision: str | None
    licence: str | None
    """As the base's model card states it."""
    prefix: str
    kind: str = "transformers"
    """Or `built`, `table` or `elmo`."""
    file: str | None = None
    """The word vectors or ELMo weights in `folder`, where they are in their original format."""
    variants: tuple[str, ...] = ()
    """What is to be made of the files: any of `VARIANTS`."""
    altered: bool = False
    """Whether regraft saved it as part of a model, and so may have cut or tuned it."""
    sentences: bool = False
    """Whether a sentence head lies beside it: see `sentence_files`."""
    allow_pickle: bool = False

    @classmethod
    def new(cls, name: str, kind: str, prefix: str = "") -> "Source":
        """That of an encoder which has no files yet."""
        return cls(
            name=name,
            base=name,
            folder=Path(),
            revision=None,
            licence=None,
            prefix=prefix,
            kind=kind,
        )

    @property
    def untrained(self) -> bool:
        return "untrained" in self.variants

    @property
    def embeddings(self) -> bool:
        return "embeddings" in self.variants

    def weights(self) -> list[Path]:
        if self.file:
            return [self.folder / self.file]
        return _matching(self.folder, SAFE_WEIGHTS) or _matching(self.folder, PICKLED_WEIGHTS)

    def files(self) -> list[Path]:
        """The weights and all that goes with them, without the copies for other runtimes."""
        if self.file and self.kind == "table":
            return self.weights()
        weights = [] if self.untrained else self.weights()
        if self.file:
            return [*weights, elmo_options(self.folder / self.file)]
        steps = ["[0-9]*_*/*.json", *_step_weights(self.allow_pickle)]
        described = _matching(self.folder, [*_COMPANIONS, *steps])
        return [*weights, *(path for path in described if path.is_file())]

    def origin(self, new_heads: Sequence[str] = ()) -> Origin:
        """As the results of a run that starts from it record it."""
        return Origin(
            name=self.name,
            base=self.base,
            revision=self.revision,
            licence=self.licence,
            new_heads=list(new_heads),
        )

    def write_origin(self, folder: Path, *, verbatim: bool = False) -> None:
        """Keep, in a copy of the model, what only its name and its hub page knew.

        A `verbatim` copy of `files` must also say how they are to be read.
        """
        origin: dict[str, object] = {
            "name": self.base,
            "revision": self.revision,
            "licence": self.licence,
            "prefix": self.prefix,
        }
        if verbatim:
            origin |= {"file": self.file, "variants": self.variants}
        write_text(folder / ORIGIN, json.dumps({"format": ORIGIN_FORMAT, **origin}, indent=2))


def locate(name: str, *, allow_pickle: bool = False) -> Source:
    """Find a file or folder, a run or model that regraft wrote, or a hub name (`name@revision`).

    `untrained:` or `embeddings:` may come before any of them.
    """
    variants, bare = without_variants(name)
    found, revision = _find(bare, untrained="untrained" in variants, allow_pickle=allow_pickle)
    folder, file = (found, _original_file(found)) if found.is_dir() else (found.parent, found.name)
    origin = read_json(found / ORIGIN)
    variants |= set(origin.get("variants", ()))
    inherited, base = without_variants(origin.get("name", bare))
    card = stated_licence(folder / "README.md") if found.is_dir() else None
    source = Source(
        name=name,
        base=with_variants(variants | inherited, base),
        folder=folder,
        revision=origin.get("revision", revision),
        licence=origin.get("licence") or card,
        prefix=origin.get("prefix", "" if file else _usual_prefix(bare, folder)),
        kind=_kind(folder, file),
        file=file,
        altered=bool(origin) and "variants" not in origin,
        variants=tuple(each for each in VARIANTS if each in variants),
        sentences=not file and "embeddings" not in variants and (folder / MODULES).is_file(),
        allow_pickle=allow_pickle,
    )
    if file or source.untrained or _matching(folder, SAFE_WEIGHTS):
        return source
    if not (allow_pickle and source.weights()):
        raise InputError(
            "it has no safetensors weights. Pickled ones (pytorch_model.bin) can run code when "
            "read; if it has those and you trust its author, add --allow-pickle."
        )
    return source


def absolute(name: str) -> str | None:
    """The name of an encoder on this machine as it reads from any folder. None for a hub name."""
    variants, bare = without_variants(name)
    path = Path(bare).expanduser()
    return with_variants(variants, str(path.resolve())) if path.exists() else None


def encoders_in(name: str) -> list[str]:
    """A folder of encoders, as `regraft download` writes, stands for each of them."""
    variants, bare = without_variants(name)
    path = Path(bare).expanduser()
    if not bare or not path.is_dir() or _encoder_in(path):
        return [name]
    inside = [
        each
        for each in sorted(path.glob("[!.]*"))
        if _encoder_in(each) or each.suffix in _HDF5 or holds_vectors(each)
    ]
    return [with_variants(variants, str(each)) for each in inside] or [name]


def elmo_options(weights: Path) -> Path:
    """The options that are named like these weights, or else the only ones beside them."""
    found = sorted(weights.parent.glob("*options.json"))
    named = [each for each in found if each.stem == weights.stem.replace("weights", "options")]
    if len(named or found) != 1:
        raise InputError(
            "needs ELMo's options beside it, in options.json or in a file named as it is, with "
            "options.json for weights.hdf5.",
            file=weights,
        )
    return (named or found)[0]


def without_variants(name: str) -> tuple[set[str], str]:
    variant, colon, rest = name.partition(":")
    if not colon or variant not in VARIANTS:
        return set(), name
    others, bare = without_variants(rest)
    return {variant, *others}, bare


def with_variants(variants: set[str], name: str) -> str:
    return "".join(f"{each}:" for each in VARIANTS if each in variants) + name


def _find(name: str, *, untrained: bool, allow_pickle: bool) -> tuple[Path, str | None]:
    """The encoder's folder or its one file, and its revision on the hub."""
    path = Path(name).expanduser()
    if not name:
        raise InputError("it names no encoder. Write, for one, untrained:distilroberta-base.")
    if path.is_file():
        return path, None
    if path.is_dir():
        if folder := _encoder_in(path):
            return folder, None
        if (inside := encoders_in(name)) != [name]:
            raise InputError(f"the folder is not itself an encoder. Name one, such as {inside[0]}.")
        raise InputError(
            "the folder holds no encoder: it has no config.json, nor ELMo's options and weights."
        )
    if path.suffix in _FILE_SUFFIXES:
        files = map(str, path.parent.glob(f"*{path.suffix}"))
        raise InputError(f"there is no such file.{suggestion(str(path), files)}")
    if path.exists() or not _HUB_NAME.fullmatch(name):
        near = _near(path) or _near_variant(name)
        raise InputError(f"there is no such folder, and it is not a Hugging Face model name.{near}")
    folder = _download(name, [] if untrained else SAFE_WEIGHTS + _step_weights(allow_pickle))
    if allow_pickle and not untrained and not _matching(folder, SAFE_WEIGHTS):
        folder = _download(name, PICKLED_WEIGHTS)
    return folder, folder.name


def _download(name: str, weights: list[str]) -> Path:
    try:
        return hub.fetch(name, _COMPANIONS + weights)
    except InputError as error:
        raise InputError(f"{error}{_near(Path(name)) or _near_model(name)}") from error


def _step_weights(allow_pickle: bool) -> list[str]:
    """Those of a sentence head, each step of which has a numbered folder."""
    pickled = ["[0-9]*_*/pytorch_model.bin"] if allow_pickle else []
    return ["[0-9]*_*/model.safetensors", *pickled]


def _encoder_in(path: Path) -> Path | None:
    inside = (path, path / "encoder", path / "model" / "encoder", path / "model")
    return next(
        (each for each in inside if (each / "config.json").is_file() or _original_file(each)), None
    )


def _original_file(folder: Path) -> str | None:
    """The file of word vectors or ELMo weights that a folder stands for."""
    if stated := read_json(folder / ORIGIN).get("file"):
        return Path(stated).name
    options = sorted(folder.glob("*options.json"))
    if len(options) != 1 or _matching(folder, SAFE_WEIGHTS + PICKLED_WEIGHTS):
        return None
    stored = _matching(folder, [f"*{suffix}" for suffix in _HDF5])
    weights = [each for each in stored if "weights" in each.name] or stored
    if not weights:  # An untrained twin does without.
        return options[0].name.replace("options.json", "weights.hdf5")
    return weights[0].name if len(weights) == 1 else None


def _kind(folder: Path, file: str | None) -> str:
    if file:
        return "elmo" if Path(file).suffix in _HDF5 else "table"
    return str(read_json(folder / "config.json").get(KIND_FIELD, "transformers"))


def _near(path: Path) -> str:
    siblings = [each for each in path.parent.glob("*") if (each / "config.json").is_file()]
    return suggestion(str(path), map(str, siblings))


def _near_model(name: str) -> str:
    """Tables show a model without its owner."""
    known = [each for each in hub.downloaded() if each != name.partition("@")[0]]
    owned = [each for each in known if each.endswith(f"/{name}")]
    return suggestion(owned[0] if owned else name, known, closeness=0.85)


def _near_variant(name: str) -> str:
    before, colon, _ = name.partition(":")
    return suggestion(f"{before}:", [f"{each}:" for each in VARIANTS]) if colon else ""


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


def stated_prompts(name: str, folder: Path) -> tuple[dict[str, str], str | None]:
    """A model's prompts, from its files or else its card, and the name of its files' default."""
    settings = read_json(folder / PROMPTS)
    own = {key: str(text or "") for key, text in (settings.get("prompts") or {}).items()}
    prompts = own if any(own.values()) else own | card_prompts(without_variants(name)[1])
    return prompts, settings.get("default_prompt_name")


def _usual_prefix(name: str, folder: Path) -> str:
    prompts, default = stated_prompts(name, folder)
    return prompts.get(default or "") or next(iter(card_prompts(name).values()), "")
