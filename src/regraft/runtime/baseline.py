"""A baseline as a model: term features under a linear head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from regraft.core.types import WORD_KINDS, Array, Input
from regraft.runtime.head import Head
from regraft.runtime.manifest import Manifest, read_weights, write_model
from regraft.runtime.terms import Baseline, Terms


@dataclass(frozen=True)
class BaselineModel:
    terms: Terms
    head: Head

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        logits = np.asarray(self.terms(inputs) @ self.head.weight + self.head.bias)
        return np.split(logits, np.cumsum(list(map(self.terms.rows, inputs)))[:-1])

    def size(self) -> tuple[int, int]:
        """Parameters and bytes."""
        arrays = self._arrays().values()
        return self.head.weight.size + self.head.bias.size, sum(each.nbytes for each in arrays)

    def save(self, folder: Path, manifest: Manifest) -> None:
        write_model(folder, manifest, self._arrays())

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> "BaselineModel":
        arrays = read_weights(folder)
        terms = Terms(
            method=cast(Baseline, manifest.method),
            word_level=manifest.kind in WORD_KINDS,
            digests=arrays["terms.digests"],
            idf=arrays["terms.idf"],
        )
        weight = np.ascontiguousarray(arrays["heads.main.weight"].T)
        return cls(terms, Head(weight, arrays["heads.main.bias"]))

    def _arrays(self) -> dict[str, Array]:
        return {
            "terms.digests": self.terms.digests,
            "terms.idf": self.terms.idf,
            "heads.main.weight": self.head.weight.T,
            "heads.main.bias": self.head.bias,
        }
