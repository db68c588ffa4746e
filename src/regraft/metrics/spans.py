"""Tags to spans, by one rule for IO, IOB1, IOB2, BIOES, BMES and BILOU."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from regraft.core.types import Span

OUTSIDE = "O"
_ROLES = frozenset("BIMELSU")
_OPENS = frozenset("BSU")
_CLOSES = frozenset("ELSU")


def _has_role(tag: str) -> bool:
    return tag[:1] in _ROLES and tag[1:2] in ("", "-", "_")


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str]:
    """The role and the type: `B-PER` gives `B` and `PER`. A bare `PER` is inside a span."""
    if tag == OUTSIDE:
        return OUTSIDE, ""
    if _has_role(tag):
        return tag[0], tag[2:]
    return "I", tag


def are_span_tags(tags: Iterable[str]) -> bool:
    """Whether every tag but `O` carries a role, and some span can be longer than a word."""
    inside = set(tags) - {OUTSIDE}
    marked = all(_has_role(tag) for tag in inside)
    return marked and any(len(tag) > 2 or tag == "B" for tag in inside)


def spans_of(tags: Sequence[str]) -> list[Span]:
    """Read spans as conlleval does: any tag that cannot continue a span opens one."""
    spans: list[Span] = []
    start, current = None, ""
    for index, tag in enumerate(tags):
        role, span_type = split_tag(tag)
        if start is not None and (role == OUTSIDE or role in _OPENS or span_type != current):
            spans.append((start, index, current))
            start = None
        if role == OUTSIDE:
            continue
        if start is None:
            start, current = index, span_type
        if role in _CLOSES:
            spans.append((start, index + 1, current))
            start = None
    if start is not None:
        spans.append((start, len(tags), current))
    return spans
