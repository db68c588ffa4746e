"""`regraft.Classifier`: `probe` or `tune` as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from regraft.core.errors import InputError
from regraft.core.files import atomic_folder, is_taken
from regraft.core.runs import Run
from regraft.core.types import Array, StrPath
from regraft.estimators.labels import labels_of
from regraft.estimators.packed import Packed
from regraft.estimators.table import Table, dev_rows
from regraft.estimators.texts import TextEstimator, inputs_of
from regraft.jobs.load import load
from regraft.jobs.probe import probe
from regraft.jobs.tune import tune
from regraft.probing.shortlist import FOR_TEXTS
from regraft.runtime.predictor import Prediction
from regraft.tasks.splits import ENOUGH_FOR_HOLDOUT

_FOR_TUNING = ("epochs", "rate", "batch_size", "freeze")


class Classifier(ClassifierMixin, TextEstimator):  # type: ignore[misc]
    """Classes or sets of labels for texts or pairs, from a pretrained encoder.

    With no `strategy`, it is a linear probe on the layer that `fit` finds best. With one, the
    encoder is tuned, and `validation_fraction` of the rows decide when to stop. The other
    arguments are the flags of `regraft probe` and `regraft tune`.
    """

    def __init__(
        self,
        encoder: StrPath | Sequence[StrPath] = FOR_TEXTS[0],
        *,
        strategy: str | None = None,
        layers: str | int | Sequence[int] | None = None,
        metric: str | None = None,
        epochs: float | None = None,
        rate: float | None = None,
        batch_size: int | None = None,
        freeze: int | None = None,
        validation_fraction: float = 0.1,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        self.encoder = encoder
        self.strategy = strategy
        self.layers = layers
        self.metric = metric
        self.epochs = epochs
        self.rate = rate
        self.batch_size = batch_size
        self.freeze = freeze
        self.validation_fraction = validation_fraction
        self.seed = seed
        self.device = device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def fit(self, X: Any, y: Any) -> Self:
        inputs, (labels, marks) = inputs_of(X), labels_of(y)
        if len(inputs) != len(marks):
            raise InputError(f"X has {len(inputs):,} rows, and y has {len(marks):,}.")
        table = Table.of(X, inputs, labels.cells(marks), kind=labels.kind, metric=self.metric)
        with TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True) as folder:
            if self.strategy is None:
                run = self._probe(table, Path(folder))
            else:
                run = self._tune(table, marks, Path(folder))
            self._packed = Packed(run.model, run.model.rglob("*"), load)
        self._remember_columns(X, inputs)
        self._labels, self.classes_ = labels, labels.classes
        self.results_, self.encoder_, self.layer_ = run.results, run.saved.encoder, run.saved.layer
        return self

    def predict(self, X: Any) -> Array:
        predictions = self._predictions(X)
        return self._labels.answers(predictions)

    def predict_proba(self, X: Any) -> Array:
        """Calibrated, with a column for each of `classes_`."""
        predictions = self._predictions(X)
        return self._labels.probabilities(predictions)

    def save(self, path: StrPath) -> Path:
        """Write a model folder, as `regraft predict`, `evaluate` and `export` take."""
        check_is_fitted(self)
        folder = Path(path).expanduser()
        if is_taken(folder):
            raise InputError("is in use, and is not overwritten.", file=folder)
        with atomic_folder(folder) as draft:
            self._packed.write(draft)
        return folder

    def _predictions(self, X: Any) -> list[Prediction]:
        inputs = self._like_fitted(X)
        return self._packed.on(self.device).predict(inputs)

    def _shared(self, table: Table) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("encoder", "layers", "seed", "device")}
        return own | dict(table.reading) | {"examples": False, "quiet": True}

    def _probe(self, table: Table, folder: Path) -> Run:
        run = probe(
            table.rows, out=folder / "probe", refit=True, pick="encoder", **self._shared(table)
        )
        for failure in run.results.failures:
            warnings.warn(f"{failure.encoder} is left out: {failure.reason}", stacklevel=3)
        if run.best.baseline:
            warnings.warn(
                f"No layer beat the {run.best.encoder} baseline on dev data. The encoder is used "
                "all the same; results_.rows has the scores.",
                stacklevel=3,
            )
        return run

    def _tune(self, table: Table, marks: Array, folder: Path) -> Run:
        if not 0 < self.validation_fraction < 1:
            raise InputError(
                f"validation_fraction is between 0 and 1, not {self.validation_fraction}."
            )
        held = dev_rows(marks, self.validation_fraction, self.seed)
        dev = [row for row, is_held in zip(table.rows, held, strict=True) if is_held]
        run = tune(
            [row for row, is_held in zip(table.rows, held, strict=True) if not is_held],
            dev=dev,
            # With no test data of its own, `tune` would take some from a large training set.
            test=[dev] if len(held) - len(dev) >= ENOUGH_FOR_HOLDOUT else None,
            strategy=self.strategy,
            pick="tuned",
            out=folder / "tune",
            **{name: getattr(self, name) for name in _FOR_TUNING},
            **self._shared(table),
        )
        if run.saved.collapsed:
            warnings.warn(
                "Tuning collapsed: every held-out row gets one answer. Try a lower rate.",
                stacklevel=3,
            )
        return run
