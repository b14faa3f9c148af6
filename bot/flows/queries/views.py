"""Handoffs and items as the API shows them. These field names are public."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bot.domain import refs
from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import Kind, Reason, Refusal, invalid, require_within
from bot.domain.evidence import verdict
from bot.domain.handoffs import lifecycle, owner_alerts
from bot.domain.handoffs.handoff import Check, Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.messages import Attempt
from bot.domain.handoffs.work import Note
from bot.domain.operations import looking
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.agents import lookup
from bot.flows.posting import status_comment
from bot.flows.sending import delivery
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter

View = dict[str, Any]
_NO_SESSION = dict.fromkeys(("machine", "host", "agent_id", "session_id", "harness"))


def summary(handoff: Handoff) -> View:
    brief = handoff.brief
    return {
        "handoff_id": handoff.id,
        "kind": _kind(handoff),
        "state": handoff.state,
        "task_ref": handoff.task,
        "title": brief.title,
        "scope": brief.scope,
        "priority": brief.priority,
        "allowed_actions": brief.allowed_actions,
        "agent": handoff.agent,
        **(handoff.session.as_json() if handoff.session else _NO_SESSION),
        "sender": handoff.sender,
        "verifier": handoff.verifier,
        "parent": brief.parent,
        "previous": handoff.source.previous,
        "created_at": iso(handoff.created_at),
        "expires_at": iso(handoff.clock.deadline) if handoff.clock.deadline else None,
        "reason": reason(handoff.reason),
        "needs_owner": owner_alerts.needs_owner(handoff),
        "work_verdict": "verified" if handoff.state is State.VERIFIED else "unverified",
    }


def _kind(handoff: Handoff) -> str:
    kinds = {"round": handoff.is_round, "loop": handoff.is_loop, "review": handoff.brief.review is not None}
    return next((kind for kind, holds in kinds.items() if holds), "brief")


def detail(tx: Transaction, caller: Caller, handoff: Handoff) -> View:
    brief, approval, last = handoff.brief, handoff.approval, handoff.last_attempt
    place = status_comment.places(tx, [handoff]).get(handoff.id)
    notes = tx.notes.of_handoff(handoff.id)
    return summary(handoff) | {
        "url": tx.items.get(handoff.task).url or None,
        "expected_evidence": brief.expected_evidence,
        "acceptance": brief.acceptance,
        "depends_on": brief.depends_on,
        "artifacts": [artifact.model_dump() for artifact in brief.artifacts],
        "source_refs": brief.source_refs,
        "removed": brief.removed,
        "loop": brief.loop and brief.loop.model_dump() | {"rounds": handoff.messages.rounds},
        "packet": handoff.source.packets.get(brief.packet.name) if brief.packet else None,
        "checks": checks(handoff.wait.checks),
        "queue": place and {"agent": place.agent, "place": place.number, "ahead": place.ahead},
        "authorized_by": approval and delivery.authorized_by(approval, last.at if last else None),
        "attempts": [attempt(each) for each in handoff.messages.attempts],
        "follow_ups": [
            each.model_dump(include={"id", "kind", "by", "pending"}) for each in handoff.messages.follow_ups
        ],
        "questions": [*(brief.handover.questions if brief.handover else ()), *handoff.messages.questions],
        "notes": [note(each) for each in notes],
        "evidence": handoff.work.evidence and handoff.work.evidence.model_dump(),
        "pulls": [
            {"ref": pull.ref, "url": pull.url, "head": pull.head, "merged": pull.merged_at is not None}
            | {f"checks_{result}": pull.checks_that(result) for result in ("failed", "pending")}
            for pull in handoff.work.pulls
        ],
        "violations": [each.model_dump() | {"at": iso(each.at)} for each in handoff.work.violations],
        "verified_by": handoff.work.verified_by,
        "evidence_ref": verdict.evidence_ref(handoff) if handoff.state is State.VERIFIED else None,
        "missing": verdict.missing(handoff),
        "allowed_next": allowed_next(handoff, caller),
        "history": [event(record) for record in tx.audit.history(handoff.id) if record["phase"] != "gh"],
    }


def allowed_next(handoff: Handoff, caller: Caller) -> Sequence[str]:
    return [] if caller.role == "auditor" else lifecycle.possible(handoff.state, handoff.parties(caller))


def reason(given: Reason | None) -> View | None:
    return asdict(given) if given else None


def checks(rows: Sequence[Check]) -> list[View]:
    return [{"name": row.name, "ok": row.ok, "reason": reason(row.reason)} for row in rows]


def attempt(made: Attempt) -> View:
    fields = made.model_dump(include={"audit_id", "message_id", "outcome", "receipt", "settled", "turn_observed"})
    return fields | {"at": iso(made.at), "target": made.session.address}


def note(made: Note) -> View:
    return made.model_dump() | {"at": iso(made.at)}


def event(record: Mapping[str, Any]) -> View:
    """An audit record, without its link in the chain."""
    return {name: value for name, value in record.items() if name != "prev"}


def sent(handoff: Handoff, made: Attempt | None) -> View:
    """The answer to a send. A loop starts with no attempt of its own."""
    assert handoff.approval
    authority = {"authorized_by": delivery.authorized_by(handoff.approval, made.at if made else handoff.created_at)}
    if made is None:
        return summary(handoff) | authority
    answer = summary(handoff) | authority | made.model_dump(include={"audit_id", "outcome", "receipt"})
    if made.outcome == "delivered":
        return answer
    assert made.outcome
    not_ready = Reason(
        Kind(made.outcome), "At the last look the agent was not ready. Nothing was typed.", "Send it again."
    )
    problem = delivery.doubt_about(handoff, Kind(made.outcome), "") if made.may_have_written else not_ready
    return answer | {"error": problem.as_error()}


def status(service: Service, caller: Caller, given: looking.Status) -> View:
    with service.store.read() as tx:
        if not (name := given.ref.strip().lower()).isalnum():
            return _item(tx, caller, refs.parse_item(given.ref, service.written_policy.repos), service, given)
        if caller.role != "agent" and (write := tx.writes.find(name)):
            return write.as_json()
        handoff = agent_steps.load(tx, caller, name)
        return detail(tx, caller, handoff) | ({"text": handoff.text} if given.text else {})


def _item(tx: Transaction, caller: Caller, ref: str, service: Service, given: looking.Status) -> View:
    record = tx.items.get(ref)
    handoffs = [handoff for handoff in tx.handoffs.of_task(ref) if caller.role != "agent" or handoff.parties(caller)]
    if caller.role == "agent" and not handoffs:
        raise Refusal(Kind.FORBIDDEN, f"No handoff on {ref} is yours.", "`inbox` lists what waits for you.")
    listed = {"handoffs": [summary(handoff) for handoff in reversed(handoffs)]}
    refused = {"reason": reason(record.reason), "checks": checks(record.checks)} if record.reason else {}
    # What is shown on the item comes before a bare draft, and a whole before its rounds and reviews.
    main = max(reversed(handoffs), key=lambda handoff: (not handoff.is_part, handoff.shown), default=None)
    if main:
        return detail(tx, caller, main) | listed | refused | ({"text": main.text} if given.text else {})
    nothing = {"handoff_id": None, "state": None, "work_verdict": "unverified", "missing": ["a handoff"]}
    known = {"task_ref": ref, "title": record.title, "url": record.url or None, "checks": checks(record.checks)}
    return nothing | known | listed | {"reason": reason(_never_drafted(service, record))} | refused


def _never_drafted(service: Service, record: ItemRecord) -> Reason | None:
    """The causes that are no refusal, and so are neither audited nor posted on the item."""
    if not service.policy.covers(repo := refs.repo_of(record.ref)):
        return Reason(Kind.AUTHORIZATION_MISSING, f"{repo} is not in the policy.", "Add it to `repos` in the policy.")
    if record.labelled and record.is_open and not record.started:
        return Reason(
            Kind.AGENT_NOT_FOUND,
            "Its label's rule named no agent, so the label only backs confirmations.",
            "To send the item itself, name one in the rule's `agents`, then remove the label and add it again.",
        )
    return None


def listing(service: Service, caller: Caller, given: looking.List) -> View:
    state = given.state and given.state.strip().lower()
    if state and state not in tuple(State):
        raise invalid("There is no such state.", f"Use one of: {', '.join(State)}.")
    agent = given.to and (lookup.in_policy(service, given.to) or given.to)
    among = Filter(party=party(caller), agent=agent, repo=given.repo and refs.parse_repo(given.repo), state=state)
    limit = given.limit
    require_within("limit", limit, 1, 10_000)
    with service.store.read() as tx:
        found = tx.handoffs.newest(among, limit + 1)
        held = [] if caller.role == "agent" else tx.writes.held()
    return {
        "handoffs": [summary(handoff) for handoff in visible(caller, found[:limit])],
        "more": len(found) > limit,
        "held_writes": [write.as_json() for write in held],
    }


def party(caller: Caller) -> str | None:
    """The agent to whose own handoffs the caller is confined."""
    return caller.agent if caller.role == "agent" else None


def visible(caller: Caller, handoffs: Sequence[Handoff]) -> list[Handoff]:
    return [handoff for handoff in handoffs if caller.role != "agent" or handoff.parties(caller)]
