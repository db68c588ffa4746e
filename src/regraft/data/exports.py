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
_STUDIO_ANSWERS = ("choices", "rating", "number", "taxonomy")


@dataclass(frozen=True)
class Export:
    tool: str
    simplify: Callable[[Fields, int, Notes], Fields]


def find_export(records: Sequence[Any]) -> Export | None:
    records = [record for record in records if isinstance(record, dict)]
    if any(isinstance(r.get("data"), dict) and _annotations(r) is not None for r in records):
        return Export("Label Studio", _label_studio)
    if any("annotation_id" in record and "annotator" in record for record in records):
        spanned = {name for record in records for name in record if _holds_spans(record[name])}
        return Export("Label Studio", partial(_label_studio_minimal, spanned))
    answers = [record["answer"] for record in records if "answer" in record]
    marked = any(record.keys() & {"_input_hash", "spans", "accept"} for record in records)
    if marked and answers and all(a in ("accept", "reject", "ignore") for a in answers):
        return Export("Prodigy", _prodigy)
    return None


def _annotations(task: Fields) -> list[Fields] | None:
    found = task.get("annotations", task.get("completions"))
    return _objects(found) if isinstance(found, list) else None


def _objects(value: Any) -> list[Fields]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _label_studio(task: Fields, line: int, notes: Notes) -> Fields:
    """The task's data and one annotation: the ground truth, or else the latest."""
    data = task["data"] if isinstance(task.get("data"), dict) else {}
    made = _annotations(task) or []
    kept = [one for one in made if not (one.get("was_cancelled") or one.get("skipped"))]
    if not kept:
        return {**_own(data), "label": SKIPPED if made else NOT_ANNOTATED}
    kept.sort(key=lambda one: (bool(one.get("ground_truth")), str(one.get("updated_at") or "")))
    answers = [_studio_answers(one) for one in kept]
    if any(answer != answers[-1] for answer in answers):
        notes.remark("annotators disagree, and the ground truth or else the latest is used", line)
    chosen = answers[-1]
    if len(chosen) > 1:
        notes.say(f"has answers to several questions ({', '.join(chosen)}); --label picks one.")
    named = {name: answer for name, answer in chosen.items() if name != "label"}
    first = chosen.get("label", next(iter(chosen.values()), NOTHING_MARKED))
    return {**_own(data), **named, "label": first}


def _own(data: Fields) -> Fields:
    """A label among the imported data is not the annotator's."""
    return {f"data.{name}" if name == "label" else name: value for name, value in data.items()}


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


def _prodigy(task: Fields, line: int, notes: Notes) -> Fields:
    answer = task.get("answer")
    label: Any
    if answer not in ("accept", "reject"):
        label = SKIPPED if answer else NOT_ANNOTATED
    elif "label" in task and "spans" not in task and "accept" not in task:
        label = task["label"] if answer == "accept" else f"not {task['label']}"
    elif answer == "reject":
        label = REJECTED
    elif "accept" in task:
        label = task["accept"]
    else:
        label = [span for span in _objects(task.get("spans")) if span.get("answer") != "reject"]
    own = ("answer", "spans", "accept", "options", "tokens", "config", "label")
    fields = {name: v for name, v in task.items() if name not in own and not name.startswith("_")}
    annotator = task.get("_annotator_id", task.get("_session_id"))
    return {**fields, "label": label, **({"annotator": annotator} if annotator else {})}
