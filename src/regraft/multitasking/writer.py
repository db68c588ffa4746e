"""What MQAN and a text-to-text model have in common: they read windows, and write answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from regraft.core import sharing
from regraft.core.errors import InputError
from regraft.core.questions import Answer, Long, Question, Window
from regraft.encoders.devices import batch_tokens
from regraft.generation.decoding import Decoding
from regraft.multitasking.pupil import Asked, Lesson, Pupil, Sitting
from regraft.multitasking.windows import Spans, chosen, gathered, windows_of
from regraft.objectives.answers import Answers
from regraft.tasks.questions.scoring import tally
from regraft.tasks.questions.task import Questions, QuestionTask
from regraft.text.feeds import by_length
from regraft.text.normal import normal_form

USUAL_LENGTH = 100
_SPARE_PIECES = 4
_WRITING_SCALE = 4  # Each step of writing reads all the decoder's weights, however few its rows.
_TEXTS_AT_ONCE = 2000
_EXTRA_CHOICES = 16  # That are weighed in one pass, beyond one for each window.

T = TypeVar("T")


class Read(ABC):
    """A batch of windows that the encoder has been through."""

    @abstractmethod
    def losses(self, answers: Sequence[str], rows: Sequence[int] | None = None) -> Tensor:
        """Of each answer for the window in that row, in nats."""

    @abstractmethod
    def write(self, limits: Sequence[int], decoding: Decoding) -> list[Answer]:
        """Each has at most its limit of pieces."""


class Writer(Pupil):
    writes = True
    longest = math.inf
    """The most pieces that it can read at all."""
    frame = 0
    """The pieces that it puts around a question and its context."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.lengths: dict[str, int] = {}
        """By task, the most pieces that an answer needs."""

    @abstractmethod
    def spans(self, texts: Sequence[str]) -> list[Spans]: ...

    @abstractmethod
    def read(self, windows: Sequence[Window]) -> Read: ...

    def spelled(self, text: str) -> str:
        """As the model reads and writes it."""
        return normal_form(text)

    def rates(self, rate: float) -> dict[str, float]:
        return {name: rate for name, _ in self.model.named_parameters()}

    def lesson(self, task: QuestionTask) -> Lesson:
        assert task.train
        train, windows = task.train, self._windows(task.train.rows, task.long, task.train)
        taught = [each for each in chain(*windows) if each.answer is not None]
        if not taught:
            raise InputError(
                f"every context of {task.name} is longer than the window of {self.window} pieces. "
                "Split the texts, or raise --window.",
                file=train.source,
            )
        self.lengths[task.name] = max(each.answer_pieces for each in taught) + _SPARE_PIECES
        objective = Answers(taught, self._losses)
        return Lesson(objective, list(self._left_out(task, train, windows)))

    @torch.no_grad()
    def sit(self, task: QuestionTask, questions: Questions) -> Sitting:
        windows = self._windows(questions.rows, task.long, questions)
        flat, length = list(chain(*windows)), self.lengths.get(task.name, USUAL_LENGTH)

        def attempts(own: Sequence[Window]) -> list[tuple[Answer, float]]:
            """A batch's loss is put down to its first window."""
            found = dict[int, tuple[Answer, float]]()
            for places, read in self._reads(own):
                known, nats = {row: own[at].answer for row, at in enumerate(places)}, 0.0
                if taught := {row: each for row, each in known.items() if each is not None}:
                    nats = float(read.losses(list(taught.values()), list(taught)).sum())
                written = read.write(
                    [_limit(own[at], length, task.long) for at in places], Decoding()
                )
                for at, answer in zip(places, written, strict=True):
                    found[at] = answer, nats * (at == places[0])
            return [found[at] for at in range(len(own))]

        made = sharing.dealt(attempts, flat)
        found, nats = dict(enumerate(answer for answer, _ in made)), sum(each for _, each in made)
        answers = _marked([gathered(own, task.long) for own in _regrouped(found, windows)], windows)
        loss = nats / max(1, sum(each.answer_pieces for each in flat))
        return Sitting(answers, tally(task, questions, [each.answer for each in answers]), loss)

    @torch.no_grad()
    def ask(self, questions: Sequence[Question], asked: Asked) -> list[Answer]:
        answers = dict[int, Answer]()
        for answer, closed in ((self._written, False), (self._chosen, True)):
            places = [at for at, each in enumerate(questions) if bool(each.choices) == closed]
            own = [questions[at]._replace(answers=()) for at in places]
            answers.update(zip(places, answer(own, asked), strict=True))
        return [answers[at] for at in range(len(questions))]

    def _written(self, questions: Sequence[Question], asked: Asked) -> list[Answer]:
        windows = self._windows(questions, asked.long)
        flat, found = list(chain(*windows)), dict[int, Answer]()
        length = self.lengths.get(asked.task or "", USUAL_LENGTH)
        for places, read in self._reads(flat, asked.beams):
            limits = [asked.length or _limit(flat[at], length, asked.long) for at in places]
            found.update(zip(places, read.write(limits, Decoding(beams=asked.beams)), strict=True))
        return _marked([gathered(own, asked.long) for own in _regrouped(found, windows)], windows)

    def _chosen(self, questions: Sequence[Question], asked: Asked) -> list[Answer]:
        windows = self._windows(questions, "first" if asked.long == "first" else "best")
        choices = [each.choices for each, own in zip(questions, windows, strict=True) for _ in own]
        found = dict[int, np.ndarray]()
        for places, read in self._reads(list(chain(*windows))):
            pairs = [(row, self.spelled(c)) for row, at in enumerate(places) for c in choices[at]]
            parts = _slices(pairs, len(places) + _EXTRA_CHOICES)
            losses = [read.losses([c for _, c in each], [r for r, _ in each]) for each in parts]
            by_row = torch.cat(losses).cpu().split([len(choices[at]) for at in places])
            found.update(zip(places, (each.numpy() for each in by_row), strict=True))
        pairs_of = zip(questions, _regrouped(found, windows), strict=True)
        return _marked([chosen(each.choices, np.stack(own)) for each, own in pairs_of], windows)

    def _losses(self, windows: Sequence[Window]) -> Tensor:
        return self.read(windows).losses([each.answer or "" for each in windows])

    def _reads(self, windows: Sequence[Window], beams: int = 1) -> Iterator[tuple[list[int], Read]]:
        shapes = np.array([(beams, each.pieces) for each in windows]).reshape(-1, 2)
        tokens = batch_tokens(next(self.model.parameters()).device) * self.batch_scale
        for group in by_length(shapes, tokens * _WRITING_SCALE):
            yield group.tolist(), self.read([windows[at] for at in group])

    def _windows(
        self, rows: Sequence[Question], long: Long, where: Questions | None = None
    ) -> list[list[Window]]:
        found: list[list[Window]] = []
        for some in _slices(rows, _TEXTS_AT_ONCE):
            part = list(map(self._spelled_out, some))
            texts = list(dict.fromkeys(chain(*((*each[:2], *each.answers) for each in part))))
            spans = dict(zip(texts, self.spans(texts), strict=True))
            cut = []
            for asked in part:
                taken = self.frame + len(spans[asked.question])
                cut.append(windows_of(asked, spans[asked.context], taken, self.window, long))
            others = list({each.answer or "" for each in chain(*cut)} - spans.keys())
            spans.update(zip(others, self.spans(others), strict=True))
            found += [[_measured(each, spans) for each in own] for own in cut]
        for row, own in enumerate(found):
            if own[0].pieces > self.longest:
                raise InputError(
                    f"the question leaves too little of the {self.longest} pieces that the model "
                    "can read. Put the long text in the context, which is read in windows.",
                    file=where.source if where else None,
                    line=where.lines[row] if where else None,
                )
        return found

    def _spelled_out(self, asked: Question) -> Question:
        question, context, *answers = map(self.spelled, (*asked[:2], *asked.answers[:1]))
        return Question(question, context, tuple(answers), asked.choices)

    def _left_out(
        self, task: QuestionTask, train: Questions, windows: Sequence[Sequence[Window]]
    ) -> Iterator[str]:
        pairs = list(zip(windows, train.lines, strict=True))
        unused = [line for own, line in pairs if own[0].answer is None]
        cut = [line for own, line in pairs if own[0].cut]
        for lines, fate in ((unused, "not trained on"), (cut, "read no further")):
            if lines:
                yield (
                    f"a context past the window of {self.window} pieces is {fate}, and {task.name} "
                    f"has {len(lines):,} in its training data. The first is in {train.source}, "
                    f"line {lines[0]:,}. --window takes more."
                )


def _measured(window: Window, spans: dict[str, Spans]) -> Window:
    if window.answer is None:
        return window
    return window._replace(answer_pieces=len(spans[window.answer]) + 1)


def _marked(answers: Sequence[Answer], windows: Sequence[Sequence[Window]]) -> list[Answer]:
    return [replace(each, cut=own[0].cut) for each, own in zip(answers, windows, strict=True)]


def _limit(window: Window, length: int, long: Long) -> int:
    """An answer that goes through its context, as a translation does, grows with it."""
    return 2 * window.pieces if long == "joined" else length


def _slices(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _regrouped(found: dict[int, T], windows: Sequence[Sequence[Window]]) -> list[list[T]]:
    flat = (found[at] for at in range(len(found)))
    return [list(islice(flat, len(own))) for own in windows]
