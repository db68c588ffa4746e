"""A saved model's card: a README.md with the front matter that Hugging Face reads."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from regraft.core.evolution import SearchResults
from regraft.core.files import write_text
from regraft.core.multitask import MultitaskResults
from regraft.core.pretraining import Origin, PretrainingResults
from regraft.core.results import EncoderRecord, Results, TaskRecord
from regraft.core.types import WORD_KINDS, Kind
from regraft.reporting.evolution import Chronicle
from regraft.reporting.limits import card_note
from regraft.reporting.markdown import one_line, render
from regraft.reporting.multitask import Transcript
from regraft.reporting.pretraining import Schooling
from regraft.reporting.verdict import Outcome

CARD = "README.md"
MOST_LABELS = 200

_ANSWERS: dict[Kind, str] = {
    "class": "one class",
    "multilabel": "any number of labels",
    "number": "a number",
    "tags": "a tag for each word",
    "spans": "labelled spans",
    "tree": "a dependency tree",
    "sparse": "a tag for each word, though it learned only from words that had one",
    "wordnumber": "a number for each word, though it learned only from words that had one",
    "wordpair": "a label for each given pair of words",
    "choice": "one of the options",
    "answer": "the stretch of the passage that answers the question",
    "similarity": "the cosine of their vectors",
    "retrieval": "the documents that best answer it",
}
_PIPELINES = {
    "choice": "multiple-choice",
    "answer": "question-answering",
    "similarity": "sentence-similarity",
    "retrieval": "text-retrieval",
}
# The hub refuses a licence that is not on its list, unless it comes as `other` with a name.
_COMMON_LICENCE = re.compile(
    r"mit|other|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|[al]?gpl-3\.0"
)
_HEADS = {
    "linear": "A linear head",
    "cosine": "The plain cosine",
    "mlp": "An MLP",
    "lstm": "An LSTM with a linear head",
    "bilstm": "A BiLSTM with an MLP",
}


def write_card(folder: Path, results: Results, task: TaskRecord) -> None:
    """It never quotes an example, so a card is as safe to share as the labels are."""
    outcome = Outcome(results, task)
    row = outcome.saved
    encoders = [each for each in results.encoders if each.name == row.encoder]
    encoder = None if row.baseline else next(iter(encoders), None)
    _write(
        folder,
        "card.md",
        _front_matter(outcome, encoder),
        outcome=outcome,
        results=results,
        task=task,
        row=row,
        encoder=encoder,
        answer=_ANSWERS[task.kind],
        head=None if row.baseline else _HEADS.get(row.method),
        usage=_usage(task),
        most_labels=MOST_LABELS,
        limits=card_note(results, task.name),
    )


class _Usage(NamedTuple):
    reads: str
    request: str
    """In Python."""


def _usage(task: TaskRecord) -> _Usage:
    paired = task.kind not in WORD_KINDS and len(task.text) == 2
    texts = ["Ada wrote to Charles.", "Ada never wrote again."]
    reads, text = ("a pair of texts", texts) if paired else ("a text", texts[0])
    request: object = text
    if task.kind == "wordpair":
        reads, request = "a list of words", {"words": ["Dogs", "bark"], "pairs": [[2, 1]]}
    elif task.kind == "answer":
        reads, request = "a question and a passage", {"question": "Who wrote?", "passage": texts[0]}
    elif task.kind == "choice":
        asked = [texts[0], "Who wrote?"] if paired else "Who wrote?"
        reads, request = f"{reads} with options", {"text": asked, "options": ["Ada", "Charles"]}
    elif task.kind == "retrieval":
        reads, request = "a query", "Who wrote to Charles?"
    elif marks := task.asking.marks:
        reads += " with two marked stretches" if marks[1:] else " with a marked stretch"
        request = {"text": text, "marks": ["Ada", "wrote"][: len(marks)]}
    return _Usage(reads, json.dumps(request))


def write_pretraining_card(folder: Path, results: PretrainingResults) -> None:
    tags = [one_line(task.name) for task in results.tasks]
    _write(
        folder,
        "pretraining_card.md",
        _heading("feature-extraction", results.origin, tags),
        results=results,
        schooling=Schooling(results),
        in_transformers=(folder / "tokenizer_config.json").is_file(),
    )


def write_search_card(folder: Path, results: SearchResults) -> None:
    if not folder.is_dir():  # The winner diverged under every new seed.
        return
    heading = _heading("feature-extraction", None, ["architecture-search", results.tasks[0].name])
    _write(folder, "evolution_card.md", heading, results=results, chronicle=Chronicle(results))


def write_multitask_card(folder: Path, results: MultitaskResults) -> None:
    heading = _heading("question-answering", results.pretrained, ["multitask", results.family])
    _write(folder, "multitask_card.md", heading, results=results, transcript=Transcript(results))


def _write(folder: Path, template: str, fields: dict[str, Any], **values: object) -> None:
    front_matter = yaml.safe_dump(fields, sort_keys=False)
    write_text(folder / CARD, render(template, front_matter=front_matter, **values))


def _heading(pipeline: str, base: EncoderRecord | Origin | None, tags: list[str]) -> dict[str, Any]:
    """The front matter that every card has."""
    return {
        "library_name": "regraft",
        "pipeline_tag": pipeline,
        **(_lineage(base) if base else {}),
        "tags": ["regraft", *tags],
    }


def _lineage(encoder: EncoderRecord | Origin) -> dict[str, str]:
    fields = {}
    if encoder.revision:  # One with no revision is a folder, which the hub lacks.
        fields["base_model"] = encoder.base.partition("@")[0]
    if encoder.licence and _COMMON_LICENCE.fullmatch(encoder.licence):
        fields["license"] = encoder.licence
    elif encoder.licence:
        name = re.sub(r"[^a-z0-9.]+", "-", encoder.licence.lower())
        fields |= {"license": "other", "license_name": name}
    return fields


def _front_matter(outcome: Outcome, encoder: EncoderRecord | None) -> dict[str, Any]:
    task, row = outcome.task, outcome.saved
    pipeline = "token-classification" if task.kind in WORD_KINDS else "text-classification"
    pipeline = _PIPELINES.get(task.kind, pipeline)
    name = one_line(task.name)
    result = {
        "task": {"type": pipeline},
        "dataset": {"name": name, "type": "custom", "split": one_line(task.breakdown.split)},
        "metrics": [{"type": task.metric, "name": one_line(outcome.metric), "value": row.test}],
    }
    return _heading(pipeline, encoder, [task.kind, row.method]) | {
        "metrics": [task.metric],
        "model-index": [{"name": name, "results": [result]}],
    }
