"""One pass over an item. It compares what should be with what is, so a pass too many is harmless."""

from bot.domain.authorization.labels import ItemSnapshot, awaited
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.handoffs.lifecycle import UNFINISHED
from bot.domain.refs import repo_of
from bot.flows.handoffs import transitions
from bot.flows.items import label_events
from bot.flows.items.reading import read_item
from bot.flows.posting import edited_comments
from bot.flows.sending.dispatch import dispatch, item_lease
from bot.flows.service import Service
from bot.flows.steps import comment_commands, loops, pull_requests
from bot.github.errors import GitHubError
from bot.store.tables.jobs import Job

KEEPS_ITS_PLACE = 3  # failed passes after which an item stops holding up its agents' queues
_NEW_ITEM_TRIES = 5  # a new item may be "not found" for a moment


def sync_item(service: Service, ref: str, tries: int = 0) -> float | None:
    """Gives the seconds after which it needs another pass, where no event will prompt one."""
    with service.store.read() as tx:
        has_work = any(handoff.live for handoff in tx.handoffs.of_task(ref))
    if not has_work and not service.policy.covers(repo_of(ref)):
        return None
    try:
        snapshot = read_item(service, ref)
    except GitHubError as error:
        if error.status == 410:
            _deleted(service, ref)
            return None
        if error.kind == Kind.NOT_FOUND and not has_work and tries >= _NEW_ITEM_TRIES:
            return None
        raise
    with item_lease(service, snapshot.item.ref):
        return _sync(service, snapshot if snapshot.item.ref == ref else read_item(service, snapshot.item.ref))


def _sync(service: Service, snapshot: ItemSnapshot) -> float | None:
    ref = snapshot.item.ref
    waits = [pull_requests.follow_work(service, snapshot)]
    snapshot = label_events.record_labels(service, snapshot)
    edited_comments.notice(service, snapshot)
    comment_commands.run_commands(service, snapshot)
    loops.advance(service, ref)
    with service.store.read() as tx:
        waiting = [handoff for handoff in tx.handoffs.of_task(ref) if handoff.wants_sending]
    waits += [
        dispatch(service, handoff, reading=snapshot).again for handoff in sorted(waiting, key=lambda each: each.rank)
    ]
    if reason := snapshot.record.reason:
        since = min(snapshot.record.unexplained_since.values(), default=snapshot.now)
        waits.append(max(1, (snapshot.now - since) / 4) if reason.kind == Kind.GH_ERROR else None)
    waits += [
        max(1, snapshot.now - notice.received_at) for notice in awaited(snapshot)
    ]  # or the audit log would lack it
    return min(filter(None, waits), default=None)


def _deleted(service: Service, ref: str) -> None:
    reason = Reason(Kind.AUTHORIZATION_MISSING, f"{ref} was deleted.", "Open a new item for the work.")
    with service.store.write() as tx:
        for listed in (*tx.handoffs.of_task(ref), *tx.handoffs.authorized_by(ref)):
            if (handoff := tx.handoffs.get(listed.id)).state in UNFINISHED:
                transitions.take(service, tx, handoff, "cancel", reason=reason)


def explain_failure(service: Service, ref: str, refusal: Refusal, tries: int) -> None:
    """A pass that failed is tried again. Until then, `status` says why nothing was sent."""
    reason = refusal.reason
    if reason.kind == Kind.NOT_FOUND:
        reason = Reason(Kind.GH_ERROR, reason.message, reason.next_step)
    with service.store.write() as tx:
        handoffs = tx.handoffs.of_task(ref)
        for handoff in handoffs:
            if handoff.wants_sending and (
                handoff.reason != reason or (tries >= KEEPS_ITS_PLACE and handoff.target.waiting_for)
            ):
                transitions.note_refusal(tx, handoff, reason)
                handoff.target.waiting_for = handoff.target.waiting_for if tries < KEEPS_ITS_PLACE else []
                transitions.save(service, tx, handoff)
        record = tx.items.get(ref)
        is_unexplained = not record.reason and not any(handoff.live for handoff in handoffs)
        if is_unexplained and (not record.url or tx.jobs.notices(ref)):
            record.reason = reason
            transitions.audit_refusal(tx, ref, reason)
            tx.items.save(record)


def end_dry_run(service: Service) -> None:
    """What a dry run stopped is in no queue, so nothing else would bring it up again."""
    with service.store.read() as tx:
        stopped = [] if service.dry_run else tx.handoffs.with_reason(Kind.DRY_RUN)
    service.store.add_jobs(*(Job("item", handoff.task) for handoff in stopped))


def follow_pull(service: Service, key: str) -> None:
    """Something happened to a pull request or, for a key of the form `repo@sha`, to a commit's checks."""
    sha = key.partition("@")[2]
    with service.store.read() as tx:
        tasks = tx.handoffs.linked_tasks([sha or key])
    if not sha:
        try:
            closes = service.reads.pull(key).closes
        except GitHubError as error:
            if error.kind != Kind.NOT_FOUND:
                raise
            closes = ()
        with service.store.read() as tx:
            tasks |= tx.items.known([*closes, key])
    service.store.add_jobs(*(Job("item", task) for task in tasks))
