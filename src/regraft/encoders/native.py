"""Encoders that regraft implements itself, and the folder that each is saved as."""

import hashlib
import json
import shutil
from abc import abstractmethod
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from regraft.core.errors import InputError, reason
from regraft.core.files import write_text
from regraft.encoders.base import Encoder
from regraft.encoders.sentence_files import carry_design
from regraft.encoders.sources import KIND_FIELD, Source, read_json
from regraft.text.tokenizer import Tokenizer, TokenizerSettings

FORMAT = 1
WEIGHTS = "model.safetensors"


class Native(Encoder):
    def __init__(self, source: Source, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.name, self.revision, self.tokenizer = source.name, source.revision, tokenizer
        self._source = source

    @property
    @abstractmethod
    def config(self) -> dict[str, Any]:
        """Its kind, under `KIND_FIELD`, and all that it takes to build it without its weights."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        settings = self.tokenizer.settings
        config = {"format": FORMAT, **self.config, "tokenizer": asdict(settings)}
        write_text(folder / "config.json", json.dumps(config, indent=2))
        write_text(folder / "tokenizer.json", self.tokenizer.definition)
        weights, stored = {}, set()
        for name, weight in self.state_dict().items():
            if not name.startswith("adapters."):
                storage = weight.untyped_storage().data_ptr()  # safetensors refuses tied weights.
                weights[name] = weight.to("cpu", copy=storage in stored).contiguous()
                stored.add(storage)
        safetensors.torch.save_file(weights, folder / WEIGHTS)
        shutil.copymode(folder / "config.json", folder / WEIGHTS)  # It was for its owner alone.
        self.adapters.save(folder)
        replace(self._source, prefix=settings.prefix).write_origin(folder)
        carry_design(self._source, folder, settings.prefix)

    @cached_property
    def fingerprint(self) -> str:
        parts = (self.config, self.tokenizer.fingerprint, self.precision, self._weights_digest())
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _weights_digest(self) -> str:
        return weights_digest(self)


def weights_digest(encoder: Encoder) -> str:
    digest = hashlib.sha256()
    for weight in encoder.parameters():
        digest.update(weight.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def saved_config(folder: Path) -> dict[str, Any]:
    config = read_json(folder / "config.json")
    if config.get("format") != FORMAT or config.get(KIND_FIELD) not in ("table", "built"):
        raise InputError("was written by a newer regraft. Upgrade.", file=folder / "config.json")
    return config


def saved_tokenizer(folder: Path) -> Tokenizer:
    path, settings = folder / "tokenizer.json", saved_config(folder)["tokenizer"]
    try:
        return Tokenizer(path.read_text(encoding="utf-8"), TokenizerSettings(**settings))
    except Exception as error:  # tokenizers raises bare exceptions.
        raise _damaged(path, error) from error


def saved_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(folder / WEIGHTS)
    except (OSError, safetensors.SafetensorError) as error:
        raise _damaged(folder / WEIGHTS, error) from error


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"cannot be loaded: {reason(error)} Copy the folder again.", file=path)
