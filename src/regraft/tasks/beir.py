"""A BEIR data set as a task: queries, with the documents that are relevant to each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from regraft.core.documents import ITSELF
from regraft.core.errors import InputError
from regraft.core.wording import counted
from regraft.data.beir import Beir
from regraft.data.sources import Data, open_table
from regraft.data.splits import ROLES
from regraft.data.table import Hints, Notes, Table, name_key
from regraft.metrics.names import chosen_metric
from regraft.tasks.cells import cell_at, number_of, spelling
from regraft.tasks.copies import copy_key
from regraft.tasks.documents import read_records
from regraft.tasks.reading import Reading
from regraft.tasks.retrieval import in_order, relevant_in
from regraft.tasks.task import Examples, Task

_COLUMNS = ("query-id", "corpus-id", "score")
_FOR_TABLES = {"text": "text", "label": "label", "slice": "slices", "group": "group"}
_FOR_TABLES |= {"time": "time", "task": "task", "positive": "positive", "mark": "marks"}
_FOR_TABLES |= {"option": "options", "format": "format", "separator": "separator", "sheet": "sheet"}


def load_beir(beir: Beir, dev: Data | None, tests: Mapping[str, Data], reading: Reading) -> Task:
    """`dev` and `tests` are files of judgements, in place of the folder's own."""
    reader, own = _Reader(beir, reading), dict(beir.judgements)
    main = next(role for role in ROLES if role in own)
    train = reader.examples(own.pop(main))
    dev = own.get("dev") if dev is None else dev
    tests = tests or ({"test": own["test"]} if "test" in own else {})
    held = {name: reader.examples(each) for name, each in tests.items()}
    if main == "test" and not held:
        train, held["test"] = _halves(train)
        reader.notes[-1].say(
            "all of the queries are for testing, so half of them choose and the other half test. "
            "`regraft evaluate` scores an encoder on all."
        )
    return reader.task(train, None if dev is None else reader.examples(dev), held)


def load_beir_to_score(beir: Beir, reading: Reading) -> Task:
    """Its test queries, or else its dev or training ones, are in `Task.train`."""
    reader = _Reader(beir, reading)
    return reader.task(reader.examples([*beir.judgements.values()][-1]), None, {})


class _Reader:
    def __init__(self, beir: Beir, reading: Reading) -> None:
        flags = [f"--{flag}" for flag, field in _FOR_TABLES.items() if getattr(reading, field)]
        flags += [f"--kind {reading.kind}"] * (reading.kind not in (None, "retrieval"))
        if flags:
            raise InputError(
                f"is in BEIR's layout for retrieval, so {flags[0]} does not apply. Leave it out.",
                file=beir.name,
            )
        self._name, self._metric = beir.name, chosen_metric(reading.metric, "retrieval")
        self._hints = Hints(names=_COLUMNS, words=False, encoding=reading.encoding)
        self.notes: list[Notes] = []
        queries = read_records(beir.queries, self.notes, reading.encoding)
        self._queries = dict(zip(queries.ids, queries.texts, strict=True))
        self._documents = in_order(read_records(beir.corpus, self.notes, reading.encoding))
        self._texts = dict(zip(self._documents.ids, self._documents.texts, strict=True))
        self._seen: set[str] = set()

    def task(self, train: Examples, dev: Examples | None, tests: dict[str, Examples]) -> Task:
        return Task(
            name=self._name,
            kind="retrieval",
            metric=self._metric,
            text=("query",),
            label=("document",),
            train=train,
            dev=dev,
            tests=tests,
            documents=self._documents,
            warnings=tuple(message for each in self.notes for message in each.messages()),
        )

    def examples(self, judgements: Data) -> Examples:
        table = open_table(judgements, self._hints)
        self.notes.append(notes := table.notes)
        grades: dict[str, dict[str, int]] = {}
        lines: dict[str, int] = {}
        for line, query, document, grade in _judgements(table):
            if not self._queries.get(query):
                notes.leave_out("the query is not among the queries, or is blank", line)
                continue
            if grade > 0 and document not in self._texts:
                notes.remark("a relevant document is not in the corpus, so is never found", line)
            lines.setdefault(query, line)
            grades.setdefault(query, {}).update({document: grade} if grade > 0 else {})
        for query in [query for query, own in grades.items() if not own]:
            notes.leave_out("the query has no relevant document", lines.pop(query))
            del grades[query]
        if not any(document in self._texts for own in grades.values() for document in own):
            raise notes.error("no judgement joins one of the queries to one of the documents.")
        self._pass_over_selves(grades, notes)
        inputs = [(self._queries[query],) for query in grades]
        keys = {copy_key(item, word_level=False) for item in inputs}
        if copies := len(keys & self._seen):
            notes.say(f"queries that an earlier split has too, case and spacing aside: {copies:,}.")
        self._seen |= keys
        return Examples(
            source=notes.source,
            inputs=list(inputs),
            targets=list(map(relevant_in, grades.values())),
            lines=list(lines.values()),
            grades=list(grades.values()),
            ids=list(grades),
            format="BEIR",
            left_out=notes.left_out,
        )

    def _pass_over_selves(self, grades: dict[str, dict[str, int]], notes: Notes) -> None:
        selves = [
            query
            for query, own in grades.items()
            if query not in own and self._texts.get(query, "").endswith(self._queries[query])
        ]
        for query in selves:
            grades[query][query] = ITSELF
        if selves:
            notes.say(f"{counted(len(selves), 'document')} passed over for being the query itself.")


def _judgements(table: Table) -> Iterator[tuple[int, str, str, int]]:
    """TREC's files have spaces between their cells, and one more of them after the query."""
    notes, keys = table.notes, [name_key(name).replace(" ", "-") for name in table.columns]
    named = [keys.index(name) for name in _COLUMNS] if set(_COLUMNS) <= set(keys) else None
    for line, cells in table.rows:
        parts = [spelling(cell_at(cells, at)).strip() for at in named or range(len(cells))]
        parts = list(filter(None, parts if parts[1:] else "".join(parts).split()))
        if not parts:
            continue
        grade = number_of(parts[-1]) if len(parts) in (3, 4) else None
        if grade is None or not grade.is_integer():
            raise notes.error("a judgement is a query's id, a document's and a whole number.", line)
        yield line, parts[0], parts[-2], int(grade)


def _halves(examples: Examples) -> tuple[Examples, Examples]:
    """Every other query, whatever the seed. Copies stay together."""
    numbers: dict[str, int] = {}
    keys = (copy_key(item, word_level=False) for item in examples.inputs)
    sides = [numbers.setdefault(key, len(numbers)) % 2 for key in keys]
    if len(numbers) < 2:
        raise InputError("has one query, which cannot both choose and test.", file=examples.source)
    first, second = (
        examples.subset([row for row, own in enumerate(sides) if own == side]) for side in (0, 1)
    )
    return first, replace(second, left_out={})
