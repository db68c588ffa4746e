"""A caller's request: whether it is missing, and its options, marks or passage."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from regraft.core.errors import InputError
from regraft.core.inputs import Choices, Focused, Mark
from regraft.core.types import Input
from regraft.runtime.manifest import Manifest
from regraft.text.places import occurrences


def is_missing(cell: object) -> bool:
    """None, or the marks that numpy and pandas leave in an empty cell."""
    is_nan = isinstance(cell, float | np.floating) and bool(np.isnan(cell))
    return cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType")


def is_detailed(manifest: Manifest) -> bool:
    return manifest.kind in ("choice", "answer") or bool(manifest.asking.marks)


def detailed_input(request: Any, manifest: Manifest, number: int) -> Input:
    if isinstance(request, Choices if manifest.kind == "choice" else Focused):
        return request
    try:
        texts = _texts(request, manifest)
        if manifest.kind == "answer" or not any(map(str.strip, texts)):
            return texts
        if manifest.kind == "choice":
            return Choices(texts, _strings(request["options"]))
        wanted = zip(manifest.asking.marks, request["marks"], strict=True)
        marks = [_mark(given, marking.text, texts[marking.text]) for marking, given in wanted]
    except InputError as error:
        raise InputError(f"input {number} {error}") from None
    except (TypeError, LookupError, ValueError):
        raise InputError(
            f"input {number} is {request!r:.60}, and this model takes {_form(manifest)}."
        ) from None
    return Focused(texts, marks)


def _form(manifest: Manifest) -> str:
    if manifest.kind == "answer":
        return '{"question": ..., "passage": ...}'
    text = "[..., ...]" if manifest.text[1:] else "..."
    if manifest.kind == "choice":
        return f'{{"text": {text}, "options": [..., ...]}}'
    marks = ", ".join(["[start, end]"] * len(manifest.asking.marks))
    return f'{{"text": {text}, "marks": [{marks}]}}, or the marked words in place of their offsets'


def _texts(request: Any, manifest: Manifest) -> Input:
    """By the names of the training data's columns, or by the usual ones."""
    if isinstance(request, Mapping):
        usual = (("text",), ("question", "passage"), ("question", "context"))
        known = [manifest.text, *(usual if manifest.kind == "answer" else usual[:1])]
        names = next((each for each in known if all(name in request for name in each)), ())
        request = request[names[0]] if len(names) == 1 else [request[name] for name in names]
    texts = _strings([request] if isinstance(request, str) else request)
    if len(texts) != len(manifest.text):
        raise TypeError
    return texts


def _strings(given: Sequence[Any]) -> tuple[str, ...]:
    if isinstance(given, str) or not len(given) or not all(isinstance(s, str) for s in given):
        raise TypeError
    return tuple(given)


def _mark(given: Any, number: int, text: str) -> Mark:
    if isinstance(given, str):
        if not (found := occurrences(text, given)):
            raise InputError(f"marks {given!r:.60}, which is not in its text.")
        return Mark(number, *found[0])
    start, end = given
    if not (isinstance(start, Integral) and isinstance(end, Integral)):
        raise TypeError
    if not 0 <= int(start) < int(end) <= len(text):
        raise InputError(f"marks {start} to {end}, and its text's characters are 0 to {len(text)}.")
    return Mark(number, int(start), int(end))
