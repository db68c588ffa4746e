"""Hugging Face data sets, saved on disk or by name."""

import re
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError
from regraft.core.extras import import_extra

_NAME = re.compile(r"(?P<path>(?P<owner>\w[\w-]*)/[\w-]+(\.\d[\w-]*)*)(:(?P<subset>[\w.-]+))?")


def is_saved_dataset(path: Path) -> bool:
    return (path / "dataset_dict.json").is_file() or all(
        (path / name).is_file() for name in ("state.json", "dataset_info.json")
    )


def load_saved(path: Path) -> Any:
    datasets = import_extra("datasets", "datasets", str(path))
    try:
        return datasets.load_from_disk(str(path))
    except Exception as error:  # The library has no base class for its errors.
        raise InputError(
            f"cannot be read as a saved data set ({error}). Save it again.", file=path
        ) from error


def is_hub_name(name: str) -> bool:
    """`owner/name` or `owner/name:subset`, where no folder is called `owner`."""
    found = _NAME.fullmatch(name)
    return found is not None and not Path(found["owner"]).exists()


def load_named(name: str) -> Any:
    path, _, subset = name.partition(":")
    datasets = import_extra("datasets", "datasets", f"{name} (no such file, so a Hub name)")
    try:
        return datasets.load_dataset(path, subset or None)
    except Exception as error:
        raise InputError(
            f"is no file, and could not be loaded from the Hugging Face Hub ({error}). "
            "A subset is named as in owner/name:subset.",
            file=name,
        ) from error
