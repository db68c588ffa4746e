"""What every format of export does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from regraft.core.types import Input
from regraft.models.model import Model
from regraft.runtime.manifest import Manifest
from regraft.runtime.predictor import Scorer

Check = Callable[[Scorer], None]
"""Raises an error unless the scorer gives the original's probabilities."""


class Format(ABC):
    """Making one refuses a model that the format cannot hold."""

    def __init__(self, source: Path, manifest: Manifest, model: Model) -> None:
        self._source, self._manifest, self._model = source, manifest, model
        self.decision = manifest.decision
        """How the export's users get from logits to answers."""
        self.notes: list[str] = []

    def takes(self, inputs: Sequence[Input]) -> list[bool]:
        """Which inputs the export is meant to answer as regraft does."""
        return [True] * len(inputs)

    @abstractmethod
    def write(self, folder: Path, check: Check) -> None: ...

    @abstractmethod
    def open(self, folder: Path, threads: int | None = None) -> Scorer:
        """What was written, read back from its files."""
