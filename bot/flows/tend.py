"""One pass over an item. It compares what should be with what is, so a pass too many is harmless."""

from bot.domain.approval import Standing, awaited
from bot.domain.errors import Reason, Refusal
from bot.domain.lifecycle import UNFINISHED
from bot.domain.refs import repo_of
from bot.flows import approve, commands, progress, repeat, shepherd, tampering
from bot.flows.dispatch import dispatch, holding_item
from bot.flows.gather import gather
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.inbox import Cue

KEEPS_ITS_PLACE = 3  # failed passes after which an item stops holding up its agents' queues
_NEW_ITEM_TRIES = 5  # a new item may be "not found" for a moment


def tend(service: Service, ref: str, tries: int = 0) -> float | None:
    """Gives the seconds after which it needs another pass, where no event will prompt one."""
    with service.store.read() as tx:
        has_work = any(handoff.live for handoff in tx.handoffs.of_task(ref))
    if not has_work and not service.policy.covers(repo_of(ref)):
        return None
    try:
        standing = gather(service, ref)
    except GitHubError as error:
        if error.status == 410:
            _deleted(service, ref)
            return None
        if error.kind == "not_found" and not has_work and tries >= _NEW_ITEM_TRIES:
            return None
        raise
    with holding_item(service, standing.item.ref):
        return _tend(service, standing if standing.item.ref == ref else gather(service, standing.item.ref))


def _tend(service: Service, standing: Standing) -> float | None:
    ref = standing.item.ref
    waits = [shepherd.see_through(service, standing)]
    standing = approve.take_in(service, standing)
    tampering.notice(service, standing)
    commands.obey(service, standing)
    repeat.advance(service, ref)
    with service.store.read() as tx:
        waiting = [handoff for handoff in tx.handoffs.of_task(ref) if handoff.wants_sending]
    waits += [
        dispatch(service, handoff, reading=standing).again for handoff in sorted(waiting, key=lambda each: each.rank)
    ]
    if reason := standing.record.reason:
        since = min(standing.record.unexplained_since.values(), default=standing.now)
        waits.append(max(1, (standing.now - since) / 4) if reason.kind == "gh_error" else None)
    waits += [max(1, standing.now - hint.received_at) for hint in awaited(standing)]  # or the audit log would lack it
    return min(filter(None, waits), default=None)


def _deleted(service: Service, ref: str) -> None:
    reason = Reason("authorization_missing", f"{ref} was deleted.", "Open a new item for the work.")
    with service.store.write() as tx:
        for listed in (*tx.handoffs.of_task(ref), *tx.handoffs.authorized_by(ref)):
            if (handoff := tx.handoffs.get(listed.id)).state in UNFINISHED:
                progress.take(service, tx, handoff, "cancel", reason=reason)


def explain_failure(service: Service, ref: str, refusal: Refusal, tries: int) -> None:
    """A pass that failed is tried again. Until then, `status` says why nothing was sent."""
    reason = refusal.reason
    if reason.kind == "not_found":
        reason = Reason("gh_error", reason.message, reason.next_step)
    with service.store.write() as tx:
        handoffs = tx.handoffs.of_task(ref)
        for handoff in handoffs:
            if handoff.wants_sending and (
                handoff.reason != reason or (tries >= KEEPS_ITS_PLACE and handoff.waiting_for)
            ):
                progress.note_refusal(tx, handoff, reason)
                handoff.waiting_for = handoff.waiting_for if tries < KEEPS_ITS_PLACE else []
                progress.save(service, tx, handoff)
        record = tx.items.get(ref)
        if (
            not record.reason
            and not any(handoff.live for handoff in handoffs)
            and (not record.url or tx.inbox.hints(ref))
        ):
            record.reason = reason
            progress.audit_refusal(tx, ref, reason)
            tx.items.save(record)


def end_dry_run(service: Service) -> None:
    """What a dry run stopped is in no queue, so nothing else would bring it up again."""
    with service.store.read() as tx:
        stopped = [] if service.dry_run else tx.handoffs.with_reason("dry_run")
    service.store.cue(*(Cue("item", handoff.task) for handoff in stopped))


def follow_pull(service: Service, key: str) -> None:
    """Something happened to a pull request or, for a key of the form `repo@sha`, to a commit's checks."""
    sha = key.partition("@")[2]
    with service.store.read() as tx:
        tasks = tx.handoffs.linked_tasks([sha or key])
    if not sha:
        try:
            closes = service.reads.pull(key).closes
        except GitHubError as error:
            if error.kind != "not_found":
                raise
            closes = ()
        with service.store.read() as tx:
            tasks |= tx.items.known([*closes, key])
    service.store.cue(*(Cue("item", task) for task in tasks))
