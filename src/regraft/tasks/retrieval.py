"""The documents of a retrieval task."""

import random
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from regraft.core.documents import Documents
from regraft.core.errors import InputError
from regraft.tasks.copies import copy_key
from regraft.tasks.task import Examples, Task


def relevant_in(grades: Mapping[str, int]) -> tuple[str, ...]:
    """The most relevant first."""
    return tuple(sorted((name for name in grades if grades[name] > 0), key=lambda n: -grades[n]))


def in_order(documents: Documents) -> Documents:
    """By falling id, which is how trec_eval orders documents whose scores are equal."""
    return _taken(documents, sorted(range(len(documents)), key=documents.ids.__getitem__)[::-1])


def with_answers_pooled(task: Task) -> Task:
    """From rows of a query and its answer. Every split's answers are searched for every query.

    A document is known by the file and the line where it first stands.
    """
    names: dict[str, str] = {}
    taken: set[str] = set()

    def name_of(text: str, place: str) -> str:
        if text not in names:
            while place in taken:
                place += "'"
            taken.add(names.setdefault(text, place))
        return names[text]

    def merged(examples: Examples) -> Examples:
        file, targets = PurePath(examples.source).name, list[Any](examples.targets)
        firsts: dict[str, int] = {}
        grades: dict[str, dict[str, int]] = {}
        for row, item in enumerate(examples.inputs):
            query = copy_key(item, word_level=False)
            firsts.setdefault(query, row)
            found = (name_of(text, f"{file}:{examples.lines[row]}") for text in targets[row])
            grades.setdefault(query, {}).update(dict.fromkeys(found, 1))
        own = examples.subset(list(firsts.values()))
        return replace(own, targets=list(map(tuple, grades.values())), grades=list(grades.values()))

    task = task.with_each_part(merged)
    if len(names) < 2:
        raise InputError(
            "every query has the same answer, which leaves nothing to search. Name another "
            "column with --label.",
            file=task.train.source,
        )
    source = "the answers of every split" if task.dev or task.tests else "the answers"
    documents = in_order(Documents(source, list(names.values()), list(names)))
    return replace(task, documents=documents)


def with_fewer_documents(task: Task, most: int, seed: int) -> Task:
    """Those that its queries have judged, and others at random up to `most` in all."""
    if task.documents is None or len(task.documents) <= most:
        return task
    judged = {name for part in task.parts for grades in part.grades or () for name in grades}
    kept = [row for row, name in enumerate(task.documents.ids) if name in judged]
    others = [row for row, name in enumerate(task.documents.ids) if name not in judged]
    kept += random.Random(seed).sample(others, max(0, most - len(kept)))
    return replace(task, documents=_taken(task.documents, sorted(kept)))


def _taken(documents: Documents, rows: list[int]) -> Documents:
    ids, texts = ([each[row] for row in rows] for each in (documents.ids, documents.texts))
    return Documents(documents.source, ids, texts)
