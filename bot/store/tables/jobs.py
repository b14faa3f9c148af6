"""Jobs: durable notes that something needs another look. A job carries no authority."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, func, or_, select, text

from bot.domain.authorization.item_record import LabelNotice
from bot.domain.authorization.labels import HISTORY_LAG
from bot.store.tables.columns import inbox
from bot.store.tables.rows import Rows

Lane = Literal["item", "announce", "pull", "repo"]
BACKLOG_PATIENCE = 10  # seconds for which a send waits for other labels of the same poll to reach the queue

# psycopg sends a statement for each row, and waits for the interpreter's lock after each. This is one for them all.
_ADDED = ", ".join(column.name for column in inbox.c if not column.primary_key)
_ADD_ALL = text(f"INSERT INTO inbox ({_ADDED}) SELECT {_ADDED} FROM json_populate_recordset(NULL::inbox, :rows)")


@dataclass(frozen=True)
class Job:
    lane: Lane
    key: str
    hint: LabelNotice | None = None
    delay: float = 0
    host: str | None = None  # only the replica on this host may take it
    backlog: bool = False  # one of several that a poll found
    tries: int = 0


@dataclass(frozen=True)
class Taken:
    """The jobs of one lane and key as they stood when work on them began."""

    lane: Lane
    key: str
    ids: Sequence[int]
    tries: int


class Upcoming(NamedTuple):
    lane: Lane
    key: str
    due_at: float
    backlog: bool


class Jobs(Rows):
    added = False

    def add(self, *jobs: Job) -> None:
        if not (rows := [self._row(job) for job in jobs]):
            return
        if self.connection.dialect.name == "postgresql":
            self.connection.execute(_ADD_ALL, {"rows": json.dumps(rows)})
        else:
            self.connection.execute(inbox.insert(), rows)
        self.added = True

    def _row(self, job: Job) -> dict[str, Any]:
        hint = job.hint and job.hint.model_dump_json()
        place = {"lane": job.lane, "key": job.key, "host": job.host}
        return place | {"due_at": self.now + job.delay, "tries": job.tries, "backlog": job.backlog, "hint": hint}

    def upcoming(
        self, host: str, skip: Collection[str], limit: int, *, announce: bool, backlog: bool
    ) -> list[Upcoming]:
        """The earliest jobs, due or not, but for those whose `lane:key` is in `skip`."""
        query = select(inbox.c.lane, inbox.c.key, inbox.c.due_at, inbox.c.backlog).where(_for(host))
        if not announce:
            query = query.where(inbox.c.lane != "announce")
        if not backlog:
            query = query.where(~inbox.c.backlog)
        if skip:
            query = query.where((inbox.c.lane + ":" + inbox.c.key).not_in(skip))
        return [Upcoming(*row) for row in self.connection.execute(query.order_by(inbox.c.due_at).limit(limit))]

    def take(self, lane: Lane, key: str, host: str) -> Taken | None:
        query = select(inbox.c.id, inbox.c.tries, inbox.c.due_at).where(*_of(lane, key), _for(host))
        rows = self.connection.execute(query.order_by(inbox.c.due_at).limit(10_000)).all()
        if not rows or rows[0].due_at > self.now:
            return None
        return Taken(lane, key, [row.id for row in rows], max(row.tries for row in rows))

    def finish(self, taken: Taken, again: float | None = None, *, failed: bool = False) -> None:
        """Drop what was taken. If there is to be another look, keep the hints that it will need."""
        hints = self.hints(taken.key, taken.ids) if again is not None else []
        self.connection.execute(inbox.delete().where(inbox.c.id.in_(taken.ids)))
        if again is not None:
            tries = taken.tries + 1 if failed else 0
            young: list[LabelNotice | None] = [
                hint for hint in dict.fromkeys(hints) if self.now - hint.received_at < HISTORY_LAG
            ]
            self.add(*(Job(taken.lane, taken.key, hint, again, tries=tries) for hint in young or [None]))

    def hints(self, item: str, ids: Sequence[int] | None = None) -> list[LabelNotice]:
        query = select(inbox.c.hint).where(*_of("item", item), inbox.c.hint.is_not(None))
        found = self.connection.scalars(query if ids is None else query.where(inbox.c.id.in_(ids)))
        return [LabelNotice.model_validate_json(hint) for hint in found]

    def backlog_besides(self, item: str, waiting_since: float) -> bool:
        """Its own wait is limited too, or a repository that has news at every poll would stop all sends."""
        if self.now - waiting_since > BACKLOG_PATIENCE:
            return False
        recent = inbox.c.due_at > self.now - BACKLOG_PATIENCE
        query = select(inbox.c.id).where(recent, inbox.c.backlog, inbox.c.key != item).limit(1)
        return self.connection.scalar(query) is not None

    def count(self, *, due: bool = False) -> int:
        query = select(func.count()).select_from(inbox)
        return self.connection.scalar(query.where(inbox.c.due_at <= self.now) if due else query) or 0


def _of(lane: Lane, key: str) -> tuple[ColumnElement[bool], ...]:
    return inbox.c.key == key, inbox.c.lane == lane


def _for(host: str) -> ColumnElement[bool]:
    return or_(inbox.c.host.is_(None), inbox.c.host == host)
