"""The outbox of writes to GitHub."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, select

from bot.domain.posts.write import Write
from bot.store.tables.columns import writes
from bot.store.tables.erased_items import ItemRows
from bot.store.tables.jobs import Job, Jobs


class Writes(ItemRows):
    """The stored writes to GitHub. A list of them is in the order in which they were first stored."""

    def find(self, key: str) -> Write | None:
        """Find a write by its key."""
        return next(map(Write.model_validate_json, self._values(writes.c.doc, writes.c.key, key)), None)

    def of_item(self, item: str) -> list[Write]:
        """List the writes to an item."""
        return _load_in_order(self._values(writes.c.doc, writes.c.item, item))

    def last_changed_at(self, key: str) -> float:
        """Give the time at which a write was last stored, or 0 if there is none."""
        return float(next(iter(self._values(writes.c.updated_at, writes.c.key, key)), 0))

    def with_prefix(self, prefix: str) -> list[Write]:
        """List the writes whose key starts with this prefix."""
        return self._load_where(writes.c.key.startswith(prefix))

    def unfinished(self) -> list[Write]:
        """List the writes that are pending, or whose result is unknown."""
        return self._load_where(writes.c.state.in_(("pending", "unknown")))

    def not_written(self) -> list[Write]:
        """List the writes that are unfinished or have failed."""
        return self._load_where(writes.c.state.in_(("pending", "unknown", "failed")))

    def _load_where(self, condition: ColumnElement[bool]) -> list[Write]:
        return _load_in_order(self.connection.scalars(select(writes.c.doc).where(condition)))

    def add_once(self, write: Write, jobs: Jobs) -> None:
        """Have a write posted in the background, unless one with its key was wished for before."""
        if not self.find(write.key):
            self.save(write)
            jobs.add(Job("post", write.item))

    def save(self, write: Write) -> None:
        """Store a write. The first time fixes its place in the order."""
        write.order = write.order or self.now
        doc = self.erased.admit_write(write).model_dump_json(exclude_defaults=True)
        self._put(writes, key=write.key, item=write.item, state=write.state, updated_at=self.now, doc=doc)

    def delete(self, key: str) -> None:
        """Delete the write with this key."""
        self.connection.execute(writes.delete().where(writes.c.key == key))


def _load_in_order(docs: Iterable[str]) -> list[Write]:
    return sorted(map(Write.model_validate_json, docs), key=lambda write: write.order)
