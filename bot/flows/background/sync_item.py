"""One pass over an item. It compares what should be with what is, so a pass too many is harmless."""

from collections.abc import Sequence
from contextlib import suppress

from bot.domain.authorization.labels import HISTORY_LAG, ItemSnapshot, awaited
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.handoffs import waiting
from bot.domain.handoffs.lifecycle import UNFINISHED
from bot.domain.items import CheckRun, Item
from bot.domain.refs import repo_of
from bot.flows.acts import comments
from bot.flows.background import moves
from bot.flows.handoffs import transitions
from bot.flows.items import label_events
from bot.flows.items.reading import read_item
from bot.flows.posting import edited_comments
from bot.flows.sending.dispatch import dispatch, item_lease
from bot.flows.service import Service
from bot.flows.steps import loops, pull_requests, withdrawals
from bot.github.errors import GitHubError
from bot.github.items import PartlyRead
from bot.store.tables.jobs import Job

KEEPS_ITS_PLACE = 3  # failures of its own after which an item stops holding up its agents' queues
_NEW_ITEM_TRIES = 5  # a new item may be "not found" for a moment


def sync_item(service: Service, ref: str, tries: int = 0) -> float | None:
    """Read an item from GitHub, and bring its handoffs into line with it.

    Gives the seconds after which it needs another pass, where no event will prompt one.
    """
    with service.store.read() as tx:
        has_work = any(handoff.live for handoff in tx.handoffs.of_task(ref))
    if not has_work and not service.policy.covers(repo_of(ref)):
        return None
    try:
        snapshot = read_item(service, ref)
    except PartlyRead as error:
        if error.item.ref == ref:
            with item_lease(service, ref):
                _act_on_stops_only(service, error.item)
        raise
    except GitHubError as error:
        if error.status == 410:
            _withdraw_deleted_item(service, ref)
            return None
        if error.kind == Kind.NOT_FOUND and not has_work and tries >= _NEW_ITEM_TRIES:
            return None
        raise
    with item_lease(service, snapshot.item.ref):
        return _sync_snapshot(service, snapshot if snapshot.item.ref == ref else read_item(service, snapshot.item.ref))


def _sync_snapshot(service: Service, snapshot: ItemSnapshot) -> float | None:
    ref = snapshot.item.ref
    try:
        _withdraw_changed_words(service, snapshot)
        waits = [pull_requests.follow_work(service, snapshot)]
    except GitHubError:
        _act_on_stops_only(service, snapshot.item)
        raise
    snapshot = label_events.record_labels(service, snapshot)
    edited_comments.notice(service, snapshot)
    comments.run_commands(service, snapshot)
    waits.append(moves.keep_moving(service, ref))
    with service.store.read() as tx:
        handoffs = tx.handoffs.of_task(ref)
    # Either may be slow, and so runs without the item's lease.
    if any(loops.is_due(each, handoffs) for each in handoffs):
        service.store.add_jobs(Job("check", ref))
    if any(transitions.awaits_merge_check(service, each) for each in handoffs):
        service.store.add_jobs(Job("merge", ref))
    unsent = [handoff for handoff in handoffs if handoff.wants_sending]
    waits += [
        dispatch(service, handoff, reading=snapshot).again for handoff in sorted(unsent, key=lambda each: each.rank)
    ]
    if any(handoff.window and handoff.window.stage != "done" for handoff in handoffs):
        service.store.add_jobs(Job("stop", ref))
    if reason := snapshot.record.reason:
        waits.append(1 if reason.kind == Kind.GH_ERROR and not snapshot.record.unexplained_since else None)
    ages = [snapshot.now - since for since in snapshot.record.unexplained_since.values()]
    waits += [max(1, age / 4) for age in ages if age < HISTORY_LAG]
    waits += [
        max(1, snapshot.now - notice.received_at) for notice in awaited(snapshot)
    ]  # or the audit log would lack it
    return min(filter(None, waits), default=None)


def _withdraw_changed_words(service: Service, snapshot: ItemSnapshot) -> None:
    with service.store.read() as tx:
        tasks = {handoff.task for handoff in comments.concerned(tx, snapshot) if withdrawals.has_words_waiting(handoff)}
    for task in tasks:
        withdrawals.withdraw_changed(service, task, snapshot.item)


def _act_on_stops_only(service: Service, item: Item) -> None:
    """Act only on what stops work.

    While a part of GitHub cannot be read nothing starts, but a removed label and `cancel` still stop work.
    """
    own_login = service.reads.app().login
    with service.store.write() as tx:
        snapshot = ItemSnapshot(item, tx.items.get(item.ref), service.policy, own_login, tx.now, approvers={})
        label_events.withdraw(service, tx, snapshot, pulls_read=False)
    comments.run_commands(service, snapshot, only_stopping=True)


def _withdraw_deleted_item(service: Service, ref: str) -> None:
    reason = Reason(Kind.AUTHORIZATION_MISSING, f"{ref} was deleted.", "Open a new item for the work.")
    with service.store.write() as tx:
        if tx.items.known([ref]):
            tx.items.save(tx.items.get(ref).model_copy(update={"is_open": False}))
        for listed in (*tx.handoffs.of_task(ref), *tx.handoffs.authorized_by(ref)):
            if (handoff := tx.handoffs.get(listed.id)).state in UNFINISHED or handoff.awaits_evidence:
                transitions.withdraw(service, tx, handoff, reason)


def explain_failure(service: Service, ref: str, refusal: Refusal, tries: int) -> None:
    """Store why a pass over an item failed.

    The pass is tried again, and until then `status` says why nothing was sent.
    """
    reason = refusal.reason
    if reason.kind == Kind.NOT_FOUND:
        reason = Reason(Kind.GH_ERROR, reason.message, reason.next_step)
    makes_way = tries >= KEEPS_ITS_PLACE and (not isinstance(refusal, GitHubError) or _fails_alone(service, ref))
    with service.store.write() as tx:
        handoffs = tx.handoffs.of_task(ref)
        for handoff in handoffs:
            if handoff.wants_sending and (
                waiting.refusal(handoff) != reason or (makes_way and handoff.target.waiting_for)
            ):
                if transitions.note_refusal(handoff, reason):
                    transitions.audit_refusal(tx, ref, reason, handoff_id=handoff.id)
                handoff.target.waiting_for = [] if makes_way else handoff.target.waiting_for
                transitions.save(service, tx, handoff)
        record = tx.items.get(ref)
        is_unexplained = not record.reason and not any(handoff.live for handoff in handoffs)
        if is_unexplained and (not record.url or tx.jobs.notices(ref)):
            record.reason = reason
            transitions.audit_refusal(tx, ref, reason)
            tx.items.save(record)


def _fails_alone(service: Service, ref: str) -> bool:
    """Tell whether GitHub answers for an item that waits behind this one, but not for this one.

    In an outage it answers for neither, and the order holds.
    """
    with service.store.read() as tx:
        agents = {agent for handoff in tx.handoffs.of_task(ref) for agent in handoff.target.waiting_for}
        others = {entry.task for agent in agents for entry in tx.queues.front(agent, 4)} - {ref}
    # This one is read again last, or an outage that ended a moment ago would cost it its place.
    return any(_can_be_read(service, other) for other in sorted(others)) and not _can_be_read(service, ref)


def _can_be_read(service: Service, ref: str) -> bool:
    with suppress(GitHubError):
        return bool(read_item(service, ref))
    return False


def follow_pull(service: Service, key: str) -> None:
    """Add a job for each item that news of a pull request concerns.

    A key of the form `repo@sha` stands for news of a commit's checks.
    """
    repo, _, sha = key.partition("@")
    with service.store.read() as tx:
        tasks = tx.handoffs.linked_tasks([sha or key])
    if sha and tasks:
        checks = service.reads.checks(repo, sha)
        tasks = {task for task in tasks if _is_news_to(service, task, sha, checks)}
    elif not sha:
        try:
            closes = service.reads.pull(key).closes
        except GitHubError as error:
            if error.kind != Kind.NOT_FOUND:
                raise
            closes = ()
        with service.store.read() as tx:
            tasks |= tx.items.known([*closes, key])
    service.store.add_jobs(*(Job("item", task) for task in tasks))


def _is_news_to(service: Service, task: str, sha: str, checks: Sequence[CheckRun]) -> bool:
    if f"item:{task}" in service.store.leases.held():  # that pass may be about to store older checks
        return True
    with service.store.read() as tx:
        pulls = [pull for handoff in tx.handoffs.of_task(task) if handoff.live for pull in handoff.work.pulls]
    return any(pull.has_news_in(checks) for pull in pulls if pull.head == sha)
