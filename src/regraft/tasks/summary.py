"""How a task's data was understood, for people and for programs."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from regraft.core.inputs import Choices
from regraft.core.sites import answers_for
from regraft.core.types import MARKED_KINDS, POINTING_KINDS, Kind
from regraft.core.wording import counted, listed
from regraft.metrics.names import TITLES
from regraft.metrics.spans import spans_of
from regraft.tasks.checks import label_frequencies
from regraft.tasks.task import Examples, Task

_LONG_WORD = 12
_LABEL_NOUNS = {"class": "class", "multilabel": "label", "tags": "tag", "tree": "relation"}
_LABEL_NOUNS |= {"sparse": "label", "wordpair": "label"}
_KIND_TITLES = {
    "class": "one class for each example",
    "multilabel": "any number of labels for each example",
    "number": "a number for each example",
    "tags": "a tag for each word",
    "spans": "spans of words",
    "tree": "a head and a relation for each word",
    "sparse": "a label for some words",
    "wordnumber": "a number for some or all words",
    "wordpair": "a label for pairs of words",
    "choice": "one of each example's options",
    "answer": "a span of each example's passage",
    "similarity": "how alike two texts are, by the cosine of their vectors",
    "retrieval": "the documents that answer each query",
}


@dataclass(frozen=True, kw_only=True)
class Split:
    source: str
    format: str
    examples: int
    words: int | None
    targets: int | None
    left_out: dict[str, list[int]]
    """The lines of the rows that gave no example, by reason."""


@dataclass(frozen=True, kw_only=True)
class Collection:
    """The documents of a retrieval task."""

    source: str
    count: int
    lengths: dict[str, int]
    """In words: median and most."""
    judgements: int
    """How many times one is relevant to a training query."""

    def describe(self) -> str:
        typical = f"median {counted(self.lengths['median'], 'word')}"
        return f"{self.count:,} from {self.source}; {typical}, longest {self.lengths['max']:,}"


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """Counts are of the training data; `splits` has those of the others."""

    name: str
    kind: Kind
    metric: str
    positive: str | None
    examples: int
    """Rows, or sentences."""
    words: int | None
    """For word-level data."""
    targets: int | None
    """The words or the pairs that have an answer, where not every word has one."""
    text: tuple[str, ...]
    label: str | tuple[str, ...]
    """The label column, the 0/1 columns, or a tree's heads and relations."""
    labels: dict[str, int]
    """The examples with each label, or the words with each tag, commonest first.

    For a choice, those whose first right option is in each place. For answers, those with one and
    those without.
    """
    options: tuple[str, ...]
    """The columns that hold them."""
    choices: dict[str, int] | None
    """The fewest and the most options in an example."""
    marks: tuple[str, ...]
    """For each, its columns and the text that it is in."""
    documents: Collection | None
    spans: dict[str, int] | None
    values: dict[str, float] | None
    """The least, median and greatest of a label that is a number."""
    lengths: dict[str, int]
    """The words in an input: least, median, 95th percentile and most."""
    characters: dict[str, int]
    """The same in characters."""
    splits: dict[str, Split]
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    def describe(self) -> list[str]:
        """A few plain lines. The warnings are not among them."""
        label = self.label if isinstance(self.label, str) else listed(self.label)
        metric = TITLES[self.metric] + (f" of {self.positive}" if self.metric == "f1" else "")
        unspaced = self.characters["median"] > _LONG_WORD * self.lengths["median"]
        lengths, unit = (self.characters, "character") if unspaced else (self.lengths, "word")
        typical = f"median {counted(lengths['median'], unit)}, longest {lengths['max']:,}"
        rows = [(name, _size(split)) for name, split in self.splits.items()]
        rows += [
            ("text", f"{_columns(self.text)}; {typical}"),
            *([("options", self._options(self.choices))] if self.choices else []),
            *(("mark", mark) for mark in self.marks),
            *([("documents", self.documents.describe())] if self.documents else []),
            ("label", f"{_columns((label,))}; {self._labels()}"),
            ("kind", f"{self.kind} ({_KIND_TITLES[self.kind]}), scored by {metric}"),
        ]
        width = max(len(title) for title, _ in rows) + 2
        return [_printable(f"{title:<{width}}{content}") for title, content in rows]

    def _options(self, choices: dict[str, int]) -> str:
        span = " to ".join(map(str, dict.fromkeys(choices.values())))
        return f"{listed(self.options)}; {span} for each example"

    def _labels(self) -> str:
        if self.documents:
            return f"{self.documents.judgements / self.examples:.2f} relevant ones for each query"
        if self.values and not self.labels:
            return "from {min:g} to {max:g}, median {median:g}".format(**self.values)
        counts = self.labels if self.spans is None else self.spans
        noun = _LABEL_NOUNS.get(self.kind, "span type")
        shown = listed((f"{name} {count:,}" for name, count in counts.items()), 6)
        return (
            shown
            if self.kind in (*POINTING_KINDS, "similarity")
            else f"{counted(len(counts), noun)}: {shown}"
        )


def summarise(task: Task) -> Inspection:
    train = task.train
    parts = {"train": train, **({"dev": task.dev} if task.dev else {})}
    parts |= {f"test {name}" if name in parts else name: t for name, t in task.tests.items()}
    splits = {name: _split(examples, task) for name, examples in parts.items()}
    labels = _pointed(task) if task.kind in POINTING_KINDS else label_frequencies(train, task.kind)
    choices = sorted(len(item.options) for item in train.inputs if isinstance(item, Choices))
    if task.kind == "multilabel" and len(task.label) > 1:
        labels.update(dict.fromkeys(task.label, 0))
    if task.kind == "similarity" and set(train.targets) <= {0.0, 1.0}:
        labels = Counter("alike" if target else "unalike" for target in train.targets)
    answers: Iterable[Any] = train.targets
    if task.kind == "wordnumber":
        answers = chain.from_iterable(answers)
    numbers = sorted(answer for answer in answers if isinstance(answer, float))
    lengths = sorted(
        len(item) if task.word_level else len(" ".join(item).split()) for item in train.inputs
    )
    characters = sorted(len(" ".join(item)) for item in train.inputs)
    return Inspection(
        name=task.name,
        kind=task.kind,
        metric=task.metric,
        positive=task.positive,
        examples=len(train),
        words=splits["train"].words,
        targets=splits["train"].targets,
        text=task.text,
        label=task.label[0] if len(task.label) == 1 else task.label,
        labels=_commonest_first(labels),
        options=task.asking.options,
        choices=_spread(choices, min=0, max=1) if choices else None,
        marks=_marks(task),
        documents=_collection(task),
        spans=_commonest_first(_span_counts(train)) if task.kind == "spans" else None,
        values=_spread(numbers, min=0, median=0.5, max=1) if numbers else None,
        lengths=_spread(lengths, min=0, median=0.5, p95=0.95, max=1),
        characters=_spread(characters, min=0, median=0.5, p95=0.95, max=1),
        splits=splits,
        warnings=task.warnings,
    )


def _pointed(task: Task) -> Counter[str]:
    counts: Counter[str] = Counter()
    targets: list[Any] = task.train.targets
    for item, accepted in zip(task.train.inputs, targets, strict=True):
        if isinstance(item, Choices):
            place = next(at for at, option in enumerate(item.options) if option in accepted)
            counts[str(task.asking.label(place, f"option {place + 1}"))] += 1
        else:
            counts["answered" if accepted else "unanswerable"] += 1
    return counts


def _collection(task: Task) -> Collection | None:
    if task.documents is None:
        return None
    lengths = sorted(len(text.split()) for text in task.documents.texts)
    return Collection(
        source=task.documents.source,
        count=len(task.documents),
        lengths=_spread(lengths, median=0.5, max=1),
        judgements=sum(grade > 0 for each in task.train.grades or () for grade in each.values()),
    )


def _marks(task: Task) -> tuple[str, ...]:
    return tuple(
        f"{_columns(mark.columns) or f'<e{number}>'}, in {_columns((task.text[mark.text],))}"
        for number, mark in enumerate(task.asking.marks, 1)
    )


def _split(examples: Examples, task: Task) -> Split:
    return Split(
        source=examples.source,
        format=examples.format,
        examples=len(examples),
        words=sum(map(len, examples.inputs)) if task.word_level else None,
        targets=sum(map(answers_for, examples.inputs)) if task.kind in MARKED_KINDS else None,
        left_out=examples.left_out,
    )


def _span_counts(examples: Examples) -> Counter[str]:
    tags: list[Any] = examples.targets
    gold = examples.spans or map(spans_of, tags)
    return Counter(span_type for spans in gold for _, _, span_type in spans)


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])))


def _spread(ordered: list[Any], **shares: float) -> dict[str, Any]:
    return {name: ordered[round(share * (len(ordered) - 1))] for name, share in shares.items()}


def _printable(line: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: repr(control[0])[1:-1], line)


def _columns(names: tuple[str, ...]) -> str:
    return " and ".join(f"column {name}" if name.isdigit() else name for name in names)


def _size(split: Split) -> str:
    if split.words is None:
        size = counted(split.examples, "example")
    else:
        unit = "document" if "documents" in split.format else "sentence"
        size = f"{counted(split.examples, unit)}, {counted(split.words, 'word')}"
    if split.targets is not None:
        size += f", {counted(split.targets, 'target')}"
    return f"{size} from {split.source}" + (f" ({split.format})" if split.format else "")
