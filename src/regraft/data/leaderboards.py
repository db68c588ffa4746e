"""Predictions as the leaderboards of GLUE and SuperGLUE take them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from regraft.core.types import LabelValue

Answer = tuple[Any, LabelValue]
"""What the test file calls an example, and its label."""


def leaderboard_text(file: str, answers: Sequence[Answer]) -> str:
    if file.endswith(".tsv"):
        return "index\tprediction\n" + "".join(f"{index}\t{label}\n" for index, label in answers)
    nested = isinstance(first := answers[0][0], Mapping) and "answer" in first
    records = _by_passage(answers) if nested else _flat(answers)
    return "".join(json.dumps(record) + "\n" for record in records)


def _flat(answers: Sequence[Answer]) -> Iterator[dict[str, Any]]:
    """A query's number is its own, whichever passage it is about. AX-b quotes its numbers."""
    for index, label in answers:
        own = index.get("query", index) if isinstance(index, Mapping) else index
        yield {"idx": int(own) if str(own).isdecimal() else own, "label": label}


def _by_passage(answers: Sequence[Answer]) -> Iterator[dict[str, Any]]:
    passages: dict[int, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for index, label in answers:
        own = passages[index["paragraph"]][index["question"]]
        own.append({"idx": index["answer"], "label": label})
    for number, questions in passages.items():
        asked = [{"idx": question, "answers": own} for question, own in questions.items()]
        yield {"idx": number, "passage": {"questions": asked}}
