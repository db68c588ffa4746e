"""Reading documents: BEIR's records, or whatever a user gives a saved model to search."""

from collections.abc import Iterator

from regraft.core.documents import Documents
from regraft.core.wording import listed
from regraft.data.sources import Data, open_table
from regraft.data.table import Hints, Notes, Table, name_key, quoted
from regraft.tasks.cells import spelling, text_of

_IDS = tuple(map(name_key, ("_id", "id")))


def read_records(data: Data, notes: list[Notes], encoding: str | None) -> Documents:
    """Each has an `_id`, a `text` and perhaps a `title`."""
    table = open_table(data, Hints(verbatim=True, names=("text",), encoding=encoding))
    notes.append(table.notes)
    return _collected(table, _records(table, ["text"]))


def read_documents(data: Data, answers: str) -> tuple[Documents, list[str]]:
    """Also lines, or a table like the training data, whose column of `answers` may repeat one.

    Without ids, a document is known by the line where it first stands.
    """
    table = open_table(data, Hints(verbatim=True, plain=True, words=False, names=(answers, "text")))
    lines: dict[str, int] = {}
    records = (
        (line, name or str(line), text)
        for line, name, text in _records(table, [answers, "text"])
        if name or lines.setdefault(text, line) == line
    )
    return _collected(table, records), list(table.notes.messages())


def _records(table: Table, fields: list[str]) -> Iterator[tuple[int, str, str]]:
    """The line, id and text of each. The text is in the first of `fields`, or in the only one."""
    for line, cells in table.rows:
        keys = list(map(name_key, table.columns))
        record = dict(zip(keys, cells, strict=False))
        others = [key for key in keys if key not in (*_IDS, "title")] or keys
        named = [key for key in map(name_key, fields) if key in keys]
        if not named and others[1:]:
            raise table.notes.error(
                f"the documents are looked for in {' or '.join(dict.fromkeys(fields))}, and the "
                f"columns are {listed(table.columns)}. Rename the one that holds them.",
                line,
            )
        body = (named or others)[0]
        name = next((record[key] for key in _IDS if key in record and key != body), None)
        title = record.get("title") if body != "title" else None
        yield line, spelling(name).strip(), f"{text_of(title)} {text_of(record.get(body))}".strip()


def _collected(table: Table, records: Iterator[tuple[int, str, str]]) -> Documents:
    texts: dict[str, str] = {}
    for line, name, text in records:
        if not name:
            raise table.notes.error("a record here needs an _id and a text.", line)
        if name in texts:
            raise table.notes.error(f"the id {quoted(name)} is used twice. Give each one.", line)
        texts[name] = text
        if not text:
            table.notes.remark("the text is blank", line)
    if not texts:
        raise table.notes.error("has no rows.")
    return Documents(table.notes.source, list(texts), list(texts.values()))
