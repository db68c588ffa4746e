"""Tables to passages: which columns hold the text, its language, its code and its split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regraft.core.wording import listed
from regraft.corpus.languages import in_order, language_named, name_sides
from regraft.corpus.passages import Findings, Origin, Passage, parallel_passage, text_passages
from regraft.corpus.reading import TextReading
from regraft.data.conll import DOCUMENT_ID
from regraft.data.formats import find_format
from regraft.data.table import Cell, Hints, Table
from regraft.data.text import Text
from regraft.tasks.cells import cell_at, text_of, words_of
from regraft.tasks.tables import roles
from regraft.tasks.tables.split_column import role_in_column, split_column
from regraft.tasks.tables.survey import Column, Survey, shown

_HEADERS = ("text", "sentence", "label", "content", "body", "lang", "language")
_LANGUAGE_NAMES = ("lang", "language", "locale")
_CODE_NAMES = ("code", "control code", "genre", "domain", "category", "topic")


def table_hints(reading: TextReading) -> Hints:
    names = [name for name in (*reading.text, reading.code) if isinstance(name, str)]
    return Hints(encoding=reading.encoding, names=(*names, *reading.languages))


def table_format(text: Text, reading: TextReading) -> str | None:
    """None for running text. Prose has commas too, so those count only under a usual header."""
    names = (*_HEADERS, *table_hints(reading).names)
    found = find_format(text, Hints(plain=True, names=names))
    filled = [line.strip(" \r\n") for line in text.opening if line.strip()]
    tabs = [line.count("\t") for line in filled if not line.startswith("\t")]
    even = bool(tabs and tabs[0]) and tabs.count(tabs[0]) > 0.9 * len(filled) > 1
    if found != "lines":
        return found
    return "csv" if even else None


@dataclass(frozen=True, kw_only=True)
class Columns:
    text: list[Column]
    sides: list[str]
    """The language of each column of parallel text."""
    words: Column | None
    language: Column | None
    code: Column | None
    split: Column | None
    document: Column | None

    def __str__(self) -> str:
        columns = self.text or filter(None, [self.words])
        found = f"{'parallel ' * (len(self.sides) > 1)}text from {listed(c.name for c in columns)}"
        others = {"languages": self.language, "codes": self.code, "splits": self.split}
        return found + "".join(f", {use} from {c.name}" for use, c in others.items() if c)


def find_columns(survey: Survey, reading: TextReading) -> Columns:
    if not survey.held:
        raise survey.notes.error("has no rows.")
    language = _first_named(survey.columns, _LANGUAGE_NAMES)
    split = split_column(survey)
    code = None if reading.code is None else survey.find(reading.code, "--code")
    taken = [column for column in (language, split, code) if column]
    text, sides = _text_columns(survey, reading, taken)
    by_word = not sides and (survey.table.sentences or text[0].shape == "list")
    words = (text[0] if text and text[0].shape == "list" else None) if by_word else None
    if survey.table.sentences and not reading.text:
        words = roles.word_column(survey) or words
    return Columns(
        text=[column for column in text if column is not words],
        sides=sides,
        words=words,
        language=None if sides else language,
        code=(code or _code_column(survey, [*taken, *text])) if reading.codes else None,
        split=split if reading.splits else None,
        document=survey.named(DOCUMENT_ID),
    )


def _first_named(columns: Sequence[Column], names: Sequence[str]) -> Column | None:
    return next((c for name in names for c in columns if c.key == name and c.values), None)


def _language_of(column: Column, reading: TextReading) -> str | None:
    return _language(column.name.removeprefix("translation."), reading)


def _language(name: str, reading: TextReading) -> str | None:
    wanted = reading.languages
    return language_named(name, wanted) or language_named(name.lower(), wanted)


def _text_columns(
    survey: Survey, reading: TextReading, taken: list[Column]
) -> tuple[list[Column], list[str]]:
    """The columns, and their languages if they are those of parallel text."""
    free = [column for column in survey.columns if column not in taken and column.values]
    given = [survey.find(name, "--text") for name in reading.text]
    if len(given) == 1 or (not given and len(free) == 1):
        return given or free, []
    by_language = {
        language: column
        for column in given or free
        if (language := _language_of(column, reading))
        and column.shape != "number"
        and (column.shape == "prose" or column.key not in ("id", "no", "source", "target"))
    }
    if len(by_language) > 1:
        wanted = reading.languages or (list(by_language) if given else ())
        if not (sides := in_order(by_language, wanted)):
            raise survey.notes.error(f"has {listed(by_language)}, and no {listed(wanted)}.")
        return [by_language[side] for side in sides], sides
    if given:
        return given, list(name_sides(reading.languages))
    if survey.table.sentences:
        written = _first_named(free, ["text"])
        return [written or roles.word_column(survey) or roles.text_columns(survey, taken, 1)[0]], []
    two = len(free) == 2 == len(survey.columns)
    tabbed = survey.table.separator == "\t" and all(column.shape == "prose" for column in free)
    if two and (reading.parallel or tabbed) and not any(map(roles.is_named_label, free)):
        return free, list(name_sides(reading.languages))
    if reading.parallel:
        return roles.text_columns(survey, taken, 2), list(name_sides(reading.languages))
    words = roles.word_column(survey, taken)
    return [words] if words else roles.text_columns(survey, taken), []


def _code_column(survey: Survey, taken: list[Column]) -> Column | None:
    if survey.table.sentences:
        return _first_named(survey.columns, ["meta::genre", *_CODE_NAMES])
    free = [column for column in survey.columns if column not in taken and column.values]
    if named := _first_named(free, _CODE_NAMES[:2]) or roles.named_label(free):
        return named
    likely = roles.without_bookkeeping([c for c in free if c.shape in ("category", "number")])
    if len(likely) > 1 and not (named := _first_named(likely, _CODE_NAMES)):
        raise survey.notes.error(
            f"several columns could be the control code: {shown(likely)}. Name one with --code."
        )
    return named or next(iter(likely), None)


def table_passages(
    table: Table, origin: Origin, reading: TextReading, findings: Findings
) -> Iterator[Passage]:
    survey = Survey(table, streaming=True)
    columns, notes = find_columns(survey, reading), table.notes
    findings.ways[f"{table.format}, {columns}"] += 1
    by_row = reading.documents == "lines" or not (table.sentences or reading.documents == "files")
    before = None
    for line, cells in survey.rows:
        language = _cell(cells, columns.language).strip()
        own = origin._replace(
            language=(_language(language, reading) or language) if language else origin.language,
            code=(_cell(cells, columns.code).strip() or None) if columns.code else origin.code,
        )
        if origin.role == "train" and (split := _cell(cells, columns.split).strip()):
            if not (role := role_in_column(split)):
                notes.say("rows of a split other than train, dev and test are trained on.")
            own = own._replace(role=role or "train")
        if columns.code and own.code is None:
            notes.leave_out("there is no control code", line)
        elif len(columns.sides) > 1:
            yield from _translated(cells, columns, own, table, line)
        elif text := _text_in(cells, columns):
            own = own._replace(language=columns.sides[0]) if columns.sides else own
            document = own, _cell(cells, columns.document)
            text += "" if by_row else "\n"
            yield from text_passages(own, text, by_row or document != before, bool(columns.words))
            before = document
        elif any(text_of(cell).strip() for cell in cells):
            notes.leave_out("the text is blank", line)
    findings.take(notes)


def _cell(cells: Sequence[Cell], column: Column | None) -> str:
    return text_of(cell_at(cells, column.index)) if column else ""


def _text_in(cells: Sequence[Cell], columns: Columns) -> str:
    """A pair of texts makes two paragraphs. A sentence as written is preferred to its words."""
    texts = [text for column in columns.text if (text := _cell(cells, column)).strip()]
    if texts or not columns.words:
        return "\n".join(texts).replace("\r\n", "\n")
    return " ".join(words_of(cell_at(cells, columns.words.index))).strip()


def _translated(
    cells: Sequence[Cell], columns: Columns, origin: Origin, table: Table, line: int
) -> list[Passage]:
    """Records may each have their own languages, so a field that is absent is not a blank side."""
    present = {
        side: _cell(cells, column)
        for side, column in zip(columns.sides, columns.text, strict=True)
        if cell_at(cells, column.index) is not None
    }
    if not present and any(cells):
        table.notes.leave_out(f"there is no text in {listed(columns.sides)}", line)
    source, *targets = sides = list(present) if len(present) > 1 else columns.sides
    own = origin._replace(language=source, targets=tuple(targets))
    return parallel_passage(own, [present.get(side, "") for side in sides], table.notes, line)
