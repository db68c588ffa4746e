"""Spans written again in the scheme that a model's labels follow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from regraft.core.types import Span
from regraft.metrics.spans import OUTSIDE, spans_of, split_tag
from regraft.tasks.task import Examples, Task


def retagged(task: Task, labels: Sequence[str]) -> Task:
    def each(examples: Examples) -> Examples:
        sentences: list[Any] = examples.targets
        return replace(examples, targets=[as_tagged_by(labels, tags) for tags in sentences])

    return task.with_each_part(each)


def as_tagged_by(labels: Sequence[str], tags: Sequence[str]) -> tuple[str, ...]:
    """With `B-X` and `I-X` for labels, `I-X I-X` becomes `B-X I-X`. No span changes."""
    spelled, written = {split_tag(label): label for label in labels}, list(tags)

    def tag(roles: str, span: Span, place: int) -> str:
        own = (spelled[role, span[2]] for role in roles if (role, span[2]) in spelled)
        return next(own, tags[place])

    for span in spans_of(tags):
        start, end, _ = span
        for place in range(start, end):
            first, last = place == start, place == end - 1
            roles = "SUBI" if first and last else "BI" if first else "ELI" if last else "I"
            written[place] = tag(roles, span, place)
    same = spans_of(written) == spans_of(tags)  # Without B-, two neighbours would become one.
    return tuple(written if same and OUTSIDE in labels else tags)
