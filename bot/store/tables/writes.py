"""The outbox of writes to GitHub."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, select

from bot.domain.posts.write import Write
from bot.store.tables.columns import writes
from bot.store.tables.jobs import Job, Jobs
from bot.store.tables.rows import Rows


class Writes(Rows):
    def find(self, key: str) -> Write | None:
        return next(map(Write.model_validate_json, self._values(writes.c.doc, writes.c.key, key)), None)

    def of_item(self, item: str) -> list[Write]:
        return _in_order(self._values(writes.c.doc, writes.c.item, item))

    def last_changed_at(self, key: str) -> float:
        """Give the time at which a write was last stored, or 0 if there is none."""
        return float(next(iter(self._values(writes.c.updated_at, writes.c.key, key)), 0))

    def with_prefix(self, prefix: str) -> list[Write]:
        return self._all(writes.c.key.startswith(prefix))

    def unfinished(self) -> list[Write]:
        return self._all(writes.c.state.in_(("pending", "unknown")))

    def not_written(self) -> list[Write]:
        return self._all(writes.c.state.in_(("pending", "unknown", "failed")))

    def _all(self, condition: ColumnElement[bool]) -> list[Write]:
        return _in_order(self.connection.scalars(select(writes.c.doc).where(condition)))

    def add_once(self, write: Write, jobs: Jobs) -> None:
        """Have it posted in the background, unless one with its key was wished for before."""
        if not self.find(write.key):
            self.save(write)
            jobs.add(Job("post", write.item))

    def save(self, write: Write) -> None:
        write.order = write.order or self.now
        doc = write.model_dump_json(exclude_defaults=True)
        self._put(writes, key=write.key, item=write.item, state=write.state, updated_at=self.now, doc=doc)

    def delete(self, key: str) -> None:
        self.connection.execute(writes.delete().where(writes.c.key == key))


def _in_order(docs: Iterable[str]) -> list[Write]:
    return sorted(map(Write.model_validate_json, docs), key=lambda write: write.order)
