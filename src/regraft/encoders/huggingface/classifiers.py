"""An ordinary transformers classifier, regressor or tagger, run as transformers runs it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import transformers

from regraft.core.errors import InputError, reason
from regraft.core.types import Array, Input
from regraft.encoders.devices import batch_tokens
from regraft.encoders.huggingface.checkpoints import load_pretrained, read_model
from regraft.encoders.huggingface.pretrained import quiet
from regraft.encoders.sources import Source
from regraft.text.feeds import Feed, Feeder
from regraft.text.layouts import Layout
from regraft.text.prompted import NO_LIMIT, Prompted
from regraft.text.tokenizer import NO_ROW


class Classifier:
    """A word's logits are those of its first piece, in windows. A long text is cut."""

    def __init__(
        self, source: Source, device: torch.device, *, words: bool, warn: Callable[[str], None]
    ) -> None:
        self._name, self._device, self._words, self._warn = source.name, device, words, warn
        family = f"AutoModelFor{'Token' if words else 'Sequence'}Classification"
        with quiet():
            try:
                own = load_pretrained(source, prefix="", window=None if words else NO_LIMIT)
                self._model, missing = read_model(
                    getattr(transformers, family), source, torch.float32, trust_remote_code=False
                )
            except (InputError, MemoryError):
                raise
            except Exception as error:  # Each library reports a damaged file in its own way.
                raise InputError(f"it cannot be loaded: {reason(error)}") from error
            theirs = transformers.AutoTokenizer.from_pretrained(
                source.folder, trust_remote_code=False
            )
        if missing:
            raise InputError(
                f"its checkpoint lacks {missing[0]}, so its answers would be random. Fit it to "
                "your labels with `regraft tune DATA -e`."
            )
        self._model.to(device).eval()
        self._tokenizer = Prompted(own.tokenizer, cuts=True)
        self._segments = "token_type_ids" in theirs.model_input_names
        config = self._model.config
        # Decoders find a text's end by the padding's id, XLNet reads the last position whatever
        # it holds, and BART wants as many end tokens in every row.
        self._pads = words or not (
            config.pad_token_id != own.tokenizer.settings.pad_id
            or getattr(config, "summary_type", None) == "last"
            or config.is_encoder_decoder
        )

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        """`inputs` are all texts, all pairs or all lists of words."""
        paired = any(len(item) > 1 for item in inputs)
        layout: Layout = "words" if self._words else "joined" if paired else "text"
        feeder = Feeder(
            tokenizer=self._tokenizer,
            layout=layout,
            pooling="first",
            grain="word" if self._words else "text",
        )
        found = feeder.logits(inputs, self._run, batch_tokens(self._device) if self._pads else 1)
        if self._tokenizer.cut:
            self._tokenizer.cut = 0
            self._warn(
                f"{self._name} reads {self._tokenizer.settings.window:,} pieces at most. Longer "
                "texts were cut, as transformers cuts them with truncation=True."
            )
        return found

    @torch.inference_mode()
    def _run(self, feed: Feed) -> Array:
        arrays = {"input_ids": feed.ids, "attention_mask": feed.mask}
        arrays |= {"token_type_ids": feed.segments} if self._segments else {}
        at_once, parts = max(1, batch_tokens(self._device) // feed.ids.shape[1]), []
        for start in range(0, len(feed.ids), at_once):
            tensors = {
                name: torch.from_numpy(array[start : start + at_once]).to(self._device)
                for name, array in arrays.items()
            }
            parts.append(self._model(**tensors).logits.cpu().numpy())
        logits = np.concatenate(parts)
        if np.isnan(logits).any():
            raise InputError(f"{self._name} gives NaN for scores. Its weights may be damaged.")
        if not self._words:
            return logits[:, None]
        grid, counted = np.zeros((feed.present.size, logits.shape[2]), "f4"), feed.slots != NO_ROW
        grid[feed.slots[counted]] = logits[counted]
        return grid.reshape(*feed.present.shape, -1)
