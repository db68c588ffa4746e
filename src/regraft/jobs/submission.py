"""`--submit`: a suite's hidden test sets, labelled by each task's chosen model."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import write_text
from regraft.core.scoreboard import Submission
from regraft.core.types import LabelValue
from regraft.data.leaderboards import leaderboard_text
from regraft.runtime.predictor import Prediction, Predictor
from regraft.tasks.cells import spelling
from regraft.tasks.suite_file import Submit
from regraft.tasks.suite_tasks import schema_of_task
from regraft.tasks.suites import Suite
from regraft.tasks.task import Task
from regraft.tasks.unlabelled import Item, read_bursts, read_ids

FOLDER, ARCHIVE = "submission", "submission.zip"


class Unlabelled(NamedTuple):
    form: Submit
    ids: list[Any]
    inputs: list[Item]


def read_hidden(suite: Suite) -> dict[str, list[Unlabelled]]:
    """By task. They are read before any fitting, so that a bad file shows at once."""
    if not suite.files:
        raise InputError(f"{suite.name} has no leaderboard. Leave out --submit.")
    found = {
        task.name: [_read(task, *each) for each in to_label]
        for task in suite.tasks
        if (to_label := suite.terms[task.name].to_label)
    }
    if not found:
        raise InputError(
            "--submit labels the official test files, and none lies beside these tasks' training "
            "data. Add them from the official download, or leave out --submit."
        )
    return found


def _read(task: Task, form: Submit, path: Path) -> Unlabelled:
    how: dict[str, Any] = {"trained": schema_of_task(task), "reading": form.reading()}
    inputs = list(chain.from_iterable(read_bursts(path, **how)))
    if not inputs:
        raise InputError("has no examples to label.", file=path)
    ids = [row if name is None else name for row, name in enumerate(read_ids(path, **how))]
    return Unlabelled(form, ids, inputs)


def label_hidden(
    run: Path, task: Task, predictor: Predictor, sets: Sequence[Unlabelled]
) -> Iterator[tuple[str, int]]:
    """Writes each file, and gives its name and how many predictions it has."""
    (run / FOLDER).mkdir(exist_ok=True)
    for form, ids, inputs in sets:
        predictions = []
        with progress.step(f"{task.name}: labelling for {form.file}", len(inputs)) as done:
            for prediction in predictor.stream(inputs):
                predictions.append(_label(prediction))
                done(1)
        labels = _in_form(predictions, task, form)
        answers = list(zip(ids, labels, strict=True))
        write_text(run / FOLDER / form.file, leaderboard_text(form.file, answers))
        yield form.file, len(answers)


def _label(prediction: Prediction) -> LabelValue | None:
    given = (prediction.value, prediction.label, prediction.answer)
    return next((each for each in given if each is not None), None)


def _in_form(predictions: list[LabelValue | None], task: Task, form: Submit) -> list[LabelValue]:
    """A leaderboard wants an answer to every example, and numbers within the task's scale."""
    counts = Counter(each for each in predictions if each is not None)
    if blanks := predictions.count(None):
        progress.warn(f"{form.file}: the commonest answer goes to {blanks:,} without text.")
    usual = max(counts, key=counts.__getitem__, default="")
    labels = [usual if each is None else each for each in predictions]
    if task.kind == "number":
        scale = cast(list[float], task.train.targets)
        low, high = min(scale), max(scale)
        return [round(min(max(float(each or 0), low), high), 3) for each in labels]
    return [form.spelling.get(spelling(each), each) for each in labels]


def pack(run: Path, suite: Suite, counts: Mapping[str, int]) -> Submission:
    with zipfile.ZipFile(run / ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in counts:
            archive.write(run / FOLDER / name, name)
    missing = [name for name in suite.files if name not in counts]
    return Submission(archive=ARCHIVE, files=dict(counts), missing=missing)
