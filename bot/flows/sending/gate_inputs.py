"""All that the gate judges: what GitHub and the machines say, and then what the store says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.domain.agents import Sighting
from bot.domain.authorization import labels
from bot.domain.authorization.agent_checks import Candidate
from bot.domain.authorization.gate import Facts, grants_autonomy
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.handoffs.handoff import Approval, Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.items import PullRequest
from bot.domain.policy.model import Rule
from bot.domain.posts import comments
from bot.domain.posts.write import draft_key
from bot.flows.agents import lookup
from bot.flows.handoffs import dependencies
from bot.flows.items.reading import read_item
from bot.flows.policy import loading
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction

FRESH = 3  # seconds for which a reading of GitHub counts as just made


@dataclass(frozen=True)
class SendRequest:
    """A request to send now. Without one, a handoff is judged by its stored approval and may wait."""

    by: str
    item: str | None = None
    label: str | None = None
    confirmed_target: str | None = None
    resend: bool = False
    fetcher: str | None = None  # the inbox agent that asks for its work


@dataclass(frozen=True)
class ExternalFacts:
    """What was read outside the store."""

    task: ItemSnapshot
    authority: ItemSnapshot
    label: str | None
    rule: Rule | None
    candidates: Sequence[Candidate]
    pulls: Sequence[PullRequest]


def read_external(
    service: Service, handoff: Handoff, order: SendRequest | None, reading: ItemSnapshot | None
) -> ExternalFacts:
    is_fresh = reading and reading.item.ref == handoff.task and service.now() - reading.now < FRESH
    task = reading if reading and is_fresh else read_item(service, handoff.task)
    approval = handoff.approval
    item = (order and order.item) or (approval.item if approval else handoff.task)
    authority = task if item in (handoff.task, task.item.ref) else read_item(service, item)
    label = (order and order.label) or (approval.label if approval else best_label(task, handoff))
    if label and authority is not task and (events := authority.item.label_events(label)):
        actor = events[-1].actor
        if actor and (basis := Approvers(service, task.repo).basis(label, actor)):
            task = replace(task, approvers={**task.approvers, (label, actor.id): basis})
    rule = task.policy.rule(label, task.repo) if label else None
    names = (
        [handoff.agent]
        if handoff.agent
        else rule.candidates(handoff.brief.only_agent, handoff.brief.verifier)
        if rule
        else []
    )
    if order and order.fetcher:
        names = [name for name in names if name == order.fetcher]
    fresh = bool(rule and rule.fresh) and not handoff.follow_up and not handoff.is_round
    pulls = service.reads.pulls_closing(task.item.ref) if "merge" in handoff.brief.allowed_actions else []
    return ExternalFacts(task, authority, label, rule, lookup.candidates(service, names, fresh=fresh), pulls)


def best_label(snapshot: ItemSnapshot, handoff: Handoff) -> str | None:
    """Of the labels on the item, the one that does most for an offer."""

    def shortcomings(label: str) -> tuple[bool, ...]:
        found = labels.judge_label(snapshot, label)
        allowed = {*snapshot.policy.labels[label].allowed_actions, "deploy:none"}
        autonomous = isinstance(found, Approval) and grants_autonomy(snapshot, found, handoff)
        return not isinstance(found, Approval), not allowed.issuperset(handoff.brief.allowed_actions), not autonomous

    return min(snapshot.labels, key=shortcomings, default=None)


def facts_of(
    service: Service, tx: Transaction, handoff: Handoff, external: ExternalFacts, order: SendRequest | None
) -> Facts:
    loading.require_current(service, tx)
    task = _current(tx, external.task)
    authority = task if external.authority is external.task else _current(tx, external.authority)
    siblings = [other for other in tx.handoffs.of_task(handoff.task) if other.id != handoff.id]
    resend = bool(order and order.resend)
    repeated = handoff.last_attempt.message_id if resend and handoff.last_attempt else None
    follow_up = (
        next((m for m in handoff.messages.follow_ups if m.id == repeated), None) if resend else handoff.follow_up
    )
    barred = implementers(tx, handoff.task, external.pulls) if "merge" in handoff.brief.allowed_actions else set()
    return Facts(
        handoff=handoff,
        label=external.label,
        approval=_claim(tx, handoff, authority, external.label, order),
        authority=authority,
        task=task,
        candidates=[_with_duties(tx, handoff, candidate, barred, order) for candidate in external.candidates],
        follow_up=follow_up,
        resend=resend,
        siblings=siblings,
        pending_dependencies=dependencies.pending(tx, handoff),
        pulls=external.pulls,
        draft_comment_intact=draft_comment_intact(tx, handoff, task),
        audit_fault=tx.meta.audit_fault.get(),
        dry_run=service.dry_run,
    )


def _current(tx: Transaction, snapshot: ItemSnapshot) -> ItemSnapshot:
    """A withdrawal that was reported after GitHub was read still stops the send."""
    ref = snapshot.item.ref
    return replace(snapshot, record=tx.items.get(ref), notices=[*snapshot.notices, *tx.jobs.notices(ref)])


def implementers(tx: Transaction, task: str, pulls: Sequence[PullRequest]) -> set[str | None]:
    """The agents that have had a brief to work on the task. An issue and its pull requests are one task."""
    same_task = {task, *(ref for pull in pulls for ref in (pull.ref, *pull.closes))}
    sent = (other for ref in same_task for other in tx.handoffs.of_task(ref) if other.reached_agent)
    return {other.agent for other in sent if not other.brief.review and "merge" not in other.brief.allowed_actions}


def _claim(
    tx: Transaction, handoff: Handoff, authority: ItemSnapshot, label: str | None, order: SendRequest | None
) -> Approval | None:
    """How the draft is said to be covered. The gate judges whether it is."""
    stored = handoff.approval
    if stored and (stored.item, stored.label) != (authority.item.ref, label):
        stored = None
    current = labels.judge_label(authority, label) if label else None
    if not isinstance(current, Approval):
        return stored
    if order and order.confirmed_target:
        return current.covering("confirmation", tx.now, confirmed_by=order.by, confirmed_target=order.confirmed_target)
    if stored and (stored.covered_by or handoff.is_label_made):
        return stored
    return current.covering("autonomy", tx.now) if grants_autonomy(authority, current, handoff) else None


def _with_duties(
    tx: Transaction, handoff: Handoff, candidate: Candidate, barred: set[str | None], order: SendRequest | None
) -> Candidate:
    own = (handoff.id, handoff.brief.parent if handoff.is_round else None)
    held = tx.handoffs.holding(candidate.sighting.session.address) if isinstance(candidate.sighting, Sighting) else []
    holding = [other for other in held if other not in own]
    has_the_agent = len(holding) < len(held)
    jumps_the_queue = order is not None and not order.fetcher
    return replace(
        candidate,
        holding=holding,
        ahead=not has_the_agent and not jumps_the_queue and tx.queues.is_behind(handoff, candidate.name),
        implemented=candidate.name in barred,
    )


def draft_comment_intact(tx: Transaction, handoff: Handoff, task: ItemSnapshot) -> bool:
    """Whether the item shows the whole draft as Coordinator posted it. It only matters to a confirmation made there."""
    if handoff.state not in (State.DRAFTED, State.QUEUED) or handoff.draft.target is None:
        return True
    write = tx.writes.find(draft_key(handoff.id))
    shown = next((comment for comment in task.item.comments if write and comment.id == write.comment_id), None)
    return bool(
        write and shown and not shown.edited and shown.body.strip() == write.body and comments.fits_a_comment(handoff)
    )
