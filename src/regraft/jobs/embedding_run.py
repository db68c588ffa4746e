"""The model behind one call of `embed`, and what it notices as it goes."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch

from regraft.core import progress, world
from regraft.core.errors import InputError
from regraft.core.sharing import each_alone
from regraft.core.types import Array, Input
from regraft.encoders.anatomy import run_sample
from regraft.encoders.base import Encoder
from regraft.encoders.devices import choose_device
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import Source, locate
from regraft.jobs.embedding_request import Request
from regraft.models.matcher import as_designed, saved_part, whole_window
from regraft.models.sentence_head import SentenceHead
from regraft.models.vectoriser import Blend, Vectoriser
from regraft.probing.plan import LAST_LAYER, MIX, PAST_ANY_LAYER
from regraft.runtime.manifest import read_weights
from regraft.text.batches import Pooling
from regraft.text.layouts import InputShape
from regraft.text.prompted import NO_LIMIT

CHECKED_TEXTS = 16
DOUBTFUL_COSINE = 0.98


class Session:
    def __init__(self, name: str, request: Request) -> None:
        self.texts = self.cut = self._blank = 0
        self.int8_cosine: float | None = None
        self._shape: InputShape = "words" if request.words else "text"
        with progress.step(f"{name}: loading"):
            source = locate(name, allow_pickle=request.allow_pickle)
            request = request._replace(window=request.window or whole_window(source))
            own = source.sentences and not request.words and request.pooling is None
            encoder = _load(source, request, own_head=own)
            depth, blend = encoder.traits.depth, _blend(request.layers, encoder, source)
            encoder = encoder.cut(max(blend.shares))
            width = _width(encoder, blend)
            if own:
                head = SentenceHead.of(source, width, top=list(blend.shares) == [depth])
            else:
                head = SentenceHead.plain(source, width, _pooling(request, encoder))
        if (part := saved_part(source)) and part.design.head == "cosine" and own:
            head.design = as_designed(head, part.design)
        prompt = head.design.prompt(request.prompt) if request.prefix is None else request.prefix
        _say_prompt(name, head, prompt, asked=(request.prompt, request.prefix) != (None, None))
        self._tokenizer = head.tokenizer(encoder.tokenizer, prompt, whole=bool(request.window))
        self.vectoriser = Vectoriser(encoder, self._tokenizer, head, blend)
        self._exact: Vectoriser | None = None
        if request.int8:
            from regraft.shipping.quantised import Quantised

            with progress.step(f"{name}: quantising"):
                self._exact = self.vectoriser
                self.vectoriser = self.vectoriser._replace(encoder=Quantised(encoder))

    @property
    def width(self) -> int:
        return self.vectoriser.head.width

    @property
    def views(self) -> int:
        return len(self.vectoriser.blend.shares) * len(self.vectoriser.head.design.poolings)

    def encode(self, inputs: Sequence[Input]) -> Array:
        self.texts += len(inputs)
        self._blank += sum(not any(item) for item in inputs)
        vectors = self._together(inputs)
        if self._exact and self.int8_cosine is None:
            self._check(self._exact, inputs[:CHECKED_TEXTS], vectors)
        return vectors

    def _together(self, inputs: Sequence[Input]) -> Array:
        """The inputs are dealt among the processes, and each gets all the rows in order."""
        size, own = world.size(), inputs[world.rank() :: world.size()]
        found = each_alone(
            lambda: (self.vectoriser(own, self._shape), self._tokenizer.cut), len(inputs)
        )
        parts, cuts = zip(*found, strict=True)
        self.cut = sum(cuts)
        vectors: Array = parts[0]
        if size > 1:
            rows = list(map(len, inputs)) if self._shape == "words" else 1
            makers = np.repeat(np.arange(len(inputs)) % size, rows)
            vectors = np.empty((len(makers), self.width), np.float32)
            for rank, part in enumerate(parts):
                vectors[makers == rank] = part
        return vectors

    def _check(self, exact: Vectoriser, inputs: Sequence[Input], vectors: Array) -> None:
        counted = self._tokenizer.cut
        expected = exact(inputs, self._shape)
        self._tokenizer.cut = counted
        if len(expected):
            pair = torch.from_numpy(vectors[: len(expected)]), torch.from_numpy(expected)
            self.int8_cosine = round(float(torch.cosine_similarity(*pair).min()), 5)

    def warnings(self) -> list[str]:
        found, window = [], self._tokenizer.settings.window
        if not self.texts:
            found.append("there were no texts.")
        if self._blank:
            given = "no rows" if self._shape == "words" else "the vector of an empty text"
            found.append(f"blank texts get {given}: {self._blank:,} of {self.texts:,}.")
        if self.cut:
            found.append(
                f"texts were cut at {window:,} pieces, as sentence-transformers cuts them: "
                f"{self.cut:,} of {self.texts:,}. --window {window} reads them whole, in windows."
            )
        if self.int8_cosine is not None and self.int8_cosine < DOUBTFUL_COSINE:
            found.append(
                f"--int8 blurs this encoder: one of the first vectors has a cosine of only "
                f"{self.int8_cosine:.3f} with the exact one."
            )
        return found


def _load(source: Source, request: Request, *, own_head: bool) -> Encoder:
    device = choose_device("cpu" if request.int8 else request.device)
    cuts = own_head and source.kind == "transformers" and request.window is None
    return load_encoder(source, Loading(device=device, window=NO_LIMIT if cuts else request.window))


def _pooling(request: Request, encoder: Encoder) -> Pooling:
    at_end = request.words and encoder.traits.context == "causal"
    return cast(Pooling, request.pooling or ("last" if at_end else "mean"))


def _blend(wanted: Sequence[int], encoder: Encoder, source: Source) -> Blend:
    depth = encoder.traits.depth
    if MIX in wanted:
        if len(wanted) > 1:
            raise InputError("--layers mix is of every layer. Give it alone.")
        return _learned_mix(source) or Blend(dict.fromkeys(range(depth + 1), 1 / (depth + 1)), True)
    layers = {depth if layer == LAST_LAYER else layer for layer in wanted or [LAST_LAYER]}
    if PAST_ANY_LAYER in layers and min(layers) <= depth:
        layers = {layer for layer in layers if layer <= depth}
    if max(layers) > depth:
        absent = min(layer for layer in layers if layer > depth)
        raise InputError(f"it has no layer {absent}. Give --layers from 0 to {depth}.")
    return Blend(dict.fromkeys(sorted(layers), 1 / len(layers)))


def _learned_mix(source: Source) -> Blend | None:
    """That of the saved model whose encoder this is."""
    part = saved_part(source)
    if part is None or not part.design.mix:
        return None
    weights = read_weights(source.folder.parent)
    odds = np.exp(weights["mix.logits"] - weights["mix.logits"].max())
    shares = weights["mix.scale"] * odds / odds.sum()
    return Blend(dict(enumerate(shares.tolist())), norm=not part.design.probe)


@torch.no_grad()
def _width(encoder: Encoder, blend: Blend) -> int:
    widths = [layer.shape[-1] for layer in run_sample(encoder)]
    if len({widths[layer] for layer in blend.shares}) > 1:
        each = ", ".join(f"{layer} is {widths[layer]}" for layer in blend.shares)
        raise InputError(
            f"layers of different widths cannot be mixed: {each}. Give other --layers."
        )
    return widths[-1]


def _say_prompt(name: str, head: SentenceHead, prompt: str, *, asked: bool) -> None:
    if prompt:
        progress.say(f"{name}: {prompt!r} is put before each text.")
    elif not asked and (names := [key for key, text in head.design.prompts.items() if text]):
        progress.say(f"{name}: no prompt is used. --prompt takes {', '.join(names)}.")
