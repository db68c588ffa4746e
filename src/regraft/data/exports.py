"""The records of annotation tools, reduced to what a person decided."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from regraft.data.table import NOTHING_MARKED, Notes, Unlabelled

Fields = Mapping[str, Any]
NOT_ANNOTATED = Unlabelled("nobody annotated the text")
SKIPPED = Unlabelled("the annotator skipped the text")
REJECTED = Unlabelled("the annotator rejected the example")
SUGGESTED = Unlabelled("the annotator judged one suggested span, not the whole text")
UNMARKED = Unlabelled(
    "doccano gives an empty list to unread texts too; "
    'add "annotated": true to those that truly have nothing to mark'
)
_DOCCANO_LABELS = ("label", "labels", "cats", "entities", "annotations")
_STUDIO_ANSWERS = ("choices", "rating", "number", "taxonomy")


@dataclass(frozen=True)
class Export:
    tool: str
    simplify: Callable[[Fields, int, Notes], Fields]


def find_export(records: Sequence[Any]) -> Export | None:
    records = [record for record in records if isinstance(record, dict)]
    if any(isinstance(r.get("data"), dict) and _annotations(r) is not None for r in records):
        return Export("Label Studio", _LabelStudio(records))
    if any("annotation_id" in record and "annotator" in record for record in records):
        spanned = {name for record in records for name in record if _holds_spans(record[name])}
        return Export("Label Studio", partial(_label_studio_minimal, spanned))
    answers = [record["answer"] for record in records if "answer" in record]
    marked = any(record.keys() & {"_input_hash", "spans", "accept"} for record in records)
    if marked and answers and all(a in ("accept", "reject", "ignore") for a in answers):
        asked = {str(record["label"]) for record in records if "label" in record}
        return Export("Prodigy", partial(_prodigy, len(asked) == 1))
    if any(map(_is_from_doccano, records)):
        return Export("doccano", _doccano)
    return None


def _annotations(task: Fields) -> list[Fields] | None:
    found = task.get("annotations", task.get("completions"))
    return _objects(found) if isinstance(found, list) else None


def _objects(value: Any) -> list[Fields]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class _LabelStudio:
    """A task's data and one annotation of it, with a column for each question that was asked.

    The answer to an only question is also the column `label`.
    """

    def __init__(self, sample: Sequence[Fields]) -> None:
        made = (one for task in sample for one in _annotations(task) or [])
        self._questions = dict.fromkeys(name for one in made for name in _studio_answers(one))
        self._several = len(self._questions) > 1

    def __call__(self, task: Fields, line: int, notes: Notes) -> Fields:
        data = task["data"] if isinstance(task.get("data"), dict) else {}
        made = _annotations(task) or []
        kept = [one for one in made if not (one.get("was_cancelled") or one.get("skipped"))]
        kept.sort(key=lambda one: (bool(one.get("ground_truth")), str(one.get("updated_at") or "")))
        answers = [_studio_answers(one) for one in kept] or [{}]
        if any(answer != answers[-1] for answer in answers):
            notes.remark("annotators disagree; the ground truth or else the latest is used", line)
        self._questions.update(dict.fromkeys(answers[-1]))
        if len(self._questions) > 1:
            notes.say("has answers to several questions; --label picks one by its name.")
        missing = NOTHING_MARKED if kept else SKIPPED if made else NOT_ANNOTATED
        cells = {name: answers[-1].get(name, missing) for name in self._questions}
        if not self._several:
            cells["label"] = next(iter(cells.values()), missing)
        return {**{f"data.{n}" if n in cells else n: value for n, value in data.items()}, **cells}


def _studio_answers(annotation: Fields) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    spans: dict[str, list[Fields]] = {}
    for result in _objects(annotation.get("result")):
        value, name = result.get("value"), str(result.get("from_name", "label"))
        if not isinstance(value, dict):
            continue
        if "labels" in value:
            spans.setdefault(name, []).append(value)
        elif "start" not in value:
            answers.update((name, value[key]) for key in _STUDIO_ANSWERS if key in value)
    answers.update((name, sorted(found, key=repr)) for name, found in spans.items())
    return dict(sorted(answers.items()))


def _holds_spans(value: Any) -> bool:
    return any("labels" in item for item in _objects(value))


def _label_studio_minimal(spanned: set[str], task: Fields, line: int, notes: Notes) -> Fields:
    """JSON-MIN has a record for each annotation, and drops a field in which nothing is marked."""
    bookkeeping = ("annotation_id", "created_at", "updated_at", "lead_time")
    fields = {name: value for name, value in task.items() if name not in bookkeeping}
    for name in sorted(spanned - fields.keys()):
        fields[name] = NOTHING_MARKED if task.get("annotation_id") else NOT_ANNOTATED
    return {
        name: value["choices"] if isinstance(value, dict) and "choices" in value else value
        for name, value in fields.items()
    }


def _prodigy(binary: bool, task: Fields, line: int, notes: Notes) -> Fields:
    """Rejecting a label gives a class only if the file is `binary`: about that label alone."""
    answer = task.get("answer")
    label: Any
    if answer not in ("accept", "reject"):
        label = SKIPPED if answer else NOT_ANNOTATED
    elif "label" in task and "spans" not in task and "accept" not in task:
        opposite = f"not {task['label']}" if binary else REJECTED
        label = task["label"] if answer == "accept" else opposite
    elif answer == "reject":
        label = REJECTED
    elif "accept" in task:
        label = task["accept"]
    elif task.get("_view_id") == "ner":
        label = SUGGESTED
    else:
        label = [span for span in _objects(task.get("spans")) if span.get("answer") != "reject"]
    own = ("answer", "spans", "accept", "options", "tokens", "config", "label")
    fields = {name: v for name, v in task.items() if name not in own and not name.startswith("_")}
    annotator = task.get("_annotator_id", task.get("_session_id"))
    return {**fields, "label": label, **({"annotator": annotator} if annotator else {})}


def _is_from_doccano(record: Fields) -> bool:
    """Its versions differ, but all number their texts, and each has one of these marks."""
    lists = [record[name] for name in _DOCCANO_LABELS if isinstance(record.get(name), list)]
    if not lists or not isinstance(record.get("id", record.get("doc_id")), int):
        return False
    if record.keys() & {"Comments", "annotation_approver"} or isinstance(record.get("data"), str):
        return True
    return any(
        (isinstance(item, list) and len(item) == 3 and isinstance(item[2], str))
        or (isinstance(item, dict) and "start_offset" in item)
        for items in lists
        for item in items
    )


def _doccano(record: Fields, line: int, notes: Notes) -> Fields:
    fields = {name: value for name, value in record.items() if name != "annotated"}
    names = [name for name in _DOCCANO_LABELS if isinstance(record.get(name), list)]
    read = record.get("annotated") is True or record.get("annotation_approver")
    if not (read or any(record[name] for name in names)):
        return fields | dict.fromkeys(names, UNMARKED)
    marks = _objects(record.get("annotations"))
    if len({str(mark.get("user")) for mark in marks}) > 1:
        notes.remark("several people annotated the text; the last one's marks are used", line)
        fields["annotations"] = [m for m in marks if m.get("user") == marks[-1].get("user")]
    return fields
