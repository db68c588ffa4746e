"""Answers in a passage: which columns hold the question, the passage and the answers."""

from collections.abc import Sequence

from regraft.core.types import Span
from regraft.data.table import Cell, Notes, Unlabelled, is_blank, name_key
from regraft.tasks.cells import TRUE, LeftOut, cell_at, list_of, number_of, spelling, text_of
from regraft.tasks.tables.survey import Column, Survey
from regraft.text.places import occurrences

_QUESTIONS = ("question", "query")
_PASSAGES = ("context", "passage", "paragraph", "article", "document", "text", "story")
_ANSWERS = ("answers", "answers.text", "answer", "answer.text", "answer text")
_STARTS = ("answers.answer start", "answer.answer start", "answer start")


def _first_named(survey: Survey, names: Sequence[str]) -> Column | None:
    by_name = {name_key(column.name): column for column in survey.columns}
    return next((by_name[name] for name in names if name in by_name), None)


def question_and_passage(survey: Survey) -> list[Column]:
    found = [_first_named(survey, names) for names in (_QUESTIONS, _PASSAGES)]
    return list(filter(None, found)) if all(found) else []


def answers_column(survey: Survey) -> Column | None:
    return _first_named(survey, _ANSWERS)


def share_within(answers: Column, passages: Column) -> float:
    """Of the sampled rows that have an answer, those whose first is in their passage."""
    found = [
        bool(occurrences(text_of(passage), given[0][0]))
        for cell, passage in zip(answers.cells, passages.cells, strict=True)
        if (given := answers_in(cell, text_of(passage)))
    ]
    return sum(found) / max(1, len(found))


class AnswerReader:
    """A row's accepted answers, and the characters of those that its passage holds."""

    def __init__(self, survey: Survey, column: Column) -> None:
        self._column, self._notes = column, survey.notes
        self._starts = _first_named(survey, _STARTS)
        self._impossible = _first_named(survey, ["is impossible"])

    def __call__(
        self, line: int, cells: Sequence[Cell], passage: str
    ) -> tuple[tuple[str, ...], tuple[Span, ...]]:
        cell, starts, impossible = (
            column and cell_at(cells, column.index)
            for column in (self._column, self._starts, self._impossible)
        )
        if spelling(impossible).strip().casefold() in TRUE:
            return (), ()
        if is_blank(cell) or isinstance(cell, Unlabelled):
            raise LeftOut("no label; an empty list, [], says that there is no answer")
        given = answers_in(cell, passage, starts)
        if not given and list_of(cell):
            raise LeftOut("an answer has no text")
        spans = [_placed(text, start, passage, self._notes, line) for text, start in given]
        return tuple(dict.fromkeys(text for text, _ in given)), tuple(filter(None, spans))


def answers_in(cell: Cell, passage: str, starts: Cell = None) -> list[tuple[str, float | None]]:
    """Each answer's text and start, from a text, a list of them, or objects as SQuAD has."""
    items = None if isinstance(cell, str) and cell in passage else list_of(cell)
    if items is None and isinstance(cell, str) and cell.startswith("{"):
        for inner in list_of(f"[{cell}]") or ():
            if isinstance(inner, dict):
                return answers_in(inner.get("text"), passage, inner.get("answer_start"))
    places = list_of(starts) or [starts]
    found = []
    for number, item in enumerate([cell] if items is None else items):
        start = places[number] if number < len(places) else None
        fields = item if isinstance(item, dict) else {"text": item, "start": start}
        start = fields.get("answer_start", fields.get("start"))
        found.append((spelling(fields.get("text")), number_of(start)))
    return [(text, start) for text, start in found if text.strip()]


def _placed(text: str, start: float | None, passage: str, notes: Notes, line: int) -> Span | None:
    if start is not None and start >= 0 and passage.startswith(text, int(start)):
        return int(start), int(start) + len(text), text
    if not (found := occurrences(passage, text)):
        notes.remark("an answer is not in its passage, so it is scored but not learnt", line)
        return None
    if start is not None:
        notes.remark("an answer is not at its offset, so the nearest place is taken", line)
    elif found[1:]:
        notes.remark("an answer with no offset is in several places; the first is taken", line)
    return (*min(found, key=lambda place: abs(place[0] - (start or 0))), text)
