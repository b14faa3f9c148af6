"""Small named values: cursors, pins, and when each part of the policy began to count."""

import json
from typing import Any

from sqlalchemy import bindparam, select

from bot.store.tables.columns import meta
from bot.store.tables.rows import Rows

_GET = select(meta.c.value).where(meta.c.key == bindparam("name"))


class Meta(Rows):
    def get(self, key: str, default: Any = None) -> Any:
        value = self.connection.scalar(_GET, {"name": key})
        return default if value is None else json.loads(value)

    def set(self, key: str, value: object) -> None:
        self._put(meta, key=key, value=json.dumps(value))

    def delete(self, key: str) -> None:
        self.connection.execute(meta.delete().where(meta.c.key == key))
