"""Labelled examples as questions: a label is answered by its word, and entities by a list."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.core.errors import InputError, suggestion
from regraft.core.inputs import Choices, Focused
from regraft.core.questions import UNANSWERABLE, Question
from regraft.core.sites import sites_of
from regraft.core.types import MARKED_KINDS, Input, Kind, Span, Target
from regraft.core.wording import listed
from regraft.data.table import name_key, quoted
from regraft.metrics.names import METRICS
from regraft.metrics.spans import OUTSIDE, spans_of, split_tag
from regraft.metrics.written import folded
from regraft.tasks.questions import templates
from regraft.tasks.questions.task import Questions
from regraft.tasks.suite_file import Posing
from regraft.tasks.targets import labels_in
from regraft.tasks.task import Examples, Task

MOST_NAMED = 20
"""A default question names the labels if there are no more."""
_FLAT: dict[Kind, Kind] = {
    "sparse": "class",
    "wordpair": "class",
    "wordnumber": "number",
    "similarity": "number",
}
_SAYING_NOTHING = {"label", "labels", "gold label", "target", "class", "y", "tag", "tags", "score"}
_SIGNS = "*#"


def posable(task: Task) -> Task:
    """Chosen words, or pairs of them, become an example each. A similarity is just a number."""
    if task.kind in ("tree", "retrieval"):
        raise InputError(
            f"a task of kind {task.kind} has no answer to write. Use `regraft tune` for it.",
            file=task.train.source,
        )
    if task.kind in MARKED_KINDS:
        task = task.with_each_part(_by_site)
    kind = _FLAT.get(task.kind, task.kind)
    suited = task.kind == kind or task.metric in METRICS[kind]
    metric = task.metric if suited and (kind, task.metric) != ("spans", "accuracy") else None
    return replace(task, kind=kind, metric=metric or METRICS[kind][0])


def _by_site(examples: Examples) -> Examples:
    rows, inputs, targets = [], [], []
    for row, words in enumerate(examples.inputs):
        starts, text = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist(), " ".join(words)
        answers: Any = examples.targets[row]
        for site, target in zip(sites_of(words).tolist(), answers, strict=True):
            rows.append(row)
            inputs.append(Focused([text], [(0, starts[at], starts[at + 1] - 1) for at in site]))
            targets.append(target)
    spread = examples.subset(rows)
    groups = spread.groups or [str(row) for row in rows]
    return replace(spread, inputs=list(inputs), targets=targets, groups=groups)


def _labels(task: Task, examples: Examples) -> set[str]:
    labels = labels_in(task.kind, examples.targets)
    return {split_tag(tag)[1] for tag in labels - {OUTSIDE}} if task.kind == "spans" else labels


def reworded(
    task: Task, given: Mapping[str, str] | Sequence[str], learned: Mapping[str, str]
) -> tuple[Task, dict[str, str]]:
    """The task with the words for its labels in their place, and by label those words, in order.

    `learned` are a saved model's words, which the data need not have.
    """
    words = dict(given) if isinstance(given, Mapping) else dict(zip(given, given, strict=True))
    found = _labels(task, task.train)
    if (strange := [x for x in words if x not in found]) and not (found and found <= words.keys()):
        known = listed(map(quoted, sorted(found))) or "none"
        raise InputError(
            f"labels has {strange[0]!r}, and the data has {known}.{suggestion(strange[0], found)}"
        )
    theirs = {folded(word): word for word in learned.values()}
    words = {**learned, **words}
    words |= {label: theirs.get(folded(label), label) for label in sorted(found - words.keys())}
    spelled: dict[str, str] = {}
    for word in words.values():
        if spelled.setdefault(folded(word), word) != word:
            problem = f"the labels {spelled[folded(word)]!r} and {word!r} differ only in case"
        elif not word.strip() or (";" in word and task.kind == "multilabel"):
            problem = f"the label {word!r} cannot be written in an answer"
        else:
            continue
        raise InputError(f"{problem}. Give it another word with labels in a suite's file.")
    if any(label != word for label, word in words.items()):
        task = task.with_each_part(lambda each: _reworded(each, task.kind, words))
        positive = task.positive and words.get(task.positive, task.positive)
        task = replace(task, positive=positive, label_values={})
    return task, words


def _reworded(examples: Examples, kind: Kind, words: Mapping[str, str]) -> Examples:
    def word(label: str) -> str:
        if kind != "spans":
            return words.get(label, label)
        role, name = split_tag(label)
        return f"{role}-{words[name]}" if name in words else label

    def target(given: Any) -> Target:
        if kind == "class":
            return word(given)
        return tuple(dict.fromkeys(map(word, given)) if kind == "multilabel" else map(word, given))

    spans = examples.spans and [
        tuple((start, end, words.get(name, name)) for start, end, name in each)
        for each in examples.spans
    ]
    return replace(examples, targets=list(map(target, examples.targets)), spans=spans)


def as_answer(kind: Kind, item: Input, target: Any, spans: Sequence[Span] | None = None) -> str:
    if kind == "number":
        digits = max(4, len(str(int(abs(target)))))
        return np.format_float_positional(target, digits, fractional=False, trim="-")
    if kind == "multilabel":
        return templates.as_list(sorted(target))
    if kind == "tags":
        return templates.as_tagged(zip(item, target, strict=True))
    if kind == "spans":
        placed = spans if spans and min(spans)[0] >= 0 else spans_of(target)
        return templates.as_tagged((" ".join(item[a:b]), name or "entity") for a, b, name in placed)
    return str(target)


class Poser:
    """Writes the question and the context of each example of a task."""

    def __init__(self, task: Task, labels: Iterable[str], how: Posing, name: str | None) -> None:
        """`name` tells the task from others whose label columns are as vaguely named."""
        self._task, self.labels = task, tuple(dict.fromkeys(labels))
        question = how.question or self._default(name)
        context = how.context or self._rest(question)
        self.question, self.context = (
            templates.naming_labels(each, self.labels) or "" for each in (question, context)
        )

    def lacking(self) -> list[str]:
        """The fields of its templates that it has no value for."""
        known = self._values(self._task.train, 0)
        return [x for x in templates.fields_of(self.question, self.context) if x not in known]

    def __call__(self, examples: Examples) -> Questions:
        kind, rows = self._task.kind, []
        for row, (item, target) in enumerate(zip(examples.inputs, examples.targets, strict=True)):
            values = self._values(examples, row)
            if kind in ("choice", "answer") and isinstance(target, tuple):
                answers = tuple(map(str, target)) or (UNANSWERABLE,)
            else:
                spans = examples.spans[row] if examples.spans else None
                answers = (as_answer(kind, item, target, spans),)
            choices = item.options if isinstance(item, Choices) else self.labels * (kind == "class")
            question, context = (templates.filled(x, values) for x in (self.question, self.context))
            rows.append(Question(question.strip(), context.strip(), answers, choices))
        return Questions(
            source=examples.source,
            rows=rows,
            lines=examples.lines,
            groups=examples.groups or examples.sets,
            whole=bool(examples.sets),
            examples=examples,
        )

    def _values(self, examples: Examples, row: int) -> dict[str, str]:
        item, slices = examples.inputs[row], examples.slices
        values = {x: slices[x][row] if x in slices else "" for x in self._task.train.slices}
        texts = (" ".join(item),) if self._task.word_level else item
        return values | fields_in(texts, self._task.text)

    def _rest(self, question: str) -> str:
        """The texts that the question does not quote."""
        used, rest = set(templates.fields_of(question)), []
        for number, name in enumerate(self._task.text, 1):
            if used.isdisjoint([name, f"text{number}", *["text"] * (number == 1)]):
                rest.append(f"{{text{number}}}")
        return " -- ".join(rest) or "{text1}"

    def _default(self, name: str | None) -> str:
        task, first = self._task, self._task.train.inputs[0]
        if task.kind == "answer":
            return "{text1}"
        if task.kind == "choice":
            return "{text2} {options}?" if task.text[1:] else "Which fits: {options}?"
        own = f"{templates.literal(name_key(name))} " if name else ""
        if task.kind == "spans":
            return f"What are the {own}tags for all entities?"
        column = name_key(task.label[0].rpartition(".")[2])
        vague = column in _SAYING_NOTHING or column.isdigit() or task.label[1:] or task.derived
        usual = {"number": "score", "tags": "tag"}.get(task.kind, "label")
        subject = own + usual if vague else templates.literal(column)
        if task.kind == "tags":
            return f"What is the {subject} of each word?"
        if isinstance(first, Focused):
            subject += " of " + " and ".join(f'"{{mark{n + 1}}}"' for n in range(len(first.marks)))
        asked = f"is every {subject}" if task.kind == "multilabel" else f"is the {subject}"
        asked += ": {labels}?" if 0 < len(self.labels) <= MOST_NAMED else "?"
        return f'"{{text2}}" -- what {asked}' if task.text[1:] else f"What {asked}"


def fields_in(item: Input, columns: Sequence[str]) -> dict[str, str]:
    """What a template may quote of a text or a pair, which came from these `columns`."""
    texts, values = [text.strip() for text in item], {}
    if isinstance(item, Choices):
        values["options"] = templates.either([each.rstrip(".") for each in item.options])
    if isinstance(item, Focused):
        texts = [_signed(item, side) for side in range(len(item))]
        for number, (side, start, end) in enumerate(item.marks, 1):
            values[f"mark{number}"] = item[side][start:end]
    numbered = {f"text{number}": text for number, text in enumerate(texts, 1)}
    return values | {"text": texts[0]} | numbered | dict(zip(columns, texts, strict=True))


def _signed(item: Focused, side: int) -> str:
    """`* Ada * met # Charles #`."""
    text, marks = item[side], zip(item.marks, _SIGNS, strict=False)
    edges = [
        edge
        for mark, sign in marks
        if mark.text == side
        for edge in ((mark.start, f"{sign} "), (mark.end, f" {sign}"))
    ]
    for place, sign in sorted(edges, reverse=True):
        text = text[:place] + sign + text[place:]
    return text.strip()
