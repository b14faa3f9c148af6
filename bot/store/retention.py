"""Deleting what is old. The audit log is never touched."""

from sqlalchemy import Connection, Table, or_, select

from bot.store.tables.columns import answers, attempts, handoffs, items, links, notes, packets, queue, writes

BATCH = 200


def forget(connection: Connection, cutoff: float) -> bool:
    """An item goes with its handoffs and writes, once all have ended and rested. Gives whether more may be left."""
    in_use = or_(handoffs.c.live, handoffs.c.updated_at >= cutoff)
    busy = select(handoffs.c.task).where(in_use)
    ended = select(handoffs.c.task).where(handoffs.c.updated_at < cutoff, handoffs.c.task.not_in(busy))
    ids = connection.scalars(select(handoffs.c.id).where(handoffs.c.task.in_(ended)).limit(BATCH)).all()
    parts: tuple[Table, ...] = (attempts, links, queue)
    for table in parts:
        connection.execute(table.delete().where(table.c.handoff_id.in_(ids)))
    connection.execute(notes.delete().where(notes.c.handoff_id.in_(ids), notes.c.repo.is_(None)))
    connection.execute(handoffs.delete().where(handoffs.c.id.in_(ids)))
    if len(ids) == BATCH:
        return True
    trackers = select(handoffs.c.authority).where(handoffs.c.authority.is_not(None))
    unused = items.c.ref.not_in(select(handoffs.c.task)), items.c.ref.not_in(trackers)
    connection.execute(items.delete().where(items.c.updated_at < cutoff, *unused))
    connection.execute(writes.delete().where(writes.c.updated_at < cutoff, writes.c.item.not_in(select(items.c.ref))))
    connection.execute(
        packets.delete().where(packets.c.repo.not_in(select(packets.c.repo).where(packets.c.updated_at >= cutoff)))
    )
    connection.execute(notes.delete().where(notes.c.at < cutoff, notes.c.repo.is_not(None)))
    connection.execute(answers.delete().where(answers.c.at < cutoff))
    return False
