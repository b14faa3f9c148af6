"""Deleting what is old, or erased. The audit log is never touched here."""

from collections.abc import Collection

from sqlalchemy import Connection, or_, select, tuple_

from bot.domain.handoffs.handoff import Handoff
from bot.domain.posts.write import status_key
from bot.domain.refs import repo_of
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


def _delete_handoffs(connection: Connection, ids: Collection[str]) -> None:
    for table in (attempts, links, queue, requests):
        connection.execute(table.delete().where(table.c.handoff_id.in_(ids)))
    connection.execute(notes.delete().where(notes.c.handoff_id.in_(ids), notes.c.repo.is_(None)))
    connection.execute(handoffs.delete().where(handoffs.c.id.in_(ids)))


def erase(connection: Connection, names: Collection[str], erased: Collection[Handoff]) -> None:
    """Erase the handoffs with their notes and own packets, and each kept answer that is about them or their item.

    An answer's key stays spent, so that its request is not carried out a second time.
    """
    _delete_handoffs(connection, ids := [handoff.id for handoff in erased])
    connection.execute(notes.delete().where(notes.c.handoff_id.in_(ids)))
    connection.execute(requests.delete().where(requests.c.item.in_(names)))
    own = [(repo_of(each.task), each.brief.packet.name) for each in erased if each.brief.packet]
    connection.execute(packets.delete().where(tuple_(packets.c.repo, packets.c.artifact_id).in_(own)))
    for name in (*ids, *names):
        connection.execute(
            answers.update().where(answers.c.answer.contains(f'"{name}"', autoescape=True)), {"answer": None}
        )


def delete_old_work(connection: Connection, cutoff: float, needed: Collection[str]) -> bool:
    """Delete a batch of the work that is older than `cutoff`, and tell whether more may be left.

    An item's handoffs go once all have ended and rested, unless it or one of them is `needed`. The item's record and
    its status comment stay: they are what knows that a label or a command was used, and that the item has its comment.
    """
    c = handoffs.c
    in_use = select(c.task).where(or_(c.live, c.updated_at >= cutoff, c.id.in_(needed), c.task.in_(needed)))
    ids = connection.scalars(select(c.id).where(c.updated_at < cutoff, c.task.not_in(in_use)).limit(BATCH)).all()
    _delete_handoffs(connection, ids)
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
