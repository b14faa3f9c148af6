"""Deleting what is old. The audit log is never touched here."""

from collections.abc import Collection

from sqlalchemy import Connection, or_, select

from bot.domain.posts.write import status_key
from bot.store.tables.columns import (
    answers,
    attempts,
    handoffs,
    links,
    notes,
    packets,
    queue,
    requests,
    sessions,
    writes,
)

BATCH = 200
ANSWER_SECONDS = 180 * 86400  # for which an idempotency key is remembered


def delete_expired(connection: Connection, now: float) -> None:
    """Delete the dashboard sessions and the copies of answers that have expired. Neither is a user's own data."""
    connection.execute(sessions.delete().where(sessions.c.until < now))
    connection.execute(answers.delete().where(answers.c.at < now - ANSWER_SECONDS))


def delete_handoffs(connection: Connection, ids: Collection[str]) -> None:
    """Delete handoffs, with the rows by which they are found and the summaries of their steps."""
    for table in (attempts, links, queue, requests):
        connection.execute(table.delete().where(table.c.handoff_id.in_(ids)))
    connection.execute(notes.delete().where(notes.c.handoff_id.in_(ids), notes.c.repo.is_(None)))
    connection.execute(handoffs.delete().where(handoffs.c.id.in_(ids)))


def delete_old_work(connection: Connection, cutoff: float, needed: Collection[str]) -> bool:
    """Delete a batch of the work that is older than `cutoff`, and tell whether more may be left.

    An item's handoffs go once all have ended and rested, unless it or one of them is `needed`. The item's record and
    its status comment stay: they are what knows that a label or a command was used, and that the item has its comment.
    """
    c = handoffs.c
    in_use = select(c.task).where(or_(c.live, c.updated_at >= cutoff, c.id.in_(needed), c.task.in_(needed)))
    ids = connection.scalars(select(c.id).where(c.updated_at < cutoff, c.task.not_in(in_use)).limit(BATCH)).all()
    delete_handoffs(connection, ids)
    if len(ids) == BATCH:
        return True
    is_over = writes.c.state.in_(("done", "failed", "cancelled")), writes.c.updated_at < cutoff
    is_unused = writes.c.item.not_in(select(c.task)), ~writes.c.key.startswith(status_key(""))
    connection.execute(writes.delete().where(*is_over, *is_unused))
    connection.execute(
        requests.delete().where(requests.c.doc.is_not(None), ~requests.c.is_open, requests.c.at < cutoff)
    )
    recent = select(packets.c.repo).where(packets.c.updated_at >= cutoff)
    connection.execute(packets.delete().where(packets.c.repo.not_in(recent)))
    connection.execute(notes.delete().where(notes.c.at < cutoff, notes.c.repo.is_not(None)))
    connection.execute(answers.delete().where(answers.c.at < cutoff))
    return False
