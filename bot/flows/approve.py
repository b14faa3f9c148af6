"""Taking in an item's labels: recording each event, cancelling what was withdrawn, drafting what was approved."""

from dataclasses import dataclass, field, replace

from bot.domain import approval as labels
from bot.domain import readiness, wording
from bot.domain.agents import Sighting
from bot.domain.approval import Standing
from bot.domain.brief import Brief, from_item
from bot.domain.errors import Reason, Refusal
from bot.domain.gate import checks_of, label_rows
from bot.domain.handoff import Approval, Draft, Handoff
from bot.domain.items import Event
from bot.domain.lifecycle import UNFINISHED, State
from bot.domain.policy import HOLD_LABELS, Rule
from bot.domain.record import ItemRecord
from bot.domain.roles import SERVICE
from bot.domain.values import iso
from bot.flows import dependencies, progress, targets
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.inbox import Cue


@dataclass
class Intake:
    """What one label on the item comes to."""

    rows: dict[str, Reason | None] = field(default_factory=dict)
    approval: Approval | None = None
    handoff: Handoff | None = None

    @property
    def reason(self) -> Reason | None:
        return next(filter(None, self.rows.values()), None)


def take_in(service: Service, standing: Standing) -> Standing:
    """Gives the same reading, with the item's record as it is now."""
    intakes = {label: _intake(service, standing, label) for label in standing.labels if standing.item.is_open}
    with service.store.write() as tx:
        record = tx.items.get(standing.item.ref)
        before = record.model_copy(deep=True)
        standing = replace(standing, record=record)
        for intake in intakes.values():
            if intake.handoff and (cycle := dependencies.cycle(tx, intake.handoff)):
                intake.rows["dependencies"], intake.handoff = cycle, None
        _audit_events(tx, standing, intakes)
        _withdraw(service, tx, standing)
        for intake in intakes.values():
            _start(service, tx, record, intake)
        _remember(standing, intakes)
        if record.reason and record.reason != before.reason:
            progress.audit_refusal(tx, record.ref, record.reason)
        if record != before:
            tx.items.save(record)
            tx.inbox.add(Cue("announce", record.ref, delay=progress.ANNOUNCE_DELAY))
    return standing


def _intake(service: Service, standing: Standing, label: str) -> Intake:
    rows, approval = label_rows(standing, label)
    rule = standing.policy.labels[label]
    if not approval or not rule.agents or approval.event_id in standing.record.started:
        return Intake(rows, approval)
    if reason := labels.too_old(standing, approval) or labels.stale(standing, approval):
        return Intake(rows | {"cover": reason}, approval)
    try:
        brief = from_item(standing.item, rule, standing.policy.conditions)
        handoff = _label_handoff(service, brief, rule, approval, standing.repo)
    except Refusal as refusal:
        row = "cover" if refusal.kind in ("invalid_input", "secret_detected") else "session"
        return Intake(rows | {row: refusal.reason}, approval)
    return Intake(rows, approval, handoff)


def _label_handoff(service: Service, brief: Brief, rule: Rule, approval: Approval, repo: str) -> Handoff:
    origin, now = f"label:{approval.event_id}", service.now()
    if rule.confirm:
        wording.template(brief)  # a brief that is too long is refused whether or not an agent runs
        name, sighting = choose_target(service, rule.candidates(brief.only_agent, brief.verifier), repo)
        draft = Draft.of(brief, origin, name, sighting.session)
    else:
        draft, approval = Draft.of(brief, origin), approval.covering("label", now)
    handoff = Handoff.of(draft, f"@{approval.labeled_by.login}", now)
    handoff.approval, handoff.rehearsal = approval, service.dry_run
    return handoff


def choose_target(service: Service, names: list[str], repo: str) -> tuple[str, Sighting]:
    """For a draft to be confirmed by its target: the first agent that is ready, or else the first that will be."""
    usable, faults = (
        [],
        [Reason("agent_not_found", "The label's rule has no agent that may take this.", "Check its `agents`.")],
    )
    for candidate in targets.candidates(service, names, fresh=False):
        sighting = candidate.sighting
        if isinstance(sighting, Reason):
            faults.append(sighting)
        elif fault := readiness.workspace(candidate, repo) or readiness.unfit_target(candidate.name, sighting):
            faults.append(fault)
        else:
            usable.append((candidate.name, sighting))
    if not usable:
        raise Refusal.of(faults[min(1, len(faults) - 1)])
    with service.store.read() as tx:
        return min(
            usable, key=lambda pair: (bool(tx.handoffs.holding(pair[1].session.address)), not pair[1].state.ready)
        )


def _start(service: Service, tx: Transaction, record: ItemRecord, intake: Intake) -> None:
    if not (approval := intake.approval):
        return
    record.approver = record.approver if approval.delegated else approval.labeled_by.login
    record.label_ids.setdefault(approval.event_id, approval.label_id)
    if grant := record.delegated.get(approval.label) if approval.delegated else None:
        grant.event_id = approval.event_id
    if (handoff := intake.handoff) and approval.event_id not in record.started and not tx.handoffs.find(handoff.id):
        record.started.add(approval.event_id)
        earlier = [other for other in tx.handoffs.of_task(record.ref) if other.shown and not other.is_part]
        for other in earlier:
            if not other.live and not other.dismissed:
                other.dismissed = True
                progress.save(service, tx, other)
        handoff.previous = earlier[-1].id if earlier else None
        handoff.state = State.QUEUED if handoff.approval and handoff.approval.covered_by else State.DRAFTED
        progress.create(service, tx, handoff, "queue" if handoff.state is State.QUEUED else "draft")


def _audit_events(tx: Transaction, standing: Standing, intakes: dict[str, Intake]) -> None:
    record = standing.record
    for event in standing.item.events:
        label = (event.label or "").casefold()
        if event.id in record.audited or not (label in HOLD_LABELS or standing.policy.rule(label, standing.repo)):
            continue
        intake = intakes.get(label) if event == standing.item.label_events(label)[-1] else None
        if intake and intake.rows.get("github") and event.action == "labeled":
            continue  # not known yet
        verdict, reason = _verdict(standing, label, event, intake)
        record.audited.add(event.id)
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
            handoff_id=intake.handoff.id if intake and intake.handoff else None,
        )


def _verdict(standing: Standing, label: str, event: Event, intake: Intake | None) -> tuple[str, str]:
    if label in HOLD_LABELS:
        return ("held", "A hold was placed.") if event.action == "labeled" else ("released", "A hold was lifted.")
    if event.action != "labeled":
        return "withdrawn", "The label was removed."
    basis = labels.judge_event(standing, label, event)
    if isinstance(basis, Reason):
        standing.record.refused[event.id] = basis
        return "refused", basis.message
    if intake is None:
        return "lapsed", "The label was gone, or the item closed, before Coordinator read it."
    if intake.reason and not intake.rows.get("session"):
        return "refused", intake.reason.message
    return "authorized", f"By the policy's entry `{basis.entry}`."


def _withdraw(service: Service, tx: Transaction, standing: Standing) -> None:
    ref = standing.item.ref
    for handoff_id in dict.fromkeys(
        handoff.id for handoff in (*tx.handoffs.of_task(ref), *tx.handoffs.authorized_by(ref))
    ):
        handoff = tx.handoffs.get(handoff_id)  # afresh, as cancelling one cancels its parts
        if handoff.state not in UNFINISHED or not handoff.shown:
            continue
        approval = handoff.approval
        rests_here = approval and approval.item == ref and (approval.covered_by or handoff.is_label_made)
        reason = labels.withdrawn(standing.item, approval) if approval and rests_here else None
        agent = standing.policy.agents.get(handoff.agent or "")
        whole = tx.handoffs.get(handoff.brief.review.handoff_id) if handoff.brief.review else handoff
        if reason := reason or labels.closed_on(standing.item, whole, agent.github if agent else None):
            progress.take(service, tx, handoff, "cancel", SERVICE, reason)
        elif handoff.task != ref and handoff.wants_sending:
            tx.inbox.add(Cue("item", handoff.task))


def _remember(standing: Standing, intakes: dict[str, Intake]) -> None:
    item, record = standing.item, standing.record
    record.github_id, record.url, record.title = item.id, item.url, item.title
    record.is_open, record.labelled = item.is_open, bool(standing.labels)
    own = [label for label in HOLD_LABELS if labels.placed_by_coordinator(item, record, standing.own_login, label)]
    record.others_holds = [label for label in HOLD_LABELS if item.label(label) and label not in own]
    unexplained = [
        label for label in standing.labels if not (events := item.label_events(label)) or events[-1].action != "labeled"
    ]
    record.unexplained_since = {label: record.unexplained_since.get(label, standing.now) for label in unexplained}
    refused = [
        intake
        for intake in intakes.values()
        if intake.reason and not (intake.approval and intake.approval.event_id in record.started)
    ]
    record.reason, record.checks = (refused[0].reason, checks_of(refused[0].rows)) if refused else (None, [])
