"""An ONNX graph beside its tokenizer."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import tokenizers

from regraft.core import progress
from regraft.core.errors import InputError, reason
from regraft.core.files import write_text
from regraft.models.model import Model
from regraft.runtime.exported import TOKENIZER, ExportedModel
from regraft.runtime.manifest import Manifest
from regraft.runtime.predictor import Scorer
from regraft.shipping.formats import Check, Format
from regraft.shipping.graph import save, trace
from regraft.shipping.quantise import quantise
from regraft.text.tokenizer import Tokenizer


class OnnxFolder(Format):
    def __init__(self, source: Path, manifest: Manifest, model: Model, *, int8: bool) -> None:
        super().__init__(source, manifest, model)
        self._int8 = int8
        if model.encoder.tokenizer.settings.characters:
            raise InputError(
                "its encoder spells its words, as ELMo does, which ONNX cannot hold. Serve it with "
                "regraft.load, or choose another encoder.",
                file=source,
            )

    def write(self, folder: Path, check: Check) -> None:
        with TemporaryDirectory(dir=folder) as scratch:
            with progress.step("tracing the model"):
                graph = self._traced(Path(scratch))
            plain = Path(scratch) if self._int8 else folder
            write_files(graph, self._model.encoder.tokenizer, plain)
            check(self.open(plain))
            if self._int8:
                with progress.step("quantising"):
                    onnx.load_external_data_for_model(graph, scratch)  # Saving may move it out.
                    quantise(graph)
                    write_files(graph, self._model.encoder.tokenizer, folder)
        self.notes.append(f"The graph takes {', '.join(each.name for each in graph.graph.input)}.")
        if prefix := self._model.encoder.tokenizer.settings.prefix:
            self.notes.append(f"Outside regraft, put {prefix!r} before each text yourself.")
        if self._model.encoder.tokenizer.settings.whole_words:
            self.notes.append(
                "Outside regraft, split the words and try each in lower case yourself: "
                "tokenizer.json only splits at spaces and punctuation, and matches exactly."
            )

    def open(self, folder: Path, threads: int | None = None) -> Scorer:
        return ExportedModel(folder, self._model.part(), threads).logits

    def _traced(self, scratch: Path) -> onnx.ModelProto:
        try:
            return trace(self._model, scratch)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # torch and transformers each have their own.
            raise InputError(
                f"its encoder cannot be written as ONNX: {reason(error)} Serve it with "
                "regraft.load, or choose another encoder.",
                file=self._source,
            ) from error


def write_files(graph: onnx.ModelProto, own: Tokenizer, folder: Path) -> None:
    save(graph, folder)
    # regraft ignores the padding and the truncation: they are for those who go without it.
    tokenizer, pad_id = tokenizers.Tokenizer.from_str(own.definition), own.settings.pad_id
    tokenizer.enable_padding(pad_id=pad_id, pad_token=tokenizer.id_to_token(pad_id) or "")
    tokenizer.enable_truncation(own.settings.window)
    write_text(folder / TOKENIZER, tokenizer.to_str())
