"""`regraft inspect`: say how data is understood, without loading a model."""

from collections.abc import Sequence
from typing import Unpack

from regraft.data.sources import Data
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.summary import Inspection, summarise


def inspect(
    data: Data,
    *,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    **reading: Unpack[ReadingOptions],
) -> Inspection:
    """Read labelled data as `probe` would, and return its columns, labels and warnings."""
    return summarise(load_task(data, dev=dev, test=test, reading=Reading.of(**reading)))
