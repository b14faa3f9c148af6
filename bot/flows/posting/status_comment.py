"""Bringing an item up to date: its one status comment, drafts to confirm, calls to the owner, and their hold label."""

from collections.abc import Sequence, Set

from bot.domain.authorization import labels
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import calls, permissions, stacked_work
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.posts import alerts, budget, comments
from bot.domain.posts.comments import Place
from bot.domain.posts.status import seconds_to_await_news, status
from bot.domain.posts.write import Write, draft_key, own_comment, status_key
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.flows.handoffs import open_requests, transitions
from bot.flows.passkeys import addresses
from bot.flows.policy import logins
from bot.flows.posting import refused_writes
from bot.flows.posting.budget import writes_left
from bot.flows.posting.outbox import publish
from bot.flows.posting.readers import for_readers
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

ALERT_LABEL = "needs-decision"
NAMED_AHEAD = 10


def update_posts(service: Service, ref: str) -> float | None:
    """Work out an item's comments and hold label, and make the writes that are due.

    Gives the seconds after which to look again at what GitHub refuses, or its limit has no room for.
    """
    if service.dry_run or not service.policy.covers(repo_of(ref)):
        return None
    with service.store.read() as tx:
        unshown = [
            each for each in tx.handoffs.of_task(ref) if _is_draft(each) and not tx.writes.find(draft_key(each.id))
        ]
    may_show = {handoff.id: _may_show_draft(service, handoff) for handoff in unshown}
    is_shared = bool(logins.shared(service, repo_of(ref)))
    with service.store.write() as tx:
        record = tx.items.get(ref)
        handoffs = tx.handoffs.of_task(ref)
        put_off = max((_seconds_to_rest(tx, handoff) for handoff in handoffs), default=0)
        if record.url and not put_off and not any(_is_about_to_change(service, handoff) for handoff in handoffs):
            _update_status(tx, record, handoffs)
            _show_drafts(service, tx, record, handoffs, may_show)
            _alert_owner(service, tx, record, handoffs, is_shared=is_shared)
        due = [write for write in tx.writes.of_item(ref) if write.state in ("pending", "unknown")]
    causes: dict[str, bool] = {}
    waits: list[float | None] = [put_off]
    for write in due:
        if (left := writes_left(service)) is not None and left <= budget.must_leave(write):
            waits.append(budget.LOOK_AGAIN)
        else:
            after = _publish_write(service, write) if refused_writes.may_try(service, write, causes) else write
            waits.append(refused_writes.next_look(after, service.now()))
    return min(filter(None, waits), default=None)


def _seconds_to_rest(tx: Transaction, handoff: Handoff) -> float:
    """Give the time for which the item is left as it is, so that steps in quick succession make few writes."""
    if not permissions.is_in_a_burst(handoff):
        write = tx.writes.find(status_key(handoff.task)) if handoff.live else None
        return seconds_to_await_news(handoff, write.text if write else "", tx.now)
    last = permissions.of_latest_call(handoff)[-1]
    shown = tx.writes.last_changed_at(last.call)
    since = max(shown, last.resolution.at if last.resolution and not handoff.open_permission_requests else 0)
    return max(since + permissions.BURST_SPACING - tx.now, 0)


def _is_about_to_change(service: Service, handoff: Handoff) -> bool:
    """Tell whether the outcome of a send, or of the check of a merge, is a moment away."""
    is_merged = transitions.awaits_merge_check(service, handoff) and not handoff.reason and not handoff.brief.verifier
    return bool(handoff.in_flight) or is_merged


def _publish_write(service: Service, write: Write) -> Write:
    if write.kind == "label_remove" and write.by == SERVICE and not _may_lift_hold(service, write):
        return write
    try:
        return publish(service, write.key)
    except GitHubError as error:
        if error.status in (307, 404) and write.kind != "issue":
            service.store.add_jobs(Job("item", write.item))  # if the item has moved, a pass takes its writes along
        raise


def places(tx: Transaction, handoffs: Sequence[Handoff]) -> dict[str, Place]:
    """Give where each waiting handoff stands, in the queue in which it is furthest ahead."""
    found = {}
    for handoff in handoffs:
        options = []
        for agent in handoff.target.waiting_for:
            queue = tx.queues.front(agent, None)
            before = queue[: [entry.handoff_id for entry in queue].index(handoff.id)]
            ahead = [tx.handoffs.held_task(agent), *(entry.task for entry in before[:NAMED_AHEAD])]
            options.append(Place(agent, len(before) + 1, [task for task in ahead if task and task != handoff.task]))
        if options:
            found[handoff.id] = min(options, key=lambda place: place.number)
    return found


def unasked_labels(tx: Transaction) -> list[Reason]:
    """Give what the items with an old label or a bot's would have been told, as one reason for them all."""
    if not (refs := sorted(record.ref for record in tx.items.refused() if record.unasked)):
        return []
    named = ", ".join(refs[:5]) + (f" and {len(refs) - 5} more" if len(refs) > 5 else "")
    message = f"A label that is a bot's, or older than its rule, sends nothing and gets no comment: {named}."
    return [
        Reason(Kind.AUTHORIZATION_MISSING, message, "To send one, an approver removes the label and adds it again.")
    ]


def _update_status(tx: Transaction, record: ItemRecord, handoffs: Sequence[Handoff]) -> None:
    if not record.reason and any(map(stacked_work.is_being_restacked, handoffs)):
        return  # the status says already that this happens, and each time would cost several edits
    agents = {agent for handoff in handoffs for agent in handoff.target.waiting_for}
    text = status(record, handoffs, {entry.handoff_id for agent in agents for entry in tx.queues.front(agent)})
    write = tx.writes.find(status_key(record.ref))
    passing = not write and record.reason and record.reason.kind == Kind.GH_ERROR and not handoffs
    if text and not passing and (not write or write.text != text):
        write = write or own_comment(status_key(record.ref), record.ref, text)
        newest = next((handoff.id for handoff in reversed(handoffs) if handoff.shown and not handoff.is_part), None)
        write.text, write.handoff_id = text, newest
        write.reason = None if newest else "Says why the label sent nothing."
        write.state = "unknown" if write.state == "unknown" else "pending"
        tx.writes.save(write)


def approver_to_mention(service: Service, tx: Transaction, record: ItemRecord, handoff: Handoff) -> str | None:
    """Choose whom a comment about a handoff mentions, starting from the approver who labelled it."""
    approval = handoff.approval
    rule = transitions.rule_of(service, handoff)
    last = approval.labeled_by.login if approval and not approval.delegated else record.approver
    lists = [service.policy.approvers, *([rule.approvers] if rule and rule.approvers is not None else [])]
    pins = tx.meta.user_ids.get()
    known_as = [name for name in pins if approval and not approval.delegated and pins[name] == approval.labeled_by.id]
    return calls.whom_to_mention(last, known_as, lists)


def _queue_comment(tx: Transaction, key: str, handoff: Handoff, text: str) -> None:
    """Have a comment posted once, or edited if it is one that is kept current."""
    write = tx.writes.find(key)
    if not write:
        tx.writes.save(own_comment(key, handoff.task, text, handoff_id=handoff.id))
    elif write.is_kept_current and write.text != text:
        write.text, write.state = text, "unknown" if write.state == "unknown" else "pending"
        tx.writes.save(write)


def _drop_unwanted_comments(tx: Transaction, ref: str, prefix: str, wanted: Set[str]) -> None:
    """Delete the unposted comments with this prefix that are not wanted any more.

    What GitHub has kept waiting is not posted once it is no longer true.
    """
    for write in tx.writes.of_item(ref):
        is_unposted = write.state == "pending" and not write.comment_id
        if is_unposted and write.key.startswith(prefix) and write.key not in wanted:
            tx.writes.delete(write.key)


def _is_draft(handoff: Handoff) -> bool:
    return bool(handoff.shown and handoff.state is State.DRAFTED and handoff.confirm_target and handoff.reason)


def _may_show_draft(service: Service, handoff: Handoff) -> bool:
    """Tell whether the item's readers may see the whole of a draft.

    What a label's draft takes from the item, the item's readers have seen already.
    """
    loop = handoff.brief.loop
    unseen = (loop.how if loop else "") if handoff.is_label_made else handoff.text
    return for_readers(service, handoff.task, unseen) == unseen


def _show_drafts(
    service: Service, tx: Transaction, record: ItemRecord, handoffs: Sequence[Handoff], may_show: dict[str, bool]
) -> None:
    drafts = [handoff for handoff in handoffs if _is_draft(handoff)]
    _drop_unwanted_comments(tx, record.ref, draft_key(""), {draft_key(handoff.id) for handoff in drafts})
    for handoff in drafts:
        if handoff.id in may_show:  # one that is newer has a job of its own
            text = comments.draft(
                handoff, approver_to_mention(service, tx, record, handoff), may_show=may_show[handoff.id]
            )
            _queue_comment(tx, draft_key(handoff.id), handoff, text)


def _alert_owner(
    service: Service, tx: Transaction, record: ItemRecord, handoffs: Sequence[Handoff], *, is_shared: bool
) -> None:
    """Post a call for each open request that has one, and keep the label that says that work waits for the owner."""
    standing: dict[str, tuple[OwnerRequest, Handoff]] = {}
    for handoff in handoffs:
        for request in handoff.open_requests:
            if request.call and open_requests.is_current(tx, request, handoff):
                standing.setdefault(request.call, (open_requests.with_text(tx, request, handoff), handoff))
    _drop_unwanted_comments(tx, record.ref, calls.KEY_PREFIX, standing.keys())
    for request, handoff in standing.values():
        rule = transitions.rule_of(service, handoff)
        needs_passkey = rule and rule.needs_passkey(shared=is_shared)
        audience = alerts.Audience(
            approver_to_mention(service, tx, record, handoff),
            is_alone=not handoff.is_part and not any(other.live for other in handoffs if other is not handoff),
            may_quote=record.is_private or bool(rule and rule.quote_agent),
            may_allow=not is_shared,
            signing=addresses.signing_url(tx, service.settings) if needs_passkey else None,
        )
        _queue_comment(tx, request.call, handoff, alerts.alert(request, handoff, audience))
    for handoff in handoffs:
        asked = permissions.of_latest_call(handoff)
        if len(asked) > 1 and asked[0].call not in standing and tx.writes.find(asked[0].call):
            _queue_comment(tx, asked[0].call, handoff, alerts.NO_OPEN_REQUEST)
    _update_alert_label(
        tx, record, [request for request, _ in standing.values() if request.kind is not RequestKind.REVIEW]
    )


def _update_alert_label(tx: Transaction, record: ItemRecord, holding: Sequence[OwnerRequest]) -> None:
    keys = {request.call for request in holding}
    if keys == record.calls:
        return
    is_free = ALERT_LABEL not in record.others_holds and record.holds.get(ALERT_LABEL) != "asked"
    write = Write(key=f"hold:{record.ref}", kind="label_add", item=record.ref, by=SERVICE, labels=(ALERT_LABEL,))
    if keys - record.calls and is_free and record.is_open:
        record.holds[ALERT_LABEL] = "call"
        tx.writes.save(write.model_copy(update={"handoff_id": holding[-1].handoff_id}))
    elif not keys and record.holds.get(ALERT_LABEL) == "call":
        tx.writes.save(write.model_copy(update={"kind": "label_remove", "reason": "The owner is no longer needed."}))
    record.calls = keys
    tx.items.save(record)


def _may_lift_hold(service: Service, write: Write) -> bool:
    """Tell whether the hold is one that Coordinator placed, and that nobody has placed again since.

    If it is not, the write that would lift it is cancelled.
    """
    item = service.reads.item(write.item)
    own_login = service.reads.app().login
    with service.store.write() as tx:
        record = tx.items.get(write.item)
        if record.holds.get(ALERT_LABEL) == "call" and not labels.placed_by_another(item, own_login, ALERT_LABEL):
            return True
        write.state = "cancelled"
        tx.writes.save(write)
    return False
