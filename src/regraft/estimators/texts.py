"""scikit-learn's X as texts or pairs: one for each row, always."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from regraft.core.errors import InputError
from regraft.core.types import Input
from regraft.runtime.requests import is_missing
from regraft.tasks.cells import spelling

BLANK = "(blank)"  # The jobs leave out a row with no text, and an estimator may not.


class TextEstimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False  # To scikit-learn, that means numbers.
        return tags

    def _remember_columns(self, X: Any, inputs: list[Input]) -> None:
        self.n_features_in_ = len(inputs[0])
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _like_fitted(self, X: Any) -> list[Input]:
        check_is_fitted(self)
        inputs = inputs_of(X)
        if len(inputs[0]) != self.n_features_in_:
            wanted = "pairs of texts" if self.n_features_in_ == 2 else "one column of texts"
            raise InputError(f"it was fitted on {wanted}, and X has {len(inputs[0])} in each row.")
        names, fitted = column_names(X), list(getattr(self, "feature_names_in_", []))
        if names and fitted and names != fitted:
            raise InputError(f"X has the columns {names}, and it was fitted on {fitted}.")
        return inputs


def inputs_of(X: Any) -> list[Input]:
    wanted = "Give a list of texts or of pairs, or a table of one or two columns."
    if isinstance(X, str | bytes | dict | set) or sparse.issparse(X):
        raise InputError(f"X is a {type(X).__name__}. {wanted}")
    table = np.asarray(list(X) if hasattr(X, "__next__") else X, object)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not len(table) or table.shape[1] not in (1, 2):
        raise InputError(f"X has the shape {table.shape}. {wanted}")
    if not any(isinstance(cell, str | bytes) for cell in table.flat) and not all(
        map(is_missing, table.flat)
    ):
        raise InputError(f"X holds no text. {wanted}")
    return [tuple(_text(cell, row) for cell in cells) for row, cells in enumerate(table)]


def _text(cell: Any, row: int) -> str:
    if isinstance(cell, list | tuple | set | dict | np.ndarray):
        raise InputError(f"X[{row}] holds a {type(cell).__name__} where a text should be.")
    if isinstance(cell, bytes):
        cell = cell.decode("utf-8", "backslashreplace")
    text = "" if is_missing(cell) else spelling(str(cell))
    return text if text.strip() else BLANK


def column_names(X: Any) -> list[str]:
    names = list(getattr(X, "columns", []))
    return names if all(isinstance(name, str) for name in names) else []
