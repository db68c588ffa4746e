"""What is worth telling the user about their labels and their splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from regraft.core.arcs import without_subtype
from regraft.core.inputs import Focused
from regraft.core.sites import Marked, sites_of
from regraft.core.types import MATCHING_KINDS, POINTING_KINDS, WORD_KINDS, Kind
from regraft.core.wording import counted, listed
from regraft.data import limits
from regraft.data.table import Notes, name_key, quoted
from regraft.metrics.names import FEWEST_TO_SCORE
from regraft.metrics.spans import OUTSIDE, are_span_tags, split_tag
from regraft.tasks.copies import copy_key
from regraft.tasks.targets import labels_of
from regraft.tasks.task import Examples

_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "?", "-", "-1"}
_WHOLE = re.compile(r"(?<=\d)[.,]0$")
_LONGEST_NAME = 5  # Words.


def label_name(label: str) -> str:
    """Warnings are kept where texts may not be, and a label this long may be a misplaced text."""
    words = len(label.split())
    return quoted(label) if words <= _LONGEST_NAME and len(label) <= 60 else "a long label"


def label_frequencies(examples: Examples, kind: Kind) -> Counter[str]:
    """How many examples have each label, or how many words each tag or relation."""
    if kind in ("number", "wordnumber", *POINTING_KINDS, *MATCHING_KINDS):
        return Counter()
    if kind == "class":
        return Counter(map(str, examples.targets))
    return Counter(chain.from_iterable(labels_of(kind, target) for target in examples.targets))


def _class_counts(examples: Examples, kind: Kind) -> Counter[str]:
    """As `label_frequencies`, but the tags of spans go by their type, and subtypes are merged."""
    counts = label_frequencies(examples, kind)
    if kind == "tree":
        return Counter(map(without_subtype, counts.elements()))
    if kind != "spans":
        return counts
    types: Counter[str] = Counter()
    for tag, count in counts.items():
        if tag != OUTSIDE:
            types[split_tag(tag)[1]] += count
    return types


def check_variety(
    examples: Examples, counts: Counter[str], kind: Kind, column: str, notes: Notes
) -> None:
    targets: list[Any] = examples.targets
    if kind == "similarity" and len(set(targets)) < 2:
        raise notes.error(
            f"{column} makes every pair as alike as every other, which leaves nothing to rank. "
            "Check --positive, or name another column with --label."
        )
    if kind in (*POINTING_KINDS, *MATCHING_KINDS):
        if kind == "answer" and not any(examples.spans or ()):
            raise notes.error(
                f"no answer in {column} is in its passage, which leaves nothing to learn. Name "
                "other columns with --text and --label."
            )
        return
    if kind == "wordnumber":
        targets = list(chain.from_iterable(targets))
    distinct = set(targets) if kind in ("number", "wordnumber", "multilabel") else counts
    if len(distinct) < 2 and kind != "tree":  # Heads are worth learning without relations.
        only = quoted(next(iter(distinct)))
        raise notes.error(
            f"every label in {column} is {only}, and one class leaves nothing to learn. "
            "Add examples of another, or name another column with --label."
        )
    if len(counts) > limits.CLASSES:
        raise notes.error(
            f"{column} has {len(counts):,} different labels, and the limit is {limits.CLASSES:,}. "
            "Name another column with --label, or use --kind number."
        )


def check_labels(train: Examples, kind: Kind, notes: Notes) -> None:
    counts = _class_counts(train, kind)
    alike = defaultdict(list)
    for label in counts:
        alike[name_key(_WHOLE.sub("", label)).replace(" ", "")].append(label)
    for labels in alike.values():
        if len(labels) > 1:
            spelled = listed(f"{label_name(label)} ({counts[label]:,})" for label in labels)
            way = "a closing .0" if any(map(_WHOLE.search, labels)) else "case or spacing"
            notes.say(f"labels that differ only in {way} are kept apart: {spelled}.")
    tiny = [
        f"{label_name(label)} ({n})" for label, n in counts.most_common() if n < FEWEST_TO_SCORE
    ]
    if tiny and kind != "tree":
        notes.say(
            f"too few examples to score, but kept: {listed(tiny)}. In macro F1, each counts as "
            "much as a common label."
        )
    doubtful = [label for label in counts if label.casefold() in _PLACEHOLDERS]
    if kind == "class" and (doubtful := [d for d in doubtful if d != "-1" or len(counts) > 3]):
        notes.say(
            f"{listed(map(quoted, doubtful))} is read as a class. If it means no label, blank it."
        )
    if (
        kind == "class"
        and OUTSIDE in counts
        and are_span_tags(counts)
        and max(map(len, counts)) > 2
    ):
        notes.say(
            "the labels look like word tags, but each row is read alone. To find spans, use tabs "
            "and a blank line after each sentence."
        )
    if kind in ("tags", "spans") and all(map(str.isdigit, label_frequencies(train, kind))):
        notes.say(
            "the tags are numbers, so they are scored word by word. Spans need B- and I- names."
        )


def check_unseen(examples: Examples, kind: Kind, known: Sequence[str], notes: Notes) -> None:
    seen = {split_tag(tag)[1] for tag in known} if kind == "spans" else set(known)
    if kind == "tree":
        seen = set(map(without_subtype, known))
    counts = _class_counts(examples, kind)
    if unseen := [
        f"{label_name(label)} ({n:,})" for label, n in counts.items() if label not in seen
    ]:
        notes.say(f"labels that the training data lacks will count as errors: {listed(unseen)}.")


def copy_keys(examples: Examples, kind: Kind) -> Iterator[str]:
    word_level = kind in WORD_KINDS
    return (copy_key(item, word_level=word_level) for item in examples.inputs)


def check_copies(examples: Examples, kind: Kind, notes: Notes) -> set[str]:
    """Note copies whose labels conflict, and return the key of every example."""
    first: dict[str, int] = {}
    for index, key in enumerate(copy_keys(examples, kind)):
        original = first.setdefault(key, index)
        if original != index and kind != "retrieval" and _disagree(examples, original, index):
            for copy in (original, index):
                notes.remark("copies of a text have different labels", examples.lines[copy])
    return set(first)


def _disagree(examples: Examples, first: int, second: int) -> bool:
    """Copies may be asked about different words, and then only those in common count."""
    if isinstance(item := examples.inputs[first], Focused) and item != examples.inputs[second]:
        return False
    if not isinstance(item, Marked):
        return examples.targets[first] != examples.targets[second]
    targets: list[Any] = examples.targets
    one, other = (
        dict(zip(map(tuple, sites_of(examples.inputs[at]).tolist()), targets[at], strict=True))
        for at in (first, second)
    )
    return any(one[site] != other[site] for site in one.keys() & other.keys())


def check_overlap(
    examples: Examples, kind: Kind, other_keys: set[str], other: str, notes: Notes
) -> None:
    keys = copy_keys(examples, kind)
    lines = [line for line, key in zip(examples.lines, keys, strict=True) if key in other_keys]
    if lines:
        notes.say(
            f"{len(lines):,} of {counted(len(examples), 'example')} also in the {other} data, "
            f"case and spacing aside ({notes.places(lines)})."
        )


def check_groups(examples: Examples, train: Examples, notes: Notes) -> None:
    if shared := (set(examples.groups or ()) & set(train.groups or ())) - {""}:
        rows = zip(examples.lines, examples.groups or (), strict=True)
        places = notes.places([line for line, group in rows if group in shared])
        notes.say(f"{counted(len(shared), 'group')} also in the training data ({places}).")
