"""Which of the data's labels each label of an outside model stands for.

Only names and numbers count. Taking the matching that scores best would be fitting to the test.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from regraft.core.errors import InputError, about, suggestion
from regraft.core.types import WORD_KINDS, LabelValue
from regraft.core.wording import listed
from regraft.data.sources import Data, open_table
from regraft.jobs.arguments import several
from regraft.jobs.load import schema_of
from regraft.jobs.outside import Outside
from regraft.metrics.spans import OUTSIDE, split_tag
from regraft.tasks.cells import spelling
from regraft.tasks.loading import load_for_model
from regraft.tasks.opening import open_training
from regraft.tasks.reading import Reading
from regraft.tasks.targets import labels_in

LabelMap = Mapping[str, LabelValue] | str | Iterable[str]
"""From the model's labels to the data's, as a mapping or as `MODEL=DATA`."""

_YES = frozenset({"1", "+1", "true", "yes", "positive", "pos"})
_NO = frozenset({"0", "-1", "false", "no", "negative", "neg"})
_UNNAMED = re.compile(r"LABEL_(\d+)")
_SHORTEST_STEM = 3


def label_pairs(given: LabelMap | None) -> list[tuple[str, str]]:
    """Each label of the model's, and the data's that it stands for."""
    pairs = given.items() if isinstance(given, Mapping) else map(_halves, several(given))
    return [(str(ours), spelling(theirs)) for ours, theirs in pairs]


def parse_label_map(given: LabelMap | None, known: Collection[str]) -> dict[str, str]:
    """`known` is the labels of the outside models. A tagger's may be named by their types."""
    found = dict(label_pairs(given))
    names = {*known, *(split_tag(label)[1] for label in known)} - {""}
    if found and not names:
        raise InputError("--label-map is for the labels of a Hugging Face model. Leave it out.")
    for name in found.keys() - names:
        raise InputError(
            f"--label-map starts with {name!r}, which is not among the model's labels: "
            f"{listed(known)}.{suggestion(name, names)}"
        )
    return found


def _halves(entry: str) -> tuple[str, str]:
    ours, _, theirs = str(entry).partition("=")
    if not (ours and theirs):
        raise InputError(f"--label-map {entry!r} is not MODEL=DATA, such as POSITIVE=1.")
    return ours, theirs


def suited(
    model: Outside, data: Data, reading: Reading, given: Mapping[str, str]
) -> tuple[Outside, str | None]:
    """The model with the data's columns and labels, and what to tell the user of that."""
    plain = replace(reading, metric=None, positive=None)
    layout = open_training(data, replace(plain, kind=model.kind), open_table).layout
    text, label = (tuple(each.name for each in part) for part in (layout.text, layout.label))
    model = model.model_copy(update={"text": text, "label": label})
    if model.kind == "number":
        return model, None
    targets = load_for_model(data, trained=schema_of(model), reading=plain).train.targets
    theirs = sorted(labels_in(model.kind, targets))
    with about(model.method):
        renamed, how = _matching(model, theirs, given)
    labels = [renamed.get(each, each) for each in model.labels]
    if model.kind == "multilabel" and len(set(labels)) < len(labels):
        raise InputError("--label-map cannot join two labels of a model that gives several.")
    changes = [f"{old} as {new}" for old, new in renamed.items() if old != new]
    note = f"{model.method}: its labels are matched {how}: {listed(changes, 20)}."
    positive = [new for old, new in zip(model.labels, labels, strict=True) if _says_yes(old, new)]
    if model.kind not in WORD_KINDS and len(set(labels)) == 2 and len(positive) == 1:
        model = model.model_copy(update={"positive": positive[0]})
    return model.relabelled(labels), note if changes else None


def _says_yes(*names: str) -> bool:
    return any(name.casefold() in _YES for name in names)


def _matching(
    model: Outside, theirs: Sequence[str], given: Mapping[str, str]
) -> tuple[dict[str, str], str]:
    ours, spans = model.labels, model.kind == "spans"
    stated = {label: new for label in ours if (new := _stated(label, given, spans=spans))}
    free = [label for label in ours if label not in stated]
    named = _by_name(free, [label for label in theirs if label not in stated.values()])
    if stated:
        return named | stated, "as --label-map says"
    if len(named) == len(theirs):
        return named, "by name"
    if numbered := _by_number(ours, theirs):
        return numbered, "by number"
    if model.kind == "class" and (polar := _by_polarity(ours, theirs)):
        return polar, "by meaning"
    shifted = all(map(str.isdecimal, ours))  # 0 to 4 against 1 to 5 would mostly match.
    if len(named) == len(ours) or (2 * len(named) > len(theirs) and not shifted):
        return named, "by name"  # The data's other labels count as errors, with a warning.
    raise _unclear(ours, theirs, named)


def _stated(label: str, given: Mapping[str, str], *, spans: bool) -> str | None:
    if label in given or not spans or label == OUTSIDE:
        return given.get(label)
    kind = split_tag(label)[1]
    return label.removesuffix(kind) + given[kind] if kind in given else None


def _by_name(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """The same name; or else but for case and spacing; or else one's start, as in `neg`."""
    found = {label: label for label in ours if label in theirs}
    for alike in (str.__eq__, _abbreviates):
        left = {label: _plain(label) for label in ours if label not in found}
        right = {label: _plain(label) for label in theirs if label not in found.values()}
        pairs = [(a, b) for a in left for b in right if alike(left[a], right[b])]
        ends = [end for a, b in pairs for end in ((0, a), (1, b))]
        found |= {a: b for a, b in pairs if ends.count((0, a)) == ends.count((1, b)) == 1}
    return found


def _plain(label: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+", " ", label.strip().casefold())


def _abbreviates(first: str, second: str) -> bool:
    """Within the last word only, so that `toxic` is not taken for `toxic free`."""
    short, long = sorted((first, second), key=len)
    stem, rest = short.rpartition(" ")[2], long.removeprefix(short)
    opposite = rest.endswith(("less", "free"))
    return len(stem) >= _SHORTEST_STEM and rest != long and (stem + rest).isalpha() and not opposite


def _by_number(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """`LABEL_1` is 1. With more than two, the data must reach from the first to the last."""
    numbers = {label: found[1] for label in ours if (found := _UNNAMED.fullmatch(label))}
    ends = {"0", str(len(ours) - 1)} if len(ours) > 2 else set()
    fits = len(numbers) == len(ours) and ends <= set(theirs) <= set(numbers.values())
    return numbers if fits else {}


def _by_polarity(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """Both sides say plainly which of two labels is yes. 0 and 1 count as no and yes."""
    mine, other = _sides(ours), _sides(theirs)
    if len(mine) != 2 or len(ours) != 2 or len(other) != len(theirs):
        return {}
    return {mine[side]: label for side, label in other.items()}


def _sides(labels: Sequence[str]) -> dict[bool, str]:
    return {_says_yes(label): label for label in labels if label.casefold() in _YES | _NO}


def _unclear(ours: Sequence[str], theirs: Sequence[str], named: Mapping[str, str]) -> InputError:
    left = [label for label in ours if label not in named]
    right = [label for label in theirs if label not in named.values()]
    example = shlex.quote(f"{left[0]}={right[0]}")
    return InputError(
        f"it is not clear which of its labels ({listed(left, 20)}) stand for which of the data's "
        f"({listed(right, 20)}). Say so with --label-map, once for each, in the form --label-map "
        f"{example}. Several may stand for one."
    )
