"""From each run's marks to the scores of arms and the effects of levels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from regraft.core.results import Interval, rounded
from regraft.core.studies import MEAN, Effect, LayerName, Measure, Score
from regraft.core.types import Array
from regraft.metrics.bootstrap import finding
from regraft.metrics.spreads import Spread, mean_of
from regraft.studies.design import Arm, Contrast, Design
from regraft.studies.exams import Exam
from regraft.studies.marking import DEV
from regraft.studies.running import Done

_SIGNED = ("pearson", "spearman", "matthews")
_RULE_OF_THREE = 300  # What n examples do not show may still be 3 in n. In points.
_Key = tuple[str, LayerName | None]


def measure_of(exam: Exam, split: str) -> str:
    alone = split != DEV and len(exam.task.tests) == 1
    return exam.name if alone else f"{exam.name}/{split}"


def measures_of(exams: Sequence[Exam]) -> list[Measure]:
    """Each comes after its parts."""
    measures, averages = [], defaultdict(list)
    for exam in exams:
        sets = [measure_of(exam, name) for name in exam.task.tests if len(exam.task.tests) > 1]
        measures += [Measure(name=name, kind="test") for name in sets]
        measures.append(Measure(name=exam.name, kind="task", parts=sets))
        if exam.average:
            averages[exam.average].append(exam.name)
    counted = [exam.name for exam in exams if exam.counts]
    if counted[1:] and counted not in averages.values():
        averages[MEAN] = counted
    return measures + [Measure(name=k, kind="average", parts=v) for k, v in averages.items()]


def _clipped(interval: Interval, lowest: float, highest: float) -> Interval:
    """Student's margin on few seeds can pass what is possible."""
    return rounded((max(interval[0], lowest), min(interval[1], highest)))


class Scoresheet:
    def __init__(self, design: Design, exams: Sequence[Exam], done: Sequence[Done]) -> None:
        self._design, self.measures = design, measures_of(exams)
        self._signed = {
            measure_of(exam, split)
            for exam in exams
            for split in exam.task.tests
            if exam.task.metric in _SIGNED
        }
        for measure in self.measures:
            if self._signed.intersection(measure.parts):
                self._signed.add(measure.name)
        self.spreads = {
            arm: self._spreads(exams, [each for each in done if each.entrant.arm is arm])
            for arm in design.arms
        }

    def score(self, arm: Arm, measure: str, layer: LayerName | None = None) -> Score:
        spread = self.spreads[arm][measure, layer]
        return Score(
            arm=arm.name,
            measure=measure,
            layer=layer,
            score=round(spread.score, 2),
            interval=_clipped(spread.interval, self._lowest(measure), 100),
            seeds={seed: round(score, 2) for seed, score in spread.by_seed.items()},
        )

    def scores(self) -> list[Score]:
        shown = {measure.name for measure in self.measures}
        return [
            self.score(arm, measure, layer)
            for arm, spreads in self.spreads.items()
            for measure, layer in spreads
            if measure in shown
        ]

    def effects(self, tolerance: float) -> list[Effect]:
        return [
            effect
            for contrast in self._design.contrasts()
            for measure in self.measures
            for effect in self._effects(contrast, measure.name, tolerance)
        ]

    def _lowest(self, measure: str) -> int:
        return -100 if measure in self._signed else 0

    def _spreads(self, exams: Sequence[Exam], done: Sequence[Done]) -> dict[_Key, Spread]:
        """A mean is left out if it lacks a part, since it would not compare with a whole one."""
        spreads: dict[_Key, Spread] = {}
        for exam in exams:
            draws: dict[_Key, dict[int, Array]] = defaultdict(dict)
            for each in (each for each in done if exam.name in each.marks):
                for key, own in each.marks[exam.name].draws.items():
                    draws[key][each.entrant.seed] = own
            sizes = exam.splits.sizes()
            for (split, layer), by_seed in draws.items():
                spreads[measure_of(exam, split), layer] = Spread(
                    by_seed, _RULE_OF_THREE / sizes[split]
                )
        layers = list(dict.fromkeys(layer for _, layer in spreads))
        for measure in (measure for measure in self.measures if measure.parts):
            for layer in layers:
                parts = [
                    spreads[key] for name in measure.parts if (key := (name, layer)) in spreads
                ]
                alike = measure.kind == "task"  # Its sets may be translations of one.
                if len(parts) == len(measure.parts) and (
                    mean := mean_of(parts, same_examples=alike)
                ):
                    spreads[measure.name, layer] = mean
        return spreads

    def _effects(self, contrast: Contrast, measure: str, tolerance: float) -> Iterator[Effect]:
        """Over all levels of the other factors, and then at each of them if they are several."""
        gaps: list[tuple[dict[str, str], Spread]] = []
        for arm, reference in contrast.pairs:
            ours, theirs = (self.spreads[each].get((measure, None)) for each in (arm, reference))
            if ours and theirs and (gap := ours - theirs):
                varied = (name for name, levels in self._design.factors.items() if levels[1:])
                within = {name: arm.levels[name] for name in varied if name != contrast.factor}
                gaps.append((within, gap))
        if len(gaps) == len(contrast.pairs):
            overall = mean_of([gap for _, gap in gaps], same_examples=True)
            gaps = [({}, overall), *(gaps if gaps[1:] else [])]
        most = 100 - self._lowest(measure)
        for within, gap in gaps:
            if gap:
                yield Effect(
                    factor=contrast.factor,
                    level=contrast.level,
                    reference=contrast.reference,
                    within=within,
                    measure=measure,
                    points=round(gap.score, 2),
                    interval=_clipped(gap.interval, -most, most),
                    finding=finding(gap.interval, tolerance),
                    seeds=len(gap.draws),
                    seed_margin=round(gap.seed_margin, 2),
                    example_margin=round(sum(gap.example_margins) / 2, 2),
                )
