"""What the tables' access classes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table


@dataclass
class Rows:
    """One table, within one transaction."""

    connection: Connection
    now: float

    def _put(self, table: Table, **values: Any) -> None:
        """Insert or replace by primary key. Writers take turns, so this needs no dialect's upsert."""
        same = [column == values[column.name] for column in table.primary_key]
        if not self.connection.execute(table.update().where(*same), values).rowcount:
            self.connection.execute(table.insert(), values)


def holding_all(column: ColumnElement[str], words: Sequence[str]) -> list[ColumnElement[bool]]:
    return [column.contains(word.casefold(), autoescape=True) for word in words]
