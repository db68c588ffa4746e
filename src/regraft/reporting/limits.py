"""What `--max-latency` and `--max-size` ruled out, and whether the saved model meets them."""

from typing import NamedTuple

from regraft.core.limits import Limiting, Limits, Reach, Served
from regraft.core.results import Results
from regraft.core.wording import counted
from regraft.reporting.names import short_names


class Note(NamedTuple):
    text: str
    caution: bool = False


def limit_notes(results: Results) -> list[Note]:
    """An encoder with no layer left is among the run's failures, and is told of there."""
    if (record := results.limits) is None:
        return []
    several = len(results.tasks) > 1
    notes = [
        _model_note(record.limits, served, f"The model of {task}" if several else "The saved model")
        for task, served in record.models.items()
    ]
    if ruled_out := _ruled_out(results, record):
        notes.append(Note(f"Ruled out by {record.limits}: {'; '.join(ruled_out)}."))
    elif all(each.deepest is not None for each in record.encoders):
        notes.append(Note(f"Nothing was ruled out by {record.limits}."))
    if record.limits.max_latency_ms:
        threads = counted(results.threads, "thread")
        notes.append(Note(f"Those times are for a typical text, on {threads} of this run's CPU."))
    return notes


def card_note(results: Results, task: str) -> str | None:
    record = results.limits
    served = record and record.models.get(task)
    return _model_note(record.limits, served, "It").text if record and served else None


def _model_note(limits: Limits, served: Served, subject: str) -> Note:
    saved, exported = served.saved, served.exported
    if limits.allow(saved):
        return Note(f"{subject} meets {limits} as it is, at {limits.figures(saved)}.")
    if exported is None:
        return Note(
            f"{subject} misses {limits}: it takes {limits.figures(saved)}, and has no int8 export.",
            caution=True,
        )
    figures = f"{limits.figures(exported)}, against {limits.figures(saved)} as it is saved"
    if limits.allow(exported):
        return Note(
            f"{subject} meets {limits} only after `regraft export --int8`, which brings it to "
            f"{figures}. That command also says what int8 does to its score.",
            caution=True,
        )
    return Note(
        f"{subject} misses {limits} even after `regraft export --int8`, which brings it to "
        f"{figures}. Run again with fewer --layers, or a lighter head or encoder.",
        caution=True,
    )


def _ruled_out(results: Results, record: Limiting) -> list[str]:
    names, limits = short_names(each.encoder for each in record.encoders), record.limits
    failed = {each.encoder for each in results.failures}
    found = [
        _layers_lost(each, names[each.encoder], limits)
        for each in record.encoders
        if each.deepest != each.top and each.encoder not in failed
    ]
    for each in record.baselines:
        task = f" on {each.task}" if results.tasks[1:] else ""
        found.append(f"the {each.name} baseline{task} ({limits.figures(each.serving)})")
    return found


def _layers_lost(reach: Reach, name: str, limits: Limits) -> str:
    first = 0 if reach.deepest is None else reach.deepest + 1
    layers = f"layer {first}" if first == reach.top else f"layers {first} to {reach.top}"
    under = f" with {reach.strategy}" if reach.strategy else ""
    cost = limits.cost(reach.layers[first])
    return f"{layers} of {name}{under} (at layer {first}, it would take {cost})"
