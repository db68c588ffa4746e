"""Dependency trees in a table: which columns hold them, and whether each row's is well formed."""

from collections.abc import Callable, Sequence
from sys import intern

from regraft.core.arcs import spell_arc, words_in_cycle
from regraft.core.errors import InputError
from regraft.core.wording import listed
from regraft.data.conll import word_lines
from regraft.data.table import Cell, Row, quoted
from regraft.tasks.cells import LeftOut, cell_at, items_of, spelling
from regraft.tasks.tables.survey import Column, Survey

_HEAD_NAMES = {"head", "heads", "governor", "governors", "head ids", "dep head", "dep heads"}
_RELATION_NAMES = (
    {"deprel", "deprels"},
    {"relation", "relations", "rel", "rels", "dep", "dep label", "dep labels"},
    {"deps", "label", "labels"},
)
_UNANNOTATED = {"_", ""}


def name_a_tree(label: Sequence[Column]) -> bool:
    """Whether these `--label` columns ask for a tree, with no `--kind` to say so."""
    if len(label) == 2:
        return all(column.shape == "list" for column in label) and any(map(_is_heads, label))
    return len(label) == 1 and label[0].shape == "list" and label[0].key in _HEAD_NAMES


def arc_columns(survey: Survey, given: Sequence[Column]) -> list[Column] | None:
    """The heads and then the relations, of which either or both may be `given`."""
    if len(given) > 2:
        raise InputError("a tree takes two --label columns: the heads and the relations.")
    if len(given) == 2:
        return sorted(given, key=lambda column: not _is_heads(column))
    pool = [*given, *(column for column in survey.columns if column not in given)]
    named = (column for column in pool if column.key in _HEAD_NAMES)
    if given and _holds_heads(given[0]):
        heads: Column | None = given[0]
    else:
        heads = next(named, None) or next(filter(_holds_heads, pool), None)
    if heads is None:
        return None
    relations = [column for column in given if column is not heads]
    relations += [column for names in _RELATION_NAMES for column in pool if column.key in names]
    if not survey.table.named:
        relations += survey.columns[heads.index + 1 :]
    return next(([heads, column] for column in relations if column is not heads), None)


def _is_heads(column: Column) -> bool:
    return column.key in _HEAD_NAMES or _holds_heads(column)


def _holds_heads(column: Column) -> bool:
    def is_tree(cell: Cell) -> bool:
        heads = [_head(item) for item in items_of(cell)]
        in_range = all(head is not None and 0 <= head <= len(heads) for head in heads)
        return in_range and heads.count(0) == 1 and heads != list(range(len(heads)))

    return column.shape != "number" and 2 * sum(map(is_tree, column.values)) > len(column.values)


def _head(cell: Cell) -> int | None:
    text = spelling(cell).strip()
    return int(text) if len(text) < 10 and text.removeprefix("-").isdecimal() else None


class TreeReader:
    """A row's arcs. A broken tree is an error, since it often means that all heads are shifted."""

    def __init__(
        self,
        survey: Survey,
        columns: Sequence[Column],
        spell: Callable[[Sequence[Cell]], tuple[str, ...]],
    ) -> None:
        """`columns` holds the words, the heads and the relations."""
        self._survey, self._columns, self._spell = survey, columns, spell
        self._numbered = survey.table.sentences and survey.table.columns[0] == "id"

    def __call__(self, row: Row) -> tuple[str, ...]:
        return tuple(map(intern, map(spell_arc, *self.parts(row))))

    def parts(self, row: Row) -> tuple[list[int], tuple[str, ...]]:
        """The heads and the relations."""
        words, cells, relations = (items_of(cell_at(row[1], c.index)) for c in self._columns)
        if _UNANNOTATED.issuperset(map(spelling, cells)):
            raise LeftOut("no label")
        if not len(words) == len(cells) == len(relations):
            raise LeftOut("the words, the heads and the relations differ in number")
        if self._numbered:
            self._check_numbering(row)
        heads, names = self._heads(row, cells), self._spell(relations)
        if "" in names:
            raise LeftOut("a word has no relation")
        if heads.count(0) > 1:
            self._survey.notes.remark("a tree has several roots, and a model gives one", row[0])
        return heads, names

    def _check_numbering(self, row: Row) -> None:
        for word, stated in enumerate(row[1][0], 1):
            if stated != str(word):
                raise self._error(
                    row,
                    word,
                    f"word {word} of its sentence is numbered {quoted(stated)}. Number the words "
                    "from 1, and put a blank line after each sentence.",
                )

    def _heads(self, row: Row, cells: Sequence[Cell]) -> list[int]:
        heads = []
        for word, cell in enumerate(cells, 1):
            head = _head(cell)
            if head is None or not 0 <= head <= len(cells) or head == word:
                cause = "the word itself" if head == word else "outside the sentence"
                raise self._error(
                    row,
                    word,
                    f"the head of word {word} is {quoted(spelling(cell))}, which is "
                    f"{'not a whole number' if head is None else cause}. Give another word's "
                    f"position, from 1 to {len(cells)}, or 0 for the root.",
                )
            heads.append(head)
        if cycle := words_in_cycle(heads):
            raise self._error(
                row,
                min(cycle),
                f"the heads of words {listed(map(str, sorted(cycle)))} form a cycle. "
                "Change one, so that every word leads to the root, 0.",
            )
        return heads

    def _error(self, row: Row, word: int, message: str) -> InputError:
        line = word_lines(row)[word - 1] if self._survey.table.sentences else row[0]
        return self._survey.notes.error(message, line)
