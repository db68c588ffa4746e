"""What `distil` is given: its teacher, and which of its files have labels. Needs no torch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from regraft.core import progress
from regraft.core.errors import InputError, about, require_choice
from regraft.core.runs import MODEL, Run
from regraft.core.types import MATCHING_KINDS, Input, StrPath
from regraft.corpus.sentences import sentence_starts
from regraft.data.beir import is_beir
from regraft.data.sources import Data, open_table, several_sources, splits_of, stem_of
from regraft.distilling.plan import KINDS
from regraft.encoders.sources import Source, locate
from regraft.jobs.label_matching import parse_label_map, suited
from regraft.jobs.load import find_model, gives_labels, saved_model, schema_of
from regraft.jobs.outside import Outside
from regraft.jobs.text_columns import with_text_columns
from regraft.metrics.names import chosen_metric, similarity_metrics
from regraft.runtime.manifest import Manifest
from regraft.tasks.limiting import limited
from regraft.tasks.loading import load_task
from regraft.tasks.opening import open_like
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.retagging import retagged
from regraft.tasks.seen import run_of
from regraft.tasks.splits import Splits
from regraft.tasks.stored import read_task
from regraft.tasks.tables.layout import NoLabels
from regraft.tasks.targets import labels_in
from regraft.tasks.task import Task
from regraft.tasks.unlabelled import read_bursts
from regraft.text.words import words_in

_PLAIN = Schema(kind="class", metric="accuracy", text=("text",), label=(), labels=())


class Found(NamedTuple):
    """A teacher, of which no weights have been read."""

    source: Source
    folder: Path
    manifest: Manifest | None
    """None for a bare encoder."""
    run: Run | None

    @property
    def head(self) -> Manifest | None:
        """Its manifest, if it gives labels and not vectors."""
        return self.manifest if self.manifest and self.manifest.kind not in MATCHING_KINDS else None


@dataclass(frozen=True)
class Material:
    teacher: Found
    """With the data's names for its labels."""
    name: str
    task: Task | None = None
    splits: Splits | None = None
    """Those of the teacher's own run, if the task is that run's."""
    texts: dict[str, list[Input]] = field(default_factory=dict)
    """Unlabelled: to `train` on, and where there is no task, perhaps for `dev` and `test`."""


def find_teacher(teacher: StrPath, *, allow_pickle: bool) -> Found:
    name, manifest, run = os.fspath(teacher), None, None
    if saved := saved_model(name):
        (folder, manifest), run = saved, run_of(saved[0])
        if manifest.exported or manifest.encoder is None:
            what = "an export" if manifest.exported else f"the {manifest.method} baseline"
            raise InputError(
                f"is {what}, which cannot teach. Give a model with an encoder, such as one from "
                "`regraft tune` or `regraft probe --pick encoder`.",
                file=name,
            )
    elif gives_labels(name):
        folder, manifest = find_model(name, allow_pickle=allow_pickle)
    if manifest and (manifest.kind not in KINDS or manifest.asking.marks):
        raise InputError(
            f"is a model of kind {manifest.kind}{' with marks' * bool(manifest.asking.marks)}, and "
            f"students learn {', '.join(KINDS)}. For a smaller one, use `regraft tune --layers`.",
            file=name,
        )
    with about(name):
        source = locate(name, allow_pickle=allow_pickle)
    return Found(source, folder if manifest else source.folder, manifest, run)


def gather(teacher: Found, given: Mapping[str, Any]) -> Material:
    """`given` has the arguments of `distil`."""
    reading, files = Reading.of(**given["reading"]), list(several_sources(given["data"]))
    files = [list(each) if isinstance(each, Iterator) else each for each in files]
    known = teacher.manifest.labels if isinstance(teacher.manifest, Outside) else ()
    label_map, plain = parse_label_map(given["label_map"], known), list[Data]()
    task = splits = None
    for file in files:
        labelled = None
        with suppress(NoLabels):
            labelled = None if task else _with_labels(teacher, file, reading, label_map)
        if labelled:
            teacher, task = labelled[0], _load(labelled[0], file, labelled[1], given)
        else:
            plain.append(file)
    # A labelled file takes the flags for columns and formats. With none, the plain ones do.
    of_plain = Reading() if task else _without_labels(reading)
    held = {"dev": several_sources(given["dev"]), "test": several_sources(given["test"])}
    if teacher.run:
        theirs, their_splits = read_task(teacher.run.folder)
        if task is None and any(held.values()):
            raise InputError(
                "a run brings its own splits. With --dev or --test, give labelled --data too.",
                file=teacher.run.folder,
            )
        if task is None or _contents(task) == _contents(theirs):
            metric, positive = (task.metric, task.positive) if task else _scoring(theirs, reading)
            task, splits = replace(theirs, metric=metric, positive=positive), their_splits
    if task and (limit := given["limit"]) and len(task.train) > limit:
        task, splits = limited(task, limit, given["seed"]), None
    plain += several_sources(given["unlabelled"])
    if task is None and not plain:
        kept = "kept no examples" if teacher.folder.name == MODEL else "has no run with examples"
        raise InputError(f"{teacher.source.name} {kept}. Give some text to learn from with --data.")
    if task is None and given["limit"]:
        raise InputError("--limit is for labelled examples, and there are none. Leave it out.")
    if task is None and teacher.head:
        metric, positive = _scoring(teacher.head, reading)
        scored = teacher.head.model_copy(update={"metric": metric, "positive": positive})
        teacher = teacher._replace(manifest=scored)
    elif task is None:
        chosen_metric(reading.metric, "similarity", ["spearman"])
        progress.say(
            f"{teacher.source.name} has no head, so the student learns its vectors. To teach "
            "labels, make the teacher with `regraft probe` or `regraft tune` first."
        )
    sources = {"train": plain} | ({} if task else held)
    schema = _schema(teacher, task)
    texts = {role: _texts(own, schema, of_plain, task) for role, own in sources.items()}
    if teacher.head and not task and texts["train"] and not schema.word_level:
        sides = len(texts["train"][0])
        manifest = teacher.head.model_copy(update={"text": ("text", "text_pair")[:sides]})
        teacher = teacher._replace(manifest=manifest) if sides != len(schema.text) else teacher
    name = task.name if task else stem_of(plain[0])
    return Material(teacher, name, task, splits, texts)


def _with_labels(
    teacher: Found, file: Data, reading: Reading, label_map: Mapping[str, str]
) -> tuple[Found, Reading] | None:
    """How to read its labels, if they are wanted. Raises `NoLabels` if it has none."""
    manifest = teacher.manifest
    if reading.kind not in (None, *([manifest.kind] if manifest else MATCHING_KINDS)) or (
        not manifest and reading.label and not reading.kind
    ):
        gives = f"is of kind {manifest.kind}" if manifest else "has no head, and gives only vectors"
        raise InputError(
            f"{teacher.source.name} {gives}. For a teacher of these labels, run `regraft probe` or "
            "`regraft tune` first. An encoder is scored with --kind similarity or --kind retrieval."
        )
    if is_beir(file) and not teacher.head:
        return teacher, reading
    if manifest is None:
        return (teacher, reading) if reading.kind else None
    train = splits_of(file).train
    if isinstance(manifest, Outside):
        manifest, note = suited(manifest, train, reading, label_map)
        if note:
            progress.say(note)
        columns = replace(reading, text=manifest.text, label=manifest.label)
        return teacher._replace(manifest=manifest), replace(columns, kind=manifest.kind)
    opened = open_like(train, schema_of(manifest), reading, open_table)
    own = replace(reading, kind=manifest.kind, metric=reading.metric or manifest.metric)
    if own.metric == "f1":
        own = replace(own, positive=reading.positive or manifest.positive)
    if opened.rule:
        return teacher, replace(own, task=opened.rule.name)
    text, label = (
        tuple(c.name for c in part) for part in (opened.layout.text, opened.layout.label)
    )
    return teacher, replace(own, text=text, label=label)


def _load(teacher: Found, file: Data, reading: Reading, given: Mapping[str, Any]) -> Task:
    task = load_task(file, dev=given["dev"], test=given["test"], reading=reading)
    if isinstance(teacher.manifest, Outside) and task.kind == "spans":
        return retagged(task, teacher.manifest.labels)  # Or the labels would pull against it.
    return task


def _without_labels(reading: Reading) -> Reading:
    given: dict[str, object] = {"label": reading.label, "task": reading.task}
    given |= {"slice": reading.slices, "group": reading.group, "time": reading.time}
    if flag := next(filter(given.get, given), None):
        raise InputError(f"--{flag} is for a --data file with labels, and there is none.")
    return reading


def _scoring(own: Task | Manifest, reading: Reading) -> tuple[str, str | None]:
    """The metric and its positive class, where no labelled file has settled them."""
    metric, positive = own.metric, reading.positive or own.positive
    if reading.metric:
        suitable: Sequence[str] = ()
        if isinstance(own, Task) and own.kind == "similarity":
            suitable = similarity_metrics(yes_or_no=set(own.train.targets) <= {0.0, 1.0})
        metric = chosen_metric(reading.metric, own.kind, suitable)
    labels = sorted(labels_in(own.kind, own.train.targets) if isinstance(own, Task) else own.labels)
    if reading.positive and not labels:
        raise InputError("--positive names a class, and this teacher gives none. Leave it out.")
    if reading.positive:
        require_choice("--positive", reading.positive, labels)
    if reading.metric == "f1" and positive is None:
        raise InputError("--metric f1 is about one class. Name it with --positive.")
    return metric, positive


def _contents(task: Task) -> list[object]:
    parts = [task.train, *filter(None, [task.dev]), *task.tests.values()]
    return [(list(map(tuple, part.inputs)), part.targets) for part in parts]


def _schema(teacher: Found, task: Task | None) -> Schema:
    """That of unlabelled text."""
    if teacher.head is None:
        return _PLAIN
    own = replace(schema_of(teacher.head), derived=None)
    return replace(own, text=task.text, word_rule=task.word_rule) if task else own


def _texts(
    files: Sequence[Data], schema: Schema, reading: Reading, task: Task | None
) -> list[Input]:
    texts = list[Input]()
    for file in files:
        source, own, before = splits_of(file).train, schema, len(texts)
        if schema is _PLAIN or (reading.text and not task and not schema.word_level):
            own = with_text_columns(schema, source, reading)
        for item in filter(
            None, chain.from_iterable(read_bursts(source, trained=own, reading=reading))
        ):
            if schema is _PLAIN:
                texts += [(text,) for text in ([item] if isinstance(item, str) else item) if text]
            elif isinstance(item, str) and schema.word_level:
                edges = pairwise([*sentence_starts(item), len(item)])
                sentences = (words_in(item[start:end], schema.word_rule) for start, end in edges)
                texts += [tuple(words) for words in sentences if words]
            else:
                texts.append((item,) if isinstance(item, str) else item)
        if len(texts) == before:
            raise InputError(f"{stem_of(file)} has no text. Give one text a line, or a row.")
        progress.say(f"{stem_of(file)}: {len(texts) - before:,} texts, used without labels")
    return texts
