"""`evaluate` for similarity and retrieval, where any encoder will do for a model."""

from collections.abc import Sequence
from dataclasses import replace

from regraft.core import progress, world
from regraft.core.documents import saved_documents
from regraft.core.errors import InputError
from regraft.core.sharing import dealt
from regraft.core.types import MATCHING_KINDS, Array, Kind, StrPath
from regraft.data.beir import is_beir
from regraft.data.sources import Data
from regraft.jobs.load import saved_model, schema_of
from regraft.metrics.names import METRICS
from regraft.runtime.head import Answers, Decision
from regraft.runtime.lexical import BM25, WordCosine
from regraft.tasks.loading import load_for_model, load_to_score
from regraft.tasks.reading import Reading
from regraft.tasks.task import Task


def matching_kind(
    model: StrPath, data: object, kind: Kind | None, metric: str | None
) -> Kind | None:
    """That which the flags, the data's layout or the saved model call for, if any."""
    saved = saved_model(model)
    asked = kind or ("retrieval" if is_beir(data) else saved and saved[1].kind)
    if asked is None and str(metric).lower() in METRICS["retrieval"]:
        asked = "retrieval"
    return asked if asked in MATCHING_KINDS else None


def load_matched(kind: Kind, model: StrPath, data: Data, reading: Reading) -> Task:
    """What is to be scored is in `Task.train`."""
    if (saved := saved_model(model)) and saved[1].kind == kind:
        return load_for_model(data, trained=schema_of(saved[1]), reading=reading)
    return load_to_score(data, replace(reading, kind=kind))


def matched_answers(
    model: StrPath, task: Task, notes: list[str], *, device: str | None, allow_pickle: bool
) -> Answers:
    decision = Decision(kind="retrieval" if task.documents else "number")
    saved, inputs = saved_model(model), task.train.inputs
    if saved and saved[1].encoder is None:
        if saved[1].kind != task.kind:
            raise InputError(f"is a baseline, with no encoder to score on {task.kind}.", file=model)
        lexical = BM25.learn(task.documents.texts) if task.documents else WordCosine.load(saved[0])
        return decision.answers(dealt(lexical.logits, inputs))
    if saved and saved[1].kind != task.kind:
        notes.append(f"{model} is a model of kind {saved[1].kind}, so only its encoder is scored.")
    return decision.answers(_logits(model, task, notes, device, allow_pickle))


def _logits(
    model: StrPath, task: Task, notes: list[str], device: str | None, allow_pickle: bool
) -> Sequence[Array]:
    with progress.step(f"{model}: loading"):
        from regraft.encoders.devices import choose_device
        from regraft.encoders.loading import Loading, load_encoder
        from regraft.encoders.sources import locate
        from regraft.jobs.matching_together import document_blocks, logits
        from regraft.models.matcher import Matcher, Matching, cut_warning

        saved = saved_model(model)
        documents = task.documents
        if saved and (part := saved[1].encoder) and saved[1].kind == task.kind:
            matcher = Matcher.load(saved[0], part, choose_device(device))
            indexed = bool(documents and documents.texts == saved_documents(saved[0]).texts)
        else:
            source = locate(str(model), allow_pickle=allow_pickle)
            loading = Loading(device=choose_device(device))
            matching = Matching(source, loading, None, pairs=task.paired)
            encoder = load_encoder(source, matching.loading)
            matcher = matching.matcher(encoder, encoder.traits.width, top=True)
            indexed = False
    matcher.say_prompts()
    if documents and not indexed:
        matcher.index = lambda: document_blocks(matcher, documents.texts)
    with progress.step("searching" if documents else "comparing"):
        found = logits(matcher, task.train.inputs)
    if cut := sum(world.from_each(sum(each.cut for each in set(matcher.tokenizers.values())))):
        notes.append(cut_warning(str(model), cut, matcher.window))
    return found
