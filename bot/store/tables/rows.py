"""What the tables' access classes share."""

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


def holding(column: ColumnElement[str], word: str) -> ColumnElement[bool]:
    return column.contains(word.casefold(), autoescape=True)
