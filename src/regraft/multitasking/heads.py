"""A shared encoder with one head for each task (Caruana 1997; Liu et al. 2019, MT-DNN)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import nn

from regraft.core import progress, sharing
from regraft.core.errors import InputError, suggestion
from regraft.core.inputs import Focused
from regraft.core.multitask import MULTITASK
from regraft.core.questions import Answer, Question
from regraft.core.records import Record, read_record, write_record
from regraft.core.runs import folder_names
from regraft.core.types import WORD_KINDS, Input
from regraft.core.wording import listed
from regraft.data.table import quoted
from regraft.encoders.anatomy import tiers
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import Source, locate
from regraft.metrics.written import folded
from regraft.models.model import saved_encoder
from regraft.multitasking.pupil import Asked, Lesson, Pupil, Sitting
from regraft.multitasking.task_head import Card, TaskHead
from regraft.runtime.manifest import ENCODER, read_manifest
from regraft.tasks.questions.scoring import tally
from regraft.tasks.questions.task import Questions, QuestionTask
from regraft.tasks.questions.templates import fields_of, values_in
from regraft.text.words import words_in
from regraft.tuning.plan import usual_rate

HEADS, HEADS_FORMAT = "heads.json", 1
_KINDS = ("class", "multilabel", "number", "tags", "spans")
_WAY_OUT = "Leave it out with --task, or train a model that writes, such as T5 or --model mqan."
_BETWEEN_TEXTS = re.compile(r" -- |\t")


class _Cards(Record):
    format: int = HEADS_FORMAT
    heads: dict[str, Card]
    """By folder."""


def require_heads(tasks: Sequence[QuestionTask]) -> None:
    for task in tasks:
        labelled = task.labelled
        if not labelled or labelled.kind not in _KINDS:
            has = f"is of kind {labelled.kind}" if labelled else "has written answers"
        elif isinstance(labelled.train.inputs[0], Focused):
            has = "asks about marked words"
        else:
            continue
        raise InputError(
            f"a head gives classes, numbers or tags, and task {task.name} {has}. {_WAY_OUT}"
        )


class Heads(Pupil):
    def __init__(self, encoder: Encoder, heads: Sequence[TaskHead]) -> None:
        self._encoder, self._heads = encoder, {each.card.name: each for each in heads}
        own = nn.ModuleList(each.model.heads for each in self._heads.values())
        self.model = nn.ModuleDict({"encoder": encoder, "heads": own}).eval()
        self.rate = float(f"{usual_rate(encoder.traits.width):.2g}")
        self.batch_scale = encoder.batch_scale
        self._warnings: dict[str, list[str]] = defaultdict(list)
        self._doubted: set[str] = set()

    @classmethod
    def new(cls, tasks: Sequence[QuestionTask], source: Source, loading: Loading) -> Self:
        require_heads(tasks)
        encoder = load_encoder(source, loading)
        heads = [TaskHead.new(task, encoder) for task in tasks if task.train]
        return cls(encoder, heads)._checked(tasks)

    @classmethod
    def load(cls, folder: Path, device: torch.device, encoder: Encoder | None = None) -> Self:
        cards = read_record(folder / HEADS, _Cards, HEADS_FORMAT).heads
        places = {folder / Path(name).name: card for name, card in cards.items()}
        if not (places and (part := read_manifest(next(iter(places))).encoder)):
            raise InputError("lists no head. Copy the model's folder again.", file=folder / HEADS)
        encoder = encoder or saved_encoder(folder, part, device)
        return cls(encoder, [TaskHead.load(card, place, encoder) for place, card in places.items()])

    @classmethod
    def continued(cls, folder: Path, tasks: Sequence[QuestionTask], loading: Loading) -> Self:
        """A task takes up the head of its name, if that has its labels. The others are kept."""
        require_heads(tasks)
        anew = loading.window is not None or loading.prefix is not None
        saved = cls.load(
            folder, loading.device, load_encoder(locate(str(folder)), loading) if anew else None
        )
        heads = {task.name: TaskHead.new(task, saved._encoder) for task in tasks if task.train}
        replaced = [
            name
            for name, head in heads.items()
            if name in saved._heads and not head.inherit(saved._heads[name])
        ]
        pupil = cls(saved._encoder, list((saved._heads | heads).values()))
        for name in replaced:
            pupil._warnings[name].append(f"{name} has other labels now, so its head starts anew.")
        if heads and (idle := [name for name in saved._heads if name not in heads]):
            pupil._warnings[next(iter(heads))].append(
                f"the encoder moves on under the heads for {listed(idle)}, which may get worse. "
                "To keep them up, put their tasks in the suite too."
            )
        return pupil._checked(tasks)

    def _checked(self, tasks: Sequence[QuestionTask]) -> Self:
        """A task that is only scored needs a head too, and must say so before any training."""
        for task in tasks:
            self._head_of(task)
        return self

    def lesson(self, task: QuestionTask) -> Lesson:
        head = self._heads[task.name]
        read = {"text", "text1", "text2", *head.manifest.text}
        if unread := [x for x in fields_of(task.question, task.posed.context) if x not in read]:
            self._warnings[task.name].append(
                f"the head for {task.name} reads its text alone, and not {listed(unread)}."
            )
        return Lesson(head.objective(task), self._warnings[task.name])

    def rates(self, rate: float) -> dict[str, float]:
        shared = {f"encoder.{name}": rate for tier in tiers(self._encoder) for name in tier}
        return shared | {
            f"heads.{place}.{name}": own
            for place, head in enumerate(self._heads.values())
            for name, own in head.rates.items()
        }

    def sit(self, task: QuestionTask, questions: Questions) -> Sitting:
        head, examples = self._head_of(task), questions.examples
        assert examples
        logits = sharing.dealt(head.logits, examples.inputs)
        answers = head.answers(examples.inputs, logits)
        scored = tally(task, questions, [each.answer for each in answers])
        return Sitting(answers, scored, head.loss(logits, examples))

    def ask(self, questions: Sequence[Question], asked: Asked) -> list[Answer]:
        """A question is that of a task, or just the task's name."""
        by_head: dict[TaskHead, dict[int, Input]] = defaultdict(dict)
        for place, each in enumerate(questions):
            head, values = self._head_asked(each.question, asked.task)
            by_head[head][place] = _input(head, values, each.context)
        answers: dict[int, Answer] = {}
        for head, own in by_head.items():
            inputs = list(own.values())
            logits = head.logits(inputs)
            for place, row, answer in zip(own, logits, head.answers(inputs, logits), strict=True):
                choices = questions[place].choices
                answers[place] = head.among(row, choices) if choices else answer
        return [answers[place] for place in range(len(questions))]

    def asked_for(self, task: QuestionTask) -> Asked:
        return Asked(task=self._head_of(task).card.name)

    def save(self, folder: Path) -> None:
        self._encoder.save(folder / ENCODER)
        taken = [ENCODER, HEADS, MULTITASK]
        names = folder_names([*taken, *self._heads])[len(taken) :]
        heads = dict(zip(names, self._heads.values(), strict=True))
        for name, head in heads.items():
            head.save(folder / name)
        write_record(folder / HEADS, _Cards(heads={name: x.card for name, x in heads.items()}))

    def _head_of(self, task: QuestionTask) -> TaskHead:
        """That of its name or its question, or else the only one that has all of its labels."""
        require_heads([task])
        assert task.labelled
        shape = task.labelled.kind, len(task.labelled.text)
        able = [x for x in self._heads.values() if (x.manifest.kind, len(x.manifest.text)) == shape]
        knowing = [x for x in able if x.knows(task.labels)]
        for found in (
            [head for head in able if head.card.name == task.name],
            [head for head in able if head.card.question == task.question][:1],
            knowing,
        ):
            if len(found) == 1:
                return found[0]
        raise InputError(
            f"it is unclear which head is to answer {task.name}, and a head knows only what it was "
            f"trained on. Give it the name or the question of one of {listed(self._heads)}."
        )

    def _head_asked(self, question: str, task: str | None) -> tuple[TaskHead, dict[str, str]]:
        if task and (own := self._heads.get(task)):
            return own, values_in(question, own.card.question) or {}
        for name, head in self._heads.items():
            if folded(name) == folded(question):
                return head, {}
        heads = sorted(self._heads.values(), key=lambda head: -len(head.card.question))
        for head in heads:
            if (values := values_in(question, head.card.question)) is None:
                continue
            name, same = head.card.name, [x for x in heads if x.card.question == head.card.question]
            if same[1:] and name not in self._doubted:
                self._doubted.add(name)
                progress.warn(
                    f"{listed(x.card.name for x in same)} share a question, and {name} answers it. "
                    "Give a task's name as the question to choose."
                )
            return head, values
        known = [f"{name} ({quoted(x.card.question)})" for name, x in self._heads.items()]
        raise InputError(
            f"this model has a head for each of its tasks, and none for {quoted(question)}. Give "
            f"the name or the question of one: {listed(known, 20)}."
            f"{suggestion(question, self._heads)}"
        )


def _input(head: TaskHead, asked: dict[str, str], context: str) -> Input:
    """The texts that the templates would have put in the question and the context."""
    names, card = head.manifest.text, head.card
    values = (values_in(context, card.context) or {}) | asked
    keys = [(f"text{n}", name, *["text"] * (n == 1)) for n, name in enumerate(names, 1)]
    texts = [next((values[key] for key in own if key in values), None) for own in keys]
    if texts.count(None) == 1 and (asked or not names[1:]):
        texts[texts.index(None)] = context
    elif None in texts:
        texts = list(_BETWEEN_TEXTS.split(context, maxsplit=1))
    if len(texts) < len(names):
        raise InputError(
            f"{card.name} reads a pair of texts. Put ' -- ' between them in the context, or ask "
            f"its own question: {card.question}"
        )
    item = tuple((text or "").strip() for text in texts)
    if head.manifest.kind in WORD_KINDS:
        item = tuple(words_in(item[0], head.manifest.word_rule))
    if not (item and all(item)):
        raise InputError(f"the head for {card.name} needs a text, and a context is blank.")
    return item
