"""Bringing an item up to date: its one status comment, drafts to confirm, calls to the owner, and their hold label."""

from collections.abc import Sequence

from bot.domain.authorization import labels
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import Kind
from bot.domain.handoffs import owner_alerts
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.posts import comments
from bot.domain.posts.comments import SHOWN_PLACES, Place
from bot.domain.posts.write import Write, draft_key, own_comment, status_key
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.flows.posting.outbox import publish
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

ALERT_LABEL = "needs-decision"


def update_posts(service: Service, ref: str) -> None:
    if service.dry_run or not service.policy.covers(repo_of(ref)):
        return
    with service.store.write() as tx:
        record, handoffs = tx.items.get(ref), tx.handoffs.of_task(ref)
        if record.url and not any(handoff.in_flight for handoff in handoffs):  # the outcome is a moment away
            _update_status(tx, record, handoffs)
            _show_drafts(service, tx, record, handoffs)
            _alert_owner(service, tx, record, handoffs)
        due = [write for write in tx.writes.of_item(ref) if write.state in ("pending", "unknown")]
    for write in due:
        if write.kind == "label_remove" and write.by == SERVICE and not _may_lift(service, write):
            continue
        try:
            publish(service, write.key)
        except GitHubError as error:
            if error.status in (307, 404) and write.kind != "issue":
                service.store.add_jobs(Job("item", ref))  # if the item has moved, a pass takes its writes along
            raise


def places(tx: Transaction, handoffs: Sequence[Handoff]) -> dict[str, Place]:
    """Where each waiting handoff stands, in the queue in which it is furthest ahead."""
    found = {}
    for handoff in handoffs:
        options = []
        for agent in handoff.target.waiting_for:
            front = tx.queues.front(agent, SHOWN_PLACES)
            ids = [entry.handoff_id for entry in front]
            if handoff.id in ids:
                ahead = [tx.handoffs.held_task(agent), *(entry.task for entry in front[: ids.index(handoff.id)])]
                others = [task for task in ahead if task and task != handoff.task]
                options.append(Place(agent, ids.index(handoff.id) + 1, others))
            else:
                options.append(Place(agent, None, []))
        if options:
            found[handoff.id] = min(options, key=lambda place: place.number or SHOWN_PLACES + 1)
    return found


def _update_status(tx: Transaction, record: ItemRecord, handoffs: Sequence[Handoff]) -> None:
    text = comments.status(record, handoffs, places(tx, handoffs))
    write = tx.writes.find(status_key(record.ref))
    passing = not write and record.reason and record.reason.kind == Kind.GH_ERROR and not handoffs
    if text and not passing and (not write or write.text != text):
        write = write or own_comment(status_key(record.ref), record.ref, text)
        newest = next((handoff.id for handoff in reversed(handoffs) if handoff.shown and not handoff.is_part), None)
        write.text, write.handoff_id = text, newest
        write.reason = None if newest else "Says why the label sent nothing."
        write.state = "unknown" if write.state == "unknown" else "pending"
        tx.writes.save(write)


def _approver(service: Service, record: ItemRecord, handoff: Handoff) -> str | None:
    approval = handoff.approval
    first = next((entry for entry in service.policy.approvers if ":" not in entry), None)
    return approval.labeled_by.login if approval and not approval.delegated else record.approver or first


def _post_once(tx: Transaction, key: str, handoff: Handoff, text: str) -> None:
    if not tx.writes.find(key):
        tx.writes.save(own_comment(key, handoff.task, text, handoff_id=handoff.id))


def _show_drafts(service: Service, tx: Transaction, record: ItemRecord, handoffs: Sequence[Handoff]) -> None:
    for handoff in handoffs:
        if handoff.shown and handoff.state is State.DRAFTED and handoff.session and handoff.reason:
            _post_once(tx, draft_key(handoff.id), handoff, comments.draft(handoff, _approver(service, record, handoff)))


def _alert_owner(service: Service, tx: Transaction, record: ItemRecord, handoffs: Sequence[Handoff]) -> None:
    alerts = owner_alerts.open_alerts(handoffs)
    keys = {alert.key for alert in alerts}
    for alert in alerts:
        approver, summary = _approver(service, record, alert.handoff), tx.notes.last_summary(alert.handoff.id)
        _post_once(tx, alert.key, alert.handoff, comments.alert(alert, approver, summary))
    if keys == record.calls:
        return
    is_free = ALERT_LABEL not in record.others_holds and record.holds.get(ALERT_LABEL) != "asked"
    write = Write(key=f"hold:{record.ref}", kind="label_add", item=record.ref, by=SERVICE, labels=(ALERT_LABEL,))
    if keys - record.calls and is_free and record.is_open:
        record.holds[ALERT_LABEL] = "call"
        tx.writes.save(write.model_copy(update={"handoff_id": alerts[-1].handoff.id}))
    elif not keys and record.holds.get(ALERT_LABEL) == "call":
        tx.writes.save(write.model_copy(update={"kind": "label_remove", "reason": "The owner is no longer needed."}))
    record.calls = keys
    tx.items.save(record)


def _may_lift(service: Service, write: Write) -> bool:
    """Only a hold that Coordinator placed, and that nobody has placed again since."""
    item, own_login = service.reads.item(write.item), service.reads.app().login
    with service.store.write() as tx:
        record = tx.items.get(write.item)
        if record.holds.get(ALERT_LABEL) == "call" and labels.placed_by_coordinator(
            item, record, own_login, ALERT_LABEL
        ):
            return True
        write.state = "cancelled"
        tx.writes.save(write)
    return False
