"""A table that was read to its end, so that many tasks can be made of one reading."""

from copy import deepcopy
from dataclasses import replace

from regraft.data.table import Table


class Held:
    def __init__(self, table: Table) -> None:
        self._rows = list(table.rows)
        self._table = table

    def table(self) -> Table:
        first = self._table
        return replace(
            first, columns=list(first.columns), rows=iter(self._rows), notes=deepcopy(first.notes)
        )
