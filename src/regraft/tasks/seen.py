"""Which examples a saved model has already met, so that they are not taken for held out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from regraft.core.runs import MODEL, RESULTS, Run, open_labelled_run
from regraft.core.types import Array, Input
from regraft.tasks.copies import copy_key
from regraft.tasks.stored import DATA, read_task


def run_of(model: Path) -> Run | None:
    """The run that holds this model's folder, if it kept its examples."""
    run = model.resolve().parent
    whole = model.resolve().name == MODEL and (run / RESULTS).is_file() and (run / DATA).is_file()
    return open_labelled_run(run) if whole else None


def seen_by(run: Run | None, inputs: Sequence[Input], *, word_level: bool) -> Array:
    """Whether each input is a copy of one that the run's model was fitted or chosen on."""
    if run is None:
        return np.zeros(len(inputs), bool)
    task, splits = read_task(run.folder)
    theirs = [item for part in task.parts for item in part.inputs]
    if not run.results.tasks[0].model.refit:
        theirs = [theirs[index] for index in np.union1d(splits.train, splits.dev)]
    keys = {copy_key(item, word_level=task.word_level) for item in theirs}
    return np.array([copy_key(item, word_level=word_level) in keys for item in inputs])
