"""An encoder under the heads that it is pretrained with, and the folder that it is saved as."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import safetensors.torch
import torch
from torch import Tensor, nn

from regraft.core.errors import InputError, reason
from regraft.core.files import write_text
from regraft.core.records import Record, read_record, write_record
from regraft.core.runs import PRETRAINING
from regraft.core.version import __version__
from regraft.encoders.base import Encoder
from regraft.encoders.bodies.decoders import new_decoder
from regraft.encoders.companions import Companion, companions_of
from regraft.encoders.decoder import Decoder, DecoderKind
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sentence_design import SentenceDesign
from regraft.encoders.shape import Shape
from regraft.encoders.sources import Source
from regraft.models.language_heads import Centre, PieceLogits
from regraft.models.sentence_head import SentenceHead
from regraft.text.batches import Pooling
from regraft.text.lexicon import Lexicon
from regraft.text.new_tokenizers import commonest_words

FORMAT = 1
HEADS = "heads.safetensors"
WORDS = "words.json"
WORDS_TO_PREDICT = 30_000
PIECES, DECODER, CENTRE, SENTENCE = "pieces", "decoder", "centre", "sentence"

M = TypeVar("M", bound=nn.Module)


class Upbringing(Record):
    """`pretraining.json`. A model from elsewhere has the defaults."""

    format: int = FORMAT
    regraft: str = __version__
    objectives: dict[str, float] = {}
    settings: dict[str, Any] = {}
    """Those of the objectives."""
    shape: Shape | None = None
    decoder: DecoderKind = "transformer"
    languages: tuple[str, ...] = ()
    """In the order of their embeddings. For translation, the source is the first."""
    codes: tuple[str, ...] = ()
    """One of them opens every input. For translation they are the target languages."""
    classes: tuple[str, ...] = ()
    """Those of its classifier of pairs."""


def upbringing_of(source: Source) -> Upbringing:
    path = source.folder / PRETRAINING
    own = path.is_file() and not (source.embeddings or source.file)
    return read_record(path, Upbringing, FORMAT) if own else Upbringing()


class LanguageModel(nn.Module):
    """A head is made when it is first asked for, with the weights that came with the encoder."""

    def __init__(
        self,
        encoder: Encoder,
        lexicon: Lexicon,
        upbringing: Upbringing,
        stored: Mapping[str, Tensor] | None = None,
        source: Source | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.lexicon, self.upbringing = encoder, lexicon, upbringing
        self.heads = nn.ModuleDict()
        self.untrained: list[str] = []
        """The heads that no weights came for."""
        self.companions, self._stored = companions_of(encoder), stored or {}
        self._source = source
        self.eval()

    @classmethod
    def around(
        cls, encoder: Encoder, source: Source, text: Callable[[], Iterable[str]] | None = None
    ) -> "LanguageModel":
        """An encoder that spells may have come with no words to predict: `text` gives them."""
        folder, stored, words = source.folder, {}, None
        spells = encoder.tokenizer.settings.characters
        if (upbringing := upbringing_of(source)).objectives:
            try:
                stored = {} if source.untrained else safetensors.torch.load_file(folder / HEADS)
                words = (folder / WORDS).read_text(encoding="utf-8") if spells else None
            except (OSError, safetensors.SafetensorError) as error:
                raise InputError(
                    f"cannot be loaded: {reason(error)} Copy the folder again.", file=folder
                ) from error
        elif spells and text is None:
            raise InputError(
                f"{source.name} came with no head that predicts words. `regraft pretrain --from` "
                "trains one."
            )
        elif spells and text:
            words = commonest_words(text(), size=WORDS_TO_PREDICT)
        return cls(encoder, Lexicon(encoder.tokenizer, words), upbringing, stored, source)

    @classmethod
    def load(cls, source: Source, loading: Loading) -> "LanguageModel":
        return cls.around(load_encoder(source, loading), source)

    @property
    def window(self) -> int:
        return self.encoder.tokenizer.settings.window

    def inputs(self, ids: Tensor) -> Tensor:
        """The ids as the encoder reads them."""
        if not self.encoder.tokenizer.settings.characters:
            return ids
        return torch.from_numpy(self.lexicon.inputs(ids.cpu().numpy())).to(ids.device)

    def states(self, ids: Tensor, mask: Tensor, segments: Tensor, **more: Tensor) -> Tensor:
        return self.encoder.states(self.inputs(ids), mask, segments, **more)

    def pieces(self) -> nn.Module:
        """Over a split encoder, it reads one direction's half."""
        traits = self.encoder.traits
        width = traits.width // 2 if traits.context == "split" else traits.width
        return self._theirs(PIECES, self.companions.piece_head) or self.head(
            PIECES, lambda: PieceLogits(width, self.lexicon.size, self.encoder.piece_table)
        )

    def guess(self, states: Tensor) -> Tensor:
        """The logits of the piece that each vector's position hides."""
        if self.encoder.traits.context == "split":
            states = torch.add(*states.chunk(2, -1))
        logits: Tensor = self.pieces()(states)
        return logits

    def centre(self) -> Centre:
        return self.head(CENTRE, lambda: Centre(self.encoder.traits.width, self.lexicon.size))

    def decoder(self) -> Decoder:
        own = self._theirs(DECODER, self.companions.decoder)
        return cast(Decoder, own or self.head(DECODER, self.new_decoder))

    def sentence(self, pooling: Pooling | None = None) -> SentenceHead:
        """The head that the encoder came with, unless another `pooling` is asked for."""
        if SENTENCE not in self.heads:
            source, width = self._source, self.encoder.traits.width
            if source is None:
                head = SentenceHead(SentenceDesign(width=width, poolings=(pooling or "mean",)))
            else:
                head = SentenceHead.of(source, width)
                if pooling and head.design.poolings != (pooling,):
                    head = SentenceHead.plain(source, width, pooling)
            self.heads[SENTENCE] = head.to(self.encoder.device).train(self.training)
        return cast(SentenceHead, self.heads[SENTENCE])

    def head(self, name: str, build: Callable[[], M]) -> M:
        if name not in self.heads:
            self.heads[name] = build().to(self.encoder.device).train(self.training)
            own, prefix = self._own_weights(name), f"{name}."
            found = {
                key.removeprefix(prefix): weight
                for key, weight in self._stored.items()
                if key.startswith(prefix)
            } or self.companions.weights(name)
            if _shapes(found) == _shapes(own):
                self.heads[name].load_state_dict(found, strict=False)
            else:
                self.untrained.append(name)
        return cast(M, self.heads[name])

    def forget(self, head: str) -> None:
        """Drop the stored weights of a head that is yet to be made."""
        self._stored = {k: each for k, each in self._stored.items() if not k.startswith(f"{head}.")}

    def came_with(self, head: str) -> bool:
        """Whether there are weights for one of regraft's own heads."""
        stored = any(key.startswith(f"{head}.") for key in self._stored)
        return stored or bool(self.companions.weights(head))

    def save(self, folder: Path) -> None:
        saved = self.companions.save(folder, self.heads)
        if SENTENCE in self.heads:
            self.sentence().save(folder)
        weights = {
            f"{name}.{key}": weight.detach().to("cpu", copy=True).contiguous()
            for name in self.heads.keys() - {*saved, SENTENCE}
            for key, weight in self._own_weights(name).items()
        }
        (folder / HEADS).write_bytes(safetensors.torch.save(weights))
        if self.lexicon.words:
            write_text(folder / WORDS, self.lexicon.words)
        write_record(folder / PRETRAINING, self.upbringing)

    def _theirs(self, name: str, find: Callable[[], Companion | None]) -> nn.Module | None:
        if name not in self.heads and not self.came_with(name) and (found := find()):
            self.heads[name] = found.module.train(self.training)
            self.untrained += [] if found.trained else [name]
        return self.heads[name] if name in self.heads else None  # noqa: SIM401 (It has no `get`.)

    def _own_weights(self, name: str) -> dict[str, Tensor]:
        shared = set(map(id, self.encoder.parameters()))
        weights = self.heads[name].state_dict(keep_vars=True)
        return {key: weight for key, weight in weights.items() if id(weight) not in shared}

    def new_decoder(self, source_width: int | None = None) -> Decoder:
        traits, lexicon = self.encoder.traits, self.lexicon
        heads = next(count for count in (8, 4, 2, 1) if traits.width % count == 0)
        shape = Shape(width=traits.width, heads=heads, window=self.window)
        return new_decoder(
            self.upbringing.decoder,
            shape=self.upbringing.shape or shape,
            source_width=source_width or traits.width,
            pieces=lexicon.size,
            start_id=cast(int, lexicon.end),
            table=self.encoder.piece_table,
        )


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}
