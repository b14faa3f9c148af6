"""Deleting what is old. The audit log is never touched."""

from collections.abc import Collection

from sqlalchemy import Connection, or_, select

from bot.domain.posts.write import status_key
from bot.store.tables.columns import answers, attempts, handoffs, links, notes, packets, queue, sessions, writes

BATCH = 200
ANSWER_SECONDS = 180 * 86400  # for which an idempotency key is remembered


def delete_expired(connection: Connection, now: float) -> None:
    """Nothing here is a user's own: sessions, and copies of answers."""
    connection.execute(sessions.delete().where(sessions.c.until < now))
    connection.execute(answers.delete().where(answers.c.at < now - ANSWER_SECONDS))


def delete_old_work(connection: Connection, cutoff: float, needed: Collection[str]) -> bool:
    """An item's handoffs go once all have ended and rested, unless it or one of them is `needed`.

    The item's record and its status comment stay: they are what knows that a label or a command was used, and that
    the item has its comment. Gives whether more may be left.
    """
    c = handoffs.c
    in_use = select(c.task).where(or_(c.live, c.updated_at >= cutoff, c.id.in_(needed), c.task.in_(needed)))
    ids = connection.scalars(select(c.id).where(c.updated_at < cutoff, c.task.not_in(in_use)).limit(BATCH)).all()
    for table in (attempts, links, queue):
        connection.execute(table.delete().where(table.c.handoff_id.in_(ids)))
    connection.execute(notes.delete().where(notes.c.handoff_id.in_(ids), notes.c.repo.is_(None)))
    connection.execute(handoffs.delete().where(c.id.in_(ids)))
    if len(ids) == BATCH:
        return True
    is_over = writes.c.state.in_(("done", "failed", "cancelled")), writes.c.updated_at < cutoff
    is_unused = writes.c.item.not_in(select(c.task)), ~writes.c.key.startswith(status_key(""))
    connection.execute(writes.delete().where(*is_over, *is_unused))
    recent = select(packets.c.repo).where(packets.c.updated_at >= cutoff)
    connection.execute(packets.delete().where(packets.c.repo.not_in(recent)))
    connection.execute(notes.delete().where(notes.c.at < cutoff, notes.c.repo.is_not(None)))
    connection.execute(answers.delete().where(answers.c.at < cutoff))
    return False
