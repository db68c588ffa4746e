"""One source of sentence pairs: aligned files, a table of two or three texts, or a labelled one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from regraft.core.errors import InputError
from regraft.core.types import Input, Target
from regraft.corpus.opening import open_text
from regraft.corpus.reading import TextReading
from regraft.data.sources import Data, open_table, splits_of, stem_of
from regraft.data.splits import ROLES, Role
from regraft.tasks.cells import cell_at, text_of
from regraft.tasks.loading import load_task
from regraft.tasks.reading import ColumnRef, Reading
from regraft.tasks.tables import roles
from regraft.tasks.tables.split_column import role_in_column, split_column
from regraft.tasks.tables.survey import Column, Survey

NO_LABEL = "none"
_FIRST_NAMES = {"anchor", "query", "question", "premise"}
_TRIPLET_NAMES = (
    _FIRST_NAMES | {"sentence", "text", "sent0"},
    {"positive", "pos", "sent1"},
    {"negative", "neg", "hard negative", "hard neg"},
)


@dataclass(frozen=True, kw_only=True)
class PairReading:
    """Whatever is left out is inferred."""

    text: Sequence[ColumnRef] = ()
    """Two columns, or three: a text, a like one and an unlike one."""
    label: ColumnRef | None = None
    positive: str | None = None
    encoding: str | None = None


@dataclass(kw_only=True)
class PairSource:
    name: str
    inputs: dict[Role, list[Input]]
    """Two texts each, or three."""
    targets: dict[Role, list[Target]] = field(default_factory=dict)
    positive: str | None = None
    columns: Sequence[str] = ()
    warnings: Sequence[str] = ()


def aligned_pairs(
    data: Sequence[Data], dev: Sequence[Data], test: Sequence[Data], reading: PairReading
) -> PairSource | None:
    """None unless the sources are files that match line by line, such as `a.src` and `a.tgt`."""
    text = None
    with suppress(InputError):  # Read as a table, it gets an error that suits a table.
        how = TextReading(encoding=reading.encoding, parallel=True)
        text = open_text(data, dev=dev or None, test=test or None, reading=how)
    if text is None or not text.is_aligned:
        return None
    inputs: dict[Role, list[Input]] = {
        role: [
            (line.text.strip(), other.strip())
            for line in text.documents(role)
            for other in line.translations.values()
        ]
        for role in ROLES
    }
    return PairSource(name=text.name, inputs=inputs, warnings=text.warnings)


def table_pairs(data: Data, dev: Data | None, test: Data | None, how: PairReading) -> PairSource:
    found, reading = splits_of(data), Reading.of(encoding=how.encoding)
    survey = Survey(open_table(found.train, reading.hints()))
    texts = _text_columns(survey, how.text)
    # With the texts among them, it passes over ids and the like even if there is nothing else.
    others = roles.without_bookkeeping([*texts, *roles.label_candidates(survey, texts)])
    others = [column for column in others if column not in (*texts, split_column(survey))]
    if how.label != NO_LABEL and len(texts) == 2 and (how.label is not None or others):
        names: list[ColumnRef] = [
            each.name if survey.table.named else each.index + 1 for each in (*texts, *others)
        ]
        label = names[2] if how.label is None and len(others) == 1 else how.label
        reading = Reading.of(text=names[:2], label=label, encoding=how.encoding)
        return _labelled(data, dev, test, reading)
    source = PairSource(name=stem_of(data), inputs=_rows(survey, texts))
    source.columns, warnings = [each.name for each in texts], survey.notes.messages()
    held: dict[Role, Sequence[Data]] = {
        "dev": found.dev if dev is None else [dev],
        "test": found.tests if test is None else [test],
    }
    for role, files in held.items():
        if files and role in source.inputs:
            del source.inputs[role]
            warnings.append(f"{survey.notes.source}: its {role} rows give way to the {role} data.")
        for file in files:
            own = Survey(open_table(file, reading.hints()))
            named = [own.named(each.name) for each in texts] if survey.table.named else []
            columns = [each for each in named if each]
            if len(columns) < len(texts):
                columns = _text_columns(own, how.text)
            source.inputs.setdefault(role, []).extend(chain(*_rows(own, columns).values()))
            warnings += own.notes.messages()
    source.warnings = warnings
    return source


def _labelled(data: Data, dev: Data | None, test: Data | None, reading: Reading) -> PairSource:
    task = load_task(data, dev=dev, test=test, reading=reading)
    if task.kind not in ("class", "number") or not task.paired:
        raise InputError(
            f"is of kind {task.kind}, and a pair needs one class or one number. Name that column "
            f"with --label, or give --label {NO_LABEL} if every pair is of like texts.",
            file=task.train.source,
        )
    parts = zip(ROLES, [task.train, task.dev, *task.tests.values()], strict=False)
    present = {role: examples for role, examples in parts if examples}
    return PairSource(
        name=task.name,
        inputs={role: each.inputs for role, each in present.items()},
        targets={role: each.targets for role, each in present.items()},
        positive=task.positive,
        columns=(*task.text, *task.label),
        warnings=task.warnings,
    )


def _text_columns(survey: Survey, given: Sequence[ColumnRef]) -> list[Column]:
    if not survey.held:
        raise survey.notes.error("has no rows.")
    if len(given) not in (0, 2, 3):
        raise InputError("--text is given twice for pairs, or three times for triplets.")
    if given:
        return [survey.find(each, "--text") for each in given]
    named = [next((c for c in survey.columns if c.key in keys), None) for keys in _TRIPLET_NAMES]
    if named[0] and named[1]:
        return [each for each in named if each]
    if len(survey.columns) < 3 and not (survey.columns[1:] and all(map(_is_text, survey.columns))):
        raise survey.notes.error(
            "has one text to a row, and this objective learns from pairs. Give a table with two "
            "columns of text, or files that match line by line, such as train.src and train.tgt."
        )
    if len(survey.columns) == 2:
        return sorted(survey.columns, key=lambda column: column.key not in _FIRST_NAMES)
    return roles.text_columns(survey, [], 2)


def _is_text(column: Column) -> bool:
    few_words = column.shape == "category" and column.mean_words < 2
    numeric = column.shape == "number" or all(each.isdigit() for each in column.counts)
    return not (few_words or numeric or roles.is_named_label(column))


def _rows(survey: Survey, columns: Sequence[Column]) -> dict[Role, list[Input]]:
    rows: dict[Role, list[Input]] = {"train": []}
    split = split_column(survey)
    for line, cells in survey.held:
        texts = [text_of(cell_at(cells, column.index)).strip() for column in columns]
        if all(texts[:2]):
            role = role_in_column(text_of(cell_at(cells, split.index))) if split else None
            rows.setdefault(role or "train", []).append(tuple(filter(None, texts)))
        else:
            survey.notes.leave_out("a text is blank", line)
    filled = [each for each in rows.values() if each]
    return rows if filled[1:] else {"train": list(chain(*filled))}
