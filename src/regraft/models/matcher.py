"""A model that compares texts by the cosine of their vectors: pairs, or queries and documents."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Literal, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.types import Array, Input
from regraft.data.arrays import growing_matrix
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading
from regraft.encoders.sentence_design import SentenceDesign
from regraft.encoders.sources import Source, locate
from regraft.models.grid import Tensors
from regraft.models.model import MAIN, Model, saved_encoder
from regraft.models.sentence_head import SentenceHead
from regraft.models.vectoriser import Blend, Vectoriser
from regraft.runtime.manifest import ENCODER, MANIFEST, Design, EncoderPart, Manifest, read_manifest
from regraft.runtime.search import blocks_of, nearest, paired_cosines
from regraft.text.batches import POOLINGS, Pooling
from regraft.text.feeds import Feeder
from regraft.text.prompted import NO_LIMIT, Prompted

VECTORS = "documents.npy"
TEXTS_AT_ONCE = 512
Role = Literal["query", "document"]
"""Both texts of a pair are read as queries."""
Index = Callable[[], Iterable[Array]]
"""Gives the documents' vectors, in blocks."""


class Matcher(Model):
    def __init__(self, encoder: Encoder, design: Design, head: SentenceHead) -> None:
        """The prompts of `design`, and whether it cuts texts, overrule those of `head`."""
        super().__init__(encoder, design, head)
        self.head.design = as_designed(head, design)
        self.index: Index = tuple

    @property
    def head(self) -> SentenceHead:
        return cast(SentenceHead, self.heads[MAIN])

    @cached_property
    def tokenizers(self) -> dict[Role, Prompted]:
        own, (query, document) = self.encoder.tokenizer, self.design.prompts
        reading = cache(partial(self.head.tokenizer, own, whole=not self.design.cuts))
        return {"query": reading(query), "document": reading(document)}

    @property
    def window(self) -> int:
        return self.tokenizers["query"].settings.window

    def say_prompts(self) -> None:
        names = ("text",) if self.design.layout == "apart" else ("query", "document")
        for name, prompt in zip(names, self.design.prompts, strict=False):
            if prompt:
                progress.say(f"{self.encoder.name}: {prompt!r} is put before each {name}.")

    def feeder_for(self, role: Role) -> Feeder:
        return Feeder(tokenizer=self.tokenizers[role], layout="text", pooling="mean", grain="text")

    def vectors(self, texts: Sequence[str], role: Role) -> Array:
        top = Blend({self.encoder.traits.depth: 1.0})
        vectoriser = Vectoriser(self.encoder, self.tokenizers[role], self.head, top)
        return vectoriser([(text,) for text in texts])

    def blocks(self, texts: Sequence[str], role: Role = "document") -> Iterator[Array]:
        """The `vectors` of many texts."""
        with progress.step(f"{self.encoder.name}: encoding", len(texts)) as done:
            for start in range(0, len(texts), TEXTS_AT_ONCE):
                yield (vectors := self.vectors(texts[start : start + TEXTS_AT_ONCE], role))
                done(len(vectors))

    def remember(self, documents: Sequence[str]) -> None:
        """Search these from now on. They are encoded when first needed, and kept."""
        self.index = cache(lambda: list(self.blocks(documents)))

    def with_gradients(self, texts: Sequence[str], role: Role) -> Tensor:
        """The `vectors`, for training. A long text's windows are pooled as one."""
        feeder = self.feeder_for(role)
        feed = Tensors.of(feeder(feeder.tokenize([(text,) for text in texts])), self.encoder.device)
        counted = feed.slots >= 0
        lengths = torch.bincount(feed.slots[counted], minlength=len(texts))
        states = pad_sequence(list(self._states(feed)[counted].split(lengths.tolist())), True)
        present = torch.arange(states.shape[1], device=states.device) < lengths[:, None]
        vectors: Tensor = self.head(states, present)
        return vectors

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        """Each pair's cosine, or each query's ranking."""
        texts = [text for item in inputs for text in item]
        parts = (
            texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE)
        )
        vectors = np.concatenate([self.vectors(part, "query") for part in parts])
        if self.design.layout == "apart":
            return paired_cosines(vectors)
        return nearest(vectors, self.index())

    def save(self, folder: Path, manifest: Manifest) -> None:
        super().save(folder, manifest)
        self.head.save(folder / ENCODER)
        if self.design.layout != "apart":
            with growing_matrix(folder / VECTORS, self.head.width, np.float32) as add:
                for block in self.index():
                    add(block)

    def _own_weights(self) -> dict[str, Tensor]:
        return {}  # The head lies beside the encoder, as in sentence-transformers.

    @classmethod
    def load(cls, folder: Path, part: EncoderPart, device: torch.device) -> Self:
        encoder, source = saved_encoder(folder, part, device), locate(str(folder / ENCODER))
        if not source.sentences:
            raise InputError(
                "has lost its head. Copy the model's folder again.", file=source.folder
            )
        matcher = cls(encoder, part.design, SentenceHead.of(source, part.design.width))
        matcher.index = partial(_saved_blocks, folder / VECTORS)
        return matcher


def _saved_blocks(file: Path) -> Iterator[Array]:
    try:
        return blocks_of(np.load(file, mmap_mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            "is missing or damaged. Copy the model's folder again.", file=file
        ) from error


def cut_warning(name: str, count: int, window: int) -> str:
    return f"{name}: texts cut at {window:,} pieces, as sentence-transformers cuts them: {count:,}."


def as_designed(head: SentenceHead, design: Design) -> SentenceDesign:
    """A pair's prompt is the default one, and queries and documents each name theirs."""
    query, document = design.prompts
    changed = {
        "prompts": {"query": query, "document": document},
        "default_prompt": "query" if query and design.layout == "apart" else None,
        "cuts": design.cuts,
        "similarity": "cosine",
    }
    return head.design.model_copy(update=changed)


def saved_part(source: Source) -> EncoderPart | None:
    """Of the saved model whose encoder this is."""
    model = source.folder.parent
    if source.folder.name != ENCODER or source.variants or not (model / MANIFEST).is_file():
        return None
    return read_manifest(model).encoder


def whole_window(source: Source) -> int | None:
    """That of a saved matcher which reads long texts whole. Its head's files cannot say so."""
    part = saved_part(source)
    whole = part and part.design.head == "cosine" and not part.design.cuts
    return part.tokenizer.window if part and whole else None


class Matching:
    """How an encoder gives vectors for a task: as `regraft embed` would, with the same flags."""

    def __init__(
        self, source: Source, loading: Loading, pooling: Pooling | None, *, pairs: bool
    ) -> None:
        self._source, self._pooling, self._pairs = source, pooling, pairs
        self._prefix, window = loading.prefix, loading.window or whole_window(source)
        own = source.sentences and pooling is None
        self._cuts = own and source.kind == "transformers" and window is None
        self.loading = replace(loading, window=NO_LIMIT if self._cuts else window)

    def matcher(self, encoder: Encoder, width: int, *, top: bool) -> Matcher:
        """On `encoder` as it is cut. A head's own weights are for the `top` layer alone."""
        if self._pooling:
            head = SentenceHead.plain(self._source, width, self._pooling)
        else:
            head = SentenceHead.of(self._source, width, top=top)
        first = head.design.poolings[0]
        design = Design(
            pooling=first if first in POOLINGS else "mean",
            layout="apart" if self._pairs else "text",
            head="cosine",
            own_head=self._pooling is None,
            prompts=self._prompts(head),
            cuts=self._cuts,
            width=width,
            outputs=head.width,
        )
        return Matcher(encoder, design, head)

    def _prompts(self, head: SentenceHead) -> tuple[str, str]:
        """A prefix that is asked for replaces the query's. An empty one leaves none at all."""
        part, prefix = saved_part(self._source), self._prefix
        usual = head.design.prompt("query"), head.design.prompt("document")
        if self._pairs:
            usual = (self._source.prefix,) * 2
        if part and part.design.head == "cosine":
            usual = part.design.prompts
        query = usual[0] if prefix is None else prefix
        return query, query if self._pairs or prefix == "" else usual[1]
