"""Jobs: durable notes that something needs another look. A job carries no authority."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import bindparam, func, or_, select, text

from bot.domain.authorization.item_record import LabelNotice
from bot.domain.authorization.labels import HISTORY_LAG
from bot.store.tables.columns import jobs
from bot.store.tables.rows import Rows

JobKind = Literal["item", "post", "pull", "repo", "check", "merge", "agent", "stop"]
LOOK_EVERY = 5  # seconds after which the worker looks for jobs unasked
BACKLOG_PATIENCE = 10  # seconds for which a send waits for other labels of the same poll to reach the queue

# Both drivers run a statement for each row, and wait for the interpreter's lock after each. These are one for them all.
_ADDED = [column.name for column in jobs.c if not column.primary_key]
_INSERT = f"INSERT INTO jobs ({', '.join(_ADDED)}) SELECT "
_ADD_ALL = {
    "postgresql": text(_INSERT + ", ".join(_ADDED) + " FROM json_populate_recordset(NULL::jobs, :rows)"),
    "sqlite": text(
        _INSERT + ", ".join(f"json_extract(value, '$.{name}')" for name in _ADDED) + " FROM json_each(:rows)"
    ),
}
_OF_KEY = jobs.c.key == bindparam("key"), jobs.c.kind == bindparam("kind")
_FOR_HOST = or_(jobs.c.host.is_(None), jobs.c.host == bindparam("host"))
_AMONG = jobs.c.id.in_(bindparam("ids"))
_UPCOMING = select(jobs.c.kind, jobs.c.key, jobs.c.due_at, jobs.c.backlog).where(_FOR_HOST).order_by(jobs.c.due_at)
_TAKE = select(jobs.c.id, jobs.c.tries, jobs.c.due_at).where(*_OF_KEY, _FOR_HOST).order_by(jobs.c.due_at).limit(10_000)
_NOTICES = select(jobs.c.notice).where(*_OF_KEY, jobs.c.notice.is_not(None))
_DROP = jobs.delete().where(_AMONG)


@dataclass(frozen=True)
class Job:
    """A note that the thing named by `kind` and `key` needs another look, after `delay` seconds."""

    kind: JobKind
    key: str
    notice: LabelNotice | None = None
    delay: float = 0
    host: str | None = None  # only the replica on this host may take it
    backlog: bool = False  # one of several that a poll found, or that waited for GitHub to come back
    tries: int = 0


@dataclass(frozen=True)
class Taken:
    """The jobs of one kind and key as they stood when work on them began."""

    kind: JobKind
    key: str
    ids: Sequence[int]
    tries: int


class Upcoming(NamedTuple):
    """A stored job, as far as the worker needs to know it to choose the next one."""

    kind: JobKind
    key: str
    due_at: float
    backlog: bool


class Jobs(Rows):
    """The stored jobs."""

    added = False  # any that the worker should be woken for

    def add(self, *added: Job) -> None:
        """Store jobs, all in one statement."""
        if not (rows := [self._make_row(job) for job in added]):
            return
        self.connection.execute(_ADD_ALL[self.connection.dialect.name], {"rows": json.dumps(rows)})
        self.added |= any(job.delay <= LOOK_EVERY for job in added)

    def _make_row(self, job: Job) -> dict[str, Any]:
        notice = job.notice and job.notice.model_dump_json()
        place = {"kind": job.kind, "key": job.key, "host": job.host}
        is_urgent = job.kind == "stop" and not job.delay  # it goes ahead of all that is due
        return place | {
            "due_at": 0 if is_urgent else self.now + job.delay,
            "tries": job.tries,
            "backlog": job.backlog,
            "notice": notice,
        }

    def upcoming(self, host: str, skip: Collection[str], limit: int, full: Collection[str] = ()) -> list[Upcoming]:
        """List the earliest jobs, due or not, but for those whose `kind:key` is in `skip` or whose share is `full`."""
        query = _UPCOMING
        if full:
            query = query.where(jobs.c.kind.not_in(full))
        if "backlog" in full:
            query = query.where(~jobs.c.backlog)
        if skip:
            query = query.where((jobs.c.kind + ":" + jobs.c.key).not_in(skip))
        return [Upcoming(*row) for row in self.connection.execute(query.limit(limit), {"host": host})]

    def take(self, kind: JobKind, key: str, host: str) -> Taken | None:
        """Return the jobs of one kind and key that this host may do, if the earliest is due.

        They stay stored until `finish`.
        """
        rows = self.connection.execute(_TAKE, {"kind": kind, "key": key, "host": host}).all()
        if not rows or rows[0].due_at > self.now:
            return None
        return Taken(kind, key, [row.id for row in rows], max(row.tries for row in rows))

    def finish(self, taken: Taken, again: float | None = None, *, failed: bool = False, backlog: bool = False) -> None:
        """Drop what was taken. If there is to be another look, keep the notices that it will need."""
        notices = self.notices(taken.key, taken.ids) if again is not None else []
        self.connection.execute(_DROP, {"ids": taken.ids})
        if again is not None:
            tries = taken.tries + 1 if failed else 0
            young = [each for each in dict.fromkeys(notices) if self.now - each.received_at < HISTORY_LAG]
            later = Job(taken.kind, taken.key, delay=again, tries=tries, backlog=backlog)
            self.add(*(replace(later, notice=notice) for notice in young or (None,)))

    def notices(self, item: str, ids: Sequence[int] | None = None) -> list[LabelNotice]:
        """List the label changes that an item's jobs carry, or only those of the jobs with these ids."""
        query = _NOTICES if ids is None else _NOTICES.where(_AMONG)
        found = self.connection.scalars(query, {"kind": "item", "key": item, "ids": ids})
        return [LabelNotice.model_validate_json(notice) for notice in found]

    def backlog_besides(self, item: str, waiting_since: float) -> bool:
        """Tell whether a send should wait because other items have recent jobs in the backlog.

        Its own wait is limited too, or a repository that has news at every poll would stop all sends.
        """
        if self.now - waiting_since > BACKLOG_PATIENCE:
            return False
        recent = jobs.c.due_at > self.now - BACKLOG_PATIENCE
        query = select(jobs.c.id).where(recent, jobs.c.backlog, jobs.c.key != item).limit(1)
        return self.connection.scalar(query) is not None

    def count(self, *, due: bool = False) -> int:
        """Count all jobs, or only those that are due."""
        query = select(func.count()).select_from(jobs)
        return self.connection.scalar(query.where(jobs.c.due_at <= self.now) if due else query) or 0
