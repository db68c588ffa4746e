"""An estimator's X and y as the table that the jobs read, and its dev rows."""

from typing import Any, NamedTuple

import numpy as np

from regraft.core.errors import InputError
from regraft.core.types import Array, Input
from regraft.data.table import name_key
from regraft.estimators.texts import column_names
from regraft.tasks.reading import ReadingOptions

_LABEL = "label"


class Table(NamedTuple):
    rows: list[dict[str, Any]]
    reading: ReadingOptions

    @classmethod
    def of(
        cls, X: Any, inputs: list[Input], cells: list[Any], *, kind: str, metric: str | None
    ) -> "Table":
        """The columns keep their names where they can, for the saved model to look for."""
        names = [name for name in column_names(X) if name.isidentifier()]
        if len(set(map(name_key, names)) - {_LABEL}) != len(inputs[0]):
            names = ["text", "text2"][: len(inputs[0])]
        rows = [
            dict(zip([*names, _LABEL], [*texts, cell], strict=True))
            for texts, cell in zip(inputs, cells, strict=True)
        ]
        return cls(rows, ReadingOptions(text=names, label=_LABEL, kind=kind, metric=metric))


def dev_rows(marks: Array, share: float, seed: int) -> Array:
    """Which rows to hold out: that share of each label's, but never a label's last one."""
    counts = marks.sum(0)
    by_rarity = np.argsort(counts, kind="stable")
    rarest = np.where(marks.any(1), marks[:, by_rarity].argmax(1), -1)
    order = np.random.default_rng(seed).permutation(len(marks))
    order = order[np.argsort(rarest[order], kind="stable")]
    kept = np.zeros(len(marks), bool)
    kept[marks.argmax(0)[counts > 0]] = True
    free = order[~kept[order]]
    if not len(free):
        raise InputError("no label has a second row, so none can be held out to stop training by.")
    wanted = min(len(free), max(1, round(share * len(marks))))
    held = np.zeros(len(marks), bool)
    held[free[((np.arange(wanted) + 0.5) * len(free) / wanted).astype(int)]] = True
    return held
