"""Pairs of sentences to learn from, with their texts numbered, in a train, dev and test split."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from regraft.core.errors import InputError, suggestion
from regraft.core.types import Array, Input, Target
from regraft.core.wording import counted, listed
from regraft.corpus.files import sources_in
from regraft.corpus.opening import TextData, open_text
from regraft.corpus.pair_sources import (
    NO_LABEL,
    PairReading,
    PairSource,
    aligned_pairs,
    table_pairs,
)
from regraft.corpus.reading import TextReading
from regraft.corpus.roles import given_roles
from regraft.corpus.running import RunningText
from regraft.data.sources import Data
from regraft.data.splits import ROLES, Role
from regraft.tasks.cells import number_of
from regraft.tasks.copies import copy_key, copy_numbers

NO_TEXT = -1
FEWEST_PAIRS = 8
_HELD_SHARE, _MOST_HELD = 0.05, 2000
_ALIKE = ("entailment", "entails", "paraphrase", "duplicate", "similar")
_OPPOSED = "contradiction"


@dataclass(frozen=True, kw_only=True)
class Pairs:
    name: str
    texts: list[str]
    rows: dict[Role, Array]
    """Each is the numbers of two texts, and of one that is unlike them or `NO_TEXT`."""
    kind: Literal["alike", "class", "number"]
    """Pairs with no label are all taken to be alike."""
    targets: dict[Role, Array]
    """The number of each row's class, or its score."""
    classes: Sequence[str]
    positive: str | None
    """The class of pairs that are alike, or the least score of one."""
    columns: Sequence[str]
    warnings: Sequence[str]

    @cached_property
    def identity(self) -> str:
        digest = hashlib.sha256(ascii((self.texts, self.classes, self.positive)).encode())
        for each in (*self.rows.values(), *self.targets.values()):
            digest.update(each.tobytes())
        return digest.hexdigest()

    @cached_property
    def keys(self) -> Array:
        """For each text, one number that all of its copies share."""
        return np.array(copy_numbers(self.texts))

    def as_text(self) -> RunningText:
        """The texts alone, for a new tokenizer and for objectives on running text."""
        tables = {
            role: [{"text": self.texts[at]} for at in np.unique(rows) if at != NO_TEXT]
            for role, rows in self.rows.items()
        }
        held, reading = (tables["dev"], tables.get("test")), TextReading(text=["text"])
        text = open_text(tables["train"], dev=held[0], test=held[1], reading=reading)
        text.name = self.name
        return text

    def alike(self, role: Role) -> Array:
        """The rows of like texts. One that the labels set against its first text comes third."""
        rows = self.rows[role]
        if self.kind == "alike":
            return rows
        like = self.are_alike(role)
        named = [at for at, each in enumerate(self.classes) if each.casefold() == _OPPOSED]
        opposed = self.targets[role] == named[0] if named else ~like
        third = np.full(len(self.texts), NO_TEXT)
        if self.kind == "class":
            third[rows[opposed, 0]] = rows[opposed, 1]
        return np.column_stack([rows[like, :2], third[rows[like, 0]]])

    def are_alike(self, role: Role) -> Array:
        if self.positive is None:
            what = "least score" if self.kind == "number" else f"label ({listed(self.classes)})"
            raise InputError(
                f"its pairs are labelled, so say which are alike: give --positive their {what}. "
                f"If they all are, give --label {NO_LABEL}.",
                file=self.name,
            )
        if self.kind == "number":
            return np.asarray(self.targets[role] >= float(self.positive))
        return np.asarray(self.targets[role] == self.classes.index(self.positive))

    def describe(self) -> list[str]:
        sizes = ", ".join(f"{len(rows):,} for {role}" for role, rows in self.rows.items())
        labels = {"alike": "all alike", "number": "with scores"}.get(
            self.kind, f"labelled {listed(self.classes)}"
        )
        columns = [f"from   the columns {listed(self.columns)}"] if self.columns else []
        return [f"pairs  {sizes}; {labels}", *columns]


def open_pairs(
    data: TextData, *, dev: TextData | None, test: TextData | None, reading: PairReading
) -> Pairs:
    own, devs, tests = sources_in(data), sources_in(dev), sources_in(test)
    if aligned := aligned_pairs(own, devs, tests, reading):
        return _joined([aligned], reading.positive)
    named = _by_name(own)
    devs, tests = devs or named["dev"], tests or named["test"]
    held_files = set(filter(None, map(_path, (*devs, *tests))))
    own = [each for each in named["train"] if _path(each) not in held_files]
    if not own or devs[1:] or tests[1:]:
        raise InputError("pairs take a table or more to train on, and one for --dev or --test.")
    held = next(iter(devs), None), next(iter(tests), None)
    sources = [table_pairs(own[0], *held, reading)]
    for each in own[1:]:
        sources.append(source := table_pairs(each, None, None, reading))
        for role, given in zip(ROLES[1:], held, strict=True):
            if given is not None:
                source.inputs.pop(role, None)
                source.targets.pop(role, None)
    return _joined(sources, reading.positive)


def _path(data: Data) -> Path | None:
    return Path(data).resolve() if isinstance(data, str | PathLike) else None


def _by_name(sources: Sequence[Data]) -> dict[Role, list[Data]]:
    """Files are named for their splits as those of running text are."""
    names = [(path.name,) if path and path.is_file() else () for path in map(_path, sources)]
    both = list(zip(sources, given_roles(names), strict=True))
    return {role: [each for each, own in both if own == role] for role in ROLES}


def _joined(sources: Sequence[PairSource], positive: str | None) -> Pairs:
    name = sources[0].name
    kinds = {type(each.targets["train"][0]) if each.targets else None for each in sources}
    if len(kinds) > 1:
        raise InputError("these files differ in having classes, scores or neither. Give like ones.")
    inputs = {role: [x for each in sources for x in each.inputs.get(role, ())] for role in ROLES}
    targets = {role: [y for each in sources for y in each.targets.get(role, ())] for role in ROLES}
    if len(inputs["train"]) < FEWEST_PAIRS:
        count = counted(len(inputs["train"]), "pair")
        raise InputError(f"has {count} to train on. Give hundreds at the least.", file=name)
    if not inputs["dev"]:
        _hold_out(inputs, targets, name)
    present = [role for role in ROLES if inputs[role]]
    numbers: dict[str, int] = {}
    rows = {role: _numbered(inputs[role], numbers) for role in present}
    is_class = kinds == {str}
    classes = sorted({str(y) for role in present for y in targets[role]}) if is_class else []
    place = {label: at for at, label in enumerate(classes)}
    return Pairs(
        name=name,
        texts=list(numbers),
        rows=rows,
        kind="alike" if kinds == {None} else "class" if is_class else "number",
        targets={
            role: np.array([place[str(y)] if is_class else y for y in targets[role]])
            for role in present
        },
        classes=classes,
        positive=_positive(positive, sources[0], classes),
        columns=sources[0].columns,
        warnings=[warning for each in sources for warning in each.warnings],
    )


def _numbered(inputs: Sequence[Input], numbers: dict[str, int]) -> Array:
    rows = ([numbers.setdefault(text, len(numbers)) for text in each] for each in inputs)
    return np.array([[*row, NO_TEXT][:3] for row in rows])


def _hold_out(
    inputs: dict[Role, list[Input]], targets: dict[Role, list[Target]], name: str
) -> None:
    """By their first text, so that all the pairs of one stay together. Mirrored pairs go too."""
    keys = (copy_key(each[:1], word_level=False) for each in inputs["train"])
    draws = np.array([zlib.crc32(key.encode()) for key in keys])
    count = int(np.clip(_HELD_SHARE * len(draws), FEWEST_PAIRS // 2, _MOST_HELD))
    held = draws <= np.sort(draws)[count - 1]
    unordered = [copy_key(each[:2], word_level=False) for each in inputs["train"]]
    taken = {unordered[at] for at in np.flatnonzero(held)}
    held = np.array([each in taken for each in unordered])
    if held.all():
        raise InputError("has too few different first texts to hold any out.", file=name)
    inputs["train"], inputs["dev"] = (
        [inputs["train"][at] for at in np.flatnonzero(side)] for side in (~held, held)
    )
    if everything := targets["train"]:
        targets["train"], targets["dev"] = (
            [everything[at] for at in np.flatnonzero(side)] for side in (~held, held)
        )


def _positive(given: str | None, first: PairSource, classes: Sequence[str]) -> str | None:
    if given is None:
        return next((each for each in classes if each.casefold() in _ALIKE), first.positive)
    if not first.targets:
        raise InputError("has no labels, so --positive has no use. Leave it out.", file=first.name)
    if classes and given not in classes:
        raise InputError(
            f"--positive {given!r} is not among its labels: {listed(classes)}."
            f"{suggestion(given, classes)}",
            file=first.name,
        )
    if classes:
        return given
    if (least := number_of(given)) is None:
        raise InputError("has scores, so --positive is the least for like texts.", file=first.name)
    return str(least)
