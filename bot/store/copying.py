"""A whole store as rows, for backups and for moving to another database."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import Connection, MetaData, func, select

from bot.store import schema
from bot.store.tables.columns import audit, handoffs, metadata

Row = Mapping[str, Any]
_BATCH = 500
_LEFT_OUT = ("alembic_version", "leases", "sessions")  # a copy would bring back sessions that have ended since


def tables(connection: Connection) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yield each table with its rows, which must be read before the next table is asked for."""
    (stored := MetaData()).reflect(connection)  # as they are, which may be as an earlier release made them
    for name, table in stored.tables.items():
        if name not in _LEFT_OUT:
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
            yield name, map(dict, connection.execute(query).mappings())


def is_in_use(connection: Connection) -> bool:
    """Tell whether the store holds any audit record or handoff."""
    return any(connection.scalar(select(1).select_from(table).limit(1)) for table in (audit, handoffs))


def replace(connection: Connection, revision: str, content: Iterable[tuple[str, Iterator[Row]]]) -> None:
    """Replace all of the store's tables with this content, which is of the schema `revision`.

    Rows from an older release go into that release's tables, which are then migrated.
    """
    metadata.drop_all(connection)
    connection.exec_driver_sql("DROP TABLE alembic_version")
    schema.migrate(connection, revision)
    (made := MetaData()).reflect(connection)
    for name, rows in content:
        table = made.tables[name]
        while batch := list(islice(rows, _BATCH)):
            connection.execute(table.insert(), batch)
        if connection.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            connection.execute(select(func.setval(func.pg_get_serial_sequence(name, serial.name), func.max(serial))))
    schema.upgrade(connection)
