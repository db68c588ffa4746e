"""Where one model is right and wrong: by label, by confidence, by column, by example."""

from collections import Counter, defaultdict

import numpy as np

from regraft.core.arcs import unpack_arcs
from regraft.core.documents import ITSELF
from regraft.core.inputs import Choices, Focused
from regraft.core.results import (
    Breakdown,
    ClassScore,
    Confusion,
    CoveragePoint,
    Mistake,
    Overlap,
    SliceScore,
    rounded,
)
from regraft.core.sites import sites_of
from regraft.core.types import Array, Input
from regraft.metrics.bootstrap import Resampled
from regraft.metrics.scores import Tally
from regraft.metrics.spans import OUTSIDE
from regraft.tasks.scoring import agreement, as_scored, first_hits, label_counts, tally, widened
from regraft.tasks.splits import Corpus

CHANCE_DEALS = 20
MOST_MISTAKES = 25
MOST_CONFUSIONS = 400
MOST_SLICES = 30
MOST_VALUES = 600
_CONTEXT_WORDS = 8
_LONGEST_TEXT = 400


class Judged:
    """A model's answers for some examples of a corpus."""

    def __init__(self, corpus: Corpus, examples: Array, answers: Array, confidence: Array) -> None:
        self._corpus, self._examples = corpus, examples
        self._gold = gold = corpus.gold.take(examples)
        self._answers = widened(gold, answers) if gold.kind == "multilabel" else answers
        self._confidence = confidence
        self._right = agreement(gold, answers)

    def tally(self, part: Array | None = None, metric: str | None = None) -> Tally:
        """Of all the examples, or of those at the positions in `part`."""
        task, gold, answers = self._corpus.task, self._gold, self._answers
        if part is not None:
            gold, answers = gold.take(part), answers[gold.rows(part)]
        return tally(gold, answers, metric or task.metric, task.positive)

    def chance(self, seed: int) -> float:
        """What these same answers score when they are dealt out at random."""
        task, random = self._corpus.task, np.random.default_rng(seed)
        if self._gold.numeric and task.metric != "average_precision":
            return 0.0
        dealt = (self._dealt(random) for _ in range(CHANCE_DEALS))
        scores = [tally(self._gold, each, task.metric, task.positive).score for each in dealt]
        return round(float(np.mean(scores)), 2)

    def _dealt(self, random: np.random.Generator) -> Array:
        if self._gold.keys is not None:
            return _pointed_anywhere(self._answers, self._gold.sizes, random)
        if self._gold.kind != "tree":
            return random.permutation(self._answers)
        # A head means nothing outside its own sentence.
        sentences = np.repeat(np.arange(len(self._examples)), self._gold.lengths)
        return self._answers[np.argsort(sentences + random.random(len(sentences)))]

    def overlap(self, seen: Array) -> Overlap | None:
        copies = self._corpus.copies
        clean = np.flatnonzero(~np.isin(copies[self._examples], copies[seen]))
        if len(clean) == len(self._examples):
            return None
        return Overlap(
            copies=len(self._examples) - len(clean),
            clean_examples=len(clean),
            clean_score=round(self.tally(clean).score, 2) if len(clean) else None,
        )

    def breakdown(self, split: str, *, seed: int, with_text: bool) -> Breakdown:
        columns = {
            column: [cells[index] for index in self._examples]
            for column, cells in self._corpus.slices.items()
        }
        keys = self._gold.keys or ()
        if len(set(answerable := ["yes" if key.accepted else "no" for key in keys])) > 1:
            columns.setdefault("answerable", answerable)
        slices = [each for name in columns for each in self._slices(name, columns[name], seed)]
        if self._gold.grades is not None:
            return Breakdown(split=split, slices=slices, mistakes=self._misses(with_text))
        mistakes = self._mistakes(with_text)
        if self._gold.numeric:
            pairs = np.stack([self._gold.values, self._answers], axis=1)
            values = [(gold, float(f"{got:.12g}")) for gold, got in pairs.tolist()]
            values = values[:: -(-len(values) // MOST_VALUES)]
            return Breakdown(split=split, values=values, slices=slices, mistakes=mistakes)
        return Breakdown(
            split=split,
            classes=[] if keys else self._classes(),
            confusions=[] if keys else self._confusions(),
            coverage=self._coverage(),
            calibration_error=self._calibration_error(),
            slices=slices,
            mistakes=mistakes,
        )

    def _classes(self) -> list[ClassScore]:
        labels, *tables = label_counts(
            self._gold, self._answers, by_span=self._gold.kind == "spans"
        )
        totals = zip(labels, *(table.sum(0).tolist() for table in tables), strict=True)
        scores = [
            ClassScore(
                label=label,
                support=int(gold),
                precision=round(100 * hits / max(1, predicted), 2),
                recall=round(100 * hits / max(1, gold), 2),
                f1=round(200 * hits / (predicted + gold), 2),
            )
            for label, hits, predicted, gold in totals
            if predicted + gold
        ]
        return sorted(scores, key=lambda score: -score.support)

    def _confusions(self) -> list[Confusion]:
        """For several labels, each missed label against each wrongly given one."""
        labels, gold = as_scored(self._gold, self._gold.values)
        _, answers = as_scored(self._gold, self._answers)
        if self._gold.kind == "multilabel":
            table = (gold & ~answers).T.astype(float) @ (answers & ~gold)
            cells = zip(*np.nonzero(table), strict=True)
            counts = Counter({cell: int(table[cell]) for cell in cells})
        else:
            counts = Counter(zip(gold.tolist(), answers.tolist(), strict=True))
        return [
            Confusion(gold=labels[wanted], predicted=labels[got], count=count)
            for (wanted, got), count in counts.most_common(MOST_CONFUSIONS)
        ]

    def _claims(self) -> Array:
        """The rows that confidence is judged on. For spans, the words that are put inside one."""
        if self._gold.kind == "spans":
            return np.flatnonzero(np.array(self._gold.labels)[self._answers] != OUTSIDE)
        return np.arange(len(self._right))

    def _coverage(self) -> list[CoveragePoint]:
        rows = self._claims()
        if not len(rows):
            return []
        confidence, right = self._confidence[rows], self._right[rows]
        levels = np.unique(np.quantile(confidence, np.linspace(0, 0.95, 20), method="lower"))
        return [
            CoveragePoint(
                confidence=round(float(level), 4),
                coverage=round(100 * float(np.mean(confidence >= level)), 2),
                precision=round(100 * float(right[confidence >= level].mean()), 2),
            )
            for level in levels
        ]

    def _calibration_error(self) -> float:
        rows = self._claims()
        bins = np.minimum(9, (self._confidence[rows] * 10).astype(int))
        gaps = np.bincount(bins, weights=self._confidence[rows] - self._right[rows])
        return round(100 * float(np.abs(gaps).sum()) / max(1, len(rows)), 2)

    def _slices(self, column: str, cells: list[str], seed: int) -> list[SliceScore]:
        cells = _binned(cells)
        common = {value for value, _ in Counter(cells).most_common(MOST_SLICES)}
        members = defaultdict(list)
        for position, cell in enumerate(cells):
            members[cell if cell in common else "(all other values)"].append(position)
        scores = []
        for value, part in sorted(members.items(), key=lambda item: -len(item[1])):
            units = self._corpus.units(self._examples[part])
            resampled = Resampled([self.tally(np.array(part))], units, seed)
            scores.append(
                SliceScore(
                    column=column,
                    value=value,
                    examples=len(part),
                    score=round(resampled.scores[0], 2),
                    interval=rounded(resampled.interval(0)),
                )
            )
        return scores

    def _mistakes(self, with_text: bool) -> list[Mistake]:
        gold, is_number = self._gold, self._gold.numeric
        gravity = np.abs(self._answers - gold.values) if is_number else self._confidence
        if gold.kind == "similarity":  # A cosine is on another scale, and only its order counts.
            gravity = np.abs(_standings(self._answers) - _standings(gold.values))
        wrong = np.flatnonzero(gravity if gold.kind == "similarity" else ~self._right)
        ends = np.cumsum(gold.lengths)
        mistakes = []
        for row in wrong[np.argsort(-gravity[wrong], kind="stable")][:MOST_MISTAKES]:
            position = int(np.searchsorted(ends, row, side="right"))
            example = self._examples[position]
            site, word_level = int(row - ends[position] + gold.lengths[position]), gold.by_word
            words = sites_of(self._corpus.inputs[example])[site].tolist() if word_level else []
            file, line = self._corpus.places[example]
            wanted, given = self._both(row, with_text)
            mistakes.append(
                Mistake(
                    file=file,
                    line=line,
                    unit=self._corpus.counted_in[file],
                    word=words[0] + 1 if words else None,
                    text=self._excerpt(example, words) if with_text else None,
                    gold=wanted,
                    predicted=given,
                    confidence=None if is_number else round(float(self._confidence[row]), 4),
                )
            )
        return mistakes

    def _misses(self, with_text: bool) -> list[Mistake]:
        """The queries whose first relevant document comes latest, beside the one that led."""
        gold, documents = self._gold, self._corpus.task.documents
        assert documents

        def shown(number: int) -> str:
            if not 0 <= number < len(documents):
                return "(none)" if number < 0 else "(not in the corpus)"
            text = f": {_shortened(documents.texts[number], 200)}" if with_text else ""
            return documents.ids[number] + text

        ranks, misses = first_hits(gold, self._answers), []
        for row in np.argsort(-ranks, kind="stable")[: min(MOST_MISTAKES, (ranks > 1).sum())]:
            example, grades = self._examples[row], (gold.grades or [])[row]
            found = [at for at in self._answers[row].tolist() if grades.get(at) != ITSELF]
            relevant, place = int(gold.values[row, 0]), "Not in the first 100"
            if np.isfinite(ranks[row]):
                relevant, place = found[int(ranks[row]) - 1], f"At rank {ranks[row]:.0f}"
            file, line = self._corpus.places[example]
            misses.append(
                Mistake(
                    file=file,
                    line=line,
                    unit=self._corpus.counted_in[file],
                    word=None,
                    text=self._excerpt(example, []) if with_text else None,
                    gold=f"{place}, {shown(relevant)}",
                    predicted=shown(found[0]),
                    confidence=None,
                )
            )
        return misses

    def _both(self, row: int, with_text: bool) -> tuple[str, str]:
        """The right answer and the given one. Options and answers are the user's text too."""
        if self._gold.keys is None:
            return self._spelled(self._gold.values[row]), self._spelled(self._answers[row])
        key, rows = self._gold.keys[row], self._answers[row].tolist()
        if not with_text:
            return key.place(self._gold.values[row].tolist()), key.place(rows)
        wanted, given = " | ".join(key.accepted), key.text(rows)
        return _shortened(wanted) or key.place([0, 0]), _shortened(given) or key.place(rows)

    def _spelled(self, value: Array) -> str:
        labels = self._gold.labels
        if self._gold.kind == "multilabel":
            return ", ".join(labels[index] for index in np.flatnonzero(value)) or "(none)"
        if self._gold.kind == "tree":
            head, relation = map(int, unpack_arcs(value))
            name = labels[relation]
            if head:
                return f"{name} of word {head}"
            return name if name.casefold() == "root" else f"{name} of the root"
        if self._gold.numeric:
            rough = self._gold.by_word or self._gold.kind == "similarity"
            return f"{value:.3g}" if rough else f"{value:.6g}"
        return labels[int(value)]

    def _excerpt(self, example: int, places: list[int]) -> str:
        """Around the word at each place. Those of a pair are numbered."""
        item = self._corpus.inputs[example]
        if not places:
            return "\n".join(_shown(item))
        marks = dict(zip(places, "¹²" if places[1:] else [""], strict=False))
        words = []
        for index, word in enumerate(item):
            distance = min(abs(index - place) for place in places)
            if distance <= _CONTEXT_WORDS:
                words.append(f"⟦{word}⟧{marks[index]}" if index in marks else word)
            elif words[-1:] != ["…"]:
                words.append("…")
        return " ".join(words)


def _pointed_anywhere(answers: Array, sizes: Array, random: np.random.Generator) -> Array:
    """Any option, or spans of the same lengths in other passages and places."""
    if answers.shape[1] == 1:
        return random.integers(sizes)[:, None]
    first, last = random.permutation(answers).T
    more = np.minimum(last - first, sizes - 2)
    start = 1 + random.integers(np.maximum(1, sizes - 1 - more))
    return np.where(((first > 0) & (sizes > 1))[:, None], np.stack([start, start + more], 1), 0)


def _shown(item: Input) -> list[str]:
    """Marks are in brackets, and a long text starts a little before them."""
    texts, marks = list(item), item.marks if isinstance(item, Focused) else ()
    closing = [f"⟧{number}" for number in "¹²"] if marks[1:] else ["⟧"]
    edges = [(m.text, m.start, 1, "⟦") for m in marks]
    edges += [(m.text, m.end, 0, sign) for m, sign in zip(marks, closing, strict=False)]
    for side, at, _, sign in sorted(edges, reverse=True):
        texts[side] = texts[side][:at] + sign + texts[side][at:]
    for number, text in enumerate(texts):
        start = min((m.start for m in marks if m.text == number), default=0) - _LONGEST_TEXT // 4
        if start > 0 and len(text) > _LONGEST_TEXT:
            texts[number] = "…" + text[start:]
    options = [" | ".join(item.options)] if isinstance(item, Choices) else []
    return list(map(_shortened, [*texts, *options]))


def _shortened(text: str, longest: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= longest else text[:longest] + "…"


def _standings(values: Array) -> Array:
    """Twice each one's mid-rank."""
    ordered = np.sort(values)
    return np.asarray(ordered.searchsorted(values) + ordered.searchsorted(values, "right"))


def _binned(cells: list[str]) -> list[str]:
    """A column of many different numbers becomes five ranges of about equal size."""
    if len(set(cells)) <= MOST_SLICES:
        return cells
    try:
        values = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return cells
    finite = np.isfinite(values)
    numbers = values[finite]
    bins = np.searchsorted(np.quantile(numbers, [0.2, 0.4, 0.6, 0.8]), numbers)
    names = {
        each: f"{numbers[bins == each].min():g} to {numbers[bins == each].max():g}"
        for each in set(bins)
    }
    named = iter(bins)
    return [names[next(named)] if own else cell for cell, own in zip(cells, finite, strict=True)]
