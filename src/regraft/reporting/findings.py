"""What a suite found, in sentences. Layers are chosen on dev data, and judged on test data."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import mean, median

from regraft.core.results import Row
from regraft.core.wording import conjoined, counted
from regraft.reporting.probing_study import Column, Line, ProbingStudy
from regraft.reporting.scores import Score, chosen, on_test

MOST_NAMED = 3
FEWEST_BLOCKS = 3  # A shallower stack has no middle.
_THIRDS = ("lower", "middle", "upper")

_Pairs = dict[Line, tuple[Score, Score]]


@dataclass(frozen=True)
class Finding:
    topic: str
    sentences: list[str]


def findings_of(study: ProbingStudy) -> list[Finding]:
    topics: dict[str, Callable[[ProbingStudy], Iterator[str]]] = {
        "Overall": _overall,
        "Published": _against_published,
        "Context": _against_static,
        "Pretraining": _against_twins,
        "Direction": _against_causal,
        "Layers": _depths,
        "Mix": _mixes,
    }
    found = [Finding(topic, list(write(study))) for topic, write in topics.items()]
    return [each for each in found if each.sentences]


def _subjects(study: ProbingStudy) -> list[Column]:
    """Each pretrained, contextual encoder under its smallest probe."""
    smallest = {each.name: each for each in reversed(study.columns) if not each.mixed}
    return [
        each
        for each in study.columns
        if smallest.get(each.name) is each and not (each.static or each.untrained)
    ]


def _peers(study: ProbingStudy, subject: Column) -> list[Column]:
    return [
        each
        for each in study.columns
        if (each.probe, each.mixed, each.projected) == (subject.probe, False, subject.projected)
    ]


def _paired(one: Column, other: Column) -> _Pairs:
    return {
        line: (_whole(chosen(rows)), _whole(chosen(other.rows[line])))
        for line, rows in one.rows.items()
        if line in other.rows
    }


def _whole(row: Row) -> Score:
    return on_test(row, as_sampled=False)


def _contest(subject: str, rival: str, pairs: _Pairs) -> Iterator[str]:
    if not pairs:
        return
    ahead = [line for line, (one, other) in pairs.items() if one.beats(other)]
    behind = [line for line, (one, other) in pairs.items() if other.beats(one)]
    close = [line for line in pairs if line not in ahead + behind]
    gain = mean(one.value - other.value for one, other in pairs.values())
    counts = [
        f"{word} on {_which(lines, len(pairs))}"
        for word, lines in (("ahead", ahead), ("behind", behind), ("too close to call", close))
        if lines
    ]
    average = " on average" * (len(pairs) > 1)
    yield f"{subject} is {_lead(gain)} {rival}{average}: {'; '.join(counts)}."


def _lead(gain: float) -> str:
    return f"{abs(gain):.1f} points {'below' if gain < 0 else 'above'}"


def _which(lines: list[Line], total: int) -> str:
    if len(lines) == total > 1:
        return "both tasks" if total == 2 else f"all {total} tasks"
    if len(lines) <= MOST_NAMED:
        return conjoined([line.name for line in lines])
    return f"{len(lines)} of {total} tasks"


def _overall(study: ProbingStudy) -> Iterator[str]:
    if not study.columns:
        return
    lines = study.shared
    top = study.columns[0]
    if lines and study.columns[1:]:
        top = max(study.columns, key=lambda each: mean(chosen(each.rows[x]).dev for x in lines))
        score = mean(chosen(top.rows[line]).test for line in lines)
        yield (
            f"The best on dev data is {study.title(top)}, with a mean test score of {score:.1f} "
            f"over {counted(len(lines), 'task')}{' that all share' * (lines != study.lines)}."
        )
    pairs = {
        line: (_whole(chosen(rows)), _whole(line.baseline))
        for line, rows in top.rows.items()
        if line.baseline
    }
    subject = "It" if lines and study.columns[1:] else study.title(top)
    yield from _contest(subject, "the best baseline", pairs)


def _against_published(study: ProbingStudy) -> Iterator[str]:
    for column in study.columns:
        figures = {line: each for line in column.rows if (each := column.published(line))}
        gaps = {line: chosen(column.rows[line]).test - each.score for line, each in figures.items()}
        if not gaps:
            continue
        low, high = (end(gaps, key=gaps.__getitem__) for end in (min, max))
        average = mean(gaps.values())
        spread = f"on {low.name}"
        if len(gaps) > 1:
            spread = (
                f"on average over {len(gaps)} tasks, from {gaps[low]:+.1f} on {low.name} to "
                f"{gaps[high]:+.1f} on {high.name}"
            )
        system = f"{figures[low].system} of {figures[low].source}"
        yield f"{study.title(column)} is {_lead(average)} {system} {spread}."
        if column.projected:
            yield f"This run was projected to width {column.projected}, and the paper's was not."


def _against_static(study: ProbingStudy) -> Iterator[str]:
    for column in _subjects(study):
        pairs = {}
        for line, rows in column.rows.items():
            above, first = [x for x in rows if x.layer != 0], [x for x in rows if x.layer == 0]
            if above and first:
                one, other = (on_test(chosen(each), as_sampled=True) for each in (above, first))
                pairs[line] = one, other
        title = study.title(column)
        yield from _contest(f"The best contextual layer of {title}", "its layer 0", pairs)
        statics = [each for each in _peers(study, column) if each.static and not each.untrained]
        for static in statics:
            yield from _contest(title, f"the static {static.name}", _paired(column, static))


def _against_twins(study: ProbingStudy) -> Iterator[str]:
    for column in _subjects(study):
        for twin in _peers(study, column):
            if twin.untrained and not twin.static and twin.stem == column.stem:
                yield from _contest(
                    study.title(column), "its untrained twin", _paired(column, twin)
                )


def _against_causal(study: ProbingStudy) -> Iterator[str]:
    subjects = _subjects(study)
    sentences = [
        sentence
        for one in subjects
        for other in _peers(study, one)
        if other in subjects and other.encoder.context == "causal" != one.encoder.context
        for sentence in _contest(study.title(one), f"the one-way {other.name}", _paired(one, other))
    ]
    if sentences:
        yield from [*sentences, "These encoders differ in more than their direction."]


def _depths(study: ProbingStudy) -> Iterator[str]:
    for column in _subjects(study):
        depth = column.encoder.depth
        # A best layer says where to look only if every layer was tried.
        layers = [
            layer
            for rows in column.rows.values()
            if {row.layer for row in rows} >= set(range(1, depth + 1))
            and len(rows) > 1
            and isinstance(layer := chosen(rows).layer, int)
        ]
        if not layers:
            continue
        if depth < FEWEST_BLOCKS or len(layers) == 1:
            places = [f"{layer} for {counted(n, 'task')}" for layer, n in _counts(layers)]
            yield f"The best layer of {study.title(column)} is {conjoined(places)}."
            continue
        thirds = [-(-3 * layer // depth) for layer in layers]
        places = [
            f"{_third(third, depth)} for {counted(n, 'task')}" for third, n in _counts(thirds)
        ]
        yield (
            f"The best layer of {study.title(column)} is {conjoined(places)}. "
            f"The median is layer {median(layers):g}, and the top one is best for "
            f"{layers.count(depth) or 'none'}."
        )


def _counts(values: list[int]) -> list[tuple[int, int]]:
    return Counter(sorted(values)).most_common()


def _third(third: int, depth: int) -> str:
    if third == 0:
        return "layer 0"
    first, last = (third - 1) * depth // 3 + 1, third * depth // 3
    return f"in the {_THIRDS[third - 1]} third ({first}{f' to {last}' * (last > first)})"


def _mixes(study: ProbingStudy) -> Iterator[str]:
    for column in _subjects(study):
        for mix in study.columns:
            if (mix.name, mix.probe, mix.mixed) == (column.name, column.probe, True):
                subject = f"The mix of {study.title(column)}"
                yield from _contest(subject, "its best layer", _paired(mix, column))
