"""scikit-learn's y as labels that a model folder can hold, and back."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from regraft.core.errors import InputError
from regraft.core.types import Array, LabelValue
from regraft.runtime.predictor import Prediction
from regraft.runtime.requests import is_missing
from regraft.tasks.cells import list_of, spelling


@dataclass(frozen=True)
class Labels:
    classes: Array
    values: list[LabelValue]
    """Each class as the model knows it."""
    indicator: np.dtype[Any] | None = None
    """The type of y, if it is a matrix of 0 and 1."""

    @property
    def kind(self) -> str:
        return "class" if self.indicator is None else "multilabel"

    def cells(self, table: Array) -> list[Any]:
        chosen = [[self.values[index] for index in np.flatnonzero(row)] for row in table]
        return [each[0] for each in chosen] if self.indicator is None else chosen

    def answers(self, predictions: Sequence[Prediction]) -> Array:
        number = {spelling(value): index for index, value in enumerate(self.values)}
        if self.indicator is None:
            return self.classes[[number[spelling(each.label)] for each in predictions]]
        table = np.zeros((len(predictions), len(number)), self.indicator)
        for row, each in zip(table, predictions, strict=True):
            row[[number[spelling(label)] for label in each.labels or []]] = 1
        return table

    def probabilities(self, predictions: Sequence[Prediction]) -> Array:
        """A label that no training row has gets 0."""
        names = list(map(spelling, self.values))
        scores = (each.scores or {} for each in predictions)
        table = np.array([[each.get(name, 0.0) for name in names] for each in scores])
        return table / table.sum(1, keepdims=True) if self.indicator is None else table


def labels_of(y: Any) -> tuple[Labels, Array]:
    """The labels, and a (rows, classes) table of which each row has."""
    if y is None:
        raise InputError("a classifier requires y to be passed, but the target y is None.")
    given = y.toarray() if sparse.issparse(y) else _as_array(y)
    if missing := [row for row, cell in np.ndenumerate(given) if is_missing(cell)]:
        raise InputError(f"y[{missing[0][0]}] is missing. Label those rows, or remove them.")
    if given.ndim == 2 and given.shape[1] > 1:
        return _indicated(given, getattr(y, "columns", range(given.shape[1])))
    given = column_or_1d(given, warn=True)
    if any(isinstance(cell, list | set | np.ndarray) for cell in given):
        raise InputError("y holds lists. For several labels a row, use MultiLabelBinarizer first.")
    if given.dtype.kind == "f" and (given != given.round()).any():
        raise InputError("y is continuous. For numbers, put a regressor after regraft.Embedder.")
    classes, numbers = _distinct(given)
    if len(classes) < 2:
        raise InputError("y has no more than one class, which leaves nothing to learn.")
    return Labels(classes, _storable(classes)), numbers[:, None] == np.arange(len(classes))


def _as_array(y: Any) -> Array:
    """Left alone, numpy would turn the 1 in `[1, "a"]` into a string."""
    if isinstance(y, list | tuple) and not all(isinstance(cell, str) for cell in y):
        cells = np.asarray(y, object)
        is_numeric = all(
            isinstance(cell, int | float | np.number | np.bool_) for cell in cells.flat
        )
        return np.asarray(y) if is_numeric else cells
    return np.asarray(y)


def _indicated(given: Array, columns: Any) -> tuple[Labels, Array]:
    if not np.isin(given, (0, 1)).all():
        raise InputError("y has several columns, so each must hold only 0 and 1.")
    names = [name if isinstance(name, str) else f"label {name}" for name in columns]
    return Labels(np.arange(len(names)), _storable(names), given.dtype), given.astype(bool)


def _distinct(given: Array) -> tuple[Array, Array]:
    try:
        return np.unique(given, return_inverse=True)
    except TypeError:  # Enums and mixed types have no order.
        number = {label: index for index, label in enumerate(sorted(set(given), key=repr))}
        return np.fromiter(number, object), np.array([number[label] for label in given])


def _storable(classes: Any) -> list[LabelValue]:
    """Each label as it is, unless reading it as data would change it or merge it with another."""
    values = [_plain(label) for label in classes]
    if len(set(map(spelling, values))) < len(values):
        return [f"{index}: {value}" for index, value in enumerate(values)]
    return values


def _plain(label: Any) -> LabelValue:
    if isinstance(label, np.generic) and label.dtype.kind in "biuf":
        label = label.item()
    if type(label) in (bool, int, float):
        number: LabelValue = label
        return number
    text = str(label)
    as_read = unicodedata.normalize("NFC", spelling(text).strip())
    return text if text and text == as_read and list_of(text) is None else ascii(text)
