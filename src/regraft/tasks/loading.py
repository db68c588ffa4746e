"""Labelled data to a task. Every command that needs labels comes through here."""

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from regraft.core.errors import InputError, suggestion
from regraft.core.types import WORD_KINDS, Kind, WordRule
from regraft.core.wording import listed
from regraft.data.beir import find_beir
from regraft.data.conll import DOCUMENT_ID
from regraft.data.naming import named_sets
from regraft.data.sources import Data, open_table, splits_of, stem_of
from regraft.data.splits import ROLES, Role
from regraft.data.table import Notes, quoted
from regraft.metrics.names import METRICS, OF_SETS, chosen_metric, similarity_metrics
from regraft.tasks import checks
from regraft.tasks.beir import load_beir, load_beir_to_score
from regraft.tasks.opening import Opener, open_like, open_training
from regraft.tasks.reading import INFERRED, ColumnRef, Reading, Schema
from regraft.tasks.retrieval import with_answers_pooled
from regraft.tasks.rules.catalogue import RULES
from regraft.tasks.tables.examples import Extras, read_examples
from regraft.tasks.tables.labels import Spellings
from regraft.tasks.tables.layout import Layout, NoLabels
from regraft.tasks.tables.split_column import split_column
from regraft.tasks.tables.survey import Column, Survey
from regraft.tasks.task import Examples, Task
from regraft.text.words import rule_of

_POSITIVE_NAMES = ("1", "1.0", "+1", "true", "yes", "y", "positive", "pos")


@dataclass(frozen=True)
class _Read:
    examples: Examples
    notes: Notes
    schema: Schema
    """As this source names its columns."""
    reading: Reading
    """With the names of the slice, group and time columns in place of any positions."""
    held: dict[Role, Examples] = field(default_factory=dict)
    """The dev and test rows, where a column sets them apart."""
    loose_documents: bool = False
    """Whether it marks documents, which nothing keeps together."""


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Rows hold no cycles, and searching millions of them for some takes a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@no_cycle_collection()
def load_task(
    data: Data,
    *,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    reading: Reading = INFERRED,
    opener: Opener = open_table,
) -> Task:
    """Read the training data, and the dev and test data given or found in the same folder."""
    given = named_sets(test)
    if beir := find_beir(data):
        return load_beir(beir, dev, given, reading)
    found, spellings = splits_of(data), Spellings()
    train = _read_training(found.train, reading, spellings, opener)
    if found.unused:
        train.notes.say(f"not used beside it: {listed(found.unused)}. --dev and --test add files.")

    held_out = partial(_read_held_out, train, spellings, opener)
    devs = held_out(found.dev if dev is None else [dev], optional=dev is None)
    tests = held_out(list(given.values()) or found.tests, optional=not given)
    devs, tests = _or_own_rows(devs, train, "dev"), _or_own_rows(tests, train, "test")
    if given or len(tests) == 1:
        tests = dict(zip(given or ["test"], tests.values(), strict=True))

    if train.loose_documents and not (devs and tests):
        train.notes.say(
            "sentences of one document will fall in different splits, which can flatter a score. "
            f"--group '{DOCUMENT_ID}' keeps them together."
        )
    _check_splits(train, list(devs.values()), list(tests.values()))
    every = [train, *devs.values(), *tests.values()]
    for part in every:  # A metric that suits the training data may not suit the others.
        _metric(train.schema.metric, train.schema.kind, part.examples)
    task = replace(
        _task(train.schema.derived or stem_of(data), train.schema, train.examples, spellings),
        dev=next((part.examples for part in devs.values()), None),
        tests={name: part.examples for name, part in tests.items()},
        warnings=tuple(message for part in every for message in part.notes.messages()),
    )
    return with_answers_pooled(task) if task.kind == "retrieval" else task


def _read_held_out(
    train: _Read, spellings: Spellings, opener: Opener, sources: Sequence[Data], *, optional: bool
) -> dict[str, _Read]:
    """Files that were only found beside the training data are `optional`: they may lack labels."""
    parts: dict[str, _Read] = {}
    for source in sources:
        try:
            part = _read_like(source, train.schema, train.reading, spellings, opener)
        except NoLabels as error:
            if not optional:
                raise
            train.notes.say(f"{error.file} has no labels and is not used.")
            continue
        name = stem_of(source)
        parts[f"{name}-{len(parts) + 1}" if name in parts else name] = part
    return parts


def _or_own_rows(files: dict[str, _Read], train: _Read, role: Role) -> dict[str, _Read]:
    if role not in train.held:
        return files
    if files:
        train.notes.say(f"its own {role} rows are not used, since there is other {role} data.")
        return files
    examples = train.held[role]
    notes = Notes(f"{train.notes.source}, {role} rows", train.notes.unit)
    checks.check_unseen(examples, train.schema.kind, train.schema.labels, notes)
    return {role: _Read(examples, notes, train.schema, train.reading)}


@no_cycle_collection()
def load_for_model(data: Data, *, trained: Schema, reading: Reading = INFERRED) -> Task:
    """Read data to score a saved model on. What is to be scored is in `Task.train`."""
    if reading.kind not in (None, trained.kind):
        raise InputError(f"--kind {reading.kind} does not fit a model of kind {trained.kind}.")
    if beir := find_beir(data):
        usual = trained.metric if trained.kind == "retrieval" else None
        asked = replace(reading, kind=trained.kind, metric=reading.metric or usual)
        return load_beir_to_score(beir, asked)
    spellings = Spellings(trained.labels)
    part = _read_like(data, trained, reading, spellings, open_table, strict=True)
    fits = trained.kind != "similarity" or trained.metric in _metrics(trained.kind, part.examples)
    metric = reading.metric or (trained.metric if fits else None)
    schema = replace(
        part.schema,
        metric=_metric(metric, trained.kind, part.examples),
        positive=reading.positive or trained.positive,
    )
    _check_positive(schema)
    task = _task(stem_of(data), schema, part.examples, spellings)
    task = replace(task, warnings=tuple(part.notes.messages()))
    return with_answers_pooled(task) if task.kind == "retrieval" else task


@no_cycle_collection()
def load_to_score(data: Data, reading: Reading) -> Task:
    """For a model that was fitted on nothing. Of several splits, `Task.train` is the test one."""
    if beir := find_beir(data):
        return load_beir_to_score(beir, reading)
    task = load_task(data, reading=reading)
    scored = next(iter(task.tests.values()), task.dev or task.train)
    warnings = task.warnings
    if scored is not task.train:
        warnings += (f"only the {len(scored):,} held-out examples of {scored.source} are scored.",)
    return replace(task, train=scored, dev=None, tests={}, warnings=warnings)


def _task(name: str, schema: Schema, examples: Examples, spellings: Spellings) -> Task:
    rule = RULES.get(schema.derived or "")
    return Task(
        name=name,
        kind=schema.kind,
        metric=schema.metric,
        text=schema.text,
        label=schema.label,
        train=examples,
        positive=schema.positive,
        label_values=spellings.values,
        word_rule=schema.word_rule,
        derived=schema.derived,
        asking=schema.asking,
        attaches=bool(rule and rule.attaches and rule.positive == schema.positive),
    )


def _names(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


def _read_training(data: Data, reading: Reading, spellings: Spellings, opener: Opener) -> _Read:
    survey, layout, rule = open_training(data, reading, opener)
    kind, notes = layout.kind, survey.notes
    extras = _extras(survey, layout, reading, strict=True)
    examples, held = read_examples(survey, layout, extras, spellings, _names(layout.label))
    usual = rule or survey.table.stated
    metric = _metric(reading.metric or (usual.metric if usual else None), kind, examples)
    if extras.split and "train" in held:
        sizes = ", ".join(f"{len(held[role]):,} {role}" for role in ROLES if role in held)
        notes.say(
            f"column {extras.split.name!r} decides the splits: {sizes}. Rename it to have new "
            "ones made."
        )
        examples = held.pop("train")
    elif extras.split and held:
        notes.say(f"column {extras.split.name!r} does not decide the splits: no row says train.")
        held = {}
    counts = checks.label_frequencies(examples, kind)
    checks.check_variety(examples, counts, kind, listed(_names(layout.label)), notes)
    if spellings.evened:
        evened = listed(map(checks.label_name, spellings.evened))
        notes.say(f"outer spaces and the encoding of accents were evened out in {evened}.")
    checks.check_labels(examples, kind, notes)
    word_rule: WordRule = "plain"
    if kind in WORD_KINDS:
        word_rule = "fine" if layout.by_character else rule_of(examples.inputs)
    schema = Schema(
        kind=kind,
        metric=metric,
        text=_names(layout.text),
        label=_names(layout.label),
        labels=tuple(sorted(counts)),
        positive=reading.positive or (rule.positive if rule else None) or _positive(counts, kind),
        word_rule=word_rule,
        derived=rule.name if rule else None,
        asking=layout.asking,
    )
    _check_positive(schema)
    by_name = replace(
        reading,
        text=(),
        label=(),
        options=(),
        marks=(),
        slices=tuple(extras.slices),
        group=extras.group.name if extras.group else None,
        time=None,
    )
    documents, ungrouped = survey.named(DOCUMENT_ID), not (examples.groups or examples.times)
    loose = ungrouped and documents is not None and len(documents.counts) > 1
    return _Read(examples, notes, schema, by_name, held, loose)


def _read_like(
    data: Data,
    like: Schema,
    reading: Reading,
    spellings: Spellings,
    opener: Opener,
    *,
    strict: bool = False,
) -> _Read:
    survey, layout, rule = open_like(data, like, reading, opener)
    extras = _extras(survey, layout, reading, strict=strict)
    examples, held = read_examples(survey, layout, extras, spellings, like.label)
    if extras.split and held:
        role: Role = "test" if "test" in held else "dev"
        examples = replace(held[role], left_out=examples.left_out)
        survey.notes.say(
            f"only the {len(examples):,} rows that column {extras.split.name!r} marks as {role} "
            "are scored. Rename it to score all."
        )
    checks.check_unseen(examples, like.kind, like.labels, survey.notes)
    schema = replace(like, text=_names(layout.text), label=_names(layout.label))
    if rule:
        schema = replace(schema, derived=rule.name)
    return _Read(examples, survey.notes, schema, reading)


def _extras(survey: Survey, layout: Layout, reading: Reading, *, strict: bool) -> Extras:
    """Dev and test data may lack these columns, unless the flag was meant for this very source."""

    def find(reference: ColumnRef | None, flag: str) -> Column | None:
        if reference is None:
            return None
        column = survey.find(reference, flag) if strict else survey.named(str(reference))
        if column is None and flag == "--slice":
            survey.notes.say(f"has no column {reference!r}, so its scores are not sliced by it.")
        return column

    slices = {
        column.name if strict else str(reference): column
        for reference in reading.slices
        if (column := find(reference, "--slice"))
    }
    split = split_column(survey) if strict else None
    return Extras(
        slices,
        find(reading.group, "--group"),
        find(reading.time, "--time"),
        None if split in (*layout.text, *layout.label) else split,
    )


def _check_splits(train: _Read, devs: Sequence[_Read], tests: Sequence[_Read]) -> None:
    kind = train.schema.kind
    keys = {"training": checks.check_copies(train.examples, kind, train.notes)}
    for part in (*devs, *tests):
        own = checks.check_copies(part.examples, kind, part.notes)
        for other, other_keys in keys.items():
            checks.check_overlap(part.examples, kind, other_keys, other, part.notes)
        checks.check_groups(part.examples, train.examples, part.notes)
        if any(part is dev for dev in devs):
            keys["dev"] = own


def _metric(metric: str | None, kind: Kind, examples: Examples) -> str:
    return chosen_metric(metric, kind, _metrics(kind, examples))


def _metrics(kind: Kind, examples: Examples) -> tuple[str, ...]:
    if kind == "similarity":
        return similarity_metrics(yes_or_no=set(examples.targets) <= {0.0, 1.0})
    return (*METRICS[kind], *(OF_SETS if examples.sets else ()))


def _positive(counts: Counter[str], kind: Kind) -> str | None:
    if len(counts) != 2 or "f1" not in METRICS[kind]:
        return None
    named = [label for label in counts if label.casefold() in _POSITIVE_NAMES]
    return named[0] if len(named) == 1 else min(sorted(counts), key=counts.__getitem__)


def _check_positive(schema: Schema) -> None:
    if schema.kind == "similarity":
        return
    labels = listed(map(quoted, schema.labels))
    if schema.positive is None and schema.metric == "f1":
        raise InputError(f"--metric f1 is about one class. Name it with --positive: {labels}.")
    if schema.positive is not None and schema.positive not in schema.labels:
        raise InputError(
            f"--positive {schema.positive!r} is not among the labels ({labels})."
            + suggestion(schema.positive, schema.labels)
        )
