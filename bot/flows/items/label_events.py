"""Taking in an item's labels: recording each event, cancelling what was withdrawn, drafting what was approved."""

from dataclasses import dataclass, field, replace

from bot.domain.agents import Session, Sighting
from bot.domain.authorization import agent_checks, labels
from bot.domain.authorization.gate import checks_of, label_rows
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import Brief, from_item
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.handoffs.handoff import Approval, Draft, Handoff, Source
from bot.domain.handoffs.lifecycle import UNFINISHED
from bot.domain.items import Event
from bot.domain.policy.model import HOLD_LABELS, Rule
from bot.domain.posts.unasked import is_unasked
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.items import agents_pulls, discussion
from bot.flows.policy import loading
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


@dataclass
class LabelResult:
    """What one label on the item comes to."""

    rows: dict[str, Reason | None] = field(default_factory=dict)
    approval: Approval | None = None
    handoff: Handoff | None = None

    @property
    def reason(self) -> Reason | None:
        """The first reason why the label sends nothing, if there is one."""
        return next(filter(None, self.rows.values()), None)


def record_labels(service: Service, snapshot: ItemSnapshot) -> ItemSnapshot:
    """Judge an item's labels, audit their events, and withdraw or create handoffs to match.

    Gives the same reading, with the item's record as it is now.
    """
    results = {label: _judge_label(service, snapshot, label) for label in snapshot.labels if snapshot.item.is_open}
    approvers = Approvers(service, snapshot.repo)
    ruled = results.keys() & approvers.policy.labels.keys()
    unasked = {label for label in ruled if is_unasked(snapshot, label, approvers.label_since(label))}
    with service.store.write() as tx:
        loading.require_unchanged(service, tx, snapshot.policy)
        record = tx.items.get(snapshot.item.ref)
        before = record.model_copy(deep=True)
        snapshot = replace(snapshot, record=record)
        _end_erasure_if_approved_anew(tx, record, results)
        _audit_events(tx, snapshot, results)
        withdraw(service, tx, snapshot)
        for result in results.values():
            _take_up_approval(service, tx, record, result)
        _update_item_record(snapshot, results, unasked)
        kept = tx.erased.admit_item(record)  # or what the store leaves out would be news at every pass
        if kept.reason and kept.reason != before.reason:
            transitions.audit_refusal(tx, kept.ref, kept.reason)
        if kept != before:
            tx.items.save(kept)
            tx.jobs.add(Job("post", record.ref, delay=transitions.POST_DELAY))
    return snapshot


def _judge_label(service: Service, snapshot: ItemSnapshot, label: str) -> LabelResult:
    rows, approval = label_rows(snapshot, label)
    rule = snapshot.policy.labels[label]
    if not approval or not rule.agents or approval.event_id in snapshot.record.started:
        return LabelResult(rows, approval)
    if reason := labels.outdated(snapshot, approval):
        return LabelResult(rows | {"cover": reason}, approval)
    try:
        said = discussion.before_label(service, snapshot, approval)
        brief = from_item(snapshot.item, rule, snapshot.policy.conditions, said)
        brief = agents_pulls.continuing(
            service, agents_pulls.on_its_branch(service, brief, snapshot.item), snapshot.item.ref, label
        )
        handoff = _make_handoff_for_label(service, brief, rule, approval, snapshot.repo)
    except Refusal as refusal:
        row = "cover" if refusal.kind in (Kind.INVALID_INPUT, Kind.SECRET_DETECTED) else "session"
        return LabelResult(rows | {row: refusal.reason}, approval)
    return LabelResult(rows, approval, handoff)


def _make_handoff_for_label(service: Service, brief: Brief, rule: Rule, approval: Approval, repo: str) -> Handoff:
    origin = f"label:{approval.event_id}"
    now = service.now()
    if rule.confirm:
        pane_text.template(brief)  # a brief that is too long is refused whether or not an agent runs
        draft = Draft.of(
            brief, origin, *choose_target(service, rule.candidates(brief.only_agent, brief.verifier), repo)
        )
    else:
        draft, approval = Draft.of(brief, origin), approval.covering("label", now)
    source = Source(sender=Caller.on_github(approval.labeled_by.login).name)
    return Handoff.of(draft, source, now, approval)


def choose_target(service: Service, names: list[str], repo: str) -> tuple[str, Session | None]:
    """Choose the agent for a draft that is confirmed by its target.

    It is the first agent that is ready, or else the first that will be.
    """
    usable: list[tuple[str, Sighting]] = []
    faults: list[Reason] = []
    for candidate in lookup.candidates([lookup.agent_named(service, name) for name in names], fresh=False):
        sighting = candidate.sighting
        if sighting is None:  # a pool, which is confirmed by its name
            if fault := agent_checks.workspace(candidate, repo):
                faults.append(fault)
            elif not usable:
                return candidate.name, None
        elif isinstance(sighting, Reason):
            faults.append(sighting)
        elif fault := agent_checks.workspace(candidate, repo) or agent_checks.unfit_target(candidate.name, sighting):
            faults.append(fault)
        else:
            usable.append((candidate.name, sighting))
    if not usable:
        raise Refusal.of(faults[0] if faults else agent_checks.NO_AGENT)
    with service.store.read() as tx:
        name, seen = min(usable, key=lambda pair: (bool(tx.handoffs.holding(pair[1].session)), not pair[1].state.ready))
    return name, seen.session


def _end_erasure_if_approved_anew(tx: Transaction, record: ItemRecord, results: dict[str, LabelResult]) -> None:
    """Let an erased item's words be stored again if a label from after the erase counts. An older one sends nothing."""
    if (erased_at := tx.erased.since(record.ref)) is None:
        return
    for result in results.values():
        if not (approval := result.approval) or approval.event_id in record.started:
            continue
        if approval.labeled_at < int(erased_at):  # GitHub's times are whole seconds
            record.started.add(approval.event_id)
            message = "The item's texts were erased after this label was added."
            result.rows["cover"] = Reason(Kind.APPROVAL_STALE, message, labels.relabel(approval.label))
            result.handoff = None
        elif tx.erased.has(record.ref) and (result.handoff or not result.reason):
            pulls = map(tx.items.present_ref, tx.audit.erased_along_with(record.names))
            for ref in (record.ref, *pulls):
                tx.erased.remove(ref)
            by = Caller.on_github(approval.labeled_by.login).name
            tx.audit.append("lifecycle", step="approve_anew", actor=by, item=record.ref, label=approval.label)


def _take_up_approval(service: Service, tx: Transaction, record: ItemRecord, result: LabelResult) -> None:
    if not (approval := result.approval):
        return
    record.approver = record.approver if approval.delegated else approval.labeled_by.login
    record.label_ids.setdefault(approval.event_id, approval.label_id)
    if grant := record.delegated.get(approval.label) if approval.delegated else None:
        grant.event_id = approval.event_id
    if (handoff := result.handoff) and approval.event_id not in record.started and not tx.handoffs.find(handoff.id):
        record.started.add(approval.event_id)
        earlier = [other for other in tx.handoffs.of_task(record.ref) if other.shown and not other.is_part]
        for other in earlier:
            if not other.live and not other.dismissed:
                other.dismissed = True
                transitions.save(service, tx, other)
        handoff.source = handoff.source.model_copy(update={"previous": earlier[-1].id if earlier else None})
        transitions.create(service, tx, handoff)


def _audit_events(tx: Transaction, snapshot: ItemSnapshot, results: dict[str, LabelResult]) -> None:
    record = snapshot.record
    for event in snapshot.item.events:
        label = (event.label or "").casefold()
        if not (label in HOLD_LABELS or snapshot.policy.rule(label, snapshot.repo)):
            continue
        is_last = event == snapshot.item.label_events(label)[-1]
        result = results.get(label) if is_last else None
        # What was on record as sending nothing may make a handoff after all, once its cause is mended.
        if event.id in record.audited and not (result and result.handoff and event.id not in record.authorized):
            continue
        is_unsure = result.rows.get("github") if result else is_last and labels.may_be_settling(snapshot, label)
        if is_unsure and event.action == "labeled":
            continue
        verdict, reason = _judge_event(snapshot, label, event, result)
        record.audited.add(event.id)
        if verdict == "authorized":
            record.authorized.add(event.id)
        tx.audit.append(
            "label",
            item=record.ref,
            label=label,
            action=event.action,
            event_id=event.id,
            actor=event.actor and event.actor.login,
            actor_id=event.actor and event.actor.id,
            time=iso(event.at),
            verdict=verdict,
            reason=reason,
            handoff_id=result.handoff.id if result and result.handoff else None,
        )


def _judge_event(snapshot: ItemSnapshot, label: str, event: Event, result: LabelResult | None) -> tuple[str, str]:
    if label in HOLD_LABELS:
        return ("held", "A hold was placed.") if event.action == "labeled" else ("released", "A hold was lifted.")
    if event.action != "labeled":
        return "withdrawn", "The label was removed."
    basis = labels.judge_event(snapshot, label, event)
    if isinstance(basis, Reason):
        snapshot.record.refused[event.id] = basis
        return "refused", basis.message
    if result is None:
        return "lapsed", "The label was gone, or the item closed, before Coordinator read it."
    if result.reason and not result.rows.get("session"):
        return "refused", result.reason.message
    return "authorized", f"By the policy's entry `{basis.entry}`."


def withdraw(service: Service, tx: Transaction, snapshot: ItemSnapshot, *, pulls_read: bool = True) -> None:
    """End each of the item's handoffs whose label was withdrawn or whose item was closed.

    Until its pull requests are read, nothing tells a merge from a close that cancels sent work. So without
    `pulls_read`, a close ends only work that was not sent.
    """
    ref = snapshot.item.ref
    for handoff_id in dict.fromkeys(
        handoff.id for handoff in (*tx.handoffs.of_task(ref), *tx.handoffs.authorized_by(ref))
    ):
        handoff = tx.handoffs.get(handoff_id)  # afresh, as cancelling one cancels its parts
        if not (handoff.state in UNFINISHED or handoff.awaits_evidence) or not handoff.shown:
            continue
        approval = handoff.approval
        rests_here = approval and approval.item == ref and (approval.covered_by or handoff.is_label_made)
        reason = labels.withdrawn(snapshot.item, approval) if approval and rests_here else None
        whole = tx.handoffs.get(handoff.brief.review.handoff_id) if handoff.brief.review else handoff
        if pulls_read or not whole.written:
            reason = reason or labels.check_item_was_not_closed(
                snapshot.item, whole, snapshot.policy.login_of(handoff.agent)
            )
        if reason:
            transitions.withdraw(service, tx, handoff, reason)
        elif handoff.task != ref and handoff.wants_sending:
            tx.jobs.add(Job("item", handoff.task))


def _update_item_record(snapshot: ItemSnapshot, results: dict[str, LabelResult], unasked: set[str]) -> None:
    item, record = snapshot.item, snapshot.record
    record.github_id, record.url, record.title = item.id, item.url, item.title
    record.is_open, record.labelled, record.is_private = item.is_open, bool(snapshot.labels), item.is_private
    record.others_holds = [label for label in HOLD_LABELS if item.label(label) and not labels.own_hold(snapshot, label)]
    unexplained = labels.disagreements(snapshot)
    record.unexplained_since = {label: record.unexplained_since.get(label, snapshot.now) for label in unexplained}
    ordered = [results[label] for label in sorted(results, key=lambda label: label in unasked)]
    unused = (each for each in ordered if not (each.approval and each.approval.event_id in record.started))
    refused = [result for result in unused if result.reason]
    record.reason, record.checks = (refused[0].reason, checks_of(refused[0].rows)) if refused else (None, [])
    record.unasked = bool(refused) and any(refused[0] is results[label] for label in unasked)
