"""MQAN, or one of its ablations, as a pupil."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.questions import Answer, Question, Sources, Window
from regraft.core.records import Record, read_record, write_record
from regraft.core.wording import listed
from regraft.data.table import quoted
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.native import WEIGHTS, saved_weights
from regraft.encoders.sources import Source, locate
from regraft.encoders.table import Table
from regraft.encoders.word_vectors import word_tokenizer
from regraft.generation.decoding import Decoding
from regraft.generation.search import Request, search
from regraft.models.mqan import network
from regraft.models.mqan.design import Design
from regraft.models.mqan.network import END, END_ID, UNKNOWN_ID, Network
from regraft.models.pooling import pooled_layers
from regraft.multitasking.pupil import Asked
from regraft.multitasking.stock import Stock, frozen_vectors
from regraft.multitasking.windows import Spans
from regraft.multitasking.writer import Read, Writer
from regraft.tasks.questions.task import QuestionTask
from regraft.text.restoring import Word, restore, words_of
from regraft.text.vocabulary import UNKNOWN, vocabulary_definition
from regraft.text.words import split_words

FORMAT = 1
NETWORK, FROZEN, WORD_VECTORS = "mqan.json", "frozen", "encoder"
USUAL_WINDOW = 400
ONE_TEXT = "Context: {context} Question: {question}"
_FEWEST_BUCKETS, _MOST_BUCKETS = 2**10, 2**15
# Of the rate. At all of it, and without the paper's long warm-up and large batches, the Transformer
# layers give every position the same state.
_ATTENTION_SHARE = 0.1
_CLOSING = Word(END, ".", spaced=False)  # So that no text is empty.


class _Saved(Record):
    format: int = FORMAT
    design: Design
    stock: Stock


class Pointer(Writer):
    model: Network
    rate, betas, epochs, batch_scale = 2.5e-3, (0.9, 0.98), 20.0, 2

    def __init__(
        self, model: Network, stock: Stock, frozen: Encoder | None, window: int | None
    ) -> None:
        """`frozen` is in CoVe's place. It never trains or drops out, so `model` lacks it."""
        super().__init__(window or USUAL_WINDOW)
        self.model, self.stock, self.frozen = model.eval(), stock, frozen

    @classmethod
    def new(
        cls,
        design: Design,
        tasks: Sequence[QuestionTask],
        device: torch.device,
        *,
        vectors: Source | None = None,
        frozen: Encoder | None = None,
        window: int | None = None,
    ) -> Self:
        stock = Stock().with_words_of(tasks)
        words, table = frozen_vectors(vectors, stock.read) if vectors else ([], torch.zeros(0, 0))
        stock = stock.model_copy(update={"listed": words})
        return cls(_network(design, stock, table, frozen).to(device), stock, frozen, window)

    @classmethod
    def load(cls, folder: Path, device: torch.device, window: int | None = None) -> Self:
        saved = read_record(folder / NETWORK, _Saved, FORMAT)
        model = Network(saved.design, list(saved.stock.written), saved.stock.listed)
        try:
            model.load_state_dict(saved_weights(folder))
        except RuntimeError as error:
            raise InputError(
                f"does not fit the {NETWORK} beside it. Copy the folder again.",
                file=folder / WEIGHTS,
            ) from error
        frozen = None
        if saved.design.encoder_width:
            frozen = load_encoder(locate(str(folder / FROZEN)), Loading(device=device))
        return cls(model.to(device).requires_grad_(False), saved.stock, frozen, window)

    def afresh(self, tasks: Sequence[QuestionTask]) -> Self:
        """With random weights, but the same frozen inputs."""
        stock = Stock(listed=self.stock.listed).with_words_of(tasks)
        vectors = self.model.words.vectors
        model = _network(self.model.design, stock, vectors[1:], self.frozen)
        return type(self)(model.to(vectors.device), stock, self.frozen, self.window)

    def learn_words_of(self, tasks: Sequence[QuestionTask]) -> None:
        self.stock = self.stock.with_words_of(tasks)
        self.model.learn(list(self.stock.written))

    def rates(self, rate: float) -> dict[str, float]:
        names = (name for name, _ in self.model.named_parameters())
        return {name: rate * _ATTENTION_SHARE if ".layers." in name else rate for name in names}

    def spans(self, texts: Sequence[str]) -> list[Spans]:
        return [split_words(text, "fine") for text in texts]

    def read(self, windows: Sequence[Window]) -> Read:
        texts = [[ONE_TEXT.format(**each._asdict()) for each in windows]]
        if self.model.design.coattention:
            texts = [[each.context for each in windows], [each.question for each in windows]]
        sides = [[[*words_of(text), _CLOSING] for text in side] for side in texts]
        lower = [[[word.lower for word in row] for row in side] for side in sides]
        encoded = [_encoded(self.frozen, side) for side in sides] if self.frozen else []
        return _Read(self, self.model.read(lower, encoded), list(zip(*sides, strict=True)))

    def ask(self, questions: Sequence[Question], asked: Asked) -> list[Answer]:
        if lost := list(dict.fromkeys(chain(*map(self._unwritable, questions)))):
            progress.warn(
                f"the model can neither write nor copy {listed(map(quoted, lost))}, so it cannot "
                "weigh that choice. Name the choices in the question."
            )
        return super().ask(questions, asked)

    def _unwritable(self, asked: Question) -> list[str]:
        def words(text: str) -> set[str]:
            return {word.lower for word in words_of(self.spelled(text))}

        design = self.model.design
        copied = asked[:2] if design.question_pointer or not design.coattention else [asked.context]
        near = words(" ".join(copied)) if asked.choices else set()
        return [each for each in asked.choices if words(each) - near - self.stock.written.keys()]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: each.cpu().contiguous() for name, each in self.model.state_dict().items()}
        (folder / WEIGHTS).write_bytes(safetensors.torch.save(weights))
        write_record(folder / NETWORK, _Saved(design=self.model.design, stock=self.stock))
        self._word_vectors().save(folder / WORD_VECTORS)
        if self.frozen:
            self.frozen.save(folder / FROZEN)

    @torch.no_grad()
    def _word_vectors(self) -> Table:
        """What the folder is when it is given as an encoder. The layers above need a question."""
        words = [UNKNOWN, *self.stock.read]
        definition = vocabulary_definition({word: row for row, word in enumerate(words)})
        vectors = self.model.to_reader(self.model.words([words])[0])
        return Table(vectors, Source.new("mqan", "table"), word_tokenizer(definition))


def _network(design: Design, stock: Stock, vectors: Tensor, frozen: Encoder | None) -> Network:
    sizes = {
        "buckets": min(max(2 ** len(stock.read).bit_length(), _FEWEST_BUCKETS), _MOST_BUCKETS),
        "vector_width": vectors.shape[1],
        "encoder_width": frozen.traits.width if frozen else 0,
    }
    model = Network(design.model_copy(update=sizes), list(stock.written), stock.listed)
    model.words.vectors[1:] = vectors
    return model


def _encoded(frozen: Encoder, rows: Sequence[Sequence[Word]]) -> Tensor:
    top = ("mean", frozen.traits.depth)
    tokenized = frozen.tokenizer([tuple(word.written for word in row) for row in rows], "words")
    return pooled_layers(frozen, tokenized, [top])[top].clone()  # type: ignore[list-item, index]


class _Read(Read):
    def __init__(
        self, pupil: Pointer, read: network.Read, words: Sequence[Sequence[Sequence[Word]]]
    ) -> None:
        self._model, self._stock, self._read, self._words = pupil.model, pupil.stock, read, words

    def losses(self, answers: Sequence[str], rows: Sequence[int] | None = None) -> Tensor:
        read = self._read if rows is None else self._read.select(torch.tensor(rows))
        return self._model.losses([[word.lower for word in words_of(a)] for a in answers], read)

    def write(self, limits: Sequence[int], decoding: Decoding) -> list[Answer]:
        steps, stock = Steps(self._model, self._read), self._stock
        found = search(steps, [Request(limit) for limit in limits], decoding, [END_ID])
        rows = [
            [self._model.word(piece, rare) for piece in best.pieces if piece != END_ID]
            for (best, *_), rare in zip(found, self._read.rare, strict=True)
        ]
        # The search's own probabilities are too high, as it shares out the unknown word's.
        pointing, losses = self._model.follow(rows, self._read)
        switches = pointing.switches.exp().cpu()
        switches = torch.nn.functional.pad(switches, (0, len(Sources._fields) - switches.shape[2]))
        return [
            Answer(
                answer=restore(row, words, stock.written, stock.spacing),
                log_probability=-float(nats[: len(row) + best.ended].sum()),
                sources=Sources(*shares[: len(row)].mean(0).tolist()) if row else None,
                finished=best.ended,
            )
            for row, words, (best, *_), nats, shares in zip(
                rows, self._words, found, losses.cpu(), switches, strict=True
            )
        ]


class Steps:
    """It never writes the unknown word."""

    def __init__(self, model: Network, read: network.Read) -> None:
        self._model, self._read = model, read

    def first(self) -> Tensor:
        return self._next([END] * len(self._read.rare))

    def after(self, pieces: Tensor, rows: Tensor | None) -> Tensor:
        self._read = self._read if rows is None else self._read.select(rows)
        return self._next(list(map(self._model.word, pieces.tolist(), self._read.rare)))

    def _next(self, words: Sequence[str]) -> Tensor:
        pointing, self._read = self._model([[word] for word in words], self._read)
        shares = self._model.shares(pointing, self._read)[:, 0]
        shares[:, UNKNOWN_ID] = 0
        return shares.log()
