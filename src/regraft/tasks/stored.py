"""A run's `data.json.gz`: its task and splits, so that another run can carry on from them."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from regraft.core.asking import Asking
from regraft.core.documents import Documents
from regraft.core.errors import InputError
from regraft.core.inputs import details_of, with_details
from regraft.core.results import Provenance
from regraft.core.sites import Marked, sites_of
from regraft.tasks.splits import Fold, Splits
from regraft.tasks.task import Examples, Task

FORMAT = 1
DATA = "data.json.gz"


def write_task(folder: Path, task: Task, splits: Splits) -> None:
    def plain(value: Any) -> Any:
        if isinstance(value, Examples) and isinstance(value.inputs[0], Marked):
            return vars(value) | {"sites": list(map(sites_of, value.inputs))}
        if isinstance(value, Examples) and details_of(value.inputs[0]):
            return vars(value) | {"details": list(map(details_of, value.inputs))}
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else vars(value)

    content = json.dumps({"format": FORMAT, "task": task, "splits": splits}, default=plain)
    (folder / DATA).write_bytes(gzip.compress(content.encode(), compresslevel=1, mtime=0))


def read_task(folder: Path) -> tuple[Task, Splits]:
    try:
        content = json.loads(gzip.decompress((folder / DATA).read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError("is missing or damaged.", file=folder / DATA) from error
    if content["format"] > FORMAT:
        raise InputError("was written by a newer regraft. Upgrade regraft.", file=folder / DATA)
    task, splits = content["task"], content["splits"]
    task |= {name: tuple(task[name]) for name in ("text", "label", "warnings")}
    task |= {
        "corpus": task["corpus"] and Provenance.model_validate(task["corpus"]),
        "asking": Asking.model_validate(task.get("asking", {})),
        "documents": task.get("documents") and Documents(**task["documents"]),
        "train": _examples(task["train"]),
        "dev": task["dev"] and _examples(task["dev"]),
        "tests": {name: _examples(each) for name, each in task["tests"].items()},
    }
    return Task(**task), Splits(
        scheme=splits["scheme"],
        train=np.array(splits["train"]),
        folds=[Fold(*map(np.array, fold)) for fold in splits["folds"]],
        tests={name: np.array(examples) for name, examples in splits["tests"].items()},
    )


def _examples(fields: dict[str, Any]) -> Examples:
    for name in ("inputs", "targets", "spans"):
        fields[name] = fields[name] and list(map(_tuples, fields[name]))
    if sites := fields.pop("sites", None):
        fields["inputs"] = list(map(Marked, fields["inputs"], sites))
    if details := fields.pop("details", None):
        fields["inputs"] = list(map(with_details, fields["inputs"], details))
    return Examples(**fields)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
