"""A whole export: written, checked against the original, scored and timed."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from regraft.core import progress
from regraft.core.errors import InputError, reason
from regraft.core.inputs import Choices
from regraft.core.records import write_record
from regraft.core.results import rounded
from regraft.core.types import Array, Input
from regraft.metrics.bootstrap import Resampled
from regraft.models.model import Model
from regraft.runtime.manifest import MANIFEST, EncoderPart, Manifest, Score
from regraft.runtime.predictor import Predictor, Scorer
from regraft.shipping import measures
from regraft.shipping.card import carry_card
from regraft.shipping.examples import Labelled, made_up, of_many_shapes
from regraft.shipping.formats import Format
from regraft.shipping.result import Export, Measured
from regraft.tasks.scoring import tally

TOLERANCE = 1e-4
NOTABLE_DROP = 1.0
CHECKED_BEFORE_QUANTISING = 128


class Shipment:
    def __init__(
        self,
        source: Path,
        manifest: Manifest,
        part: EncoderPart,
        labelled: Labelled | None,
        *,
        format: str,
        int8: bool,
    ) -> None:
        self._source, self._manifest, self._part = source, manifest, part
        self._name, self._int8 = format, int8
        with progress.step("loading the model"):
            widened = part.model_copy(update={"precision": "float32"})
            self._model = Model.load(source, widened, torch.device("cpu"))
        self._format = self._new_format()
        rows = np.flatnonzero(self._format.takes(labelled.inputs)).tolist() if labelled else []
        self._labelled = labelled.subset(rows) if labelled and rows else None
        invented = self._taken(made_up(self._model.feeder))
        if manifest.kind == "choice":
            invented = [Choices(pair[: len(manifest.text)], pair) for pair in invented]
        self._inputs = self._labelled.inputs if self._labelled else invented
        self._before: list[Array] = []
        self._after: list[Array] = []
        self._difference = 0.0

    def write(self, folder: Path, final: Path, threads: int | None) -> Export:
        """Fill `folder`, which is to be renamed `final`."""
        threads = threads or torch.get_num_threads()
        self._format.write(folder, self._check)
        if self._int8:
            quantised = self._format.open(folder)
            self._after = measures.outputs_of(quantised, self._inputs, "running the int8 graph")
        resampled = self._resampled()
        original, exported = self._measured(folder, resampled, threads)
        exact = not self._int8 and self._format.decision == self._manifest.decision
        result = Export(
            folder=final,
            format=self._name,
            int8=self._int8,
            kind=self._manifest.kind,
            metric=self._manifest.metric,
            examples=len(self._inputs),
            source=self._labelled.source if self._labelled else "made-up texts",
            original=original,
            exported=exported,
            difference=self._difference,
            change=rounded(resampled.difference(1, 0)) if resampled and not exact else None,
            threads=threads,
            notes=self._notes(),
            warnings=self._warnings(resampled),
        )
        if self._name == "onnx":
            write_record(folder / MANIFEST, self._new_manifest(result))
        widened = self._part.precision != "float32"
        carry_card(self._source, folder, result, same_score=exact and not widened)
        return result

    def _new_format(self) -> Format:
        if self._name == "transformers":
            from regraft.shipping.transformers_folder import TransformersFolder

            return TransformersFolder(self._source, self._manifest, self._model)
        from regraft.shipping.onnx_folder import OnnxFolder  # Only this needs the extra.

        return OnnxFolder(self._source, self._manifest, self._model, int8=self._int8)

    def _taken(self, inputs: Sequence[Input]) -> list[Input]:
        return list(compress(inputs, self._format.takes(inputs)))

    def _check(self, scorer: Scorer) -> None:
        batches = list(filter(None, map(self._taken, of_many_shapes(self._model.feeder))))
        with progress.step("checking other shapes"):
            wanted = [logits for batch in batches for logits in self._model.logits(batch)]
            self._compare(wanted, lambda: [logits for each in batches for logits in scorer(each)])
        self._before = measures.outputs_of(self._model.logits, self._inputs, "running the original")
        inputs = self._inputs[:CHECKED_BEFORE_QUANTISING] if self._int8 else self._inputs
        self._after = self._compare(
            self._before[: len(inputs)],
            lambda: measures.outputs_of(scorer, inputs, "running the export"),
        )

    def _compare(self, wanted: list[Array], run: Callable[[], list[Array]]) -> list[Array]:
        try:
            found = run()
        except Exception as error:  # Each runtime has its own.
            raise self._failure(f"it does not run: {reason(error)}") from error
        difference = measures.difference(self._manifest.decision, wanted, found) if found else 0.0
        if not difference <= TOLERANCE:
            raise self._failure(
                f"its outputs differ from the original's by {difference:.1e}, and {TOLERANCE:.0e} "
                "is allowed."
            )
        self._difference = max(self._difference, difference)
        return found

    def _failure(self, cause: str) -> InputError:
        onnx = self._name == "onnx"
        way_out = "Serve it with regraft.load" if onnx else "Leave --format out to get ONNX"
        return InputError(
            f"the export failed its check, so nothing was written: {cause} {way_out}.",
            file=self._source,
        )

    def _resampled(self) -> Resampled | None:
        if self._labelled is None:
            return None
        corpus, manifest = self._labelled.corpus(), self._manifest
        answers = [
            manifest.decision.values(self._before),
            self._format.decision.values(self._after),
        ]
        tallies = [tally(corpus.gold, each, manifest.metric, manifest.positive) for each in answers]
        return Resampled(tallies, corpus.units(np.arange(len(self._inputs))), 0)

    def _measured(self, folder: Path, resampled: Resampled | None, threads: int) -> list[Measured]:
        with progress.step("timing"):
            scorers = [self._model.logits, self._format.open(folder, threads)]
            predictors = [Predictor(self._manifest, scorer) for scorer in scorers]
            times = measures.latencies(predictors, self._inputs, threads).tolist()
        return [
            Measured(
                score=round(resampled.scores[index], 2) if resampled else None,
                interval=rounded(resampled.interval(index)) if resampled else None,
                size_mb=measures.folder_size_mb(files),
                median_ms=times[index][0],
                p95_ms=times[index][1],
            )
            for index, files in enumerate([self._source, folder])
        ]

    def _notes(self) -> list[str]:
        notes = []
        if self._labelled and not self._labelled.held_out:
            notes.append(
                "The model was fitted or chosen on those examples, so both scores are too high. "
                "Give --data with new ones."
            )
        if self._part.precision != "float32":
            notes.append(
                f"The original is in {self._part.precision}. It was widened to float32, for the "
                "export and for every figure here."
            )
        return [*notes, *self._format.notes]

    def _warnings(self, resampled: Resampled | None) -> list[str]:
        if resampled is None:
            return ["int8 changes some answers, and the cost was not measured."] * self._int8
        drop = resampled.scores[0] - resampled.scores[1]
        shown = resampled.difference(0, 1)[0] > 0
        if not shown and drop <= NOTABLE_DROP:
            return []
        doubt = "" if shown else ", though on this few examples that may be chance"
        way_out = "Export without --int8" if self._int8 else "Leave --format out"
        return [f"the export scores {drop:.1f} points lower{doubt}. {way_out} to lose nothing."]

    def _new_manifest(self, result: Export) -> Manifest:
        """The original's score stands only for the very same numbers."""
        precision, score = "int8" if self._int8 else "float32", self._manifest.score
        if precision != self._part.precision:
            value, interval, score = result.exported.score, result.exported.interval, None
            if self._labelled and self._labelled.held_out and value is not None and interval:
                note = f"The {precision} export's own, on {result.examples:,} {result.source}."
                score = Score(value=value, interval=interval, note=note)
        part = self._part.model_copy(update={"precision": precision})
        return self._manifest.model_copy(update={"encoder": part, "score": score, "exported": True})
