"""`regraft evaluate` on labelled data, for a model with a head or one that compares vectors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regraft.core import progress, world
from regraft.core.arcs import pack_arcs, unpack_arcs
from regraft.core.errors import InputError
from regraft.core.results import ClassScore, rounded
from regraft.core.sharing import dealt, for_all, require_same
from regraft.core.types import WORD_KINDS, Array, Kind, StrPath
from regraft.core.wording import listed
from regraft.data.sources import Data
from regraft.jobs.evaluation.matching import load_matched, matched_answers
from regraft.jobs.evaluation.result import Against, ClassChange, Evaluation
from regraft.jobs.label_matching import LabelMap, parse_label_map, suited
from regraft.jobs.load import find_model, load_scorer, saved_model, schema_of
from regraft.jobs.outside import Outside
from regraft.metrics.bootstrap import Resampled
from regraft.runtime.head import Answers
from regraft.runtime.manifest import Manifest
from regraft.runtime.predictor import LARGEST_CHUNK
from regraft.runtime.requests import is_detailed
from regraft.tasks.breakdown import Judged
from regraft.tasks.checks import label_name
from regraft.tasks.loading import load_for_model
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.scoring import label_counts, metrics_for
from regraft.tasks.seen import run_of, seen_by
from regraft.tasks.splits import Corpus
from regraft.tasks.tables.labels import Spellings
from regraft.tasks.targets import Gold


class _Saved(NamedTuple):
    name: str
    folder: Path
    manifest: Manifest


_Answered = tuple[Corpus, list[tuple[Array, Array]], list[str]]
"""The examples, each model's answers with its confidence in them, and what was noticed."""


def evaluate_labelled(
    models: Sequence[StrPath],
    data: Data,
    reading: Reading,
    *,
    matched: Kind | None,
    label_map: LabelMap | None,
    tolerance: float,
    seed: int,
    device: str | None,
    allow_pickle: bool,
) -> Evaluation:
    """A second model is compared with the first. A `matched` kind is answered by cosines."""
    if isinstance(data, list) and data[1:] and all(isinstance(e, str | PathLike) for e in data):
        raise InputError(f"{models[0]} is scored on one labelled file or folder, not {len(data)}.")
    if matched and label_map:
        raise InputError(f"--label-map is for classes and tags, not {matched}.")
    if matched:
        corpus, answers, warnings = _by_cosine(matched, models, data, reading, device, allow_pickle)
    else:
        saved = [_Saved(str(each), *find_model(each, allow_pickle=allow_pickle)) for each in models]
        corpus, answers, warnings = _by_head(saved, data, reading, label_map, device)
    task, everything = corpus.task, np.arange(len(corpus.inputs))
    judged = [Judged(corpus, everything, *each) for each in answers]
    warnings += filter(None, map(partial(_seen_before, corpus), models, judged))
    for warning in warnings:
        progress.warn(warning)

    resampled = Resampled([each.tally() for each in judged], corpus.units(everything), seed)
    breakdowns = [each.breakdown("test", seed=seed, with_text=False) for each in judged]
    against = None
    if models[1:]:
        ours, theirs = _alone_right(corpus.gold, answers[0][0], answers[1][0])
        against = Against.of(
            models[1],
            resampled,
            tolerance,
            only_model_right=ours,
            only_other_right=theirs,
            classes=_changes(breakdowns[0].classes, breakdowns[1].classes),
        )
    metrics = metrics_for(task, corpus.gold)
    return Evaluation(
        metric=task.metric,
        score=round(resampled.scores[0], 2),
        interval=rounded(resampled.interval(0)),
        examples=len(everything),
        scores={metric: round(judged[0].tally(metric=metric).score, 2) for metric in metrics},
        classes=breakdowns[0].classes,
        slices=breakdowns[0].slices,
        warnings=warnings,
        against=against,
        documents=len(task.documents) if task.documents else None,
    )


def _by_head(
    models: list[_Saved],
    data: Data,
    reading: Reading,
    label_map: LabelMap | None,
    device: str | None,
) -> _Answered:
    if isinstance(data, Iterator):
        data = list(data)  # Matching labels reads it too.
    models, notes = _suited(models, data, reading, label_map)
    schema = _shared_schema(*models) if models[1:] else schema_of(models[0].manifest)
    for note in notes:
        progress.say(note)
    corpus = Corpus(load_for_model(data, trained=schema, reading=reading), schema.labels)
    if world.size() > 1:
        require_same(corpus.digest)
    answers = [_answers(each, corpus, schema, device) for each in models]
    return corpus, answers, [*corpus.task.warnings, *(_differences(*models) if models[1:] else [])]


def _by_cosine(
    kind: Kind,
    models: Sequence[StrPath],
    data: Data,
    reading: Reading,
    device: str | None,
    allow_pickle: bool,
) -> _Answered:
    task = load_matched(kind, models[0], data, reading)
    notes = list(task.warnings)
    answers = [
        matched_answers(model, task, notes, device=device, allow_pickle=allow_pickle)[:2]
        for model in models
    ]
    return Corpus(task), answers, notes


def _suited(
    models: Sequence[_Saved], data: Data, reading: Reading, label_map: LabelMap | None
) -> tuple[list[_Saved], list[str]]:
    """Outside models take the data's columns and labels."""
    outside = [each.manifest for each in models if isinstance(each.manifest, Outside)]
    given = parse_label_map(label_map, [label for each in outside for label in each.labels])
    found, notes = [], list[str]()
    for each in models:
        manifest, note = each.manifest, None
        if isinstance(manifest, Outside):
            manifest, note = suited(manifest, data, reading, given)
        found.append(each._replace(manifest=manifest))
        notes += filter(None, [note])
    return found, notes


def _seen_before(corpus: Corpus, model: StrPath, judged: Judged) -> str | None:
    saved = saved_model(model)
    seen = seen_by(saved and run_of(saved[0]), corpus.inputs, word_level=corpus.task.word_level)
    if not seen.any():
        return None
    found = f"{model} was fitted or chosen on {seen.sum():,} of these {len(seen):,} examples"
    if seen.all():
        return f"{found}, so its score says nothing about new text."
    return f"{found}. On the others it scores {judged.tally(np.flatnonzero(~seen)).score:.1f}."


def _shared_schema(model: _Saved, other: _Saved) -> Schema:
    """The data is read once, as the model's, but with the labels and 0/1 columns of both."""
    ours, theirs = schema_of(model.manifest), schema_of(other.manifest)
    if _task_title(ours) != _task_title(theirs):
        raise InputError(
            f"{model.name} is a model of {_task_title(ours)}, and {other.name} of "
            f"{_task_title(theirs)}, so no examples suit both. Evaluate each alone."
        )
    labels = (*ours.labels, *map(Spellings(ours.labels).of, theirs.labels))
    flagged = ours.kind == "multilabel" and min(len(ours.label), len(theirs.label)) > 1
    return replace(
        ours,
        labels=tuple(dict.fromkeys(labels)),
        label=tuple(dict.fromkeys(ours.label + theirs.label)) if flagged else ours.label,
    )


def _task_title(schema: Schema) -> str:
    if schema.word_level:
        return f"kind {schema.kind}"
    marks = " and ".join(f"a mark in text {mark.text + 1}" for mark in schema.asking.marks)
    texts = "pairs of texts" if len(schema.text) == 2 else "one text"
    return f"kind {schema.kind} for {texts}{marks and ' with '}{marks}"


def _differences(model: _Saved, other: _Saved) -> list[str]:
    notes = []
    for one, second in ((model, other), (other, model)):
        known = Spellings(one.manifest.labels)
        if lacking := [label_name(label) for label in second.manifest.labels if label not in known]:
            notes.append(f"{one.name} cannot give {listed(lacking)}, which {second.name} can.")
    ours, theirs = model.manifest.text, other.manifest.text
    if set(ours) != set(theirs) and model.manifest.kind not in WORD_KINDS:
        notes.append(
            f"{other.name} was fitted on the text in {listed(theirs)}, not {listed(ours)}. Here "
            f"it reads the same text as {model.name}."
        )
    return notes


def _answers(
    model: _Saved, corpus: Corpus, schema: Schema, device: str | None
) -> tuple[Array, Array]:
    """The model's answers, in the corpus's numbering of labels, and its confidence in them."""
    manifest, inputs = model.manifest, corpus.inputs
    if corpus.task.paired and manifest.text == schema.text[::-1] and not is_detailed(manifest):
        inputs = [pair[::-1] for pair in inputs]
    with progress.step("loading the model"):
        scorer = load_scorer(model.folder, manifest, device)
    rounds = math.ceil(len(inputs) / (LARGEST_CHUNK * world.size()))
    step = math.ceil(len(inputs) / (rounds * world.size()))
    with progress.step("predicting", len(inputs)) as shown:
        done = for_all(shown)

        def decide(start: int) -> Answers:
            decided = manifest.decision.answers(scorer(chunk := inputs[start : start + step]))
            done(len(chunk))
            return decided

        parts = dealt(lambda starts: list(map(decide, starts)), range(0, len(inputs), step))
    values, confidence = [each.values for each in parts], [each.confidence for each in parts]
    answers = _renumbered(np.concatenate(values), manifest.labels, corpus.gold)
    if schema.kind == "multilabel" and 1 < len(corpus.task.label) < len(schema.label):
        # With no column for a label, giving it is neither right nor wrong.
        answers &= np.isin(corpus.gold.labels, corpus.task.label)
    return answers, np.concatenate(confidence)


def _renumbered(answers: Array, labels: tuple[str, ...], gold: Gold) -> Array:
    if not labels:
        return answers
    number, spellings = {label: at for at, label in enumerate(gold.labels)}, Spellings(gold.labels)
    numbers = np.array([number[spellings.of(label)] for label in labels], np.int32)
    if gold.kind == "multilabel":
        table = np.zeros(gold.values.shape, bool)
        table[:, numbers] = answers
        return table
    if gold.kind == "tree":
        heads, relations = unpack_arcs(answers)
        return pack_arcs(heads, numbers[relations])
    return np.asarray(numbers[answers])


def _alone_right(gold: Gold, ours: Array, theirs: Array) -> tuple[int | None, int | None]:
    if gold.numeric:
        return None, None
    first, second = _wholly_right(gold, ours), _wholly_right(gold, theirs)
    return int((first & ~second).sum()), int((second & ~first).sum())


def _wholly_right(gold: Gold, answers: Array) -> Array:
    _, hits, given, wanted = label_counts(gold, answers, by_span=gold.kind == "spans")
    return np.asarray(2 * hits.sum(1) == given.sum(1) + wanted.sum(1))


def _changes(ours: list[ClassScore], theirs: list[ClassScore]) -> list[ClassChange]:
    support = {each.label: each.support for each in (*ours, *theirs)}
    first, second = ({each.label: each.f1 for each in side} for side in (ours, theirs))
    changes = [
        ClassChange(
            label=label,
            support=count,
            f1=first.get(label, 0),
            other_f1=second.get(label, 0),
            difference=round(first.get(label, 0) - second.get(label, 0), 2),
        )
        for label, count in support.items()
    ]
    return sorted(changes, key=lambda change: change.difference)
