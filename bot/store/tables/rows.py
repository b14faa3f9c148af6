"""What the tables' access classes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Executable, Table, bindparam, select


@dataclass
class Rows:
    """One table, within one transaction."""

    connection: Connection
    now: float

    def _put(self, table: Table, **values: Any) -> None:
        """Insert or replace by primary key. Writers take turns, so this needs no dialect's upsert."""
        update, insert = _build_update_and_insert(table)
        keys = {f"same_{column.name}": values[column.name] for column in table.primary_key}
        if not self.connection.execute(update, values | keys).rowcount:
            self.connection.execute(insert, values)

    def _values(self, column: Column[Any], where: Column[Any], equals: object) -> Sequence[Any]:
        return self.connection.scalars(_build_lookup(column, where), {"value": equals}).all()


# Building a statement takes longer than running it, so the commonest are built once.
@cache
def _build_lookup(column: Column[Any], where: Column[Any]) -> Executable:
    return select(column).where(where == bindparam("value"))


@cache
def _build_update_and_insert(table: Table) -> tuple[Executable, Executable]:
    same = [column == bindparam(f"same_{column.name}") for column in table.primary_key]
    return table.update().where(*same), table.insert()


def holding(column: ColumnElement[str], word: str) -> ColumnElement[bool]:
    """Return the condition that a column of case-folded text contains this word."""
    return column.contains(word.casefold(), autoescape=True)
