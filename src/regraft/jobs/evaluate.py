"""`regraft evaluate`: score a saved model on labelled data, or a language model on text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

from regraft.core import progress
from regraft.core.errors import InputError, about
from regraft.core.multitask import diploma_in
from regraft.core.types import StrPath
from regraft.corpus.reading import Documents
from regraft.data.naming import named_sets
from regraft.data.sources import Data
from regraft.jobs.checks import check_shared
from regraft.jobs.evaluation.labelled import evaluate_labelled
from regraft.jobs.evaluation.language import LanguageOptions, evaluate_language
from regraft.jobs.evaluation.matching import matching_kind
from regraft.jobs.evaluation.questions import Posing, evaluate_questions
from regraft.jobs.evaluation.result import Evaluation
from regraft.jobs.label_matching import LabelMap
from regraft.jobs.load import gives_labels
from regraft.jobs.processes import across_processes
from regraft.tasks.reading import Reading, ReadingOptions


@across_processes
def evaluate(
    model: StrPath,
    data: Data | Sequence[StrPath] | None = None,
    *,
    test: Data | Sequence[Data] | None = None,
    against: StrPath | None = None,
    tolerance: float = 1.0,
    label_map: LabelMap | None = None,
    question: str | None = None,
    corpora: StrPath | None = None,
    stride: int | None = None,
    limit: int | None = None,
    code: str | None = None,
    language: str | Sequence[str] | None = None,
    documents: Documents | None = None,
    prefix: str | None = None,
    beams: int | None = None,
    precision: str | None = None,
    seed: int = 0,
    device: str | None = None,
    processes: int | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Evaluation:
    """The model's score with its 95% interval. Columns and metric default to those it knows.

    A model given as `against` answers the same examples, and the two get a paired test.
    `label_map` says which of the data's labels a Hugging Face model's stand for.

    For similarity and retrieval, which `kind` may ask for, a model can be any encoder.

    For a language model `data` is text, as for `pretrain`, and `metric` is perplexity,
    pseudo_perplexity, lambada or bleu. The arguments from `stride` to `precision` are for those.

    A multitask model takes any task's file, asked `question`, or a suite, with `corpora`.

    `test` takes the place of `data` with several sets, as `de=FILE` or in a mapping.
    """
    given = dict(locals())
    check_shared(given)
    if data is None or test is not None:
        same = {k: v for k, v in given.items() if k not in ("model", "data", "test", "reading")}
        return _each_set(partial(evaluate, model, **same, **reading), data, test)
    options = LanguageOptions(stride, limit, code, language, documents, prefix, beams, precision)
    models = [each for each in (model, against) if each is not None]
    running = {name: given[name] for name in ("seed", "device", "allow_pickle")}

    if question is not None or corpora is not None or diploma_in(model):
        options.allow({"limit"}, "questions")
        posing = Posing(question, label_map, corpora, limit)
        with progress.showing(not quiet):
            return evaluate_questions(models, data, posing, reading, tolerance=tolerance, **running)

    kind = Reading.of(kind=reading.get("kind")).kind
    matched = matching_kind(model, data, kind, reading.get("metric"))
    if not matched and not gives_labels(model):
        with progress.showing(not quiet):
            return evaluate_language(
                model, data, options, reading, against=against, label_map=label_map, **running
            )

    options.allow(set(), f"a task of kind {matched}" if matched else f"{model}, which gives labels")
    how = Reading.of(**reading)
    with progress.showing(not quiet):
        return evaluate_labelled(
            models, data, how, matched=matched, label_map=label_map, tolerance=tolerance, **running
        )


def _each_set(
    score: Callable[[Data], Evaluation], data: Data | None, tests: Data | Sequence[Data] | None
) -> Evaluation:
    """The first set's evaluation, with every set's in its `tests`."""
    sets = named_sets(tests)
    if (data is None) == (not sets):
        raise InputError(
            "give either DATA to score the model on, or its test sets, as in --test de=FILE "
            "--test zh=FILE."
        )
    found = {}
    for name, source in sets.items():
        with about(f"test set {name}"):
            found[name] = score(source)
    return replace(next(iter(found.values())), tests=found)
