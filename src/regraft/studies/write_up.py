"""What a study's results say of each arm: what it was, what it cost, and how it did."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean, median, mode
from typing import Any

import numpy as np
import torch

from regraft.core.results import Picks, rounded
from regraft.core.runs import Pretraining
from regraft.core.stamps import now, versions
from regraft.core.studies import ArmRecord, ArmRow, Pretrained, Sharing
from regraft.core.wording import listed
from regraft.encoders.devices import choose_device
from regraft.metrics.bootstrap import finding
from regraft.studies.design import Arm
from regraft.studies.effects import Scoresheet, measure_of
from regraft.studies.exams import Exam
from regraft.studies.lengths import operations_of
from regraft.studies.marking import DEV
from regraft.studies.running import Done
from regraft.studies.schedule import Schedule
from regraft.studies.study_file import StudyFile

FEWEST_TO_CORRELATE = 4


def compared(
    schedule: Schedule, done: Sequence[Done], file: StudyFile, warnings: Sequence[str]
) -> dict[str, Any]:
    """The fields of `StudyResults` that only finished runs can give."""
    sheet = Scoresheet(schedule.design, schedule.exams, done)
    write_up = _WriteUp(schedule, done, sheet)
    rows, picks = write_up.rows(file.tolerance)
    return {
        "command": "study",
        "created": now(),
        "versions": versions(),
        "device": str(choose_device(schedule.caller.device)),
        "threads": torch.get_num_threads(),
        "published": " ".join(file.published.split()),
        "tolerance": file.tolerance,
        "factors": schedule.design.factors,
        "arms": write_up.arms(),
        "measures": sheet.measures,
        "rows": rows,
        "picks": picks,
        "scores": sheet.scores(),
        "effects": sheet.effects(file.tolerance),
        "sharing": list(write_up.sharing()) if file.subwords else [],
        "warnings": [*warnings, *write_up.doubts()],
        "failures": schedule.mishaps.records(),
    }


class _WriteUp:
    def __init__(self, schedule: Schedule, done: Sequence[Done], sheet: Scoresheet) -> None:
        self._schedule, self._sheet, self._relative = schedule, sheet, schedule.store.relative
        self._done = {
            arm: own
            for arm in schedule.design.arms
            if (own := [each for each in done if each.entrant.arm is arm])
        }

    def arms(self) -> list[ArmRecord]:
        return [self._arm(arm, self._done.get(arm, [])) for arm in self._schedule.design.arms]

    def rows(self, tolerance: float) -> tuple[list[ArmRow], dict[str, Picks]]:
        """As in any run, picks and ties go by dev data."""
        rows, picks = list[ArmRow](), {}
        for exam in self._schedule.exams:
            key = measure_of(exam, DEV), None
            devs = {arm: own[key] for arm, own in self._sheet.spreads.items() if key in own}
            if not devs:
                continue
            best, first = max(devs, key=lambda arm: devs[arm].score), len(rows)
            for arm, dev in devs.items():
                gap = devs[best] - dev
                tied = arm is best or (bool(gap) and finding(gap.interval, tolerance) == "tied")
                rows.append(self._row(arm, exam, dev.score, tied))
            cheapest = min((row for row in rows[first:] if row.tied), key=lambda x: x.parameters)
            picks[exam.name] = Picks(best=first + list(devs).index(best), lean=rows.index(cheapest))
        return rows, picks

    def doubts(self) -> Iterator[str]:
        """Of runs that learned nothing, whose effects are then not those of their levels."""
        idle, collapsed, beaten = list[str](), list[str](), list[str]()
        for arm, done in self._done.items():
            runs = [x.pretraining for x in done if x.pretraining and not arm.setup.untrained]
            terms = [term for run in runs for term in _unlearned(run)]
            tasks = [
                task
                for each in done
                for task, marked in each.marks.items()
                if marked.chosen.collapsed
            ]
            lost = [task for x in done for task, own in x.marks.items() if own.run.best.baseline]
            if lost:
                beaten.append(f"{arm.name} at {listed(dict.fromkeys(lost))}")
            if terms:
                idle.append(f"{arm.name} at {listed(dict.fromkeys(terms))}")
            if tasks:
                collapsed.append(f"{arm.name} at {listed(dict.fromkeys(tasks))}")
        for found, what in (
            (idle, "pretraining was not clearly better than a trivial predictor"),
            (collapsed, "training collapsed to one answer"),
            (beaten, "a baseline with no encoder did better on dev data"),
        ):
            if found:
                yield f"Under one seed or more, {what}: {'; '.join(found)}."

    def sharing(self) -> Iterator[Sharing]:
        """Under each arm's first seed."""
        for arm, (first, *_) in self._done.items():
            for trial in first.entrant.trials:
                task, name = trial.sat.task, first.entrant.encoder
                if len(task.tests) < 2 or task.name not in first.marks:
                    continue
                seen = self._schedule.gauge.pieces(name, task, task.train.inputs).keys() - {-1}
                types, tokens = {}, {}
                for split, examples in task.tests.items():
                    own = self._schedule.gauge.pieces(name, task, examples.inputs) or Counter([-1])
                    types[split] = round(100 * len(own.keys() & seen) / len(own), 2)
                    shared = sum(own[piece] for piece in own.keys() & seen)
                    tokens[split] = round(100 * shared / own.total(), 2)
                others = list(task.tests)[1:]
                scores = [self._sheet.score(arm, measure_of(trial.exam, x)).score for x in others]
                found = _correlation([types[split] for split in others], scores)
                yield Sharing(
                    arm=arm.name,
                    task=task.name,
                    types=types,
                    tokens=tokens,
                    correlation=found and round(found[0], 2),
                    interval=found and rounded(found[1:]),
                )

    def _arm(self, arm: Arm, done: Sequence[Done]) -> ArmRecord:
        runs = [each.pretraining for each in done if each.pretraining]
        recipe = runs[0].results.settings if runs else {}
        settings = arm.settings() | {f"pretrain.{name}": value for name, value in recipe.items()}
        if runs:  # The recipe has these in full.
            settings["pretrain.objectives"] = {x.name: x.weight for x in runs[0].results.tasks}
            settings.pop("pretrain.objective", None)
            settings.pop("pretrain.steps", None)
        trained = runs if not arm.setup.untrained else []
        warnings = [
            warning
            for run in trained
            for warning in (
                *run.results.warnings,
                *(w for x in run.results.tasks for w in x.warnings),
            )
        ]
        known = {warning for exam in self._schedule.exams for warning in exam.task.warnings}
        warnings += [
            f"{task}: {warning.removeprefix(each.entrant.encoder).lstrip(':, ')}"
            for each in done
            for task, marked in each.marks.items()
            for warning in marked.run.results.tasks[0].warnings
            if warning not in known
        ]
        gauge = self._schedule.gauge
        return ArmRecord(
            name=arm.name,
            levels=dict(arm.levels),
            settings=settings,
            parameters=gauge.parameters(done[0].entrant.encoder) if done else None,
            width=gauge.width_and_depth(done[0].entrant.encoder)[0] if done else None,
            pretrained=self._pretrained(arm, trained) if trained else None,
            random=any(trial.random for each in done for trial in each.entrant.trials),
            warnings=list(dict.fromkeys(warnings)),
        )

    def _pretrained(self, arm: Arm, runs: Sequence[Pretraining]) -> Pretrained:
        courses = [run.results.training for run in runs]
        tokens = mean(course.positions for course in courses)

        def losses(method: str) -> dict[str, float]:
            rows = [row for run in runs for row in run.results.rows if row.method == method]
            names = dict.fromkeys(row.task for row in rows)
            return {x: round(mean(row.test for row in rows if row.task == x), 4) for x in names}

        return Pretrained(
            steps=round(mean(course.curve[-1].step for course in courses)),
            chosen_steps=[course.chosen_step for course in courses],
            tokens=round(tokens),
            operations=operations_of(runs[0], self._schedule.gauge) * tokens / courses[0].positions,
            epochs=round(mean(course.epochs for course in courses), 4),
            words=self._schedule.courses[arm].words,
            seconds=round(mean(course.seconds for course in courses), 1),
            losses=losses("trained"),
            trivial=losses("trivial"),
            runs=[self._relative(run.folder) for run in runs],
        )

    def _row(self, arm: Arm, exam: Exam, dev: float, tied: bool) -> ArmRow:
        marks = [each.marks[exam.name] for each in self._done[arm] if exam.name in each.marks]
        chosen, run = [each.chosen for each in marks], marks[0].run
        tests = {name: self._sheet.score(arm, measure_of(exam, name)) for name in exam.task.tests}
        first = next(iter(tests.values()))
        baseline = max((row for row in run.rows if row.baseline), key=lambda x: x.dev, default=None)
        layers = [row.layer for row in chosen if row.layer is not None]
        training = chosen[0].training if arm.job == "tune" else None
        return ArmRow(
            task=exam.name,
            encoder=arm.name,
            layer=mode(layers),
            layers=layers,
            method=chosen[0].method,
            baseline=False,
            dev=round(dev, 2),
            test=first.score,
            interval=first.interval,
            tests={name: each.score for name, each in tests.items()},
            tied=tied,
            parameters=round(mean(row.parameters for row in chosen)),
            latency_ms=round(median(row.latency_ms for row in chosen), 3),
            predictions=self._relative(run.folder / chosen[0].predictions),
            examples=run.results.tasks[0].sizes["train"],
            steps=training.steps if training else None,
            baseline_method=baseline.method if baseline else None,
            baseline_test=round(mean(baseline.tests.values()), 2) if baseline else None,
            runs=list(dict.fromkeys(self._relative(each.run.folder) for each in marks)),
        )


def _unlearned(run: Pretraining) -> list[str]:
    trained = {row.task: row.dev for row in run.results.rows if row.method == "trained"}
    trivial = (row for row in run.results.rows if row.method == "trivial")
    return [row.task for row in trivial if row.tied or row.dev < trained[row.task]]


def _correlation(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float] | None:
    """Pearson's, and the ends of Fisher's 95% interval."""
    if len(xs) < FEWEST_TO_CORRELATE or min(len(set(xs)), len(set(ys))) < 2:
        return None
    found = float(np.clip(np.corrcoef(xs, ys)[0, 1], -0.9999, 0.9999))
    centre, margin = math.atanh(found), 1.96 / math.sqrt(len(xs) - 3)
    return found, math.tanh(centre - margin), math.tanh(centre + margin)
