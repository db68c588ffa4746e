"""The answers of every model as rows of results, with their files of predictions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regraft.core.files import write_text
from regraft.core.multitask import Grade, Method, Sample, Total
from regraft.core.questions import Answer
from regraft.core.results import rounded
from regraft.metrics.bootstrap import Resampled, interval_of_sum
from regraft.multitasking.exams import DEV, Paper, reported, splits_of
from regraft.multitasking.windows import mean_sources
from regraft.tasks.questions.scoring import tally, units
from regraft.tasks.questions.task import Questions, QuestionTask
from regraft.tasks.questions.trivial import trivial

TOLERANCE = 1.0
SAMPLES, SHOWN_CHARACTERS = 4, 600


class Examinee(NamedTuple):
    name: str
    parameters: int
    paper: Paper


def trivial_examinee(task: QuestionTask) -> Examinee:
    found = {name: trivial(task, each) for name, each in splits_of(task).items()}
    answers = {name: [Answer(answer=each) for each in own] for name, (_, own) in found.items()}
    return Examinee(found[reported(task)][0], 0, Paper(answers=answers))


def resampled(
    task: QuestionTask, questions: Questions, answers: Sequence[Sequence[Answer]], seed: int
) -> Resampled:
    tallies = [tally(task, questions, [each.answer for each in own]) for own in answers]
    return Resampled(tallies, units(questions), seed)


def grades(
    task: QuestionTask, examinees: Mapping[Method, Examinee], folder: Path, stem: str, seed: int
) -> list[Grade]:
    """Each row's predictions go in `folder`, in a file whose name starts with `stem`."""
    splits, shown = splits_of(task), reported(task)
    papers, joint = [each.paper for each in examinees.values()], list(examinees).index("joint")
    on = {
        name: resampled(task, questions, [paper.answers[name] for paper in papers], seed)
        for name, questions in splits.items()
    }
    dev, test, rows = on.get(DEV, on[shown]), on[shown], []
    best = int(np.argmax(dev.scores))
    for place, (method, (name, parameters, paper)) in enumerate(examinees.items()):
        file = f"{stem}-{method}.jsonl"
        write_text(folder / file, "".join(_lines(splits, paper)))
        among, sources = paper.among_choices, mean_sources(paper.answers[shown])
        rows.append(
            Grade(
                task=task.name,
                encoder=name,
                layer=None,
                method=method,
                baseline=method == "trivial",
                dev=round(dev.scores[place], 2),
                test=round(test.scores[place], 2),
                tests={key: round(own.scores[place], 2) for key, own in on.items() if key != DEV},
                interval=rounded(test.interval(place)),
                tied=dev.standing(best, place, TOLERANCE) in ("best", "tied"),
                behind=None if place == joint else rounded(test.difference(joint, place)),
                among_choices=_score(task, splits[shown], among) if among else None,
                sources=sources and {key: round(v, 4) for key, v in sources._asdict().items()},
                parameters=parameters,
                latency_ms=paper.latency_ms,
                predictions=file,
            )
        )
    return rows


def totals(rows: Sequence[Grade]) -> list[Total]:
    """Of these rows, by method."""
    found = []
    for method in dict.fromkeys(row.method for row in rows):
        own = [row for row in rows if row.method == method]
        dev, test = round(sum(row.dev for row in own), 2), round(sum(row.test for row in own), 2)
        interval = interval_of_sum([(row.test, row.interval) for row in own])
        found.append(Total(method=method, dev=dev, test=test, interval=interval))
    return found


def samples(task: QuestionTask, paper: Paper) -> list[Sample]:
    """Evenly spaced, and so not picked for being right. Test answers are left unread."""
    split = DEV if task.dev else reported(task)
    rows, answers = splits_of(task)[split].rows, paper.answers[split]
    return [
        Sample(
            question=_shortened(rows[place].question),
            context=_shortened(rows[place].context),
            wanted=_shortened(rows[place].answers[0]),
            written=_shortened(answers[place].answer),
        )
        for place in np.unique(np.linspace(0, len(rows) - 1, SAMPLES, dtype=int))
    ]


def _score(task: QuestionTask, questions: Questions, answers: Sequence[Answer]) -> float:
    return round(tally(task, questions, [each.answer for each in answers]).score, 2)


def _shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"


def _lines(splits: Mapping[str, Questions], paper: Paper) -> Iterator[str]:
    for name, questions in splits.items():
        for row, line, answer in zip(
            questions.rows, questions.lines, paper.answers[name], strict=True
        ):
            record = {"split": name, "line": line, "gold": list(row.answers), **answer.to_dict()}
            yield json.dumps(record, ensure_ascii=False) + "\n"
