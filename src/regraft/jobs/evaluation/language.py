"""`regraft evaluate` for a language model: which metric, and on what units of the text."""

import heapq
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.types import StrPath
from regraft.core.wording import listed
from regraft.corpus.opening import TextData, read_split
from regraft.corpus.passages import Findings
from regraft.corpus.reading import Documents, TextReading
from regraft.corpus.running import Document
from regraft.corpus.sentences import sentence_starts
from regraft.data.splits import Role
from regraft.jobs.arguments import several
from regraft.jobs.checks import check_whole_numbers, flag
from regraft.jobs.evaluation.result import Evaluation, LanguageFacts
from regraft.jobs.label_matching import LabelMap
from regraft.jobs.load import located
from regraft.tasks.reading import Reading, ReadingOptions

if TYPE_CHECKING:
    from regraft.generation.measures import Measured, Text
    from regraft.generation.voice import Voice

_HELD_OUT: tuple[Role, ...] = ("test", "dev")
T = TypeVar("T")


class _Metric(NamedTuple):
    skill: str
    needs: str
    options: tuple[str, ...]


_FOR_ALL = ("limit", "code", "language", "precision")
_METRICS = {  # A model's default is the first that it can give.
    "bleu": _Metric("answers", "answers text with text", ("prefix", "beams")),
    "perplexity": _Metric("continues", "predicts the next piece", ("stride", "documents")),
    "pseudo_perplexity": _Metric("fills", "predicts a piece from both sides", ("documents",)),
    "lambada": _Metric("continues", "predicts the next piece", ("documents",)),
}


class LanguageOptions(NamedTuple):
    stride: int | None
    limit: int | None
    code: str | None
    language: str | Sequence[str] | None
    documents: Documents | None
    prefix: str | None
    beams: int | None
    precision: str | None

    def allow(self, names: Collection[str], purpose: str) -> None:
        _refuse_others(self._asdict(), names, purpose)


class _Found(NamedTuple):
    measured: "Measured"
    unit: str
    examples: int
    among: int


def evaluate_language(
    model: StrPath,
    data: TextData,
    options: LanguageOptions,
    given: ReadingOptions,
    *,
    against: StrPath | None,
    label_map: LabelMap | None,
    seed: int,
    device: str | None,
    allow_pickle: bool,
) -> Evaluation:
    Reading.of(**given | {"metric": None})  # The metrics that it knows are those of labels.
    check_whole_numbers(options._asdict(), {"stride": 1, "limit": 1, "beams": 1})
    source = located(model, allow_pickle)
    _refuse_others(
        {**given, "against": against, "label_map": label_map},
        ("metric", "text", "encoding"),
        f"{model}, which is a language model",
    )
    if metric := (given.get("metric") or "").lower().replace("-", "_"):
        require_choice("--metric", metric, _METRICS)
    reading = TextReading(
        text=several(given.get("text")),
        languages=several(options.language),
        documents=options.documents,
        encoding=given.get("encoding"),
    )
    with progress.step("starting"):
        from regraft.encoders.devices import choose_device, choose_precision
        from regraft.generation.voice import Voice

    where, findings = choose_device(device), Findings()
    voice = Voice.load(source, where, choose_precision(options.precision or "float32", where))
    metric = _chosen(voice, metric)
    options.allow((*_FOR_ALL, *_METRICS[metric].options), f"--metric {metric}")
    measure = _translations if metric == "bleu" else _running_text
    found = measure(voice, metric, data, reading, options, findings, seed)
    scores = {name: _rounded(name, each.score) for name, each in found.measured.scores.items()}
    intervals = {
        name: (_rounded(name, each.interval[0]), _rounded(name, each.interval[1]))
        for name, each in found.measured.scores.items()
    }
    return Evaluation(
        metric=metric,
        score=scores[metric],
        interval=intervals[metric],
        examples=found.examples,
        scores=scores,
        classes=[],
        slices=[],
        warnings=voice.warnings,
        language=LanguageFacts(
            unit=found.unit,
            sampled_from=found.among if found.among > found.examples else None,
            method=found.measured.method,
            intervals=intervals,
            counts=found.measured.counts,
            nats=found.measured.nats,
        ),
    )


def _rounded(name: str, score: float) -> float:
    return round(score, 4 if name == "bits_per_byte" else 2)


def _refuse_others(given: Mapping[str, object], names: Collection[str], purpose: str) -> None:
    for name, value in given.items():
        if value is not None and name not in names:
            raise InputError(f"{flag(name)} is not for {purpose}. Leave it out.")


def _chosen(voice: "Voice", metric: str) -> str:
    able = [name for name, each in _METRICS.items() if getattr(voice.skills, each.skill)]
    if not able:
        raise InputError(
            f"{voice.name} only writes missing spans, which none of {listed(_METRICS)} measures. "
            "Its run's report has its held-out loss."
        )
    if metric and metric not in able:
        raise InputError(
            f"--metric {metric} needs a model that {_METRICS[metric].needs}, and {voice.name} "
            f"{voice.skills.described}. It can give {listed(able)}."
        )
    return metric or able[0]


def _running_text(
    voice: "Voice",
    metric: str,
    data: TextData,
    reading: TextReading,
    options: LanguageOptions,
    findings: Findings,
    seed: int,
) -> _Found:
    from regraft.generation import measures

    by_sentence = metric == "pseudo_perplexity" or (metric == "perplexity" and voice.by_sentence)
    unit = "sentence" if by_sentence else "passage" if metric == "lambada" else "document"
    coded = options.code is None and voice.needs_code and len(voice.codes) > 1
    documents = reading.documents or ("lines" if metric == "lambada" else None)
    reading, under = replace(reading, codes=coded, documents=documents), cache(voice.under)

    def texts() -> Iterator["Text"]:
        for document in read_split(data, reading, findings, _HELD_OUT):
            sides = document.translations.items()
            for language, text in [(document.language, document.text), *sides]:
                own = under(options.code or _code_of(voice, document, language, coded))
                for each in _sentences(text) if by_sentence else [text]:
                    if each.strip():
                        yield measures.Text(each, own)

    chosen, among = _sample(voice, texts(), options.limit, findings, seed)
    if metric == "perplexity":
        measured = measures.perplexity(chosen, options.stride, seed)
    elif metric == "pseudo_perplexity":
        measured = measures.pseudo_perplexity(chosen, seed)
    else:
        measured = measures.last_words(chosen, seed)
    return _Found(measured, unit, len(chosen), among)


def _code_of(voice: "Voice", document: Document, language: str | None, coded: bool) -> str | None:
    if not coded:
        return language if language in voice.codes and not voice.model.upbringing.codes else None
    if document.code not in voice.codes:
        raise InputError(
            f"{voice.name} reads text after a control code, and the data names none of its own. "
            f"Give one of {listed(voice.codes, 30)} with --code."
        )
    return document.code


def _sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        for start, end in pairwise([*sentence_starts(line), len(line)]):
            yield line[start:end].strip()


def _translations(
    voice: "Voice",
    metric: str,
    data: TextData,
    reading: TextReading,
    options: LanguageOptions,
    findings: Findings,
    seed: int,
) -> _Found:
    from regraft.generation import measures
    from regraft.generation.translating import aimed

    voice, asked = aimed(voice, reading.languages, options.code, options.prefix)
    targets: list[str] = []

    def pairs() -> Iterator[tuple[str, str]]:
        both = replace(reading, languages=asked, parallel=True)
        for line in read_split(data, both, findings, _HELD_OUT):
            if not line.translations:
                raise InputError(
                    "BLEU needs parallel text: two files that translate each other line by line, "
                    "such as test.en and test.de, or a table with a column for each language."
                )
            targets.extend(line.translations.keys() - set(targets))
            if targets[1:]:
                raise InputError(
                    f"the text is translated into {listed(sorted(targets))}. Pick a source and a "
                    f"target: --language {line.language} --language {min(targets)}"
                )
            yield (options.prefix or "") + line.text, line.translations[targets[0]]

    chosen, among = _sample(voice, pairs(), options.limit, findings, seed)
    measured = measures.bleu(voice, chosen, targets[0], options.beams or 1, seed)
    return _Found(measured, "line", len(chosen), among)


def _sample(
    voice: "Voice", units: Iterable[T], limit: int | None, findings: Findings, seed: int
) -> tuple[list[T], int]:
    """Up to `limit` at random, in their order, and how many there are. No others are held."""
    chance, count = random.Random(seed), 0

    def numbered() -> Iterator[tuple[int, T]]:
        nonlocal count
        for unit in units:
            count += 1
            yield count, unit

    with progress.step("reading the text"):
        drawn = (
            heapq.nsmallest(limit, numbered(), lambda _: chance.random()) if limit else numbered()
        )
        chosen = [unit for _, unit in sorted(drawn, key=itemgetter(0))]
    for message in findings.warnings():
        voice.warn(message)
    if not chosen:
        raise InputError("the data has no text to score.")
    return chosen, count
