"""Following renamed repositories and transferred issues."""

from contextlib import suppress

from bot.domain.items import Item
from bot.domain.posts.write import status_key
from bot.domain.refs import item_ref, number_of, repo_of
from bot.domain.roles import SERVICE
from bot.flows.handoffs.transitions import save
from bot.flows.policy.loading import apply_renames, catch_up
from bot.flows.service import Service
from bot.store.backends.leases import Busy
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def follow(service: Service, asked: str, item: Item) -> None:
    """Move an item's records to its present name, if it was transferred or its repository renamed."""
    follow_repository(service, item.repo_id, repo_of(item.ref))
    with service.store.read() as tx:
        known = tx.items.by_github_id(item.id)
        old_refs = tx.items.known({asked, known.ref if known else asked} - {item.ref})
    for old in old_refs:
        _move_when_free(service, old, item.ref, wait=10)


def follow_repository(service: Service, repo_id: int, name: str) -> None:
    """Store a repository's present name, and move its records if that has changed.

    A new name under the same owner keeps the policy's entries. A new owner has to be written into the policy.
    """
    with service.store.read() as tx:
        known = tx.meta.repository_name.of(repo_id).get()
    if known != name:
        _take_name(service, repo_id, known, name)
    catch_up(service)


def _take_name(service: Service, repo_id: int, known: str | None, name: str) -> None:
    if known and service.reads.repository(name).name != name:
        return  # this was read just before the rename that is on record
    with service.store.write() as tx:
        if tx.meta.repository_name.of(repo_id).get() != known:
            return  # another thread has followed it
        old = known or name
        tx.meta.repository_name.of(repo_id).set(name)
        renames = tx.meta.renames.get()
        inherited = renames.pop(name, None)  # a repository that takes a name does not take what that name stood for
        if old != name:
            if old.partition("/")[0] == name.partition("/")[0]:
                renames[name] = renames.pop(old, old)
            tx.audit.append("policy", step="rename", actor=SERVICE, old=old, new=name)
            _move_repository(tx, old, name)
        if old != name or inherited:
            tx.meta.renames.set(renames)
            apply_renames(service, tx)
        left = tx.items.in_repo(old) if old != name else []
        tx.jobs.add(*(Job("item", ref) for ref in tx.handoffs.live_items().intersection(left)))
    for ref in left:
        with suppress(Busy):  # then it follows at its next pass
            _move_when_free(service, ref, item_ref(name, number_of(ref)))


def _move_repository(tx: Transaction, old: str, new: str) -> None:
    tx.notes.move(old, new)
    tx.packets.move(old, new)
    tx.meta.label_pins.of(new).set(tx.meta.label_pins.of(old).get())
    tx.meta.label_pins.of(old).delete()


def _move_when_free(service: Service, old: str, new: str, wait: float = 0) -> None:
    """Move an item's records to its new name, under the leases of the old one.

    Work that is under way would go on saving under the old name. No pass waits for another, so none deadlocks.
    """
    store = service.store
    with store.leases.hold(f"item:{old}"), store.leases.hold(f"post:{old}", wait), store.write() as tx:
        if tx.items.known([old]):
            _move_item(service, tx, old, new)


def _move_item(service: Service, tx: Transaction, old: str, new: str) -> None:
    record = tx.items.get(old)
    there = tx.items.get(new)
    tx.items.delete(old)
    tx.erased.move(old, new)
    record.ref, record.former_refs = new, [*record.former_refs, old]
    record.audited |= there.audited
    record.started |= there.started
    record.handled |= there.handled
    tx.items.save(record)
    for write in tx.writes.of_item(old):
        tx.writes.delete(write.key)
        write.item, write.key = new, status_key(new) if write.key == status_key(old) else write.key
        tx.writes.save(write)
    for request in tx.requests.of_item(old):
        if not request.handoff_id:
            tx.requests.save(request.model_copy(update={"item": new}))
    affected = {handoff.id: handoff for handoff in (*tx.handoffs.of_task(old), *tx.handoffs.authorized_by(old))}
    for handoff in affected.values():
        handoff.task = new if handoff.task == old else handoff.task
        if handoff.approval and handoff.approval.item == old:
            handoff.approval = handoff.approval.model_copy(update={"item": new})
        save(service, tx, handoff)
    tx.jobs.add(Job("item", new), Job("post", new))
